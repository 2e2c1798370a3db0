/* Drives a routing core from the event loop.
 *
 * Every callback that touches the core gets it from pump_enter. The core is then settled once,
 * after all the callbacks of this turn of the loop, which is what makes batches without any delay.
 */
#pragma once
#include "conf/conf.h"
#include "router/pins.h"
#include "topology/core.h"

#include <event2/event.h>

struct pump {
    struct event_base *base;
    struct core *core;
    struct identity *identity;
    struct pins *pins;
    char *address;
    struct event *settle, *timer;
    int64_t timer_ms;
    void (*settled)(void *data); /* Optional. Gets the host's `data`. */
};

/* Takes `identity` and `pins`. The node's role and name come from `conf`, which is borrowed until
 * the next pump_configure. */
struct pump *pump_new(struct event_base *base, const struct conf *conf, struct identity *identity,
                      struct pins *pins, struct core_host host, struct error *err);
/* The same, with the identity and pins in the conf's pki folder, which are made if need be. */
struct pump *pump_open_new(struct event_base *base, const struct conf *conf, struct core_host host,
                           struct error *err);
void pump_free(struct pump *pump); /* NULL is a no-op. */
void pump_configure(struct pump *pump, const struct conf *conf);
/* Signs a new card with these grains, less the largest if they are past the limit. NULL for none.
 */
void pump_publish_card(struct pump *pump, const struct value *grains);

struct core *pump_enter(struct pump *pump);
/* Settles the core at once, where there is nothing to gain by waiting. It may close transports. */
void pump_settle(struct pump *pump);

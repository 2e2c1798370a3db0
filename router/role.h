/* What a daemon runs. */
#pragma once
#include "conf/conf.h"

#include <event2/event.h>

/* What a role may ask of its daemon. Both take effect after the present callback. */
struct supervisor {
    void *data;
    int (*reload)(void *data, struct error *err); /* Fails at once if the config is bad. */
    void (*restart)(void *data);
};

struct role {
    /* `conf` is borrowed until `reconfigure` or `stop`. The caller holds the node's lock. */
    void *(*start)(struct event_base *base, const struct conf *conf, struct supervisor supervisor,
                   struct error *err);
    /* For a new conf with the same name, folders and ports. */
    void (*reconfigure)(void *self, const struct conf *conf);
    void (*stop)(void *self);
};

extern const struct role role_master, role_syndic, role_minion;

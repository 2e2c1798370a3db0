/* A master's events and mine: joins the parts, and says what each occurrence is called. */
#pragma once
#include "router/content/exchange.h"
#include "router/events/courier.h"
#include "router/events/job_events.h"
#include "router/events/mailroom.h"
#include "router/events/mine_store.h"
#include "router/events/presence.h"
#include "router/events/reactor_host.h"

struct herald {
    struct bus *bus;
    struct exchange *exchange;
    struct job_events *jobs;
    struct presence *presence;
    struct mailroom *mailroom;
    struct courier *courier; /* For a relay's own events. */
    struct mine_store *mine;
    struct reactor_host *reactor;
    struct event *roll_call;
};

/* Everything is borrowed. The conf is that of `exchange`. */
RETURNS_NONNULL struct herald *herald_new(struct bus *bus, struct exchange *exchange,
                                          struct job_store *jobs);
/* After the local socket, and before the exchange. NULL is a no-op. */
void herald_free(struct herald *herald);
/* Call after exchange_configure. */
void herald_configure(struct herald *herald);

/* These do nothing with a NULL `herald`, as in a master that only serves its stores. */
void herald_enrolment(struct herald *herald, struct str address, struct str lineage,
                      enum verdict verdict);
void herald_key_changed(struct herald *herald, const struct child *child);

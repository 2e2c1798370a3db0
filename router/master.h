/* A top master or a relay: the routing core with its ports, stores and local socket. */
#pragma once
#include "router/events/herald.h"
#include "router/job_meter.h"
#include "router/job_store.h"
#include "router/local.h"
#include "router/role.h"
#include "router/roster_store.h"
#include "router/uplinks.h"

struct master {
    const struct conf *conf;
    struct supervisor supervisor;
    char *user; /* The name of this process's own. */
    struct pump *pump;
    struct roster_store *roster_store;
    struct job_store *job_store;
    struct local *local;
    struct owners *owners; /* NULL before the first job. */
    struct bus *bus;
    struct relay_jobs *relay_jobs;
    struct job_meter meter;
    /* These are NULL in a master that only serves its stores. */
    struct link_port *link_port;
    struct enrol_port *enrol_port;
    struct uplinks *uplinks;
    struct exchange *exchange;
    struct archive *archive;
    struct errands *errands;
    struct herald *herald;
    struct copier_host *copier;
    struct deputies *deputies;
};

/* A master with no network and no local socket, for commands that need only its stores. */
struct master *master_offline_new(struct event_base *base, const struct conf *conf,
                                  struct error *err);
void master_free(struct master *master); /* NULL is a no-op. */

static inline struct subtree *master_enter(struct master *master) {
    return pump_enter(master->pump)->subtree;
}

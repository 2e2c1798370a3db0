/* The routing core that every node runs: messages and time in, frames and journal rows out.
 *
 * A top has a subtree and no parents, an agent has parents and no subtree, and a relay has both.
 * The host sets the time, feeds in what happened, and calls core_settle; the daemon and the
 * simulator drive it the same way. */
#pragma once
#include "topology/executor.h"
#include "topology/ledger.h"

struct core_host {
    struct executor_host executor;
    struct ledger_host ledger; /* Unused on an agent, like `key_changed`. */
    void *data;
    void (*key_changed)(void *data, const struct child *child);
    struct trust_check trust;
};

/* What only a master has. */
struct subtree {
    struct roster roster;
    struct keyring keyring;
    struct children children;
    struct ledger ledger;
};

struct core {
    struct self self;
    struct core_host host;
    struct parents parents;
    struct executor executor;
    struct subtree *subtree; /* NULL on an agent. */
};

/* `identity`, `address` and the policy's contents are borrowed. A relay's address makes a master.
 * `seed` must be unpredictable and new for each process: the nonces of claims come from it. */
struct core *core_new(const struct identity *identity, struct str address, struct policy policy,
                      struct core_host host, uint64_t seed);
/* Closes every transport. Any feed that the host opened must be closed first. */
void core_free(struct core *core);
void core_set_time(struct core *core, int64_t monotonic_us, int64_t wall_us);

void core_from_child(struct core *core, struct session *session, struct str frame);
void core_from_parent(struct core *core, struct parent *parent, struct str frame);
/* Runs the timers that are due and sends all that is ready. Returns when to call again at the
 * latest, in monotonic milliseconds, or NEVER. */
int64_t core_settle(struct core *core);

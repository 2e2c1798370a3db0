/* What every part of a node's routing core knows: who it is, its policy, and the time.
 * The core reads no clock and touches no socket or disk; its host supplies all of that. */
#pragma once
#include "base/rng.h"
#include "base/value.h"
#include "proto/identity.h"
#include "proto/link.h"

#define NEVER INT64_MAX

/* Borrowed from the config. */
struct policy {
    int64_t heartbeat_ms;
    const char *const *trusted_masters; /* Fingerprints. With none, every ancestor is trusted. */
    size_t trusted_count;
    const struct value *relay_scopes; /* A relay's name to the globs it may vouch for; or NULL. */
    bool refuses_relays;
};

struct session;
struct node;
struct ancestor;

/* Files and pillar are the host's business. Without these, such messages are dropped. */
struct content_host {
    void *data;
    /* `sender` is set for a note, and `issuer` likewise. */
    void (*from_child)(void *data, struct session *, struct node *sender, const struct message *);
    void (*from_parent)(void *data, struct ancestor *issuer, const struct message *);
    void (*ancestors_changed)(void *data);
};

struct self {
    const struct identity *identity;
    struct str address; /* A master's is a relay's, whether or not it has parents. */
    int64_t id;         /* lineage_id of the identity. */
    int64_t instance;   /* Tells this process from another with the same key. */
    struct policy policy;
    int64_t now_us, now_ms; /* Monotonic. */
    int64_t wall_us;
    struct rng rng;
    struct link_pool pool;
    struct content_host content;
    struct content_host reports; /* The same for what agents report of their own accord. */
    int64_t outbox_depth; /* On an agent: results that no master has stored. Kept by the host. */
    uint64_t refused;     /* Messages from peers that were forged, misplaced or malformed. */
    int64_t refusals_quiet_until_ms;
};

/* Counts a refused message and logs why, at most ten times a second. */
void self_refuse(struct self *self, const char *format, ...) PRINTF_LIKE(2, 3);

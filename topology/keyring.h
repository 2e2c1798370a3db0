/* The keys of a master's direct children, and what the operator decided about each.
 *
 * An address has one holder, which is pending, accepted or rejected, and at most one denied key:
 * the latest to claim it while it was held. An accepted key is a branch of the roster. */
#pragma once
#include "proto/enrol.h"
#include "topology/roster.h"

enum key_state {
    KEY_PENDING,
    KEY_ACCEPTED,
    KEY_REJECTED,
    KEY_DENIED,
    KEY_DELETED, /* Never kept: a change to this state removes the key. */
};

struct child {
    struct branch branch; /* First, so that a route's `via` is its child. */
    TAILQ_ENTRY(child) in_keyring;
    struct key key, link_key;
    enum key_state state;
    struct session *session; /* While connected. */
    int64_t barred_until_ms; /* After it broke the protocol. */
    char address[];
};

struct keyring {
    struct roster *roster;
    struct table holders, denied; /* By address. */
    struct atoms link_keys;       /* Of the accepted. */
    TAILQ_HEAD(, child) children;
    size_t waiting; /* Keys that are pending or denied. */
    /* Called after each change of a child's state, and before a deleted child is freed. */
    void (*changed)(void *data, struct child *child);
    void *data;
};

const char *key_state_name(enum key_state state);

void keyring_init(struct keyring *keyring, struct roster *roster,
                  void (*changed)(void *data, struct child *child), void *data);
void keyring_free(struct keyring *keyring);
/* Puts back a stored key, without calling `changed` or adding a route. NULL if its place is taken.
 */
struct child *keyring_restore(struct keyring *keyring, struct str address, const struct key *key,
                              const struct key *link_key, enum key_state state);
/* Gives an accepted child its own route, if the roster has none: it has never been seen. */
void keyring_ensure_route(struct keyring *keyring, struct child *child);

struct child *keyring_holder(const struct keyring *keyring, struct str address);
struct child *keyring_denied(const struct keyring *keyring, struct str address);
bool keyring_admits(const struct keyring *keyring, const struct key *link_key);

/* Handles a request by the proven owner of `lineage`. A key that is new or pending goes to
 * `initial`, unless that would leave more than `max_waiting` keys waiting. A rotated key inherits
 * its state. */
enum verdict keyring_enrol(struct keyring *keyring, struct str address, struct str lineage,
                           enum key_state initial, size_t max_waiting);
/* A denied key that gets another state replaces the holder. */
void keyring_set_state(struct keyring *keyring, struct child *child, enum key_state state);

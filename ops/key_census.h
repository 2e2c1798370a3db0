/* The keys that this master holds and, on request, those of every relay below it. */
#pragma once
#include "ops/session.h"

enum census_state {
    CENSUS_ACCEPTED,
    CENSUS_PENDING,
    CENSUS_REJECTED,
    CENSUS_DENIED,
    CENSUS_STATES,
};

/* A master that holds keys. */
struct census_holder {
    const char *name;
    const char *address;  /* NULL for this master. */
    struct value *keys;   /* As it listed them. */
    struct value *chosen; /* Private. */
    size_t depth;         /* Private. */
};

struct census_key {
    const char *name, *fingerprint;
    enum census_state state;
    bool is_relay;
    struct census_holder *holder;
    struct value *listed; /* The holder's own record of it. */
};

struct census_keys {
    struct census_key *items;
    size_t len, cap;
};

/* Everything lives in the session's arena. */
struct census {
    struct session *session;
    const char *own_fingerprint;
    struct census_keys keys;
    bool incomplete; /* A relay did not answer or a change was not made, and a warning said so. */
    struct census_holder **holders;
    size_t holder_count, holder_cap;
    int64_t timeout_ms;
};

/* `census` has its `session` and `timeout_ms`, and the command is connected. */
int census_load(struct census *census, bool subtree);
void census_keys_add(struct arena *arena, struct census_keys *keys, struct census_key key);
/* Has each key's holder accept, reject or delete it. Adds those that changed to `changed`, also if
 * this then fails. */
int census_change(struct census *census, const char *action, const struct census_keys *keys,
                  struct census_keys *changed);

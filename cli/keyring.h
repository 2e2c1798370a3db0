/* The keys that this master holds and, on request, those of every relay below it. */
#pragma once
#include "cli/master.h"

enum keyring_state {
    KEYRING_ACCEPTED,
    KEYRING_PENDING,
    KEYRING_REJECTED,
    KEYRING_DENIED,
    KEYRING_STATES,
};

/* A master that holds keys. */
struct keyring_holder {
    const char *name;
    const char *address;  /* NULL for this master. */
    struct value *keys;   /* As it listed them. */
    struct value *chosen; /* Private. */
    size_t depth;         /* Private. */
};

struct keyring_key {
    const char *name, *fingerprint;
    enum keyring_state state;
    bool is_relay;
    struct keyring_holder *holder;
    struct value *listed; /* The holder's own record of it. */
};

struct keyring_keys {
    struct keyring_key *items;
    size_t len, cap;
};

/* Everything lives in the command's arena. */
struct keyring {
    struct cli *cli;
    const char *own_fingerprint;
    struct keyring_keys keys;
    bool incomplete; /* A relay did not answer or a change was not made, and a warning said so. */
    struct keyring_holder **holders;
    size_t holder_count, holder_cap;
    int64_t timeout_ms;
};

/* `ring` has its `cli` and `timeout_ms`, and the command is connected. */
int keyring_load(struct keyring *ring, bool subtree);
void keyring_keys_add(struct arena *arena, struct keyring_keys *keys, struct keyring_key key);
/* Has each key's holder accept, reject or delete it. Adds those that changed to `changed`, also if
 * this then fails. */
int keyring_change(struct keyring *ring, const char *action, const struct keyring_keys *keys,
                   struct keyring_keys *changed);

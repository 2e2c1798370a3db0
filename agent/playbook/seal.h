/* Hides a task and its result from everything between a playbook and an agent: relays, the job
 * history, the audit record and events. The playbook's keys last for one run. The agent's are
 * derived from its identity. Who sent what is proved by the job itself. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

#include <sodium.h>

struct seal_keys {
    unsigned char public_key[crypto_box_PUBLICKEYBYTES], secret_key[crypto_box_SECRETKEYBYTES];
};

struct seal {
    unsigned char shared[crypto_box_BEFORENMBYTES];
};

/* As text, which the other side gives as `peer`. */
RETURNS_NONNULL struct value *seal_public_key(struct arena *arena, const struct seal_keys *keys);
/* False if `peer` is no public key. */
bool seal_agree(struct seal *seal, const struct seal_keys *own, struct str peer);
/* `packed` is one value in MessagePack, which seal_open gives back. */
void seal_add(struct buf *out, const struct seal *seal, struct str packed);
struct value *seal_open(struct arena *arena, const struct seal *seal, struct str sealed,
                        struct error *err);

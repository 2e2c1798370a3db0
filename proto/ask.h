/* What binds an answer to its ASK, and says who may give it.
 *
 * A trust list is packed fingerprints, one after another. An empty one admits any master. */
#pragma once
#include "base/arena.h"
#include "proto/message.h"

/* A hash of the whole ASK, nonce included, which its answer must repeat. */
struct ask_id {
    unsigned char bytes[CHALLENGE_BYTES];
};

struct ask_id ask_id_of(struct str encoded);

static inline struct str ask_id_str(const struct ask_id *id) {
    return str_bytes(id->bytes, sizeof id->bytes);
}

struct trust {
    const char **fingerprints;
    size_t count;
};

void trust_pack(struct buf *out, const char *const *fingerprints, size_t count);
/* Whatever is malformed becomes a fingerprint that nobody has. */
struct trust trust_unpack(struct arena *arena, struct str packed);
bool trust_admits(const struct trust *trust, struct str lineage);
/* Whether it admits nobody else, which makes that master the top for whoever holds the list. */
bool trust_ends_at(const struct trust *trust, struct str lineage);

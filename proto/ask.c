#include "proto/ask.h"

#include "proto/identity.h"

#include <sodium.h>

struct ask_id ask_id_of(struct str encoded) {
    struct ask_id id;
    crypto_generichash(id.bytes, sizeof id.bytes, (const unsigned char *)encoded.data, encoded.len,
                       NULL, 0);
    return id;
}

void trust_pack(struct buf *out, const char *const *fingerprints, size_t count) {
    for (size_t i = 0; i < count; i++)
        pack_str(out, str_of(fingerprints[i]));
}

struct trust trust_unpack(struct arena *arena, struct str packed) {
    struct trust trust = {0};
    size_t cap = 0;
    for (struct unpacker in = {.rest = packed}; unpack_more(&in);) {
        trust.fingerprints =
            arena_grow(arena, trust.fingerprints, trust.count, &cap, sizeof *trust.fingerprints);
        trust.fingerprints[trust.count++] = arena_str(arena, unpack_str(&in)).data;
    }
    return trust;
}

bool trust_admits(const struct trust *trust, struct str lineage) {
    return !trust->count || lineage_has_fingerprint(lineage, trust->fingerprints, trust->count);
}

bool trust_ends_at(const struct trust *trust, struct str lineage) {
    for (size_t i = 0; i < trust->count; i++)
        if (!lineage_has_fingerprint(lineage, &trust->fingerprints[i], 1))
            return false;
    return trust->count > 0;
}

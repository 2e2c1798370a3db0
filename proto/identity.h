/* A node's Ed25519 key, and the lineage that ties it to the keys it replaced.
 *
 * A lineage is the node's first public key, then for each rotation the new public key and the
 * previous key's signature of it. Whoever trusted an earlier key can follow it to the current one.
 * The same key, converted to X25519, secures links and gives the key shared with another node. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

enum {
    KEY_BYTES = 32,
    SIGNATURE_BYTES = 64,
    LINEAGE_MAX_KEYS = 64,
    LINEAGE_MAX_BYTES = KEY_BYTES + (LINEAGE_MAX_KEYS - 1) * (KEY_BYTES + SIGNATURE_BYTES),
};

struct key {
    unsigned char bytes[KEY_BYTES];
};

struct identity {
    struct key public_key, link_public, link_secret;
    unsigned char secret[64];
    struct buf lineage;
};

/* What a signature is for. One made for a purpose is worthless for any other. */
enum purpose {
    PURPOSE_SUCCESSION = 1,
    PURPOSE_ENROL_REQUEST,
    PURPOSE_ENROL_REPLY,
    PURPOSE_CARD,
    PURPOSE_JOB,
};

struct fingerprint {
    char text[3 * 32]; /* SHA-256, as hex pairs joined by colons. */
};

static inline struct str key_str(const struct key *key) {
    return str_bytes(key->bytes, KEY_BYTES);
}

static inline bool key_equal(const struct key *a, const struct key *b) {
    return str_equal(key_str(a), key_str(b));
}

/* `bytes` is KEY_BYTES long. */
struct key key_from(struct str bytes);
struct fingerprint key_fingerprint(const struct key *key);
/* False if `key` is no valid Ed25519 key. */
bool key_to_link(const struct key *key, struct key *link_public);
bool key_verify(const struct key *key, enum purpose purpose, struct str message,
                struct str signature);

struct identity *identity_new(const struct key *seed);
/* The identity that follows `old`. NULL if the lineage is full. */
struct identity *identity_successor_new(const struct identity *old, const struct key *seed,
                                        struct error *err);
void identity_free(struct identity *identity); /* Wipes the secrets. NULL is a no-op. */
DEFINE_CLEANUP(struct identity, identity_free)
/* The stored form, which holds the secret. */
void identity_encode(const struct identity *identity, struct buf *out);
struct identity *identity_decode_new(struct str stored, struct error *err);
void identity_sign(const struct identity *identity, enum purpose purpose, struct str message,
                   unsigned char signature[SIGNATURE_BYTES]);
/* The secret that only these two nodes can derive. About 100 microseconds, so callers keep it. */
bool identity_pair_key(const struct identity *identity, const struct key *other, struct key *pair);

/* Checks the shape and every signature. The functions after it need a valid lineage. */
bool lineage_valid(struct str lineage);
size_t lineage_len(struct str lineage);
struct key lineage_key(struct str lineage, size_t index);
struct key lineage_current(struct str lineage);
bool lineage_has(struct str lineage, const struct key *key);
/* Whether any of its keys has one of these fingerprints. */
bool lineage_has_fingerprint(struct str lineage, const char *const *fingerprints, size_t count);
/* A short address for the node that rotation leaves unchanged. Positive. It proves nothing. */
int64_t lineage_id(struct str lineage);

#include "proto/identity.h"

#include "base/pack.h"

#include <assert.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STEP_BYTES = KEY_BYTES + SIGNATURE_BYTES,
    DIGEST_BYTES = 64,
    STORED_VERSION = 1,
};

struct key key_from(struct str bytes) {
    struct key key;
    assert(bytes.len == KEY_BYTES);
    memcpy(key.bytes, bytes.data, KEY_BYTES);
    return key;
}

struct fingerprint key_fingerprint(const struct key *key) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, key->bytes, KEY_BYTES);
    struct fingerprint out;
    for (size_t i = 0; i < sizeof hash; i++) {
        sodium_bin2hex(out.text + 3 * i, 3, &hash[i], 1);
        if (i > 0)
            out.text[3 * i - 1] = ':';
    }
    return out;
}

bool key_to_link(const struct key *key, struct key *link_public) {
    return crypto_sign_ed25519_pk_to_curve25519(link_public->bytes, key->bytes) == 0;
}

/* What gets signed: a hash of the message, personalised by the protocol and the purpose. */
static void digest(enum purpose purpose, struct str message, unsigned char out[DIGEST_BYTES]) {
    unsigned char personal[crypto_generichash_blake2b_PERSONALBYTES] = "mangrove 1";
    personal[sizeof personal - 1] = (unsigned char)purpose;
    crypto_generichash_blake2b_salt_personal(out, DIGEST_BYTES, (const unsigned char *)message.data,
                                             message.len, NULL, 0, NULL, personal);
}

bool key_verify(const struct key *key, enum purpose purpose, struct str message,
                struct str signature) {
    unsigned char hash[DIGEST_BYTES];
    digest(purpose, message, hash);
    return signature.len == SIGNATURE_BYTES &&
           crypto_sign_verify_detached((const unsigned char *)signature.data, hash, sizeof hash,
                                       key->bytes) == 0;
}

void identity_sign(const struct identity *identity, enum purpose purpose, struct str message,
                   unsigned char signature[SIGNATURE_BYTES]) {
    unsigned char hash[DIGEST_BYTES];
    digest(purpose, message, hash);
    crypto_sign_detached(signature, NULL, hash, sizeof hash, identity->secret);
}

struct identity *identity_new(const struct key *seed) {
    struct identity *identity = xcalloc(1, sizeof *identity);
    crypto_sign_seed_keypair(identity->public_key.bytes, identity->secret, seed->bytes);
    crypto_sign_ed25519_sk_to_curve25519(identity->link_secret.bytes, identity->secret);
    crypto_scalarmult_base(identity->link_public.bytes, identity->link_secret.bytes);
    buf_add(&identity->lineage, key_str(&identity->public_key));
    return identity;
}

struct identity *identity_successor_new(const struct identity *old, const struct key *seed,
                                        struct error *err) {
    if (lineage_len(buf_str(&old->lineage)) == LINEAGE_MAX_KEYS) {
        error_set(err, "this key has been rotated %d times, which is the limit",
                  LINEAGE_MAX_KEYS - 1);
        return NULL;
    }
    struct identity *identity = identity_new(seed);
    unsigned char signature[SIGNATURE_BYTES];
    identity_sign(old, PURPOSE_SUCCESSION, key_str(&identity->public_key), signature);
    identity->lineage.len = 0;
    buf_add(&identity->lineage, buf_str(&old->lineage));
    buf_add(&identity->lineage, key_str(&identity->public_key));
    buf_add(&identity->lineage, str_bytes(signature, sizeof signature));
    return identity;
}

void identity_free(struct identity *identity) {
    if (!identity)
        return;
    buf_free(&identity->lineage);
    sodium_memzero(identity, sizeof *identity);
    free(identity);
}

void identity_encode(const struct identity *identity, struct buf *out) {
    buf_reserve(out, identity->lineage.len + 2 * KEY_BYTES); /* So that no copy is left behind. */
    pack_int(out, STORED_VERSION);
    pack_str(out, str_bytes(identity->secret, crypto_sign_SEEDBYTES));
    pack_str(out, buf_str(&identity->lineage));
}

struct identity *identity_decode_new(struct str stored, struct error *err) {
    struct unpacker in = {.rest = stored};
    int64_t version = unpack_int(&in);
    struct str seed_bytes = unpack_str(&in), lineage = unpack_str(&in);
    if (unpack_done(&in) && version == STORED_VERSION && seed_bytes.len == KEY_BYTES &&
        lineage_valid(lineage)) {
        struct key seed = key_from(seed_bytes), current = lineage_current(lineage);
        struct identity *identity = identity_new(&seed);
        sodium_memzero(&seed, sizeof seed);
        identity->lineage.len = 0;
        buf_add(&identity->lineage, lineage);
        if (key_equal(&current, &identity->public_key))
            return identity;
        identity_free(identity);
    }
    error_set(err, "it is damaged, or from a newer release");
    return NULL;
}

bool identity_pair_key(const struct identity *identity, const struct key *other, struct key *pair) {
    struct key other_link, shared;
    if (!key_to_link(other, &other_link) ||
        crypto_scalarmult(shared.bytes, identity->link_secret.bytes, other_link.bytes) != 0)
        return false;
    bool ours_first = str_compare(key_str(&identity->public_key), key_str(other)) < 0;
    struct key both[2] = {ours_first ? identity->public_key : *other,
                          ours_first ? *other : identity->public_key};
    crypto_generichash(pair->bytes, KEY_BYTES, (const unsigned char *)both, sizeof both,
                       shared.bytes, KEY_BYTES);
    sodium_memzero(&shared, sizeof shared);
    return true;
}

size_t lineage_len(struct str lineage) {
    return 1 + lineage.len / STEP_BYTES;
}

static size_t key_offset(size_t index) {
    return index ? KEY_BYTES + (index - 1) * STEP_BYTES : 0;
}

struct key lineage_key(struct str lineage, size_t index) {
    return key_from(str_slice(lineage, key_offset(index), key_offset(index) + KEY_BYTES));
}

struct key lineage_current(struct str lineage) {
    return lineage_key(lineage, lineage_len(lineage) - 1);
}

bool lineage_valid(struct str lineage) {
    if (lineage.len % STEP_BYTES != KEY_BYTES || lineage.len > LINEAGE_MAX_BYTES)
        return false;
    for (size_t i = 1; i < lineage_len(lineage); i++) {
        struct key previous = lineage_key(lineage, i - 1), next = lineage_key(lineage, i);
        struct str signature = str_slice(lineage, key_offset(i) + KEY_BYTES, key_offset(i + 1));
        if (!key_verify(&previous, PURPOSE_SUCCESSION, key_str(&next), signature))
            return false;
    }
    return true;
}

bool lineage_has(struct str lineage, const struct key *key) {
    for (size_t i = 0; i < lineage_len(lineage); i++) {
        struct key member = lineage_key(lineage, i);
        if (key_equal(&member, key))
            return true;
    }
    return false;
}

bool lineage_has_fingerprint(struct str lineage, const char *const *fingerprints, size_t count) {
    for (size_t i = 0; i < lineage_len(lineage); i++) {
        struct key member = lineage_key(lineage, i);
        struct fingerprint fingerprint = key_fingerprint(&member);
        for (size_t j = 0; j < count; j++)
            if (strcasecmp(fingerprint.text, fingerprints[j]) == 0)
                return true;
    }
    return false;
}

int64_t lineage_id(struct str lineage) {
    uint64_t id = 0;
    for (size_t i = 0; i < sizeof id; i++)
        id = id << 8 | (uint8_t)lineage.data[i];
    return (int64_t)(id >> 1 | 1);
}

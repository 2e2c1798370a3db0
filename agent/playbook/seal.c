/* A sealed value is a random nonce, then libsodium's box. It is in base64, as keys are, because
 * whatever reads the job history expects text. */
#include "agent/playbook/seal.h"

#include "base/base64.h"
#include "base/pack.h"

enum {
    OVERHEAD_BYTES = crypto_box_NONCEBYTES + crypto_box_MACBYTES,
};

struct value *seal_public_key(struct arena *arena, const struct seal_keys *keys) {
    CLEANUP(buf_free) struct buf text = {0};
    base64_add(&text, str_bytes(keys->public_key, sizeof keys->public_key));
    return value_str(arena, buf_str(&text));
}

bool seal_agree(struct seal *seal, const struct seal_keys *own, struct str peer) {
    CLEANUP(buf_free) struct buf key = {0};
    return base64_decode(&key, peer) && key.len == crypto_box_PUBLICKEYBYTES &&
           crypto_box_beforenm(seal->shared, (unsigned char *)key.data, own->secret_key) == 0;
}

void seal_add(struct buf *out, const struct seal *seal, struct str packed) {
    CLEANUP(freep) unsigned char *nonce = xmalloc(packed.len + OVERHEAD_BYTES);
    randombytes_buf(nonce, crypto_box_NONCEBYTES);
    crypto_box_easy_afternm(nonce + crypto_box_NONCEBYTES, (const unsigned char *)packed.data,
                            packed.len, nonce, seal->shared);
    base64_add(out, str_bytes(nonce, packed.len + OVERHEAD_BYTES));
}

struct value *seal_open(struct arena *arena, const struct seal *seal, struct str sealed,
                        struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    if (base64_decode(&bytes, sealed) && bytes.len >= OVERHEAD_BYTES) {
        unsigned char *nonce = (unsigned char *)bytes.data, *box = nonce + crypto_box_NONCEBYTES;
        if (crypto_box_open_easy_afternm(box, box, bytes.len - crypto_box_NONCEBYTES, nonce,
                                         seal->shared) == 0)
            return unpack_value(arena, str_bytes(box, bytes.len - OVERHEAD_BYTES), err);
    }
    error_format(err, 0, "the seal does not open: the agent's key may have changed");
    return NULL;
}

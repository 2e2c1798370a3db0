/* A sealed value is a random nonce, then libsodium's box. */
#include "agent/playbook/seal.h"

#include "base/pack.h"

enum {
    OVERHEAD_BYTES = crypto_box_NONCEBYTES + crypto_box_MACBYTES,
};

bool seal_agree(struct seal *seal, const struct seal_keys *own, struct str peer) {
    return peer.len == crypto_box_PUBLICKEYBYTES &&
           crypto_box_beforenm(seal->shared, (const unsigned char *)peer.data, own->secret_key) ==
               0;
}

void seal_add(struct buf *out, const struct seal *seal, struct str packed) {
    unsigned char *nonce = (unsigned char *)buf_reserve(out, packed.len + OVERHEAD_BYTES);
    randombytes_buf(nonce, crypto_box_NONCEBYTES);
    crypto_box_easy_afternm(nonce + crypto_box_NONCEBYTES, (const unsigned char *)packed.data,
                            packed.len, nonce, seal->shared);
    out->len += packed.len + OVERHEAD_BYTES;
}

struct value *seal_open(struct arena *arena, const struct seal *seal, struct str sealed,
                        struct error *err) {
    const unsigned char *nonce = (const unsigned char *)sealed.data;
    CLEANUP(freep) unsigned char *packed = xmalloc(sealed.len + 1);
    if (sealed.len < OVERHEAD_BYTES ||
        crypto_box_open_easy_afternm(packed, nonce + crypto_box_NONCEBYTES,
                                     sealed.len - crypto_box_NONCEBYTES, nonce, seal->shared) < 0) {
        error_format(err, 0, "the seal does not open: the agent's key may have changed");
        return NULL;
    }
    return unpack_value(arena, str_bytes(packed, sealed.len - OVERHEAD_BYTES), err);
}

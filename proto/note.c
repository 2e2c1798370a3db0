/* The seal is a keyed BLAKE2b tag, or for a secret note the nonce and tag of XChaCha20-Poly1305
 * under a subkey. Both cover the type, so a note cannot be turned round; the issuer's id, since a
 * relay can present one key under several; and the address. */
#include "proto/note.h"

#include "proto/address.h"

#include <assert.h>
#include <endian.h>
#include <sodium.h>

enum {
    TAG_BYTES = 16,
    ADDRESS_AT = 11,
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
};

struct header {
    unsigned char bytes[ADDRESS_AT + NAME_MAX_BYTES + 1];
    size_t len;
};

static void header_init(struct header *header, const struct message *message) {
    struct str address = message->note.address;
    assert(address.len <= NAME_MAX_BYTES + 1);
    header->bytes[0] = (unsigned char)message->type;
    uint64_t issuer = htobe64((uint64_t)message->note.issuer);
    memcpy(header->bytes + 1, &issuer, sizeof issuer);
    header->bytes[ADDRESS_AT - 2] = (unsigned char)(address.len >> 8);
    header->bytes[ADDRESS_AT - 1] = (unsigned char)address.len;
    memcpy(header->bytes + ADDRESS_AT, address.data, address.len);
    header->len = ADDRESS_AT + address.len;
}

static void compute_tag(const struct header *header, struct str body, const struct key *pair,
                        unsigned char tag[TAG_BYTES]) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, pair->bytes, KEY_BYTES, TAG_BYTES);
    crypto_generichash_update(&state, header->bytes, header->len);
    crypto_generichash_update(&state, (const unsigned char *)body.data, body.len);
    crypto_generichash_final(&state, tag, TAG_BYTES);
}

static struct key cipher_key(const struct key *pair) {
    struct key key;
    crypto_kdf_derive_from_key(key.bytes, KEY_BYTES, 1, "mgv-note", pair->bytes);
    return key;
}

void note_seal(struct buf *out, const struct note *note, const struct key *pair, bool secret) {
    CLEANUP(buf_free) struct buf body = {0};
    pack_int(&body, note->jid);
    pack_int(&body, note->number);
    pack_int(&body, note->size);
    pack_str(&body, note->data);

    unsigned char seal[TAG_BYTES + NONCE_BYTES];
    struct message message = {
        .type = note->type,
        .note = {note->issuer, note->attempt & UINT16_MAX, note->address, buf_str(&body),
                 str_bytes(seal, secret ? sizeof seal : TAG_BYTES)},
    };
    struct header header;
    header_init(&header, &message);
    if (secret) {
        struct key key = cipher_key(pair);
        unsigned char *text = (unsigned char *)body.data, *nonce = seal + TAG_BYTES;
        randombytes_buf(nonce, NONCE_BYTES);
        crypto_aead_xchacha20poly1305_ietf_encrypt_detached(
            text, seal, NULL, text, body.len, header.bytes, header.len, NULL, nonce, key.bytes);
        sodium_memzero(&key, sizeof key);
    } else {
        compute_tag(&header, buf_str(&body), pair, seal);
    }
    message_encode(out, &message);
}

static bool unseal(const struct message *message, const struct key *pair, struct buf *scratch,
                   struct str *body) {
    const unsigned char *seal = (const unsigned char *)message->note.seal.data;
    struct header header;
    header_init(&header, message);
    *body = message->note.body;
    if (message->note.seal.len == TAG_BYTES) {
        unsigned char tag[TAG_BYTES];
        compute_tag(&header, *body, pair, tag);
        return crypto_verify_16(tag, seal) == 0;
    }
    if (message->note.seal.len != TAG_BYTES + NONCE_BYTES)
        return false;
    struct key key = cipher_key(pair);
    scratch->len = 0;
    char *plain = buf_reserve(scratch, body->len);
    int status = crypto_aead_xchacha20poly1305_ietf_decrypt_detached(
        (unsigned char *)plain, NULL, (const unsigned char *)body->data, body->len, seal,
        header.bytes, header.len, seal + TAG_BYTES, key.bytes);
    sodium_memzero(&key, sizeof key);
    body->data = plain;
    return status == 0;
}

bool note_open(const struct message *message, const struct key *pair, struct buf *scratch,
               struct note *note) {
    struct unpacker in = {0};
    if (!unseal(message, pair, scratch, &in.rest))
        return false;
    *note = (struct note){.type = message->type,
                          .issuer = message->note.issuer,
                          .address = message->note.address,
                          .attempt = message->note.attempt};
    note->jid = unpack_int(&in);
    note->number = unpack_int(&in);
    note->size = unpack_int(&in);
    note->data = unpack_str(&in);
    return unpack_done(&in) && note->size >= 0 && note->size <= RESULT_MAX_BYTES;
}

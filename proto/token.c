#include "proto/token.h"

#include <sodium.h>

#define PREFIX "mg1."
#define ALPHABET sodium_base64_VARIANT_URLSAFE_NO_PADDING

enum {
    ID_BYTES = 8
};

struct token token_new(const struct key *issuer) {
    struct token token = {.issuer = *issuer};
    randombytes_buf(token.secret, sizeof token.secret);
    return token;
}

void token_format(struct buf *out, const struct token *token) {
    char text[sodium_base64_ENCODED_LEN(sizeof *token, ALPHABET)];
    sodium_bin2base64(text, sizeof text, (const unsigned char *)token, sizeof *token, ALPHABET);
    buf_printf(out, PREFIX "%s", text);
}

int token_parse(struct token *token, struct str text, struct error *err) {
    size_t len = 0, skipped = strlen(PREFIX);
    if (!str_starts_with(text, STR(PREFIX)) ||
        sodium_base642bin((unsigned char *)token, sizeof *token, text.data + skipped,
                          text.len - skipped, NULL, &len, NULL, ALPHABET) < 0 ||
        len != sizeof *token)
        return error_set(err, "it is not a whole token from `mangrove token create`");
    return 0;
}

int tokens_parse(struct tokens *tokens, const char *const *texts, size_t count, struct error *err) {
    if (count > TOKENS_MAX)
        return error_set(err, "join_token lists more than %d tokens", TOKENS_MAX);
    for (tokens->len = 0; tokens->len < count; tokens->len++)
        if (token_parse(&tokens->items[tokens->len], str_of(texts[tokens->len]), err) < 0)
            return error_wrap(err, "join_token");
    return 0;
}

/* An address is never empty, so the digest that gives the id is never one that gives a proof. */
static void add_digest(struct buf *out, const struct token *token, struct str message, size_t len) {
    unsigned char digest[crypto_generichash_BYTES];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)message.data, message.len,
                       token->secret, sizeof token->secret);
    buf_add(out, str_bytes(digest, len));
}

struct token_id token_proof_id(struct str proof) {
    struct token_id id;
    sodium_bin2hex(id.text, sizeof id.text, (const unsigned char *)proof.data, ID_BYTES);
    return id;
}

struct token_id token_id(const struct token *token) {
    CLEANUP(buf_free) struct buf id = {0};
    add_digest(&id, token, STR(""), ID_BYTES);
    return token_proof_id(buf_str(&id));
}

void token_add_proof(struct buf *out, const struct token *token, struct str address,
                     const struct key *child) {
    CLEANUP(buf_free) struct buf subject = {0};
    buf_add(&subject, key_str(child));
    buf_add(&subject, address);
    add_digest(out, token, STR(""), ID_BYTES);
    add_digest(out, token, buf_str(&subject), TOKEN_PROOF_BYTES - ID_BYTES);
}

bool token_proof_holds(struct str proof, const struct token *token, struct str address,
                       const struct key *child) {
    CLEANUP(buf_free) struct buf expected = {0};
    token_add_proof(&expected, token, address, child);
    return proof.len == expected.len && sodium_memcmp(proof.data, expected.data, proof.len) == 0;
}

/* A join token: its issuer's key, for the child to pin, and a secret that admits one child.
 *
 * The secret never travels. The child shows a proof that holds only for its own name and key, so
 * whoever sees or relays one can enrol nobody else with it. */
#pragma once
#include "proto/identity.h"

enum {
    TOKEN_SECRET_BYTES = 16,
    TOKEN_PROOF_BYTES = 24,
    TOKENS_MAX = 16, /* In one child's config: one for each parent. */
};

struct token {
    struct key issuer;
    unsigned char secret[TOKEN_SECRET_BYTES];
};

struct tokens {
    struct token items[TOKENS_MAX];
    size_t len;
};

/* Names a token in public. */
struct token_id {
    char text[17];
};

struct token token_new(const struct key *issuer);
/* Appends the form that people copy. It needs no quoting in a shell, a URL or YAML. */
void token_format(struct buf *out, const struct token *token);
int token_parse(struct token *token, struct str text, struct error *err);
int tokens_parse(struct tokens *tokens, const char *const *texts, size_t count, struct error *err);
struct token_id token_id(const struct token *token);

/* Appends TOKEN_PROOF_BYTES. */
void token_add_proof(struct buf *out, const struct token *token, struct str address,
                     const struct key *child);
/* Which token a proof claims to come from. */
struct token_id token_proof_id(struct str proof);
bool token_proof_holds(struct str proof, const struct token *token, struct str address,
                       const struct key *child);

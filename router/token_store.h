/* The join tokens that a master has issued and nobody has used. Each is a file in its pki folder,
 * so they can be made while it is down, and spending one is the removal of its file. */
#pragma once
#include "base/value.h"
#include "proto/token.h"

struct token_terms {
    int64_t expires_s; /* Since 1970. */
    const char *names; /* A glob. */
    bool for_relay;
};

int token_store_add(const char *pki_dir, const struct token *token, struct token_terms terms,
                    struct error *err);
/* A list of {id, role, names, expires}, by id. Tokens that have expired are removed instead. */
struct value *token_store_list(struct arena *arena, const char *pki_dir, struct error *err);
/* Fails with ENOENT if there is no such token. The removal is durable. */
int token_store_remove(const char *pki_dir, const char *id, struct error *err);
/* Spends the first token that one of `proofs` holds for, and whose terms admit this child. */
int token_store_redeem(const char *pki_dir, struct str proofs, struct str address,
                       const struct key *child, struct error *err);

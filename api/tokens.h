/* The logins that this process has granted. They are kept in memory alone, under the hash of their
 * token. Any thread may call these; each is expected O(1), until it is full. */
#pragma once
#include "base/value.h"

enum {
    TOKENS_MAX = 100000
};

/* Who somebody has proved to be. What they may do is looked up anew for each request. */
struct login {
    const char *user;
    const char *eauth;    /* The section of `external_auth`. */
    struct value *groups; /* A list of names. */
    const char *token;    /* NULL if the password came with the request. */
    int64_t start_us;     /* By the wall clock. */
    int64_t lifetime_ms;
};

/* Keeps a copy of `login`, and sets its token and start. */
void tokens_issue(struct arena *arena, struct login *login);
/* Fills `login` in `arena`. False if the token is unknown or has expired. */
bool tokens_find(struct arena *arena, const char *token, struct login *login);
bool tokens_hold(const char *token);
void tokens_revoke(const char *token);

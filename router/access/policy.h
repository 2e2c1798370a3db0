/* What a master's config says about users: who has which permissions, and what is barred. */
#pragma once
#include "conf/conf.h"

struct policy_user {
    const char *name;
    const struct value *groups; /* A list of names, or NULL. */
};

/* Checks `publisher_acl` and its blacklist, so that a mistake stops a start or a reload. */
int policy_check(const struct conf *conf, struct error *err);
/* The `publisher_acl` map, or NULL if it is empty. */
const struct value *policy_acl(const struct conf *conf);
bool policy_differs(const struct conf *a, const struct conf *b);
/* A new list of all that `table`, a map like `publisher_acl`, gives the user. With `is_login`, it
 * is read as a section of `external_auth`: "*" is only for those whom no other name matches, and a
 * key that starts with "^" is an option. */
RETURNS_NONNULL struct value *policy_permissions(struct arena *arena, const struct value *table,
                                                 struct policy_user user, bool is_login);
bool policy_bars_user(const struct conf *conf, struct policy_user user);
bool policy_bars_function(const struct conf *conf, struct str function);

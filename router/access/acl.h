/* Permissions in the grammar of Salt's `publisher_acl` and `external_auth`. No I/O.
 * docs/permissions.md has the grammar. Every pattern must match the whole of its subject. */
#pragma once
#include "topology/select.h"

/* A function with its arguments. `arg` and `kwarg` may be NULL, or of any type. */
struct acl_call {
    struct str fun;
    const struct value *arg, *kwarg;
};

/* One user's permissions. It lives in its arena, and borrows the values that it was made from. */
struct acl;

/* `permissions` is a list. An error says which entry is at fault. */
struct acl *acl_new(struct arena *arena, const struct value *permissions,
                    const struct value *nodegroups, struct error *err);

/* `kind` is "runner" or "wheel". */
bool acl_allows_at_master(const struct acl *acl, const char *kind, const struct acl_call *call);
/* Whether any agent at all could be asked to run it. */
bool acl_allows_somewhere(const struct acl *acl, const struct acl_call *call);
/* Whether each of `nodes` may be asked to run it. With no `call`, any function counts. `permitted`
 * gets a flag for each. O(count) for each target in the permissions that bears on the call. */
void acl_judge_nodes(const struct acl *acl, const struct acl_call *call, struct node *const *nodes,
                     size_t count, bool *permitted);

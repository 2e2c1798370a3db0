/* Who owns a file, and its mode. Accounts are looked up once a job, and again if the account files
 * have changed since. Errors name the path, and keep errno as their code. */
#pragma once
#include "agent/function.h"

#include <sys/stat.h>

#define ATTRS_ANY_USER ((uid_t)-1)
#define ATTRS_ANY_GROUP ((gid_t)-1)
#define ATTRS_ANY_MODE (-1)
#define ATTRS_ANY ((struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, ATTRS_ANY_MODE})
#define ATTRS_PRIVATE_FILE ((struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, 0600})
#define ATTRS_PRIVATE_FOLDER ((struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, 0700})

/* What is wanted of a file. Whatever is "any" stays as it is. */
struct attrs {
    uid_t uid;
    gid_t gid;
    int mode;
};

/* `user` and `group` are names, numbers or NULL. An unknown name fails with code ENOENT and is left
 * as "any" in `*attrs`, of which the rest is filled all the same. */
int attrs_resolve(struct function_context *ctx, const char *user, const char *group, int mode,
                  struct attrs *attrs, struct error *err);
struct attrs attrs_of(const struct stat *status);
/* The account's name, or its number as an integer if it has none. */
RETURNS_NONNULL struct value *attrs_user_name(struct function_context *ctx, uid_t uid);
RETURNS_NONNULL struct value *attrs_group_name(struct function_context *ctx, gid_t gid);
/* As in "0644". */
RETURNS_NONNULL struct value *attrs_mode_text(struct arena *arena, mode_t mode);

/* The part of `wanted` that `status` does not meet. The mode of a symbolic link never counts. */
struct attrs attrs_lacking(struct attrs wanted, const struct stat *status);
bool attrs_are_any(struct attrs attrs);
/* Acts on a symbolic link itself, unless told to `follow` it. */
int attrs_apply(const char *path, struct attrs attrs, bool follow, struct error *err);
/* The same for a member of the open `folder`. */
int attrs_apply_at(int folder, const char *name, struct attrs attrs, bool follow,
                   struct error *err);
/* What is left of `mode` after the umask. */
mode_t attrs_masked(mode_t mode);

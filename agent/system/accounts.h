/* Users and groups: read through the C library, and changed through the shadow suite's tools.
 * A password or its hash never appears on a command line. */
#pragma once
#include "agent/function.h"

/* These give Salt's maps, or NULL if there is no such account. */
struct value *accounts_user(struct arena *arena, const char *name);
struct value *accounts_shadow(struct arena *arena, const char *name);
struct value *accounts_group(struct arena *arena, const char *name);
/* The name of a group that is given by name or number, or NULL. */
const char *accounts_group_name(struct arena *arena, const char *group);
/* Sorted lists of names. */
RETURNS_NONNULL struct value *accounts_user_names(struct arena *arena);
RETURNS_NONNULL struct value *accounts_group_names(struct arena *arena);

/* The parts of a user's comment field, in their order. */
#define ACCOUNTS_GECOS_COUNT 5
extern const char *const accounts_gecos_keys[ACCOUNTS_GECOS_COUNT];

struct user_spec {
    const char *name, *uid, *gid, *home, *shell;
    struct arg_texts groups;
    const char *gecos[ACCOUNTS_GECOS_COUNT];
    bool unique, system, createhome, nologinit;
    struct value *usergroup;
};
/* For ARG_INCLUDE. */
extern const struct arg_spec accounts_user_spec[];

/* Refuses what the account files could not hold. */
int accounts_check_user(const struct user_spec *user, struct error *err);
int accounts_add_user(struct function_context *ctx, const struct user_spec *user,
                      struct error *err);
int accounts_delete_user(struct function_context *ctx, const char *name, bool remove_home,
                         bool force, struct error *err);
/* Sets what accounts_user or accounts_shadow has under `key`, where "groups" is a list with commas
 * and "passwd" a hash or empty. Also takes "moved_home", and "shared_uid" for one in use. */
int accounts_set(struct function_context *ctx, const char *name, const char *key, const char *value,
                 struct error *err);
int accounts_lock(struct function_context *ctx, const char *name, bool locked, struct error *err);

struct group_spec {
    const char *name, *gid;
    bool system, non_unique;
};
extern const struct arg_spec accounts_group_spec[];

int accounts_add_group(struct function_context *ctx, const struct group_spec *group,
                       struct error *err);
int accounts_delete_group(struct function_context *ctx, const char *name, struct error *err);
int accounts_set_gid(struct function_context *ctx, const struct group_spec *group,
                     struct error *err);

enum membership_edit {
    MEMBERS_ADD,
    MEMBERS_REMOVE,
    MEMBERS_SET,
};
/* `users` is a list of names. */
int accounts_edit_members(struct function_context *ctx, const char *group,
                          enum membership_edit edit, const struct value *users, struct error *err);

/* user, shadow and group: accounts. A change returns True, or fails with the tool's reason. */
#include "agent/system/accounts.h"

#include "agent/system/texts.h"
#include "base/password.h"

struct account_args {
    const char *name, *value;
    struct arg_texts names;
    bool flag, force;
};

#define NAME ARG(struct account_args, name, ARG_TEXT, "The account's name.", .required = true)
#define VALUE(text, doc) ARG_AS(text, struct account_args, value, ARG_TEXT, doc, .required = true)
#define NAMES(text, doc) ARG_AS(text, struct account_args, names, ARG_TEXTS, doc, .required = true)
#define FLAG(text, doc) ARG_AS(text, struct account_args, flag, ARG_BOOL, doc)
#define SPEC(...) ((const struct arg_spec[]){__VA_ARGS__, ARG_REFUSE("root"), {0}})

static struct value *done(struct function_context *ctx, int status) {
    return status < 0 ? NULL : value_bool(ctx->arena, true);
}

static const char *name_in(const void *args) {
    return ((const struct account_args *)args)->name;
}

static struct value *user_info(struct function_context *ctx, const void *args,
                               UNUSED struct error *err) {
    struct value *info = accounts_user(ctx->arena, name_in(args));
    return info ? info : value_map(ctx->arena);
}

static struct value *group_info(struct function_context *ctx, const void *args,
                                UNUSED struct error *err) {
    struct value *info = accounts_group(ctx->arena, name_in(args));
    return info ? info : value_map(ctx->arena);
}

static struct value *shadow_info(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    struct value *info = accounts_shadow(ctx->arena, name_in(args));
    if (info)
        return info;
    info = value_map(ctx->arena);
    struct str keys = STR("name passwd lstchg min max warn inact expire");
    for (struct str key; texts_next_word(&keys, &key);)
        value_put(info, value_str(ctx->arena, key), value_text(ctx->arena, ""));
    return info;
}

static struct value *describe_each(struct arena *arena, const struct value *names,
                                   struct value *(*describe)(struct arena *, const char *)) {
    struct value *all = value_list(arena);
    for (size_t i = 0; i < names->list.len; i++) {
        struct value *info = describe(arena, names->list.items[i]->str.data);
        if (info)
            value_append(all, info);
    }
    return all;
}

static struct value *user_getent(struct function_context *ctx, UNUSED const void *args,
                                 UNUSED struct error *err) {
    return describe_each(ctx->arena, accounts_user_names(ctx->arena), accounts_user);
}

static struct value *group_getent(struct function_context *ctx, UNUSED const void *args,
                                  UNUSED struct error *err) {
    return describe_each(ctx->arena, accounts_group_names(ctx->arena), accounts_group);
}

static struct value *list_users(struct function_context *ctx, UNUSED const void *args,
                                UNUSED struct error *err) {
    return accounts_user_names(ctx->arena);
}

static struct value *list_groups(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    struct value *groups = value_get(accounts_user(ctx->arena, name_in(args)), "groups");
    return groups ? groups : value_list(ctx->arena);
}

static struct value *primary_group(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct value *gid = value_get(accounts_user(ctx->arena, name_in(args)), "gid");
    const char *name =
        gid ? accounts_group_name(ctx->arena, args_as_str(ctx->arena, gid).data) : NULL;
    if (!name)
        error_format(err, 0, "there is no user '%s' with a named primary group", name_in(args));
    return name ? value_text(ctx->arena, name) : NULL;
}

static struct value *user_add(struct function_context *ctx, const void *args, struct error *err) {
    return done(ctx, accounts_add_user(ctx, args, err));
}

static struct value *user_delete(struct function_context *ctx, const void *raw, struct error *err) {
    const struct account_args *args = raw;
    return done(ctx, accounts_delete_user(ctx, args->name, args->flag, args->force, err));
}

static struct value *set(struct function_context *ctx, const struct account_args *args,
                         const char *key, struct error *err) {
    return done(ctx, accounts_set(ctx, args->name, key, args->value ? args->value : "", err));
}

/* Defines set_KEY, the body of the function that sets that key. */
#define SETTER(key)                                                                                \
    static struct value *set_##key(struct function_context *ctx, const void *args,                 \
                                   struct error *err) {                                            \
        return set(ctx, args, #key, err);                                                          \
    }
SETTER(uid)
SETTER(gid)
SETTER(shell)
SETTER(name)
SETTER(fullname)
SETTER(roomnumber)
SETTER(workphone)
SETTER(homephone)
SETTER(other)
SETTER(passwd)
SETTER(lstchg)
SETTER(min)
SETTER(max)
SETTER(warn)
SETTER(inact)
SETTER(expire)

static struct value *set_home(struct function_context *ctx, const void *raw, struct error *err) {
    const struct account_args *args = raw;
    return set(ctx, args, args->flag ? "moved_home" : "home", err);
}

static struct value *set_groups(struct function_context *ctx, const void *raw, struct error *err) {
    struct account_args args = *(const struct account_args *)raw;
    struct arena *arena = ctx->arena;
    struct value *groups = texts_of_args(arena, args.names);
    if (!args.flag) {
        args.value = texts_join(arena, groups, ",");
        return set(ctx, &args, "groups", err);
    }
    const struct value *user = texts_of_args(arena, (struct arg_texts){&args.name, 1});
    for (size_t i = 0; i < groups->list.len; i++)
        if (accounts_edit_members(ctx, groups->list.items[i]->str.data, MEMBERS_ADD, user, err) < 0)
            return NULL;
    return done(ctx, 0);
}

static struct value *lock(struct function_context *ctx, const void *args, struct error *err) {
    return done(ctx, accounts_lock(ctx, name_in(args), true, err));
}

static struct value *unlock(struct function_context *ctx, const void *args, struct error *err) {
    return done(ctx, accounts_lock(ctx, name_in(args), false, err));
}

static struct value *gen_password(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct account_args *args = raw;
    if (args->names.len && strcmp(args->names.items[0], "sha512") != 0) {
        error_format(err, 0, "the only algorithm is sha512");
        return NULL;
    }
    const char *setting = args->value ? arena_printf(ctx->arena, "$6$%s", args->value) : NULL;
    const char *hash = password_hash(ctx->arena, args->name, setting, err);
    return hash ? value_text(ctx->arena, hash) : NULL;
}

static struct value *group_add(struct function_context *ctx, const void *args, struct error *err) {
    return done(ctx, accounts_add_group(ctx, args, err));
}

static struct value *group_chgid(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return done(ctx, accounts_set_gid(ctx, args, err));
}

static struct value *group_delete(struct function_context *ctx, const void *args,
                                  struct error *err) {
    return done(ctx, accounts_delete_group(ctx, name_in(args), err));
}

static struct value *edit(struct function_context *ctx, const struct account_args *args,
                          enum membership_edit how, struct error *err) {
    const struct value *users = texts_of_args(ctx->arena, args->names);
    return done(ctx, accounts_edit_members(ctx, args->name, how, users, err));
}

static struct value *adduser(struct function_context *ctx, const void *args, struct error *err) {
    return edit(ctx, args, MEMBERS_ADD, err);
}

static struct value *deluser(struct function_context *ctx, const void *args, struct error *err) {
    return edit(ctx, args, MEMBERS_REMOVE, err);
}

static struct value *members(struct function_context *ctx, const void *args, struct error *err) {
    return edit(ctx, args, MEMBERS_SET, err);
}

const struct function_def accounts_functions[] = {
    {"user.info", user_info, SPEC(NAME), .doc = "Return a user's settings, or an empty map."},
    {"user.getent", user_getent, SPEC(ARG_IGNORE("refresh")), .doc = "Return every user."},
    {"user.list_users", list_users, .doc = "Return the names of all users."},
    {"user.list_groups", list_groups, SPEC(NAME), .doc = "Return the names of a user's groups."},
    {"user.primary_group", primary_group, SPEC(NAME), .doc = "Return a user's primary group."},
    {"user.add", user_add, accounts_user_spec, .doc = "Add a user."},
    {"user.delete", user_delete,
     SPEC(NAME, FLAG("remove", "Remove the home folder and the mail too."),
          ARG(struct account_args, force, ARG_BOOL, "Even while the user is logged in.")),
     .doc = "Remove a user."},
    {"user.rename", set_name, SPEC(NAME, VALUE("new_name", "The new name.")),
     .doc = "Rename a user."},
    {"user.chuid", set_uid, SPEC(NAME, VALUE("uid", "The number.")), .doc = "Set a user's uid."},
    {"user.chgid", set_gid, SPEC(NAME, VALUE("gid", "The group, by name or number.")),
     .doc = "Set a user's primary group."},
    {"user.chshell", set_shell, SPEC(NAME, VALUE("shell", "The program.")),
     .doc = "Set a user's login shell."},
    {"user.chhome", set_home,
     SPEC(NAME, VALUE("home", "The folder."), FLAG("persist", "Move the old one's contents.")),
     .doc = "Set a user's home folder."},
    {"user.chgroups", set_groups,
     SPEC(NAME, NAMES("groups", "The groups."), FLAG("append", "Keep the present ones too.")),
     .doc = "Set a user's other groups."},
    {"user.chfullname", set_fullname, SPEC(NAME, VALUE("fullname", "The text.")),
     .doc = "Set a user's full name."},
    {"user.chroomnumber", set_roomnumber, SPEC(NAME, VALUE("roomnumber", "The text.")),
     .doc = "Set a user's room number."},
    {"user.chworkphone", set_workphone, SPEC(NAME, VALUE("workphone", "The text.")),
     .doc = "Set a user's telephone number at work."},
    {"user.chhomephone", set_homephone, SPEC(NAME, VALUE("homephone", "The text.")),
     .doc = "Set a user's telephone number at home."},
    {"user.chother", set_other, SPEC(NAME, VALUE("other", "The text.")),
     .doc = "Set the rest of a user's comment field."},

    {"shadow.info", shadow_info, SPEC(NAME), .doc = "Return a user's password hash and its ages."},
    {"shadow.set_password", set_passwd, SPEC(NAME, VALUE("password", "The hash.")),
     .doc = "Set a user's password hash."},
    {"shadow.del_password", set_passwd, SPEC(NAME), .doc = "Make a user's password empty."},
    {"shadow.lock_password", lock, SPEC(NAME), .doc = "Lock a user's password."},
    {"shadow.unlock_password", unlock, SPEC(NAME), .doc = "Unlock a user's password."},
    {"shadow.gen_password", gen_password,
     SPEC(ARG_AS("password", struct account_args, name, ARG_TEXT, "The text.", .required = true),
          ARG_AS("crypt_salt", struct account_args, value, ARG_TEXT, "By default a random one."),
          ARG_AS("algorithm", struct account_args, names, ARG_TEXTS, "Only sha512.")),
     .doc = "Return the hash of a password."},
    {"shadow.set_date", set_lstchg, SPEC(NAME, VALUE("date", "Days since 1970, or YYYY-MM-DD.")),
     .doc = "Set the day of a password's last change."},
    {"shadow.set_expire", set_expire,
     SPEC(NAME, VALUE("expire", "Days since 1970, YYYY-MM-DD, or -1 for never.")),
     .doc = "Set the day that an account expires."},
    {"shadow.set_mindays", set_min, SPEC(NAME, VALUE("mindays", "The number.")),
     .doc = "Set the fewest days between changes of password."},
    {"shadow.set_maxdays", set_max, SPEC(NAME, VALUE("maxdays", "The number.")),
     .doc = "Set the most days between changes of password."},
    {"shadow.set_warndays", set_warn, SPEC(NAME, VALUE("warndays", "The number.")),
     .doc = "Set the days of warning before a password expires."},
    {"shadow.set_inactdays", set_inact, SPEC(NAME, VALUE("inactdays", "The number.")),
     .doc = "Set the days from a password's expiry until the account is locked."},

    {"group.info", group_info, SPEC(NAME), .doc = "Return a group's settings, or an empty map."},
    {"group.getent", group_getent, SPEC(ARG_IGNORE("refresh")), .doc = "Return every group."},
    {"group.add", group_add, accounts_group_spec, .doc = "Add a group."},
    {"group.chgid", group_chgid, accounts_group_spec, .doc = "Set a group's number."},
    {"group.delete", group_delete, SPEC(NAME), .doc = "Remove a group."},
    {"group.adduser", adduser, SPEC(NAME, NAMES("username", "The user.")),
     .doc = "Add a user to a group."},
    {"group.deluser", deluser, SPEC(NAME, NAMES("username", "The user.")),
     .doc = "Take a user out of a group."},
    {"group.members", members, SPEC(NAME, NAMES("members_list", "The users.")),
     .doc = "Set all of a group's members."},
    {0},
};

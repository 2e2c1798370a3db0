#include "agent/system/accounts.h"

#include "agent/system/program.h"
#include "agent/system/texts.h"

#define USER(field, kind, ...)                                                                     \
    ARG_ROW(#field, struct user_spec, field, kind, kind##_FIELD, __VA_ARGS__)

const struct arg_spec accounts_user_spec[] = {
    USER(name, ARG_TEXT, "The user's name.", .required = true),
    USER(uid, ARG_TEXT, "The user's number. By default the next free one."),
    USER(gid, ARG_TEXT, "The primary group, by name or number."),
    USER(groups, ARG_TEXTS, "The other groups."),
    USER(home, ARG_TEXT, "The home folder."),
    USER(shell, ARG_TEXT, "The login shell."),
    USER(unique, ARG_BOOL, "Refuse a uid that is in use.", .fallback = "True"),
    USER(system, ARG_BOOL, "Take the uid from the range of system accounts."),
    ARG_AS("fullname", struct user_spec, gecos[0], ARG_TEXT, "The full name."),
    ARG_AS("roomnumber", struct user_spec, gecos[1], ARG_TEXT, "The room number."),
    ARG_AS("workphone", struct user_spec, gecos[2], ARG_TEXT, "The telephone number at work."),
    ARG_AS("homephone", struct user_spec, gecos[3], ARG_TEXT, "The telephone number at home."),
    ARG_AS("other", struct user_spec, gecos[4], ARG_TEXT, "The rest of the comment field."),
    USER(createhome, ARG_BOOL, "Make the home folder if it is missing.", .fallback = "True"),
    USER(nologinit, ARG_BOOL, "Leave a new user out of the lastlog and faillog files."),
    USER(usergroup, ARG_ANY, "Whether the primary group is one with the user's name."),
    ARG_IGNORE("loginclass"),
    ARG_REFUSE("root"),
    {0},
};

const struct arg_spec accounts_group_spec[] = {
    ARG(struct group_spec, name, ARG_TEXT, "The group's name.", .required = true),
    ARG(struct group_spec, gid, ARG_TEXT, "The group's number."),
    ARG(struct group_spec, system, ARG_BOOL, "Take the gid from the range of system groups."),
    ARG(struct group_spec, non_unique, ARG_BOOL, "Allow a gid that is in use."),
    ARG_REFUSE("root"),
    {0},
};

static int check_name(const char *name, struct error *err) {
    return program_check_name(name, "the name of a user or group", ":,/", err);
}

/* Adds the account's name, and runs the tool. */
static int run_on(struct program *tool, const char *name, struct error *err) {
    program_add(tool, "--", name, NULL);
    return check_name(name, err) < 0 ? -1 : program_run(tool, err);
}

static int check_gecos(const char *const *gecos, struct error *err) {
    for (size_t i = 0; i < ACCOUNTS_GECOS_COUNT; i++) {
        const char *bad = gecos[i] ? strpbrk(gecos[i], ":\n") : NULL;
        if (!bad && gecos[i] && i + 1 < ACCOUNTS_GECOS_COUNT)
            bad = strchr(gecos[i], ',');
        if (bad)
            return error_set(err, "%s cannot hold '%c': %s", accounts_gecos_keys[i], *bad,
                             gecos[i]);
    }
    return 0;
}

static const char *join_gecos(struct arena *arena, const char *const *gecos) {
    struct value *parts = value_list(arena);
    size_t count = ACCOUNTS_GECOS_COUNT;
    while (count && !(gecos[count - 1] && *gecos[count - 1]))
        count--;
    for (size_t i = 0; i < count; i++)
        value_append(parts, value_text(arena, gecos[i] ? gecos[i] : ""));
    return texts_join(arena, parts, ",");
}

int accounts_check_user(const struct user_spec *user, struct error *err) {
    int64_t uid;
    if (user->uid && (!str_to_int(str_of(user->uid), &uid) || uid < 0))
        return error_set(err, "uid must be a whole number, not '%s'", user->uid);
    return check_name(user->name, err) < 0 ? -1 : check_gecos(user->gecos, err);
}

static void add_primary_group(struct program *useradd, const struct user_spec *user) {
    bool decided = user->usergroup && user->usergroup->type != VALUE_NULL;
    if (user->gid)
        program_add(useradd, "--gid", user->gid, NULL);
    else if (decided && !args_as_bool(user->usergroup))
        program_add(useradd, "--no-user-group", NULL);
    else if (accounts_group(useradd->ctx->arena, user->name))
        program_add(useradd, "--gid", user->name, NULL); /* useradd would refuse to make it. */
    else
        program_add_if(useradd, decided, "--user-group");
}

int accounts_add_user(struct function_context *ctx, const struct user_spec *user,
                      struct error *err) {
    if (accounts_check_user(user, err) < 0)
        return -1;
    const char *groups = texts_join(ctx->arena, texts_of_args(ctx->arena, user->groups), ",");
    struct program *useradd = program_new(ctx, "useradd", user->createhome ? "-m" : "-M", NULL);
    add_primary_group(useradd, user);
    program_add_option(useradd, "--uid", user->uid);
    program_add_option(useradd, "--groups", *groups ? groups : NULL);
    program_add_option(useradd, "--home-dir", user->home && *user->home ? user->home : NULL);
    program_add_option(useradd, "--shell", user->shell && *user->shell ? user->shell : NULL);
    program_add_option(useradd, "--comment", join_gecos(ctx->arena, user->gecos));
    program_add_if(useradd, user->uid && !user->unique, "--non-unique");
    program_add_if(useradd, user->system, "--system");
    program_add_if(useradd, user->nologinit, "--no-log-init");
    return run_on(useradd, user->name, err);
}

int accounts_delete_user(struct function_context *ctx, const char *name, bool remove_home,
                         bool force, struct error *err) {
    struct program *userdel = program_new(ctx, "userdel", NULL);
    program_add_if(userdel, remove_home, "--remove");
    program_add_if(userdel, force, "--force");
    return run_on(userdel, name, err);
}

static int set_gecos(struct function_context *ctx, const char *name, const char *key,
                     const char *value, struct error *err) {
    const struct value *user = accounts_user(ctx->arena, name);
    const char *gecos[ACCOUNTS_GECOS_COUNT];
    for (size_t i = 0; i < ACCOUNTS_GECOS_COUNT; i++) {
        const char *part = accounts_gecos_keys[i];
        gecos[i] = strcmp(part, key) == 0 ? value : value_get_text(user, part, "");
    }
    if (check_gecos(gecos, err) < 0)
        return -1;
    return run_on(program_new(ctx, "usermod", "--comment", join_gecos(ctx->arena, gecos), NULL),
                  name, err);
}

static int set_hash(struct function_context *ctx, const char *name, const char *hash,
                    struct error *err) {
    if (!*hash)
        return run_on(program_new(ctx, "passwd", "--delete", NULL), name, err);
    if (strpbrk(hash, ":\r\n"))
        return error_set(err, "a password's hash cannot hold a colon or a line break");
    struct program *chpasswd = program_new(ctx, "chpasswd", "--encrypted", NULL);
    chpasswd->options.input = str_of(arena_printf(ctx->arena, "%s:%s\n", name, hash));
    return check_name(name, err) < 0 ? -1 : program_run(chpasswd, err);
}

int accounts_set(struct function_context *ctx, const char *name, const char *key, const char *value,
                 struct error *err) {
    static const struct {
        const char *key, *tool, *option, *flag;
    } setters[] = {
        {"uid", "usermod", "--uid", NULL},       {"shared_uid", "usermod", "--uid", "--non-unique"},
        {"home", "usermod", "--home", NULL},     {"moved_home", "usermod", "--home", "--move-home"},
        {"gid", "usermod", "--gid", NULL},       {"shell", "usermod", "--shell", NULL},
        {"groups", "usermod", "--groups", NULL}, {"name", "usermod", "--login", NULL},
        {"lstchg", "chage", "--lastday", NULL},  {"min", "chage", "--mindays", NULL},
        {"max", "chage", "--maxdays", NULL},     {"warn", "chage", "--warndays", NULL},
        {"inact", "chage", "--inactive", NULL},  {"expire", "chage", "--expiredate", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(setters); i++)
        if (strcmp(key, setters[i].key) == 0)
            return run_on(
                program_new(ctx, setters[i].tool, setters[i].option, value, setters[i].flag, NULL),
                name, err);
    return strcmp(key, "passwd") == 0 ? set_hash(ctx, name, value, err)
                                      : set_gecos(ctx, name, key, value, err);
}

int accounts_lock(struct function_context *ctx, const char *name, bool locked, struct error *err) {
    return run_on(program_new(ctx, "passwd", locked ? "--lock" : "--unlock", NULL), name, err);
}

static int run_with_gid(struct program *tool, const struct group_spec *group, struct error *err) {
    program_add_option(tool, "--gid", group->gid);
    program_add_if(tool, group->gid && group->non_unique, "--non-unique");
    return run_on(tool, group->name, err);
}

int accounts_add_group(struct function_context *ctx, const struct group_spec *group,
                       struct error *err) {
    struct program *groupadd = program_new(ctx, "groupadd", NULL);
    program_add_if(groupadd, group->system, "--system");
    return run_with_gid(groupadd, group, err);
}

int accounts_set_gid(struct function_context *ctx, const struct group_spec *group,
                     struct error *err) {
    if (!group->gid)
        return error_set(err, "gid is missing");
    return run_with_gid(program_new(ctx, "groupmod", NULL), group, err);
}

int accounts_delete_group(struct function_context *ctx, const char *name, struct error *err) {
    return run_on(program_new(ctx, "groupdel", NULL), name, err);
}

int accounts_edit_members(struct function_context *ctx, const char *group,
                          enum membership_edit edit, const struct value *users, struct error *err) {
    if (edit == MEMBERS_SET)
        return run_on(
            program_new(ctx, "gpasswd", "--members", texts_join(ctx->arena, users, ","), NULL),
            group, err);
    const char *option = edit == MEMBERS_ADD ? "--add" : "--delete";
    for (size_t i = 0; i < users->list.len; i++)
        if (run_on(program_new(ctx, "gpasswd", option, users->list.items[i]->str.data, NULL), group,
                   err) < 0)
            return -1;
    return 0;
}

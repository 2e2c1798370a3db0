/* user, group, authorized_key and getent. */
#include "agent/system/accounts.h"
#include "agent/fs/tree.h"
#include "agent/playbook/files.h"
#include "agent/system/ssh_keys.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>

#define SECONDS_A_DAY 86400
#define STATE(owner) ARG(owner, state, ARG_TEXT, "`present` or `absent`.", .fallback = "present")

struct user_args {
    const char *name, *state, *uid, *group, *comment, *home, *shell, *password, *update_password;
    const char *password_expire_max, *password_expire_min, *expires;
    const char *ssh_key_type, *ssh_key_bits, *ssh_key_file, *ssh_key_comment;
    struct arg_texts groups;
    struct value *password_lock;
    bool append, create_home, move_home, system, non_unique, remove, force, generate_ssh_key;
};

#define ROW(...) ARG(struct user_args, __VA_ARGS__)
static const struct arg_spec user_spec[] = {
    ROW(name, ARG_TEXT, "The user.", .required = true, .alias = "user"),
    STATE(struct user_args),
    ROW(uid, ARG_TEXT, "The user's number."),
    ROW(non_unique, ARG_BOOL, "Allow one that is in use."),
    ROW(group, ARG_TEXT, "The primary group."),
    ROW(groups, ARG_TEXTS, "The other groups."),
    ROW(append, ARG_BOOL, "Stay in the groups that are not listed."),
    ROW(comment, ARG_TEXT, "The comment field."),
    ROW(home, ARG_TEXT, "The home folder."),
    ROW(create_home, ARG_BOOL, "Make it if missing.", .fallback = "True", .alias = "createhome"),
    ROW(move_home, ARG_BOOL, "Move the old one there."),
    ROW(shell, ARG_TEXT, "The login shell."),
    ROW(system, ARG_BOOL, "Make a system account."),
    ROW(password, ARG_TEXT, "The password's hash."),
    ROW(update_password, ARG_TEXT, "`always` or `on_create`.", .fallback = "always"),
    ROW(password_lock, ARG_ANY, "Whether the password is locked."),
    ROW(password_expire_max, ARG_TEXT, "The most days between changes of password."),
    ROW(password_expire_min, ARG_TEXT, "The fewest."),
    ROW(expires, ARG_TEXT, "When the account expires, in seconds since 1970. -1 for never."),
    ROW(remove, ARG_BOOL, "With the account, remove its home."),
    ROW(force, ARG_BOOL, "Remove an account that is in use."),
    ROW(generate_ssh_key, ARG_BOOL, "Make an SSH key, if there is none."),
    ROW(ssh_key_type, ARG_TEXT, "Its type.", .fallback = "rsa"),
    ROW(ssh_key_bits, ARG_TEXT, "Its size."),
    ROW(ssh_key_file, ARG_TEXT, "Its file, from the home folder."),
    ROW(ssh_key_comment, ARG_TEXT, "Its comment."),
    ARG_REFUSE("ssh_key_passphrase"),
    ARG_REFUSE("skeleton"),
    ARG_REFUSE("local"),
    ARG_REFUSE("seuser"),
    ARG_REFUSE("umask"),
    ARG_IGNORE("login_class"),
    ARG_IGNORE("hidden"),
    {0},
};
#undef ROW

static struct value *user_keywords(const struct task_context *task, const struct user_args *args,
                                   bool exists) {
    struct arena *arena = task->ctx->arena;
    bool sets_password = !exists || task_is(args->update_password, "always");
    struct value *keywords = task_keywords(
        task, "uid", texts_unless_empty(args->uid), "gid", texts_unless_empty(args->group), "home",
        task_path(task, args->home), "shell", args->shell, "password",
        sets_password ? args->password : NULL, "maxdays", args->password_expire_max, "mindays",
        args->password_expire_min, "allow_uid_change", "True", "allow_gid_change", "True", NULL);
    value_set_bool(keywords, "createhome", args->create_home);
    value_set_bool(keywords, "system", args->system);
    value_set_bool(keywords, "unique", !args->non_unique);
    value_set_bool(keywords, "remove_groups", !args->append);
    if (args->groups.items)
        value_set(keywords, "groups", texts_of_args(arena, args->groups));
    if (task_given(args->password_lock))
        value_set_bool(keywords, "password_lock", args_as_bool(args->password_lock));
    if (!exists && accounts_group(arena, args->name))
        value_set_bool(keywords, "usergroup", false);
    if (args->expires) {
        long long seconds = strtoll(args->expires, NULL, 10);
        value_set_int(keywords, "expire", seconds < 0 ? -1 : seconds / SECONDS_A_DAY ?: 1);
    }
    struct str rest = str_of(args->comment ?: "");
    for (size_t i = 0; args->comment && i < ACCOUNTS_GECOS_COUNT; i++) {
        struct str part = rest;
        if (i + 1 < ACCOUNTS_GECOS_COUNT)
            str_next_field(&rest, ',', &part);
        value_set_str(keywords, accounts_gecos_keys[i], part);
    }
    return keywords;
}

/* The user does the writing, so that no link of theirs leads root astray. */
static int generate_key(const struct task_context *task, const struct user_args *args,
                        const char *home, struct value *result, struct error *err) {
    struct function_context *ctx = task->ctx;
    const char *usual = arena_printf(ctx->arena, ".ssh/id_%s", args->ssh_key_type);
    const char *path = tree_join(ctx->arena, home, args->ssh_key_file ?: usual);
    const char *comment = arena_printf(ctx->arena, "ansible-generated on %s",
                                       value_get_text(ctx->grains, "nodename", ""));
    struct program *folder =
        program_new(ctx, "mkdir", "-pm700", "--", tree_dirname(ctx->arena, path), NULL);
    struct program *keygen =
        program_new(ctx, "ssh-keygen", "-q", "-N", "", "-f", path, "-t", args->ssh_key_type, "-C",
                    args->ssh_key_comment ?: comment, NULL);
    struct program *reader =
        program_new(ctx, "cat", arena_printf(ctx->arena, "%s.pub", path), NULL);
    program_add_option(keygen, "-b", task_is(args->ssh_key_bits, "0") ? NULL : args->ssh_key_bits);
    folder->options.runas = keygen->options.runas = reader->options.runas = args->name;
    if (!tree_exists(path)) {
        task_changed(result);
        if (!task->check && (program_run(folder, err) < 0 || program_run(keygen, err) < 0))
            return -1;
    }
    value_set_text(result, "ssh_key_file", path);
    value_set_text(result, "ssh_public_key", program_output(reader, err) ?: "");
    return 0;
}

static struct value *describe_user(const struct task_context *task, const struct user_args *args,
                                   struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    const struct passwd *user = getpwnam(args->name);
    if (!user)
        return result;
    value_set_int(result, "uid", user->pw_uid);
    value_set_int(result, "group", user->pw_gid);
    value_set_text(result, "comment", user->pw_gecos);
    value_set_text(result, "home", user->pw_dir);
    value_set_text(result, "shell", user->pw_shell);
    if (args->groups.items)
        value_set_text(result, "groups",
                       texts_join(arena, texts_of_args(arena, args->groups), ","));
    const char *home = value_get_text(result, "home", "");
    return args->generate_ssh_key && generate_key(task, args, home, result, err) < 0 ? NULL
                                                                                     : result;
}

static struct value *run_user(const struct task_context *task, const void *raw, struct error *err) {
    const struct user_args *args = raw;
    struct value *result = task_keywords(task, "name", args->name, "state", args->state, NULL);
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0 ||
        task_choice("update_password", args->update_password, "always on_create", err) < 0)
        return NULL;
    if (absent) {
        struct value *keywords = task_keywords(task, "purge", args->remove ? "True" : NULL, "force",
                                               args->force ? "True" : NULL, NULL);
        return task_state(task, "user.absent", args->name, keywords, result, err) ? NULL : result;
    }
    const struct value *user = accounts_user(task->ctx->arena, args->name);
    const char *home = task_path(task, args->home);
    if (user && home && args->move_home && !task->check &&
        !value_is_text(value_get(user, "home"), home)) {
        task_changed(result);
        if (accounts_set(task->ctx, args->name, "moved_home", home, err) < 0)
            return NULL;
    }
    if (task_state(task, "user.present", args->name, user_keywords(task, args, user), result, err))
        return NULL;
    return describe_user(task, args, result, err);
}

struct group_args {
    const char *name, *state, *gid;
    bool system, non_unique;
};

#define ROW(...) ARG(struct group_args, __VA_ARGS__)
static const struct arg_spec group_spec[] = {
    ROW(name, ARG_TEXT, "The group.", .required = true),
    STATE(struct group_args),
    ROW(gid, ARG_TEXT, "Its number."),
    ROW(non_unique, ARG_BOOL, "Allow one that is in use."),
    ROW(system, ARG_BOOL, "Make a system group."),
    ARG_REFUSE("local"),
    {0},
};
#undef ROW

static struct value *run_group(const struct task_context *task, const void *raw,
                               struct error *err) {
    const struct group_args *args = raw;
    struct value *result = task_keywords(task, "name", args->name, "state", args->state, NULL);
    struct value *keywords = task_keywords(task, "gid", texts_unless_empty(args->gid), NULL);
    value_set_bool(keywords, "system", args->system);
    value_set_bool(keywords, "non_unique", args->non_unique);
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0 || task_state(task, absent ? "group.absent" : "group.present", args->name,
                                 absent ? NULL : keywords, result, err) < 0)
        return NULL;
    const struct value *group = accounts_group(task->ctx->arena, args->name);
    if (group) {
        value_set(result, "gid", value_get(group, "gid"));
        value_set_bool(result, "system", args->system);
    }
    return result;
}

struct key_args {
    const char *user, *key, *state, *path, *key_options, *comment;
    bool exclusive;
};

#define ROW(...) ARG(struct key_args, __VA_ARGS__)
static const struct arg_spec key_spec[] = {
    ROW(user, ARG_TEXT, "Whose keys.", .required = true),
    ROW(key, ARG_TEXT, "Public keys, one a line.", .required = true),
    STATE(struct key_args),
    ROW(path, ARG_TEXT, "The file.", .fallback = ".ssh/authorized_keys"),
    ROW(key_options, ARG_TEXT, "Options to put before each key."),
    ROW(comment, ARG_TEXT, "A comment to put after it."),
    ROW(exclusive, ARG_BOOL, "Remove all other keys."),
    ARG_IGNORE("manage_dir"),
    ARG_IGNORE("validate_certs"),
    ARG_IGNORE("follow"),
    {0},
};
#undef ROW

static int edit_keys(struct ssh_keys *keys, const struct key_args *args, bool present,
                     struct error *err) {
    struct arena *arena = keys->ctx->arena;
    struct value *lines = texts_split(arena, str_of(args->key), '\n'), *kept = value_map(arena);
    for (size_t i = 0; i < lines->list.len; i++) {
        const char *options = texts_unless_empty(args->key_options);
        struct ssh_key_args key = {args->user, texts_at(lines, i), .comment = args->comment,
                                   .options = {options ? &options : NULL, options != NULL}};
        if (*key.key != '#' && ssh_keys_edit(keys, &key, present, err) < 0)
            return -1;
        value_set_bool(kept, ssh_key_blob(arena, key.key), true);
    }
    if (present && args->exclusive)
        ssh_keys_prune(keys, kept);
    return 0;
}

static struct value *run_key(const struct task_context *task, const void *raw, struct error *err) {
    const struct key_args *args = raw;
    struct value *result = task_keywords(task, "user", args->user, "key", args->key, NULL);
    struct ssh_keys keys;
    int absent = task_choice("state", args->state, "present absent", err);
    if (absent < 0)
        return NULL;
    if (ssh_keys_load(task->ctx, args->user, task_path(task, args->path), &keys, err) < 0) {
        value_set_bool(result, "changed", !absent);
        return task->check && err->code == ENOENT ? result : NULL;
    }
    if (edit_keys(&keys, args, !absent, err) < 0)
        return NULL;
    value_set_bool(result, "changed", keys.edited);
    return !task->check && ssh_keys_store(&keys, err) < 0 ? NULL : result;
}

struct getent_args {
    const char *database, *key, *split, *service;
    bool fail_key;
};

#define ROW(...) ARG(struct getent_args, __VA_ARGS__)
static const struct arg_spec getent_spec[] = {
    ROW(database, ARG_TEXT, "Such as `passwd`.", .required = true),
    ROW(key, ARG_TEXT, "Only this entry."),
    ROW(split, ARG_TEXT, "The character between fields."),
    ROW(service, ARG_TEXT, "The source to ask."),
    ROW(fail_key, ARG_BOOL, "Fail if there is no such entry.", .fallback = "True"),
    {0},
};

static void add_entry(struct value *entries, struct str line, const char *separator) {
    struct arena *arena = entries->map.arena;
    struct value *fields = value_list(arena);
    struct str name = {0}, field;
    if (!separator) {
        texts_next_word(&line, &name);
        fields = texts_words(arena, line);
    } else {
        bool ends_empty = line.len && line.data[line.len - 1] == *separator;
        str_next_field(&line, *separator, &name);
        while (str_next_field(&line, *separator, &field))
            value_append(fields, value_str(arena, field));
        if (ends_empty)
            value_append(fields, value_text(arena, ""));
    }
    value_put(entries, value_str(arena, name), fields);
}

static struct value *run_getent(const struct task_context *task, const void *raw,
                                struct error *err) {
    const struct getent_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct program *getent = program_new(task->ctx, "getent", NULL);
    program_add_option(getent, "-s", args->service);
    program_add(getent, "--", args->database, args->key, NULL);
    int code = program_try(getent, err);
    struct value *entries = value_map(arena);
    if (code == 2 && args->fail_key)
        return task_refuse(err, "%s has no entry '%s'", args->database, args->key ?: "");
    if (code == 2)
        value_set(entries, args->key ?: "", value_null(arena));
    else if (code < 0 || (code && program_failure(getent, err)))
        return NULL;
    bool colons = task_choice("", args->database, "passwd shadow group gshadow", err) >= 0;
    for (struct str rest = getent->result.out->str, line; str_next_field(&rest, '\n', &line);)
        add_entry(entries, line, args->split ?: colons ? ":" : NULL);
    return task_fact(task, arena_printf(arena, "getent_%s", args->database), entries);
}

const struct task_module accounts_tasks[] = {
    {"authorized_key", run_key, key_spec, .collection = "ansible.posix"},
    {"getent", run_getent, .args = getent_spec},
    {"group", run_group, .args = group_spec},
    {"user", run_user, .args = user_spec},
    {0},
};

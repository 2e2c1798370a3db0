/* rabbitmq_user, through rabbitmqctl 3.8 or later, which reads passwords from standard input. */
#include "agent/ensure.h"
#include "agent/system/texts.h"
#include "base/json.h"

#include <sodium.h>

#define WRONG_PASSWORD 65 /* The exit code. */

struct user_args {
    const char *password, *runas;
    struct arg_texts tags;
    struct value *perms;
    bool force;
};

#define ROW(...) ARG(struct user_args, __VA_ARGS__)
#define RUNAS ROW(runas, ARG_TEXT, "The account to run rabbitmqctl as.")
static const struct arg_spec present_spec[] = {
    ROW(password, ARG_TEXT, "The password."),
    ROW(force, ARG_BOOL, "Set the password on every run, or clear it if none is given."),
    ROW(tags, ARG_TEXTS, "All of the user's tags."),
    ROW(perms, ARG_MAP, "For each virtual host, the patterns to configure, write and read."),
    RUNAS,
    {0},
};
static const struct arg_spec absent_spec[] = {RUNAS, {0}};

static const char *const rights[] = {"configure", "write", "read"};

static struct program *control(struct state *state, const struct user_args *args, const char *verb,
                               const char *password) {
    struct program *program = program_new(state->ctx, "rabbitmqctl", "-q", verb, state->name, NULL);
    program->options.runas = args->runas;
    if (password)
        program->options.input = str_of(arena_printf(state->arena, "%s\n", password));
    return program;
}

/* A map of the records that `program` lists, by their member `key`. */
static struct value *read_listing(struct program *program, const char *key, struct error *err) {
    program_add_option(program, "--formatter", "json");
    const char *text = program_output(program, err);
    const struct value *all = text ? json_parse(program->ctx->arena, str_of(text), err) : NULL;
    struct value *found = all ? value_map(program->ctx->arena) : NULL;
    for (size_t i = 0; value_is(all, VALUE_LIST) && i < all->list.len; i++)
        value_set(found, value_get_text(all->list.items[i], key, ""), all->list.items[i]);
    return found;
}

static struct value *read_users(struct state *state, const struct user_args *args,
                                struct error *err) {
    struct program *program = program_new(state->ctx, "rabbitmqctl", "-q", "list_users", NULL);
    program->options.runas = args->runas;
    return read_listing(program, "user", err);
}

static void note(struct work *work, const char *key, struct value *before, struct value *after) {
    struct value *changes = value_map(work->ctx->arena);
    state_add_change(changes, key, before, after);
    work_note(work, key, value_get(changes, key));
}

/* A user cannot be added without a password, so one that nobody knows is set and then cleared. */
static void plan_user(struct state *state, struct work *work, const struct user_args *args) {
    unsigned char bytes[16];
    char unknown[2 * sizeof bytes + 1];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(unknown, sizeof unknown, bytes, sizeof bytes);
    work_run(work, control(state, args, "add_user", args->password ? args->password : unknown));
    note(work, "user", value_text(state->arena, ""), value_text(state->arena, state->name));
    if (!args->password)
        work_run(work, control(state, args, "clear_password", NULL));
}

static int plan_password(struct state *state, struct work *work, const struct user_args *args,
                         struct error *err) {
    if (!args->force) {
        struct program *check = control(state, args, "authenticate_user", args->password);
        int code = args->password ? program_try(check, err) : 0;
        if (code != WRONG_PASSWORD)
            return code > 0 ? program_failure(check, err) : code;
    }
    work_run(work, control(state, args, args->password ? "change_password" : "clear_password",
                           args->password));
    note(work, "password", value_text(state->arena, args->password ? "" : "Removed password."),
         value_text(state->arena, args->password ? "Set password." : ""));
    return 0;
}

static void plan_tags(struct state *state, struct work *work, const struct user_args *args,
                      struct value *have) {
    struct arena *arena = state->arena;
    struct value *wanted =
        texts_words(arena, str_of(texts_join(arena, texts_of_args(arena, args->tags), " ")));
    have = value_is(have, VALUE_LIST) ? have : value_list(arena);
    if (value_equal(texts_union(arena, wanted, NULL), texts_union(arena, have, NULL)))
        return;
    struct program *program = work_run(work, control(state, args, "set_user_tags", NULL));
    for (size_t i = 0; i < wanted->list.len; i++)
        program_add(program, wanted->list.items[i]->str.data, NULL);
    note(work, "tags", have, wanted);
}

static int plan_rights(struct state *state, struct work *work, const struct user_args *args,
                       const struct value *have, struct error *err) {
    struct arena *arena = state->arena;
    struct value *before = value_map(arena), *after = value_map(arena);
    for (size_t i = 0; i < args->perms->map.len; i++) {
        const char *vhost = args_as_str(arena, args->perms->map.entries[i].key).data;
        const struct value *patterns = args->perms->map.entries[i].value;
        if (patterns->type != VALUE_LIST || patterns->list.len != COUNT_OF(rights))
            return error_set(err, "perms needs three patterns for %s", vhost);
        struct value *wanted = value_map(arena), *held = value_get(have, vhost);
        struct program *program = control(state, args, "set_permissions", NULL);
        for (size_t k = 0; k < COUNT_OF(rights); k++) {
            value_set_str(wanted, rights[k], args_as_str(arena, patterns->list.items[k]));
            program_add(program, value_get_text(wanted, rights[k], ""), NULL);
        }
        if (held && value_remove(held, value_text(arena, "vhost")) && value_equal(held, wanted))
            continue;
        program_add_option(work_run(work, program), "--vhost", vhost);
        if (held)
            value_set(before, vhost, held);
        value_set(after, vhost, wanted);
    }
    if (after->map.len)
        note(work, "perms", before, after);
    return 0;
}

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct user_args *args = raw;
    if (program_check_name(state->name, "a user's name", "", err) < 0)
        return -1;
    if (args->password && strpbrk(args->password, "\r\n"))
        return error_set(err, "the password cannot hold a line break");
    const struct value *users = read_users(state, args, err), *held = NULL;
    const struct value *user = value_get(users, state->name);
    if (!users ||
        (user && args->perms &&
         !(held = read_listing(control(state, args, "list_user_permissions", NULL), "vhost", err))))
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (!user)
        plan_user(state, work, args);
    else if (plan_password(state, work, args, err) < 0)
        return -1;
    if (args->tags.items)
        plan_tags(state, work, args, value_get(user, "tags"));
    if (args->perms && plan_rights(state, work, args, held, err) < 0)
        return -1;
    work_preview(work, state->expected);
    return ensure_verdict(state, "The user %s", state->name);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    const struct value *users = read_users(state, args, err);
    if (!users)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (value_get(users, state->name))
        work_run(work, control(state, args, "delete_user", NULL));
    note(work, "name", value_text(state->arena, state->name), value_text(state->arena, ""));
    work_preview(work, state->expected);
    return ensure_verdict(state, "The user %s", state->name);
}

const struct state_def rabbitmq_states[] = {
    {"rabbitmq_user.absent", absent_inspect, ensure_apply, absent_spec,
     .doc = "Keep a RabbitMQ user away."},
    {"rabbitmq_user.present", present_inspect, ensure_apply, present_spec,
     .doc = "Keep a RabbitMQ user, with a password, tags and permissions."},
    {0},
};

/* mysql_db and mysql_user. */
#include "agent/playbook/support.h"
#include "base/merge.h"

#include <unistd.h>

struct login {
    const char *login_host, *login_port, *login_user, *login_password, *login_unix_socket,
        *config_file;
};

#define ROW(...) ARG(struct login, __VA_ARGS__)
static const struct arg_spec login_spec[] = {
    ROW(login_host, ARG_TEXT, "The server."),
    ROW(login_port, ARG_TEXT, "Its port."),
    ROW(login_unix_socket, ARG_TEXT, "Its socket."),
    ROW(login_user, ARG_TEXT, "Whom to log in as."),
    ROW(login_password, ARG_TEXT, "Their password."),
    ROW(config_file, ARG_TEXT, "A file of such settings.", .fallback = "~/.my.cnf"),
    ARG_IGNORE("check_implicit_admin"),
    ARG_IGNORE("connect_timeout"),
    {0},
};
#undef ROW

struct mysql_args {
    struct arg_texts names;
    const char *name, *state, *encoding, *collation, *host, *password, *plugin, *update_password;
    struct value *priv;
    bool encrypted, append_privs;
    struct login login;
};

#define ROW(...) ARG(struct mysql_args, __VA_ARGS__)
#define COMMON                                                                                     \
    ROW(state, ARG_TEXT, "`present` or `absent`.", .fallback = "present"),                         \
        ARG_INCLUDE(struct mysql_args, login, login_spec)
static const struct arg_spec database_spec[] = {
    ARG_AS("name", struct mysql_args, names, ARG_TEXTS, "Databases.", .required = true,
           .alias = "db"),
    ROW(encoding, ARG_TEXT, "Their character set."),
    ROW(collation, ARG_TEXT, "Their collation."),
    COMMON,
    {0},
};
static const struct arg_spec user_spec[] = {
    ROW(name, ARG_TEXT, "The user.", .required = true, .alias = "user"),
    ROW(host, ARG_TEXT, "Where they connect from.", .fallback = "localhost"),
    ROW(password, ARG_TEXT, "Their password."),
    ROW(encrypted, ARG_BOOL, "That is its hash."),
    ROW(update_password, ARG_TEXT, "`always` or `on_create`.", .fallback = "always"),
    ROW(plugin, ARG_TEXT, "How they log in."),
    ROW(priv, ARG_ANY, "As in `shop.*:SELECT,INSERT/logs.*:ALL`, or a map."),
    ROW(append_privs, ARG_BOOL, "Keep their other privileges on those objects."),
    COMMON,
    ARG_REFUSE("host_all"),
    {0},
};

/* `keywords`, with those for the connection. */
static struct value *connected(const struct task_context *task, const struct login *login,
                               struct value *keywords) {
    const char *file = task_path(task, login->config_file);
    merge_shallow(keywords,
                  task_keywords(task, "connection_host", login->login_host, "connection_port",
                                login->login_port, "connection_user", login->login_user,
                                "connection_pass", login->login_password, "connection_unix_socket",
                                login->login_unix_socket, "connection_default_file",
                                access(file, R_OK) ? NULL : file, NULL));
    return keywords;
}

static struct value *run_database(const struct task_context *task, const void *raw,
                                  struct error *err) {
    const struct mysql_args *args = raw;
    struct value *names = texts_of_args(task->ctx->arena, args->names);
    struct value *result =
        task_keywords(task, "db", texts_join(task->ctx->arena, names, " "), NULL);
    struct value *keywords = connected(
        task, &args->login,
        task_keywords(task, "character_set", args->encoding, "collate", args->collation, NULL));
    int absent = task_choice("state", args->state, "present absent", err);
    for (size_t i = 0; absent >= 0 && i < names->list.len; i++)
        if (task_state(task, absent ? "mysql_database.absent" : "mysql_database.present",
                       texts_at(names, i), keywords, result, err) < 0)
            return NULL;
    return absent < 0 ? NULL : result;
}

static int grant(const struct task_context *task, const struct mysql_args *args, struct str object,
                 struct str privileges, struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct value *all = texts_split(arena, privileges, ',');
    struct value *plain = texts_without(arena, all, texts_words(arena, STR("GRANT grant")));
    struct value *keywords =
        task_keywords(task, "database", arena_str(arena, object).data, "grant",
                      plain->list.len ? texts_join(arena, plain, ",") : "USAGE", "user", args->name,
                      "host", args->host, "escape", "False", NULL);
    value_set_bool(keywords, "grant_option", plain->list.len < all->list.len);
    value_set_bool(keywords, "revoke_first", !args->append_privs);
    return task_state(task, "mysql_grants.present", args->name,
                      connected(task, &args->login, keywords), result, err);
}

static int grant_all(const struct task_context *task, const struct mysql_args *args,
                     struct value *result, struct error *err) {
    struct arena *arena = task->ctx->arena;
    const struct value *map = value_is(args->priv, VALUE_MAP) ? args->priv : NULL;
    for (size_t i = 0; map && i < map->map.len; i++)
        if (grant(task, args, args_as_str(arena, map->map.entries[i].key),
                  args_as_str(arena, map->map.entries[i].value), result, err) < 0)
            return -1;
    struct str rest = map || !task_given(args->priv) ? STR("") : args_as_str(arena, args->priv);
    for (struct str part, object; str_next_field(&rest, '/', &part);)
        if (str_next_field(&part, ':', &object) && grant(task, args, object, part, result, err) < 0)
            return -1;
    return 0;
}

static struct value *run_user(const struct task_context *task, const void *raw, struct error *err) {
    const struct mysql_args *args = raw;
    struct value *result = task_keywords(task, "user", args->name, NULL),
                 *removal = task_result(task);
    struct value *keywords =
        connected(task, &args->login, task_keywords(task, "host", args->host, NULL));
    int absent = task_choice("state", args->state, "present absent", err);
    /* A dry removal tells whether the account exists. */
    struct task_context remover = {task->ctx, .check = task->check || !absent};
    if (absent < 0 || task_state(&remover, "mysql_user.absent", args->name, keywords,
                                 absent ? result : removal, err) < 0)
        return NULL;
    if (absent)
        return result;
    merge_shallow(keywords, task_keywords(task, args->encrypted ? "password_hash" : "password",
                                          args->password, "auth_plugin", args->plugin,
                                          "allow_passwordless", "True", NULL));
    bool sets_login = !value_truthy(value_get(removal, "changed")) ||
                      ((texts_unless_empty(args->password) || args->plugin) &&
                       task_is(args->update_password, "always"));
    if (sets_login && task_state(task, "mysql_user.present", args->name, keywords, result, err) < 0)
        return NULL;
    return grant_all(task, args, result, err) < 0 ? NULL : result;
}

const struct task_module mysql_tasks[] = {
    {"mysql_db", run_database, database_spec, .collection = "community.mysql"},
    {"mysql_user", run_user, user_spec, .collection = "community.mysql"},
    {0},
};

/* postgres: making, changing and removing objects by hand. Each function is one run of the state
 * that keeps such an object, once it is clear that the object is there, or is not. */
#include "agent/state.h"
#include "agent/system/sql/postgres.h"

struct edit_args {
    const char *name;
    struct postgres_connection connection;
    struct value *properties;
};

#define NAME(keyword)                                                                              \
    ARG_AS(keyword, struct edit_args, name, ARG_TEXT, "Its name.", .required = true)
#define SERVER ARG_INCLUDE(struct edit_args, connection, postgres_connection_spec)
#define PROPERTIES(doc) ARG(struct edit_args, properties, ARG_KEYWORDS, doc)
#define ROLE_PROPERTIES                                                                            \
    PROPERTIES("As for postgres_user.present, with `rolepassword` for its password.")

static const struct arg_spec user_spec[] = {NAME("username"), SERVER, ROLE_PROPERTIES, {0}};
static const struct arg_spec no_user_spec[] = {NAME("username"), SERVER, {0}};
static const struct arg_spec group_spec[] = {NAME("groupname"), SERVER, ROLE_PROPERTIES, {0}};
static const struct arg_spec no_group_spec[] = {NAME("groupname"), SERVER, {0}};
static const struct arg_spec database_spec[] = {
    NAME("name"), SERVER, PROPERTIES("As for postgres_database.present."), {0}};
static const struct arg_spec no_database_spec[] = {NAME("name"), SERVER, {0}};

enum edit {
    CREATE,
    CHANGE,
    REMOVE
};

static struct value *keywords_of(struct arena *arena, const struct edit_args *args) {
    const struct postgres_connection *to = &args->connection;
    const char *const texts[][2] = {{"user", to->runas},   {"maintenance_db", to->database},
                                    {"db_host", to->host}, {"db_port", to->port},
                                    {"db_user", to->user}, {"db_password", to->password}};
    struct value *keywords = args->properties ? args->properties : value_map(arena);
    struct value *password = value_remove(keywords, value_text(arena, "rolepassword"));
    if (password) /* False takes it away. */
        value_set(keywords, "password",
                  password->type == VALUE_BOOL && !password->boolean ? value_text(arena, "")
                                                                     : password);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i][1])
            value_set_text(keywords, texts[i][0], texts[i][1]);
    return keywords;
}

static int edit(struct function_context *ctx, const struct edit_args *args, const char *module,
                const struct postgres_kind *kind, enum edit how, struct error *err) {
    const char *state =
        arena_printf(ctx->arena, "%s.%s", module, how == REMOVE ? "absent" : "present");
    struct state_call call = {state_find(str_of(state), err), args->name, args->name,
                              .keywords = keywords_of(ctx->arena, args)};
    /* A state would only warn of a mistyped keyword, and go on. */
    if (!call.def || !args_bind(ctx->arena, call.def->args, NULL, call.keywords, NULL, err))
        return -1;
    int exists = postgres_exists(ctx, &args->connection, kind, args->name, err);
    if (exists < 0)
        return -1;
    if (exists == (how == CREATE))
        return error_set(err, "the %s %s %s", kind->word, args->name,
                         exists ? "exists already" : "does not exist");
    struct state_result result = state_run(ctx, &call);
    return result.verdict == STATE_GOOD ? 0 : error_set(err, "%s", result.comment);
}

#define DEFINE_EDIT(name, module, kind, how)                                                       \
    static struct value *name(struct function_context *ctx, const void *args, struct error *err) { \
        return edit(ctx, args, module, &(kind), how, err) < 0 ? NULL                               \
                                                              : value_bool(ctx->arena, true);      \
    }
DEFINE_EDIT(user_create, "postgres_user", postgres_role, CREATE)
DEFINE_EDIT(group_create, "postgres_group", postgres_role, CREATE)
DEFINE_EDIT(role_update, "postgres_user", postgres_role, CHANGE)
DEFINE_EDIT(role_remove, "postgres_user", postgres_role, REMOVE)
DEFINE_EDIT(db_create, "postgres_database", postgres_database, CREATE)
DEFINE_EDIT(db_alter, "postgres_database", postgres_database, CHANGE)
DEFINE_EDIT(db_remove, "postgres_database", postgres_database, REMOVE)

const struct function_def postgres_edit_functions[] = {
    {"postgres.db_alter", db_alter, database_spec,
     .doc = "Change a database's owner or tablespace."},
    {"postgres.db_create", db_create, database_spec, .doc = "Make a database."},
    {"postgres.db_remove", db_remove, no_database_spec, .doc = "Drop a database."},
    {"postgres.group_create", group_create, group_spec,
     .doc = "Make a role that serves as a group."},
    {"postgres.group_remove", role_remove, no_group_spec, .doc = "Drop a role."},
    {"postgres.group_update", role_update, group_spec, .doc = "Change a role."},
    {"postgres.user_create", user_create, user_spec, .doc = "Make a role that logs in."},
    {"postgres.user_remove", role_remove, no_user_spec, .doc = "Drop a role."},
    {"postgres.user_update", role_update, user_spec, .doc = "Change a role."},
    {0},
};

/* postgres_database, postgres_schema, postgres_tablespace and postgres_extension. */
#include "agent/states/sql/postgres.h"
#include "agent/system/texts.h"

#define CONNECTION(name, ...) ARG_AS(name, struct postgres_connection, __VA_ARGS__)

const struct arg_spec postgres_state_spec[] = {
    CONNECTION("user", runas, ARG_TEXT, "The account to run psql as: on a socket, postgres."),
    CONNECTION("maintenance_db", database, ARG_TEXT, "The database to connect to.",
               .alias = "dbname"),
    CONNECTION("db_host", host, ARG_TEXT, "The server, or the folder of its socket."),
    CONNECTION("db_port", port, ARG_TEXT, "Its port."),
    CONNECTION("db_user", user, ARG_TEXT, "The role to connect as."),
    CONNECTION("db_password", password, ARG_TEXT, "That role's password."),
    {0},
};

int postgres_state_find(struct state *state, const struct postgres_connection *connection,
                        const struct value **row, struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *select = arena_vprintf(state->arena, format, args);
    va_end(args);
    const struct value *rows = postgres_select(state->ctx, connection, select, err);
    *row = rows && rows->list.len ? rows->list.items[0] : NULL;
    return rows ? 0 : -1;
}

int postgres_state_absent(struct state *state, const struct postgres_connection *connection,
                          const struct postgres_kind *kind, const char *manner, struct error *err) {
    int exists = postgres_exists(state->ctx, connection, kind, state->name, err);
    if (exists < 0)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (exists)
        postgres_plan(work, connection, "DROP %s %s %s", kind->word,
                      postgres_name(state->arena, state->name), manner);
    work_note_text(work, state->name, "Absent");
    return ensure_verdict(state, "The %s %s", kind->word, state->name);
}

struct object_args {
    struct postgres_connection connection;
    const char *owner, *tablespace, *encoding, *lc_collate, *lc_ctype, *template;
    const char *directory, *schema, *ext_version;
    struct value *options;
    bool cascade;
};

#define ROW(...) ARG(struct object_args, __VA_ARGS__)
#define SERVER ARG_INCLUDE(struct object_args, connection, postgres_state_spec)

static const struct arg_spec database_spec[] = {
    ROW(owner, ARG_TEXT, "The role that owns it."),
    ROW(tablespace, ARG_TEXT, "Its default tablespace."),
    ROW(encoding, ARG_TEXT, "Such as UTF8. Like the two locales, it cannot be changed later."),
    ROW(lc_collate, ARG_TEXT, "The locale for sorting."),
    ROW(lc_ctype, ARG_TEXT, "The locale for classes of characters."),
    ROW(template, ARG_TEXT, "The database that a new one is a copy of."),
    ARG_REFUSE("owner_recurse"),
    SERVER,
    {0},
};

static const struct arg_spec schema_spec[] = {
    ROW(owner, ARG_TEXT, "The role that owns a new schema."), SERVER, {0}};

static const struct arg_spec tablespace_spec[] = {
    ROW(directory, ARG_ABS_PATH, "Its folder, which the server's account owns.", .required = true),
    ROW(options, ARG_MAP, "Such as seq_page_cost."),
    ROW(owner, ARG_TEXT, "The role that owns it."),
    SERVER,
    {0},
};

static const struct arg_spec extension_spec[] = {
    ROW(schema, ARG_TEXT, "The schema that holds it."),
    ROW(ext_version, ARG_TEXT, "Its version."),
    ARG_IGNORE("if_not_exists"),
    ARG_REFUSE("from_version"),
    SERVER,
    {0},
};

static const struct arg_spec no_extension_spec[] = {
    ROW(cascade, ARG_BOOL, "Also drop what depends on it."),
    ARG_IGNORE("if_exists"),
    ARG_IGNORE("restrict"),
    SERVER,
    {0},
};

static bool differs(const struct value *row, const char *column, const char *wanted) {
    return wanted && !value_is_text(value_get(row, column), wanted);
}

/* Adds "ALTER kind name clause wanted" if the row has something else. */
static bool alter(struct state *state, struct work *work, const struct object_args *args,
                  const char *kind, const struct value *row, const char *clause,
                  const char *wanted) {
    if (!differs(row, clause, wanted))
        return false;
    postgres_plan(work, &args->connection, "ALTER %s %s %s %s", kind,
                  postgres_name(state->arena, state->name), clause,
                  postgres_name(state->arena, wanted));
    return true;
}

static const char *with_name(struct state *state, const char *prefix, const char *name) {
    return sql_clause(state->arena, prefix, postgres_name(state->arena, name));
}

static const char *with_text(struct state *state, const char *prefix, const char *text) {
    return sql_clause(state->arena, prefix, postgres_text(state->arena, text));
}

static int check_fixed(struct state *state, const struct object_args *args, const struct value *row,
                       struct error *err) {
    if (value_truthy(value_get(row, "other_encoding")) ||
        differs(row, "datcollate", args->lc_collate) || differs(row, "datctype", args->lc_ctype))
        return error_set(err, "The database %s has another encoding or locale, which cannot change",
                         state->name);
    return 0;
}

static int database_inspect(struct state *state, const void *raw, struct error *err) {
    const struct object_args *args = raw;
    const struct value *row;
    if (postgres_state_find(
            state, &args->connection, &row, err,
            "SELECT pg_get_userbyid(datdba) AS \"OWNER TO\", spcname AS \"SET TABLESPACE\", "
            "datcollate, datctype, encoding <> pg_char_to_encoding(%s) AS other_encoding "
            "FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = %s",
            args->encoding ? postgres_text(state->arena, args->encoding) : "NULL",
            postgres_text(state->arena, state->name)) < 0)
        return ensure_later(state, err);
    if (row && check_fixed(state, args, row, err) < 0)
        return -1;
    struct work *work = ensure_begin(state);
    if (row) {
        alter(state, work, args, "DATABASE", row, "SET TABLESPACE", args->tablespace);
        alter(state, work, args, "DATABASE", row, "OWNER TO", args->owner);
    } else {
        postgres_plan(work, &args->connection, "CREATE%s%s%s%s%s%s%s",
                      with_name(state, "DATABASE", state->name),
                      with_name(state, "OWNER", args->owner),
                      with_name(state, "TEMPLATE", args->template),
                      with_text(state, "ENCODING", args->encoding),
                      with_text(state, "LC_COLLATE", args->lc_collate),
                      with_text(state, "LC_CTYPE", args->lc_ctype),
                      with_name(state, "TABLESPACE", args->tablespace));
    }
    work_note_text(work, state->name, row ? "Parameters changed" : "Present");
    return ensure_verdict(state, "The database %s", state->name);
}

static int schema_inspect(struct state *state, const void *raw, struct error *err) {
    const struct object_args *args = raw;
    int exists = postgres_exists(state->ctx, &args->connection, &postgres_schema, state->name, err);
    if (exists < 0)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (!exists)
        postgres_plan(work, &args->connection, "CREATE%s%s",
                      with_name(state, "SCHEMA", state->name),
                      with_name(state, "AUTHORIZATION", args->owner));
    work_note_text(work, state->name, "Present");
    return ensure_verdict(state, "The schema %s", state->name);
}

/* Sets the options that are not in `have`, a list like ["seq_page_cost=1.1"]. Returns those. */
static struct value *set_options(struct state *state, struct work *work,
                                 const struct object_args *args, const struct value *have) {
    struct arena *arena = state->arena;
    struct value *set = value_map(arena);
    for (size_t i = 0; args->options && i < args->options->map.len; i++) {
        const struct value_entry *option = &args->options->map.entries[i];
        const char *key = args_as_str(arena, option->key).data;
        const char *value = args_as_str(arena, option->value).data;
        if (value_is(have, VALUE_LIST) &&
            texts_have(have, arena_printf(arena, "%s=%s", key, value)))
            continue;
        postgres_plan(work, &args->connection, "ALTER TABLESPACE %s SET (%s = %s)",
                      postgres_name(arena, state->name), postgres_name(arena, key),
                      postgres_text(arena, value));
        value_put(set, option->key, option->value);
    }
    return set;
}

static int tablespace_inspect(struct state *state, const void *raw, struct error *err) {
    const struct object_args *args = raw;
    const struct value *row;
    if (postgres_state_find(state, &args->connection, &row, err,
                            "SELECT pg_get_userbyid(spcowner) AS \"OWNER TO\", spcoptions, "
                            "pg_tablespace_location(oid) <> rtrim(%s, '/') AS elsewhere "
                            "FROM pg_tablespace WHERE spcname = %s",
                            postgres_text(state->arena, args->directory),
                            postgres_text(state->arena, state->name)) < 0)
        return ensure_later(state, err);
    if (value_truthy(value_get(row, "elsewhere")))
        return error_set(err, "The tablespace %s is in another folder, and cannot move",
                         state->name);
    struct work *work = ensure_begin(state);
    struct value *changed = value_map(state->arena);
    if (!row)
        postgres_plan(
            work, &args->connection, "CREATE%s%s%s", with_name(state, "TABLESPACE", state->name),
            with_name(state, "OWNER", args->owner), with_text(state, "LOCATION", args->directory));
    else if (alter(state, work, args, "TABLESPACE", row, "OWNER TO", args->owner))
        value_set_text(changed, "owner", args->owner);
    struct value *options = set_options(state, work, args, value_get(row, "spcoptions"));
    if (options->map.len)
        value_set(changed, "options", options);
    work_note(work, state->name, row ? changed : value_text(state->arena, "Present"));
    return ensure_verdict(state, "The tablespace %s", state->name);
}

static int extension_inspect(struct state *state, const void *raw, struct error *err) {
    const struct object_args *args = raw;
    const struct value *row;
    if (postgres_state_find(state, &args->connection, &row, err,
                            "SELECT extversion AS \"UPDATE TO\", nspname AS \"SET SCHEMA\" FROM "
                            "pg_extension JOIN pg_namespace n ON n.oid = extnamespace "
                            "WHERE extname = %s",
                            postgres_text(state->arena, state->name)) < 0)
        return ensure_later(state, err);
    struct work *work = ensure_begin(state);
    if (row) {
        alter(state, work, args, "EXTENSION", row, "SET SCHEMA", args->schema);
        alter(state, work, args, "EXTENSION", row, "UPDATE TO", args->ext_version);
    } else {
        postgres_plan(work, &args->connection, "CREATE%s%s%s",
                      with_name(state, "EXTENSION", state->name),
                      with_name(state, "SCHEMA", args->schema),
                      with_text(state, "VERSION", args->ext_version));
    }
    work_note_text(work, state->name, row ? "Upgraded" : "Installed");
    return ensure_verdict(state, "The extension %s", state->name);
}

static int no_database_inspect(struct state *state, const void *args, struct error *err) {
    return postgres_state_absent(state, args, &postgres_database, "", err);
}

static int no_schema_inspect(struct state *state, const void *args, struct error *err) {
    return postgres_state_absent(state, args, &postgres_schema, "", err);
}

static int no_tablespace_inspect(struct state *state, const void *args, struct error *err) {
    return postgres_state_absent(state, args, &postgres_tablespace, "", err);
}

static int no_extension_inspect(struct state *state, const void *raw, struct error *err) {
    const struct object_args *args = raw;
    return postgres_state_absent(state, &args->connection, &postgres_extension,
                                 args->cascade ? "CASCADE" : "", err);
}

const struct state_def postgres_object_states[] = {
    {"postgres_database.absent", no_database_inspect, ensure_apply, postgres_state_spec,
     .doc = "Keep a PostgreSQL database away."},
    {"postgres_database.present", database_inspect, ensure_apply, database_spec,
     .doc = "Keep a PostgreSQL database."},
    {"postgres_extension.absent", no_extension_inspect, ensure_apply, no_extension_spec,
     .doc = "Keep an extension out of a database."},
    {"postgres_extension.present", extension_inspect, ensure_apply, extension_spec,
     .doc = "Keep an extension in a database."},
    {"postgres_schema.absent", no_schema_inspect, ensure_apply, postgres_state_spec,
     .doc = "Keep a schema out of a database."},
    {"postgres_schema.present", schema_inspect, ensure_apply, schema_spec,
     .doc = "Keep a schema in a database."},
    {"postgres_tablespace.absent", no_tablespace_inspect, ensure_apply, postgres_state_spec,
     .doc = "Keep a tablespace away."},
    {"postgres_tablespace.present", tablespace_inspect, ensure_apply, tablespace_spec,
     .doc = "Keep a tablespace."},
    {0},
};

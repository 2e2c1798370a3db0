/* postgres: questions for a PostgreSQL server. */
#include "agent/system/sql/postgres.h"

#include "base/json.h"

struct postgres_args {
    const char *text;
    struct postgres_connection connection;
    bool write;
};

#define TEXT(name, doc) ARG_AS(name, struct postgres_args, text, ARG_TEXT, doc, .required = true)
#define SERVER ARG_INCLUDE(struct postgres_args, connection, postgres_connection_spec)
static const struct arg_spec name_spec[] = {TEXT("name", "Its name."), SERVER, {0}};
static const struct arg_spec query_spec[] = {
    TEXT("query", "A SELECT, or a change with RETURNING."),
    SERVER,
    ARG(struct postgres_args, write, ARG_BOOL, "Let it change data."),
    {0},
};

/* Every value comes as the text that PostgreSQL has for it in JSON, and NULL as empty text. */
static struct value *postgres_query(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct postgres_args *args = raw;
    struct str query = str_trim(str_of(args->text));
    query.len -= str_ends_with(query, STR(";"));
    const char *sql = arena_printf(
        ctx->arena,
        "BEGIN READ %s; WITH answer AS (%.*s\n) SELECT coalesce(json_agg((SELECT json_object_agg("
        "key, coalesce(CASE json_typeof(value) WHEN 'boolean' THEN left(value::text, 1) "
        "ELSE value #>> '{}' END, '')) FROM json_each(to_json(answer)))), '[]') FROM answer; "
        "COMMIT",
        args->write ? "WRITE" : "ONLY", STR_ARG(query));
    const char *printed = postgres_run(ctx, &args->connection, sql, err);
    return printed ? json_parse(ctx->arena, str_of(printed), err) : NULL;
}

static struct value *exists(struct function_context *ctx, const struct postgres_args *args,
                            const struct postgres_kind *kind, struct error *err) {
    int found = postgres_exists(ctx, &args->connection, kind, args->text, err);
    return found < 0 ? NULL : value_bool(ctx->arena, found);
}

static struct value *postgres_db_exists(struct function_context *ctx, const void *args,
                                        struct error *err) {
    return exists(ctx, args, &postgres_database, err);
}

static struct value *postgres_user_exists(struct function_context *ctx, const void *args,
                                          struct error *err) {
    return exists(ctx, args, &postgres_role, err);
}

static struct value *postgres_version(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const char *version = postgres_run(ctx, args, "SHOW server_version", err);
    return version ? value_text(ctx->arena, version) : NULL;
}

const struct function_def postgres_functions[] = {
    {"postgres.db_exists", postgres_db_exists, name_spec, .doc = "Tell whether a database exists."},
    {"postgres.psql_query", postgres_query, query_spec,
     .doc = "Return the rows of a query, each as a map of texts."},
    {"postgres.user_exists", postgres_user_exists, name_spec, .doc = "Tell whether a role exists."},
    {"postgres.version", postgres_version, postgres_connection_spec,
     .doc = "Return the server's version."},
    {0},
};

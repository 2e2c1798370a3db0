/* mysql: questions for a MariaDB or MySQL server. */
#include "agent/system/sql/mysql.h"

#include "agent/system/texts.h"

struct mysql_args {
    const char *name, *host, *query;
    struct mysql_connection connection;
};

#define NEED(keyword, field, doc)                                                                  \
    ARG_AS(keyword, struct mysql_args, field, ARG_TEXT, doc, .required = true)
#define SERVER ARG_INCLUDE(struct mysql_args, connection, mysql_connection_spec)

static const struct arg_spec database_spec[] = {NEED("name", name, "Its name."), SERVER, {0}};
static const struct arg_spec user_spec[] = {
    NEED("user", name, "The user's name."),
    ARG(struct mysql_args, host, ARG_TEXT, "Where they connect from.", .fallback = "localhost"),
    SERVER,
    {0},
};
static const struct arg_spec query_spec[] = {
    NEED("database", name, "The database."), NEED("query", query, "One statement."), SERVER, {0}};

static struct value *mysql_query(struct function_context *ctx, const void *raw, struct error *err) {
    const struct mysql_args *args = raw;
    struct mysql_connection connection = args->connection;
    connection.db = args->name;
    struct str query = str_trim(str_of(args->query));
    query.len -= str_ends_with(query, STR(";"));
    struct value *rows =
        mysql_run(ctx, &connection, err, "%.*s\n; SELECT ROW_COUNT()", STR_ARG(query));
    if (!rows)
        return NULL;
    /* The last two lines are our own question's. Its answer is -1 after a SELECT. */
    int64_t affected = -1;
    if (rows->list.len >= 2) {
        str_to_int(rows->list.items[rows->list.len - 1]->list.items[0]->str, &affected);
        rows->list.len -= 2;
    }
    struct value *result = value_map(ctx->arena), *results = value_list(ctx->arena);
    if (affected >= 0 && !rows->list.len) {
        value_set_int(result, "rows affected", affected);
        return result;
    }
    for (size_t i = 1; i < rows->list.len; i++)
        value_append(results, rows->list.items[i]);
    value_set(result, "columns", rows->list.len ? rows->list.items[0] : rows);
    value_set(result, "results", results);
    value_set_int(result, "rows returned", (int64_t)results->list.len);
    return result;
}

static struct value *mysql_db_list(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct value *rows = mysql_run(ctx, args, err, "SHOW DATABASES");
    struct value *names = rows ? value_list(ctx->arena) : NULL;
    for (size_t i = 1; rows && i < rows->list.len; i++)
        value_append(names, rows->list.items[i]->list.items[0]);
    return names;
}

static struct value *mysql_db_exists(struct function_context *ctx, const void *raw,
                                     struct error *err) {
    const struct mysql_args *args = raw;
    const struct value *names = mysql_db_list(ctx, &args->connection, err);
    return names ? value_bool(ctx->arena, texts_have(names, args->name)) : NULL;
}

static struct value *mysql_user_exists(struct function_context *ctx, const void *raw,
                                       struct error *err) {
    const struct mysql_args *args = raw;
    const struct value *rows =
        mysql_run(ctx, &args->connection, err,
                  "SELECT 1 FROM mysql.user WHERE user = %s AND host = LOWER(%s)",
                  mysql_text(ctx->arena, args->name), mysql_text(ctx->arena, args->host));
    return rows ? value_bool(ctx->arena, rows->list.len) : NULL;
}

static struct value *mysql_version(struct function_context *ctx, const void *args,
                                   struct error *err) {
    const struct value *rows = mysql_run(ctx, args, err, "SELECT VERSION()");
    return rows ? value_text(ctx->arena, mysql_cell(rows, 0)) : NULL;
}

const struct function_def mysql_functions[] = {
    {"mysql.db_exists", mysql_db_exists, database_spec, .doc = "Tell whether a database exists."},
    {"mysql.db_list", mysql_db_list, mysql_connection_spec, .doc = "Return the databases' names."},
    {"mysql.query", mysql_query, query_spec,
     .doc = "Run a statement, and return its rows or how many it changed."},
    {"mysql.user_exists", mysql_user_exists, user_spec, .doc = "Tell whether an account exists."},
    {"mysql.version", mysql_version, mysql_connection_spec, .doc = "Return the server's version."},
    {0},
};

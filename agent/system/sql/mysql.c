#include "agent/system/sql/mysql.h"

#include "agent/system/scratch.h"
#include "base/buf.h"

/* mysql_text doubles backslashes, so they must be escapes. */
#define PRELUDE "SET SESSION sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');\n"

#define ROW(field, doc)                                                                            \
    ARG_AS("connection_" #field, struct mysql_connection, field, ARG_TEXT, doc,                    \
           .keyword_only = true)

const struct arg_spec mysql_connection_spec[] = {
    ROW(host, "The server."),
    ROW(port, "Its port."),
    ROW(unix_socket, "Its socket."),
    ROW(user, "The account to connect as."),
    ROW(pass, "That account's password."),
    ROW(db, "The database to connect to."),
    ROW(default_file, "A file of the client's options."),
    ARG_IGNORE("connection_charset"),
    ARG_IGNORE("connection_use_unicode"),
    ARG_REFUSE("connection_default_group"),
    {0},
};

const char *mysql_name(struct arena *arena, const char *name) {
    return name ? sql_quote(arena, name, '`', "`") : NULL;
}

const char *mysql_text(struct arena *arena, const char *text) {
    return text ? sql_quote(arena, text, '\'', "'\\") : NULL;
}

const char *mysql_account(struct arena *arena, const char *user, const char *host) {
    return arena_printf(arena, "%s@%s", mysql_text(arena, user), mysql_text(arena, host));
}

static void add_option(struct buf *out, const char *name, const char *value) {
    buf_printf(out, "%s=\"", name);
    for (; *value; value++)
        if (*value == '\n')
            buf_add_text(out, "\\n");
        else
            buf_printf(out, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
    buf_add_text(out, "\"\n");
}

/* The path of a private file with every option of the connection, or NULL. */
static const char *write_options(struct function_context *ctx, struct mysql_connection to,
                                 struct error *err) {
    const struct {
        const char **field, *setting, *option;
    } parts[] = {
        {&to.host, "mysql.host", "host"}, {&to.port, "mysql.port", "port"},
        {&to.user, "mysql.user", "user"}, {&to.pass, "mysql.pass", "password"},
        {&to.db, "mysql.db", "database"}, {&to.unix_socket, "mysql.unix_socket", "socket"}};
    CLEANUP(buf_free) struct buf text = {0};
    if (sql_setting(ctx, &to.default_file, "mysql.default_file", err) < 0 ||
        (to.default_file && program_check_name(to.default_file, "a file of options", "", err) < 0))
        return NULL;
    if (to.default_file)
        buf_printf(&text, "!include %s\n", to.default_file);
    buf_add_text(&text, "[mysql]\n");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (sql_setting(ctx, parts[i].field, parts[i].setting, err) < 0)
            return NULL;
        if (*parts[i].field)
            add_option(&text, parts[i].option, *parts[i].field);
    }
    return scratch_from_text(ctx, (struct scratch_spec){.mode = 0600}, buf_str(&text), err);
}

static struct value *read_cell(struct arena *arena, struct str text) {
    CLEANUP(buf_free) struct buf cell = {0};
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (c == '\\' && i + 1 < text.len) {
            c = text.data[++i];
            c = (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == '0' ? '\0' : c);
        }
        buf_add_char(&cell, c);
    }
    return value_str(arena, buf_str(&cell));
}

static struct value *read_rows(struct arena *arena, struct str output) {
    struct value *rows = value_list(arena);
    for (struct str line, cell; str_next_field(&output, '\n', &line);) {
        struct value *row = value_list(arena);
        bool ends_empty = !line.len || str_ends_with(line, STR("\t"));
        while (str_next_field(&line, '\t', &cell))
            value_append(row, read_cell(arena, cell));
        if (ends_empty)
            value_append(row, value_text(arena, ""));
        value_append(rows, row);
    }
    return rows;
}

/* MariaDB's client prints the statement that failed before its error, and that may hold a hash. */
static void explain(struct program *client, struct error *err) {
    struct value *said = client->result.err;
    for (const char *at = said->str.data; (at = strstr(at, "\nERROR ")); at++)
        client->result.err = value_text(client->ctx->arena, at + 1);
    program_failure(client, err);
}

static struct value *run(struct function_context *ctx, const struct mysql_connection *connection,
                         const char *sql, struct error *err) {
    const char *options = write_options(ctx, *connection, err);
    if (!options)
        return NULL;
    /* Binary mode turns off the client's own commands. */
    struct program *client =
        program_new(ctx, program_exists("mariadb") ? "mariadb" : "mysql",
                    arena_printf(ctx->arena, "--defaults-file=%s", options), "--batch",
                    "--binary-mode", "--column-names", "--default-character-set=utf8mb4", NULL);
    client->options.runas = ""; /* The file of options is for our own user. */
    client->options.rstrip = false;
    if (sql_feed(client, arena_printf(ctx->arena, PRELUDE "%s", sql), err) < 0)
        return NULL;
    int code = program_try(client, err);
    if (code > 0)
        explain(client, err);
    return code ? NULL : read_rows(ctx->arena, client->result.out->str);
}

struct value *mysql_run(struct function_context *ctx, const struct mysql_connection *connection,
                        struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *sql = arena_vprintf(ctx->arena, format, args);
    va_end(args);
    return run(ctx, connection, sql, err);
}

const char *mysql_cell(const struct value *rows, size_t column) {
    const struct value *row = rows->list.len > 1 ? rows->list.items[1] : NULL;
    return row && column < row->list.len ? row->list.items[column]->str.data : "";
}

struct mysql_statement {
    const struct mysql_connection *connection;
    const char *sql;
};

static int execute(struct function_context *ctx, const void *data, struct error *err) {
    const struct mysql_statement *statement = data;
    return run(ctx, statement->connection, statement->sql, err) ? 0 : -1;
}

void mysql_plan(struct work *work, const struct mysql_connection *connection, const char *format,
                ...) {
    struct mysql_statement *statement = arena_alloc(work->ctx->arena, sizeof *statement);
    statement->connection = connection;
    va_list args;
    va_start(args, format);
    statement->sql = arena_vprintf(work->ctx->arena, format, args);
    va_end(args);
    work_call(work, execute, statement);
}

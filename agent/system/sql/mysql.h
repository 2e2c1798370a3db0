/* MariaDB and MySQL, through their client. Each call costs one run of it. */
#pragma once
#include "agent/system/sql/sql.h"

/* What is NULL comes from the settings mysql.host, mysql.pass and so on. */
struct mysql_connection {
    const char *host, *port, *user, *pass, *db, *unix_socket, *default_file;
};

/* For ARG_INCLUDE: connection_host and its kin. */
extern const struct arg_spec mysql_connection_spec[];

/* A name and a text, quoted for SQL. Both give NULL for NULL. */
const char *mysql_name(struct arena *arena, const char *name);
const char *mysql_text(struct arena *arena, const char *text);
RETURNS_NONNULL const char *mysql_account(struct arena *arena, const char *user, const char *host);

/* Returns a list of rows, each a list of strings, or NULL. The names of the columns come first,
 * unless there are no rows. */
struct value *mysql_run(struct function_context *ctx, const struct mysql_connection *connection,
                        struct error *err, const char *format, ...) PRINTF_LIKE(4, 5);
/* A cell of the first row that mysql_run found, or "". */
RETURNS_NONNULL const char *mysql_cell(const struct value *rows, size_t column);
/* Adds a statement to `work`. `connection` must last as long as the job. */
void mysql_plan(struct work *work, const struct mysql_connection *connection, const char *format,
                ...) PRINTF_LIKE(3, 4);

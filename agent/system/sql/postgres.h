/* PostgreSQL, through psql. Each query or statement costs one run of it. */
#pragma once
#include "agent/system/sql/sql.h"

/* What is NULL comes from the settings postgres.host, .port, .user, .pass and .maintenance_db. */
struct postgres_connection {
    const char *runas, *database, *host, *port, *user, *password;
};
/* Its rows for an execution function. States have other names for them. */
extern const struct arg_spec postgres_connection_spec[];

/* A kind of object: its word in SQL, and the catalog and column that hold its name. */
struct postgres_kind {
    const char *word, *catalog, *column;
};
extern const struct postgres_kind postgres_role, postgres_database, postgres_schema,
    postgres_tablespace, postgres_extension;

/* A name and a text, quoted for SQL. Both give NULL for NULL. */
const char *postgres_name(struct arena *arena, const char *name);
const char *postgres_text(struct arena *arena, const char *text);

/* Runs `sql`, and returns what psql printed, or NULL. */
const char *postgres_run(struct function_context *ctx, const struct postgres_connection *connection,
                         const char *sql, struct error *err);
/* The rows of a SELECT as a list of maps, or NULL. */
struct value *postgres_select(struct function_context *ctx,
                              const struct postgres_connection *connection, const char *select,
                              struct error *err);
/* 1, 0 or -1. */
int postgres_exists(struct function_context *ctx, const struct postgres_connection *connection,
                    const struct postgres_kind *kind, const char *name, struct error *err);
/* Adds a statement to `work`. `connection` must last as long as the job. */
void postgres_plan(struct work *work, const struct postgres_connection *connection,
                   const char *format, ...) PRINTF_LIKE(3, 4);

/* What the server keeps of a password, so that the password itself never reaches its logs: a SCRAM
 * verifier, or else an MD5 hash. One that is hashed already is returned as it is. NULL on failure.
 */
const char *postgres_hash(struct arena *arena, const char *role, const char *password, bool scram,
                          struct error *err);
bool postgres_is_hash(const char *text);
/* Whether `stored`, of either kind, was made from `password`. */
bool postgres_hash_matches(struct arena *arena, const char *role, const char *password,
                           const char *stored);

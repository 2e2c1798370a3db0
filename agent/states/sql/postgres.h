/* What the postgres_* states share. */
#pragma once
#include "agent/ensure.h"
#include "agent/system/sql/postgres.h"

/* For ARG_INCLUDE. The database's keyword is `maintenance_db`, or `dbname`. */
extern const struct arg_spec postgres_state_spec[];

/* Sets `*row` to the first row of a SELECT, or to NULL if it has none. */
int postgres_state_find(struct state *state, const struct postgres_connection *connection,
                        const struct value **row, struct error *err, const char *format, ...)
    PRINTF_LIKE(5, 6);

/* The whole `inspect` of an absent state. `manner` ends the DROP statement. */
int postgres_state_absent(struct state *state, const struct postgres_connection *connection,
                          const struct postgres_kind *kind, const char *manner, struct error *err);

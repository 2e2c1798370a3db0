/* What the clients of PostgreSQL and MySQL share. SQL reaches a client on its standard input, and
 * a password in its environment or in a private file. Everything lives in the job's arena. */
#pragma once
#include "agent/system/work.h"

/* Unless `*field` is set, fills it from the setting or pillar key `key`, if there is one. */
int sql_setting(struct function_context *ctx, const char **field, const char *key,
                struct error *err);
/* `text` between two `quote`s, with each of the characters in `doubled` written twice. */
RETURNS_NONNULL const char *sql_quote(struct arena *arena, const char *text, char quote,
                                      const char *doubled);
/* `prefix` and then `quoted`, or "" if that is NULL: for a clause that may be left out. */
RETURNS_NONNULL const char *sql_clause(struct arena *arena, const char *prefix, const char *quoted);
/* Gives `sql` to a client to read. Refuses text that is not UTF-8, since a client and its server
 * may then disagree on where a quoted text ends. */
int sql_feed(struct program *client, const char *sql, struct error *err);
/* A list of the comma-separated `privileges` in upper case, with single spaces. */
RETURNS_NONNULL struct value *sql_privileges(struct arena *arena, struct arg_texts privileges);

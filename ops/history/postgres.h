/* The shared history's database, through libpq, which is loaded on first use. Blocking. */
#pragma once
#include "base/buf.h"
#include "conf/conf.h"

struct postgres;

/* Connects as the `returner.pgjsonb.*` settings say. NULL on failure. */
struct postgres *postgres_new(const struct conf *conf, struct error *err);
void postgres_free(struct postgres *pg); /* NULL is a no-op. */
DEFINE_CLEANUP(struct postgres, postgres_free)

/* Runs one statement, with the texts that follow as its parameters. Returns a list in `arena` with
 * the first column of each row, which must be JSON. NULL on failure: with the code ENOENT if a
 * table is missing, and after any the connection is only fit to be freed. */
#define postgres_run(pg, arena, err, ...)                                                          \
    postgres_run_words(pg, arena, (const char *const[]){__VA_ARGS__, NULL}, err)
struct value *postgres_run_words(struct postgres *pg, struct arena *arena, const char *const *words,
                                 struct error *err);

/* Appends `value` as JSON that jsonb takes, and gives back in a form that json_parse takes. NULs
 * and bytes that are not UTF-8 become U+FFFD. */
void postgres_add_json(struct buf *out, const struct value *value);

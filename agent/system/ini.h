/* An INI file in memory. Lines that an edit does not concern stay exactly as they are.
 *
 * A NULL or empty `section` means the options ahead of the first heading. Of repeated options the
 * last counts, and a line that is indented further than the option before it continues its value.
 * Lookups and edits are expected O(1). */
#pragma once
#include "agent/function.h"

struct ini;

/* A missing file is empty. NULL on failure. */
struct ini *ini_load(struct arena *arena, const char *path, const char *separator,
                     struct error *err);
/* Writes the file, if anything was edited. */
int ini_store(struct ini *ini, struct error *err);

/* A map of the loose options, and of each section as a map. */
RETURNS_NONNULL struct value *ini_contents(const struct ini *ini);
/* These give NULL if there is no such thing. Those that remove return what was there. */
struct value *ini_section(const struct ini *ini, const char *section);
struct value *ini_option(const struct ini *ini, const char *section, const char *option);
struct value *ini_remove_section(struct ini *ini, const char *section);
struct value *ini_remove_option(struct ini *ini, const char *section, const char *option);

/* Merges a map that is shaped as ini_contents gives it. With `strict`, other loose options go, and
 * so do other options of the sections named. Returns a map of {before, after}, with those of an
 * existing section under its name; or NULL for a name or value that would not read back. */
struct value *ini_update(struct ini *ini, const struct value *wanted, bool strict,
                         struct error *err);

/* Every table of states. */
#include "agent/state.h"

#include <errno.h>
#include <stdlib.h>

/* One a line, in alphabetical order. */
#define EACH_TABLE(X)                                                                              \
    X(test_states)                                                                                 \
    /* The end. */

#define DECLARE(table) extern const struct state_def table[];
#define MENTION(table) table,
EACH_TABLE(DECLARE)
static const struct state_def *const tables[] = {EACH_TABLE(MENTION)};

static void explain_unknown(struct str name, struct error *err) {
    const char *nearest = NULL;
    size_t least = name.len / 3 + 1;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++) {
            size_t distance = str_distance(name, str_of(def->name));
            if (distance < least) {
                least = distance;
                nearest = def->name;
            }
        }
    error_format(err, ENOENT, "there is no state '%.*s'%s%s%s", STR_ARG(name),
                 nearest ? "; did you mean '" : "", nearest ? nearest : "", nearest ? "'?" : "");
}

const struct state_def *state_find(struct str name, struct error *err) {
    for (size_t i = 0; name.len && i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            if (def->name[0] == name.data[0] && str_is(name, def->name))
                return def;
    explain_unknown(name, err);
    return NULL;
}

static int compare_names(const void *a, const void *b) {
    const struct state_def *const *left = a, *const *right = b;
    return strcmp((*left)->name, (*right)->name);
}

const struct state_def **state_list(struct arena *arena) {
    size_t count = 0, at = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            count++;
    const struct state_def **defs = arena_array(arena, count + 1, sizeof *defs);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct state_def *def = tables[i]; def->name; def++)
            defs[at++] = def;
    qsort(defs, count, sizeof *defs, compare_names);
    return defs;
}

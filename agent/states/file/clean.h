/* `clean: True`: what a folder holds that no state puts there. */
#pragma once
#include "agent/state.h"

struct strays {
    struct value *all;     /* A list of paths. */
    struct value *topmost; /* Those of them that are not inside another. */
};

/* Spares the keys of the map `own`, which may be NULL; what the required file states name; what
 * `exclude` matches; and the folders above any of these. `top` is a normalised path. */
int clean_find(struct state *state, const char *top, const struct value *own,
               struct arg_texts exclude, struct strays *strays, struct error *err);
/* Lists what it removes under "removed" in the state's changes. */
int clean_remove(struct state *state, const struct strays *strays, struct error *err);
/* Tells later states of this run that file.recurse puts just the keys of `own` under `top`. */
void clean_remember(struct state *state, const char *top, struct value *own);

/* What the file states share: their name, owners, modes, parent folders and template variables. */
#pragma once
#include "agent/fs/attrs.h"
#include "agent/state.h"

/* The state's name as a path, with "~" filled in. NULL unless that is absolute. */
const char *file_state_path(const struct state *state, struct error *err);
/* Like stat or lstat. Returns 1, or 0 if nothing is there, or -1. */
int file_state_examine(const char *path, bool follow, struct stat *status, struct error *err);
/* Reads a mode that may also be "keep", which sets `*keep`. `given` may be NULL. */
int file_state_mode(struct arena *arena, const char *given, int *mode, bool *keep,
                    struct error *err);

struct ownership {
    const char *user, *group, *owner;
};
extern const struct arg_spec ownership_spec[];

/* The owner and mode that a state asks for. An account may be missing while it only inspects. */
struct wanted {
    const char *user, *group; /* As given, or NULL. */
    struct attrs attrs;
    const char *problem; /* NULL if the accounts exist. */
};

struct wanted wanted_resolve(struct state *state, struct ownership ownership, int mode);
/* The same, but by default for the user that we run as, and for the user's primary group. */
struct wanted wanted_resolve_fully(struct state *state, struct ownership ownership, int mode);
/* Whether `status` lacks any of it. Sets "user", "group" and "mode" for those in `changes`, unless
 * that is NULL. */
bool wanted_describe(const struct wanted *wanted, const struct stat *status, struct value *changes);
/* Fails if an account is missing. */
int wanted_insist(const struct wanted *wanted, struct error *err);
/* The mode of a folder that is made for a file of mode `file_mode`, unless `dir_mode` is given. */
int file_state_folder_mode(int dir_mode, int file_mode);
/* Fails if the folder of `path` is missing, unless it is to `make` it, with `attrs`. */
int file_state_parent(struct arena *arena, const char *path, bool make, struct attrs attrs,
                      struct error *err);

struct templating {
    struct value *context, *defaults;
    struct value *others; /* Filled by TEMPLATING_OTHERS. Else NULL. */
};
extern const struct arg_spec templating_spec[];

/* The last row for a state whose template also sees the arguments that the state has no use for.
 * Formulas rely on that, most often by indenting the members of `context` too little. */
#define TEMPLATING_OTHERS(owner)                                                                   \
    ARG_AS("variables", owner, templating.others, ARG_KEYWORDS,                                    \
           "Any other argument is a variable for the template.")
/* With no template to take those, warns of each as unknown to `spec`. */
void templating_warn_unused(struct state *state, const struct templating *templating,
                            const struct arg_spec *spec);

/* The engine that a `template` argument names: NULL if it is absent or false. */
const char *templating_engine(struct arena *arena, const struct value *template);
/* Lays `others`, `defaults` and then `context` over the map `variables`, and returns it. */
struct value *templating_variables(const struct templating *templating, struct value *variables);

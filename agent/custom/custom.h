/* Custom modules: the functions, states and grains that a site keeps in `_modules`, `_states` and
 * `_grains`. A sync copies them to the agent and notes what each offers, so a look-up reads one
 * file, and a program starts only for a call. Everything lives in the job's arena. */
#pragma once
#include "agent/state.h"

enum custom_kind {
    CUSTOM_UTILS, /* Python that the others import. */
    CUSTOM_MODULES,
    CUSTOM_STATES,
    CUSTOM_GRAINS,
    CUSTOM_KIND_COUNT,
};

#define CUSTOM_ALL_KINDS ((1U << CUSTOM_KIND_COUNT) - 1)

/* "modules" and so on: the folder's name, less its underscore. */
const char *custom_kind_name(enum custom_kind kind);

/* These give the custom one if there is one, or else the built-in one, or NULL. A custom function's
 * row has its name and arguments, and is called through function_call. */
const struct function_def *custom_function_find(struct function_context *ctx, struct str name);
const struct state_def *custom_state_find(struct function_context *ctx, struct str name,
                                          struct error *err);
/* For a row that has no `run`. Fails with the code EINVAL if the arguments do not fit. */
struct value *custom_function_call(struct function_context *ctx, const struct function_def *def,
                                   const struct value *positional, const struct value *keywords,
                                   struct error *err);
/* " The custom module x is not loaded: why" for the module of the function `name`, or "". */
const char *custom_excuse(struct function_context *ctx, enum custom_kind kind, struct str name);
/* A map from "module.function" to {doc, args, defaults, varargs, kwargs}. Starts no program. */
RETURNS_NONNULL struct value *custom_list(struct function_context *ctx, enum custom_kind kind);

struct custom_sync {
    unsigned kinds;           /* A bit for each custom_kind. */
    const struct value *envs; /* A list. Where several have a path, the last wins. */
    /* Names to take or to leave: a list, or a map of lists by kind. NULL for the settings. */
    const struct value *whitelist, *blacklist;
    bool refresh; /* Do what custom_refresh does even if no file has changed. */
};

/* Returns a map from each kind's name to a list such as ["modules.raid"], of the files that are new
 * or changed. A module that does not load fails only those who call it. */
struct value *custom_sync(struct function_context *ctx, const struct custom_sync *sync,
                          struct error *err);
/* What comes before a run of the environments that are the keys of `matches`: a highstate syncs all
 * kinds, and any other run those in the list `chosen`, which may be NULL. */
int custom_sync_for_run(struct function_context *ctx, const struct value *matches,
                        bool is_highstate, const struct value *chosen, struct error *err);
/* Asks each module again whether it applies here, and what it offers. */
int custom_refresh(struct function_context *ctx, struct error *err);
/* Removes every synced file, and the grains that came from them. */
int custom_clear(struct function_context *ctx, struct error *err);

bool custom_has_grains(const struct conf *conf);
/* Runs the grain modules, stores what they say, and has the job's grains follow. */
int custom_grains_renew(struct function_context *ctx, struct error *err);
/* The map that was last stored. For any thread. */
RETURNS_NONNULL struct value *custom_grains_stored(struct arena *arena, const struct conf *conf);

/* Runs the Python `text` with the map `variables`, and returns what its run() does. */
struct value *custom_render(struct function_context *ctx, const char *path, struct str text,
                            struct value *variables, struct error *err);
/* Lets `inner`, which lives in the same arena, use the Python host of `outer`. */
void custom_share_host(struct function_context *outer, struct function_context *inner);

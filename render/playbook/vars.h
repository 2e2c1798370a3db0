/* The variables that one task sees on one host, and templating with them.
 *
 * A variable is templated when it is read. What a template gives is never templated again, and
 * neither is anything from a host: results and facts are data, whatever they hold. */
#pragma once
#include "render/playbook/inventory.h"
#include "render/playbook/play.h"

/* Variables that are defined by way of each other. */
#define VARS_MAX_DEPTH 100
/* An argument with this value is left out. */
#define VARS_OMIT "__omit_place_holder__"

/* Set the first members, and zero the rest. */
struct vars {
    struct project *project;
    struct arena *arena;         /* Of all that is returned. */
    struct inventory_host *host; /* Or NULL, like the task. */
    const struct task *task;
    /* Maps or NULL, which win over all else and are not templated. The second is a host's word. */
    struct value *locals, *foreign_locals;
    bool no_log; /* The task's values are secret. */

    struct layer *layers; /* Private. */
    size_t layer_count, layer_cap;
};

/* Each of these also sets the project's `saw_foreign` and `saw_undefined`, as they apply. */

/* Reads the files that hold the variables, which is otherwise left until one is needed. */
int vars_prepare(struct vars *vars, struct error *err);
/* Gives 1 and the variable, templated; or 0 if there is none. */
int vars_get(struct vars *vars, struct str name, struct value **value, struct error *err);
/* A map with a key for each variable. */
struct value *vars_names(struct vars *vars, struct error *err);
/* A copy of `raw` with every string templated, and every `!vault` value decrypted. */
struct value *vars_expand(struct vars *vars, const struct value *raw, struct error *err);
/* The value of an expression that has no braces around it. */
struct value *vars_evaluate(struct vars *vars, const struct value *expression, struct error *err);
/* Whether one condition, or each of a list, holds. `*unmet` gets the first that does not. */
int vars_test(struct vars *vars, const struct value *conditions, const struct value **unmet,
              struct error *err);
/* The list that a lookup gives for the finished `terms`. */
struct value *vars_query(struct vars *vars, const char *lookup, struct value *terms,
                         struct error *err);
/* Renders a file to a string. `options` are Jinja's, and `more` further variables: maps or NULL. */
struct value *vars_render_file(struct vars *vars, const char *path, const struct value *options,
                               const struct value *more, struct error *err);

/* Whether `value` is a map that stands for a value tagged !vault or !unsafe. */
bool vars_is_tagged(const struct value *value);
/* `value` in a form that may stand among the operator's variables, and is never templated. */
RETURNS_NONNULL struct value *vars_as_data(struct arena *arena, struct value *value);
/* The list of the folders in which relative paths are looked for. */
RETURNS_NONNULL struct value *vars_search_path(const struct vars *vars);
/* Looks in each of those, first under `subfolder`. An error lists the places. */
const char *vars_find_file(const struct vars *vars, const char *subfolder, const char *name,
                           struct error *err);
/* Whether the name is one that the run itself defines, and no host may. */
bool vars_is_reserved(struct str name);

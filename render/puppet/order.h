/* Lays a catalog out as a plan. */
#pragma once
#include "render/plan.h"

/* The `id` and the `name` of such a step are "Type[title]". */
struct puppet_step {
    const char *type, *title;
    const struct value *entry;      /* In the catalog. */
    const struct value *parameters; /* A map. */
    struct value *fragments; /* For a concat: a list of objects, the steps of its fragments. */
    bool is_border;          /* The start or the end of a container. */
    bool noop;
};

/* Adds the steps to `plan`, in Puppet's order: each as soon as it may go, the earliest declared
 * first. Resources also wait for their folder, owner and the like, unless the catalog says the
 * opposite. Fails on a cycle, and on a catalog that is malformed. O(n log n). */
int puppet_lay_out(struct plan *plan, const struct value *catalog, struct error *err);
/* What a step of such a plan is about, given its `arguments`. */
const struct puppet_step *puppet_step_of(const struct value *arguments);
/* The text of a parameter, else the title. */
const char *puppet_name_of(const struct puppet_step *step, const char *parameter);
/* The path that a file or a concat manages, in its plainest spelling. Else NULL. */
const char *puppet_path_of(struct arena *arena, const struct puppet_step *step);

/* Carries out a plan: decides from each step's links whether it runs, is skipped or reacts, and
 * reports in Salt's shapes. Linear in the size of the plan. */
#pragma once
#include "agent/function.h"
#include "render/plan.h"

struct runner_options {
    bool dry_run;
    bool failhard; /* The first failure ends the run, unless its step says otherwise. */
    /* If not NULL, what runs every step, for a front end that picks its states as it goes. */
    const struct state_def *only_state;
};

struct runner_report {
    struct value *results; /* By "module_|-id_|-name_|-function", in the order of the run. */
    bool failed;
};

/* `plan` has been ordered. */
struct runner_report runner_run(struct function_context *ctx, const struct plan *plan,
                                const struct runner_options *options);
/* Whether the operator has switched off `name`: a state, an SLS, or "highstate". Sets `err` if so.
 */
bool runner_is_disabled(const struct function_context *ctx, const char *name, struct error *err);

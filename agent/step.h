/* One step of a plan, run with everything that any state may carry: its environment, guards, slots,
 * umask, check_cmd and retries. Whether its turn has come is the runner's business. */
#pragma once
#include "agent/state.h"
#include "render/plan.h"

struct step_result {
    struct state_result state;
    bool was_guarded;  /* A guard held it back. */
    unsigned attempts; /* From 1. */
};

/* `call` has all but its name, id and keywords. */
struct step_result step_run(struct function_context *ctx, const struct plan_step *step,
                            struct state_call call);
/* A result with no changes. */
struct state_result step_verdict(struct arena *arena, const struct plan_step *step,
                                 enum state_verdict verdict, const char *comment);
/* Whether any state takes this argument, given that it has a guard or has none. */
bool step_takes(const char *argument, bool is_guarded);

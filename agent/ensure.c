#include "agent/ensure.h"

struct ensured {
    struct work *work;
    const char *subject;
};

struct work *ensure_begin(struct state *state) {
    struct ensured *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    plan->work = work_new(state->ctx);
    return plan->work;
}

int ensure_verdict(struct state *state, const char *format, ...) {
    struct ensured *plan = state->plan;
    va_list args;
    va_start(args, format);
    plan->subject = arena_vprintf(state->arena, format, args);
    va_end(args);
    if (work_is_pending(plan->work))
        return state_pending(state, "%s would be changed", plan->subject);
    return state_good(state, "%s is as it should be", plan->subject);
}

int ensure_later(struct state *state, const struct error *reason) {
    work_fail(ensure_begin(state), "%s", reason->text);
    return state_pending(state, "This fails unless an earlier state helps: %s", reason->text);
}

int ensure_apply(struct state *state, UNUSED const void *args, struct error *err) {
    const struct ensured *plan = state->plan;
    if (work_do(plan->work, state->changes, err) < 0)
        return -1;
    return state_good(state, "%s was changed", plan->subject);
}

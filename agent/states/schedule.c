/* schedule.*: jobs in this agent's schedule. */
#include "agent/schedule/book.h"
#include "agent/state.h"

struct job_args {
    struct book_options options;
    struct value *keys;
};

static const struct arg_spec present_spec[] = {
    ARG_INCLUDE(struct job_args, options, book_options_spec),
    ARG(struct job_args, keys, ARG_KEYWORDS, "The job's keys, as for schedule.add."),
    {0},
};

struct job_plan {
    struct book book;
    struct value *before, *after; /* NULL where there is no such job. */
};

static struct job_plan *begin_plan(struct state *state, const struct job_args *args,
                                   struct error *err) {
    struct job_plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (book_open(&plan->book, state->ctx, args->options, err) < 0)
        return NULL;
    plan->before = book_find(&plan->book, state->name);
    return plan;
}

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct job_args *args = raw;
    struct job_plan *plan = begin_plan(state, args, err);
    if (!plan || !(plan->after = book_build_job(state->arena, state->name, args->keys, err)))
        return -1;
    if (plan->before && value_equal(plan->before, plan->after))
        return state_good(state, "The job %s is scheduled", state->name);
    if (plan->before)
        state_add_change(state->expected, state->name, plan->before, plan->after);
    else
        value_set_text(state->expected, state->name, "added");
    return state_pending(state, "The job %s would be scheduled", state->name);
}

static int absent_inspect(struct state *state, const void *raw, struct error *err) {
    const struct job_plan *plan = begin_plan(state, raw, err);
    if (!plan)
        return -1;
    if (!plan->before)
        return state_good(state, "No job %s is scheduled", state->name);
    value_set_text(state->expected, state->name, "removed");
    return state_pending(state, "The job %s would be removed", state->name);
}

static int inspect_switch(struct state *state, const void *raw, bool enabled, struct error *err) {
    struct job_plan *plan = begin_plan(state, raw, err);
    const char *word = enabled ? "enabled" : "disabled";
    if (!plan)
        return -1;
    if (!value_is(plan->before, VALUE_MAP))
        return state_good(state, "No job %s is scheduled", state->name);
    if (args_as_bool(value_get(plan->before, "enabled")) == enabled)
        return state_good(state, "The job %s is %s", state->name, word);
    value_set_bool(plan->after = plan->before, "enabled", enabled);
    value_set_text(state->expected, state->name, word);
    return state_pending(state, "The job %s would be %s", state->name, word);
}

static int enabled_inspect(struct state *state, const void *raw, struct error *err) {
    return inspect_switch(state, raw, true, err);
}

static int disabled_inspect(struct state *state, const void *raw, struct error *err) {
    return inspect_switch(state, raw, false, err);
}

static int job_apply(struct state *state, const void *raw UNUSED, struct error *err) {
    struct job_plan *plan = state->plan;
    if (book_put(&plan->book, state->name, plan->after, err) < 0)
        return -1;
    state->changes = state->expected;
    return state_good(state, "%s the job %s", plan->after ? "Set" : "Removed", state->name);
}

/* The others take a job's keys too, so that only the function need change in an SLS. */
const struct state_def schedule_states[] = {
    {"schedule.absent", absent_inspect, job_apply, .args = present_spec,
     .doc = "Keep a job out of the schedule."},
    {"schedule.disabled", disabled_inspect, job_apply, .args = present_spec,
     .doc = "Keep a scheduled job paused."},
    {"schedule.enabled", enabled_inspect, job_apply, .args = present_spec,
     .doc = "Keep a scheduled job from being paused."},
    {"schedule.present", present_inspect, job_apply, .args = present_spec,
     .doc = "Keep a job in the schedule."},
    {0},
};

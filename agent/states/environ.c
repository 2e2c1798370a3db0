/* environ: the environment of the states that follow. */
#include "agent/ensure.h"
#include "agent/system/environment.h"

struct setenv_args {
    struct value *value;
    struct environment_request request;
};

static const struct arg_spec setenv_spec[] = {
    ARG(struct setenv_args, value, ARG_ANY, "The value, or a map of several variables.",
        .required = true),
    ARG_INCLUDE(struct setenv_args, request, environment_spec),
    {0},
};

static int setenv_inspect(struct state *state, const void *raw, struct error *err) {
    const struct setenv_args *args = raw;
    struct environment_request request = args->request;
    request.variables = args->value;
    if (args->value->type != VALUE_MAP)
        value_set(request.variables = value_map(state->arena), state->name, args->value);
    if (request.update_minion)
        state_warn(state, "update_minion has no effect: the variables last until this job ends");
    struct work *work = ensure_begin(state);
    if (environment_set(work, &request, err) < 0)
        return -1;
    work_preview(work, state->expected);
    return ensure_verdict(state, "The environment");
}

const struct state_def environ_states[] = {
    {"environ.setenv", setenv_inspect, ensure_apply, setenv_spec,
     .doc = "Set environment variables for the rest of the run."},
    {0},
};

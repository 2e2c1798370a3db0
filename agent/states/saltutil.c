/* saltutil: syncing custom modules in the course of a run. Each state calls its namesake. */
#include "agent/state.h"

struct sync_args {
    struct value *kwargs;
};

static const struct arg_spec sync_spec[] = {
    ARG(struct sync_args, kwargs, ARG_KEYWORDS, "The arguments of the function of this name."),
    {0},
};

static int sync_inspect(struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    return state_pending(state, "%s would be called", state->call->def->name);
}

static int sync_apply(struct state *state, const void *raw, struct error *err) {
    const struct sync_args *args = raw;
    const char *name = state->call->def->name;
    struct value *synced = function_call_builtin(state->ctx, str_of(name), NULL, args->kwargs, err);
    if (!synced)
        return -1;
    if (synced->type == VALUE_LIST && synced->list.len)
        value_set(state->changes, strchr(name, '_') + 1, synced);
    for (size_t i = 0; synced->type == VALUE_MAP && i < synced->map.len; i++)
        if (value_truthy(synced->map.entries[i].value))
            value_put(state->changes, synced->map.entries[i].key, synced->map.entries[i].value);
    return state_good(state, state->changes->map.len ? "Synced" : "All were up to date");
}

const struct state_def saltutil_states[] = {
    {"saltutil.sync_all", sync_inspect, sync_apply, sync_spec,
     .doc = "Sync every kind of custom module."},
    {"saltutil.sync_grains", sync_inspect, sync_apply, sync_spec, .doc = "Sync _grains."},
    {"saltutil.sync_modules", sync_inspect, sync_apply, sync_spec, .doc = "Sync _modules."},
    {"saltutil.sync_states", sync_inspect, sync_apply, sync_spec, .doc = "Sync _states."},
    {"saltutil.sync_utils", sync_inspect, sync_apply, sync_spec, .doc = "Sync _utils."},
    {0},
};

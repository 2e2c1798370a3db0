/* salt.runner, salt.wheel and salt.wait_for_event: the steps of an orchestration that stay on the
 * master. */
#include "agent/at_master.h"
#include "agent/content.h"
#include "agent/state.h"
#include "agent/system/texts.h"
#include "base/merge.h"

struct call_args {
    struct value *arg, *kwarg, *keywords, *saltenv;
};

static const struct arg_spec call_spec[] = {
    ARG(struct call_args, arg, ARG_LIST, "Its positional arguments."),
    ARG(struct call_args, kwarg, ARG_MAP, "Its keywords."),
    ARG(struct call_args, saltenv, ARG_ANY, "Passed on. A nested orchestration inherits it."),
    ARG_IGNORE("full_return"),
    ARG(struct call_args, keywords, ARG_KEYWORDS, "More keywords."),
    {0},
};

static int call_inspect(struct state *state, const void *args UNUSED, struct error *err) {
    return at_master(state->ctx, err) ? state_pending(state, "%s would be called", state->name)
                                      : -1;
}

static bool is_orchestration(const char *name) {
    return str_starts_with(str_of(name), STR("state.orch")) || strcmp(name, "state.sls") == 0;
}

static int call(struct state *state, const struct call_args *args, bool is_wheel,
                struct error *err) {
    struct value *keywords = value_map(state->arena);
    if (args->saltenv)
        value_set(keywords, "saltenv", args->saltenv);
    else if (is_orchestration(state->name) && !(args->arg && args->arg->list.len > 1))
        value_set_text(keywords, "saltenv", content_saltenv(state->ctx, NULL));
    if (args->kwarg)
        merge_shallow(keywords, args->kwarg);
    merge_shallow(keywords, args->keywords);
    int retcode = 0;
    struct master_call wanted = {is_wheel, state->name, args->arg, keywords};
    struct value *value = at_master(state->ctx, err)->call(state->ctx, &wanted, &retcode, err);
    if (!value)
        return -1;
    value_set(state->changes, "return", value);
    if (retcode || value_get(value, "Error"))
        return error_set(err, "%s reported a failure", state->name);
    return state_good(state, "Called %s", state->name);
}

static int runner_apply(struct state *state, const void *args, struct error *err) {
    return call(state, args, false, err);
}

static int wheel_apply(struct state *state, const void *args, struct error *err) {
    return call(state, args, true, err);
}

struct wait_args {
    struct arg_texts id_list;
    const char *event_id;
    double timeout;
};

static const struct arg_spec wait_spec[] = {
    ARG(struct wait_args, id_list, ARG_TEXTS, "The values to wait for.", .required = true),
    ARG(struct wait_args, event_id, ARG_TEXT, "The key of an event's data that holds one.",
        .fallback = "id"),
    ARG(struct wait_args, timeout, ARG_FLOAT, "The most seconds to wait.", .fallback = "300"),
    ARG_IGNORE("node"),
    {0},
};

static int wait_inspect(struct state *state, const void *args UNUSED, struct error *err) {
    return at_master(state->ctx, err) ? state_pending(state, "%s would be waited for", state->name)
                                      : -1;
}

struct vigil {
    const char *key;
    struct value *awaited; /* From each value to whether it is still to come. */
    struct value *seen;
};

static void tick_off(struct vigil *vigil, const struct value *id) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct str text = args_as_str(scratch, id);
    struct value *is_awaited = value_find_str(vigil->awaited, text);
    if (value_truthy(is_awaited)) {
        is_awaited->boolean = false;
        value_append(vigil->seen, value_str(vigil->seen->list.arena, text));
    }
}

/* What an agent sends lies one level deeper. */
static bool on_event(void *visitor, const struct value *event) {
    struct vigil *vigil = visitor;
    const struct value *data = value_get(event, "data");
    const struct value *ids =
        value_get(data, vigil->key) ?: value_get(value_get(data, "data"), vigil->key);
    for (size_t i = 0; value_is(ids, VALUE_LIST) && i < ids->list.len; i++)
        tick_off(vigil, ids->list.items[i]);
    if (ids && ids->type != VALUE_LIST)
        tick_off(vigil, ids);
    return vigil->seen->list.len < vigil->awaited->map.len;
}

static int wait_apply(struct state *state, const void *raw, struct error *err) {
    const struct wait_args *args = raw;
    struct arena *arena = state->arena;
    struct vigil vigil = {args->event_id, value_map(arena), value_list(arena)};
    for (size_t i = 0; i < args->id_list.len; i++)
        value_set_bool(vigil.awaited, args->id_list.items[i], true);
    if (!vigil.awaited->map.len)
        return state_good(state, "There was nothing to wait for");
    int64_t timeout_ms = window_ms_of(args->timeout);
    int status = at_master(state->ctx, err)
                     ->listen(state->ctx, state->name, timeout_ms, on_event, &vigil, err);
    if (vigil.seen->list.len)
        value_set(state->changes, "minions_seen", vigil.seen);
    if (status != 0)
        return status < 0 ? -1 : state_good(state, "Every event came");
    const struct value *missing =
        texts_without(arena, texts_of_keys(arena, vigil.awaited), vigil.seen);
    return error_set(err, "In %g s, no event came for: %s", args->timeout,
                     texts_join(arena, missing, ", "));
}

const struct state_def salt_master_states[] = {
    {"salt.runner", call_inspect, runner_apply, call_spec,
     .doc = "In an orchestration, call the runner that `name` names."},
    {"salt.wait_for_event", wait_inspect, wait_apply, wait_spec,
     .doc = "In an orchestration, wait for events whose tags match the glob in `name`."},
    {"salt.wheel", call_inspect, wheel_apply, call_spec,
     .doc = "In an orchestration, call the wheel function that `name` names."},
    {0},
};

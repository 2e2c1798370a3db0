/* module: execution functions as states. There are two ways to write one:
 *
 *     module.run:                      module.run:
 *       - test.echo:                     - name: test.echo
 *         - text: hello                  - text: hello
 *
 * As in Salt, any argument without a dot in its name means the second. */
#include "agent/custom/custom.h"
#include "base/merge.h"

struct module_args {
    struct value *calls;
};

static const struct arg_spec module_spec[] = {
    ARG_REFUSE("returner"),
    ARG(struct module_args, calls, ARG_KEYWORDS,
        "Functions, each with a list of its arguments; or else the arguments of the function that "
        "`name` names, with m_name, m_names, m_fun, m_state and m_saltenv for those that clash."),
    {0},
};

static bool is_dotted_style(const struct value *calls) {
    for (size_t i = 0; i < calls->map.len; i++)
        if (!value_is(calls->map.entries[i].key, VALUE_STR) ||
            !strchr(calls->map.entries[i].key->str.data, '.'))
            return false;
    return calls->map.len > 0;
}

/* What follows a colon only tells apart two calls of one function. */
static struct str function_of(const struct value *key) {
    return str_bytes(key->str.data, strcspn(key->str.data, ":"));
}

static int foresee(struct state *state, struct str name, struct error *err) {
    if (!custom_function_find(state->ctx, name))
        return error_set(err, "The function '%.*s' is not available", STR_ARG(name));
    return state_pending(state, "The function %.*s would be called", STR_ARG(name));
}

static int run_inspect(struct state *state, const void *args, struct error *err) {
    const struct value *calls = ((const struct module_args *)args)->calls;
    if (!is_dotted_style(calls))
        return foresee(state, str_of(state->name), err);
    state->shown_name = value_list(state->arena);
    for (size_t i = 0; i < calls->map.len; i++)
        value_append(state->shown_name, calls->map.entries[i].key);
    for (size_t i = 0; i < calls->map.len; i++)
        if (foresee(state, function_of(calls->map.entries[i].key), err) < 0)
            return -1;
    return STATE_PENDING;
}

static bool holds_failure(const struct value *value, int depth) {
    const struct value *result = value_get(value, "result");
    if (value_is(result, VALUE_BOOL) && (!result->boolean || depth == 0))
        return !result->boolean;
    for (size_t i = 0; value->type == VALUE_MAP && depth < VALUE_MAX_DEPTH && i < value->map.len;
         i++)
        if (holds_failure(value->map.entries[i].value, depth + 1))
            return true;
    return false;
}

static bool tells_of_failure(const struct value *value) {
    if (value->type == VALUE_BOOL)
        return !value->boolean;
    return value_truthy(value_get(value, "retcode")) || holds_failure(value, 0);
}

static int call_dotted(struct state *state, struct value_entry call, struct error *err) {
    struct value *positional = value_list(state->arena), *keywords = value_map(state->arena);
    bool is_list = call.value->type == VALUE_LIST;
    for (size_t i = 0; i < (is_list ? call.value->list.len : call.value->type != VALUE_NULL); i++) {
        struct value *item = is_list ? call.value->list.items[i] : call.value;
        if (item->type == VALUE_MAP)
            merge_shallow(keywords, item);
        else
            value_append(positional, item);
    }
    struct value *result =
        function_call(state->ctx, function_of(call.key), positional, keywords, err);
    if (!result)
        return -1;
    if (tells_of_failure(result))
        return error_set(err, "%s failed: %s", call.key->str.data,
                         value_get_text(result, "comment", args_as_str(state->arena, result).data));
    value_put(state->changes, call.key, result);
    return state_good(state, "Called %s", call.key->str.data);
}

/* Spreads `args` and `kwargs`, and drops with a warning what the function does not take. */
static void add_named(struct state *state, struct arg_rows rows, struct value_entry given,
                      struct value *positional, struct value *keywords) {
    static const char *const renamed[] = {"m_name", "m_names", "m_fun", "m_state", "m_saltenv"};
    const char *name = args_as_str(state->arena, given.key).data;
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        name += strcmp(name, renamed[i]) == 0 ? strlen("m_") : 0;
    bool has_varargs = false;
    for (size_t i = 0; i < rows.len; i++) {
        const struct arg_spec *row = &rows.items[i];
        has_varargs |= row->type == ARG_VARARGS;
        if (row->type != ARG_VARARGS && row->type != ARG_KEYWORDS &&
            (strcmp(row->name, name) == 0 || (row->alias && strcmp(row->alias, name) == 0))) {
            value_set(keywords, name, given.value);
            return;
        }
    }
    if (strcmp(name, "kwargs") == 0 && given.value->type == VALUE_MAP)
        merge_shallow(keywords, given.value);
    else if (has_varargs && given.value->type == VALUE_LIST)
        *positional = *given.value;
    else
        state_warn(state, "%s has no argument '%s'", state->name, name);
}

/* Named arguments that come before a function's *args must be passed by position too. */
static struct value *lead_with_named(struct arena *arena, struct arg_rows rows,
                                     const struct value *rest, struct value *keywords) {
    struct value *positional = value_list(arena), *named;
    for (size_t i = 0; rest->list.len && i < rows.len && args_is_positional(&rows.items[i]); i++)
        if ((named = value_remove(keywords, value_text(arena, rows.items[i].name))))
            value_append(positional, named);
    for (size_t i = 0; i < rest->list.len; i++)
        value_append(positional, rest->list.items[i]);
    return positional;
}

static int call_named(struct state *state, const struct value *given, struct error *err) {
    struct arg_rows rows =
        args_rows(state->arena, custom_function_find(state->ctx, str_of(state->name))->args);
    struct value *rest = value_list(state->arena), *keywords = value_map(state->arena);
    for (size_t i = 0; i < given->map.len; i++)
        add_named(state, rows, given->map.entries[i], rest, keywords);
    struct value *result =
        function_call(state->ctx, str_of(state->name),
                      lead_with_named(state->arena, rows, rest, keywords), keywords, err);
    if (!result)
        return -1;
    value_set(state->changes, "ret", result);
    if (tells_of_failure(result))
        return error_set(err, "%s reported a failure", state->name);
    return state_good(state, "Called %s", state->name);
}

static int run_apply(struct state *state, const void *args, struct error *err) {
    const struct value *calls = ((const struct module_args *)args)->calls;
    if (!is_dotted_style(calls))
        return call_named(state, calls, err);
    size_t failed = 0;
    for (size_t i = 0; i < calls->map.len; i++)
        if (call_dotted(state, calls->map.entries[i], err) < 0) {
            state_comment(state, "%s", err->text);
            failed++;
        }
    return failed ? error_set(err, "%zu of %zu calls failed", failed, calls->map.len) : STATE_GOOD;
}

static int stand_by(UNUSED struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    return STATE_GOOD;
}

static const struct state_def reaction = {.inspect = run_inspect, .apply = run_apply};

const struct state_def module_states[] = {
    {"module.run", run_inspect, run_apply, module_spec, .reaction = &reaction,
     .doc = "Call execution functions."},
    {"module.wait", stand_by, .args = module_spec, .reaction = &reaction,
     .doc = "Call them only when a watched state changes."},
    {"module.watch", stand_by, .args = module_spec, .reaction = &reaction,
     .doc = "Another name for module.wait."},
    {0},
};

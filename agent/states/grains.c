/* grains: those that are stored on the machine. Each state works out the grain's new value, and
 * grains.set stores it. */
#include "agent/state.h"
#include "base/merge.h"

struct grain_args {
    struct str name, delimiter;
    struct value *value;
    bool force, destructive, convert;
};

#define NAME_ROW                                                                                   \
    ARG(struct grain_args, name, ARG_STR, "The grain, or a path such as a:b.", .required = true)
#define VALUE_ROW(doc) ARG(struct grain_args, value, ARG_ANY, doc, .required = true)
#define DELIMITER_ROW                                                                              \
    ARG(struct grain_args, delimiter, ARG_STR, "What separates the parts of a path.",              \
        .fallback = ":")
#define FORCE_ROW                                                                                  \
    ARG(struct grain_args, force, ARG_BOOL, "Allow replacing, or with, a list or a map.")

static const struct arg_spec exists_spec[] = {NAME_ROW, DELIMITER_ROW, {0}};
static const struct arg_spec present_spec[] = {
    NAME_ROW, VALUE_ROW("Its value."), DELIMITER_ROW, FORCE_ROW, {0}};
static const struct arg_spec list_spec[] = {
    NAME_ROW, VALUE_ROW("A member, or a list of them."), DELIMITER_ROW, {0}};

static const struct arg_spec absent_spec[] = {
    NAME_ROW,
    ARG(struct grain_args, destructive, ARG_BOOL, "Remove the key, rather than set it to None."),
    DELIMITER_ROW,
    FORCE_ROW,
    {0},
};

static const struct arg_spec append_spec[] = {
    NAME_ROW,
    VALUE_ROW("The member."),
    ARG(struct grain_args, convert, ARG_BOOL, "Make the grain a list first."),
    DELIMITER_ROW,
    {0},
};

static struct value *current(const struct state *state, const struct grain_args *a) {
    const struct value *found = value_traverse(state->ctx->grains, a->name, a->delimiter);
    return found ? value_copy(state->arena, found) : NULL;
}

static int settled(struct state *state) {
    return state_good(state, "The grain %s is as it should be", state->name);
}

static int plan_value(struct state *state, struct value *value, const char *key,
                      struct value *change) {
    state->plan = value;
    value_set(state->expected, key, change);
    return state_pending(state, "The grain %s would be changed", state->name);
}

/* Stores the planned value, and reports what grains.set does. */
static int store(struct state *state, const struct grain_args *a, bool force, struct error *err) {
    struct value *keywords = value_map(state->arena);
    value_set_str(keywords, "key", a->name);
    value_set(keywords, "val", state->plan);
    value_set_bool(keywords, "force", force);
    value_set_bool(keywords, "destructive", a->destructive);
    value_set_str(keywords, "delimiter", a->delimiter);
    const struct value *result = function_call(state->ctx, STR("grains.set"), NULL, keywords, err);
    if (!result)
        return -1;
    if (!value_truthy(value_get(result, "result")))
        return error_set(err, "%s", value_get_text(result, "comment", "It could not be stored"));
    if (value_is(value_get(result, "changes"), VALUE_MAP))
        state->changes = value_get(result, "changes");
    return state_good(state, "Changed the grain %s", state->name);
}

static int store_as_expected(struct state *state, const void *args, struct error *err) {
    const struct grain_args *a = args;
    bool is_list = value_is(state->plan, VALUE_LIST);
    if (store(state, a, a->force || is_list, err) < 0)
        return -1;
    state->changes = state->expected;
    return STATE_GOOD;
}

static int exists_inspect(struct state *state, const void *args, struct error *err) {
    return current(state, args) ? settled(state)
                                : error_set(err, "There is no grain %s", state->name);
}

static int present_inspect(struct state *state, const void *args, UNUSED struct error *err) {
    const struct grain_args *a = args;
    const struct value *have = current(state, a);
    if (!have)
        return plan_value(state, a->value, "new", value_str(state->arena, a->name));
    if (value_equal(have, a->value))
        return settled(state);
    struct value *changed = value_map(state->arena);
    value_set(changed, state->name, a->value);
    return plan_value(state, a->value, "changed", changed);
}

static int present_apply(struct state *state, const void *args, struct error *err) {
    return store(state, args, ((const struct grain_args *)args)->force, err);
}

static int absent_inspect(struct state *state, const void *args, UNUSED struct error *err) {
    const struct grain_args *a = args;
    const struct value *have = current(state, a);
    if (!have || (have->type == VALUE_NULL && !a->destructive))
        return settled(state);
    if (!a->destructive)
        value_set(state->expected, "value", value_null(state->arena));
    return plan_value(state, value_null(state->arena), a->destructive ? "deleted" : "grain",
                      value_str(state->arena, a->name));
}

static int not_a_list(const struct state *state, struct error *err) {
    return error_set(err, "The grain %s is not a list", state->name);
}

static int list_present_inspect(struct state *state, const void *args, struct error *err) {
    const struct grain_args *a = args;
    struct value *have = current(state, a);
    if (value_truthy(have) && have->type != VALUE_LIST)
        return not_a_list(state, err);
    struct value *old = value_as_list(state->arena, value_truthy(have) ? have : NULL);
    struct value *list = merge_union(state->arena, old, value_as_list(state->arena, a->value));
    if (list->list.len == old->list.len)
        return settled(state);
    return plan_value(state, list, "new", have ? have : value_text(state->arena, ""));
}

static int list_present_apply(struct state *state, const void *args, struct error *err) {
    if (store(state, args, true, err) < 0)
        return -1;
    struct value *stored = state->changes;
    value_set(state->changes = value_map(state->arena), "new", stored);
    return STATE_GOOD;
}

static int list_absent_inspect(struct state *state, const void *args, struct error *err) {
    const struct grain_args *a = args;
    const struct value *have = current(state, a), *unwanted = value_as_list(state->arena, a->value);
    if (!value_truthy(have))
        return settled(state);
    if (have->type != VALUE_LIST)
        return not_a_list(state, err);
    struct value *kept = value_list(state->arena), *deleted = value_list(state->arena);
    for (size_t i = 0; i < have->list.len; i++) {
        bool goes = false;
        for (size_t k = 0; k < unwanted->list.len; k++)
            goes |= value_equal(have->list.items[i], unwanted->list.items[k]);
        value_append(goes ? deleted : kept, have->list.items[i]);
    }
    return deleted->list.len ? plan_value(state, kept, "deleted", deleted) : settled(state);
}

static int append_inspect(struct state *state, const void *args, struct error *err) {
    const struct grain_args *a = args;
    struct value *have = current(state, a);
    if (!have)
        return error_set(err, "There is no grain %s", state->name);
    if (have->type != VALUE_LIST && !a->convert)
        return not_a_list(state, err);
    struct value *list = merge_union(state->arena, value_as_list(state->arena, have),
                                     value_as_list(state->arena, a->value));
    return value_equal(list, have) ? settled(state) : plan_value(state, list, "added", a->value);
}

const struct state_def grains_states[] = {
    {"grains.absent", absent_inspect, store_as_expected, absent_spec, .doc = "Keep a grain unset."},
    {"grains.append", append_inspect, store_as_expected, append_spec,
     .doc = "Keep a member in a list grain that exists."},
    {"grains.exists", exists_inspect, .args = exists_spec, .doc = "Fail unless a grain exists."},
    {"grains.list_absent", list_absent_inspect, store_as_expected, list_spec,
     .doc = "Keep members out of a list grain."},
    {"grains.list_present", list_present_inspect, list_present_apply, list_spec,
     .doc = "Keep members in a list grain, which is made if need be."},
    {"grains.present", present_inspect, present_apply, present_spec,
     .doc = "Keep a grain at a value."},
    {0},
};

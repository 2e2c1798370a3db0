/* States that touch nothing: for trying out requisites, and for checks and notes in a tree. */
#include "agent/content.h"
#include "agent/state.h"

#include <sodium.h>
#include <strings.h>

struct pretend_args {
    const char *comment;
    struct value *changes, *result, *rest;
    struct arg_texts warnings;
};

static const struct arg_spec pretend_spec[] = {
    ARG(struct pretend_args, comment, ARG_TEXT, "The comment to report."),
    ARG(struct pretend_args, changes, ARG_ANY, "The changes to report when a watch fires."),
    ARG(struct pretend_args, result, ARG_ANY, "The result to report when a watch fires."),
    ARG(struct pretend_args, rest, ARG_KEYWORDS, "Ignored."),
    {0},
};

static const struct arg_spec configurable_spec[] = {
    ARG(struct pretend_args, changes, ARG_ANY, "Whether to report changes: True, False or Random."),
    ARG(struct pretend_args, result, ARG_ANY, "Whether to succeed: True, False or Random."),
    ARG(struct pretend_args, comment, ARG_TEXT, "The comment to report.", .fallback = ""),
    ARG(struct pretend_args, warnings, ARG_TEXTS, "Warnings to report."),
    {0},
};

static const char *comment_or(const void *raw, const char *fallback) {
    const struct pretend_args *args = raw;
    return args->comment ? args->comment : fallback;
}

static int succeed(struct state *state, const void *args, UNUSED struct error *err) {
    return state_good(state, "%s", comment_or(args, "Success!"));
}

static int fail(UNUSED struct state *state, const void *args, struct error *err) {
    return error_set(err, "%s", comment_or(args, "Failure!"));
}

static void expect_changes(struct state *state) {
    state_add_change(state->expected, "testing", value_text(state->arena, "Unchanged"),
                     value_text(state->arena, "Something pretended to change"));
}

static int foresee_changes(struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    expect_changes(state);
    return state_pending(state, "A change would be pretended");
}

static int succeed_changed(struct state *state, const void *args, struct error *err) {
    state->changes = state->expected;
    return succeed(state, args, err);
}

static int fail_changed(struct state *state, const void *args, struct error *err) {
    state->changes = state->expected;
    return fail(state, args, err);
}

/* Returns 1 or 0 for an argument that is absent, a boolean or "Random". */
static int choose(const struct value *choice, const char *name, struct error *err) {
    if (!choice || value_is(choice, VALUE_BOOL))
        return !choice || choice->boolean;
    if (value_is(choice, VALUE_STR) && strcasecmp(choice->str.data, "random") == 0)
        return (int)randombytes_uniform(2);
    return error_set(err, "'%s' must be True, False or Random", name);
}

static int configurable_inspect(struct state *state, const void *raw, struct error *err) {
    const struct pretend_args *args = raw;
    int changes = choose(args->changes, "changes", err);
    if (changes < 0 || choose(args->result, "result", err) < 0)
        return -1;
    if (changes)
        expect_changes(state);
    for (size_t i = 0; i < args->warnings.len; i++)
        state_warn(state, "%s", args->warnings.items[i]);
    return STATE_PENDING;
}

static int configurable_apply(struct state *state, const void *raw, struct error *err) {
    const struct pretend_args *args = raw;
    return (choose(args->result, "result", err) ? succeed_changed : fail_changed)(state, raw, err);
}

/* As in Salt, a dry run leaves `result` aside. */
static int configurable_rehearse(struct state *state, const void *raw, UNUSED struct error *err) {
    const struct pretend_args *args = raw;
    state_comment(state, "%s", *args->comment ? args->comment : "This is a test");
    return state->expected->map.len ? STATE_PENDING : STATE_GOOD;
}

static int report_triggers(struct state *state, UNUSED const void *args, UNUSED struct error *err) {
    value_set(state->changes, "Requisites with changes", value_copy(state->arena, state->triggers));
    return state_good(state, "Watch statement fired.");
}

static int react_as_told(struct state *state, const void *raw, struct error *err) {
    const struct pretend_args *args = raw;
    if (!args->changes || value_is(args->changes, VALUE_MAP))
        report_triggers(state, raw, err);
    if (value_is(args->changes, VALUE_MAP))
        state->changes = args->changes;
    if (args->comment)
        state->comment = "";
    if (args->result && !value_truthy(args->result))
        return fail(state, raw, err);
    return args->comment ? succeed(state, raw, err) : STATE_GOOD;
}

struct notification_args {
    struct str text;
};

static const struct arg_spec notification_spec[] = {
    ARG(struct notification_args, text, ARG_STR, "What to show.", .required = true),
    {0},
};

static int show_notification(struct state *state, const void *raw, UNUSED struct error *err) {
    const struct notification_args *args = raw;
    return state_good(state, "%s", args->text.data);
}

struct check_args {
    struct arg_texts present, boolean, integer, string, listing, dictionary;
    bool verbose;
};

static const struct arg_spec check_spec[] = {
    ARG(struct check_args, present, ARG_TEXTS, "Keys that must have a value."),
    ARG(struct check_args, boolean, ARG_TEXTS, "Keys that must hold a boolean."),
    ARG(struct check_args, integer, ARG_TEXTS, "Keys that must hold an integer."),
    ARG(struct check_args, string, ARG_TEXTS, "Keys that must hold a string."),
    ARG(struct check_args, listing, ARG_TEXTS, "Keys that must hold a list."),
    ARG(struct check_args, dictionary, ARG_TEXTS, "Keys that must hold a map."),
    ARG(struct check_args, verbose, ARG_BOOL, "Name the keys that pass, too."),
    {0},
};

/* VALUE_NULL stands for any type. */
static bool check_key(struct state *state, const struct value *pillar, const char *key,
                      enum value_type type, bool verbose) {
    const struct value *found = value_traverse(pillar, str_of(key), STR(":"));
    bool missing = !found || found->type == VALUE_NULL;
    bool fits = !missing && (type == VALUE_NULL || found->type == type);
    if (missing)
        state_comment(state, "The pillar key '%s' is missing", key);
    else if (!fits)
        state_comment(state, "The pillar key '%s' holds %s, not %s", key, value_type_name(found),
                      value_type_name(&(struct value){.type = type}));
    else if (verbose)
        state_comment(state, "The pillar key '%s' holds %s", key, value_type_name(found));
    return fits;
}

static int check_pillar(struct state *state, const void *raw, struct error *err) {
    const struct check_args *args = raw;
    const struct {
        struct arg_texts keys;
        enum value_type type;
    } checks[] = {{args->present, VALUE_NULL}, {args->boolean, VALUE_BOOL},
                  {args->integer, VALUE_INT},  {args->string, VALUE_STR},
                  {args->listing, VALUE_LIST}, {args->dictionary, VALUE_MAP}};
    const struct value *pillar = content_pillar(state->ctx, err);
    if (!pillar)
        return -1;
    size_t checked = 0, passed = 0;
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        for (size_t k = 0; k < checks[i].keys.len; k++, checked++)
            passed +=
                check_key(state, pillar, checks[i].keys.items[k], checks[i].type, args->verbose);
    if (!checked)
        return error_set(err, "no pillar keys were named to check");
    if (passed < checked)
        return error_set(err, "%zu of %zu pillar keys failed the check", checked - passed, checked);
    return STATE_GOOD;
}

static const struct state_def plain_reaction = {.inspect = report_triggers};
static const struct state_def pretend_reaction = {.inspect = react_as_told};

const struct state_def test_states[] = {
    {"test.check_pillar", check_pillar, .args = check_spec,
     .doc = "Fail unless pillar has these keys, with values of these types.",
     .reaction = &plain_reaction},
    {"test.configurable_test_state", configurable_inspect, configurable_apply,
     .rehearse = configurable_rehearse, .args = configurable_spec,
     .doc = "Report the given result, changes and comment.", .reaction = &pretend_reaction},
    {"test.fail_with_changes", foresee_changes, fail_changed, .args = pretend_spec,
     .doc = "Fail, and report a change.", .reaction = &pretend_reaction},
    {"test.fail_without_changes", fail, .args = pretend_spec, .doc = "Fail, and report no change.",
     .reaction = &pretend_reaction},
    {"test.nop", succeed, .args = pretend_spec, .doc = "Do nothing, as an anchor for requisites.",
     .reaction = &pretend_reaction},
    {"test.show_notification", show_notification, .args = notification_spec,
     .doc = "Show a text in the report of the run.", .reaction = &plain_reaction},
    {"test.succeed_with_changes", foresee_changes, succeed_changed, .args = pretend_spec,
     .doc = "Succeed, and report a change.", .reaction = &pretend_reaction},
    {"test.succeed_without_changes", succeed, .args = pretend_spec,
     .doc = "Succeed, and report no change.", .reaction = &pretend_reaction},
    {0},
};

#include "agent/puppet/resource.h"

#include "agent/system/texts.h"
#include "base/merge.h"

struct value *puppet_given(const struct puppet_turn *turn, const char *parameter) {
    return value_get(turn->step->parameters, parameter);
}

const char *puppet_text(const struct puppet_turn *turn, const char *parameter,
                        const char *fallback) {
    const struct value *value = puppet_given(turn, parameter);
    if (value_is(value, VALUE_BOOL))
        return value->boolean ? "true" : "false";
    return value ? args_as_str(turn->arena, value).data : fallback;
}

bool puppet_says(const struct puppet_turn *turn, const char *parameter, const char *word) {
    const char *text = puppet_text(turn, parameter, NULL);
    return text && strcmp(text, word) == 0;
}

bool puppet_flag(const struct puppet_turn *turn, const char *parameter, bool fallback) {
    return puppet_given(turn, parameter) ? args_as_bool(puppet_given(turn, parameter)) : fallback;
}

static void add_flat(struct value *list, struct value *value) {
    for (size_t i = 0; value_is(value, VALUE_LIST) && i < value->list.len; i++)
        add_flat(list, value->list.items[i]);
    if (value && value->type != VALUE_LIST && value->type != VALUE_NULL)
        value_append(list, value_str(list->list.arena, args_as_str(list->list.arena, value)));
}

struct value *puppet_items(const struct puppet_turn *turn, const char *parameter) {
    struct value *list = value_list(turn->arena);
    add_flat(list, puppet_given(turn, parameter));
    return list;
}

int puppet_check_choice(const struct puppet_turn *turn, const char *parameter,
                        const char *choices) {
    const char *text = puppet_text(turn, parameter, NULL);
    if (!text || texts_have(texts_words(turn->arena, str_of(choices)), text))
        return 0;
    return error_set(turn->err, "%s => %s is not supported; these are: %s", parameter, text,
                     choices);
}

int puppet_check_presence(struct puppet_turn *turn) {
    return puppet_check_choice(turn, "ensure", "present absent");
}

struct value *puppet_arguments(const struct puppet_turn *turn, const char *names) {
    struct value *arguments = value_map(turn->arena);
    for (struct str rest = str_of(names), theirs, ours; str_next_field(&rest, ' ', &theirs);) {
        str_next_field(&theirs, ':', &ours);
        struct value *given = value_find_str(turn->step->parameters, ours);
        if (given)
            value_put(arguments, value_str(turn->arena, theirs.len ? theirs : ours), given);
    }
    return arguments;
}

int puppet_call(struct puppet_turn *turn, const char *state, const char *name,
                const struct value *arguments) {
    struct state_call call = {state_find(str_of(state), turn->err), name, turn->state->id,
                              arguments, .dry_run = turn->dry_run};
    if (!call.def)
        return -1;
    struct state_result result = state_run(turn->state->ctx, &call);
    if (result.verdict == STATE_PENDING && !result.changes->map.len)
        value_set_text(result.changes, "pending", call.name);
    merge_deep(turn->changes, result.changes, false);
    if (result.verdict == STATE_FAILED)
        return error_set(turn->err, "%s", result.comment);
    if (result.changes->map.len)
        state_comment(turn->state, "%s", result.comment);
    return 0;
}

int puppet_do(struct puppet_turn *turn, const struct work *work, const char *subject) {
    if (!work_is_pending(work))
        return 0;
    if (!turn->dry_run && work_do(work, NULL, turn->err) < 0)
        return -1;
    value_set_text(turn->changes, turn->step->type, turn->step->title);
    state_comment(turn->state, "%s %s changed", subject, turn->dry_run ? "would be" : "was");
    return 0;
}

int puppet_later(struct puppet_turn *turn, const char *subject) {
    struct work *work = work_new(turn->state->ctx);
    work_fail(work, "%s", turn->err->text);
    return puppet_do(turn, work, subject);
}

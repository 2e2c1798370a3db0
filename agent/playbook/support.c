#include "agent/playbook/support.h"

#include "agent/fs/tree.h"
#include "agent/state.h"
#include "base/expand.h"

struct value *task_result(const struct task_context *task) {
    struct value *result = value_map(task->ctx->arena);
    value_set_bool(result, "changed", false);
    return result;
}

struct value *task_failed(struct value *result, const char *format, ...) {
    va_list args;
    va_start(args, format);
    value_set_text(result, "msg", arena_vprintf(result->map.arena, format, args));
    va_end(args);
    value_set_bool(result, "failed", true);
    return result;
}

struct value *task_fact(const struct task_context *task, const char *name, struct value *value) {
    struct value *result = task_result(task), *facts = value_map(task->ctx->arena);
    value_set(facts, name, value);
    value_set(result, "ansible_facts", facts);
    return result;
}

void task_diff(const struct task_context *task, struct value *result, const char *header,
               struct value *before, struct value *after) {
    if (!task->diff)
        return;
    struct value *diff = task_keywords(task, "before_header", header, "after_header", header, NULL);
    value_set(diff, "before", before);
    value_set(diff, "after", after);
    struct value *earlier = value_get(result, "diff");
    if (value_is(earlier, VALUE_MAP)) {
        value_set(result, "diff", value_list(task->ctx->arena));
        value_append(value_get(result, "diff"), earlier);
    }
    if (earlier)
        value_append(value_get(result, "diff"), diff);
    else
        value_set(result, "diff", diff);
}

int task_choice(const char *argument, const char *given, const char *choices, struct error *err) {
    struct str rest = str_of(choices), word;
    for (int i = 0; texts_next_word(&rest, &word); i++)
        if (str_is(word, given))
            return i;
    return error_set(err, "%s cannot be '%s'; it is one of: %s", argument, given, choices);
}

const char *task_path(const struct task_context *task, const char *path) {
    struct arena *arena = task->ctx->arena;
    return path ? tree_expand_home(arena, expand_variables(arena, path)) : NULL;
}

struct value *task_keywords(const struct task_context *task, ...) {
    struct value *map = value_map(task->ctx->arena);
    va_list pairs;
    va_start(pairs, task);
    for (const char *key; (key = va_arg(pairs, const char *));) {
        const char *text = va_arg(pairs, const char *);
        if (text)
            value_set_text(map, key, text);
    }
    va_end(pairs);
    return map;
}

int task_state(const struct task_context *task, const char *state, const char *name,
               const struct value *keywords, struct value *result, struct error *err) {
    struct state_call call = {state_find(str_of(state), err), name, name, keywords,
                              .dry_run = task->check};
    if (!call.def)
        return -1;
    struct state_result outcome = state_run(task->ctx, &call);
    if (outcome.verdict == STATE_FAILED)
        return error_set(err, "%s", outcome.comment);
    if (outcome.verdict == STATE_PENDING || value_truthy(outcome.changes))
        task_changed(result);
    return 0;
}

struct value *task_work(const struct task_context *task, const struct work *work,
                        struct value *result, struct error *err) {
    if (work_is_pending(work))
        task_changed(result);
    return task->check ? result : work_finish(work, result, err);
}

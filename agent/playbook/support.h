/* What the modules of this folder share. A `result` is the map that a module returns. */
#pragma once
#include "agent/playbook/task.h"
#include "agent/system/texts.h"
#include "agent/system/work.h"

/* A result that says that nothing changed. */
RETURNS_NONNULL struct value *task_result(const struct task_context *task);
static inline void task_changed(struct value *result) {
    value_set_bool(result, "changed", true);
}
/* Marks a failure that keeps the rest of the result. Returns `result`. */
RETURNS_NONNULL struct value *task_failed(struct value *result, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* Sets the error, and gives NULL. */
#define task_refuse(err, ...) (error_format(err, 0, __VA_ARGS__), NULL)
/* A result that sets one fact. */
RETURNS_NONNULL struct value *task_fact(const struct task_context *task, const char *name,
                                        struct value *value);
/* Adds to the result's diff, if one was asked for. */
void task_diff(const struct task_context *task, struct value *result, const char *header,
               struct value *before, struct value *after);

static inline bool task_is(const char *given, const char *word) {
    return given && strcmp(given, word) == 0;
}
/* Whether an ARG_ANY has a value, for a switch that may also be left alone. */
static inline bool task_given(const struct value *value) {
    return value && value->type != VALUE_NULL;
}
/* The position of `given` among the words of `choices`, or -1. */
int task_choice(const char *argument, const char *given, const char *choices, struct error *err);
/* With "~" and variables filled in. NULL for NULL. */
const char *task_path(const struct task_context *task, const char *path);

/* A map of the pairs that follow, less those whose text is NULL. A NULL key ends them. */
RETURNS_NONNULL ENDS_WITH_NULL struct value *task_keywords(const struct task_context *task, ...);
/* Runs a state, dry under --check, and notes in `result` if it changes anything. */
int task_state(const struct task_context *task, const char *state, const char *name,
               const struct value *keywords, struct value *result, struct error *err);
/* The same for work that has been planned. Returns `result`, or NULL. */
struct value *task_work(const struct task_context *task, const struct work *work,
                        struct value *result, struct error *err);

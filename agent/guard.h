/* The checks that any state can carry: onlyif, unless and creates before it, check_cmd after. */
#pragma once
#include "agent/state.h"

bool guard_is_present(const struct value *arguments);
/* Whether `name` is an argument that guards pass on to their commands, such as `cwd`. */
bool guard_takes(const char *name);

/* Returns 1 if the state should go ahead, -1 on failure, or 0 and sets `*reason`. */
int guard_allows(struct function_context *ctx, const struct value *arguments, const char **reason,
                 struct value *warnings, struct error *err);
/* Lets `commands` decide the verdict in place of the state. */
void guard_check_after(struct function_context *ctx, struct value *commands,
                       struct state_result *result);

/* Slots: arguments that are worked out when their state's turn comes, and not when the SLS is
 * rendered. One reads `__slot__:salt:module.function(a, key='b').member ~ suffix`. */
#pragma once
#include "agent/function.h"

/* Returns `value` with each slot in it replaced by its result, or NULL. Changes nothing in place:
 * containers that hold a slot are copied. */
struct value *slots_fill(struct function_context *ctx, struct value *value, struct error *err);
/* The name of the function that `value` calls. Empty if it is no slot. */
struct str slots_function(const struct value *value);

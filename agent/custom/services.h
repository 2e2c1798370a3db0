/* What a custom module may ask of the agent while it works on a request. */
#pragma once
#include "agent/function.h"

/* Returns the reply: a map with `return`, or with `error`. */
RETURNS_NONNULL struct value *services_answer(struct function_context *ctx,
                                              const struct value *request);

/* Carries out a catalog, with the runner and the states that SLS files use. */
#pragma once
#include "agent/runner.h"
#include "render/puppet/compile.h"

/* The types that can be applied. Ends with a zeroed row. */
RETURNS_NONNULL const struct puppet_native *puppet_natives(struct arena *arena);
/* Fails, before anything has changed, on a cycle or on a resource that makes no sense. */
int puppet_apply(struct function_context *ctx, const struct value *catalog,
                 const struct value *module_path, bool dry_run, struct runner_report *report,
                 struct error *err);

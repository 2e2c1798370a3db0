/* What modules remember for the length of one job, such as the list of installed packages. */
#pragma once
#include "agent/function.h"

/* The `size` bytes that belong to `key`, zeroed on first use, in the job's arena. The key is the
 * address of any static object of the module's own:
 *
 *     static const char key;
 *     struct package_cache *cache = job_data(ctx, &key, sizeof *cache); */
RETURNS_NONNULL void *job_data(struct function_context *ctx, const void *key, size_t size);

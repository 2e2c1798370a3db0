/* One state run at a time on a machine. The kernel holds the lock, so a run that is killed leaves
 * nothing stale. A run may start another inside itself. */
#pragma once
#include "agent/function.h"

/* Returns 1 with the lock taken, or -1. If another run has it, waits if `queue` is set, and else
 * returns 0 with `err` describing that run. */
int run_lock_take(struct function_context *ctx, const char *function, bool queue,
                  struct error *err);
void run_lock_release(struct function_context *ctx);
/* Returns 1 if another job holds the lock, with `err` describing it; else 0, or -1. */
int run_lock_is_taken(struct function_context *ctx, struct error *err);

/* The record of this machine's last state run, whoever started it. The run writes it to the cache,
 * and the agent sends it to its masters, for `mangrove report`. docs/local-api.md has its keys. */
#pragma once
#include "agent/function.h"
#include "base/buf.h"

enum {
    LAST_RUN_MAX_BYTES = 64 << 10
};

/* What a front end says of a run that has just ended. */
struct last_run {
    const char *function;
    struct arg_texts mods;
    bool test;
    int64_t duration_ms;
    const struct value *results;  /* As runner_run gives them, or NULL if nothing ran. */
    const struct value *problems; /* A list of the reasons why nothing ran, or NULL. */
};

/* Stores the record and tells the agent. A failure is only logged, as the run has had its effects.
 */
void last_run_record(struct function_context *ctx, const struct last_run *run);
/* The same for a packed record that was made on the machine which the agent stands for. */
void last_run_keep(struct function_context *ctx, struct str record);
/* Appends the packed record, and returns its end by this machine's clock, in microseconds. 0 if
 * there is none. */
int64_t last_run_read(const char *cachedir, struct buf *record);

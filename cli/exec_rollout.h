/* The options with which `salt` plans a rollout, and the choice of agents for running a job again.
 */
#pragma once
#include "cli/command.h"

struct rollout_options {
    const char *batch, *safe_size, *canary, *max_fail; /* Counts or percentages. */
    struct option_number subset, safe_limit, per_relay, relay_tier;
    struct option_number wait_ms, stall_ms, queue_ms;
    bool failhard;
};

/* Rows for the options of a command, whose struct `owner` has these as its member `rollout`. */
#define ROLLOUT_OPTIONS(owner)                                                                     \
    OPTION(0, "subset", OPTION_INT, owner, rollout.subset, "N",                                    \
           "Run on N of the matches, drawn at random from those that are up."),                    \
        OPTION('b', "batch", OPTION_TEXT, owner, rollout.batch, "N",                               \
               "Run on N agents at a time, or on N%, counted over the whole tree.",                \
               .alias = "batch-size"),                                                             \
        OPTION(0, "batch-safe-limit", OPTION_INT, owner, rollout.safe_limit, "N",                  \
               "Without --batch: run in batches if there are N targets or more."),                 \
        OPTION(0, "batch-safe-size", OPTION_TEXT, owner, rollout.safe_size, "N",                   \
               "The size of those batches. The default is 8."),                                    \
        OPTION(0, "per-relay", OPTION_INT, owner, rollout.per_relay, "N",                          \
               "Run on N agents at a time behind each of this master's relays."),                  \
        OPTION(0, "relay-tier", OPTION_INT, owner, rollout.relay_tier, "N",                        \
               "Apply --per-relay to the relays N tiers below this master. The default is 1."),    \
        OPTION(0, "canary", OPTION_TEXT, owner, rollout.canary, "N",                               \
               "Run on N agents first, or on N%, and go on only if they all succeed."),            \
        OPTION(0, "batch-wait", OPTION_SECONDS, owner, rollout.wait_ms, "TIME",                    \
               "After each run, leave its place empty for this long: 30, 5m or 1h."),              \
        OPTION(0, "max-fail", OPTION_TEXT, owner, rollout.max_fail, "N",                           \
               "Stop a rollout once more than N agents have failed, or more than N%."),            \
        OPTION(0, "failhard", OPTION_FLAG, owner, rollout.failhard, NULL,                          \
               "Stop it at the first failure."),                                                   \
        OPTION(0, "max-stall", OPTION_SECONDS, owner, rollout.stall_ms, "TIME",                    \
               "Stop it once agents that started and went silent have held it up for this "        \
               "long. The default is 15m."),                                                       \
        OPTION(0, "queue", OPTION_SECONDS, owner, rollout.queue_ms, "TIME",                        \
               "Let agents that are offline start the job if they connect within this time.")

/* Sets the request's fields for the options that were given, in place of any that it has. */
int rollout_options_apply(struct cli *cli, const struct rollout_options *options,
                          struct value *request);

/* A `publish` request for the call and the plan of a stored job, aimed at a list of its targets.
 * `only` is "failed", "missed", or NULL for both. The list may be empty. NULL on failure. */
struct value *rerun_request(struct cli *cli, const char *jid, const char *only);

/* A deterministic simulator. One seed gives a mesh of real cores on a virtual clock, a storm of
 * jobs and faults, time to recover, and then jobs in fair weather. Throughout, it checks that each
 * target is accounted for, that a job runs at most once and its result is never lost, that a
 * rollout keeps to its plan, that a job travels only toward its targets, and that rosters come to
 * match the truth. */
#pragma once
#include "base/error.h"
#include "proto/journal.h"

/* Runs add to this. */
struct sim_totals {
    uint64_t events, jobs, runs, restarts, replays;
    uint64_t stopped_rollouts, queued_runs;
    uint64_t stored[JOURNAL_INTERRUPTED + 1]; /* Journal entries of each kind. */
    uint64_t digest;                          /* Of when each event happened. */
};

/* Fails with the first promise that was broken. `verbose` prints all that happens. */
int sim_run(uint64_t seed, bool verbose, struct sim_totals *totals, struct error *err);

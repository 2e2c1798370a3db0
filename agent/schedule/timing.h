/* When a scheduled job is due. The clocks and the randomness are passed in.
 *
 * An interval follows the monotonic clock, so no change to the wall clock touches it. A calendar
 * follows the wall clock: what a step forward skips runs once, and what a step back repeats does
 * not run again. A step of over three hours is a correction, after which the calendar starts
 * afresh. */
#pragma once
#include "agent/schedule/entry.h"
#include "base/rng.h"

struct clocks {
    int64_t monotonic_ms, wall_ms;
};

struct timing {
    int64_t beat_ms;  /* The next run before its splay, on the entry's own clock; or TIME_NEVER. */
    int64_t splay_ms; /* Drawn for that run. */
    int64_t start_ms; /* The run for `run_on_start`, on the monotonic clock; or TIME_NEVER. */
    int64_t gap_ms;   /* The wall clock less the monotonic one, when the beat was set. */
};

struct timing timing_begin(const struct entry *entry, struct clocks now, struct rng *rng);
/* Whether to run now. Moves past all that is due, so that missed runs never pile up. */
bool timing_take(struct timing *timing, const struct entry *entry, struct clocks now,
                 struct rng *rng);
/* The wall time at which to call timing_take, unless the clock is set first; or TIME_NEVER. */
int64_t timing_wake_ms(const struct timing *timing, const struct entry *entry, struct clocks now);
/* The first instant from `from` on, by the entry's rhythm, that its windows allow. TIME_NEVER if
 * there is none, or none soon. */
int64_t timing_first_allowed(const struct entry *entry, int64_t from);
/* The instant by which two more runs will have started, if one ends at `ended`; or TIME_NEVER. */
int64_t timing_second_run(const struct entry *entry, int64_t ended);

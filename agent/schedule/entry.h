/* One job of a schedule, read from its map and checked. */
#pragma once
#include "agent/args.h"
#include "agent/schedule/cron.h"
#include "agent/schedule/moment.h"

/* The keys of a job's map. */
struct entry_keys {
    const char *function, *cron, *once_fmt;
    struct value *args, *kwargs, *when, *once, *splay, *range, *skip_during_range, *after, *until;
    struct value *metadata;
    double seconds, minutes, hours, days;
    int64_t maxrunning;
    bool enabled, run_on_start, return_job;
};

extern const struct arg_spec entry_spec[];

/* The times from `start` to `end`, of which one may be absent; or all the others. */
struct window {
    const struct moment *start, *end;
    bool inverted;
};

/* It has an interval, or a cron, or moments; or none, if it runs only at the start or on demand. */
struct entry {
    const struct entry_keys *keys;
    int64_t interval_ms;
    const struct cron *cron;
    struct moment *moments;
    size_t moment_count;
    int64_t splay_min_ms, splay_max_ms;
    struct window windows[4]; /* It runs only inside all of these. */
    size_t window_count;
};

/* The entry lives in `arena`, and borrows from `job`. Unknown keys add to the list `warnings`. */
struct entry *entry_parse(struct arena *arena, const struct value *job, struct value *warnings,
                          struct error *err);
bool entry_allows(const struct entry *entry, int64_t instant);
/* The first instant after `after` that its cron or moments name, or TIME_NEVER. */
int64_t entry_next_on_calendar(const struct entry *entry, int64_t after);

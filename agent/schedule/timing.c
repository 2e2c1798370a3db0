#include "agent/schedule/timing.h"

#include <sys/param.h>

enum {
    CORRECTION_MS = 3 * HOUR_S * 1000,
    SEARCH_STEPS = 1000,
};

static int64_t draw_splay(const struct entry *entry, struct rng *rng) {
    return entry->splay_min_ms +
           (int64_t)rng_below(rng, (uint64_t)(entry->splay_max_ms - entry->splay_min_ms) + 1);
}

static int64_t own_clock(const struct entry *entry, struct clocks now) {
    return entry->interval_ms ? now.monotonic_ms : now.wall_ms;
}

/* An interval keeps to its first beat, so that neither splay nor a late wake makes it drift. */
static void set_beat(struct timing *timing, const struct entry *entry, struct clocks now,
                     struct rng *rng) {
    if (entry->interval_ms) {
        int64_t passed = (now.monotonic_ms - timing->beat_ms) / entry->interval_ms;
        timing->beat_ms += (passed + 1) * entry->interval_ms;
    } else {
        int64_t next = entry_next_on_calendar(entry, now.wall_ms / 1000);
        timing->beat_ms = next == TIME_NEVER ? TIME_NEVER : next * 1000;
    }
    timing->splay_ms = draw_splay(entry, rng);
    timing->gap_ms = now.wall_ms - now.monotonic_ms;
}

struct timing timing_begin(const struct entry *entry, struct clocks now, struct rng *rng) {
    struct timing timing = {.beat_ms = now.monotonic_ms, .start_ms = TIME_NEVER};
    if (entry->keys->run_on_start)
        timing.start_ms = now.monotonic_ms + draw_splay(entry, rng);
    set_beat(&timing, entry, now, rng);
    return timing;
}

bool timing_take(struct timing *timing, const struct entry *entry, struct clocks now,
                 struct rng *rng) {
    bool starts = now.monotonic_ms >= timing->start_ms;
    if (starts)
        timing->start_ms = TIME_NEVER;
    int64_t step_ms = now.wall_ms - now.monotonic_ms - timing->gap_ms;
    if (!entry->interval_ms && (step_ms > CORRECTION_MS || step_ms < -CORRECTION_MS))
        set_beat(timing, entry, now, rng);
    bool beats = own_clock(entry, now) - timing->splay_ms >= timing->beat_ms;
    if (beats)
        set_beat(timing, entry, now, rng);
    return (starts || beats) && entry_allows(entry, now.wall_ms / 1000);
}

int64_t timing_wake_ms(const struct timing *timing, const struct entry *entry, struct clocks now) {
    int64_t start_ms = timing->start_ms, beat_ms = timing->beat_ms;
    if (start_ms != TIME_NEVER)
        start_ms += now.wall_ms - now.monotonic_ms;
    if (beat_ms != TIME_NEVER)
        beat_ms += timing->splay_ms + now.wall_ms - own_clock(entry, now);
    return MIN(start_ms, beat_ms);
}

static int64_t following(const struct entry *entry, int64_t instant) {
    if (instant == TIME_NEVER)
        return TIME_NEVER;
    return entry->interval_ms ? instant + (entry->interval_ms + 999) / 1000
                              : entry_next_on_calendar(entry, instant);
}

/* Whether a run is allowed changes only at a window's edge, or at midnight. */
static int64_t next_edge(const struct entry *entry, int64_t after) {
    int64_t edge = moment_next(&(struct moment){.period = DAY_S}, after);
    for (size_t i = 0; i < 2 * entry->window_count; i++) {
        const struct moment *moment =
            i % 2 ? entry->windows[i / 2].end : entry->windows[i / 2].start;
        int64_t next = moment ? moment_next(moment, after - 1) : TIME_NEVER;
        edge = MIN(edge, next);
    }
    return edge;
}

int64_t timing_first_allowed(const struct entry *entry, int64_t from) {
    for (int steps = 0; steps < SEARCH_STEPS && from != TIME_NEVER; steps++) {
        if (entry_allows(entry, from))
            return from;
        int64_t edge = next_edge(entry, from), before = MAX(edge - 1, from);
        if (entry->interval_ms)
            before -= (before - from) % (following(entry, from) - from);
        from = following(entry, before);
    }
    return TIME_NEVER;
}

int64_t timing_second_run(const struct entry *entry, int64_t ended) {
    for (int runs = 0; runs < 2 && ended != TIME_NEVER; runs++) {
        ended = timing_first_allowed(entry, following(entry, ended));
        ended += ended == TIME_NEVER ? 0 : entry->splay_max_ms / 1000;
    }
    return ended;
}

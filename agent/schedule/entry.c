#include "agent/schedule/entry.h"

#include <sys/param.h>

#define SPAN_MAX_S (100.0 * 366 * DAY_S)
#define INTERVAL_MIN_S 0.1

#define KEY(name, kind, ...) ARG(struct entry_keys, name, kind, __VA_ARGS__)
const struct arg_spec entry_spec[] = {
    KEY(function, ARG_TEXT, "What to run.", .required = true),
    KEY(args, ARG_LIST, "Its arguments.", .alias = "job_args"),
    KEY(kwargs, ARG_MAP, "Its keywords.", .alias = "job_kwargs"),
    KEY(seconds, ARG_FLOAT, "Run at this interval. The four units add up."),
    KEY(minutes, ARG_FLOAT, "Likewise."),
    KEY(hours, ARG_FLOAT, "Likewise."),
    KEY(days, ARG_FLOAT, "Likewise."),
    KEY(cron, ARG_TEXT, "Run when this cron expression matches."),
    KEY(when, ARG_LIST, "Run at these times: daily, weekly or on a date."),
    KEY(once, ARG_ANY, "Run at this date and time."),
    KEY(once_fmt, ARG_TEXT, "The strptime format of `once`."),
    KEY(splay, ARG_ANY, "Delay each run at random: up to so many seconds, or {start, end}."),
    KEY(range, ARG_MAP, "Run only from `start` to `end`; with `invert`, only outside."),
    KEY(skip_during_range, ARG_MAP, "Do not run from `start` to `end`."),
    KEY(after, ARG_ANY, "Do not run before this time."),
    KEY(until, ARG_ANY, "Do not run after this time."),
    KEY(maxrunning, ARG_INT, "Skip a run while this many are under way.", .fallback = "1"),
    KEY(enabled, ARG_BOOL, "Whether it runs.", .fallback = "True"),
    KEY(run_on_start, ARG_BOOL, "Also run when the daemon starts, or first gets the job."),
    KEY(return_job, ARG_BOOL, "Send its results to the masters.", .fallback = "True"),
    KEY(metadata, ARG_ANY, "Kept with each result."),
    ARG_IGNORE("name"),
    ARG_IGNORE("jid_include"),
    ARG_IGNORE("saved"),
    ARG_REFUSE("dry_run"),
    ARG_REFUSE("run_after_skip_range"),
    ARG_REFUSE("run_explicit"),
    ARG_REFUSE("skip_explicit"),
    {0},
};

static bool is_given(const struct value *value) {
    return value && value->type != VALUE_NULL;
}

static int read_interval(struct entry *entry, struct error *err) {
    const struct entry_keys *keys = entry->keys;
    double seconds = keys->seconds + 60 * keys->minutes + HOUR_S * keys->hours + DAY_S * keys->days;
    if (seconds != 0 && (seconds < INTERVAL_MIN_S || seconds > SPAN_MAX_S))
        return error_set(err, "the interval must be from %g seconds to 100 years", INTERVAL_MIN_S);
    entry->interval_ms = (int64_t)(seconds * 1000);
    return 0;
}

static int read_calendar(struct arena *arena, struct entry *entry, struct error *err) {
    const struct entry_keys *keys = entry->keys;
    if ((entry->interval_ms > 0) + !!keys->cron + !!keys->when + is_given(keys->once) > 1)
        return error_set(err, "give only one of an interval, cron, when and once");
    if (keys->cron) {
        struct cron *cron = arena_alloc(arena, sizeof *cron);
        entry->cron = cron;
        return cron_parse(str_of(keys->cron), cron, err) < 0 ? error_wrap(err, "cron") : 0;
    }
    entry->moment_count = keys->when ? keys->when->list.len : is_given(keys->once);
    entry->moments = arena_array(arena, entry->moment_count, sizeof *entry->moments);
    for (size_t i = 0; keys->when && i < entry->moment_count; i++)
        if (moment_parse(keys->when->list.items[i], NULL, &entry->moments[i], err) < 0)
            return error_wrap(err, "when");
    if (!is_given(keys->once))
        return 0;
    if (moment_parse(keys->once, keys->once_fmt, entry->moments, err) < 0)
        return error_wrap(err, "once");
    return entry->moments->period ? error_set(err, "once: it needs a date") : 0;
}

static int read_splay(struct arena *arena, struct entry *entry, struct error *err) {
    struct splay {
        double start, end;
    };
    static const struct arg_spec spec[] = {
        ARG(struct splay, start, ARG_FLOAT, ""),
        ARG(struct splay, end, ARG_FLOAT, "", .required = true),
        {0},
    };
    struct value *given = entry->keys->splay;
    if (!value_truthy(given))
        return 0;
    if (given->type != VALUE_MAP)
        value_set(given = value_map(arena), "end", entry->keys->splay);
    const struct splay *splay = args_bind(arena, spec, NULL, given, NULL, err);
    if (!splay)
        return error_wrap(err, "splay");
    if (splay->start < 0 || splay->end < splay->start || splay->end > SPAN_MAX_S)
        return error_set(err, "splay: it is from 0 seconds to 100 years, with start before end");
    entry->splay_min_ms = (int64_t)(splay->start * 1000);
    entry->splay_max_ms = (int64_t)(splay->end * 1000);
    return 0;
}

static int read_edge(struct arena *arena, const struct value *text, const struct moment **edge,
                     struct error *err) {
    struct moment *moment = arena_alloc(arena, sizeof *moment);
    *edge = moment;
    return moment_parse(text, NULL, moment, err);
}

static int read_range(struct arena *arena, struct entry *entry, const struct value *range,
                      bool inverted, struct error *err) {
    struct window *window = &entry->windows[entry->window_count++];
    const struct value *invert = value_get(range, "invert");
    window->inverted = inverted || (invert && args_as_bool(invert));
    if (read_edge(arena, value_get(range, "start"), &window->start, err) < 0)
        return error_wrap(err, "start");
    if (read_edge(arena, value_get(range, "end"), &window->end, err) < 0)
        return error_wrap(err, "end");
    if (window->start->period != window->end->period)
        return error_set(err, "start and end must both have a date, or a weekday, or neither");
    if (!window->start->period && window->end->at < window->start->at)
        return error_set(err, "it ends before it starts");
    return 0;
}

static int read_windows(struct arena *arena, struct entry *entry, struct error *err) {
    const struct entry_keys *keys = entry->keys;
    if (keys->range && read_range(arena, entry, keys->range, false, err) < 0)
        return error_wrap(err, "range");
    if (keys->skip_during_range && read_range(arena, entry, keys->skip_during_range, true, err) < 0)
        return error_wrap(err, "skip_during_range");
    if (is_given(keys->after) &&
        read_edge(arena, keys->after, &entry->windows[entry->window_count++].start, err) < 0)
        return error_wrap(err, "after");
    if (is_given(keys->until) &&
        read_edge(arena, keys->until, &entry->windows[entry->window_count++].end, err) < 0)
        return error_wrap(err, "until");
    return 0;
}

/* Salt leaves its own notes in the jobs that it saves, under keys that start with an underscore. */
static const struct value *without_notes(struct arena *arena, const struct value *job) {
    struct value *kept = value_map(arena);
    for (size_t i = 0; i < job->map.len; i++) {
        struct value_entry member = job->map.entries[i];
        if (member.key->type != VALUE_STR || member.key->str.data[0] != '_')
            value_put(kept, member.key, member.value);
    }
    return kept;
}

struct entry *entry_parse(struct arena *arena, const struct value *job, struct value *warnings,
                          struct error *err) {
    if (job->type != VALUE_MAP) {
        error_set(err, "a job is a map, not %s", value_type_name(job));
        return NULL;
    }
    struct entry *entry = arena_alloc(arena, sizeof *entry);
    entry->keys = args_bind(arena, entry_spec, NULL, without_notes(arena, job), warnings, err);
    if (!entry->keys || read_interval(entry, err) < 0 || read_calendar(arena, entry, err) < 0 ||
        read_splay(arena, entry, err) < 0 || read_windows(arena, entry, err) < 0)
        return NULL;
    if (entry->keys->maxrunning >= 1)
        return entry;
    error_set(err, "maxrunning must be at least 1");
    return NULL;
}

/* A daily or weekly window that ends before it starts runs on into the next day or week. */
static bool is_inside(const struct window *window, int64_t instant) {
    bool begun = !window->start || moment_compare(window->start, instant) >= 0;
    bool ended = window->end && moment_compare(window->end, instant) > 0;
    bool wraps = window->start && window->end && window->end->at < window->start->at;
    return wraps ? begun || !ended : begun && !ended;
}

bool entry_allows(const struct entry *entry, int64_t instant) {
    for (size_t i = 0; i < entry->window_count; i++)
        if (is_inside(&entry->windows[i], instant) == entry->windows[i].inverted)
            return false;
    return true;
}

int64_t entry_next_on_calendar(const struct entry *entry, int64_t after) {
    int64_t next = entry->cron ? cron_next(entry->cron, after) : TIME_NEVER;
    for (size_t i = 0; i < entry->moment_count; i++) {
        int64_t one = moment_next(&entry->moments[i], after);
        next = MIN(next, one);
    }
    return next;
}

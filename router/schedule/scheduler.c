#include "router/schedule/scheduler.h"

#include "agent/schedule/agenda.h"
#include "agent/schedule/timing.h"
#include "base/clock.h"
#include "base/table.h"
#include "router/timer.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum {
    NO_TIMER_RETRY_MS = 1000
};

struct job {
    TAILQ_ENTRY(job) in_list;
    struct arena *arena; /* Holds the job itself too. */
    struct str name;
    const struct value *map;   /* With what the schedule says for all laid in. */
    const struct entry *entry; /* NULL if the map is faulty. */
    const char *problem;
    struct timing timing;
};

TAILQ_HEAD(job_list, job);

struct scheduler {
    struct scheduler_host host;
    struct job_list jobs;
    struct table by_name;
    struct rng rng;
    struct event *soon, *alarm; /* The second reads the kernel's timer, if there is one yet. */
};

static struct str name_of(const void *job) {
    return ((const struct job *)job)->name;
}

static struct clocks read_clocks(void) {
    return (struct clocks){clock_monotonic_ms(), clock_wall_us() / 1000};
}

static bool is_active(const struct job *job) {
    return job->entry && job->entry->keys->enabled;
}

struct value *scheduler_call(struct arena *arena, const char *name, const struct entry_keys *keys) {
    struct value *call = value_map(arena);
    value_set_text(call, "fun", keys->function);
    value_set(call, "arg", keys->args ?: value_list(arena));
    value_set(call, "kwarg", keys->kwargs ?: value_map(arena));
    value_set(call, "user", value_printf(arena, SCHEDULE_USER "%s", name));
    value_set_text(call, "schedule", name);
    value_set_bool(call, "return_job", keys->return_job);
    if (keys->metadata)
        value_set(call, "metadata", keys->metadata);
    return call;
}

static int start(struct scheduler *scheduler, const struct job *job, struct error *err) {
    const struct scheduler_host *host = &scheduler->host;
    if (!job->entry)
        return error_set(err, "%s", job->problem);
    if (host->count_running(host->data, job->name.data) >= job->entry->keys->maxrunning)
        return error_set_code(err, EBUSY, "it is still running (maxrunning)");
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    return host->start(host->data, job->name.data,
                       scheduler_call(arena, job->name.data, job->entry->keys), err);
}

int scheduler_run(struct scheduler *scheduler, const char *name, struct error *err) {
    const struct job *job = table_find(&scheduler->by_name, str_of(name));
    if (!job)
        return error_set(err, "no job is named '%.64s'", name);
    return start(scheduler, job, err) < 0 ? error_wrap(err, "starting the job %s", name) : 0;
}

static void on_due(TIMER_PARAMS);

/* Setting the timer also clears what it had to say. TIME_NEVER still hears of a change of clock,
 * which may bring a date back. */
static int set_alarm(struct scheduler *scheduler, int64_t wall_ms) {
    if (!scheduler->alarm) {
        int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
        if (fd < 0)
            return -1;
        scheduler->alarm =
            event_new(event_get_base(scheduler->soon), fd, EV_READ, on_due, scheduler);
    }
    wall_ms = MAX(wall_ms, 1);
    struct itimerspec when = {.it_value = {wall_ms / 1000, wall_ms % 1000 * 1000000}};
    if (timerfd_settime(event_get_fd(scheduler->alarm), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                        &when, NULL) < 0)
        return -1;
    return event_add(scheduler->alarm, NULL);
}

static void on_due(TIMER_PARAMS) {
    struct scheduler *scheduler = data;
    struct clocks now = read_clocks();
    int64_t wake_ms = TIME_NEVER;
    struct error err;
    struct job *job;
    tzset();
    TAILQ_FOREACH (job, &scheduler->jobs, in_list) {
        if (!is_active(job))
            continue;
        if (timing_take(&job->timing, job->entry, now, &scheduler->rng) &&
            start(scheduler, job, &err) < 0)
            log_write(err.code == EBUSY ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR,
                      "skipping a run of the scheduled job %s: %s", job->name.data, err.text);
        int64_t due_ms = timing_wake_ms(&job->timing, job->entry, now);
        wake_ms = MIN(wake_ms, due_ms);
    }
    /* ECANCELED says that the clock has been set since the timer last was, perhaps just now. */
    if (!TAILQ_EMPTY(&scheduler->jobs) && set_alarm(scheduler, wake_ms) < 0)
        timer_start(scheduler->soon, errno == ECANCELED ? 0 : NO_TIMER_RETRY_MS);
}

static struct value *effective_map(struct arena *arena, const struct value *schedule,
                                   const struct value *given) {
    struct value *map = value_copy(arena, given);
    const struct value *enabled = value_get(schedule, "enabled");
    const struct value *skip = value_get(schedule, "skip_during_range");
    if (map->type == VALUE_MAP && enabled && !args_as_bool(enabled))
        value_set_bool(map, "enabled", false);
    if (map->type == VALUE_MAP && skip && !value_get(map, "skip_during_range"))
        value_set(map, "skip_during_range", value_copy(arena, skip));
    return map;
}

static void read_job(struct scheduler *scheduler, struct job *job, const struct job *earlier) {
    struct error err;
    struct value *warnings = value_list(job->arena);
    tzset();
    job->entry = entry_parse(job->arena, job->map, warnings, &err);
    for (size_t i = 0; i < warnings->list.len; i++)
        log_warning("the scheduled job %s: %s", job->name.data, warnings->list.items[i]->str.data);
    if (!job->entry) {
        job->problem = arena_printf(job->arena, "%s", err.text);
        log_error("the scheduled job %s will not run: %s", job->name.data, err.text);
        return;
    }
    job->timing = timing_begin(job->entry, read_clocks(), &scheduler->rng);
    if (earlier && earlier->entry) /* A change is no new start. */
        job->timing.start_ms = earlier->timing.start_ms;
}

static void keep_job(struct scheduler *scheduler, struct job_list *before,
                     const struct value *schedule, struct value_entry given) {
    struct arena *arena = arena_new();
    struct job *job = arena_alloc(arena, sizeof *job);
    *job = (struct job){.arena = arena,
                        .name = arena_str(arena, given.key->str),
                        .map = effective_map(arena, schedule, given.value)};
    struct job *earlier = table_find(&scheduler->by_name, job->name);
    if (earlier && value_equal(earlier->map, job->map)) {
        arena_free(arena);
        job = earlier;
        TAILQ_REMOVE(before, job, in_list);
    } else {
        read_job(scheduler, job, earlier);
    }
    TAILQ_INSERT_TAIL(&scheduler->jobs, job, in_list);
}

static void free_jobs(struct job_list *jobs) {
    for (struct job *job = TAILQ_FIRST(jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, in_list);
        arena_free(job->arena);
    }
}

void scheduler_set(struct scheduler *scheduler, const struct value *schedule) {
    struct job_list before = TAILQ_HEAD_INITIALIZER(before);
    TAILQ_CONCAT(&before, &scheduler->jobs, in_list);
    for (size_t i = 0, count = 0; value_is(schedule, VALUE_MAP) && i < schedule->map.len; i++) {
        struct value_entry given = schedule->map.entries[i];
        if (given.key->type != VALUE_STR || given.key->str.len > AGENDA_NAME_MAX_BYTES)
            log_error("a scheduled job's name must be a string of at most %d bytes",
                      AGENDA_NAME_MAX_BYTES);
        else if (agenda_is_job(given.key) && ++count <= AGENDA_MAX_JOBS)
            keep_job(scheduler, &before, schedule, given);
        else if (agenda_is_job(given.key))
            log_error("the scheduled job %s will not run: a schedule has at most %d jobs",
                      given.key->str.data, AGENDA_MAX_JOBS);
    }
    free_jobs(&before);
    table_free(&scheduler->by_name);
    struct job *job;
    TAILQ_FOREACH (job, &scheduler->jobs, in_list)
        table_add(&scheduler->by_name, job);
    if (scheduler->alarm || !TAILQ_EMPTY(&scheduler->jobs))
        timer_start(scheduler->soon, 0);
}

static void describe_next(struct value *status, const struct job *job, struct clocks now) {
    int64_t wake_ms = timing_wake_ms(&job->timing, job->entry, now);
    int64_t next =
        wake_ms == TIME_NEVER ? TIME_NEVER : timing_first_allowed(job->entry, wake_ms / 1000);
    char text[64];
    struct tm parts;
    if (next != TIME_NEVER && localtime_r(&(time_t){next}, &parts) &&
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts))
        value_set_text(status, "next_fire_time", text);
}

struct value *scheduler_status(const struct scheduler *scheduler, struct arena *arena) {
    struct value *all = value_map(arena);
    const struct job *job;
    TAILQ_FOREACH (job, &scheduler->jobs, in_list) {
        struct value *status = value_map(arena);
        if (job->problem)
            value_set_text(status, "problem", job->problem);
        if (is_active(job))
            describe_next(status, job, read_clocks());
        value_set(all, job->name.data, status);
    }
    return all;
}

static bool runs_states(const char *function) {
    static const char *const names[] = {"apply", "highstate", "sls", "sls_id", "top", "test"};
    for (size_t i = 0; str_starts_with(str_of(function), STR("state.")) && i < COUNT_OF(names); i++)
        if (strcmp(function + strlen("state."), names[i]) == 0)
            return true;
    return false;
}

int64_t scheduler_state_deadline(const struct scheduler *scheduler, int64_t ended) {
    int64_t deadline = TIME_NEVER;
    const struct job *job;
    TAILQ_FOREACH (job, &scheduler->jobs, in_list) {
        bool counts = is_active(job) && runs_states(job->entry->keys->function);
        int64_t second = counts ? timing_second_run(job->entry, ended) : TIME_NEVER;
        deadline = MIN(deadline, second);
    }
    return deadline;
}

struct scheduler *scheduler_new(struct event_base *base, struct scheduler_host host) {
    struct scheduler *scheduler = xmalloc(sizeof *scheduler);
    *scheduler = (struct scheduler){host, .by_name.key_of = name_of,
                                    .soon = evtimer_new(base, on_due, scheduler)};
    TAILQ_INIT(&scheduler->jobs);
    randombytes_buf(&scheduler->rng, sizeof scheduler->rng);
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler) {
    if (!scheduler)
        return;
    if (scheduler->alarm) {
        int fd = event_get_fd(scheduler->alarm);
        event_free(scheduler->alarm);
        close(fd);
    }
    event_free(scheduler->soon);
    free_jobs(&scheduler->jobs);
    table_free(&scheduler->by_name);
    free(scheduler);
}

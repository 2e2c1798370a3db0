#include "router/schedule/routine.h"

#include "agent/last_run.h"
#include "agent/schedule/agenda.h"
#include "base/file.h"
#include "base/merge.h"
#include "conf/files.h"
#include "router/schedule/miner.h"
#include "router/schedule/reporter.h"
#include "router/schedule/scheduler.h"
#include "router/timer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    OVERDUE_GRACE_S = 60,
    FIRST_RETRY_MS = 30 * 1000,
    MAX_RETRY_MS = 3600 * 1000,
};

/* A schedule, in an arena of its own. */
struct layer {
    struct arena *arena;
    const struct value *jobs;
};

struct routine {
    const struct conf *conf;
    struct routine_host host;
    struct pump *pump;
    struct logbook *logbook;
    struct reporter *reporter;
    struct scheduler *scheduler;
    struct miner *miner;
    struct layer opts, pillar;
    struct event *reached; /* There is somewhere to get states and pillar from. */
    struct ask *ask;
    int64_t retry_ms;
    bool has_started, has_pillar;
};

static void set_layer(struct layer *layer, const struct value *jobs) {
    struct arena *arena = arena_new();
    layer->jobs = value_is(jobs, VALUE_MAP) ? value_copy(arena, jobs) : value_map(arena);
    arena_free(layer->arena);
    layer->arena = arena;
}

void routine_check_last_run(struct routine *routine) {
    CLEANUP(buf_free) struct buf record = {0};
    int64_t ended_us = last_run_read(routine->conf->cachedir, &record), ended = ended_us / 1000000;
    if (!ended_us)
        return;
    int64_t deadline = scheduler_state_deadline(routine->scheduler, ended);
    reporter_set_last_run(routine->reporter, ended_us, buf_str(&record),
                          deadline == TIME_NEVER ? 0 : deadline - ended + OVERDUE_GRACE_S);
}

static void apply_layers(struct routine *routine) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *all = value_map(arena);
    merge_shallow(all, routine->pillar.jobs);
    merge_shallow(all, routine->opts.jobs);
    scheduler_set(routine->scheduler, all);
    routine_check_last_run(routine);
}

static int load_config(struct routine *routine, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *jobs = agenda_load(arena, routine->conf, err);
    if (!jobs)
        return error_wrap(err, "reading the schedule");
    set_layer(&routine->opts, jobs);
    apply_layers(routine);
    return 0;
}

/* Pillar's schedule is kept on disk, so that it outlasts a restart while the masters are away. */
static char *cache_path_new(const struct routine *routine) {
    return xasprintf("%s/mangrove-pillar-schedule", routine->conf->cachedir);
}

static const struct value *read_cache(const struct routine *routine, struct arena *arena) {
    struct error ignored;
    CLEANUP(freep) char *path = cache_path_new(routine);
    CLEANUP(buf_free) struct buf packed = {0};
    return file_read(path, CONF_MAX_FILE_BYTES, &packed, &ignored) < 0
               ? NULL
               : unpack_value(arena, buf_str(&packed), &ignored);
}

static void take_pillar(struct routine *routine, const struct value *jobs) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    if (value_truthy(jobs) && jobs->type != VALUE_MAP)
        log_error("pillar's schedule must be a map, not %s", value_type_name(jobs));
    set_layer(&routine->pillar, jobs);
    routine->has_pillar = true;
    ask_cancel(routine->ask); /* Its answer may be older. */
    routine->ask = NULL;
    timer_start(routine->reached, 0);
    apply_layers(routine);
    if (value_equal(read_cache(routine, arena) ?: value_map(arena), routine->pillar.jobs))
        return;
    struct error err;
    CLEANUP(freep) char *path = cache_path_new(routine);
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, routine->pillar.jobs);
    if (file_replace(path, buf_str(&packed), 0600, &err) < 0)
        log_warning("keeping pillar's schedule: %s", err.text);
}

static int start_run(void *data, const char *name, struct value *call, struct error *err) {
    struct routine *routine = data;
    value_set_text(call, "tgt", routine->conf->id);
    value_set_text(call, "tgt_type", "glob");
    return logbook_start(routine->logbook, name, call, routine->conf, *routine->host.grains, err);
}

static int64_t count_running(void *data, const char *name) {
    return logbook_count_running(((struct routine *)data)->logbook, name);
}

static void run_once(struct routine *routine, struct arena *arena, const char *name,
                     const struct entry_keys *keys) {
    struct error err;
    if (start_run(routine, name, scheduler_call(arena, name, keys), &err) < 0)
        log_error("starting %s: %s", keys->function, err.text);
}

/* A pillar that is local or large is for a worker to read. */
static void have_pillar_read(struct routine *routine) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct entry_keys keys = {"schedule.reload", .kwargs = value_map(arena)};
    value_set_text(keys.kwargs, "where", "pillar");
    run_once(routine, arena, "__pillar", &keys);
}

static void run_startup_states(struct routine *routine) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *settings = routine->conf->settings;
    const char *kind = value_get_text(settings, "startup_states", "");
    if (strcmp(kind, "highstate") != 0 && strcmp(kind, "sls") != 0 && strcmp(kind, "top") != 0) {
        if (*kind)
            log_error("startup_states is highstate, sls or top, and not '%s'", kind);
        return;
    }
    struct entry_keys keys = {arena_printf(arena, "state.%s", kind), .args = value_list(arena),
                              .kwargs = value_map(arena), .return_job = true};
    struct value *argument =
        value_get(settings, strcmp(kind, "sls") == 0 ? "sls_list" : "top_file");
    if (strcmp(kind, "highstate") != 0 && argument)
        value_append(keys.args, argument);
    value_set_bool(keys.kwargs, "queue", true);
    run_once(routine, arena, "startup_states", &keys);
}

static void renew_mine(void *routine) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    if (!count_running(routine, "__mine_interval"))
        run_once(routine, arena, "__mine_interval",
                 &(struct entry_keys){.function = "mine.update"});
}

static void begin(struct routine *routine) {
    if (routine->has_started)
        return;
    routine->has_started = true;
    miner_configure(routine->miner, routine->conf);
    run_startup_states(routine);
}

static bool is_masterless(const struct conf *conf) {
    return conf->file_client_local || conf->parent_count == 0;
}

/* A state run needs pillar, so the first waits until the master that has it has been heard. */
static void on_pillar(void *data, enum setback setback, struct str bytes) {
    struct routine *routine = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error ignored;
    const struct value *answer = setback ? NULL : unpack_value(arena, bytes, &ignored);
    routine->ask = NULL;
    routine->retry_ms = MIN(MAX(2 * routine->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS);
    timer_start(routine->reached, routine->retry_ms);
    if (value_truthy(value_get(value_get(answer, "pillar"), "mine_functions")))
        miner_see_pillar(routine->miner, true);
    if (value_get(answer, "pillar"))
        take_pillar(routine, value_get(value_get(answer, "pillar"), "schedule"));
    else if (answer)
        have_pillar_read(routine);
    else if (setback)
        log_info("pillar's schedule stays as it was: %.*s", STR_ARG(bytes));
    if (setback != SETBACK_CUT_OFF)
        begin(routine);
}

/* Until pillar has come once, it is asked for whenever the masters change, and ever more rarely. */
static void on_reached(TIMER_PARAMS) {
    struct routine *routine = data;
    if (!routine->has_started && routine->conf->file_client_local)
        have_pillar_read(routine);
    if (routine->has_pillar || is_masterless(routine->conf))
        begin(routine);
    else if (!routine->ask)
        routine->ask = counter_ask_pillar(routine->host.counter, on_pillar, routine);
}

static void on_ancestors_changed(void *data) {
    struct routine *routine = data;
    if (reporter_review_masters(routine->reporter))
        timer_start(routine->reached, 0);
}

static void on_answer(void *data, struct ancestor *issuer, const struct message *answer) {
    reporter_take(((struct routine *)data)->reporter, issuer, answer);
}

static void on_run_finished(void *data, bool grains_changed) {
    struct routine *routine = data;
    if (grains_changed)
        routine->host.refresh_grains(routine->host.data);
    reporter_wake(routine->reporter);
}

static void change_layer(struct layer *layer, const struct value *changes, struct arena *scratch) {
    struct value *jobs = value_copy(scratch, layer->jobs);
    if (value_is(changes, VALUE_MAP))
        agenda_apply(jobs, changes);
    set_layer(layer, jobs);
}

static void send_schedule(const struct routine *routine, struct request *request) {
    struct value *reply = value_map(request->arena);
    value_set(reply, "opts", value_copy(request->arena, routine->opts.jobs));
    value_set(reply, "pillar", value_copy(request->arena, routine->pillar.jobs));
    value_set(reply, "status", scheduler_status(routine->scheduler, request->arena));
    request_send_item(request, reply);
}

int routine_request(struct routine *routine, struct request *request, struct error *err) {
    const struct value *fields = request->fields, *action = value_get(fields, "action");
    if (value_is_text(action, "reload"))
        return load_config(routine, err);
    if (value_is_text(action, "run"))
        return scheduler_run(routine->scheduler, value_get_text(fields, "name", ""), err);
    if (value_is_text(action, "get")) {
        send_schedule(routine, request);
    } else if (value_is_text(action, "change")) {
        change_layer(&routine->opts, value_get(fields, "opts"), request->arena);
        change_layer(&routine->pillar, value_get(fields, "pillar"), request->arena);
        apply_layers(routine);
    } else if (value_is_text(action, "pillar")) {
        if (value_is_text(value_get(fields, "id"), routine->conf->id) &&
            value_truthy(value_get(fields, "local")) == routine->conf->file_client_local) {
            take_pillar(routine, value_get(fields, "jobs"));
            miner_see_pillar(routine->miner, value_truthy(value_get(fields, "has_mine")));
        }
    } else if (value_is_text(action, "state run")) {
        routine_check_last_run(routine);
    } else {
        return error_set(err, "the request names no action that the schedule knows");
    }
    return REPLY_COMPLETE;
}

void routine_configure(struct routine *routine, const struct conf *conf) {
    struct error err;
    routine->conf = conf;
    if (routine->has_started)
        miner_configure(routine->miner, conf);
    if (load_config(routine, &err) < 0)
        log_error("%s", err.text);
}

struct routine *routine_new(struct pump *pump, const struct conf *conf, struct routine_host host,
                            struct error *err) {
    struct routine *routine = xmalloc(sizeof *routine);
    *routine = (struct routine){
        conf, host, pump,
        .logbook = logbook_new(pump->base, host.spool,
                               (struct logbook_host){routine, on_run_finished}, err)};
    if (!routine->logbook) {
        free(routine);
        return NULL;
    }
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    routine->reporter = reporter_new(pump, routine->logbook);
    routine->scheduler =
        scheduler_new(pump->base, (struct scheduler_host){routine, count_running, start_run});
    routine->miner = miner_new(pump->base, renew_mine, routine);
    routine->reached = evtimer_new(pump->base, on_reached, routine);
    pump->core->self.reports =
        (struct content_host){routine, NULL, on_answer, on_ancestors_changed};
    set_layer(&routine->opts, NULL);
    set_layer(&routine->pillar, read_cache(routine, arena));
    routine_configure(routine, conf);
    if (is_masterless(conf))
        timer_start(routine->reached, 0);
    return routine;
}

void routine_free(struct routine *routine) {
    if (!routine)
        return;
    routine->pump->core->self.reports = (struct content_host){0};
    ask_cancel(routine->ask);
    event_free(routine->reached);
    miner_free(routine->miner);
    scheduler_free(routine->scheduler);
    reporter_free(routine->reporter);
    logbook_free(routine->logbook);
    arena_free(routine->opts.arena);
    arena_free(routine->pillar.arena);
    free(routine);
}

#include "router/schedule/errands.h"

#include "base/clock.h"
#include "router/background.h"
#include "router/client.h"
#include "router/reports/history.h"
#include "router/schedule/scheduler.h"

#include <stdlib.h>

/* One run. The client blocks, so it has a thread, which only reads `conf` and `call`. */
struct errand {
    LIST_ENTRY(errand) in_running;
    struct background *background;
    int64_t started_us;
    struct conf *conf; /* Its arena holds the call. */
    const struct value *call;
    struct buf value;
    int64_t retcode;
};

struct errands {
    struct master *master;
    struct scheduler *scheduler;
    LIST_HEAD(, errand) running;
};

static const char *name_of(const struct errand *errand) {
    return value_get_text(errand->call, "schedule", "");
}

static void run(void *state) {
    struct errand *errand = state;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *request = value_copy(arena, errand->call), *as = value_map(arena);
    value_set_text(request, "op", "run");
    value_set_text(request, "kind", "runner");
    value_set(as, "user", value_get(request, "user"));
    value_set_bool(as, "unrestricted", true);
    value_set(request, "as", as);
    struct error err = {.text = "it gave no result"};
    CLEANUP(client_freep)
    struct client *client = client_new(errand->conf, CLIENT_RUNNING_MASTER, &err);
    const struct value *items = client ? client_call(client, arena, request, &err) : NULL;
    const struct value *last =
        items && items->list.len ? items->list.items[items->list.len - 1] : NULL;
    pack_value(&errand->value,
               value_get(last, "return") ?: value_printf(arena, "ERROR: %s", err.text));
    errand->retcode = value_get_int(last, "retcode", 1);
    if (!value_get(last, "return"))
        log_error("the scheduled job %s: %s", name_of(errand), err.text);
}

static void release(void *state) {
    struct errand *errand = state;
    conf_free(errand->conf);
    buf_free(&errand->value);
    free(errand);
}

static void on_done(void *data, void *state) {
    struct master *master = ((struct errands *)data)->master;
    struct errand *errand = state;
    LIST_REMOVE(errand, in_running);
    if (value_truthy(value_get(errand->call, "return_job")) &&
        !master_enter(master)->ledger.stalled)
        history_add(master, str_of(master->pump->address), clock_wall_us(), errand->call,
                    clock_monotonic_us() - errand->started_us, errand->retcode,
                    buf_str(&errand->value));
}

static int start(void *data, const char *name UNUSED, struct value *call, struct error *err) {
    struct errands *errands = data;
    const struct master *master = errands->master;
    struct conf *conf =
        conf_from_settings(CONF_MASTER, master->conf->folder, master->conf->settings, err);
    if (!conf)
        return -1;
    struct errand *errand = xmalloc(sizeof *errand);
    *errand = (struct errand){
        .started_us = clock_monotonic_us(), .conf = conf, .call = value_copy(conf->arena, call)};
    struct background *background =
        background_start(master->pump->base, run, release, errand, on_done, errands, err);
    if (!background)
        return -1;
    errand->background = background;
    LIST_INSERT_HEAD(&errands->running, errand, in_running);
    return 0;
}

static int64_t count_running(void *data, const char *name) {
    int64_t count = 0;
    const struct errand *errand;
    LIST_FOREACH (errand, &((struct errands *)data)->running, in_running)
        count += strcmp(name_of(errand), name) == 0;
    return count;
}

void errands_configure(struct errands *errands) {
    scheduler_set(errands->scheduler, value_get(errands->master->conf->settings, "schedule"));
}

struct errands *errands_new(struct master *master) {
    struct errands *errands = xmalloc(sizeof *errands);
    *errands = (struct errands){
        master, .scheduler = scheduler_new(master->pump->base,
                                           (struct scheduler_host){errands, count_running, start})};
    errands_configure(errands);
    return errands;
}

void errands_free(struct errands *errands) {
    if (!errands)
        return;
    for (struct errand *errand = LIST_FIRST(&errands->running), *next; errand; errand = next) {
        next = LIST_NEXT(errand, in_running);
        background_cancel(errand->background);
    }
    scheduler_free(errands->scheduler);
    free(errands);
}

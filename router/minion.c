/* An agent: the routing core with its grains and its workers. */
#include "router/minion.h"

#include "agent/custom/custom.h"
#include "agent/grains.h"
#include "base/process.h"
#include "conf/node_id.h"
#include "router/background.h"
#include "router/content/counter.h"
#include "router/role.h"
#include "router/schedule/routine.h"
#include "router/timer.h"
#include "router/uplinks.h"
#include "router/workers.h"

#include <stdlib.h>

struct minion {
    const struct conf *conf;
    struct minion_machine machine;
    struct pump *pump;
    struct workers *workers;
    struct uplinks *uplinks;
    struct counter *counter;
    struct routine *routine;
    struct arena *scratch, *grains_arena;
    const struct value *grains;
    struct event *collect_soon;
    struct background *collecting;
};

/* Collecting may wait for DNS, so it has a thread, and a conf of its own. */
struct collection {
    struct minion_machine machine;
    struct conf *conf;
    struct arena *arena;
    const struct value *grains;
    struct error err;
};

static void collect(void *state) {
    struct collection *collection = state;
    collection->grains =
        collection->machine.collect(collection->arena, collection->conf, &collection->err);
}

static void free_collection(void *state) {
    struct collection *collection = state;
    conf_free(collection->conf);
    arena_free(collection->arena);
    free(collection);
}

static void on_collected(void *data, void *state) {
    struct minion *minion = data;
    struct collection *collection = state;
    minion->collecting = NULL;
    if (!collection->grains) {
        log_error("keeping the grains as they were: %s", collection->err.text);
    } else if (!value_equal(minion->grains, collection->grains)) {
        arena_reset(minion->grains_arena);
        minion->grains = value_copy(minion->grains_arena, collection->grains);
        counter_publish_card(minion->counter, minion->grains);
    }
    workers_grains_published(minion->workers);
    counter_grains_published(minion->counter);
}

static void on_collect_soon(TIMER_PARAMS) {
    struct minion *minion = data;
    const struct conf *conf = minion->conf;
    struct error err;
    struct conf *copy = conf_from_settings(conf->kind, conf->folder, conf->settings, &err);
    if (copy) {
        struct collection *collection = xmalloc(sizeof *collection);
        *collection = (struct collection){minion->machine, copy, .arena = arena_new()};
        minion->collecting = background_start(minion->pump->base, collect, free_collection,
                                              collection, on_collected, minion, &err);
    }
    if (!minion->collecting) {
        log_error("collecting the grains: %s", err.text);
        timer_start(minion->collect_soon, 1000);
    }
}

/* A collection that is under way may have missed this change, so it is given up. */
static void refresh_grains(void *data) {
    struct minion *minion = data;
    background_cancel(minion->collecting);
    minion->collecting = NULL;
    timer_start(minion->collect_soon, 0);
}

static int64_t answer(void *data, struct str packed_call, struct buf *value) {
    struct minion *minion = data;
    struct function_result result = minion->machine.read(
        minion->machine.data, minion->conf, minion->grains, minion->scratch, packed_call);
    pack_value(value, result.value);
    arena_reset(minion->scratch);
    return result.retcode;
}

static int64_t start_job(void *data, struct job_key key, struct str call, struct error *err) {
    struct minion *minion = data;
    return workers_start(minion->workers, key, call, minion->conf, minion->grains, err);
}

static int read_result(void *data, struct job_key key, int64_t offset, size_t len, struct buf *out,
                       struct error *err) {
    struct minion *minion = data;
    if (offset == 0)
        routine_check_last_run(minion->routine);
    return workers_read(minion->workers, key, offset, len, out, err);
}

static void forget_job(void *data, struct job_key key) {
    workers_forget(((struct minion *)data)->workers, key);
}

static int64_t issuer_of(void *data, int64_t jid) {
    return workers_issuer_of(((struct minion *)data)->workers, jid);
}

static int request_schedule(void *data, struct request *request, struct error *err) {
    return routine_request(((struct minion *)data)->routine, request, err);
}

static struct routine *start_routine(struct minion *minion, struct error *err) {
    struct routine_host host = {minion, &minion->grains, workers_spool(minion->workers),
                                minion->counter, refresh_grains};
    return routine_new(minion->pump, minion->conf, host, err);
}

static void stop(void *self) {
    struct minion *minion = self;
    background_cancel(minion->collecting);
    routine_free(minion->routine);
    counter_free(minion->counter);
    uplinks_free(minion->uplinks);
    workers_free(minion->workers);
    pump_free(minion->pump);
    event_free(minion->collect_soon);
    arena_free(minion->scratch);
    arena_free(minion->grains_arena);
    free(minion);
}

/* Custom grains are stored, and the machine may have changed since. Any salt-call renews them, and
 * then tells us. */
static void renew_custom_grains(const struct conf *conf) {
    const char *argv[] = {"/proc/self/exe", "call",      "-c", conf->folder,
                          "--local",        "test.true", NULL};
    CLEANUP(process_result_free) struct process_result result = {0};
    struct error err;
    if (custom_has_grains(conf) &&
        process_run(&(struct process_spec){argv, .background = true}, &result, &err) < 0)
        log_error("renewing the custom grains: %s", err.text);
}

void *minion_start_for(struct event_base *base, const struct conf *conf,
                       struct minion_machine machine, struct error *err) {
    struct minion *minion = xmalloc(sizeof *minion);
    *minion = (struct minion){.conf = conf,
                              .machine = machine,
                              .scratch = arena_new(),
                              .grains_arena = arena_new(),
                              .collect_soon = evtimer_new(base, on_collect_soon, minion)};
    struct core_host host = {.executor = {minion, answer, start_job, read_result, forget_job},
                             .data = minion};
    struct counter_host for_counter = {minion, &minion->uplinks, refresh_grains,
                                       .issuer_of = issuer_of, .schedule = request_schedule};
    if (!(minion->grains =
              machine.first_grains ?: machine.collect(minion->grains_arena, conf, err)) ||
        !(minion->pump = pump_open_new(base, conf, host, err)) ||
        !(minion->workers = workers_new(base, conf->cachedir, refresh_grains, minion, err)) ||
        workers_adopt(minion->workers, minion->pump, err) < 0 ||
        !(minion->counter = counter_new(minion->pump, conf, for_counter, err)) ||
        !(minion->routine = start_routine(minion, err)) ||
        !(minion->uplinks = uplinks_new(minion->pump, conf, err))) {
        stop(minion);
        return NULL;
    }
    counter_publish_card(minion->counter, minion->grains);
    if (node_id_remember(conf, err) < 0)
        log_warning("%s", err->text);
    renew_custom_grains(conf);
    return minion;
}

static struct function_result read_here(void *data UNUSED, const struct conf *conf,
                                        const struct value *grains, struct arena *arena,
                                        struct str packed_call) {
    return function_run_read(conf, grains, arena, packed_call);
}

static void *start(struct event_base *base, const struct conf *conf,
                   struct supervisor supervisor UNUSED, struct error *err) {
    return minion_start_for(
        base, conf, (struct minion_machine){.collect = grains_collect, .read = read_here}, err);
}

static void reconfigure(void *self, const struct conf *conf) {
    struct minion *minion = self;
    pump_configure(minion->pump, conf);
    uplinks_reconfigure(&minion->uplinks, minion->pump, minion->conf, conf);
    minion->conf = conf;
    counter_configure(minion->counter, conf);
    routine_configure(minion->routine, conf);
    counter_publish_card(minion->counter, minion->grains);
    refresh_grains(minion);
}

const struct role role_minion = {start, reconfigure, stop};

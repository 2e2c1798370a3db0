#include "agent/function.h"
#include "bench/swarm/swarm.h"
#include "router/timer.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    STARTED_PER_TURN = 50
};

struct agent {
    struct swarm *swarm;
    struct pump *pump;
    const struct value *grains;
};

struct started_job {
    struct agent *agent;
    struct job_key key;
};

struct starter {
    struct swarm *swarm;
    struct arena *arena;
    struct event *timer;
    size_t started, total;
};

static int64_t answer(void *data, struct str call, struct buf *value) {
    struct agent *agent = data;
    struct swarm *swarm = agent->swarm;
    struct function_result result =
        function_run_read(swarm->conf, agent->grains, swarm->scratch, call);
    pack_value(value, result.value);
    arena_reset(swarm->scratch);
    return result.retcode;
}

static void on_job_finished(TIMER_PARAMS) {
    struct started_job *job = data;
    executor_finished(&pump_enter(job->agent->pump)->executor, job->key, 0,
                      (int64_t)PACKED_TRUE.len);
    free(job);
}

static int64_t start(void *data, struct job_key key, struct str call UNUSED,
                     struct error *err UNUSED) {
    struct started_job *job = xmalloc(sizeof *job);
    *job = (struct started_job){data, key};
    event_base_once(job->agent->swarm->base, -1, EV_TIMEOUT, on_job_finished, job, NULL);
    return getpid();
}

static int read_result(void *data UNUSED, struct job_key key UNUSED, int64_t offset UNUSED,
                       size_t len UNUSED, struct buf *out, struct error *err UNUSED) {
    buf_add(out, PACKED_TRUE);
    return 0;
}

static void forget(void *data UNUSED, struct job_key key UNUSED) {
}

static int start_some(struct starter *starter, struct error *err) {
    for (int turn = 0; turn < STARTED_PER_TURN && starter->started < starter->total; turn++) {
        size_t number = starter->started++;
        const char *name = arena_printf(starter->arena, "%s%zu", starter->swarm->prefix, number);
        struct agent *agent = arena_alloc(starter->arena, sizeof *agent);
        struct core_host host = {.executor = {agent, answer, start, read_result, forget}};
        agent->swarm = starter->swarm;
        agent->grains = likeness_grains(starter->swarm, name, number, starter->arena);
        if (!(agent->pump = likeness_join(starter->swarm, name, CONF_MINION, host, err)))
            return -1;
        pump_publish_card(agent->pump, agent->grains);
    }
    if (starter->started < starter->total)
        timer_start(starter->timer, 1);
    return 0;
}

static void on_timer(TIMER_PARAMS) {
    struct error err;
    if (start_some(data, &err) < 0)
        log_error("%s", err.text);
}

int linked_start(struct swarm *swarm, size_t agents, struct error *err) {
    struct arena *arena = arena_new();
    struct starter *starter = arena_alloc(arena, sizeof *starter);
    *starter =
        (struct starter){swarm, arena, evtimer_new(swarm->base, on_timer, starter), 0, agents};
    return start_some(starter, err);
}

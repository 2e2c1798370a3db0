/* Workers and the outbox, as agent/spool.h describes them. A worker outlives its daemon, and marks
 * its file before it has any effect. */
#include "topology/tests/sim_private.h"

static struct job_key key_of(const struct run *run) {
    return (struct job_key){lineage_id(lineage_of(run->job->issuer->identity)), run->job->spec.jid};
}

static struct run *run_of(struct host *host, struct job_key key) {
    return &jobs_find(host->sim, key)->runs[host->index];
}

static void on_examine(const struct event *event) {
    struct run *run = event->data;
    if (!run->host->core || !run->in_spool || run->reported || run->worker < WORKER_FINISHED)
        return;
    struct executor *executor = &host_enter(run->host)->executor;
    run->reported = true;
    if (run->worker == WORKER_FINISHED)
        executor_finished(executor, key_of(run), run->retcode, (int64_t)run->value.len);
    else if (run->worker == WORKER_INTERRUPTED)
        executor_interrupted(executor, key_of(run));
    else
        executor_unstarted(executor, key_of(run), "its worker was killed");
}

static void end_worker(struct run *run, enum worker_state state) {
    run->worker = state;
    run->ended_us = run->host->sim->now_us;
    sim_trace(run->host, "the worker of job %d %s", (int)run->job->spec.jid,
              state == WORKER_FINISHED ? "finishes" : "dies");
    sim_after(sim_span(run->host->sim, MS), (struct event){on_examine, run->host, .data = run});
}

static void on_worker_step(const struct event *event) {
    struct run *run = event->data;
    if (run->worker == WORKER_RUNNING) {
        end_worker(run, WORKER_FINISHED);
    } else if (run->worker == WORKER_SPAWNED) {
        run->worker = WORKER_RUNNING;
        run->host->sim->totals->runs++;
        sim_after(run->duration_us, *event);
    }
}

/* A read's call is its job's id. */
static int64_t answer(void *data, struct str call, struct buf *value) {
    struct host *host = data;
    int64_t jid = unpack_int(&(struct unpacker){.rest = call});
    const struct run *run = &host->sim->jobs[jid - 1].runs[host->index];
    sim_expect(run->job->spec.pure && host->trusts & host_bit(run->job->issuer), host,
               "it answers job %d, which is no read from a master that it trusts", (int)jid);
    buf_add(value, run->value);
    return run->retcode;
}

static int64_t start(void *data, struct job_key key, struct str call, struct error *err) {
    struct host *host = data;
    struct sim *sim = host->sim;
    struct run *run = run_of(host, key);
    jobs_check_start(run, call);
    if (sim_is_stormy(sim) && sim_one_in(sim, 30))
        return error_set(err, "its outbox is full");
    sim_trace(host, "starts job %d", (int)key.jid);
    run->worker = WORKER_SPAWNED;
    run->in_spool = true;
    sim_after(sim_span(sim, sim_is_stormy(sim) ? SECOND : MS),
              (struct event){on_worker_step, host, run, .outlives_daemon = true});
    return 1000 + key.jid;
}

static int read_value(void *data, struct job_key key, int64_t offset, size_t len, struct buf *out,
                      struct error *err) {
    struct host *host = data;
    const struct run *run = run_of(host, key);
    bool exists = run->in_spool && run->worker == WORKER_FINISHED && offset >= 0 &&
                  (size_t)offset + len <= run->value.len;
    sim_expect(exists, host, "it reads a result of job %d that it does not have", (int)key.jid);
    if (!exists || (sim_is_stormy(host->sim) && sim_one_in(host->sim, 30)))
        return error_set(err, "no descriptor is left");
    buf_add(out, str_slice(run->value, (size_t)offset, (size_t)offset + len));
    return 0;
}

static void forget(void *data, struct job_key key) {
    struct run *run = run_of(data, key);
    sim_expect(run->worker == WORKER_NOT_STARTED || run->final, data,
               "it drops the outcome of job %d before the issuer has stored it", (int)key.jid);
    run->in_spool = false;
}

struct executor_host spool_hooks(struct host *host) {
    return (struct executor_host){host, answer, start, read_value, forget};
}

void spool_adopt(struct host *host) {
    for (size_t i = 0; i < host->sim->job_count; i++) {
        struct run *run = &host->sim->jobs[i].runs[host->index];
        if (!run->in_spool)
            continue;
        run->reported = false;
        executor_adopt(&host->core->executor, key_of(run), 1);
        sim_after(sim_span(host->sim, 100 * MS), (struct event){on_examine, host, .data = run});
    }
}

void spool_kill_workers(struct host *host) {
    for (size_t i = 0; i < host->sim->job_count; i++) {
        struct run *run = &host->sim->jobs[i].runs[host->index];
        if (run->worker == WORKER_SPAWNED || run->worker == WORKER_RUNNING)
            end_worker(run,
                       run->worker == WORKER_RUNNING ? WORKER_INTERRUPTED : WORKER_NOT_STARTED);
    }
}

/* Neither making a file nor removing one waits for the disk, so either may be undone. */
void spool_lose_power(struct host *host) {
    spool_kill_workers(host);
    for (size_t i = 0; i < host->sim->job_count; i++) {
        struct run *run = &host->sim->jobs[i].runs[host->index];
        if (run->worker != WORKER_NONE && sim_one_in(host->sim, 2))
            run->in_spool = run->worker != WORKER_NOT_STARTED;
    }
}

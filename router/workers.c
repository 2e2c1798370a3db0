#include "router/workers.h"

#include "agent/spool.h"
#include "proto/jid.h"
#include "router/live_tap.h"
#include "router/timer.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    POLL_MS = 100, /* For a worker that is not our child. */
    FILE_OVERHEAD_BYTES = 4096,
    SPARE_WORKERS = 8, /* So that saltutil can still end jobs on an agent that is at a limit. */
};

enum worker_state {
    WORKER_CHILD,
    WORKER_POLLED,
    WORKER_AWAITS_GRAINS,
    WORKER_REPORTED,
};

struct worker {
    struct job_key key;
    TAILQ_ENTRY(worker) in_list;
    enum worker_state state;
    struct spool_status status;
    struct live_tap *tap; /* If somebody follows the job, until it is reported. */
};

TAILQ_HEAD(worker_list, worker);

struct workers {
    struct spool *spool;
    struct pump *pump;
    void (*grains_changed)(void *data);
    void *data;
    struct event *child_ended, *poll;
    struct table by_key;
    struct worker_list unreported, reported;
    int64_t running, outbox_bytes;
};

static struct str key_of(const void *worker) {
    return str_bytes(&((const struct worker *)worker)->key, sizeof(struct job_key));
}

static struct spool_key spool_key(struct job_key key) {
    return (struct spool_key){key.issuer, key.jid};
}

static struct worker *add(struct workers *workers, struct job_key key, enum worker_state state) {
    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){.key = key, .state = state};
    table_add(&workers->by_key, worker);
    TAILQ_INSERT_TAIL(&workers->unreported, worker, in_list);
    workers->running++;
    return worker;
}

static void report(struct workers *workers, struct worker *worker) {
    struct executor *executor = &pump_enter(workers->pump)->executor;
    if (worker->tap)
        live_tap_drain(worker->tap);
    live_tap_free(worker->tap);
    worker->tap = NULL;
    TAILQ_REMOVE(&workers->unreported, worker, in_list);
    TAILQ_INSERT_TAIL(&workers->reported, worker, in_list);
    worker->state = WORKER_REPORTED;
    workers->running--;
    workers->pump->core->self.outbox_depth++;
    workers->outbox_bytes += worker->status.result_bytes + FILE_OVERHEAD_BYTES;
    if (worker->status.state == SPOOL_FINISHED)
        executor_finished(executor, worker->key, worker->status.retcode,
                          worker->status.result_bytes);
    else if (worker->status.state == SPOOL_INTERRUPTED)
        executor_interrupted(executor, worker->key);
    else
        executor_unstarted(executor, worker->key,
                           "its worker was killed, or found the disk full, before it could start");
}

static void examine(struct workers *workers, struct worker *worker) {
    struct error err;
    struct spool_status status = {.state = SPOOL_RUNNING};
    if (spool_status(workers->spool, spool_key(worker->key), &status, &err) < 0)
        status =
            (struct spool_status){.state = err.code == ENOENT ? SPOOL_INTERRUPTED : SPOOL_RUNNING};
    worker->status = status;
    if (status.state == SPOOL_RUNNING) {
        worker->state = WORKER_POLLED;
        if (!evtimer_pending(workers->poll, NULL))
            timer_start(workers->poll, POLL_MS);
    } else if (status.state == SPOOL_FINISHED && status.grains_changed) {
        worker->state = WORKER_AWAITS_GRAINS;
        workers->grains_changed(workers->data);
    } else {
        report(workers, worker);
    }
}

static void visit_unreported(struct workers *workers, enum worker_state state,
                             void (*visit)(struct workers *, struct worker *)) {
    for (struct worker *worker = TAILQ_FIRST(&workers->unreported), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, in_list);
        if (worker->state == state)
            visit(workers, worker);
    }
}

static void on_poll(TIMER_PARAMS) {
    visit_unreported(data, WORKER_POLLED, examine);
}

void workers_grains_published(struct workers *workers) {
    visit_unreported(workers, WORKER_AWAITS_GRAINS, report);
}

/* As a container's first process, we are also left with everybody's orphans to reap. */
static void on_child_ended(TIMER_PARAMS) {
    struct workers *workers = data;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        struct worker *worker = TAILQ_FIRST(&workers->unreported);
        while (worker && (worker->state != WORKER_CHILD || worker->status.pid != pid))
            worker = TAILQ_NEXT(worker, in_list);
        if (worker)
            examine(workers, worker);
    }
}

struct spool *workers_spool(const struct workers *workers) {
    return workers->spool;
}

int64_t workers_issuer_of(const struct workers *workers, int64_t jid) {
    const struct worker *worker = TAILQ_FIRST(&workers->unreported);
    while (worker && worker->key.jid != jid)
        worker = TAILQ_NEXT(worker, in_list);
    return worker ? worker->key.issuer : 0;
}

/* A cursor on one field of a packed call, which spares unpacking its arguments. */
static struct unpacker field_of(struct str call, const char *name) {
    struct unpacker in = {.rest = call};
    for (size_t left = unpack_map(&in); left > 0; left--) {
        if (str_is(unpack_str(&in), name))
            return in;
        unpack_skip(&in);
    }
    return (struct unpacker){0};
}

static bool manages_jobs(struct str call) {
    struct unpacker fun = field_of(call, "fun");
    return str_starts_with(unpack_str(&fun), STR("saltutil."));
}

static pid_t spawn(struct workers *workers, struct job_key key, struct str call,
                   const struct conf *conf, const struct value *grains, struct error *err) {
    struct unpacker follow = field_of(call, "follow");
    CLEANUP(closep) int live_fd = -1;
    struct live_tap *tap = unpack_bool(&follow) ? live_tap_new(workers->pump, key, &live_fd) : NULL;
    pid_t pid = spool_start(workers->spool, spool_key(key), call, conf, grains, live_fd, err);
    if (pid < 0) {
        live_tap_free(tap);
        return -1;
    }
    struct worker *worker = add(workers, key, WORKER_CHILD);
    worker->status.pid = pid;
    worker->tap = tap;
    log_info("started job %s in process %d", jid_format(key.jid).text, (int)pid);
    return pid;
}

int64_t workers_start(struct workers *workers, struct job_key key, struct str call,
                      const struct conf *conf, const struct value *grains, struct error *err) {
    bool busy = workers->running >= conf->process_count_max;
    bool full = workers->outbox_bytes >= conf->outbox_max_bytes;
    if ((busy || full) &&
        (workers->running >= conf->process_count_max + SPARE_WORKERS || !manages_jobs(call)))
        return busy ? error_set(err, "it is already running %d jobs (process_count_max)",
                                (int)workers->running)
                    : error_set(err, "its outbox is full of results that no master has taken "
                                     "(outbox_max_bytes)");
    return spawn(workers, key, call, conf, grains, err);
}

int workers_read(struct workers *workers, struct job_key key, int64_t offset, size_t len,
                 struct buf *out, struct error *err) {
    return spool_read(workers->spool, spool_key(key), offset, len, out, err);
}

void workers_forget(struct workers *workers, struct job_key key) {
    struct worker *worker = table_find(&workers->by_key, str_bytes(&key, sizeof key));
    spool_remove(workers->spool, spool_key(key));
    workers->pump->core->self.outbox_depth--;
    workers->outbox_bytes -= worker->status.result_bytes + FILE_OVERHEAD_BYTES;
    table_remove(&workers->by_key, worker);
    TAILQ_REMOVE(&workers->reported, worker, in_list);
    free(worker);
}

static void adopt(void *data, struct spool_key found) {
    struct workers *workers = data;
    struct job_key key = {found.issuer, found.jid};
    struct spool_status status = {0};
    struct error ignored;
    if (found.issuer < 0 || table_find(&workers->by_key, str_bytes(&key, sizeof key)))
        return;
    spool_status(workers->spool, found, &status, &ignored);
    add(workers, key, WORKER_POLLED);
    executor_adopt(&pump_enter(workers->pump)->executor, key, status.pid);
}

int workers_adopt(struct workers *workers, struct pump *pump, struct error *err) {
    workers->pump = pump;
    timer_start(workers->poll, 0);
    return spool_scan(workers->spool, adopt, workers, err);
}

struct workers *workers_new(struct event_base *base, const char *cachedir,
                            void (*grains_changed)(void *data), void *data, struct error *err) {
    struct spool *spool = spool_new(cachedir, err);
    if (!spool)
        return NULL;
    struct workers *workers = xmalloc(sizeof *workers);
    *workers = (struct workers){.spool = spool,
                                .grains_changed = grains_changed,
                                .data = data,
                                .child_ended = evsignal_new(base, SIGCHLD, on_child_ended, workers),
                                .poll = evtimer_new(base, on_poll, workers),
                                .by_key.key_of = key_of};
    TAILQ_INIT(&workers->unreported);
    TAILQ_INIT(&workers->reported);
    event_add(workers->child_ended, NULL);
    return workers;
}

void workers_free(struct workers *workers) {
    if (!workers)
        return;
    TAILQ_CONCAT(&workers->reported, &workers->unreported, in_list);
    for (struct worker *worker = TAILQ_FIRST(&workers->reported), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, in_list);
        live_tap_free(worker->tap);
        free(worker);
    }
    table_free(&workers->by_key);
    event_free(workers->child_ended);
    event_free(workers->poll);
    spool_free(workers->spool);
    free(workers);
}

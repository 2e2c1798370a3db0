#include "router/relay_jobs.h"

#include "router/key_admin.h"
#include "router/timer.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_JOBS = 64
};

struct relay_job {
    struct job_key key;
    struct buf value;
    int64_t retcode;
    uint64_t ticket;
    bool reported;
};

struct relay_jobs {
    struct master *master;
    struct event *report_soon;
    struct relay_job all[MAX_JOBS];
    size_t count;
};

static void on_report_soon(TIMER_PARAMS) {
    relay_jobs_on_commit(data);
}

struct relay_jobs *relay_jobs_new(struct event_base *base, struct master *master) {
    struct relay_jobs *jobs = xcalloc(1, sizeof *jobs);
    jobs->master = master;
    jobs->report_soon = evtimer_new(base, on_report_soon, jobs);
    return jobs;
}

void relay_jobs_free(struct relay_jobs *jobs) {
    for (size_t i = 0; i < jobs->count; i++)
        buf_free(&jobs->all[i].value);
    event_free(jobs->report_soon);
    free(jobs);
}

static int64_t run(struct relay_jobs *jobs, struct str packed_call, bool granted, struct buf *out) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct keyring *keyring = &jobs->master->pump->core->subtree->keyring;
    struct error err;
    const struct value *call = unpack_value(arena, packed_call, &err), *value = NULL;
    const struct value *fun = value_get(call, "fun");
    if (value_is_text(fun, "test.ping"))
        value = value_bool(arena, true);
    else if (granted && value_is_text(fun, "keys.list"))
        value = key_admin_list(keyring, arena);
    else if (granted && value_is_text(fun, "keys.change"))
        value = key_admin_change(keyring, value_get(call, "kwarg"), arena, &err);
    else
        error_set(&err, "a relay runs only test.ping, keys.list and keys.change");
    pack_value(out, value ? value : value_text(arena, err.text));
    return value ? 0 : 1;
}

static int64_t answer(void *data, struct str call, struct buf *value) {
    return run(data, call, false, value);
}

static int64_t start(void *data, struct job_key key, struct str call, struct error *err) {
    struct relay_jobs *jobs = data;
    if (jobs->count == MAX_JOBS)
        return error_set(err, "the relay already holds %d jobs", MAX_JOBS);
    struct relay_job *job = &jobs->all[jobs->count++];
    *job = (struct relay_job){.key = key};
    job->retcode = run(jobs, call, true, &job->value);
    job->ticket = db_hurry(roster_store_db(jobs->master->roster_store));
    timer_start(jobs->report_soon, 0);
    return getpid();
}

void relay_jobs_on_commit(struct relay_jobs *jobs) {
    const struct db *db = roster_store_db(jobs->master->roster_store);
    for (struct relay_job *job = jobs->all; job < jobs->all + jobs->count; job++) {
        if (job->reported || (db_committed(db) < job->ticket && !db_problem(db)))
            continue;
        if (db_committed(db) < job->ticket) {
            job->value.len = 0;
            job->retcode = 1;
            pack_str(&job->value, str_of(db_problem(db)));
        }
        job->reported = true;
        executor_finished(&pump_enter(jobs->master->pump)->executor, job->key, job->retcode,
                          (int64_t)job->value.len);
    }
}

/* The executor asks only about jobs that were started. */
static struct relay_job *find(struct relay_jobs *jobs, struct job_key key) {
    struct relay_job *job = jobs->all;
    while (job->key.issuer != key.issuer || job->key.jid != key.jid)
        job++;
    return job;
}

static int read_value(void *data, struct job_key key, int64_t offset, size_t len, struct buf *out,
                      struct error *err UNUSED) {
    buf_add(out, str_slice(buf_str(&find(data, key)->value), (size_t)offset, (size_t)offset + len));
    return 0;
}

static void forget(void *data, struct job_key key) {
    struct relay_jobs *jobs = data;
    struct relay_job *job = find(jobs, key);
    buf_free(&job->value);
    *job = jobs->all[--jobs->count];
}

struct executor_host relay_jobs_host(struct relay_jobs *jobs) {
    return (struct executor_host){jobs, answer, start, read_value, forget};
}

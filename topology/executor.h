/* A target's side of a job: checking it, claiming it, and reporting until the issuer has the
 * result.
 *
 * A job with effects starts only on a grant that names the fresh nonce of a live claim. Claims are
 * kept in memory alone, so no recorded grant can start anything twice, and a grant whose claim is
 * unknown here, for a job that the host does not hold, proves that the job never started. */
#pragma once
#include "proto/note.h"
#include "topology/parents.h"

struct job_key {
    int64_t issuer, jid;
};

/* What runs the jobs. None of these may call back into the executor. */
struct executor_host {
    void *data;
    /* Runs a pure read, appends its packed value, and returns its return code. */
    int64_t (*answer)(void *data, struct str call, struct buf *value);
    /* Starts a job and returns its process id. From then until `forget`, the host must hold the job
     * through any crash, and hand it to executor_adopt after a restart. On failure nothing ran. */
    int64_t (*start)(void *data, struct job_key key, struct str call, struct error *err);
    /* Appends part of a finished job's packed value. Fails with ENOENT if that is lost. */
    int (*read)(void *data, struct job_key key, int64_t offset, size_t len, struct buf *out,
                struct error *err);
    void (*forget)(void *data, struct job_key key);
};

struct executor {
    struct self *self;
    struct parents *parents;
    struct executor_host host;
    struct table by_key;
    TAILQ_HEAD(, task) tasks;
    size_t claimed_bytes;
    int64_t wake_ms;
    struct buf value, encoded, opened;
};

void executor_init(struct executor *executor, struct parents *parents, struct executor_host host);
void executor_free(struct executor *executor);

/* Handles a JOB or a note that is addressed to this node. */
void executor_receive(struct executor *executor, struct ancestor *issuer,
                      const struct message *order);
/* The paths upward have changed, so whatever is unacknowledged goes again. */
void executor_retry_now(struct executor *executor);
void executor_tick(struct executor *executor);

/* A job that the host held before a restart. It counts as running until one of the calls below. */
void executor_adopt(struct executor *executor, struct job_key key, int64_t pid);
/* Sends live lines of a running job, once and only if there is room. */
void executor_output(struct executor *executor, struct job_key key, struct str lines);
void executor_finished(struct executor *executor, struct job_key key, int64_t retcode,
                       int64_t size);
void executor_interrupted(struct executor *executor, struct job_key key);
/* The job turned out never to have begun. The host is told to forget it. */
void executor_unstarted(struct executor *executor, struct job_key key, const char *reason);

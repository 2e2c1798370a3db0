/* The agent's outbox: one file for each job with effects, from its start until the issuer has
 * stored its result.
 *
 * The daemon creates the file, locks it, and spawns a worker that inherits the lock and leads its
 * own session. The worker durably marks the file as started before the job has any effect, and
 * durably appends the result. So an unlocked file tells any later daemon exactly what happened,
 * whoever crashed when, and a job with no file never started. */
#pragma once
#include "base/buf.h"
#include "conf/conf.h"

#include <sys/types.h>

struct spool_key {
    int64_t issuer, jid; /* The issuer is negative for a job that the agent itself started. */
};

enum spool_state {
    SPOOL_RUNNING,
    SPOOL_FINISHED,
    SPOOL_INTERRUPTED, /* It started, and its worker died. */
    SPOOL_NOT_STARTED, /* Its worker died, or found the disk full, before any effect. */
};

struct spool_status {
    enum spool_state state;
    pid_t pid;            /* While running; 0 if the worker has yet to write it. */
    int64_t retcode;      /* The rest is set once finished. */
    int64_t result_bytes; /* Of the packed return value. */
    bool grains_changed;
};

struct spool;

struct spool *spool_new(const char *cachedir, struct error *err);
void spool_free(struct spool *spool); /* NULL is a no-op. */
DEFINE_CLEANUP(struct spool, spool_free)

/* Spawns `mangrove worker` for `call`, a packed map (see function_run_call). Waits for no disk
 * sync. Returns the worker's pid, for the caller to reap. On failure nothing ran or remains;
 * the code is EEXIST if the job already has a file, which is left alone. The worker writes its
 * live lines to `live_fd`, unless that is -1. */
pid_t spool_start(struct spool *spool, struct spool_key key, struct str call,
                  const struct conf *conf, const struct value *grains, int live_fd,
                  struct error *err);
/* Calls `visit` for each job that has a file. */
int spool_scan(struct spool *spool, void (*visit)(void *data, struct spool_key key), void *data,
               struct error *err);
/* Fails with ENOENT if the job has no file. Any other failure, such as no descriptor left, says
 * nothing about the job: try again. Reads at most 64 KiB. */
int spool_status(struct spool *spool, struct spool_key key, struct spool_status *status,
                 struct error *err);
/* Appends `len` bytes of a finished job's packed return value, from `offset`. */
int spool_read(struct spool *spool, struct spool_key key, int64_t offset, size_t len,
               struct buf *out, struct error *err);
/* Appends the packed call, with long arguments left out. */
int spool_read_summary(struct spool *spool, struct spool_key key, struct buf *out,
                       struct error *err);
/* Durably gives a job that has ended another key. */
int spool_rename(struct spool *spool, struct spool_key from, struct spool_key to,
                 struct error *err);
void spool_remove(struct spool *spool, struct spool_key key);

/* A list of the jobs that are running under `cachedir`, oldest first: each a map of its call, with
 * long arguments left out, and its worker's `pid`. Finished jobs add nothing to the cost. */
struct value *spool_running(struct arena *arena, const char *cachedir, struct error *err);

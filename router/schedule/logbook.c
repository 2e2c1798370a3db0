/* A run's issuer is made from its job's name, and says whether it has finished. While it runs its
 * jid is its start; then one rename makes the serial its jid. */
#include "router/schedule/logbook.h"

#include "base/clock.h"
#include "base/pack.h"
#include "proto/jid.h"
#include "router/timer.h"

#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    KEPT_PER_JOB = 100,
    KEPT_IN_ALL = 2000,
    KEPT_BYTES = 64 << 20,
    FINISHED_BIT = 1,
    POLL_MS = 200, /* For a worker that is not our child. */
};

struct run {
    struct spool_key key;
    int64_t bytes;
    bool is_child;
};

/* Oldest first. */
struct runs {
    struct run *at;
    size_t len, cap;
};

struct logbook {
    struct spool *spool;
    struct logbook_host host;
    struct runs running, finished;
    int64_t last_number, bytes;
    struct event *child_ended, *poll;
};

static int64_t issuer_for(const char *name) {
    int64_t hash;
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)name, strlen(name), NULL, 0);
    memcpy(&hash, digest, sizeof hash);
    return (hash | INT64_MIN) & ~(int64_t)FINISHED_BIT;
}

static void append(struct runs *runs, struct run run) {
    runs->at = xgrow(runs->at, runs->len, &runs->cap, sizeof *runs->at);
    runs->at[runs->len++] = run;
}

static void cut(struct runs *runs, size_t index) {
    runs->len--;
    memmove(runs->at + index, runs->at + index + 1, (runs->len - index) * sizeof *runs->at);
}

static int64_t count_of(const struct runs *runs, int64_t issuer) {
    int64_t count = 0;
    for (size_t i = 0; i < runs->len; i++)
        count += runs->at[i].key.issuer == issuer;
    return count;
}

static int64_t next_number(struct logbook *logbook) {
    int64_t now_us = clock_wall_us();
    return logbook->last_number = MAX(logbook->last_number + 1, now_us);
}

void logbook_pass(struct logbook *logbook, int64_t serial) {
    logbook->last_number = MAX(logbook->last_number, serial);
}

static void forget(struct logbook *logbook, size_t index) {
    spool_remove(logbook->spool, logbook->finished.at[index].key);
    logbook->bytes -= logbook->finished.at[index].bytes;
    cut(&logbook->finished, index);
}

/* A job that runs often pushes out its own results before those of others. */
static void keep(struct logbook *logbook, struct spool_key key, int64_t bytes) {
    struct runs *finished = &logbook->finished;
    append(finished, (struct run){key, .bytes = bytes});
    logbook->bytes += bytes;
    while (finished->len > KEPT_IN_ALL || logbook->bytes > KEPT_BYTES ||
           count_of(finished, key.issuer) > KEPT_PER_JOB) {
        size_t oldest = 0;
        while (finished->at[oldest].key.issuer != key.issuer)
            oldest++;
        if (finished->len == 1)
            break;
        forget(logbook, oldest + 1 < finished->len ? oldest : 0);
    }
}

static int conclude(struct logbook *logbook, struct spool_key key,
                    const struct spool_status *status, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf summary = {0};
    if (spool_read_summary(logbook->spool, key, &summary, err) < 0)
        return -1;
    const struct value *call = unpack_value(arena, buf_str(&summary), err);
    const char *name = value_get_text(call, "schedule", "");
    if (status->state != SPOOL_FINISHED)
        log_error("the worker of the scheduled job %s died, or found the disk full", name);
    else
        log_info("the scheduled job %s ended with code %d", name, (int)status->retcode);
    if (status->state == SPOOL_NOT_STARTED || !value_truthy(value_get(call, "return_job"))) {
        spool_remove(logbook->spool, key);
        return 0;
    }
    struct spool_key kept = {key.issuer | FINISHED_BIT, next_number(logbook)};
    if (spool_rename(logbook->spool, key, kept, err) < 0)
        return -1;
    keep(logbook, kept, status->result_bytes);
    return 0;
}

/* Returns whether the run is over. */
static bool examine(struct logbook *logbook, struct run *run, bool *grains_changed) {
    struct error err;
    struct spool_status status;
    if (spool_status(logbook->spool, run->key, &status, &err) < 0 ||
        (status.state != SPOOL_RUNNING && conclude(logbook, run->key, &status, &err) < 0)) {
        run->is_child = false; /* No signal may be left to come. */
        return err.code == ENOENT;
    }
    *grains_changed |= status.state == SPOOL_FINISHED && status.grains_changed;
    return status.state != SPOOL_RUNNING;
}

/* The agent's other workers have their own handler for this signal, which reaps ours too. */
static void on_news(TIMER_PARAMS) {
    struct logbook *logbook = data;
    bool any = false, grains_changed = false;
    for (size_t i = 0; i < logbook->running.len;) {
        if (examine(logbook, &logbook->running.at[i], &grains_changed)) {
            cut(&logbook->running, i);
            any = true;
        } else if (!logbook->running.at[i++].is_child) {
            timer_start(logbook->poll, POLL_MS);
        }
    }
    if (any)
        logbook->host.finished(logbook->host.data, grains_changed);
}

int logbook_start(struct logbook *logbook, const char *name, struct value *call,
                  const struct conf *conf, const struct value *grains, struct error *err) {
    if ((int64_t)logbook->running.len >= conf->process_count_max)
        return error_set(err, "%zu scheduled jobs are running (process_count_max)",
                         logbook->running.len);
    struct spool_key key = {issuer_for(name), next_number(logbook)};
    value_set_text(call, "jid", jid_format(key.jid).text);
    value_set_int(call, "started_us", clock_wall_us());
    value_set_int(call, "result_max_bytes", LOGBOOK_RESULT_MAX_BYTES);
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, call);
    pid_t pid = spool_start(logbook->spool, key, buf_str(&packed), conf, grains, -1, err);
    if (pid < 0)
        return -1;
    append(&logbook->running, (struct run){key, .is_child = true});
    log_info("started the scheduled job %s in process %d", name, (int)pid);
    return 0;
}

int64_t logbook_count_running(const struct logbook *logbook, const char *name) {
    return count_of(&logbook->running, issuer_for(name));
}

static size_t index_after(const struct runs *runs, int64_t serial) {
    size_t index = runs->len;
    while (index > 0 && runs->at[index - 1].key.jid > serial)
        index--;
    return index;
}

int64_t logbook_next(const struct logbook *logbook, int64_t serial) {
    size_t index = index_after(&logbook->finished, serial);
    return index < logbook->finished.len ? logbook->finished.at[index].key.jid : 0;
}

static int read_run(struct spool *spool, struct spool_key key, int64_t *retcode, struct buf *out,
                    struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf summary = {0};
    struct spool_status status;
    if (spool_status(spool, key, &status, err) < 0 ||
        spool_read_summary(spool, key, &summary, err) < 0)
        return -1;
    const struct value *call = unpack_value(arena, buf_str(&summary), err);
    if (!call || status.result_bytes > LOGBOOK_RESULT_MAX_BYTES)
        return error_set_code(err, ENOENT, "its file is damaged");
    pack_int(out, clock_wall_us() - value_get_int(call, "started_us", 0));
    buf_add(out, buf_str(&summary));
    *retcode = status.retcode;
    return status.state == SPOOL_FINISHED
               ? spool_read(spool, key, 0, (size_t)status.result_bytes, out, err)
               : 0;
}

int logbook_read(struct logbook *logbook, int64_t serial, int64_t *retcode, struct buf *out,
                 struct error *err) {
    size_t index = index_after(&logbook->finished, serial - 1);
    if (read_run(logbook->spool, logbook->finished.at[index].key, retcode, out, err) == 0)
        return 0;
    if (err->code == ENOENT)
        forget(logbook, index);
    return -1;
}

static void adopt(void *data, struct spool_key key) {
    struct logbook *logbook = data;
    struct spool_status status = {0};
    struct error ignored;
    if (key.issuer >= 0)
        return;
    logbook_pass(logbook, key.jid);
    if (key.issuer & FINISHED_BIT) {
        spool_status(logbook->spool, key, &status, &ignored);
        keep(logbook, key, status.result_bytes);
    } else {
        append(&logbook->running, (struct run){.key = key});
        timer_start(logbook->poll, 0);
    }
}

struct logbook *logbook_new(struct event_base *base, struct spool *spool, struct logbook_host host,
                            struct error *err) {
    struct logbook *logbook = xmalloc(sizeof *logbook);
    *logbook =
        (struct logbook){spool, host, .child_ended = evsignal_new(base, SIGCHLD, on_news, logbook),
                         .poll = evtimer_new(base, on_news, logbook)};
    event_add(logbook->child_ended, NULL);
    if (spool_scan(spool, adopt, logbook, err) == 0)
        return logbook;
    logbook_free(logbook);
    return NULL;
}

void logbook_free(struct logbook *logbook) {
    if (!logbook)
        return;
    event_free(logbook->child_ended);
    event_free(logbook->poll);
    free(logbook->running.at);
    free(logbook->finished.at);
    free(logbook);
}

/* The format of one job's file in the spool, shared by the daemon and the worker.
 *
 * A head, then a summary of the call, then the packed result. The head lies within one sector and
 * is updated in place, so after a power loss each update is either whole or absent. Its checksum
 * covers the head and the first 64 KiB of the result, which lets a small result be stored with one
 * sync. A larger one is synced before its head is written, so nobody has to read it to trust it.
 *
 * The lock is an open file description lock: it passes to the worker, ends with the worker, and can
 * be tested without being taken. */
#pragma once
#include "agent/spool.h"

/* The descriptors that a worker is born with. */
enum {
    SPOOL_JOB_FD = 3,
    SPOOL_FOLDER_FD,
    /* A packed map: the conf's `folder` and `settings`, the daemon's `log_file` and `log_level`,
     * the `path` of the job's file, the `grains` and the `call`. */
    SPOOL_ORDERS_FD,
    SPOOL_LIVE_FD, /* Only if the orders have `live`: see live.h. */
};

/* In the machine's own byte order. */
struct spool_head {
    char magic[8]; /* Ends with the format's version. */
    int64_t summary_bytes;
    int64_t pid;
    int64_t started;
    int64_t retcode, result_bytes, grains_changed;
    unsigned char checksum[16];
};

/* For the daemon: locks the empty file `fd`, and writes its head and the packed `summary`. */
int spool_file_begin(int fd, struct str summary, struct error *err);
/* Only a convenience for those who list jobs; the worker records its pid too. */
void spool_file_note_pid(int fd, pid_t pid);

/* For the worker. Once this succeeds the mark survives a power loss, and the job may run. */
int spool_file_mark_started(int fd, int folder_fd, struct spool_head *head, struct error *err);
/* Durably stores the packed `result`, and `head` with the retcode and grains_changed that the
 * caller has put in it. May be called again after a failure. */
int spool_file_finish(int fd, struct spool_head *head, struct str result, struct error *err);

/* For readers. `head` is zeroed unless the file is in our format. */
int spool_file_head(int fd, struct spool_head *head, struct error *err);
int spool_file_locked(int fd, struct error *err); /* 1 if it is, else 0. */
int spool_file_status(int fd, struct spool_status *status, struct error *err);
/* These append to `out`. */
int spool_file_read_summary(int fd, const struct spool_head *head, struct buf *out,
                            struct error *err);
int spool_file_read_result(int fd, const struct spool_head *head, int64_t offset, size_t len,
                           struct buf *out, struct error *err);

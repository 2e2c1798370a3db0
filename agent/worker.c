#include "agent/worker.h"

#include "agent/function.h"
#include "agent/live.h"
#include "agent/spool_file.h"
#include "base/file.h"
#include "base/pack.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ORDERS_MAX_BYTES = 1 << 30,
    STR_HEADER_MAX_BYTES = 5,
    RETRY_FIRST_MS = 20,
    RETRY_MAX_MS = 2000,
};

struct orders {
    struct conf *conf;
    const struct value *grains, *call;
    const char *path; /* Of the job's file. It lasts as long as `conf`. */
    const struct worker_detour *detour;
    void *way; /* The detour's, or NULL for a job that runs here. */
};

static int read_orders(struct arena *arena, struct orders *orders, struct error *err) {
    CLEANUP(closep) int fd = SPOOL_ORDERS_FD;
    CLEANUP(buf_free) struct buf bytes = {0};
    if (lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "rewinding");
    if (file_read_fd(fd, ORDERS_MAX_BYTES, &bytes, err) < 0)
        return -1;
    const struct value *map = unpack_value(arena, buf_str(&bytes), err);
    if (!map)
        return -1;
    *orders = (struct orders){.grains = value_get(map, "grains"), .call = value_get(map, "call")};
    const struct value *settings = value_get(map, "settings");
    if (!settings || !orders->grains || !orders->call)
        return error_set(err, "they are malformed");
    if (value_truthy(value_get(map, "live")))
        live_open(SPOOL_LIVE_FD);
    const char *log_file = value_get_text(map, "log_file", "");
    if (*log_file) /* A job runs even if it cannot log. */
        log_to_file(log_file, (enum log_level)value_get_int(map, "log_level", 0), err);
    orders->conf =
        conf_from_settings(CONF_MINION, value_get_text(map, "folder", ""), settings, err);
    if (!orders->conf)
        return -1;
    orders->path = arena_printf(orders->conf->arena, "%s", value_get_text(map, "path", ""));
    return 0;
}

/* Packs the start of the value's text, then a note, in `max_bytes` if the note alone fits. */
static void pack_cut(struct arena *arena, const struct value *value, size_t max_bytes,
                     struct buf *out) {
    struct str note = str_of(
        arena_printf(arena, "\n[cut: the result is over result_max_bytes, %zu bytes]", max_bytes));
    struct str text = args_as_str(arena, value);
    size_t len = MIN(text.len, max_bytes - MIN(max_bytes, note.len + STR_HEADER_MAX_BYTES));
    for (int i = 0; i < 3 && len && (text.data[len] & 0xc0) == 0x80; i++)
        len--; /* Back to the start of a UTF-8 character. */
    CLEANUP(buf_free) struct buf cut = {0};
    buf_add(&cut, str_slice(text, 0, len));
    buf_add(&cut, note);
    pack_str(out, buf_str(&cut));
}

static int run_job(struct arena *arena, const struct orders *orders, worker_source *source,
                   struct spool_head *head, struct buf *packed, struct error *err) {
    const char *jid = value_get_text(orders->call, "jid", NULL);
    const struct content_source *content =
        source ? source(arena, orders->conf, orders->grains, jid) : NULL;
    struct function_result result;
    if (!orders->way)
        result = function_run_from(content, orders->conf, orders->grains, arena, orders->call);
    else if (orders->detour->run(orders->way, arena, orders->conf, orders->call, content, &result,
                                 err) < 0)
        return -1;
    head->retcode = result.retcode;
    head->grains_changed = result.grains_changed;
    pack_value(packed, result.value);
    int64_t max_bytes = value_get_int(orders->call, "result_max_bytes", INT64_MAX);
    max_bytes = MIN(max_bytes, orders->conf->result_max_bytes);
    if (packed->len > (size_t)max_bytes) {
        buf_free(packed);
        pack_cut(arena, result.value, (size_t)max_bytes, packed);
        head->retcode = result.retcode ? result.retcode : 1;
    }
    return 0;
}

static bool file_is_deleted(void) {
    struct stat info;
    return fstat(SPOOL_JOB_FD, &info) == 0 && info.st_nlink == 0;
}

/* The job has had its effects, so its result waits for room for as long as anyone could read it. */
static int store_result(struct spool_head *head, struct str packed) {
    struct error err;
    for (int pause_ms = RETRY_FIRST_MS; spool_file_finish(SPOOL_JOB_FD, head, packed, &err) < 0;
         pause_ms = MIN(2 * pause_ms, RETRY_MAX_MS)) {
        if (pause_ms == RETRY_FIRST_MS)
            log_warning("A job's result cannot be stored yet, and is kept until it can: %s",
                        err.text);
        if (file_is_deleted())
            return -1;
        poll(NULL, 0, pause_ms);
    }
    return 0;
}

/* Clearing the agent's cache is a common job, and deletes the job's own file. An agent that has
 * been removed, config and all, gets no folder back. */
static void put_file_back(const struct conf *conf, const char *path) {
    struct error err;
    CLEANUP(buf_free) struct buf content = {0};
    if (!file_is_deleted() || access(conf->folder, F_OK) < 0)
        return;
    lseek(SPOOL_JOB_FD, 0, SEEK_SET);
    if (file_read_fd(SPOOL_JOB_FD, SSIZE_MAX, &content, &err) < 0 ||
        file_make_folder(conf->cachedir, 0700, &err) < 0 ||
        file_make_parents(path, 0700, &err) < 0 ||
        file_replace(path, buf_str(&content), 0600, &err) < 0)
        log_error("A job's result is lost, since the outbox was deleted: %s", err.text);
}

static int refuse(const struct error *err) {
    log_error("A job was not started: %s", err->text);
    return 1;
}

int worker_main(worker_source *source, const struct worker_detour *detour) {
    /* Only a file in memory has seals. */
    if (fcntl(SPOOL_ORDERS_FD, F_GET_SEALS) < 0 || fcntl(SPOOL_JOB_FD, F_SETFD, FD_CLOEXEC) < 0) {
        log_error("'mangrove worker' is for the agent to start");
        return 2;
    }
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is waited out, like a full disk. */
    prctl(PR_SET_NAME, "mangrove-worker"); /* It would be listed as "exe". */
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct orders orders;
    if (read_orders(arena, &orders, &err) < 0) {
        error_wrap(&err, "reading its orders");
        return refuse(&err);
    }
    CLEANUP(conf_freep) struct conf *conf = orders.conf;
    orders.detour = detour;
    if (detour && detour->open(arena, conf, orders.grains, orders.call, &orders.way, &err) < 0)
        return refuse(&err);
    struct spool_head head;
    if (spool_file_mark_started(SPOOL_JOB_FD, SPOOL_FOLDER_FD, &head, &err) < 0) {
        error_wrap(&err, "marking it as started in the outbox");
        return refuse(&err);
    }
    close(SPOOL_FOLDER_FD);
    CLEANUP(buf_free) struct buf packed = {0};
    if (run_job(arena, &orders, source, &head, &packed, &err) < 0) {
        log_error("A job on %s was interrupted: %s", conf->id, err.text);
        return 1;
    }
    arena_reset(arena);
    live_close();
    if (store_result(&head, buf_str(&packed)) < 0)
        return 1;
    buf_free(&packed);
    put_file_back(conf, orders.path);
    return 0;
}

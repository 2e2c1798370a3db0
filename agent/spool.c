/* A job's file is "JID-ISSUER" in the outbox folder. While it may be running it has a second link
 * in the subfolder "running", so that listing jobs does not pass over the finished ones. That link
 * is only a hint: the lock decides. */
#include "agent/spool.h"

#include "agent/spawn.h"
#include "agent/spool_file.h"
#include "base/file.h"
#include "base/pack.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FOLDER "mangrove-outbox"
#define RUNNING "running"

enum {
    SUMMARY_FIELD_MAX_BYTES = 4096,
    SUMMARY_MAX_FIELDS = 16,
};

struct spool {
    char *path;
    int folder_fd, running_fd;
};

struct job_name {
    char text[2 * 16 + 2];
};

static struct job_name name_of(struct spool_key key) {
    struct job_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%016" PRIx64, (uint64_t)key.jid,
             (uint64_t)key.issuer);
    return name;
}

static bool key_of(const char *name, struct spool_key *key) {
    char *end;
    key->jid = (int64_t)strtoull(name, &end, 16);
    key->issuer = *end ? (int64_t)strtoull(end + 1, NULL, 16) : 0;
    return strcmp(name, name_of(*key).text) == 0;
}

static int open_folder(int at, const char *path) {
    return openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A start mark is only as durable as the folders above it, any of which may be new. One that we
 * may not read or sync is not one that we made. */
static void sync_ancestors(const char *path) {
    CLEANUP(freep) char *copy = xstrdup(path);
    for (char *folder = copy; strlen(folder) > 1;) {
        folder = dirname(folder);
        CLEANUP(closep) int fd = open_folder(AT_FDCWD, folder);
        if (fd >= 0)
            fsync(fd);
    }
}

static void close_folders(struct spool *spool) {
    closep(&spool->folder_fd);
    closep(&spool->running_fd);
    spool->folder_fd = spool->running_fd = -1;
}

static int open_folders(struct spool *spool, struct error *err) {
    CLEANUP(freep) char *running = xasprintf("%s/" RUNNING, spool->path);
    if (file_make_folder(spool->path, 0700, err) < 0 || file_make_folder(running, 0700, err) < 0)
        return -1;
    close_folders(spool);
    if ((spool->folder_fd = open_folder(AT_FDCWD, spool->path)) < 0 ||
        (spool->running_fd = open_folder(spool->folder_fd, RUNNING)) < 0)
        return error_errno(err, "opening %s", running);
    sync_ancestors(spool->path);
    return 0;
}

struct spool *spool_new(const char *cachedir, struct error *err) {
    struct spool *spool = xmalloc(sizeof *spool);
    *spool = (struct spool){xasprintf("%s/" FOLDER, cachedir), -1, -1};
    if (open_folders(spool, err) == 0)
        return spool;
    spool_free(spool);
    return NULL;
}

void spool_free(struct spool *spool) {
    if (!spool)
        return;
    close_folders(spool);
    free(spool->path);
    free(spool);
}

/* Copies the packed map `call`, with a note in place of each long field. */
static void summarise(struct str call, struct buf *out) {
    struct unpacker in = {.rest = call};
    size_t count = unpack_map(&in);
    count = count < SUMMARY_MAX_FIELDS ? count : SUMMARY_MAX_FIELDS;
    pack_map(out, count);
    for (size_t i = 0; i < 2 * count; i++) {
        struct str field = unpack_skip(&in);
        if (in.failed || field.len > SUMMARY_FIELD_MAX_BYTES)
            pack_str(out, STR("(too long to show)"));
        else
            buf_add(out, field);
    }
}

static int open_orders(const char *path, struct str call, const struct conf *conf,
                       const struct value *grains, bool live, struct error *err) {
    CLEANUP(buf_free) struct buf orders = {0};
    const char *texts[] = {"folder", conf->folder, "path", path, "log_file", conf->log_file ?: ""};
    pack_map(&orders, COUNT_OF(texts) / 2 + 5);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(&orders, str_of(texts[i]));
    pack_str(&orders, STR("log_level"));
    pack_int(&orders, conf->log_level_logfile);
    pack_str(&orders, STR("live"));
    pack_bool(&orders, live);
    pack_str(&orders, STR("settings"));
    pack_value(&orders, conf->settings);
    pack_str(&orders, STR("grains"));
    pack_value(&orders, grains);
    pack_str(&orders, STR("call"));
    buf_add(&orders, call);
    int fd = memfd_create("mangrove-orders", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "making a file in memory");
    if (file_write_all(fd, buf_str(&orders), err) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Operators clear caches under a running agent. */
static int reopen_if_deleted(struct spool *spool, struct error *err) {
    return faccessat(spool->folder_fd, RUNNING, F_OK, 0) < 0 ? open_folders(spool, err) : 0;
}

static int create_job_file(struct spool *spool, const char *name, struct error *err) {
    if (reopen_if_deleted(spool, err) < 0)
        return -1;
    int fd = openat(spool->folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "creating %s/%s", spool->path, name) : fd;
}

static pid_t launch(struct spool *spool, const char *name, int fd, int orders_fd, int live_fd,
                    struct str call, struct error *err) {
    CLEANUP(buf_free) struct buf summary = {0};
    summarise(call, &summary);
    if (spool_file_begin(fd, buf_str(&summary), err) < 0)
        return error_wrap(err, "%s/%s", spool->path, name);
    unlinkat(spool->running_fd, name, 0); /* A power loss can leave a link without its file. */
    if (linkat(spool->folder_fd, name, spool->running_fd, name, 0) < 0)
        return error_errno(err, "creating %s/" RUNNING "/%s", spool->path, name);
    int fds[] = {fd, spool->folder_fd, orders_fd, live_fd};
    pid_t pid = spawn_self("worker", fds, (int)COUNT_OF(fds) - (live_fd < 0), err);
    if (pid > 0)
        spool_file_note_pid(fd, pid);
    return pid;
}

pid_t spool_start(struct spool *spool, struct spool_key key, struct str call,
                  const struct conf *conf, const struct value *grains, int live_fd,
                  struct error *err) {
    struct job_name name = name_of(key);
    CLEANUP(freep) char *path = xasprintf("%s/%s", spool->path, name.text);
    CLEANUP(closep) int orders_fd = open_orders(path, call, conf, grains, live_fd >= 0, err);
    CLEANUP(closep) int fd = orders_fd < 0 ? -1 : create_job_file(spool, name.text, err);
    if (fd < 0)
        return -1;
    pid_t pid = launch(spool, name.text, fd, orders_fd, live_fd, call, err);
    if (pid < 0)
        spool_remove(spool, key);
    return pid;
}

/* Visits the jobs in the folder `at`, oldest first. */
static int scan(int at, void (*visit)(void *data, struct spool_key key), void *data) {
    struct dirent **entries;
    int count = scandirat(at, ".", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        struct spool_key key;
        if (key_of(entries[i]->d_name, &key))
            visit(data, key);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return count;
}

int spool_scan(struct spool *spool, void (*visit)(void *data, struct spool_key key), void *data,
               struct error *err) {
    return scan(spool->folder_fd, visit, data) < 0 ? error_errno(err, "listing %s", spool->path)
                                                   : 0;
}

static int open_job(int folder_fd, struct spool_key key, struct error *err) {
    int fd = openat(folder_fd, name_of(key).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "opening") : fd;
}

int spool_status(struct spool *spool, struct spool_key key, struct spool_status *status,
                 struct error *err) {
    CLEANUP(closep) int fd = open_job(spool->folder_fd, key, err);
    if (fd < 0 && err->code == ENOENT && reopen_if_deleted(spool, err) == 0)
        fd = open_job(spool->folder_fd, key, err); /* Its worker may have put it back. */
    if (fd < 0 || spool_file_status(fd, status, err) < 0)
        return error_wrap(err, "%s/%s", spool->path, name_of(key).text);
    if (status->state != SPOOL_RUNNING)
        unlinkat(spool->running_fd, name_of(key).text, 0);
    return 0;
}

int spool_read(struct spool *spool, struct spool_key key, int64_t offset, size_t len,
               struct buf *out, struct error *err) {
    CLEANUP(closep) int fd = open_job(spool->folder_fd, key, err);
    struct spool_head head;
    if (fd < 0 || spool_file_head(fd, &head, err) < 0 ||
        spool_file_read_result(fd, &head, offset, len, out, err) < 0)
        return error_wrap(err, "%s/%s", spool->path, name_of(key).text);
    return 0;
}

int spool_read_summary(struct spool *spool, struct spool_key key, struct buf *out,
                       struct error *err) {
    CLEANUP(closep) int fd = open_job(spool->folder_fd, key, err);
    struct spool_head head;
    if (fd < 0 || spool_file_head(fd, &head, err) < 0 ||
        spool_file_read_summary(fd, &head, out, err) < 0)
        return error_wrap(err, "%s/%s", spool->path, name_of(key).text);
    return 0;
}

int spool_rename(struct spool *spool, struct spool_key from, struct spool_key to,
                 struct error *err) {
    if (renameat(spool->folder_fd, name_of(from).text, spool->folder_fd, name_of(to).text) < 0)
        return error_errno(err, "renaming %s/%s", spool->path, name_of(from).text);
    fsync(spool->folder_fd); /* Whatever comes of this, the file has its new name. */
    return 0;
}

/* Needs no sync: a file that a power loss brings back is only reported again. */
void spool_remove(struct spool *spool, struct spool_key key) {
    unlinkat(spool->running_fd, name_of(key).text, 0);
    unlinkat(spool->folder_fd, name_of(key).text, 0);
}

struct listing {
    int folder_fd;
    struct value *jobs; /* NULL after a failure. */
    struct error *err;
};

static void list_job(void *data, struct spool_key key) {
    struct listing *listing = data;
    if (!listing->jobs)
        return;
    CLEANUP(closep) int fd = open_job(listing->folder_fd, key, listing->err);
    if (fd < 0 && listing->err->code != ENOENT)
        listing->jobs = NULL;
    /* The rest fails only for a job that has just ended without starting. */
    struct error ignored;
    struct spool_head head;
    CLEANUP(buf_free) struct buf summary = {0};
    if (fd < 0 || spool_file_locked(fd, &ignored) != 1 ||
        spool_file_head(fd, &head, &ignored) < 0 ||
        spool_file_read_summary(fd, &head, &summary, &ignored) < 0)
        return;
    struct value *job = unpack_value(listing->jobs->list.arena, buf_str(&summary), &ignored);
    if (value_is(job, VALUE_MAP)) {
        value_set_int(job, "pid", head.pid);
        value_append(listing->jobs, job);
    }
}

struct value *spool_running(struct arena *arena, const char *cachedir, struct error *err) {
    const char *path = arena_printf(arena, "%s/" FOLDER "/" RUNNING, cachedir);
    CLEANUP(closep) int fd = open_folder(AT_FDCWD, path);
    struct listing listing = {fd, value_list(arena), err};
    if (fd < 0 && errno == ENOENT)
        return listing.jobs;
    if (fd < 0 || scan(fd, list_job, &listing) < 0) {
        error_errno(err, "listing %s", path);
        return NULL;
    }
    if (!listing.jobs)
        error_wrap(err, "listing %s", path);
    return listing.jobs;
}

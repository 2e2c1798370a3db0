#include "agent/spool_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "MGVJOB1"

enum {
    CHECKED_BYTES = 64 << 10,
    SUMMARY_MAX_BYTES = 1 << 20,
};

static int write_at(int fd, int64_t offset, struct str bytes, struct error *err) {
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = pwrite(fd, bytes.data + done, bytes.len - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return error_errno(err, "writing");
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static int write_durably(int fd, int64_t offset, struct str bytes, struct error *err) {
    if (write_at(fd, offset, bytes, err) < 0)
        return -1;
    return fdatasync(fd) < 0 ? error_errno(err, "syncing") : 0;
}

static int read_at(int fd, int64_t offset, size_t len, struct buf *out, struct error *err) {
    char *room = buf_reserve(out, len);
    for (size_t done = 0; done < len;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, room + done, len - done, offset + (off_t)done));
        if (got <= 0)
            return got ? error_errno(err, "reading") : error_set(err, "the file ends early");
        done += (size_t)got;
    }
    out->len += len;
    return 0;
}

static struct str head_bytes(const struct spool_head *head) {
    return str_bytes(head, sizeof *head);
}

static int64_t result_offset(const struct spool_head *head) {
    return (int64_t)sizeof *head + head->summary_bytes;
}

static void set_checksum(struct spool_head *head, struct str result) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof head->checksum);
    crypto_generichash_update(&state, (const void *)head, offsetof(struct spool_head, checksum));
    crypto_generichash_update(&state, (const void *)result.data, MIN(result.len, CHECKED_BYTES));
    crypto_generichash_final(&state, head->checksum, sizeof head->checksum);
}

int spool_file_begin(int fd, struct str summary, struct error *err) {
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return error_errno(err, "locking");
    struct spool_head head = {MAGIC, .summary_bytes = (int64_t)summary.len};
    CLEANUP(buf_free) struct buf bytes = {0};
    buf_add(&bytes, head_bytes(&head));
    buf_add(&bytes, summary);
    return write_at(fd, 0, buf_str(&bytes), err);
}

void spool_file_note_pid(int fd, pid_t pid) {
    struct error ignored;
    int64_t wide = pid;
    write_at(fd, offsetof(struct spool_head, pid), str_bytes(&wide, sizeof wide), &ignored);
}

int spool_file_mark_started(int fd, int folder_fd, struct spool_head *head, struct error *err) {
    if (spool_file_head(fd, head, err) < 0)
        return -1;
    if (!head->magic[0] || head->started)
        return error_set(err, "this is not the file of a new job");
    head->pid = getpid();
    head->started = true;
    if (write_durably(fd, 0, head_bytes(head), err) == 0) {
        if (fsync(folder_fd) == 0)
            return 0;
        error_errno(err, "syncing the folder");
    }
    /* An empty file says "not started", and takes no room. If even this fails, the job is at worst
     * reported as interrupted. */
    return ftruncate(fd, 0) < 0 ? error_wrap(err, "the start mark may remain") : -1;
}

/* After a failed sync the kernel may forget which pages were dirty, so each try writes it all. */
int spool_file_finish(int fd, struct spool_head *head, struct str result, struct error *err) {
    int64_t offset = result_offset(head);
    bool sealed_before = head->result_bytes > 0;
    int outcome = 0;
    if (result.len <= CHECKED_BYTES)
        outcome = write_at(fd, offset, result, err);
    else if (!sealed_before) /* Once a head vouches for these bytes, they stay untouched. */
        outcome = write_durably(fd, offset, result, err);
    /* Give the room back, or workers could each hold part of what any one of them needs. */
    if (outcome < 0)
        return ftruncate(fd, offset) < 0 ? error_wrap(err, "part of it remains") : -1;
    head->result_bytes = (int64_t)result.len;
    set_checksum(head, result);
    return write_durably(fd, 0, head_bytes(head), err);
}

static int read_raw_head(int fd, struct spool_head *head, struct error *err) {
    *head = (struct spool_head){0};
    return pread(fd, head, sizeof *head, 0) < 0 ? error_errno(err, "reading") : 0;
}

static bool is_ours(const struct spool_head *head) {
    return memcmp(head->magic, MAGIC, sizeof head->magic) == 0 && head->summary_bytes >= 0 &&
           head->summary_bytes <= SUMMARY_MAX_BYTES && head->result_bytes >= 0;
}

int spool_file_head(int fd, struct spool_head *head, struct error *err) {
    int outcome = read_raw_head(fd, head, err);
    if (!is_ours(head))
        *head = (struct spool_head){0};
    return outcome;
}

int spool_file_locked(int fd, struct error *err) {
    struct flock lock = {.l_type = F_RDLCK};
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return error_errno(err, "testing the lock");
    return lock.l_type != F_UNLCK;
}

/* 1 if the file holds the result that its head describes, else 0. */
static int result_is_whole(int fd, const struct spool_head *head, struct error *err) {
    struct stat info;
    if (fstat(fd, &info) < 0)
        return error_errno(err, "reading");
    if (!head->result_bytes || info.st_size - result_offset(head) < head->result_bytes)
        return 0;
    CLEANUP(buf_free) struct buf start = {0};
    if (read_at(fd, result_offset(head), MIN(head->result_bytes, CHECKED_BYTES), &start, err) < 0)
        return -1;
    struct spool_head expected = *head;
    set_checksum(&expected, buf_str(&start));
    return str_equal(head_bytes(head), head_bytes(&expected));
}

int spool_file_status(int fd, struct spool_status *status, struct error *err) {
    /* The lock comes first: once it is gone, the file no longer changes. */
    int locked = spool_file_locked(fd, err);
    struct spool_head head;
    if (locked < 0 || read_raw_head(fd, &head, err) < 0)
        return -1;
    /* Whatever we cannot read might have run. */
    *status = (struct spool_status){.state = SPOOL_INTERRUPTED};
    bool blank = sodium_is_zero((const void *)&head, sizeof head);
    if (locked) {
        *status = (struct spool_status){SPOOL_RUNNING, .pid = is_ours(&head) ? (pid_t)head.pid : 0};
    } else if (blank || (is_ours(&head) && !head.started && !head.result_bytes)) {
        status->state = SPOOL_NOT_STARTED;
    } else if (is_ours(&head)) {
        int whole = result_is_whole(fd, &head, err);
        if (whole <= 0)
            return whole;
        *status = (struct spool_status){SPOOL_FINISHED, 0, head.retcode, head.result_bytes,
                                        head.grains_changed};
    }
    return 0;
}

int spool_file_read_summary(int fd, const struct spool_head *head, struct buf *out,
                            struct error *err) {
    return read_at(fd, sizeof *head, (size_t)head->summary_bytes, out, err);
}

int spool_file_read_result(int fd, const struct spool_head *head, int64_t offset, size_t len,
                           struct buf *out, struct error *err) {
    if (offset < 0 || offset > head->result_bytes || len > (size_t)(head->result_bytes - offset))
        return error_set_code(err, ERANGE, "the result has only %lld bytes",
                              (long long)head->result_bytes);
    return read_at(fd, result_offset(head) + offset, len, out, err);
}

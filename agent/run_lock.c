#include "agent/run_lock.h"

#include "agent/job_data.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct held_lock {
    int fd;
    unsigned depth;
};

static struct held_lock *held_by(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct held_lock));
}

static const char *lock_path(struct function_context *ctx) {
    return arena_printf(ctx->arena, "%s/mangrove-state.lock", ctx->conf->cachedir);
}

static void describe_holder(int fd, struct error *err) {
    char text[256];
    ssize_t len = pread(fd, text, sizeof text - 1, 0);
    text[len > 0 ? len : 0] = '\0';
    error_format(err, EBUSY, "%s", *text ? text : "Another state run is starting");
}

int run_lock_take(struct function_context *ctx, const char *function, bool queue,
                  struct error *err) {
    struct held_lock *held = held_by(ctx);
    if (held->depth) {
        held->depth++;
        return 1;
    }
    const char *path = lock_path(ctx);
    if (file_make_parents(path, 0700, err) < 0)
        return -1;
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct flock whole = {.l_type = F_WRLCK};
    if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, queue ? F_OFD_SETLKW : F_OFD_SETLK, &whole)) < 0) {
        if (fd < 0 || errno != EAGAIN)
            return error_errno(err, "locking %s", path);
        describe_holder(fd, err);
        return 0;
    }
    /* Only a courtesy to whoever finds the lock taken: a full disk must not stop the run that is
     * meant to clear it. */
    const char *note =
        arena_printf(ctx->arena, "The function \"%s\" is running as PID %d with jid %s", function,
                     (int)getpid(), ctx->job.jid ? ctx->job.jid : "none");
    file_write_all(fd, str_bytes(note, strlen(note) + 1), err);
    *held = (struct held_lock){fd, 1};
    fd = -1; /* NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it. */
    return 1;
}

void run_lock_release(struct function_context *ctx) {
    struct held_lock *held = held_by(ctx);
    if (--held->depth == 0)
        close(held->fd);
}

int run_lock_is_taken(struct function_context *ctx, struct error *err) {
    if (held_by(ctx)->depth)
        return 0;
    const char *path = lock_path(ctx);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct flock whole = {.l_type = F_WRLCK};
    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &whole) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "reading %s", path);
    if (whole.l_type != F_UNLCK)
        describe_holder(fd, err);
    return whole.l_type != F_UNLCK;
}

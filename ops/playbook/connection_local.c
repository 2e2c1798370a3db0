/* Tasks on this machine, in a child process that serves one after another. */
#include "ops/playbook/connection.h"

#include "agent/playbook/task.h"
#include "agent/spawn.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
};

struct local {
    struct connection connection;
    char *folder;
    int fd;
    pid_t pid;
    struct buf input, output;
    size_t sent;
};

static int spawn_server(struct local *local, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "starting a local task");
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    spawn_attributes_init(&attributes, 0);
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO)
                   ?: posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)
                   ?: posix_spawn_file_actions_addchdir_np(&actions, local->folder)
                   ?: posix_spawn(&local->pid, "/proc/self/exe", &actions, &attributes,
                                  (char *[]){"mangrove", TASK_SERVER_WORD, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    local->fd = ends[0];
    return code ? error_set(err, "starting a local task in %s: %s", local->folder, strerror(code))
                : 0;
}

static int send_more(struct local *local, struct error *err) {
    ssize_t sent = send(local->fd, local->output.data + local->sent,
                        local->output.len - local->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN ? 0 : error_errno(err, "sending a local task");
    if ((local->sent += (size_t)sent) == local->output.len) {
        buf_free(&local->output);
        local->sent = 0;
    }
    return 0;
}

static int start(struct connection *connection, const struct value *request, struct error *err) {
    struct local *local = (struct local *)connection;
    if (local->fd < 0 && spawn_server(local, err) < 0)
        return -1;
    task_frame_add(&local->output, request);
    return send_more(local, err);
}

static size_t waits_for(struct connection *connection, struct pollfd fds[CONNECTION_MAX_FDS]) {
    const struct local *local = (struct local *)connection;
    fds[0] = (struct pollfd){local->fd, local->output.len ? POLLOUT : POLLIN, 0};
    return 1;
}

static int advance(struct connection *connection, struct arena *arena, struct value **result,
                   struct error *err) {
    struct local *local = (struct local *)connection;
    if (local->output.len)
        return send_more(local, err);
    ssize_t got = recv(local->fd, buf_reserve(&local->input, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return 0;
    if (got <= 0)
        return error_set(err, "the process that ran the task ended without a result");
    local->input.len += (size_t)got;
    return task_frame_take(&local->input, arena, result, err);
}

static void free_local(struct connection *connection) {
    struct local *local = (struct local *)connection;
    closep(&local->fd);
    while (local->pid > 0 && waitpid(local->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    buf_free(&local->input);
    buf_free(&local->output);
    free(local->folder);
    free(local);
}

struct connection *connection_local_new(const char *folder) {
    static const struct connection_kind kind = {start, waits_for, advance, free_local};
    struct local *local = xmalloc(sizeof *local);
    *local = (struct local){{&kind}, xstrdup(folder), .fd = -1};
    return &local->connection;
}

#include "agent/custom/plugin.h"

#include "agent/custom/wire.h"
#include "agent/spawn.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LINE_MAX_BYTES = 512 << 20,
    READ_BYTES = 64 << 10,
    REMARKS_MAX_BYTES = 1000,
    LINGER_MS = 2000,
};

struct plugin {
    struct arena *arena;
    const char *name;
    pid_t pid; /* 0 once it is stopped. */
    int status;
    int fd, exit_fd, remarks_fd;
    struct buf input;
    const char *remarks; /* The last that it wrote to standard error. */
};

static int spawn(struct plugin *plugin, const char *const *argv, int their_fd, int extra_fd) {
    posix_spawnattr_t attributes;
    spawn_attributes_init(&attributes, 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int fds[] = {their_fd, their_fd, plugin->remarks_fd, extra_fd};
    int count = PLUGIN_EXTRA_FD + (extra_fd >= 0), code = 0;
    for (int i = 0; i < count && !code; i++)
        code = posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    code = code ?: posix_spawn_file_actions_addclosefrom_np(&actions, count);
    code =
        code ?: posix_spawnp(&plugin->pid, argv[0], &actions, &attributes, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static void release(void *plugin) {
    plugin_stop(plugin);
}

struct plugin *plugin_start(struct arena *arena, const char *const *argv, int extra_fd,
                            struct error *err) {
    struct plugin *plugin = arena_alloc(arena, sizeof *plugin);
    *plugin = (struct plugin){arena, argv[0], .exit_fd = -1, .remarks = "",
                              .remarks_fd = memfd_create("stderr", MFD_CLOEXEC)};
    int ends[2] = {-1, -1};
    bool ready = plugin->remarks_fd >= 0 && fcntl(plugin->remarks_fd, F_SETFL, O_APPEND) == 0 &&
                 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    int code = ready ? spawn(plugin, argv, ends[1], extra_fd) : errno;
    plugin->fd = ends[0];
    closep(&ends[1]);
    if (code) {
        plugin->pid = 0;
        plugin_stop(plugin);
        error_format(err, code, "starting %s: %s", argv[0], strerror(code));
        return NULL;
    }
    plugin->exit_fd = (int)syscall(SYS_pidfd_open, plugin->pid, 0);
    arena_defer(arena, release, plugin);
    return plugin;
}

static void take_remarks(struct plugin *plugin) {
    char tail[REMARKS_MAX_BYTES];
    off_t size = lseek(plugin->remarks_fd, 0, SEEK_END);
    ssize_t got = pread(plugin->remarks_fd, tail, sizeof tail, MAX(size - (off_t)sizeof tail, 0));
    if (got <= 0 || ftruncate(plugin->remarks_fd, 0) < 0)
        return;
    plugin->remarks = arena_str(plugin->arena, str_trim(str_bytes(tail, (size_t)got))).data;
    log_info("%s printed: %s", plugin->name, plugin->remarks);
}

/* A child of its own may keep the socket open, so its end is watched too. Returns as poll does. */
static int await(const struct plugin *plugin, short events, int timeout_ms) {
    struct pollfd fds[] = {{plugin->fd, events, 0}, {plugin->exit_fd, POLLIN, 0}};
    return (int)TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), timeout_ms));
}

void plugin_stop(struct plugin *plugin) {
    if (plugin->pid) {
        shutdown(plugin->fd, SHUT_WR);
        struct pollfd end = {plugin->exit_fd >= 0 ? plugin->exit_fd : plugin->fd,
                             plugin->exit_fd >= 0 ? POLLIN : 0, 0};
        if (TEMP_FAILURE_RETRY(poll(&end, 1, LINGER_MS)) <= 0)
            kill(plugin->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(plugin->pid, &plugin->status, 0));
        take_remarks(plugin);
    }
    closep(&plugin->fd);
    closep(&plugin->exit_fd);
    closep(&plugin->remarks_fd);
    plugin->fd = plugin->exit_fd = plugin->remarks_fd = -1;
    plugin->pid = 0;
    buf_free(&plugin->input);
}

bool plugin_is_running(const struct plugin *plugin) {
    return plugin->pid;
}

/* A program may answer without reading, so a failure here is left for the reading to find. */
static void send_line(const struct plugin *plugin, const struct value *message) {
    CLEANUP(buf_free) struct buf line = {0};
    wire_add(&line, message);
    for (size_t sent = 0; sent < line.len;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(send(plugin->fd, line.data + sent, line.len - sent, MSG_NOSIGNAL));
        if (count < 0)
            return;
        sent += (size_t)count;
    }
}

static int explain_end(struct plugin *plugin, struct error *err) {
    plugin_stop(plugin);
    bool exited = WIFEXITED(plugin->status);
    return error_set(err, "%s ended with %s %d before it answered%s%s", plugin->name,
                     exited ? "exit code" : "signal",
                     exited ? WEXITSTATUS(plugin->status) : WTERMSIG(plugin->status),
                     *plugin->remarks ? ": " : "", plugin->remarks);
}

/* Sets `*len` to that of the first line of the input, with its end. The last may lack one. */
static int read_line(struct plugin *plugin, int timeout_ms, size_t *len, struct error *err) {
    struct buf *input = &plugin->input;
    for (size_t seen = 0;;) {
        ptrdiff_t end = str_find(str_slice(buf_str(input), seen, input->len), STR("\n"));
        *len = end < 0 ? input->len : seen + (size_t)end + 1;
        if (end >= 0)
            return 0;
        if ((seen = input->len) > LINE_MAX_BYTES)
            return error_set(err, "%s printed a line of over %d MiB", plugin->name,
                             LINE_MAX_BYTES >> 20);
        if (await(plugin, POLLIN, timeout_ms) == 0)
            return error_set(err, "%s did not answer in %d s", plugin->name, timeout_ms / 1000);
        ssize_t got = recv(plugin->fd, buf_reserve(input, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
        if (got <= 0)
            return input->len ? 0 : explain_end(plugin, err);
        input->len += (size_t)got;
    }
}

static struct value *receive(struct plugin *plugin, int timeout_ms, struct error *err) {
    struct str line = {0};
    size_t len = 0;
    while (!line.len) {
        if (len)
            buf_consume(&plugin->input, len);
        if (read_line(plugin, timeout_ms, &len, err) < 0)
            return NULL;
        line = str_trim(str_slice(buf_str(&plugin->input), 0, len));
    }
    struct value *message = wire_parse(plugin->arena, line, err);
    buf_consume(&plugin->input, len);
    if (value_is(message, VALUE_MAP))
        return message;
    if (message)
        error_format(err, 0, "it is %s", value_type_name(message));
    error_prefix(err, "%s printed a line that is not a JSON object", plugin->name);
    return NULL;
}

struct value *plugin_exchange(struct plugin *plugin, const struct value *message, int timeout_ms,
                              struct error *err) {
    if (!plugin->pid) {
        explain_end(plugin, err);
        return NULL;
    }
    plugin->remarks = "";
    send_line(plugin, message);
    struct value *answer = receive(plugin, timeout_ms, err);
    if (answer)
        take_remarks(plugin);
    else
        plugin_stop(plugin);
    return answer;
}

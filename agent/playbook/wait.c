/* wait_for: until a port answers or a file appears, or the reverse. */
#include "agent/playbook/files.h"
#include "base/clock.h"
#include "base/regex.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_BANNER_BYTES ((size_t)1 << 20)

struct wait_args {
    const char *host, *port, *path, *state, *search_regex, *msg;
    int64_t timeout, delay, sleep, connect_timeout;
};

#define ROW(...) ARG(struct wait_args, __VA_ARGS__)
static const struct arg_spec wait_spec[] = {
    ROW(host, ARG_TEXT, "The host of the port.", .fallback = "127.0.0.1"),
    ROW(port, ARG_TEXT, "A TCP port."),
    ROW(path, ARG_TEXT, "A file, in place of a port."),
    ROW(state, ARG_TEXT, "`started` or `present`; `stopped` or `absent`.", .fallback = "started"),
    ROW(search_regex, ARG_TEXT, "What the file must hold, or the port say."),
    ROW(timeout, ARG_INT, "The most seconds to wait.", .fallback = "300"),
    ROW(delay, ARG_INT, "Seconds before the first look."),
    ROW(sleep, ARG_INT, "Seconds between looks.", .fallback = "1"),
    ROW(connect_timeout, ARG_INT, "Seconds for each connection.", .fallback = "5"),
    ROW(msg, ARG_TEXT, "What to say on failure."),
    {0},
};

static bool holds(struct regex *regex, struct str text) {
    struct error gave_up;
    return !regex || regex_find(regex, text, REGEX_SEARCH, &gave_up) > 0;
}

static bool answers(const struct addrinfo *address, int64_t seconds, struct regex *regex) {
    CLEANUP(closep) int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {.tv_sec = seconds};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) < 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        return false;
    CLEANUP(buf_free) struct buf said = {0};
    while (!holds(regex, buf_str(&said))) {
        ssize_t got = read(fd, buf_reserve(&said, BUFSIZ), BUFSIZ);
        if (got <= 0 || (said.len += (size_t)got) > MAX_BANNER_BYTES)
            return false;
    }
    return true;
}

static bool is_there(const struct task_context *task, const struct wait_args *args,
                     struct regex *regex) {
    if (args->path) {
        CLEANUP(arena_freep) struct arena *scratch = arena_new();
        struct task_context look = {.ctx = &(struct function_context){.arena = scratch}};
        struct files_text file;
        struct error unreadable;
        return access(task_path(task, args->path), F_OK) == 0 &&
               (!regex || (files_load(&look, args->path, &file, &unreadable) == 0 &&
                           holds(regex, file.before)));
    }
    struct addrinfo *all;
    if (getaddrinfo(args->host, args->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all))
        return false;
    bool found = false;
    for (const struct addrinfo *address = all; address && !found; address = address->ai_next)
        found = answers(address, args->connect_timeout, regex);
    freeaddrinfo(all);
    return found;
}

static void pause_for(int64_t seconds) {
    sleep(seconds > 0 ? (unsigned)seconds : 0);
}

static struct value *run_wait(const struct task_context *task, const void *raw, struct error *err) {
    const struct wait_args *args = raw;
    struct regex *regex = NULL;
    int state = task_choice("state", args->state, "started present stopped absent", err);
    if (state < 0 ||
        (args->search_regex && !(regex = regex_compile(task->ctx->arena, str_of(args->search_regex),
                                                       REGEX_MULTILINE, err))))
        return NULL;
    bool has_subject = args->path || args->port, reached = !has_subject;
    int64_t start_ms = clock_monotonic_ms();
    pause_for(has_subject ? args->delay : args->timeout);
    while (!reached && !(reached = is_there(task, args, regex) == (state < 2)) &&
           (clock_monotonic_ms() - start_ms) / 1000 < args->timeout)
        pause_for(args->sleep ?: 1);
    struct value *result = task_keywords(task, "state", args->state, "path", args->path, NULL);
    value_set_int(result, "elapsed", (clock_monotonic_ms() - start_ms) / 1000);
    if (reached)
        return result;
    if (args->msg)
        return task_failed(result, "%s", args->msg);
    return task_failed(result, "Timeout: %s%s%s is still not %s", args->path ?: args->host,
                       args->path ? "" : ":", args->path ? "" : args->port, args->state);
}

const struct task_module wait_tasks[] = {
    {"wait_for", run_wait, wait_spec, .cannot_check = true},
    {0},
};

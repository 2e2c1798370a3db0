#include "router/history/copier_host.h"

#include "agent/spawn.h"
#include "base/clock.h"
#include "router/job_store.h"
#include "router/local_wire.h"
#include "router/timer.h"

#include <event2/bufferevent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RESTART_MS = 1000
};

struct copier_host {
    struct event_base *base;
    struct job_store *store;
    const struct conf *conf;
    struct bufferevent *stream; /* NULL while there is no process. The pillar pool reaps it. */
    struct event *start;
    int64_t busy_since_ms; /* 0 while it is idle. */
};

bool history_is_shared(const struct conf *conf) {
    return value_is_text(value_get(conf->settings, "master_job_cache"), "pgjsonb");
}

static void dismiss(struct copier_host *host) {
    if (host->stream)
        bufferevent_free(host->stream);
    host->stream = NULL;
    event_del(host->start);
}

static void try_again(struct copier_host *host) {
    timer_start(host->start, RESTART_MS);
    host->busy_since_ms = host->busy_since_ms ?: clock_monotonic_ms();
}

static void on_hang_up(struct bufferevent *stream UNUSED, short what UNUSED, void *host) {
    log_error("the process that copies to the shared history ended; another takes its place");
    dismiss(host);
    try_again(host);
}

static void send_order(struct copier_host *host) {
    CLEANUP(buf_free) struct buf order = {0};
    buf_repeat(&order, 0, LOCAL_HEADER_BYTES);
    pack_list(&order, 2);
    pack_str(&order, str_of(host->conf->folder));
    pack_value(&order, host->conf->settings);
    local_write_header(order.data, LOCAL_REQUEST, order.len - LOCAL_HEADER_BYTES);
    bufferevent_write(host->stream, order.data, order.len);
}

static int start_process(struct copier_host *host, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "making a socket");
    CLEANUP(closep) int theirs = ends[1];
    CLEANUP(closep) int console = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (spawn_self("history-copier", (int[]){theirs, console}, 2, err) < 0) {
        close(ends[0]);
        return -1;
    }
    evutil_make_socket_nonblocking(ends[0]);
    host->stream = bufferevent_socket_new(host->base, ends[0], BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(host->stream, NULL, NULL, on_hang_up, host);
    bufferevent_enable(host->stream, EV_READ);
    send_order(host);
    return 0;
}

static void on_start(TIMER_PARAMS) {
    struct error err;
    if (start_process(data, &err) < 0) {
        log_error("starting to copy to the shared history: %s", err.text);
        try_again(data);
    }
}

void copier_host_configure(struct copier_host *host, const struct conf *conf) {
    host->conf = conf;
    dismiss(host);
    job_store_share(host->store, history_is_shared(conf));
    if (history_is_shared(conf))
        timer_start(host->start, 0);
}

void copier_host_note_progress(struct copier_host *host, bool idle) {
    host->busy_since_ms = idle ? 0 : clock_monotonic_ms();
}

int64_t copier_host_stalled_ms(const struct copier_host *host) {
    return host->busy_since_ms ? clock_monotonic_ms() - host->busy_since_ms : 0;
}

struct copier_host *copier_host_new(struct event_base *base, struct job_store *store) {
    struct copier_host *host = xmalloc(sizeof *host);
    *host = (struct copier_host){base, store, .start = evtimer_new(base, on_start, host)};
    return host;
}

void copier_host_free(struct copier_host *host) {
    if (!host)
        return;
    dismiss(host);
    event_free(host->start);
    free(host);
}

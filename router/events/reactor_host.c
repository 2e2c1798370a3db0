#include "router/events/reactor_host.h"

#include "agent/spawn.h"
#include "base/pack.h"
#include "router/local_wire.h"
#include "router/timer.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RESTART_MS = 1000
};

struct reactor_host {
    struct event_base *base;
    struct bus *bus;
    const struct conf *conf;
    struct listener *listener;  /* NULL if nothing is configured. */
    struct bufferevent *stream; /* NULL while there is no process. */
    bool busy;
    pid_t *children; /* One that was dismissed may still be starting runners. */
    size_t child_count, child_cap;
    struct event *restart, *child_ended;
};

static void dismiss(struct reactor_host *host) {
    if (host->stream) {
        struct evbuffer *unsent = bufferevent_get_output(host->stream);
        evbuffer_unfreeze(unsent, true);
        evbuffer_write(unsent, bufferevent_getfd(host->stream));
        bufferevent_free(host->stream);
    }
    host->stream = NULL;
    host->busy = false;
}

static void hand_over(void *data);

static void on_done(struct bufferevent *stream, void *data) {
    struct reactor_host *host = data;
    evbuffer_drain(bufferevent_get_input(stream), SIZE_MAX);
    host->busy = false;
    hand_over(host);
}

static void on_hang_up(struct bufferevent *stream UNUSED, short what UNUSED, void *data) {
    struct reactor_host *host = data;
    log_error("the reactor's process ended%s; another takes its place",
              host->busy ? " in the middle of an event, which is not tried again" : "");
    dismiss(host);
    timer_start(host->restart, RESTART_MS);
}

static void send_setup(struct reactor_host *host) {
    CLEANUP(buf_free) struct buf setup = {0};
    pack_list(&setup, 2);
    pack_str(&setup, str_of(host->conf->folder));
    pack_value(&setup, host->conf->settings);
    local_queue_frame(host->stream, LOCAL_REQUEST, buf_str(&setup));
}

static int start_process(struct reactor_host *host, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "making a socket");
    event_add(host->child_ended, NULL);
    pid_t pid = spawn_self("reactor", &ends[1], 1, err);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    host->children = xgrow(host->children, host->child_count, &host->child_cap, sizeof pid);
    host->children[host->child_count++] = pid;
    evutil_make_socket_nonblocking(ends[0]);
    host->stream = bufferevent_socket_new(host->base, ends[0], BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(host->stream, on_done, NULL, on_hang_up, host);
    bufferevent_enable(host->stream, EV_READ);
    send_setup(host);
    return 0;
}

static void hand_over(void *data) {
    struct reactor_host *host = data;
    struct error err;
    struct str packed;
    if (host->busy || !host->listener || evtimer_pending(host->restart, NULL))
        return;
    if (!host->stream && start_process(host, &err) < 0) {
        log_error("starting the reactor: %s", err.text);
        timer_start(host->restart, RESTART_MS);
    } else if ((host->busy = listener_next(host->listener, &packed))) {
        CLEANUP(buf_free) struct buf order = {0};
        pack_list(&order, 1);
        pack_str(&order, packed);
        local_queue_frame(host->stream, LOCAL_REQUEST, buf_str(&order));
    }
}

static void on_restart(TIMER_PARAMS) {
    hand_over(data);
}

static void on_child_ended(TIMER_PARAMS) {
    struct reactor_host *host = data;
    for (size_t i = host->child_count; i-- > 0;)
        if (waitpid(host->children[i], NULL, WNOHANG) != 0)
            host->children[i] = host->children[--host->child_count];
}

void reactor_host_configure(struct reactor_host *host, const struct conf *conf) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *rules = value_get(conf->settings, "reactor");
    struct value *globs = value_list(arena);
    for (size_t i = 0; value_truthy(rules) && i < rules->map.len; i++)
        value_append(globs, rules->map.entries[i].key);
    host->conf = conf;
    dismiss(host);
    if (!globs->list.len) {
        listener_free(host->listener);
        host->listener = NULL;
    } else if (host->listener) {
        listener_set_globs(host->listener, globs);
    } else {
        host->listener = bus_listen(host->bus, globs, hand_over, host);
    }
}

struct reactor_host *reactor_host_new(struct event_base *base, struct bus *bus) {
    struct reactor_host *host = xmalloc(sizeof *host);
    *host = (struct reactor_host){base, bus, .restart = evtimer_new(base, on_restart, host),
                                  .child_ended = evsignal_new(base, SIGCHLD, on_child_ended, host)};
    return host;
}

void reactor_host_free(struct reactor_host *host) {
    dismiss(host);
    listener_free(host->listener);
    event_free(host->restart);
    event_free(host->child_ended);
    free(host->children);
    free(host);
}

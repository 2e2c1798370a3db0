#include "router/enrol_port.h"

#include "base/clock.h"
#include "base/log.h"
#include "router/enrol_client.h"
#include "router/timer.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>

enum {
    VISIT_MS = 5000,
    CROWDED_VISIT_MS = 1000, /* When all places are taken, this is enough to be turned out. */
    MAX_VISITORS = 512,
    BURST_US = 1000 * 1000,
    PAUSE_MS = 10,
    WARNING_PAUSE_MS = 60 * 1000,
    ACCEPTS_PER_TURN = 32,
    /* Each child that is sent to the link port is a debt, until it arrives or this long has passed.
     */
    HANDSHAKE_DEBT_US = 20 * 1000,
    MAX_DEBT_US = 256 * HANDSHAKE_DEBT_US,
    HANDSHAKE_MIN_MS = 3000,
};

struct visitor {
    struct enrol_port *port;
    TAILQ_ENTRY(visitor) in_port;
    struct bufferevent *stream;
    struct event *timer;
    struct buf transcript;
    int64_t arrived_ms;
};

struct enrol_port {
    struct event_base *base;
    const struct identity *identity;
    enrol_judge *judge;
    void *data;
    int fd;
    struct event *acceptable, *resume;
    TAILQ_HEAD(, visitor) visitors; /* Oldest first. */
    size_t count, max_count;
    int64_t cost_us, paid_until_us, in_debt_until_us;
    int64_t quiet_until_ms;
    bool failing;
};

static void dismiss(struct visitor *visitor) {
    TAILQ_REMOVE(&visitor->port->visitors, visitor, in_port);
    visitor->port->count--;
    bufferevent_free(visitor->stream);
    event_free(visitor->timer);
    buf_free(&visitor->transcript);
    free(visitor);
}

static void on_replied(struct bufferevent *stream UNUSED, void *visitor) {
    dismiss(visitor);
}

static void on_stream_event(struct bufferevent *stream UNUSED, short what UNUSED, void *visitor) {
    dismiss(visitor);
}

static void on_overstayed(TIMER_PARAMS) {
    dismiss(data);
}

/* Returns how long the child should allow for its handshake, given how many are ahead of it. */
static int64_t expect_link(struct enrol_port *port) {
    int64_t now_us = clock_monotonic_us();
    port->in_debt_until_us = MAX(port->in_debt_until_us, now_us) + HANDSHAKE_DEBT_US;
    return MIN(HANDSHAKE_MIN_MS + 4 * (port->in_debt_until_us - now_us) / 1000, HANDSHAKE_MAX_MS);
}

void enrol_port_link_arrived(struct enrol_port *port) {
    port->in_debt_until_us -= HANDSHAKE_DEBT_US;
}

/* Anybody can cause these, so only another version gets a warning, and not often. */
static void log_refusal(const struct visitor *visitor, const struct error *err) {
    struct enrol_port *port = visitor->port;
    struct endpoint peer;
    bool is_known = net_peer(bufferevent_getfd(visitor->stream), &peer);
    bool warns = err->code == EPROTONOSUPPORT && visitor->arrived_ms >= port->quiet_until_ms;
    if (warns)
        port->quiet_until_ms = visitor->arrived_ms + WARNING_PAUSE_MS;
    log_write(warns ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "refused an enrolment from %s: %s",
              is_known ? endpoint_host(&peer).text : "a peer that has left", err->text);
}

static void on_request(struct bufferevent *stream, void *data) {
    struct visitor *visitor = data;
    struct enrol_port *port = visitor->port;
    CLEANUP(buf_free) struct buf bytes = {0}, reply = {0};
    struct message request, verdict = {0};
    struct error err;
    int status = enrolment_take_message(stream, &bytes, &err);
    if (status == 0)
        return;
    if (status < 0 ||
        enrol_read_request(&visitor->transcript, buf_str(&bytes), &request, &err) < 0) {
        log_refusal(visitor, &err);
        dismiss(visitor);
        return;
    }
    /* Each key of a lineage had a signature to check. */
    port->paid_until_us += port->cost_us * (int64_t)(lineage_len(request.enrol.lineage) - 1);
    port->judge(port->data, &request, &verdict);
    if (verdict.verdict.code == VERDICT_ACCEPTED)
        verdict.verdict.retry_ms = expect_link(port);
    enrol_reply(&visitor->transcript, verdict, port->identity, &reply);
    bufferevent_disable(stream, EV_READ);
    bufferevent_setcb(stream, NULL, on_replied, on_stream_event, visitor);
    bufferevent_write(stream, reply.data, reply.len);
}

static void greet(struct enrol_port *port, int fd, int64_t now_ms) {
    CLEANUP(buf_free) struct buf challenge = {0};
    struct visitor *visitor = xmalloc(sizeof *visitor);
    *visitor =
        (struct visitor){.port = port,
                         .stream = bufferevent_socket_new(port->base, fd, BEV_OPT_CLOSE_ON_FREE),
                         .timer = evtimer_new(port->base, on_overstayed, visitor),
                         .arrived_ms = now_ms};
    TAILQ_INSERT_TAIL(&port->visitors, visitor, in_port);
    port->count++;
    timer_start(visitor->timer, VISIT_MS);
    enrol_challenge(&visitor->transcript, &challenge);
    bufferevent_setcb(visitor->stream, on_request, NULL, on_stream_event, visitor);
    bufferevent_setwatermark(visitor->stream, EV_READ, 0, ENROL_MAX_BYTES);
    bufferevent_enable(visitor->stream, EV_READ);
    bufferevent_write(visitor->stream, challenge.data, challenge.len);
}

static bool may_accept(struct enrol_port *port, int64_t now_us) {
    struct visitor *oldest = TAILQ_FIRST(&port->visitors);
    if (port->count >= port->max_count && now_us / 1000 - oldest->arrived_ms >= CROWDED_VISIT_MS) {
        dismiss(oldest);
        return false; /* Its descriptor closes when the loop next turns. */
    }
    return port->count < port->max_count && port->paid_until_us < now_us + BURST_US &&
           port->in_debt_until_us < now_us + MAX_DEBT_US;
}

static void on_acceptable(evutil_socket_t listener, short what UNUSED, void *data) {
    struct enrol_port *port = data;
    int64_t now_us = clock_monotonic_us();
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        bool allowed = may_accept(port, now_us);
        int fd = allowed ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
        if (allowed && fd < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR))
            return;
        if (allowed && fd < 0 && !port->failing)
            log_error("cannot accept enrolments: %s", strerror(errno));
        port->failing = allowed ? fd < 0 : port->failing;
        if (fd < 0) {
            event_del(port->acceptable);
            timer_start(port->resume, port->count >= port->max_count ? 1 : PAUSE_MS);
            return;
        }
        port->paid_until_us = MAX(port->paid_until_us, now_us) + port->cost_us;
        greet(port, fd, now_us / 1000);
    }
}

static void on_resume(TIMER_PARAMS) {
    event_add(((struct enrol_port *)data)->acceptable, NULL);
}

struct enrol_port *enrol_port_new(struct event_base *base, const char *interface, int number,
                                  const struct identity *identity, enrol_judge *judge, void *data,
                                  struct error *err) {
    int fd = net_listen(interface, number, err);
    if (fd < 0)
        return NULL;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct enrol_port *port = xmalloc(sizeof *port);
    *port = (struct enrol_port){.base = base,
                                .identity = identity,
                                .judge = judge,
                                .data = data,
                                .fd = fd,
                                .acceptable =
                                    event_new(base, fd, EV_READ | EV_PERSIST, on_acceptable, port),
                                .resume = evtimer_new(base, on_resume, port),
                                .max_count = MIN(MAX(files.rlim_cur / 48, 8), MAX_VISITORS)};
    TAILQ_INIT(&port->visitors);
    event_add(port->acceptable, NULL);
    return port;
}

void enrol_port_set_rate(struct enrol_port *port, int64_t per_second) {
    port->cost_us = 1000 * 1000 / per_second;
}

void enrol_port_free(struct enrol_port *port) {
    if (!port)
        return;
    for (struct visitor *visitor = TAILQ_FIRST(&port->visitors), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, in_port);
        dismiss(visitor);
    }
    event_free(port->acceptable);
    event_free(port->resume);
    closep(&port->fd);
    free(port);
}

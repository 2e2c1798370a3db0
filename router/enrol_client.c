#include "router/enrol_client.h"

#include "router/background.h"
#include "router/timer.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>

enum {
    MAX_ENDPOINTS = 16,
    ANSWER_MS = 5000,
};

struct lookup {
    char host[256];
    int port, count;
    struct endpoint endpoints[MAX_ENDPOINTS];
    struct error err;
};

struct enrolment {
    struct event_base *base;
    struct applicant applicant;
    void (*done)(void *data, const struct enrolment_outcome *outcome);
    void *data;

    struct lookup lookup; /* Its `err` is the latest problem. */
    struct background *resolving;
    int next_endpoint;
    struct event *timer;
    struct bufferevent *stream;
    struct buf transcript;
};

int enrolment_take_message(struct bufferevent *stream, struct buf *message, struct error *err) {
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t len = evbuffer_get_length(input);
    struct str rest = str_bytes(evbuffer_pullup(input, -1), len), bytes;
    int status = enrol_unframe(&rest, &bytes, err);
    if (status > 0) {
        buf_add(message, bytes);
        evbuffer_drain(input, len - rest.len);
    }
    return status;
}

static void try_next_endpoint(struct enrolment *enrolment);

static void on_readable(struct bufferevent *stream, void *data) {
    struct enrolment *enrolment = data;
    struct error *err = &enrolment->lookup.err;
    CLEANUP(buf_free) struct buf message = {0}, request = {0};
    struct enrolment_outcome outcome = {
        .endpoint = enrolment->lookup.endpoints[enrolment->next_endpoint - 1]};
    int status = enrolment_take_message(stream, &message, err);
    if (status > 0 && enrolment->transcript.len == 0) {
        status = enrol_request(&enrolment->transcript, buf_str(&message), enrolment->applicant,
                               &request, err);
        if (status == 0)
            bufferevent_write(stream, request.data, request.len);
        else /* The stream is about to be freed, with whatever it has not sent. */
            send(bufferevent_getfd(stream), request.data, request.len, MSG_NOSIGNAL);
    } else if (status > 0) {
        status = enrol_read_reply(&enrolment->transcript, buf_str(&message), &outcome.verdict, err);
        if (status == 0)
            enrolment->done(enrolment->data, &outcome);
    }
    if (status < 0)
        try_next_endpoint(enrolment);
}

static void on_stream_event(struct bufferevent *stream, short what, void *data) {
    struct enrolment *enrolment = data;
    if (what & BEV_EVENT_CONNECTED)
        return;
    const char *problem = strerror(what & BEV_EVENT_EOF ? ECONNREFUSED : errno);
    /* libevent takes a refusal that a read reports for the end of the stream. */
    if (what & BEV_EVENT_EOF && net_peer(bufferevent_getfd(stream), &(struct endpoint){0}))
        problem = "it closed the connection";
    error_set(&enrolment->lookup.err, "%s", problem);
    try_next_endpoint(enrolment);
}

static void close_stream(struct enrolment *enrolment) {
    if (enrolment->stream)
        bufferevent_free(enrolment->stream);
    enrolment->stream = NULL;
    enrolment->transcript.len = 0;
}

static int start_connecting(const struct endpoint *to, struct error *err) {
    int fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (connect(fd, &to->any, to->len) == 0 || errno == EINPROGRESS))
        return fd;
    error_set(err, "%s", strerror(errno));
    closep(&fd);
    return -1;
}

static void try_next_endpoint(struct enrolment *enrolment) {
    struct lookup *lookup = &enrolment->lookup;
    close_stream(enrolment);
    int fd = -1;
    while (fd < 0 && enrolment->next_endpoint < lookup->count)
        fd = start_connecting(&lookup->endpoints[enrolment->next_endpoint++], &lookup->err);
    if (fd < 0) {
        struct error problem = lookup->err; /* `done` may free the original. */
        enrolment->done(enrolment->data, &(struct enrolment_outcome){.problem = problem.text});
        return;
    }
    /* The parent speaks first, so a read reports a failure to connect too. */
    enrolment->stream = bufferevent_socket_new(enrolment->base, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(enrolment->stream, on_readable, NULL, on_stream_event, enrolment);
    bufferevent_setwatermark(enrolment->stream, EV_READ, 0, ENROL_MAX_BYTES);
    bufferevent_enable(enrolment->stream, EV_READ);
    timer_start(enrolment->timer, ANSWER_MS);
}

static void on_timer(TIMER_PARAMS) {
    struct enrolment *enrolment = data;
    if (enrolment->stream)
        error_set(&enrolment->lookup.err, "it did not answer within %d s", ANSWER_MS / 1000);
    try_next_endpoint(enrolment);
}

static void resolve(struct lookup *lookup, bool numeric_only) {
    lookup->count = net_resolve(lookup->host, lookup->port, numeric_only, lookup->endpoints,
                                MAX_ENDPOINTS, &lookup->err);
}

static void resolve_by_name(void *lookup) {
    resolve(lookup, false);
}

static void on_resolved(void *data, void *lookup) {
    struct enrolment *enrolment = data;
    enrolment->resolving = NULL;
    enrolment->lookup = *(struct lookup *)lookup;
    try_next_endpoint(enrolment);
}

struct enrolment *enrolment_new(struct event_base *base, const char *host, int port,
                                struct applicant applicant,
                                void (*done)(void *data, const struct enrolment_outcome *outcome),
                                void *data) {
    struct enrolment *enrolment = xmalloc(sizeof *enrolment);
    *enrolment = (struct enrolment){.base = base,
                                    .applicant = applicant,
                                    .done = done,
                                    .data = data,
                                    .lookup.port = port,
                                    .timer = evtimer_new(base, on_timer, enrolment)};
    struct lookup *lookup = &enrolment->lookup;
    memcpy(lookup->host, host, strnlen(host, sizeof lookup->host - 1));
    resolve(lookup, true);
    if (lookup->count < 0)
        enrolment->resolving = background_start(
            base, resolve_by_name, free, memcpy(xmalloc(sizeof *lookup), lookup, sizeof *lookup),
            on_resolved, enrolment, &lookup->err);
    if (!enrolment->resolving)
        timer_start(enrolment->timer, 0);
    return enrolment;
}

void enrolment_free(struct enrolment *enrolment) {
    if (!enrolment)
        return;
    background_cancel(enrolment->resolving);
    close_stream(enrolment);
    event_free(enrolment->timer);
    buf_free(&enrolment->transcript);
    free(enrolment);
}

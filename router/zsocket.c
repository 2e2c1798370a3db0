#include "router/zsocket.h"

#include "base/clock.h"
#include "proto/enrol.h"
#include "proto/link.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    TURN_US = 2000,
    /* libzmq counts its queues in frames. Credit keeps an honest link well inside this. */
    SEND_QUEUE_FRAMES = 4 * LINK_WINDOW_FRAMES,
    CURVE_OVERHEAD_BYTES = 33,
};

struct zsocket {
    void *handle;
    struct event *readable, *next_turn, *probe;
    bool writable; /* At the last probe. */
    void (*on_ready)(void *data);
    void *data;
    zmq_msg_t part;
    int64_t turn_ends_us;
    struct zsocket *monitor;
};

/* A timer, unlike an event made active, lets the loop poll its descriptors first. */
static void schedule_turn(struct zsocket *socket) {
    if (!evtimer_pending(socket->next_turn, NULL))
        evtimer_add(socket->next_turn, &(struct timeval){0});
}

static void on_probe(evutil_socket_t fd UNUSED, short what UNUSED, void *data) {
    struct zsocket *socket = data;
    int events = 0;
    while (libzmq.getsockopt(socket->handle, ZMQ_EVENTS, &events, &(size_t){sizeof events}) < 0 &&
           errno == EINTR)
        continue;
    bool writable = events & ZMQ_POLLOUT;
    if (events & ZMQ_POLLIN || writable != socket->writable)
        schedule_turn(socket);
    socket->writable = writable;
}

static void on_event(evutil_socket_t fd UNUSED, short what UNUSED, void *data) {
    struct zsocket *socket = data;
    socket->turn_ends_us = clock_monotonic_us() + TURN_US;
    socket->on_ready(socket->data);
}

struct zsocket *zsocket_new(struct event_base *base, int type, void (*on_ready)(void *data),
                            void *data, struct error *err) {
    void *context = libzmq_context(err);
    if (!context)
        return NULL;
    void *handle = libzmq.socket(context, type);
    if (!handle) {
        error_set_code(err, errno, "making a socket: %s", libzmq.strerror(errno));
        return NULL;
    }
    struct zsocket *socket = xmalloc(sizeof *socket);
    *socket = (struct zsocket){.handle = handle, .on_ready = on_ready, .data = data};
    int fd;
    libzmq.getsockopt(handle, ZMQ_FD, &fd, &(size_t){sizeof fd});
    libzmq.msg_init(&socket->part);
    zsocket_set_int(socket, ZMQ_LINGER, 0);
    socket->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_event, socket);
    socket->next_turn = evtimer_new(base, on_event, socket);
    socket->probe = evtimer_new(base, on_probe, socket);
    event_add(socket->readable, NULL);
    event_active(socket->readable, EV_READ, 0);
    return socket;
}

void zsocket_free(struct zsocket *socket) {
    if (!socket)
        return;
    zsocket_stop_monitor(socket);
    event_free(socket->readable);
    event_free(socket->next_turn);
    event_free(socket->probe);
    libzmq.msg_close(&socket->part);
    libzmq.close(socket->handle);
    free(socket);
}

void *zsocket_handle(const struct zsocket *socket) {
    return socket->handle;
}

/* An option that does not take could leave a link open to anyone, so that is fatal. */
void zsocket_set(struct zsocket *socket, int option, struct str value) {
    int status = libzmq.setsockopt(socket->handle, option, value.data, value.len);
    assert(status == 0);
}

void zsocket_set_int(struct zsocket *socket, int option, int value) {
    zsocket_set(socket, option, str_bytes(&value, sizeof value));
}

void zsocket_configure_link(struct zsocket *socket) {
    int64_t max_bytes = LINK_FRAME_MAX_BYTES + CURVE_OVERHEAD_BYTES;
    zsocket_set(socket, ZMQ_MAXMSGSIZE, str_bytes(&max_bytes, sizeof max_bytes));
    /* With a queue that can fill, any peer can abort us: libzmq asserts on a ZMTP heartbeat that it
     * reads late from a reset connection. The socket's owner bounds the bytes taken in instead. */
    zsocket_set_int(socket, ZMQ_RCVHWM, 0);
    zsocket_set_int(socket, ZMQ_SNDHWM, SEND_QUEUE_FRAMES);
    zsocket_set_int(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MAX_MS);
}

int zsocket_monitor(struct zsocket *socket, int events, void (*on_events)(void *data),
                    struct error *err) {
    static uint64_t serial; /* libzmq frees an endpoint's name some time after its socket closes. */
    CLEANUP(freep) char *endpoint = xasprintf("inproc://monitor-%" PRIu64, serial++);
    socket->monitor =
        zsocket_new(event_get_base(socket->readable), ZMQ_PAIR, on_events, socket->data, err);
    if (!socket->monitor)
        return -1;
    zsocket_set_int(socket->monitor, ZMQ_RCVHWM, 0); /* A full one would block libzmq's thread. */
    if (libzmq.socket_monitor(socket->handle, endpoint, events) < 0 ||
        libzmq.connect(socket->monitor->handle, endpoint) < 0)
        return error_set_code(err, errno, "monitoring a socket: %s", libzmq.strerror(errno));
    return 0;
}

void zsocket_stop_monitor(struct zsocket *socket) {
    if (!socket->monitor)
        return;
    libzmq.socket_monitor(socket->handle, NULL, 0);
    zsocket_free(socket->monitor);
    socket->monitor = NULL;
}

bool zsocket_next_event(struct zsocket *socket, int *event, int *fd) {
    for (struct str part; zsocket_receive(socket->monitor, &part);) {
        uint16_t number;
        if (!zsocket_has_more(socket->monitor) || part.len != sizeof number + sizeof *fd)
            continue; /* The second part, which names an endpoint. */
        memcpy(&number, part.data, sizeof number);
        memcpy(fd, part.data + sizeof number, sizeof *fd);
        *event = number;
        return true;
    }
    return false;
}

bool zsocket_send(struct zsocket *socket, struct str part, bool more) {
    int status;
    do
        status = libzmq.send(socket->handle, part.data, part.len,
                             ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0));
    while (status < 0 && errno == EINTR);
    event_active(socket->probe, EV_TIMEOUT, 0);
    return status >= 0;
}

bool zsocket_receive(struct zsocket *socket, struct str *part) {
    int status;
    do
        status = libzmq.msg_recv(&socket->part, socket->handle, ZMQ_DONTWAIT);
    while (status < 0 && errno == EINTR);
    if (status < 0)
        return false;
    *part = str_bytes(libzmq.msg_data(&socket->part), libzmq.msg_size(&socket->part));
    return true;
}

bool zsocket_has_more(struct zsocket *socket) {
    return libzmq.msg_more(&socket->part);
}

int zsocket_source_fd(struct zsocket *socket) {
    return libzmq.msg_get(&socket->part, ZMQ_SRCFD);
}

const char *zsocket_user_id(struct zsocket *socket) {
    return libzmq.msg_gets(&socket->part, "User-Id");
}

bool zsocket_should_yield(struct zsocket *socket) {
    if (clock_monotonic_us() < socket->turn_ends_us)
        return false;
    schedule_turn(socket);
    return true;
}

bool zsocket_is_writable(struct zsocket *socket) {
    event_active(socket->probe, EV_TIMEOUT, 0);
    return socket->writable;
}

size_t zsocket_wire_bytes(size_t frame_bytes) {
    size_t sealed = frame_bytes + CURVE_OVERHEAD_BYTES;
    return sealed + (sealed <= UINT8_MAX ? 2 : 9);
}

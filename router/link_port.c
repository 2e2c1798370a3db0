/* libzmq hides its connections, cannot drop one, and buffers an unfinished message without limit.
 * So a monitor tells us of each descriptor, the kernel tells us how much each has taken in, and
 * shutdown(2) ends those that are unwanted. libzmq reports a disconnection before it closes the
 * descriptor, so with the monitor drained, our table is as new as any message. */
#include "router/link_port.h"

#include "base/clock.h"
#include "base/file.h"
#include "router/net.h"
#include "router/timer.h"
#include "router/zsocket.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

enum {
    OPTION_ZAP_ENFORCE_DOMAIN = 93, /* A draft name in zmq.h, but always compiled in. */
    STRANGER_BYTES = 16 << 10,
    FAREWELL_MS = 250, /* For the BYE to get out. */
    WATCH_MS = 50,
    FULL_SCAN_MS = 2000,
    GROWTH_BYTES = 16 << 20, /* Of this process, after which every connection is checked at once. */
};

struct connection {
    struct transport transport;
    struct link_port *port;
    int fd;
    struct endpoint peer;
    bool gone; /* libzmq has dropped it, and it lasts only until its session closes. */
    struct session *session;
    struct buf routing_id; /* Set by its first frame, like `user_id`. */
    char user_id[2 * KEY_BYTES + 1];
    uint64_t taken_bytes;
    int64_t doomed_ms; /* When it is shut down; NEVER while it has a session. */
    bool stranger;     /* It has yet to become a link, or to be shut down. */
    TAILQ_ENTRY(connection) in_strangers;
};

struct link_port {
    struct pump *pump;
    struct zsocket *router, *zap;
    struct connection **by_fd;
    size_t fd_count, open, max_open;
    TAILQ_HEAD(, connection) strangers; /* Oldest first. */
    struct table by_routing_id;         /* Those that have a session. */
    void (*arrived)(void *data);
    void *data;
    struct event *watch;
    int statm_fd;
    int64_t resident_bytes, next_scan_ms;
};

static struct str routing_id_of(const void *connection) {
    return buf_str(&((const struct connection *)connection)->routing_id);
}

static struct children *children_of(struct link_port *port) {
    return &pump_enter(port->pump)->subtree->children;
}

bool link_port_has_room(const struct link_port *port) {
    return port->open < port->max_open || !TAILQ_EMPTY(&port->strangers);
}

size_t link_port_max_links(const struct link_port *port) {
    return port->max_open;
}

static void unlist_stranger(struct connection *connection) {
    if (connection->stranger)
        TAILQ_REMOVE(&connection->port->strangers, connection, in_strangers);
    connection->stranger = false;
}

static void free_connection(struct connection *connection) {
    buf_free(&connection->routing_id);
    free(connection);
}

/* The number may have passed to another connection this very moment, so the peer is confirmed. */
static void shut_down(struct connection *connection) {
    struct endpoint peer;
    unlist_stranger(connection);
    connection->doomed_ms = NEVER;
    if (net_peer(connection->fd, &peer) && peer.len == connection->peer.len &&
        memcmp(&peer.v6, &connection->peer.v6, peer.len) == 0)
        shutdown(connection->fd, SHUT_RDWR);
}

static bool send_frame(struct transport *transport, struct str frame) {
    struct connection *connection = (struct connection *)transport;
    struct zsocket *router = connection->port->router;
    return !connection->gone && zsocket_send(router, routing_id_of(connection), true) &&
           zsocket_send(router, frame, false);
}

static void on_session_closed(struct transport *transport, const char *reason UNUSED) {
    struct connection *connection = (struct connection *)transport;
    struct link_port *port = connection->port;
    table_remove(&port->by_routing_id, connection);
    connection->session = NULL;
    connection->doomed_ms = clock_monotonic_ms() + FAREWELL_MS;
    port->next_scan_ms = MIN(port->next_scan_ms, connection->doomed_ms);
    if (connection->gone)
        free_connection(connection);
}

static void on_disconnected(struct link_port *port, size_t fd) {
    struct connection *connection = fd < port->fd_count ? port->by_fd[fd] : NULL;
    if (!connection)
        return;
    port->by_fd[fd] = NULL;
    port->open--;
    connection->gone = true;
    unlist_stranger(connection);
    if (connection->session)
        children_end(children_of(port), connection->session, "the connection closed");
    else
        free_connection(connection);
}

static void add_connection(struct link_port *port, size_t fd) {
    if (fd >= port->fd_count) {
        port->by_fd = xreallocarray(port->by_fd, 2 * fd + 1, sizeof *port->by_fd);
        while (port->fd_count <= 2 * fd)
            port->by_fd[port->fd_count++] = NULL;
    }
    on_disconnected(port, fd);
    struct connection *connection = port->by_fd[fd] = xmalloc(sizeof *connection);
    *connection = (struct connection){.transport = {send_frame, on_session_closed},
                                      .port = port,
                                      .fd = (int)fd,
                                      .stranger = true,
                                      .doomed_ms = clock_monotonic_ms() + HANDSHAKE_MAX_MS};
    net_peer(connection->fd, &connection->peer);
    TAILQ_INSERT_TAIL(&port->strangers, connection, in_strangers);
    if (port->open >= port->max_open) { /* Or libzmq would spin on an accept that keeps failing. */
        struct connection *oldest = TAILQ_FIRST(&port->strangers);
        self_refuse(
            &pump_enter(port->pump)->self,
            "a link from %s: %zu are open, and there are no descriptors for more (ulimit -n)",
            endpoint_host(&oldest->peer).text, port->open);
        shut_down(oldest);
    }
    port->open++;
    if (!evtimer_pending(port->watch, NULL))
        timer_start(port->watch, WATCH_MS);
}

static void drain_monitor(void *data) {
    struct link_port *port = data;
    for (int event, fd; zsocket_next_event(port->router, &event, &fd);) {
        if (event == ZMQ_EVENT_ACCEPTED)
            add_connection(port, (size_t)fd);
        else
            on_disconnected(port, (size_t)fd);
    }
}

/* Gives the connection that a first frame came from a session, under the key that ZAP admitted. */
static struct connection *open_session(struct link_port *port, struct str routing_id,
                                       const char *user_id) {
    struct key link_key;
    int fd = zsocket_source_fd(port->router);
    drain_monitor(port);
    struct connection *connection = fd >= 0 && (size_t)fd < port->fd_count ? port->by_fd[fd] : NULL;
    if (!connection || connection->routing_id.len || strlen(user_id) != 2 * KEY_BYTES ||
        sodium_hex2bin(link_key.bytes, KEY_BYTES, user_id, 2 * KEY_BYTES, NULL, NULL, NULL) != 0)
        return NULL;
    memcpy(connection->user_id, user_id, sizeof connection->user_id);
    buf_add(&connection->routing_id, routing_id);
    table_add(&port->by_routing_id, connection);
    port->arrived(port->data);
    unlist_stranger(connection);
    connection->doomed_ms = NEVER;
    connection->session =
        children_open(children_of(port), &link_key, endpoint_host(&connection->peer).text,
                      &connection->transport);
    return connection;
}

static void take_frame(struct link_port *port, struct str routing_id, struct str frame) {
    const char *user_id = zsocket_user_id(port->router);
    struct connection *connection = table_find(&port->by_routing_id, routing_id);
    if (!connection && user_id && link_frame_is_first(frame))
        connection = open_session(port, routing_id, user_id);
    if (!connection || !user_id || strcmp(user_id, connection->user_id) != 0)
        return;
    connection->taken_bytes += zsocket_wire_bytes(frame.len);
    if (zsocket_has_more(port->router))
        children_expel(children_of(port), connection->session, "a message in several parts");
    core_from_child(pump_enter(port->pump), connection->session, frame);
}

static void on_frames(void *data) {
    struct link_port *port = data;
    struct str part;
    while (!zsocket_should_yield(port->router) && zsocket_receive(port->router, &part)) {
        char routing_id[UINT8_MAX];
        size_t id_len = MIN(part.len, sizeof routing_id);
        memcpy(routing_id, part.data, id_len);
        if (zsocket_receive(port->router, &part))
            take_frame(port, str_bytes(routing_id, id_len), part);
        while (zsocket_has_more(port->router) && zsocket_receive(port->router, &part))
            continue;
    }
}

/* A ZAP request is: version, request id, domain, address, routing id, mechanism, key. */
static void on_zap_requests(void *data) {
    struct link_port *port = data;
    struct zsocket *zap = port->zap;
    for (struct str part; zsocket_receive(zap, &part);) {
        CLEANUP(buf_free) struct buf request_id = {0};
        char user_id[2 * KEY_BYTES + 1] = "";
        for (int index = 1; zsocket_has_more(zap) && zsocket_receive(zap, &part); index++) {
            if (index == 1)
                buf_add(&request_id, part);
            if (index != 6 || part.len != KEY_BYTES)
                continue;
            struct key key = key_from(part);
            if (keyring_admits(&port->pump->core->subtree->keyring, &key))
                sodium_bin2hex(user_id, sizeof user_id, key.bytes, KEY_BYTES);
        }
        struct str reply[] = {
            STR("1.0"), buf_str(&request_id), user_id[0] ? STR("200") : STR("400"),
            STR(""),    str_of(user_id),      STR("")};
        for (size_t i = 0; i < COUNT_OF(reply); i++)
            zsocket_send(zap, reply[i], i + 1 < COUNT_OF(reply));
    }
}

static void check_connection(struct link_port *port, struct connection *connection,
                             int64_t now_ms) {
    uint64_t allowed = connection->routing_id.len ? connection->taken_bytes + LINK_UNREAD_MAX_BYTES
                                                  : STRANGER_BYTES;
    bool floods = net_bytes_received(connection->fd) > allowed;
    if (floods && connection->session)
        children_expel(children_of(port), connection->session, "more bytes than its credit allows");
    if (floods || now_ms >= connection->doomed_ms)
        shut_down(connection);
}

static int64_t resident_bytes(const struct link_port *port) {
    char text[128] = "";
    const char *second =
        pread(port->statm_fd, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return second ? strtoll(second, NULL, 10) * getpagesize() : 0;
}

/* Asking the kernel about every connection is dear, so between scans we watch only our own size. */
static void on_watch(TIMER_PARAMS) {
    struct link_port *port = data;
    int64_t now_ms = clock_monotonic_ms(), resident = resident_bytes(port);
    port->resident_bytes = MIN(port->resident_bytes, resident);
    if (now_ms >= port->next_scan_ms || resident > port->resident_bytes + GROWTH_BYTES) {
        port->next_scan_ms = now_ms + FULL_SCAN_MS;
        port->resident_bytes = resident;
        drain_monitor(port);
        for (size_t i = 0; i < port->fd_count; i++)
            if (port->by_fd[i])
                check_connection(port, port->by_fd[i], now_ms);
    }
    if (port->open)
        timer_start(port->watch, WATCH_MS);
}

static int zmq_failed(struct error *err, const char *doing) {
    return error_set_code(err, errno, "%s: %s", doing, libzmq.strerror(errno));
}

/* The order matters: without its ZAP handler, or a domain, libzmq would admit any key. */
static int start(struct link_port *port, const char *interface, int number, struct error *err) {
    struct event_base *base = port->pump->base;
    if (!(port->zap = zsocket_new(base, ZMQ_REP, on_zap_requests, port, err)) ||
        !(port->router = zsocket_new(base, ZMQ_ROUTER, on_frames, port, err)) ||
        zsocket_monitor(port->router, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED, drain_monitor,
                        err) < 0)
        return -1;
    void *router = zsocket_handle(port->router);
    if (libzmq.bind(zsocket_handle(port->zap), ZAP_ENDPOINT) < 0)
        return zmq_failed(err, "setting up the link port");

    zsocket_configure_link(port->router);
    zsocket_set(port->router, ZMQ_ZAP_DOMAIN, STR("mangrove"));
    zsocket_set_int(port->router, OPTION_ZAP_ENFORCE_DOMAIN, 1);
    zsocket_set_int(port->router, ZMQ_CURVE_SERVER, 1);
    zsocket_set(port->router, ZMQ_CURVE_SECRETKEY, key_str(&port->pump->identity->link_secret));
    zsocket_set_int(port->router, ZMQ_ROUTER_MANDATORY, 1);
    int fd = net_listen(interface, number, err);
    if (fd < 0)
        return -1;
    zsocket_set_int(port->router, ZMQ_USE_FD, fd);
    return libzmq.bind(router, "tcp://*:*") < 0 ? zmq_failed(err, "opening the link port") : 0;
}

struct link_port *link_port_new(struct pump *pump, const char *interface, int number,
                                void (*arrived)(void *data), void *data, struct error *err) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct link_port *port = xmalloc(sizeof *port);
    *port = (struct link_port){
        .pump = pump,
        .arrived = arrived,
        .data = data,
        .max_open = files.rlim_cur - MIN(MAX(files.rlim_cur / 16, 64), files.rlim_cur * 3 / 4),
        .by_routing_id.key_of = routing_id_of,
        .watch = evtimer_new(pump->base, on_watch, port),
        .statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
    };
    TAILQ_INIT(&port->strangers);
    if (start(port, interface, number, err) == 0)
        return port;
    link_port_free(port);
    return NULL;
}

void link_port_free(struct link_port *port) {
    if (!port)
        return;
    for (size_t fd = 0; fd < port->fd_count; fd++)
        on_disconnected(port, fd);
    children_flush(children_of(port));
    zsocket_free(port->router);
    zsocket_free(port->zap);
    event_free(port->watch);
    closep(&port->statm_fd);
    table_free(&port->by_routing_id);
    free(port->by_fd);
    free(port);
}

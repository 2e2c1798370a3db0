#include "api/connections.h"

#include "base/table.h"
#include "router/timer.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

enum standing {
    ARRIVING,
    STRANGER,
    KNOWN,
    CLOSING,
    STANDINGS,
};

enum {
    BESIDE_BODY_BYTES = 256 << 10, /* Headers, and the start of the next request. */
    STRANGERS_BODIES = 32,         /* Of the largest size, for all strangers together. */
};

static const size_t most[STANDINGS] = {[STRANGER] = 1024, [KNOWN] = 8192};

struct connection {
    TAILQ_ENTRY(connection) by_age;
    struct connections *owner;
    enum standing standing;
    struct bufferevent *stream;
    void *http; /* Its evhttp_connection. */
    size_t received_bytes;
};

struct connections {
    TAILQ_HEAD(, connection) oldest_first[STANDINGS];
    size_t counts[STANDINGS], received_bytes[STANDINGS];
    size_t request_max_bytes;
    struct table by_http;
    struct event *adopt;
};

static struct str key_of(const void *connection) {
    return str_bytes(&((const struct connection *)connection)->http, sizeof(void *));
}

static void enter(struct connection *connection, enum standing standing) {
    connection->standing = standing;
    TAILQ_INSERT_TAIL(&connection->owner->oldest_first[standing], connection, by_age);
    connection->owner->counts[standing]++;
    connection->owner->received_bytes[standing] += connection->received_bytes;
}

static void leave(struct connection *connection) {
    TAILQ_REMOVE(&connection->owner->oldest_first[connection->standing], connection, by_age);
    connection->owner->counts[connection->standing]--;
    connection->owner->received_bytes[connection->standing] -= connection->received_bytes;
}

/* A call may be under way on it, so the server is left to find it closed. Closing then resets it:
 * otherwise a peer that had filled its window would go on waiting to send. */
static void cut_off(struct connection *connection) {
    int fd = bufferevent_getfd(connection->stream);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    shutdown(fd, SHUT_RDWR);
    leave(connection);
    enter(connection, CLOSING);
}

static void move(struct connection *connection, enum standing standing) {
    struct connections *owner = connection->owner;
    leave(connection);
    enter(connection, standing);
    if (owner->counts[standing] > most[standing])
        cut_off(TAILQ_FIRST(&owner->oldest_first[standing]));
}

static struct connection *largest_stranger(const struct connections *connections) {
    struct connection *largest = TAILQ_FIRST(&connections->oldest_first[STRANGER]), *at;
    TAILQ_FOREACH (at, &connections->oldest_first[STRANGER], by_age)
        if (at->received_bytes > largest->received_bytes)
            largest = at;
    return largest;
}

/* libevent limits headers and bodies, but neither the line that gives a chunk's size, nor the
 * requests that pile up behind a reply which is not being read. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *data) {
    struct connection *connection = data;
    struct connections *owner = connection->owner;
    connection->received_bytes += change->n_added;
    owner->received_bytes[connection->standing] += change->n_added;
    if (connection->standing != CLOSING && evbuffer_get_length(input) > owner->request_max_bytes)
        cut_off(connection);
    if (owner->received_bytes[STRANGER] > STRANGERS_BODIES * owner->request_max_bytes)
        cut_off(largest_stranger(owner));
}

static void on_closed(struct evhttp_connection *http UNUSED, void *data) {
    struct connection *connection = data;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    table_remove(&connection->owner->by_http, connection);
    leave(connection);
    free(connection);
}

/* libevent 2.1 names a connection only with its first request. Until then it is known as the
 * argument of its stream's callbacks, which is cleared if the server has let go of the stream. */
static void adopt_arrivals(TIMER_PARAMS) {
    struct connections *connections = data;
    for (struct connection *at = TAILQ_FIRST(&connections->oldest_first[ARRIVING]), *next; at;
         at = next) {
        struct bufferevent *stream = at->stream;
        next = TAILQ_NEXT(at, by_age);
        bufferevent_getcb(stream, NULL, NULL, NULL, &at->http);
        if (at->http) {
            table_add(&connections->by_http, at);
            evhttp_connection_set_closecb(at->http, on_closed, at);
            evbuffer_add_cb(bufferevent_get_input(stream), on_input, at);
            move(at, STRANGER);
        } else {
            leave(at);
            free(at);
        }
        bufferevent_decref(stream);
    }
}

struct connections *connections_new(struct event_base *base) {
    struct connections *connections = xcalloc(1, sizeof *connections);
    for (int standing = 0; standing < STANDINGS; standing++)
        TAILQ_INIT(&connections->oldest_first[standing]);
    connections->by_http.key_of = key_of;
    connections->adopt = evtimer_new(base, adopt_arrivals, connections);
    return connections;
}

void connections_free(struct connections *connections) {
    adopt_arrivals(-1, 0, connections);
    event_free(connections->adopt);
    table_free(&connections->by_http);
    free(connections);
}

void connections_set_body_limit(struct connections *connections, size_t max_bytes) {
    connections->request_max_bytes = max_bytes + BESIDE_BODY_BYTES;
}

void connections_add(struct connections *connections, struct bufferevent *stream) {
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){.owner = connections, .stream = stream};
    bufferevent_incref(stream);
    enter(connection, ARRIVING);
    event_active(connections->adopt, EV_TIMEOUT, 0);
}

void connections_vouch(struct connections *connections, struct evhttp_request *request) {
    void *http = evhttp_request_get_connection(request);
    struct connection *connection =
        table_find(&connections->by_http, str_bytes(&http, sizeof http));
    if (connection && connection->standing != CLOSING)
        move(connection, KNOWN);
}

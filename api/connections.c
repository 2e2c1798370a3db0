#include "api/connections.h"

#include "base/table.h"
#include "router/timer.h"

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

static const size_t most[STANDINGS] = {[STRANGER] = 1024, [KNOWN] = 8192};

struct connection {
    TAILQ_ENTRY(connection) by_age;
    struct connections *owner;
    enum standing standing;
    struct bufferevent *stream;
    void *http; /* Its evhttp_connection. */
};

struct connections {
    TAILQ_HEAD(, connection) oldest_first[STANDINGS];
    size_t counts[STANDINGS];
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
}

static void leave(struct connection *connection) {
    TAILQ_REMOVE(&connection->owner->oldest_first[connection->standing], connection, by_age);
    connection->owner->counts[connection->standing]--;
}

/* A call may be under way on the oldest, so the server is left to find it closed. */
static void move(struct connection *connection, enum standing standing) {
    struct connections *owner = connection->owner;
    leave(connection);
    enter(connection, standing);
    if (owner->counts[standing] <= most[standing])
        return;
    struct connection *oldest = TAILQ_FIRST(&owner->oldest_first[standing]);
    shutdown(bufferevent_getfd(oldest->stream), SHUT_RDWR);
    leave(oldest);
    enter(oldest, CLOSING);
}

static void on_closed(struct evhttp_connection *http UNUSED, void *data) {
    struct connection *connection = data;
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

/* The server's end of the local socket: admits callers, reads their requests, and carries replies
 * that may take many turns of the loop. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "router/local_wire.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

enum {
    REPLY_REFUSED = -1, /* As error_set returns. */
    REPLY_COMPLETE,
    REPLY_GOES_ON, /* The request's `step` is called again when there is room, or on a wake. */
};

struct request;
typedef int request_step(struct request *request, struct error *err);

/* One connection, and the request that it is on. */
struct request {
    void *server; /* As given to local_new. */
    uid_t uid;
    struct arena *arena; /* Reset when the reply ends. */
    const struct value *fields;
    request_step *step; /* NULL between requests. A step may hand over to another. */
    void *state;
    struct caller *caller; /* On a master, once it has been identified. */

    struct local *local;
    struct bufferevent *stream;
    TAILQ_ENTRY(request) in_local;
};

struct local;

/* `first_step` gets each new request. */
struct local *local_new(struct event_base *base, request_step *first_step, void *server);
void local_free(struct local *local); /* NULL is a no-op. */
/* Admits root and this process's own user. The caller must hold the node's lock. */
int local_listen(struct local *local, const struct conf *conf, struct error *err);
/* Opens the socket and its folder to every user of the machine, or puts them back as they were. It
 * is then for `first_step` to tell who may do what. */
void local_admit_others(struct local *local, bool admit);
/* Serves one connected socket, which it takes, and stops the loop when that closes. */
void local_serve_once(struct local *local, int fd);

struct request *local_first(const struct local *local);
/* Runs the request's step now. The request itself stays valid. */
void request_wake(struct request *request);
void local_wake_all(struct local *local);

/* Whether it comes from root or this process's own user. */
bool request_is_trusted(const struct request *request);
/* Finds the frame at the front of `input`, if all of it has come. `bytes` last until that changes.
 * Its kind and length are set as soon as its header has come. */
bool local_peek_frame(struct evbuffer *input, enum local_kind *kind, struct str *bytes);

/* A step that has much to send stops when this is false. */
bool request_has_room(const struct request *request);
size_t request_unsent_bytes(const struct request *request);
void request_send_item(struct request *request, const struct value *item);
void request_send_packed(struct request *request, struct str item);
void request_send_row(struct request *request, struct str row);

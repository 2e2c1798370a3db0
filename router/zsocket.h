/* A libzmq socket in the event loop. Nothing here blocks.
 *
 * libzmq's descriptor is edge-triggered, and any call on the socket may swallow the edge. So every
 * send, and every stop before the socket is drained, schedules another look. */
#pragma once
#include "base/str.h"
#include "router/libzmq.h"

#include <event2/event.h>

struct zsocket;

/* `on_ready` is called whenever the socket may have messages or a new state. It may free the
 * socket. */
struct zsocket *zsocket_new(struct event_base *base, int type, void (*on_ready)(void *data),
                            void *data, struct error *err);
void zsocket_free(struct zsocket *socket); /* NULL is a no-op. */
void *zsocket_handle(const struct zsocket *socket);
void zsocket_set_int(struct zsocket *socket, int option, int value);
void zsocket_set(struct zsocket *socket, int option, struct str value);
/* The limits that both ends of a link share. */
void zsocket_configure_link(struct zsocket *socket);

/* Has libzmq report these ZMQ_EVENT_* of the socket's connections. `on_events` gets the socket's
 * `data`, and must take them all. */
int zsocket_monitor(struct zsocket *socket, int events, void (*on_events)(void *data),
                    struct error *err);
void zsocket_stop_monitor(struct zsocket *socket);
/* The next event and its connection's descriptor. False if there is none. */
bool zsocket_next_event(struct zsocket *socket, int *event, int *fd);

bool zsocket_send(struct zsocket *socket, struct str part, bool more);
/* The next part of a message, valid until the next call. False if there is none. */
bool zsocket_receive(struct zsocket *socket, struct str *part);
/* About the part last received. */
bool zsocket_has_more(struct zsocket *socket);
int zsocket_source_fd(struct zsocket *socket);
const char *zsocket_user_id(struct zsocket *socket);
/* True once this turn has had its time, so that one busy socket cannot starve the loop. The next
 * turn is then scheduled. */
bool zsocket_should_yield(struct zsocket *socket);
/* As last seen. It is checked again after the present callbacks, and a change calls `on_ready`. */
bool zsocket_is_writable(struct zsocket *socket);

/* What a frame of this size takes on the wire, with CURVE's framing. */
size_t zsocket_wire_bytes(size_t frame_bytes);

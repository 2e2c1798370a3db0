/* Bounds the number of connections and the input that they hold, which libevent's server does not.
 * Past a bound, the oldest or the largest is closed. Those on which somebody has logged in have
 * bounds of their own, so that strangers push out only one another. */
#pragma once
#include "base/alloc.h"

#include <event2/bufferevent.h>
#include <event2/http.h>

struct connections;

RETURNS_NONNULL struct connections *connections_new(struct event_base *base);
void connections_free(struct connections *connections); /* After the server. */
/* Must come before the first connection. */
void connections_set_body_limit(struct connections *connections, size_t max_bytes);
/* `stream` is about to be handed to the server, for a connection that it has accepted. */
void connections_add(struct connections *connections, struct bufferevent *stream);
/* Somebody has proved who they are in this request. */
void connections_vouch(struct connections *connections, struct evhttp_request *request);

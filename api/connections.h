/* Bounds the number of connections, which libevent's server does not. Past the bound, the oldest is
 * closed. Those on which somebody has logged in have a bound of their own, so that strangers who
 * hold connections open push out only one another. */
#pragma once
#include "base/alloc.h"

#include <event2/bufferevent.h>
#include <event2/http.h>

struct connections;

RETURNS_NONNULL struct connections *connections_new(struct event_base *base);
void connections_free(struct connections *connections); /* After the server. */
/* `stream` is about to be handed to the server, for a connection that it has accepted. */
void connections_add(struct connections *connections, struct bufferevent *stream);
/* Somebody has proved who they are in this request. */
void connections_vouch(struct connections *connections, struct evhttp_request *request);

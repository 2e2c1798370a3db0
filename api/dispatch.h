/* A request's way from libevent to its handler's thread, and its reply's way back. */
#pragma once
#include "api/connections.h"
#include "api/feeds.h"

#include <event2/http.h>
#include <sys/queue.h>

/* Set the first four members, and zero the rest. */
struct dispatcher {
    struct event_base *base;
    struct api_settings *settings; /* Borrowed. The owner may replace them between callbacks. */
    struct connections *connections;
    struct feeds *feeds;
    LIST_HEAD(, errand) errands;
    int running[2];         /* For strangers, and for those with a token. */
    size_t strangers_bytes; /* Of their bodies. */
};

/* The server's callback. `data` is the dispatcher. */
void dispatch_request(struct evhttp_request *request, void *data);
/* Gives up the calls that are under way, without waiting for their threads. */
void dispatch_stop(struct dispatcher *dispatcher);

/* A request's way from libevent to its handler's thread, and its reply's way back. */
#pragma once
#include "api/settings.h"

#include <event2/http.h>
#include <sys/queue.h>

/* Set the first two members, and zero the rest. */
struct dispatcher {
    struct event_base *base;
    struct api_settings *settings; /* Borrowed. The owner may replace them between callbacks. */
    LIST_HEAD(, errand) errands;
    int running[2]; /* For strangers, and for those with a token. */
};

void dispatch_request(struct evhttp_request *request, void *dispatcher);
/* Gives up the calls that are under way, without waiting for their threads. */
void dispatch_stop(struct dispatcher *dispatcher);

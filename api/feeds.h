/* Event streams, in the loop. Listeners who would hear the same events share one feed: one
 * connection to the master, and one copy of the text. Events leave in batches, further apart the
 * more listeners there are, so that the cost of waking them stays a small part of one core. */
#pragma once
#include "api/call.h"

#include <event2/http.h>

enum {
    /* Each costs the master a match for every event, and may hold megabytes here. */
    FEEDS_PER_USER = 128
};

struct feeds;

RETURNS_NONNULL struct feeds *feeds_new(struct event_base *base);
void feeds_free(struct feeds *feeds); /* Before the server. */
/* False if `call->feed` would be a new one, and its user has opened their share. O(feeds). */
bool feeds_have_room(const struct feeds *feeds, const struct api_call *call);
/* Answers `request` with the events of `call->feed`, until the login or the master's connection
 * ends. It may take the session's client. */
void feeds_join(struct feeds *feeds, struct api_call *call, struct evhttp_request *request);
void feeds_end_all(struct feeds *feeds);

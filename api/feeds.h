/* Event streams, in the loop. Listeners who would hear the same events share one feed: one
 * connection to the master, and one copy of the text. Events leave in batches, further apart the
 * more listeners there are, so that the cost of waking them stays a small part of one core. */
#pragma once
#include "api/call.h"

#include <event2/http.h>

struct feeds;

RETURNS_NONNULL struct feeds *feeds_new(struct event_base *base);
void feeds_free(struct feeds *feeds); /* Before the server. */
/* Answers `request` with the events of `call->feed`, until the login or the master's connection
 * ends. It may take the session's client. */
void feeds_join(struct feeds *feeds, struct api_call *call, struct evhttp_request *request);
void feeds_end_all(struct feeds *feeds);

/* One HTTP request and its reply, as a route's handler sees them. A handler has a thread to itself,
 * so it may block; it must not touch the event loop.
 *
 *     int stats_get(struct api_call *call) {
 *         struct session *session = &call->session;
 *         return api_reply(call, master_call(session, master_request(session, "stats")));
 *     }
 */
#pragma once
#include "api/settings.h"
#include "api/tokens.h"
#include "ops/session.h"

enum http_status {
    STATUS_OK = 200,
    STATUS_ACCEPTED = 202,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_NOT_ACCEPTABLE = 406,
    STATUS_TOO_MANY = 429,
    STATUS_FAILED = 500,
    STATUS_UNAVAILABLE = 503,
};

/* All that it points to lives in `arena`. */
struct api_call {
    struct arena *arena;
    struct api_settings *settings;
    const struct route *route;
    const char *peer;      /* The client's address. */
    const char *rest;      /* What the route's `*` stands for, decoded; or empty. */
    struct value *query;   /* A map of strings. A name that comes again has a list of them. */
    struct value *headers; /* A map of strings, by names in lower case. */
    struct str raw_body;
    struct value *body; /* Null if there is none. */

    /* Under ROUTE_USER these are set, and the session is connected and acts as that user. */
    struct login login;
    struct session session;
    struct error err;

    int status;                  /* 200 unless it is set. */
    struct value *reply_headers; /* A map of strings. These replace the server's own. */
    struct buf reply;
    struct value *warnings; /* A list, which the session adds to. */
    /* Set if the session is listening, and its events are the reply. Calls with the same text here
     * would hear the same events. */
    const char *feed;
};

/* The header's value, or NULL. `name` is in lower case. */
const char *api_header(const struct api_call *call, const char *name);

/* For the `warn` of the session's owner. `data` is the call. */
void api_note_warning(void *data, const char *text);

/* Replies in JSON or YAML, as the client asks. With NULL it only returns -1. */
int api_reply(struct api_call *call, const struct value *value);
/* The same for {return: value}, which is the form of Salt's replies. It adds any `warnings`. */
int api_return(struct api_call *call, struct value *value);
/* The same, with the members of the map `reply` beside it. */
int api_return_with(struct api_call *call, struct value *value, struct value *reply);
int api_reply_bytes(struct api_call *call, const char *content_type, struct str bytes);

/* Sets the status and the error, and is -1. */
#define api_refuse(call, status_, ...)                                                             \
    ((call)->status = (status_), error_set(&(call)->err, __VA_ARGS__))
/* Whether the call's error is the master's refusal for want of permission. */
bool api_was_denied(const struct api_call *call);
/* Makes the call's error its reply, as {status, return}. If no status was set, it is 403 for want
 * of permission, 503 if the master is away, and else 400. */
void api_reply_error(struct api_call *call);

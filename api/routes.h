/* The one table of routes. Whatever it does not list is refused. */
#pragma once
#include "api/call.h"

enum route_access {
    ROUTE_USER,        /* A login, which is checked before the body is parsed. */
    ROUTE_CREDENTIALS, /* The handler checks the password or token that the request brings. */
    ROUTE_PUBLIC,      /* Anybody. The session acts for no user, so it must show nothing. */
};

struct route {
    const char *method;
    const char *path; /* If it ends in a `*`, that stands for one or more characters. */
    enum route_access access;
    int (*handle)(struct api_call *call); /* Replies, or returns -1 with the call's error set. */
    /* For people and for tests: the permission that the master will demand, or NULL if any will do.
     */
    const char *needs;
    bool takes_token_in_query; /* Browsers cannot add a header to an event stream. */
};

extern const struct route routes[]; /* Ends with a zeroed row. */

/* Sets the call's `route` and `rest`, or refuses it. A slash at the end of `path` is ignored. */
int routes_find(struct api_call *call, const char *method, struct str path);

/* Finding out who calls. What they may do is for the master to say: each function that succeeds
 * leaves the call's session connected, and acting as that user. Failures set the call's status. */
#pragma once
#include "api/call.h"

/* From a token in the request's headers or cookie, or in its query if the route allows that. False
 * if there is no good one. This one never blocks, and leaves the session to login_complete. */
bool login_from_token(struct api_call *call);
/* For ROUTE_USER. With no token, it tries HTTP's Basic scheme on each section in turn. */
int login_complete(struct api_call *call);
/* From a map with a `token`, or with `username`, `password` and `eauth`. */
int login_from_fields(struct api_call *call, const struct value *fields);

int login_get(struct api_call *call);
int login_post(struct api_call *call);
int token_post(struct api_call *call);
int logout_post(struct api_call *call);

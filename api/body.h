/* The parts of a request that libevent leaves as text. Results live in `arena`. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* Reads JSON, YAML, a form or plain text, by `content_type`. An empty body is null. Fails with
 * ENOTSUP for any other type. */
struct value *body_parse(struct arena *arena, const char *content_type, struct str bytes,
                         struct error *err);
/* Reads a=1&b=2 into a map of strings. A name that comes again gets a list of them. */
RETURNS_NONNULL struct value *body_parse_query(struct arena *arena, struct str text);
/* Undoes %XX. The result is terminated, and may hold NULs. */
struct str body_decode(struct arena *arena, struct str text, bool plus_is_space);
/* Whether an Accept header ranks YAML above JSON. */
bool body_prefers_yaml(const char *accept);
/* The value of one cookie in a Cookie header, or NULL. */
const char *body_cookie(struct arena *arena, const char *header, const char *name);
/* Reads an Authorization header of the Basic scheme into {username, password}, or gives NULL. */
struct value *body_basic_credentials(struct arena *arena, const char *header);

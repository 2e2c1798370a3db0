/* Salt's clients: the ways in which a command of a request can be run. */
#pragma once
#include "api/call.h"

RETURNS_NONNULL struct value *clients_names(struct arena *arena);
/* `commands` is a map, or a list of maps. Runs them in order, as far as the first that fails, and
 * returns the list of what they gave, or NULL. Unless the call has a login, each brings its own. If
 * `client` is not NULL, it replaces the one that they name. */
struct value *clients_run(struct api_call *call, struct value *commands, const char *client);

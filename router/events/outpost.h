/* An agent's events and mine: the requests on its socket that send them up, and
 * a bus of its own for this machine alone. */
#pragma once
#include "router/content/exchange.h"
#include "router/events/bus.h"
#include "router/local.h"

struct outpost;

/* A real agent, unlike a stand-in, tells each master of its start and offers it its mine. */
RETURNS_NONNULL struct outpost *outpost_new(struct exchange *exchange, struct local *local,
                                            bool is_real);
void outpost_free(struct outpost *outpost); /* After `local`, and before `exchange`. */

RETURNS_NONNULL struct bus *outpost_bus(const struct outpost *outpost);
/* The requests `send` and `mine_sync`. Each ends once the masters within reach have confirmed. */
int outpost_send(struct outpost *outpost, struct request *request, struct error *err);
int outpost_sync_mine(struct outpost *outpost, struct request *request, struct error *err);

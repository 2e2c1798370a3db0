/* Turns changes of the roster into events about agents, relays and links, at any depth. It follows
 * the roster only while somebody listens for those. */
#pragma once
#include "router/events/bus.h"
#include "router/pump.h"

struct presence;

RETURNS_NONNULL struct presence *presence_new(struct pump *pump, struct bus *bus);
void presence_free(struct presence *presence);
/* Fires the events for what has changed. Call it after the core settles, and for a new listener. */
void presence_review(struct presence *presence);
/* Fires salt/presence/present. O(roster). */
void presence_report(const struct presence *presence);

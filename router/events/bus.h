/* A master's event bus. docs/events.md lists the tags.
 *
 * Events that somebody listens for go into one shared backlog, and a listener is only a place in
 * it. So memory does not grow with the listeners, and an event that nobody wants costs nothing. */
#pragma once
#include "base/error.h"
#include "base/value.h"

#include <event2/event.h>

enum {
    BUS_BACKLOG_MAX_BYTES = 64 << 20,
    BUS_MAX_GLOBS = 1024, /* Of one listener. */
};

struct bus;

RETURNS_NONNULL struct bus *bus_new(struct event_base *base);
void bus_free(struct bus *bus); /* Every listener must have left. */

/* Fires one of the master's own events. `data` is a map, which is packed at once, with a `_stamp`.
 * No listener runs before the loop's next turn, so any callback may call this. */
void bus_fire(struct bus *bus, const char *tag, const struct value *data);
/* For callers whose data is costly to make: whether anybody listens for this tag, and whether
 * anybody may for a tag that starts so. O(globs), and O(1) with no listener. */
bool bus_wants(const struct bus *bus, const char *tag);
bool bus_wants_under(const struct bus *bus, const char *prefix);

struct bus_event {
    const char *tag;
    const char *origin; /* "master", "local" or "agent:NAME". */
    const char *cause;  /* The reactions that led to it, or NULL. */
    struct str data;    /* A packed map with no `_stamp`. */
};

void bus_publish(struct bus *bus, const struct bus_event *event);

struct listener;

/* Listens from now on for tags that match one of `globs`, a list of strings, which is copied.
 * `wake` is called from the loop when there may be something to take. It may end this listener, but
 * no other. */
RETURNS_NONNULL struct listener *bus_listen(struct bus *bus, const struct value *globs,
                                            void (*wake)(void *data), void *data);
/* What it has yet to take stays, if it matches the new globs. */
void listener_set_globs(struct listener *listener, const struct value *globs);
void listener_free(struct listener *listener); /* NULL is a no-op. */
/* Takes the next event, as a packed {tag, data, origin, cause} that lasts until the bus is next
 * used. A listener that the backlog has left behind is cut off until it calls this again, and then
 * gets a `mangrove/gap` event and whatever comes after that. */
bool listener_next(struct listener *listener, struct str *packed);

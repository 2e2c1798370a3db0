/* One path to a node and how it stands, in the form that goes up the tree and into the store. */
#pragma once
#include "base/pack.h"

/* Better states come first. */
enum route_state {
    ROUTE_UP,
    ROUTE_BEHIND,   /* The relay at `hop` is down. */
    ROUTE_OFFLINE,  /* The node's own link is down. */
    ROUTE_UNSEEN,   /* Its key is accepted, but it has never connected. */
    ROUTE_CONFLICT, /* A relay on the way has pinned its name to another key. */
    ROUTE_HELD,     /* Its key was deleted below a scoped relay, and only the pin remains. */
};

struct route_status {
    int64_t since_ms; /* When the state began, on our monotonic clock. */
    uint32_t instance;
    int32_t rtt_us, skew_s; /* Both relative to the node's parent. */
    uint8_t state, hop;
};

struct route_record {
    struct str path;
    struct str peer;       /* The network address that it connected from. */
    struct str clone_peer; /* That of a second process with its key, or empty. */
    struct route_status status;
};

/* Says why a route that is not up is not. Wall time is monotonic time plus `wall_offset_ms`. */
void route_describe(char *text, size_t size, struct str path, const struct route_status *status,
                    int64_t wall_offset_ms);

/* Times travel as ages, so no two clocks need agree. */
void route_record_write(struct buf *out, const struct route_record *record, int64_t now_ms);
/* False at the end, or with `in->failed` if the record is not valid. */
bool route_record_read(struct unpacker *in, struct route_record *record, int64_t now_ms);

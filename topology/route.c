#include "topology/route.h"

#include "proto/address.h"

#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum {
    PEER_MAX_BYTES = 64
};

#define AGE_MAX_MS ((int64_t)100 * 365 * 24 * 3600 * 1000)

void route_describe(char *text, size_t size, struct str path, const struct route_status *status,
                    int64_t wall_offset_ms) {
    char since[32] = "";
    struct tm utc;
    if (gmtime_r(&(time_t){(status->since_ms + wall_offset_ms) / 1000}, &utc))
        strftime(since, sizeof since, "%F %T UTC", &utc);
    struct str relay = address_name(path_hop(path, status->hop));
    if (status->state == ROUTE_BEHIND)
        snprintf(text, size, "behind relay %.*s, which is down since %s", STR_ARG(relay), since);
    else if (status->state == ROUTE_OFFLINE)
        snprintf(text, size, "offline since %s", since);
    else if (status->state == ROUTE_UNSEEN)
        snprintf(text, size, "it has not connected since its key was accepted");
    else if (status->state == ROUTE_CONFLICT)
        snprintf(text, size, "in conflict: a relay above it has pinned its name to another key");
    else
        snprintf(text, size,
                 "its key was deleted at its relay; free the name with salt-key --release");
}

void route_record_write(struct buf *out, const struct route_record *record, int64_t now_ms) {
    const struct route_status *status = &record->status;
    pack_str(out, record->path);
    pack_str(out, record->peer);
    pack_str(out, record->clone_peer);
    pack_int(out, MIN(MAX(now_ms - status->since_ms, 0), AGE_MAX_MS));
    pack_int(out, status->instance);
    pack_int(out, status->rtt_us);
    pack_int(out, status->skew_s);
    pack_int(out, status->state);
    pack_int(out, status->hop);
}

static int64_t read_within(struct unpacker *in, int64_t min, int64_t max) {
    int64_t number = unpack_int(in);
    if (number >= min && number <= max)
        return number;
    unpack_fail(in);
    return min;
}

bool route_record_read(struct unpacker *in, struct route_record *record, int64_t now_ms) {
    if (!unpack_more(in))
        return false;
    struct route_status *status = &record->status;
    record->path = unpack_str(in);
    record->peer = unpack_str(in);
    record->clone_peer = unpack_str(in);
    status->since_ms = now_ms - read_within(in, 0, AGE_MAX_MS);
    status->instance = (uint32_t)read_within(in, 0, UINT32_MAX);
    status->rtt_us = (int32_t)read_within(in, 0, INT32_MAX);
    status->skew_s = (int32_t)read_within(in, INT32_MIN, INT32_MAX);
    status->state = (uint8_t)read_within(in, ROUTE_UP, ROUTE_HELD);
    status->hop = (uint8_t)read_within(in, 0, PATH_MAX_HOPS - 1);
    if (!path_valid(record->path) || record->peer.len > PEER_MAX_BYTES ||
        record->clone_peer.len > PEER_MAX_BYTES ||
        (status->state == ROUTE_BEHIND && status->hop >= path_hops(record->path)))
        unpack_fail(in);
    return !in->failed;
}

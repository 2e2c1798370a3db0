/* MessagePack, for the wire, the stores and the spool.
 *
 * msgpack-c writes it. Reading is a cursor of our own, because that library's reader allocates
 * whatever a header claims and stops at 32 levels: input would need a full validating pass first,
 * and that pass is already a reader. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

void pack_null(struct buf *out);
void pack_bool(struct buf *out, bool boolean);
void pack_int(struct buf *out, int64_t integer);
void pack_str(struct buf *out, struct str s);
/* Headers: `count` items, or `count` keys and values, follow. */
void pack_list(struct buf *out, size_t count);
void pack_map(struct buf *out, size_t count);
/* Whatever lies deeper than VALUE_MAX_DEPTH, or inside itself, is written as null. */
void pack_value(struct buf *out, const struct value *value);

/* A cursor that never allocates. The first bad read sets `failed` and empties `rest`; later reads
 * give zeroes. So read a whole record, then check once. */
struct unpacker {
    struct str rest;
    bool failed;
};

static inline bool unpack_more(const struct unpacker *in) {
    return in->rest.len > 0;
}

/* Everything was read, and read well. */
static inline bool unpack_done(const struct unpacker *in) {
    return !in->failed && in->rest.len == 0;
}

void unpack_fail(struct unpacker *in);
bool unpack_bool(struct unpacker *in);
int64_t unpack_int(struct unpacker *in);
struct str unpack_str(struct unpacker *in); /* Points into the input. */
size_t unpack_list(struct unpacker *in);    /* A count is never more than the bytes left. */
size_t unpack_map(struct unpacker *in);
/* Steps over one whole value, and returns its bytes. */
struct str unpack_skip(struct unpacker *in);

/* Reads `bytes`, which must be exactly one value, into `arena`. Fails on malformed input, on
 * nesting past VALUE_MAX_DEPTH, and if the value would take over UNPACK_MAX_BYTES of memory. */
#define UNPACK_MAX_BYTES ((size_t)4 << 30)
struct value *unpack_value(struct arena *arena, struct str bytes, struct error *err);

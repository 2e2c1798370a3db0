/* One agent's grains as the roster keeps them. Machines in a fleet are mostly alike, so the list of
 * keys and each top-level value are interned, and an agent pays only for what is its own. */
#pragma once
#include "base/atom.h"
#include "base/buf.h"

struct grainset;

/* Where a key was last found. Zero it, and reuse it while the roster stays unchanged. */
struct grainset_hint {
    const struct atom *keys;
    struct str key;
    size_t index;
};

/* NULL unless `packed` is one packed map, of at most 4,096 keys. */
struct grainset *grainset_new(struct atoms *atoms, struct str packed);
void grainset_free(struct atoms *atoms, struct grainset *grains); /* NULL is a no-op. */
/* Appends the very bytes that it was made from, so that their signature still holds. */
void grainset_pack(const struct grainset *grains, struct buf *out);
/* The packed value, or an empty string. O(1) when the hint fits, as it does for most agents. */
struct str grainset_get(const struct grainset *grains, struct str key, struct grainset_hint *hint);

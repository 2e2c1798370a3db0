/* One agent's grains as the roster keeps them. Machines in a fleet are mostly alike, so an agent
 * keeps only the values in which it differs from the first one that had the same keys, and those
 * values are interned. */
#pragma once
#include "base/atom.h"
#include "base/buf.h"

struct grainset;

struct grain_pool {
    struct atoms *atoms;
    struct table shapes;
};

/* Where a key was last found. Zero it, and reuse it while the roster stays unchanged. */
struct grainset_hint {
    const struct shape *shape;
    struct str key;
    size_t index;
};

void grain_pool_init(struct grain_pool *pool, struct atoms *atoms);
/* Every grainset must have been freed. */
void grain_pool_free(struct grain_pool *pool);

/* NULL unless `packed` is one packed map, of at most 4,096 keys. */
struct grainset *grainset_new(struct grain_pool *pool, struct str packed);
void grainset_free(struct grain_pool *pool, struct grainset *grains); /* NULL is a no-op. */
/* Appends the very bytes that it was made from, so that their signature still holds. */
void grainset_pack(const struct grainset *grains, struct buf *out);
/* The packed value, or an empty string. Equal values share their bytes. */
struct str grainset_get(const struct grainset *grains, struct str key, struct grainset_hint *hint);

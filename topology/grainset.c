#include "topology/grainset.h"

#include "base/pack.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MAX_KEYS = 4096
};

struct shape {
    struct atom *keys; /* The map's header, then its keys, all still packed. */
    size_t refs, count;
    struct atom *usual[];
};

struct grainset {
    struct shape *shape;
    size_t count;
    struct atom *own[]; /* Then the index of each one's key, as uint16_t, rising. */
};

static const uint16_t *own_indexes(const struct grainset *grains) {
    return (const uint16_t *)(grains->own + grains->count);
}

static struct str keys_of(const void *shape) {
    return atom_str(((const struct shape *)shape)->keys);
}

void grain_pool_init(struct grain_pool *pool, struct atoms *atoms) {
    *pool = (struct grain_pool){atoms, {.key_of = keys_of}};
}

void grain_pool_free(struct grain_pool *pool) {
    assert(pool->shapes.len == 0);
    table_free(&pool->shapes);
}

static struct shape *hold_shape(struct grain_pool *pool, struct str keys, const struct str *values,
                                size_t count) {
    struct shape *shape = table_find(&pool->shapes, keys);
    if (!shape) {
        shape = xmalloc(sizeof *shape + count * sizeof shape->usual[0]);
        *shape = (struct shape){.keys = atom_intern(pool->atoms, keys), .count = count};
        for (size_t i = 0; i < count; i++)
            shape->usual[i] = atom_intern(pool->atoms, values[i]);
        table_add(&pool->shapes, shape);
    }
    shape->refs++;
    return shape;
}

static void release_shape(struct grain_pool *pool, struct shape *shape) {
    if (--shape->refs > 0)
        return;
    table_remove(&pool->shapes, shape);
    for (size_t i = 0; i < shape->count; i++)
        atom_release(pool->atoms, shape->usual[i]);
    atom_release(pool->atoms, shape->keys);
    free(shape);
}

struct grainset *grainset_new(struct grain_pool *pool, struct str packed) {
    struct unpacker in = {.rest = packed};
    size_t count = unpack_map(&in);
    if (in.failed || count > MAX_KEYS)
        return NULL;
    CLEANUP(buf_free) struct buf keys = {0};
    CLEANUP(freep) struct str *values = xcalloc(count, sizeof *values);
    buf_add(&keys, str_slice(packed, 0, packed.len - in.rest.len));
    for (size_t i = 0; i < count; i++) {
        buf_add(&keys, unpack_skip(&in));
        values[i] = unpack_skip(&in);
    }
    if (!unpack_done(&in))
        return NULL;

    struct shape *shape = hold_shape(pool, buf_str(&keys), values, count);
    uint16_t indexes[MAX_KEYS];
    size_t own = 0;
    for (size_t i = 0; i < count; i++)
        if (!str_equal(values[i], atom_str(shape->usual[i])))
            indexes[own++] = (uint16_t)i;
    struct grainset *grains =
        xmalloc(sizeof *grains + own * (sizeof grains->own[0] + sizeof *indexes));
    *grains = (struct grainset){shape, own};
    for (size_t i = 0; i < own; i++)
        grains->own[i] = atom_intern(pool->atoms, values[indexes[i]]);
    memcpy(grains->own + own, indexes, own * sizeof *indexes);
    return grains;
}

void grainset_free(struct grain_pool *pool, struct grainset *grains) {
    if (!grains)
        return;
    for (size_t i = 0; i < grains->count; i++)
        atom_release(pool->atoms, grains->own[i]);
    release_shape(pool, grains->shape);
    free(grains);
}

/* `*own` is a position in the agent's own values, no further on than `index` needs. */
static struct str value_at(const struct grainset *grains, size_t index, size_t *own) {
    const uint16_t *indexes = own_indexes(grains);
    while (*own < grains->count && indexes[*own] < index)
        ++*own;
    return atom_str(*own < grains->count && indexes[*own] == index ? grains->own[*own]
                                                                   : grains->shape->usual[index]);
}

void grainset_pack(const struct grainset *grains, struct buf *out) {
    struct str all = atom_str(grains->shape->keys);
    struct unpacker keys = {.rest = all};
    size_t count = unpack_map(&keys), own = 0;
    buf_add(out, str_slice(all, 0, all.len - keys.rest.len));
    for (size_t i = 0; i < count; i++) {
        buf_add(out, unpack_skip(&keys));
        buf_add(out, value_at(grains, i, &own));
    }
}

static size_t index_of(const struct shape *shape, struct str key) {
    struct unpacker keys = {.rest = atom_str(shape->keys)};
    for (size_t i = 0, count = unpack_map(&keys); i < count; i++) {
        struct unpacker one = {.rest = unpack_skip(&keys)};
        if (str_equal(unpack_str(&one), key) && !one.failed)
            return i;
    }
    return SIZE_MAX;
}

struct str grainset_get(const struct grainset *grains, struct str key, struct grainset_hint *hint) {
    if (!grains)
        return STR("");
    if (hint->shape != grains->shape || !str_equal(hint->key, key))
        *hint = (struct grainset_hint){grains->shape, key, index_of(grains->shape, key)};
    return hint->index == SIZE_MAX ? STR("") : value_at(grains, hint->index, &(size_t){0});
}

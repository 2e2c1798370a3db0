#include "topology/grainset.h"

#include "base/pack.h"

#include <stdlib.h>

enum {
    MAX_KEYS = 4096
};

struct grainset {
    struct atom *keys; /* The map's header, then its keys, all still packed. */
    struct atom *values[];
};

static size_t count_of(const struct grainset *grains) {
    return unpack_map(&(struct unpacker){.rest = atom_str(grains->keys)});
}

static struct str consumed(struct str before, const struct unpacker *in) {
    return str_slice(before, 0, before.len - in->rest.len);
}

struct grainset *grainset_new(struct atoms *atoms, struct str packed) {
    CLEANUP(buf_free) struct buf keys = {0};
    struct unpacker in = {.rest = packed};
    size_t count = unpack_map(&in);
    if (in.failed || count > MAX_KEYS)
        return NULL;
    buf_add(&keys, consumed(packed, &in));

    struct grainset *grains = xmalloc(sizeof *grains + count * sizeof grains->values[0]);
    for (size_t i = 0; i < count; i++) {
        struct str before = in.rest;
        unpack_skip(&in);
        buf_add(&keys, consumed(before, &in));
        grains->values[i] = atom_intern(atoms, unpack_skip(&in));
    }
    grains->keys = atom_intern(atoms, buf_str(&keys));
    if (unpack_done(&in))
        return grains;
    for (size_t i = 0; i < count; i++)
        atom_release(atoms, grains->values[i]);
    atom_release(atoms, grains->keys);
    free(grains);
    return NULL;
}

void grainset_free(struct atoms *atoms, struct grainset *grains) {
    if (!grains)
        return;
    for (size_t i = count_of(grains); i-- > 0;)
        atom_release(atoms, grains->values[i]);
    atom_release(atoms, grains->keys);
    free(grains);
}

void grainset_pack(const struct grainset *grains, struct buf *out) {
    struct unpacker keys = {.rest = atom_str(grains->keys)};
    size_t count = unpack_map(&keys);
    buf_add(out, consumed(atom_str(grains->keys), &keys));
    for (size_t i = 0; i < count; i++) {
        buf_add(out, unpack_skip(&keys));
        buf_add(out, atom_str(grains->values[i]));
    }
}

static size_t index_of(const struct atom *packed_keys, struct str key) {
    struct unpacker keys = {.rest = atom_str(packed_keys)};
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
    if (hint->keys != grains->keys || !str_equal(hint->key, key))
        *hint = (struct grainset_hint){grains->keys, key, index_of(grains->keys, key)};
    return hint->index == SIZE_MAX ? STR("") : atom_str(grains->values[hint->index]);
}

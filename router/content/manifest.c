#include "router/content/manifest.h"

void manifest_add(struct buf *out, const struct manifest_entry *entry) {
    pack_str(out, str_of(entry->listed.path));
    pack_str(out, str_of(entry->listed.link ?: ""));
    pack_bool(out, entry->listed.is_folder);
    if (entry->listed.is_folder) {
        pack_bool(out, entry->listed.is_empty);
        return;
    }
    pack_str(out, str_of(entry->problem ?: ""));
    pack_int(out, entry->mode);
    pack_int(out, entry->blob.size);
    pack_str(out, blob_name(&entry->blob).hash);
}

static const char *text_or_null(struct arena *arena, struct str s) {
    return s.len ? arena_str(arena, s).data : NULL;
}

static struct manifest_entry read_entry(struct arena *arena, struct unpacker *in, int64_t origin) {
    struct manifest_entry entry = {.listed.path = arena_str(arena, unpack_str(in)).data};
    entry.listed.link = text_or_null(arena, unpack_str(in));
    entry.listed.is_folder = unpack_bool(in);
    if (entry.listed.is_folder) {
        entry.listed.is_empty = unpack_bool(in);
        return entry;
    }
    entry.problem = text_or_null(arena, unpack_str(in));
    entry.mode = (mode_t)(unpack_int(in) & 07777);
    int64_t size = unpack_int(in);
    struct str hash = unpack_str(in);
    if (size < 0 || hash.len != BLOB_HASH_BYTES)
        unpack_fail(in);
    else
        entry.blob = blob_named((struct blob_name){hash, size}, origin);
    return entry;
}

/* States join these paths to folders of their own. */
static bool stays_inside(struct str path) {
    for (struct str part; str_next_field(&path, '/', &part);)
        if (!part.len || str_is(part, ".."))
            return false;
    return true;
}

int manifest_read(struct arena *arena, struct str bytes, int64_t origin, struct manifest *manifest,
                  struct error *err) {
    struct unpacker in = {.rest = bytes};
    *manifest = (struct manifest){.settings = unpack_value(arena, unpack_skip(&in), err)};
    const char *previous = "";
    for (size_t cap = 0; unpack_more(&in);) {
        struct manifest_entry entry = read_entry(arena, &in, origin);
        if (strcmp(previous, entry.listed.path) >= 0 || !stays_inside(str_of(entry.listed.path)))
            unpack_fail(&in);
        previous = entry.listed.path;
        manifest->entries = arena_grow(arena, manifest->entries, manifest->len, &cap, sizeof entry);
        manifest->entries[manifest->len++] = entry;
    }
    return in.failed || !value_is(manifest->settings, VALUE_MAP)
               ? error_set(err, "the master's list of files is malformed")
               : 0;
}

size_t manifest_seek(const struct manifest *manifest, const char *path) {
    size_t low = 0, high = manifest->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(manifest->entries[middle].listed.path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

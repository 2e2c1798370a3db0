/* An environment's manifest: the settings by which its master reads states, then every file and
 * folder in the order of their paths. It travels as a blob, so one hash vouches for the whole tree.
 */
#pragma once
#include "render/files.h"
#include "router/content/blob.h"

struct manifest_entry {
    struct files_entry listed;
    /* The rest is for files. */
    const char *problem; /* Why the master cannot read it, or NULL. */
    mode_t mode;
    struct blob blob;
};

struct manifest {
    struct value *settings;
    struct manifest_entry *entries;
    size_t len;
};

/* A manifest is the packed settings, and then one of these for each entry. */
void manifest_add(struct buf *out, const struct manifest_entry *entry);
/* Everything is copied into `arena`. Each blob gets `origin`. */
int manifest_read(struct arena *arena, struct str bytes, int64_t origin, struct manifest *manifest,
                  struct error *err);
/* The index of the first entry whose path is not before `path`. O(log n). */
size_t manifest_seek(const struct manifest *manifest, const char *path);

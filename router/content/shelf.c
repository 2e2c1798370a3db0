#include "router/content/shelf.h"

#include "base/clock.h"
#include "base/table.h"
#include "router/content/manifest.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* A file could change again within the tick of its last change, and keep its stamp. */
enum {
    FINE_TICK_US = 20 * 1000,
    COARSE_TICK_US = 2 * 1000 * 1000, /* Where times have no fraction. */
};

/* Tells one state of one file from any other. It has no padding, and serves as a key. */
struct stamp {
    uint64_t device, inode;
    int64_t size;
    struct timespec modified, changed;
};

struct copy {
    struct stamp stamp;
    struct blob blob;
    mode_t mode;
    const char *location;
};

struct shelf {
    atomic_int refs;
    struct arena *arena;
    struct blob manifest;
    struct table by_blob, by_stamp;
};

static struct stamp stamp_of(const struct stat *status) {
    return (struct stamp){status->st_dev, status->st_ino, status->st_size, status->st_mtim,
                          status->st_ctim};
}

static struct str stamp_key(const void *stamp) { /* Also of a copy, which starts with one. */
    return str_bytes(stamp, sizeof(struct stamp));
}

static struct str copy_key(const void *copy) {
    return blob_key(&((const struct copy *)copy)->blob);
}

static bool has_settled(const struct stamp *stamp) {
    int64_t changed_us = stamp->changed.tv_sec * 1000000 + stamp->changed.tv_nsec / 1000;
    return clock_wall_us() - changed_us > (stamp->changed.tv_nsec ? FINE_TICK_US : COARSE_TICK_US);
}

static bool recall(const struct shelf *before, const char *location, struct copy *copy) {
    struct stat status;
    if (!before || stat(location, &status) < 0)
        return false;
    struct stamp stamp = stamp_of(&status);
    const struct copy *known = table_find(&before->by_stamp, stamp_key(&stamp));
    if (known)
        *copy = *known;
    return known;
}

/* Goes through the roots, which know what may be served. Returns as files_open does. */
static int measure(const struct files *roots, const char *env, const char *path, struct copy *copy,
                   bool *settled, struct error *err) {
    CLEANUP(closep) int fd = -1;
    struct stat status;
    int found = files_open(roots, env, str_of(path), &fd, NULL, err);
    if (found <= 0)
        return found;
    if (fstat(fd, &status) < 0)
        return error_errno(err, "reading");
    *copy = (struct copy){stamp_of(&status), .mode = status.st_mode & 07777};
    *settled = has_settled(&copy->stamp);
    return blob_measure(fd, &copy->blob, err) < 0 ? -1 : 1;
}

/* Fills in the entry of a file. False if it has just gone. */
static bool shelve(struct shelf *shelf, const struct files *roots, const char *env,
                   const struct shelf *before, struct manifest_entry *entry) {
    struct error err;
    struct copy *copy = arena_alloc(shelf->arena, sizeof *copy);
    bool settled = true;
    int found = recall(before, entry->listed.location, copy)
                    ? 1
                    : measure(roots, env, entry->listed.path, copy, &settled, &err);
    if (found < 0)
        entry->problem = arena_str(shelf->arena, str_of(err.text)).data;
    if (found <= 0)
        return found;
    copy->location = entry->listed.location;
    entry->mode = copy->mode;
    entry->blob = copy->blob;
    if (!table_find(&shelf->by_blob, copy_key(copy)))
        table_add(&shelf->by_blob, copy);
    if (settled && !table_find(&shelf->by_stamp, stamp_key(copy)))
        table_add(&shelf->by_stamp, copy);
    return true;
}

static int fill(struct shelf *shelf, const struct files *roots, const char *env,
                const struct shelf *before, struct buf *manifest, struct error *err) {
    struct files_list list = {0};
    if (files_list(roots, shelf->arena, env, STR(""), &list, err) < 0)
        return -1;
    bool holds_files = false;
    for (size_t i = 0; i < list.len; i++) {
        struct manifest_entry entry = {.listed = list.items[i]};
        if (!entry.listed.is_folder && !shelve(shelf, roots, env, before, &entry))
            continue;
        holds_files |= !entry.listed.is_folder;
        manifest_add(manifest, &entry);
    }
    return holds_files;
}

int shelf_build(const struct files *roots, const char *env, const struct value *settings,
                const struct shelf *before, const char *cachedir, struct shelf **shelf,
                struct error *err) {
    struct arena *arena = arena_new();
    struct shelf *built = arena_alloc(arena, sizeof *built);
    *built = (struct shelf){1, arena, .by_blob.key_of = copy_key, .by_stamp.key_of = stamp_key};
    CLEANUP(buf_free) struct buf manifest = {0};
    pack_value(&manifest, settings);
    int status = fill(built, roots, env, before, &manifest, err);
    if (status > 0 && blob_store(cachedir, buf_str(&manifest), &built->manifest, err) < 0)
        status = -1;
    if (status > 0)
        *shelf = built;
    else
        shelf_release(built);
    return status;
}

struct shelf *shelf_hold(struct shelf *shelf) {
    if (shelf)
        atomic_fetch_add(&shelf->refs, 1);
    return shelf;
}

void shelf_release(struct shelf *shelf) {
    if (!shelf || atomic_fetch_sub(&shelf->refs, 1) > 1)
        return;
    table_free(&shelf->by_blob);
    table_free(&shelf->by_stamp);
    arena_free(shelf->arena);
}

struct blob shelf_manifest(const struct shelf *shelf) {
    return shelf->manifest;
}

static bool is_unchanged(const struct copy *copy, const struct stat *status) {
    struct stamp stamp = stamp_of(status);
    return str_equal(stamp_key(&stamp), stamp_key(copy));
}

/* The stamp proves that this is the file that the roots allowed, whatever links have been planted
 * since. It is checked first as well, as merely opening a device can act on it. */
int shelf_open(const struct shelf *shelf, const struct blob *blob) {
    const struct copy *copy = table_find(&shelf->by_blob, blob_key(blob));
    struct stat status;
    if (!copy || stat(copy->location, &status) < 0 || !is_unchanged(copy, &status))
        return -1;
    int fd = open(copy->location, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && is_unchanged(copy, &status))
        return fd;
    closep(&fd);
    return -1;
}

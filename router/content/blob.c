#include "router/content/blob.h"

#include "base/file.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "mangrove-files"
#define PARTIAL "partial-"

enum {
    TOUCH_SECONDS = 2,
    ORPHAN_SECONDS = 3600, /* A partial file that has not grown for so long has lost its writer. */
    BLOCK_BYTES = 512,
};

struct blob blob_named(struct blob_name name, int64_t origin) {
    struct blob blob = {.size = name.size, .origin = origin};
    memcpy(blob.hash, name.hash.data, sizeof blob.hash);
    return blob;
}

struct value *blob_to_value(struct arena *arena, const struct blob *blob) {
    struct value *value = value_map(arena);
    value_set_str(value, "hash", blob_name(blob).hash);
    value_set_int(value, "size", blob->size);
    value_set_int(value, "origin", blob->origin);
    return value;
}

bool blob_from_value(const struct value *value, struct blob *blob) {
    const struct value *hash = value_get(value, "hash");
    int64_t size = value_get_int(value, "size", -1), origin = value_get_int(value, "origin", 0);
    if (!value_is(hash, VALUE_STR) || hash->str.len != BLOB_HASH_BYTES || size < 0 || origin < 0)
        return false;
    *blob = blob_named((struct blob_name){hash->str, size}, origin);
    return true;
}

int blob_measure(int fd, struct blob *blob, struct error *err) {
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    unsigned char block[CHUNK_BYTES];
    blob->size = 0;
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(pread(fd, block, sizeof block, blob->size)));) {
        if (got < 0)
            return error_errno(err, "reading");
        crypto_hash_sha256_update(&hash, block, (size_t)got);
        blob->size += got;
    }
    crypto_hash_sha256_final(&hash, blob->hash);
    return 0;
}

char *blob_path_new(const char *cachedir, const struct blob *blob) {
    char hex[2 * BLOB_HASH_BYTES + 1];
    return xasprintf("%s/" FOLDER "/%s", cachedir,
                     sodium_bin2hex(hex, sizeof hex, blob->hash, sizeof blob->hash));
}

int blob_open(const char *cachedir, const struct blob *blob) {
    CLEANUP(freep) char *path = blob_path_new(cachedir, blob);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size != blob->size) {
        closep(&fd);
        return -1;
    }
    if (llabs(time(NULL) - status.st_mtime) >= TOUCH_SECONDS)
        futimens(fd, NULL);
    return fd;
}

int blob_open_checked(const char *cachedir, const struct blob *blob) {
    struct error err;
    struct blob found;
    int fd = blob_open(cachedir, blob);
    if (fd < 0 ||
        (blob_measure(fd, &found, &err) == 0 && str_equal(blob_key(&found), blob_key(blob))))
        return fd;
    CLEANUP(freep) char *path = blob_path_new(cachedir, blob);
    log_warning("removing %s, which is damaged", path);
    unlink(path);
    close(fd);
    return -1;
}

int blob_writer_open(struct blob_writer *writer, const char *cachedir, struct error *err) {
    *writer =
        (struct blob_writer){-1, .path = xasprintf("%s/" FOLDER "/" PARTIAL "XXXXXX", cachedir)};
    crypto_hash_sha256_init(&writer->hash);
    if (file_make_parents(writer->path, 0700, err) < 0)
        return -1;
    writer->fd = mkostemp(writer->path, O_CLOEXEC);
    return writer->fd < 0 ? error_errno(err, "creating a file in %s/" FOLDER, cachedir) : 0;
}

int blob_writer_add(struct blob_writer *writer, struct str bytes, struct error *err) {
    crypto_hash_sha256_update(&writer->hash, (const unsigned char *)bytes.data, bytes.len);
    return file_write_all(writer->fd, bytes, err) < 0 ? error_wrap(err, "%s", writer->path) : 0;
}

int blob_writer_commit(struct blob_writer *writer, const char *cachedir, const struct blob *blob,
                       struct error *err) {
    unsigned char hash[BLOB_HASH_BYTES];
    crypto_hash_sha256_final(&writer->hash, hash);
    if (memcmp(hash, blob->hash, sizeof hash) != 0)
        return error_set_code(err, EBADMSG,
                              "what its parent sent does not match the hash in the file list");
    CLEANUP(freep) char *path = blob_path_new(cachedir, blob);
    if (rename(writer->path, path) < 0)
        return error_errno(err, "creating %s", path);
    free(writer->path);
    writer->path = NULL;
    return 0;
}

void blob_writer_close(struct blob_writer *writer) {
    if (writer->path && writer->fd >= 0)
        futimens(writer->fd, (struct timespec[2]){0});
    closep(&writer->fd);
    free(writer->path);
}

int blob_store(const char *cachedir, struct str bytes, struct blob *blob, struct error *err) {
    crypto_hash_sha256(blob->hash, (const unsigned char *)bytes.data, bytes.len);
    blob->size = (int64_t)bytes.len;
    CLEANUP(closep) int kept = blob_open(cachedir, blob);
    if (kept >= 0)
        return 0;
    CLEANUP(blob_writer_close) struct blob_writer writer;
    if (blob_writer_open(&writer, cachedir, err) < 0 || blob_writer_add(&writer, bytes, err) < 0)
        return -1;
    return blob_writer_commit(&writer, cachedir, blob, err);
}

struct kept {
    const char *name;
    int64_t bytes;
    time_t used;
};

struct inventory {
    struct kept *items;
    size_t len, cap;
    int64_t bytes;
};

/* Also removes the partial files that nobody is writing. */
static struct inventory take_inventory(struct arena *arena, DIR *folder) {
    struct inventory all = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (str_starts_with(str_of(entry->d_name), STR(PARTIAL))) {
            if (time(NULL) - status.st_mtime > ORPHAN_SECONDS)
                unlinkat(dirfd(folder), entry->d_name, 0);
            continue;
        }
        all.items = arena_grow(arena, all.items, all.len, &all.cap, sizeof *all.items);
        all.items[all.len] = (struct kept){arena_str(arena, str_of(entry->d_name)).data,
                                           status.st_blocks * BLOCK_BYTES, status.st_mtime};
        all.bytes += all.items[all.len++].bytes;
    }
    return all;
}

static int compare_uses(const void *a, const void *b) {
    time_t first = ((const struct kept *)a)->used, second = ((const struct kept *)b)->used;
    return (first > second) - (first < second);
}

bool blob_sweep(const char *cachedir, int64_t max_bytes) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    DIR *folder = opendir(arena_printf(arena, "%s/" FOLDER, cachedir));
    if (!folder)
        return true;
    struct inventory all = take_inventory(arena, folder);
    if (all.len)
        qsort(all.items, all.len, sizeof *all.items, compare_uses);
    for (size_t i = 0; i < all.len && all.bytes > max_bytes; i++)
        if (llabs(time(NULL) - all.items[i].used) >= BLOB_IN_USE_SECONDS &&
            unlinkat(dirfd(folder), all.items[i].name, 0) == 0)
            all.bytes -= all.items[i].bytes;
    closedir(folder);
    return all.bytes <= max_bytes;
}

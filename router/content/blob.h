/* Content that is known by its hash, and the folder under a node's cachedir that keeps it.
 *
 * There is no state but the folder, so any thread or process may call these. A file gets its name
 * only once it has been checked, and its mtime says when it was last used. Nothing is synced: what
 * a power cut damages is found by its size or its hash, and fetched again. */
#pragma once
#include "proto/message.h"

#include <sodium.h>

enum {
    BLOB_IN_USE_SECONDS = 10 /* A sweep spares what was used this recently. */
};

struct blob {
    unsigned char hash[BLOB_HASH_BYTES]; /* SHA-256. */
    int64_t size;
    int64_t origin; /* The id of the master that has it. Only a hint for finding the way. */
};

/* The hash and the size together, for tables. */
static inline struct str blob_key(const struct blob *blob) {
    return str_bytes(blob, offsetof(struct blob, origin));
}

static inline struct blob_name blob_name(const struct blob *blob) {
    return (struct blob_name){str_bytes(blob->hash, sizeof blob->hash), blob->size};
}

struct blob blob_named(struct blob_name name, int64_t origin);
RETURNS_NONNULL struct value *blob_to_value(struct arena *arena, const struct blob *blob);
bool blob_from_value(const struct value *value, struct blob *blob);
/* Sets the hash and size from all of `fd`, whose offset stays as it is. */
int blob_measure(int fd, struct blob *blob, struct error *err);

RETURNS_NONNULL char *blob_path_new(const char *cachedir, const struct blob *blob);
/* Returns a descriptor, or -1 if it is not kept. Checks the size alone. */
int blob_open(const char *cachedir, const struct blob *blob);
/* The same, but reads it through, and removes it if it is damaged. */
int blob_open_checked(const char *cachedir, const struct blob *blob);
/* Keeps `bytes`, and sets the hash and size. */
int blob_store(const char *cachedir, struct str bytes, struct blob *blob, struct error *err);
/* Removes the least recently used until `max_bytes` remain. False if more than that is in use. */
bool blob_sweep(const char *cachedir, int64_t max_bytes);

struct blob_writer {
    int fd; /* Also reads what was added. */
    char *path;
    crypto_hash_sha256_state hash;
};

/* blob_writer_close must follow, also after a failure. */
int blob_writer_open(struct blob_writer *writer, const char *cachedir, struct error *err);
int blob_writer_add(struct blob_writer *writer, struct str bytes, struct error *err);
/* Fails with EBADMSG if what was added is not `blob`. */
int blob_writer_commit(struct blob_writer *writer, const char *cachedir, const struct blob *blob,
                       struct error *err);
/* What was not committed is left to the next sweep, since removing a large file takes long. */
void blob_writer_close(struct blob_writer *writer);

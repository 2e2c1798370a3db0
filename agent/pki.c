#include "agent/pki.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/file.h>

static void wipe(struct buf *secret) {
    if (secret->data)
        sodium_memzero(secret->data, secret->cap);
    buf_free(secret);
}

static char *key_path_new(const char *pki_dir) {
    return xasprintf("%s/mangrove.key", pki_dir);
}

struct identity *pki_load_new(const char *pki_dir, struct error *err) {
    CLEANUP(freep) char *path = key_path_new(pki_dir);
    CLEANUP(wipe) struct buf stored = {0};
    buf_reserve(&stored, 4 * LINEAGE_MAX_BYTES); /* So that no copy is left behind by growth. */
    if (file_read(path, 2 * LINEAGE_MAX_BYTES, &stored, err) < 0)
        return NULL;
    struct identity *identity = identity_decode_new(buf_str(&stored), err);
    if (!identity)
        error_wrap(err, "reading %s", path);
    return identity;
}

/* Stores a fresh key, as the successor of `old` if there is one. */
static int generate(const char *pki_dir, const struct identity *old, struct error *err) {
    struct key seed;
    randombytes_buf(&seed, sizeof seed);
    CLEANUP(identity_freep)
    struct identity *identity = old ? identity_successor_new(old, &seed, err) : identity_new(&seed);
    sodium_memzero(&seed, sizeof seed);
    if (!identity)
        return -1;
    CLEANUP(freep) char *path = key_path_new(pki_dir);
    CLEANUP(wipe) struct buf stored = {0};
    identity_encode(identity, &stored);
    return file_replace(path, buf_str(&stored), 0600, err);
}

struct identity *pki_ensure_new(const char *pki_dir, struct error *err) {
    if (file_make_folder(pki_dir, 0700, err) < 0)
        return NULL;
    CLEANUP(closep) int lock = open(pki_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0) {
        error_errno(err, "locking %s", pki_dir);
        return NULL;
    }
    struct identity *identity = pki_load_new(pki_dir, err);
    if (identity || err->code != ENOENT)
        return identity;
    return generate(pki_dir, NULL, err) < 0 ? NULL : pki_load_new(pki_dir, err);
}

int pki_rotate(const char *pki_dir, const struct identity *old, struct error *err) {
    return generate(pki_dir, old, err);
}

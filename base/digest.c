#include "base/digest.h"

#include "base/library.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const struct {
    const char *name;
    size_t bytes;
} types[] = {
    [DIGEST_MD5] = {"md5", 16},       [DIGEST_SHA1] = {"sha1", 20},
    [DIGEST_SHA224] = {"sha224", 28}, [DIGEST_SHA256] = {"sha256", 32},
    [DIGEST_SHA384] = {"sha384", 48}, [DIGEST_SHA512] = {"sha512", 64},
};

/* OpenSSL 3's EVP interface, whose types are all opaque. */
static _Thread_local struct {
    const void *(*by_name)(const char *name);
    void *(*context_new)(void);
    void (*context_free)(void *context);
    int (*init)(void *context, const void *type, void *engine);
    int (*update)(void *context, const void *data, size_t len);
    int (*final)(void *context, unsigned char *out, unsigned *len);
} evp;

static int load_libcrypto(struct error *err) {
    return library_load(
        "libcrypto.so.3", "EVP_",
        "get_digestbyname MD_CTX_new MD_CTX_free DigestInit_ex DigestUpdate DigestFinal_ex", &evp,
        err);
}

int digest_type_named(struct str name, enum digest_type *type, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (name.len == strlen(types[i].name) && !strncasecmp(name.data, types[i].name, name.len)) {
            *type = (enum digest_type)i;
            return 0;
        }
    }
    return error_set(err, "'%.*s' is not md5, sha1, sha224, sha256, sha384 or sha512",
                     STR_ARG(name));
}

bool digest_type_of_length(size_t hex_digits, enum digest_type *type) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (hex_digits == 2 * types[i].bytes) {
            *type = (enum digest_type)i;
            return true;
        }
    }
    return false;
}

const char *digest_name(enum digest_type type) {
    return types[type].name;
}

int digest_start(struct digest *digest, enum digest_type type, struct error *err) {
    digest->type = type;
    if (type == DIGEST_SHA256)
        return crypto_hash_sha256_init(&digest->sha256);
    if (type == DIGEST_SHA512)
        return crypto_hash_sha512_init(&digest->sha512);
    if (load_libcrypto(err) < 0)
        return error_wrap(err, "computing %s", types[type].name);
    digest->legacy = evp.context_new();
    if (digest->legacy && evp.init(digest->legacy, evp.by_name(types[type].name), NULL))
        return 0;
    evp.context_free(digest->legacy);
    return error_set(err, "this system's OpenSSL does not allow %s", types[type].name);
}

void digest_add(struct digest *digest, struct str data) {
    const unsigned char *bytes = (const unsigned char *)data.data;
    if (digest->type == DIGEST_SHA256)
        crypto_hash_sha256_update(&digest->sha256, bytes, data.len);
    else if (digest->type == DIGEST_SHA512)
        crypto_hash_sha512_update(&digest->sha512, bytes, data.len);
    else if (!evp.update(digest->legacy, bytes, data.len))
        abort(); /* A started digest cannot fail, and a wrong one must never be reported. */
}

void digest_finish(struct digest *digest, char hex[DIGEST_HEX_SIZE]) {
    unsigned char bytes[DIGEST_MAX_BYTES];
    if (digest->type == DIGEST_SHA256)
        crypto_hash_sha256_final(&digest->sha256, bytes);
    else if (digest->type == DIGEST_SHA512)
        crypto_hash_sha512_final(&digest->sha512, bytes);
    else if (evp.final(digest->legacy, bytes, NULL))
        evp.context_free(digest->legacy);
    else
        abort();
    sodium_bin2hex(hex, DIGEST_HEX_SIZE, bytes, types[digest->type].bytes);
}

int digest_str(enum digest_type type, struct str data, char hex[DIGEST_HEX_SIZE],
               struct error *err) {
    struct digest digest;
    if (digest_start(&digest, type, err) < 0)
        return -1;
    digest_add(&digest, data);
    digest_finish(&digest, hex);
    return 0;
}

int digest_fd(enum digest_type type, int fd, char hex[DIGEST_HEX_SIZE], struct error *err) {
    struct digest digest;
    if (digest_start(&digest, type, err) < 0)
        return -1;
    char chunk[1 << 16];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0)
        digest_add(&digest, str_bytes(chunk, (size_t)got));
    int result = got < 0 ? error_errno(err, "reading") : 0;
    digest_finish(&digest, hex);
    return result;
}

int digest_whole_fd(enum digest_type type, int fd, char hex[DIGEST_HEX_SIZE], struct error *err) {
    if (lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "seeking");
    if (digest_fd(type, fd, hex, err) < 0)
        return -1;
    return lseek(fd, 0, SEEK_SET) < 0 ? error_errno(err, "seeking") : 0;
}

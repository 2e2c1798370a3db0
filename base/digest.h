/* Message digests under the names that Salt uses.
 *
 * SHA-256 and SHA-512 come from libsodium. The others come from OpenSSL's libcrypto, which is
 * loaded when one is first asked for, so that start-up does not pay for it. */
#pragma once
#include "base/error.h"
#include "base/str.h"

#include <sodium.h>

#define DIGEST_MAX_BYTES 64
#define DIGEST_HEX_SIZE (2 * DIGEST_MAX_BYTES + 1)

enum digest_type {
    DIGEST_MD5,
    DIGEST_SHA1,
    DIGEST_SHA224,
    DIGEST_SHA256,
    DIGEST_SHA384,
    DIGEST_SHA512,
};

/* A digest in progress. The fields are private. */
struct digest {
    enum digest_type type;
    union {
        crypto_hash_sha256_state sha256;
        crypto_hash_sha512_state sha512;
        void *legacy;
    };
};

/* Finds the type called `name`, such as "sha256", in either case. */
int digest_type_named(struct str name, enum digest_type *type, struct error *err);
/* Finds the type whose digests have this many hex digits. */
bool digest_type_of_length(size_t hex_digits, enum digest_type *type);
const char *digest_name(enum digest_type type);

/* Fails only if libcrypto is needed and is missing or refuses the type. After a success,
 * digest_finish must follow. */
int digest_start(struct digest *digest, enum digest_type type, struct error *err);
void digest_add(struct digest *digest, struct str data);
/* Writes terminated lower-case hex, and releases what `digest` holds. */
void digest_finish(struct digest *digest, char hex[DIGEST_HEX_SIZE]);

int digest_str(enum digest_type type, struct str data, char hex[DIGEST_HEX_SIZE],
               struct error *err);
/* Reads `fd` from its offset to its end, in bounded memory. */
int digest_fd(enum digest_type type, int fd, char hex[DIGEST_HEX_SIZE], struct error *err);
/* The same for all of a file, whose offset is left at its start. */
int digest_whole_fd(enum digest_type type, int fd, char hex[DIGEST_HEX_SIZE], struct error *err);

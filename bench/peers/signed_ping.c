#include "bench/peers/signed_ping.h"

#include <err.h>
#include <sodium.h>
#include <stdlib.h>

static unsigned char public_key[crypto_sign_PUBLICKEYBYTES], secret_key[crypto_sign_SECRETKEYBYTES];

void signed_ping_init(void) {
    if (sodium_init() < 0)
        errx(1, "libsodium cannot start");
    crypto_sign_seed_keypair(public_key, secret_key, (unsigned char[crypto_sign_SEEDBYTES]){1});
}

struct signed_ping signed_ping_make(void) {
    struct signed_ping ping;
    randombytes_buf(ping.body, sizeof ping.body);
    crypto_sign_detached(ping.signature, NULL, ping.body, sizeof ping.body, secret_key);
    return ping;
}

bool signed_ping_verify(const void *bytes, size_t len) {
    const struct signed_ping *ping = bytes;
    return len == sizeof *ping && crypto_sign_verify_detached(ping->signature, ping->body,
                                                              sizeof ping->body, public_key) == 0;
}

int signed_ping_count(const char *word) {
    long count = strtol(word, NULL, 10);
    if (count <= 0 || count > 1000000)
        errx(2, "'%s' is not a count", word);
    return (int)count;
}

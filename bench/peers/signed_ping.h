/* The work that the peers carry: a ping about as long as Mangrove's, signed once with Ed25519 and
 * checked by every agent. The key is no secret. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct signed_ping {
    unsigned char signature[64];
    unsigned char body[128];
};

/* Call this first. */
void signed_ping_init(void);
struct signed_ping signed_ping_make(void);
bool signed_ping_verify(const void *bytes, size_t len);
/* A positive number from the command line, or the end of the program. */
int signed_ping_count(const char *word);

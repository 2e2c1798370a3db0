/* The files that a host needs to run this program, whatever libraries it has itself: the program,
 * its dynamic loader and its libraries, named as in the portable bundle. */
#pragma once
#include "base/error.h"
#include "base/value.h"

struct kit {
    const struct value *files; /* From each name to the content. */
    const char *hash;          /* Of all that, in hex. */
};

/* Reads the files on first use, which takes some 20 ms, and keeps them for the life of the process.
 * Any thread may call it. NULL on failure. */
const struct kit *kit_of_worker(struct error *err);
/* What a host needs besides, for a library that functions load on first use. `library` comes last.
 * Fails for any other library. */
int kit_of_library(struct arena *arena, const char *library, struct kit *kit, struct error *err);

/* The files that a host needs to run this program, whatever libraries it has itself: the program,
 * its dynamic loader and its libraries, named as in the portable bundle. */
#pragma once
#include "base/error.h"
#include "base/value.h"

struct kit {
    struct kit_file {
        const char *name;
        struct str content; /* Mapped, so that a master's deputies all share it. */
    } * files;
    size_t len, cap;
    const char *hash; /* Of all that, in hex. */
};

/* Reads the files on first use, and keeps them for the life of the process.
 * Any thread may call it. NULL on failure. */
const struct kit *kit_of_worker(struct error *err);
/* What a host needs besides, for a library that functions load on first use.
 * Fails for any other library. */
int kit_of_library(struct arena *arena, const char *library, struct kit *kit, struct error *err);

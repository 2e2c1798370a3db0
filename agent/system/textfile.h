/* A small text file as a list of lines. Its byte order mark and kind of line end are kept. */
#pragma once
#include "agent/fs/attrs.h"

#define TEXTFILE_MAX_BYTES ((size_t)64 << 20)

struct textfile {
    const char *path;
    struct value *lines; /* Of strings without line ends. One that is made null is left out. */
    bool exists, crlf, bom;
};

/* A missing file has no lines. Anything but a regular file is an error. */
int textfile_load(struct arena *arena, const char *path, struct textfile *file, struct error *err);
/* Replaces the file atomically. `attrs` count only if it is new. */
int textfile_store(const struct textfile *file, struct attrs attrs, struct error *err);

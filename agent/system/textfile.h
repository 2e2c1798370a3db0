/* A small text file as a list of lines. Its byte order mark and kind of line end are kept. */
#pragma once
#include "agent/fs/attrs.h"

#define TEXTFILE_MAX_BYTES ((size_t)64 << 20)
#define TEXTFILE_PUBLIC ((struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, 0644})

struct textfile {
    const char *path;
    struct value *lines; /* Of strings without line ends. One that is made null is left out. */
    bool exists, crlf, bom;
};

/* A missing file has no lines. Anything but a regular file is an error. */
int textfile_load(struct arena *arena, const char *path, struct textfile *file, struct error *err);
/* Replaces the file atomically. `attrs` count only if it is new. */
int textfile_store(const struct textfile *file, struct attrs attrs, struct error *err);

/* Empty for a line that was removed. */
struct str textfile_line(const struct textfile *file, size_t index);
/* NULL removes the line. An index past the last line appends. */
void textfile_set(struct textfile *file, size_t index, const char *text);
void textfile_add(struct textfile *file, const char *text);

/* For files of `key = value` lines. The last value of `key`, without quotes, or NULL. */
const char *textfile_setting(const struct textfile *file, const char *key);
/* Puts `line` in place of each that sets `key`, or else at the end. */
void textfile_put_setting(struct textfile *file, const char *key, const char *line);

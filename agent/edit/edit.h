/* Edits a text file by a transform, for the file states and the functions of the same names.
 *
 * A transform sees clean text: a byte order mark, and CRLF if every line ends in it, are taken off
 * before and put back after. */
#pragma once
#include "agent/fs/attrs.h"
#include "base/buf.h"

#define EDIT_MAX_BYTES ((size_t)1 << 30)

/* Appends the whole new text to `out`. `scratch` lasts for the call. */
typedef int edit_transform(struct arena *scratch, const void *args, struct str text,
                           struct buf *out, struct error *err);

struct edit {
    const char *path;
    edit_transform *transform;
    const void *args;
    const char *backup; /* If not NULL, the old content is kept under the path with this ending. */
    const struct attrs *create; /* If not NULL, a missing file is taken as empty and made so. */
    bool raw;                   /* The transform sees CRLF. */
    bool hide_changes, dry_run;
};

/* Returns the diff, which is empty if nothing changes; with `hide_changes`, whether anything does.
 * Fails with code ENOENT if the file is missing, and on one that is binary. */
struct value *edit_run(struct arena *arena, const struct edit *edit, struct error *err);
/* Appends the text of a file as a transform would see it. */
int edit_read(const char *path, bool raw, struct buf *out, struct error *err);

/* The arguments `backup`, which defaults to ".bak", and `show_changes`. */
struct edit_options {
    struct value *backup;
    bool show_changes;
};
extern const struct arg_spec edit_options_spec[];
/* Fills those fields of `edit`. */
void edit_take_options(struct arena *arena, const struct edit_options *options, struct edit *edit);

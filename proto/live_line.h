/* Live lines: a command's output on its way to whoever follows its job. They pass from the worker
 * through a pipe, OUTPUT notes and the local socket, always as a run of whole lines. Any of those
 * may drop some, and the numbers show the reader how many. */
#pragma once
#include "base/pack.h"

struct live_line {
    int64_t number;  /* How many lines the job had printed before it. */
    bool is_end;     /* It is no line, but marks the end of the job's output. */
    struct str text; /* Any bytes, with no line break. */
};

static inline void live_line_write(struct buf *out, const struct live_line *line) {
    pack_int(out, line->number);
    pack_bool(out, line->is_end);
    pack_str(out, line->text);
}

/* False at the end, or at a line that is cut short or damaged. */
static inline bool live_line_read(struct unpacker *in, struct live_line *line) {
    line->number = unpack_int(in);
    line->is_end = unpack_bool(in);
    line->text = unpack_str(in);
    return !in->failed && line->number >= 0 && line->number < INT64_MAX;
}

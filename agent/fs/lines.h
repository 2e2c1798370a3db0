/* Text as lines that keep their ends. */
#pragma once
#include "base/buf.h"

/* Moves the next line from `*rest` to `*line`. False once `*rest` is empty. */
static inline bool lines_next(struct str *rest, struct str *line) {
    if (!rest->len)
        return false;
    const char *end = memchr(rest->data, '\n', rest->len);
    *line = str_slice(*rest, 0, end ? (size_t)(end - rest->data) + 1 : rest->len);
    *rest = str_slice(*rest, line->len, rest->len);
    return true;
}

/* Without the LF or CRLF at its end. */
static inline struct str lines_chomp(struct str line) {
    if (str_ends_with(line, STR("\r\n")))
        return str_slice(line, 0, line.len - 2);
    return str_ends_with(line, STR("\n")) ? str_slice(line, 0, line.len - 1) : line;
}

/* Ends the last line of `out`, if it is open. */
static inline void lines_finish(struct buf *out) {
    if (out->len && out->data[out->len - 1] != '\n')
        buf_add_char(out, '\n');
}

/* Appends the lines of `text`, each ended with LF alone. */
static inline void lines_add(struct buf *out, struct str text) {
    for (struct str line; lines_next(&text, &line);) {
        buf_add(out, lines_chomp(line));
        buf_add_char(out, '\n');
    }
}

/* Appends `text` with `ending` in place of each LF or CRLF. */
static inline void lines_add_ending(struct buf *out, struct str text, struct str ending) {
    for (struct str line; lines_next(&text, &line);) {
        struct str bare = lines_chomp(line);
        buf_add(out, bare);
        if (bare.len < line.len)
            buf_add(out, ending);
    }
}

/* Lines added at the start or the end. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"

#include <ctype.h>

static bool opens_with(struct str text, struct str chunk) {
    struct str wanted, line;
    while (lines_next(&chunk, &wanted))
        if (!lines_next(&text, &line) || !str_equal(lines_chomp(line), lines_chomp(wanted)))
            return false;
    return true;
}

bool addition_is_present(struct str text, struct str chunk) {
    for (struct str line; !opens_with(text, chunk);)
        if (!lines_next(&text, &line))
            return false;
    return true;
}

static struct str skip_space(struct str s) {
    while (s.len && isspace((unsigned char)*s.data))
        s = str_slice(s, 1, s.len);
    return s;
}

/* Where `chunk` has white space, `text` may have any or none. The match must end a line. */
static bool opens_with_similar(struct str text, struct str chunk) {
    while (chunk.len) {
        if (isspace((unsigned char)*chunk.data)) {
            chunk = skip_space(chunk);
            text = skip_space(text);
        } else if (text.len && *text.data == *chunk.data) {
            chunk = str_slice(chunk, 1, chunk.len);
            text = str_slice(text, 1, text.len);
        } else {
            return false;
        }
    }
    struct str rest;
    return !lines_next(&text, &rest) || !str_trim(rest).len;
}

static bool has_similar(struct str text, struct str chunk) {
    chunk = str_trim(chunk);
    for (struct str line; !opens_with_similar(text = skip_space(text), chunk);)
        if (!lines_next(&text, &line))
            return false;
    return true;
}

int addition_transform(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                       UNUSED struct error *err) {
    const struct addition_args *args = raw;
    CLEANUP(buf_free) struct buf added = {0};
    for (size_t i = 0; i < args->chunks->list.len; i++) {
        struct str chunk = args_as_str(scratch, args->chunks->list.items[i]);
        if (args->rule == ADD_UNLESS_HEADER ||
            !(args->rule == ADD_UNLESS_SIMILAR ? has_similar : addition_is_present)(text, chunk))
            lines_add(&added, chunk);
    }
    if (args->rule == ADD_UNLESS_HEADER && opens_with(text, buf_str(&added)))
        added.len = 0;
    buf_add(out, args->at_start ? buf_str(&added) : text);
    if (added.len)
        lines_finish(out);
    buf_add(out, args->at_start ? text : buf_str(&added));
    return 0;
}

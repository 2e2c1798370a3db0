#include "agent/states/file/encode.h"

#include "base/utf8.h"

#include <errno.h>
#include <iconv.h>

const struct arg_spec encoding_spec[] = {
    ARG(struct encoding, encoding, ARG_TEXT, "Write the text in this encoding, not in UTF-8."),
    ARG(struct encoding, encoding_errors, ARG_TEXT,
        "For a character that it lacks: strict, ignore or replace.", .fallback = "strict"),
    {0},
};

static bool is_open(iconv_t converter) {
    return (intptr_t)converter != -1;
}

/* Python's "latin-1" and "utf_16_le" are known to iconv without their separators. */
static iconv_t open_converter(const char *name) {
    iconv_t converter = iconv_open(name, "UTF-8");
    if (is_open(converter))
        return converter;
    CLEANUP(buf_free) struct buf bare = {0};
    for (const char *c = name; *c; c++)
        if (*c != '-' && *c != '_')
            buf_add_char(&bare, *c);
    return iconv_open(buf_text(&bare), "UTF-8");
}

/* Stops before a character that cannot be converted. */
static void convert(iconv_t converter, struct str *rest, struct buf *out) {
    for (bool full = true; full;) {
        size_t room = rest->len + 64;
        char *end = buf_reserve(out, room);
        full = iconv(converter, (char **)&rest->data, &rest->len, &end, &room) == (size_t)-1 &&
               errno == E2BIG;
        out->len = (size_t)(end - out->data);
    }
}

int encode_text(struct arena *arena, const struct encoding *encoding, struct str *text,
                struct error *err) {
    if (!encoding->encoding)
        return 0;
    iconv_t converter = open_converter(encoding->encoding);
    if (!is_open(converter))
        return error_set(err, "the encoding '%s' is not known", encoding->encoding);
    bool replace = strcmp(encoding->encoding_errors, "replace") == 0;
    bool lenient = replace || strcmp(encoding->encoding_errors, "ignore") == 0;
    CLEANUP(buf_free) struct buf out = {0};
    struct str rest = *text;
    convert(converter, &rest, &out);
    while (rest.len && lenient) {
        utf8_next(&rest);
        convert(converter, &(struct str){"?", replace}, &out);
        convert(converter, &rest, &out);
    }
    iconv_close(converter);
    if (rest.len)
        return error_set(err, "the character at byte %zu cannot be written in %s",
                         text->len - rest.len, encoding->encoding);
    *text = arena_str(arena, buf_str(&out));
    return 0;
}

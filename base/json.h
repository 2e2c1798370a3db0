/* JSON. Jansson reads it. The writer is ours, as it has to match Python's layout byte for byte and
 * to take strings that are not UTF-8. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "base/value.h"

/* A zeroed style, or NULL, gives one line with ", " and ": ", and non-ASCII text as it is. */
struct json_style {
    bool multiline; /* One member a line, `indent` spaces a level, which may be 0. */
    int indent;
    int depth;    /* The level that the value sits at, for callers that stream the outer ones. */
    bool compact; /* No space after "," or ":". */
    bool sort_keys;
    bool ensure_ascii; /* Python's default. */
};

/* Appends `value`, with no line break at the end. The result is always valid JSON, and safe for a
 * terminal: keys that are not strings become strings, a byte that is not UTF-8 becomes U+FFFD, NaN
 * and the infinities become null, and all controls are escaped. Whatever lies deeper than
 * VALUE_MAX_DEPTH, or inside itself, becomes null. */
void json_add(struct buf *out, const struct value *value, const struct json_style *style);
/* The same for one string, such as the key of a streamed member. */
void json_add_str(struct buf *out, struct str s, const struct json_style *style);

/* Reads any one JSON value into `arena`, with or without a byte order mark. Of two equal keys the
 * later wins. Fails on bad syntax and on integers past 64 bits, with line and column, and on
 * nesting past VALUE_MAX_DEPTH. */
struct value *json_parse(struct arena *arena, struct str text, struct error *err);

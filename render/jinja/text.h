/* Text by code point, as Python's strings have it. A byte that is not UTF-8 counts as one
 * character with no case and no class, and passes through unchanged. */
#pragma once
#include "base/buf.h"

enum char_class {
    CLASS_ALNUM,
    CLASS_ALPHA,
    CLASS_ASCII,
    CLASS_DIGIT,
    CLASS_LOWER,
    CLASS_PRINTABLE,
    CLASS_SPACE,
    CLASS_UPPER,
};

enum text_case {
    CASE_LOWER,
    CASE_UPPER,
    CASE_SWAPPED,
    CASE_CAPITALIZED,
    CASE_TITLE, /* A word is a run of cased letters. */
    CASE_WORDS, /* A word follows white space, a hyphen or an opening bracket. */
};

bool jinja_is_class(int32_t c, enum char_class class);
/* Whether `s` has letters of that case, CLASS_LOWER or CLASS_UPPER, and none of the other. */
bool jinja_has_only_case(struct str s, enum char_class class);
void jinja_add_cased(struct buf *out, struct str s, enum text_case style);

size_t jinja_char_count(struct str s);
/* The offset of character `index`, or `s.len` if there are not that many. */
size_t jinja_char_offset(struct str s, size_t index);
/* Take the first or last character from the non-empty `*rest`. */
struct str jinja_take_char(struct str *rest);
struct str jinja_take_last_char(struct str *rest);
int32_t jinja_code_point(struct str character);

/* How many bytes of letters, digits and underscores `s` starts with. */
size_t jinja_word_length(struct str s);

/* Without Unicode white space at either end, or at one. */
struct str jinja_strip(struct str s);
struct str jinja_strip_left(struct str s);
struct str jinja_strip_right(struct str s);
/* Takes a line as str.splitlines does. Returns false once `*rest` is empty. */
bool jinja_take_line(struct str *rest, bool keep_end, struct str *line);

#include "render/jinja/text.h"

#include "base/utf8.h"
#include "base/utf8_locale.h"

#include <ctype.h>
#include <wctype.h>

enum {
    SHARP_S = 0xdf,
};

static bool is_space(int32_t c) {
    if (c < 0x80)
        return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' ');
    return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
           c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

bool jinja_is_class(int32_t c, enum char_class class) {
    bool ascii = c < 0x80;
    if (c == UTF8_INVALID)
        return false;
    switch (class) {
    case CLASS_ALNUM:
        return ascii ? isalnum(c) : iswalnum_l((wint_t)c, utf8_locale());
    case CLASS_ALPHA:
        return ascii ? isalpha(c) : iswalpha_l((wint_t)c, utf8_locale());
    case CLASS_ASCII:
        return ascii;
    case CLASS_DIGIT:
        return c >= '0' && c <= '9';
    case CLASS_LOWER:
        return ascii ? islower(c) : iswlower_l((wint_t)c, utf8_locale());
    case CLASS_UPPER:
        return ascii ? isupper(c) : iswupper_l((wint_t)c, utf8_locale());
    case CLASS_PRINTABLE:
        return ascii ? isprint(c) : !is_space(c) && iswprint_l((wint_t)c, utf8_locale());
    default:
        return is_space(c);
    }
}

bool jinja_has_only_case(struct str s, enum char_class class) {
    bool found = false;
    while (s.len) {
        int32_t c = utf8_next(&s);
        if (jinja_is_class(c, class == CLASS_LOWER ? CLASS_UPPER : CLASS_LOWER))
            return false;
        found |= jinja_is_class(c, class);
    }
    return found;
}

static bool wants_upper(enum text_case style, int32_t c, int32_t before, bool first) {
    switch (style) {
    case CASE_SWAPPED:
        return jinja_is_class(c, CLASS_LOWER);
    case CASE_CAPITALIZED:
        return first;
    case CASE_TITLE:
        return !jinja_is_class(before, CLASS_LOWER) && !jinja_is_class(before, CLASS_UPPER);
    case CASE_WORDS:
        return is_space(before) || (before > 0 && before < 0x80 && strchr("-({[<", before));
    default:
        return style == CASE_UPPER;
    }
}

void jinja_add_cased(struct buf *out, struct str s, enum text_case style) {
    const char *start = s.data;
    for (int32_t before = ' ', c; s.len; before = c) {
        const char *at = s.data;
        c = utf8_next(&s);
        bool upper = wants_upper(style, c, before, at == start);
        if (c == UTF8_INVALID)
            buf_add_char(out, *at);
        else if (c < 0x80)
            buf_add_char(out, (char)(upper ? toupper(c) : tolower(c)));
        else if (c == SHARP_S && upper)
            buf_add_text(out, style == CASE_TITLE || style == CASE_CAPITALIZED ? "Ss" : "SS");
        else
            utf8_add(out, (int32_t)(upper ? towupper_l : towlower_l)((wint_t)c, utf8_locale()));
    }
}

struct str jinja_take_char(struct str *rest) {
    const char *start = rest->data;
    if ((unsigned char)*start < 0x80)
        *rest = str_bytes(start + 1, rest->len - 1);
    else
        utf8_next(rest);
    return str_bytes(start, (size_t)(rest->data - start));
}

struct str jinja_take_last_char(struct str *rest) {
    size_t start = rest->len - 1;
    while (start > 0 && rest->len - start < 4 && (rest->data[start] & 0xc0) == 0x80)
        start--;
    struct str after = str_slice(*rest, start, rest->len);
    jinja_take_char(&after);
    if (after.len)
        start = rest->len - 1;
    struct str last = str_slice(*rest, start, rest->len);
    rest->len = start;
    return last;
}

int32_t jinja_code_point(struct str character) {
    return (unsigned char)character.data[0] < 0x80 ? character.data[0] : utf8_next(&character);
}

size_t jinja_char_count(struct str s) {
    size_t count = 0;
    for (; s.len; count++)
        jinja_take_char(&s);
    return count;
}

size_t jinja_char_offset(struct str s, size_t index) {
    struct str rest = s;
    for (; rest.len && index; index--)
        jinja_take_char(&rest);
    return s.len - rest.len;
}

size_t jinja_word_length(struct str s) {
    size_t len = 0;
    for (struct str rest = s; rest.len; len = s.len - rest.len) {
        int32_t c = jinja_code_point(jinja_take_char(&rest));
        if (c != '_' && !jinja_is_class(c, CLASS_ALNUM))
            break;
    }
    return len;
}

struct str jinja_strip_left(struct str s) {
    for (struct str rest = s; rest.len && is_space(jinja_code_point(jinja_take_char(&rest)));)
        s = rest;
    return s;
}

struct str jinja_strip_right(struct str s) {
    for (struct str rest = s; rest.len && is_space(jinja_code_point(jinja_take_last_char(&rest)));)
        s = rest;
    return s;
}

struct str jinja_strip(struct str s) {
    return jinja_strip_right(jinja_strip_left(s));
}

static bool ends_line(int32_t c) {
    return (c >= '\n' && c <= '\r') || (c >= 0x1c && c <= 0x1e) || c == 0x85 || c == 0x2028 ||
           c == 0x2029;
}

bool jinja_take_line(struct str *rest, bool keep_end, struct str *line) {
    struct str whole = *rest;
    *line = whole;
    while (rest->len) {
        size_t before = whole.len - rest->len;
        int32_t c = jinja_code_point(jinja_take_char(rest));
        if (!ends_line(c))
            continue;
        if (c == '\r' && str_starts_with(*rest, STR("\n")))
            jinja_take_char(rest);
        line->len = keep_end ? whole.len - rest->len : before;
        break;
    }
    return whole.len > 0;
}

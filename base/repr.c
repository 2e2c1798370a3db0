#include "base/repr.h"

#include "base/utf8.h"
#include "base/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Writes the positive `real` as "d.ddde+xx", with the fewest digits but for trailing zeros. */
static void shortest_scientific(char *text, size_t size, double real) {
    /* Fifteen digits are exact in a normal double, so they begin with any shorter answer. */
    for (int digits = isnormal(real) ? 15 : 1;; digits++) {
        snprintf(text, size, "%#.*e", digits - 1, real);
        if (strtod(text, NULL) == real)
            return;
        /* Above a power of two the gap is twice as wide, so rounding up can work instead. */
        if (digits == 16 && text[digits]++ != '9' && strtod(text, NULL) == real)
            return;
    }
}

/* Appends `digits` with the decimal point after `point` of them, and a digit on each side. */
static void add_positional(struct buf *out, struct str digits, long point) {
    if (point <= 0) {
        buf_add_text(out, "0.");
        buf_repeat(out, '0', (size_t)-point);
        buf_add(out, digits);
    } else if ((size_t)point >= digits.len) {
        buf_add(out, digits);
        buf_repeat(out, '0', (size_t)point - digits.len);
        buf_add_text(out, ".0");
    } else {
        buf_add(out, str_slice(digits, 0, (size_t)point));
        buf_add_char(out, '.');
        buf_add(out, str_slice(digits, (size_t)point, digits.len));
    }
}

void repr_add_float(struct buf *out, double real) {
    if (signbit(real) && !isnan(real))
        buf_add_char(out, '-');
    if (!isfinite(real)) {
        buf_add_text(out, isnan(real) ? "nan" : "inf");
        return;
    }
    char text[32];
    shortest_scientific(text, sizeof text, fabs(real));
    const char *suffix = strchr(text, 'e');
    text[1] = text[0];
    struct str digits = str_bytes(text + 1, (size_t)(suffix - text - 1));
    while (digits.len > 1 && digits.data[digits.len - 1] == '0')
        digits.len--;
    long exponent = strtol(suffix + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        add_positional(out, digits, exponent + 1);
    else
        buf_printf(out, "%c%s%.*s%s", text[0], digits.len > 1 ? "." : "",
                   STR_ARG(str_slice(digits, 1, digits.len)), suffix);
}

/* Python escapes controls, separators, format characters and private use. It escapes unassigned
 * code points too, but those differ from one Unicode version to the next. */
static bool is_printable(int32_t c) {
    static const int32_t hidden[][2] = {
        {0, 0x1f},           {0x7f, 0xa0},     {0xad, 0xad},     {0x600, 0x605},
        {0x61c, 0x61c},      {0x1680, 0x1680}, {0x180e, 0x180e}, {0x2000, 0x200f},
        {0x2028, 0x202f},    {0x205f, 0x206f}, {0x3000, 0x3000}, {0xe000, 0xf8ff},
        {0xfeff, 0xfeff},    {0xfff0, 0xfffb}, {0xfffe, 0xffff}, {0xe0000, 0xe00ff},
        {0xe01f0, 0x10ffff},
    };
    for (size_t i = 0; i < COUNT_OF(hidden) && c >= hidden[i][0]; i++)
        if (c <= hidden[i][1])
            return false;
    return c != UTF8_INVALID;
}

static void add_quoted(struct buf *out, struct str s) {
    char quote = str_find(s, STR("'")) >= 0 && str_find(s, STR("\"")) < 0 ? '"' : '\'';
    buf_add_char(out, quote);
    while (s.len) {
        const char *start = s.data;
        int32_t c = utf8_next(&s);
        if (c == quote || c == '\\')
            buf_printf(out, "\\%c", c);
        else if (is_printable(c))
            buf_add(out, str_bytes(start, (size_t)(s.data - start)));
        else if (c == '\n' || c == '\r' || c == '\t')
            buf_add_text(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (c <= 0xff)
            buf_printf(out, "\\x%02x", c == UTF8_INVALID ? (unsigned char)*start : (unsigned)c);
        else
            buf_printf(out, c <= 0xffff ? "\\u%04x" : "\\U%08x", (unsigned)c);
    }
    buf_add_char(out, quote);
}

static void add_value(struct buf *out, const struct value *value, struct walk *walk);

static void add_items(struct buf *out, const struct value *list, struct walk *walk) {
    for (size_t i = 0; i < list->list.len; i++) {
        buf_add_text(out, i ? ", " : "");
        add_value(out, list->list.items[i], walk);
    }
    if (list->is_tuple && list->list.len == 1)
        buf_add_char(out, ',');
}

static void add_entries(struct buf *out, const struct value *map, struct walk *walk) {
    for (size_t i = 0; i < map->map.len; i++) {
        buf_add_text(out, i ? ", " : "");
        add_value(out, map->map.entries[i].key, walk);
        buf_add_text(out, ": ");
        add_value(out, map->map.entries[i].value, walk);
    }
}

static void add_container(struct buf *out, const struct value *value, struct walk *walk) {
    const char *brackets = value->type == VALUE_MAP ? "{}" : value->is_tuple ? "()" : "[]";
    buf_add_char(out, brackets[0]);
    if (walk_enter(walk, value)) {
        (value->type == VALUE_MAP ? add_entries : add_items)(out, value, walk);
        walk_leave(walk);
    } else {
        buf_add_text(out, "...");
    }
    buf_add_char(out, brackets[1]);
}

static void add_value(struct buf *out, const struct value *value, struct walk *walk) {
    switch (value->type) {
    case VALUE_BOOL:
        buf_add_text(out, value->boolean ? "True" : "False");
        break;
    case VALUE_INT:
        buf_printf(out, "%" PRId64, value->integer);
        break;
    case VALUE_FLOAT:
        repr_add_float(out, value->real);
        break;
    case VALUE_STR:
        add_quoted(out, value->str);
        break;
    case VALUE_LIST:
    case VALUE_MAP:
        add_container(out, value, walk);
        break;
    default:
        buf_add_text(out, value->type == VALUE_NULL ? "None" : "<object>");
    }
}

void repr_add(struct buf *out, const struct value *value) {
    add_value(out, value, &(struct walk){0});
}

void repr_add_str(struct buf *out, const struct value *value) {
    if (value->type == VALUE_STR)
        buf_add(out, value->str);
    else
        repr_add(out, value);
}

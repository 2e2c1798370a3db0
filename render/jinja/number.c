#include "render/jinja/number.h"

#include "base/buf.h"
#include "render/jinja/text.h"

#include <ctype.h>
#include <stdlib.h>

int jinja_digit(char c) {
    int lower = c | 0x20;
    if (c >= '0' && c <= '9')
        return c - '0';
    return lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 36;
}

size_t jinja_digits_end(struct str s, size_t at, int base) {
    size_t end = at;
    while (at < s.len && jinja_digit(s.data[at]) < base) {
        end = ++at;
        at += at < s.len && s.data[at] == '_';
    }
    return end;
}

size_t jinja_fraction_end(struct str s, size_t at) {
    if (at < s.len && s.data[at] == '.' && jinja_digits_end(s, at + 1, 10) > at + 1)
        at = jinja_digits_end(s, at + 1, 10);
    if (at + 1 >= s.len || (s.data[at] != 'e' && s.data[at] != 'E'))
        return at;
    size_t digits = at + 1 + (s.data[at + 1] == '+' || s.data[at + 1] == '-');
    size_t end = jinja_digits_end(s, digits, 10);
    return end > digits ? end : at;
}

int jinja_prefix_base(struct str s) {
    int letter = s.len > 1 && s.data[0] == '0' ? tolower((unsigned char)s.data[1]) : 0;
    return letter == 'b' ? 2 : letter == 'o' ? 8 : letter == 'x' ? 16 : 0;
}

enum number_reading jinja_read_int(struct str s, int base, int64_t *out) {
    s = jinja_strip(s);
    bool negative = s.len && s.data[0] == '-';
    s = str_slice(s, negative || (s.len && s.data[0] == '+'), s.len);
    int prefixed = jinja_prefix_base(s);
    bool must_be_zero = !base && !prefixed && s.len && s.data[0] == '0';
    base = base ? base : prefixed ? prefixed : 10;
    if (base == prefixed)
        s = str_slice(s, 2 + (s.len > 2 && s.data[2] == '_'), s.len);
    if (!s.len || jinja_digits_end(s, 0, base) < s.len)
        return NUMBER_MALFORMED;
    *out = 0;
    for (size_t i = 0; i < s.len; i++) {
        int digit = jinja_digit(s.data[i]);
        if (s.data[i] != '_' && (__builtin_mul_overflow(*out, base, out) ||
                                 __builtin_add_overflow(*out, negative ? -digit : digit, out)))
            return NUMBER_TOO_LARGE;
    }
    return must_be_zero && *out ? NUMBER_MALFORMED : NUMBER_READ;
}

bool jinja_read_float(struct str s, double *out) {
    CLEANUP(buf_free) struct buf plain = {0};
    s = jinja_strip(s);
    for (size_t i = 0; i < s.len; i++) {
        char c = s.data[i];
        if (c == 'x' || c == 'X' || c == '(') /* strtod would read hex, and "nan(...)". */
            return false;
        if (c != '_' || i == 0 || i + 1 == s.len || jinja_digit(s.data[i - 1]) > 9 ||
            jinja_digit(s.data[i + 1]) > 9)
            buf_add_char(&plain, c);
    }
    char *end;
    const char *text = buf_text(&plain);
    *out = strtod(text, &end);
    return plain.len && end == text + plain.len;
}

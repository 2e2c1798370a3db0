#include "base/utf8.h"

int32_t utf8_next(struct str *rest) {
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)rest->data;
    size_t len = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    int32_t code_point = len == 1 ? bytes[0] : bytes[0] & (0x7f >> len);
    bool valid = bytes[0] < 0x80 || (len >= 2 && len <= 4 && len <= rest->len);
    for (size_t i = 1; valid && i < len; i++) {
        valid = (bytes[i] & 0xc0) == 0x80;
        code_point = code_point << 6 | (bytes[i] & 0x3f);
    }
    valid = valid && code_point >= smallest[len] && code_point <= 0x10ffff &&
            (code_point < 0xd800 || code_point > 0xdfff);
    *rest = str_slice(*rest, valid ? len : 1, rest->len);
    return valid ? code_point : UTF8_INVALID;
}

bool utf8_valid(struct str s) {
    while (s.len)
        if (utf8_next(&s) == UTF8_INVALID)
            return false;
    return true;
}

struct str utf8_without_bom(struct str s) {
    return str_starts_with(s, STR("\xef\xbb\xbf")) ? str_slice(s, 3, s.len) : s;
}

void utf8_add(struct buf *out, int32_t code_point) {
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_add_char(out, (char)(lead[more] | code_point >> 6 * more));
    while (more--)
        buf_add_char(out, (char)(0x80 | (code_point >> 6 * more & 0x3f)));
}

bool utf8_is_control(int32_t code_point) {
    return (code_point >= 0 && code_point < 0x20) || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x202a && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void utf8_add_harmless(struct buf *out, struct str s, const char *keep) {
    while (s.len) {
        size_t plain = 0;
        while (plain < s.len && s.data[plain] >= ' ' && s.data[plain] < 0x7f)
            plain++;
        buf_add(out, str_slice(s, 0, plain));
        s = str_slice(s, plain, s.len);
        if (!s.len)
            break;
        const char *start = s.data;
        int32_t c = utf8_next(&s);
        if (c == UTF8_INVALID)
            buf_printf(out, "\\x%02x", (unsigned char)*start);
        else if (utf8_is_control(c) && !(c > 0 && c < 0x80 && strchr(keep, c)))
            buf_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", (unsigned)c);
        else
            buf_add(out, str_bytes(start, (size_t)(s.data - start)));
    }
}

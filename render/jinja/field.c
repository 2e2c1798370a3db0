#include "render/jinja/field.h"

#include "base/repr.h"
#include "base/utf8.h"
#include "render/jinja/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_PRECISION = 1000,
};

/* `prefix` is a sign and a base, which "=" puts before the padding. */
static void emit_padded(struct render *r, const struct field *field, char align, struct str prefix,
                        struct str body) {
    int64_t padding = field->width - (int64_t)(prefix.len + jinja_char_count(body));
    align = field->align ? field->align : align;
    int64_t before = align == '>' ? padding : align == '^' ? padding / 2 : 0;
    int64_t inside = align == '=' ? padding : 0;
    jinja_emit_repeated(r, field->fill, before);
    jinja_emit(r, prefix);
    jinja_emit_repeated(r, field->fill, inside);
    jinja_emit(r, body);
    jinja_emit_repeated(r, field->fill, padding - before - inside);
}

void jinja_field_text(struct render *r, const struct field *field, struct str text) {
    if (field->precision >= 0)
        text.len = jinja_char_offset(text, (size_t)field->precision);
    jinja_spend(r, text.len / BYTES_PER_WORK);
    emit_padded(r, field, '<', STR(""), text);
}

/* Puts separators among the first `digits` bytes. Zeros that pad the number get them too. */
static struct str grouped(struct render *r, const struct field *field, struct str number,
                          size_t digits, size_t prefix_len) {
    size_t group = field->type && strchr("boxX", field->type) ? 4 : 3, total = digits;
    int64_t room = field->width - (int64_t)(prefix_len + number.len - digits);
    jinja_check_output(r, (size_t)field->width);
    while (field->align == '=' && str_is(field->fill, "0") &&
           (int64_t)(total + (total - 1) / group) < room)
        total++;
    size_t start = r->out.len;
    for (size_t left = total; left > 0; left--) {
        buf_add_char(&r->out, left > digits ? '0' : number.data[digits - left]);
        if (left > 1 && (left - 1) % group == 0)
            buf_add_char(&r->out, field->grouping);
    }
    jinja_emit(r, str_slice(number, digits, number.len));
    return jinja_take(r, start)->str;
}

static void emit_number(struct render *r, const struct field *field, bool negative,
                        const char *base, struct str number, size_t digits) {
    char prefix[4] = {negative ? '-' : field->sign};
    memcpy(prefix + (prefix[0] != 0), base, strlen(base) + 1);
    if (field->grouping && digits)
        number = grouped(r, field, number, digits, strlen(prefix));
    emit_padded(r, field, '>', str_of(prefix), number);
}

void jinja_field_integer(struct render *r, const struct field *field, int64_t integer) {
    size_t start = r->out.len;
    char type = field->type;
    if (type == 'c') {
        if (integer < 0 || integer > 0x10ffff)
            jinja_fail(r, "%lld is not the number of a character", (long long)integer);
        utf8_add(&r->out, (int32_t)integer);
        emit_padded(r, field, '>', STR(""), jinja_take(r, start)->str);
        return;
    }
    unsigned base = type == 'b' ? 2 : type == 'o' ? 8 : type == 'd' ? 10 : 16;
    uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    char digits[64], *end = digits + sizeof digits, *at = end;
    do
        *--at = (type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[size % base];
    while (size /= base);
    jinja_emit_repeated(r, STR("0"), field->precision - (end - at));
    jinja_emit(r, str_bytes(at, (size_t)(end - at)));
    struct str number = jinja_take(r, start)->str;
    const char marker[] = {field->alternate && base != 10 ? '0' : '\0', type, '\0'};
    emit_number(r, field, integer < 0, marker, number, number.len);
}

/* With a precision and no type: as %g, but a whole number keeps ".0", which counts as a digit. */
static void add_general(struct render *r, int precision, double size) {
    precision = precision ? precision : 1;
    const char *scientific = arena_printf(r->arena, "%.*e", precision - 1, size);
    const char *exponent = strchr(scientific, 'e'), *end = exponent;
    if (exponent && strtol(exponent + 1, NULL, 10) == precision - 1) {
        while (end > scientific + 1 && (end[-1] == '0' || end[-1] == '.'))
            end--;
        buf_printf(&r->out, "%.*s%s", (int)(end - scientific), scientific, exponent);
        return;
    }
    const char *text = arena_printf(r->arena, "%.*g", precision, size);
    buf_printf(&r->out, "%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

void jinja_field_real(struct render *r, const struct field *field, double real) {
    if (field->precision > MAX_PRECISION)
        jinja_fail(r, "a format asks for more than %d digits", MAX_PRECISION);
    size_t start = r->out.len;
    int precision = field->precision < 0 ? 6 : (int)field->precision;
    bool percent = field->type == '%';
    const char format[] = {'%', '#', '.', '*', percent ? 'f' : field->type, '\0'};
    const char plain[] = {'%', '.', '*', format[4], '\0'};
    if (field->type)
        buf_printf(&r->out, field->alternate ? format : plain, precision,
                   fabs(percent ? real * 100 : real));
    else if (field->precision < 0)
        repr_add_float(&r->out, fabs(real));
    else
        add_general(r, precision, fabs(real));
    jinja_emit(r, percent ? STR("%") : STR(""));
    struct str number = jinja_take(r, start)->str;
    jinja_spend(r, WORK_PER_STEP + number.len);
    emit_number(r, field, signbit(real) && !isnan(real), "", number,
                strspn(number.data, "0123456789"));
}

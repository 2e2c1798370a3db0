/* The values of number and string literals. */
#include "render/jinja/number.h"
#include "render/jinja/parser.h"

#include "base/utf8.h"

size_t jinja_number_length(struct str s, bool allow_fraction) {
    size_t whole = jinja_digits_end(s, 0, 10);
    if (!whole)
        return 0;
    size_t real = allow_fraction ? jinja_fraction_end(s, whole) : whole;
    if (real > whole)
        return real;
    int base = jinja_prefix_base(s);
    size_t digits = 2 + (base && s.len > 2 && s.data[2] == '_');
    if (base && jinja_digits_end(s, digits, base) > digits)
        return jinja_digits_end(s, digits, base);
    return whole;
}

struct value *jinja_number_literal(struct parser *p, const struct token *token) {
    struct str s = token->text;
    int64_t integer;
    double real;
    if (jinja_read_int(s, 0, &integer) == NUMBER_READ)
        return value_int(p->arena, integer);
    if (jinja_digits_end(s, 0, 10) < s.len && jinja_read_float(s, &real))
        return value_float(p->arena, real);
    if (s.data[0] == '0' && !jinja_prefix_base(s))
        jinja_refuse(p, token->line, "a number cannot start with 0: put %.*s in quotes",
                     STR_ARG(s));
    jinja_refuse(p, token->line, "%.*s does not fit in 64 bits", STR_ARG(s));
}

/* Takes from `fewest` to `most` digits, which spell a character. */
static void add_numbered(struct parser *p, uint32_t line, struct str *rest, int base, size_t fewest,
                         size_t most) {
    int64_t code = 0;
    size_t len = 0;
    for (; len < most && len < rest->len && jinja_digit(rest->data[len]) < base; len++)
        code = code * base + jinja_digit(rest->data[len]);
    if (len < fewest || code > 0x10ffff)
        jinja_refuse(p, line, "a string has a bad \\x, \\u or \\U escape; write \\\\ for \\");
    utf8_add(&p->text, (int32_t)code);
    *rest = str_slice(*rest, len, rest->len);
}

/* `*rest` starts just after a backslash, and is not empty. */
static void add_escape(struct parser *p, uint32_t line, struct str *rest) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char c = rest->data[0];
    const char *known = c ? strchr(letters, c) : NULL;
    size_t hex_digits = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    if (known || hex_digits || c == '\n')
        *rest = str_slice(*rest, 1, rest->len);
    if (known)
        buf_add_char(&p->text, meanings[known - letters]);
    else if (hex_digits)
        add_numbered(p, line, rest, 16, hex_digits, hex_digits);
    else if (jinja_digit(c) < 8)
        add_numbered(p, line, rest, 8, 1, 3);
    else if (c == 'N')
        jinja_refuse(p, line, "\\N{name} escapes are not supported; use \\u");
    else if (c != '\n')
        buf_add_char(&p->text, '\\');
}

void jinja_add_literal(struct parser *p, const struct token *token) {
    struct str rest = token->text, newline = str_of(p->options->newline_sequence);
    if (token->kind == TOKEN_TEXT && str_is(newline, "\n")) {
        buf_add(&p->text, rest);
        return;
    }
    while (rest.len) {
        char c = rest.data[0];
        rest = str_slice(rest, 1, rest.len);
        if (c == '\n')
            buf_add(&p->text, newline);
        else if (c == '\\' && token->kind == TOKEN_STRING)
            add_escape(p, token->line, &rest);
        else
            buf_add_char(&p->text, c);
    }
}

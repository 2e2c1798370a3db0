#include "conf/yaml_scalar.h"

#include "conf/yaml.h"

#include <math.h>
#include <stdlib.h>

#define DIGITS "0123456789"

/* Moves up to `most` bytes that are in `set` off the front of `*rest`, and returns them. */
static struct str take(struct str *rest, const char *set, size_t most) {
    size_t len = 0;
    while (len < rest->len && len < most && rest->data[len] && strchr(set, rest->data[len]))
        len++;
    struct str taken = str_slice(*rest, 0, len);
    *rest = str_slice(*rest, len, rest->len);
    return taken;
}

static bool skip(struct str *rest, const char *set, size_t least, size_t most) {
    return take(rest, set, most).len >= least;
}

static bool parse_word(struct str text, struct value *out) {
    static const struct {
        const char *spellings[3];
        enum value_type type;
        double meaning;
    } words[] = {
        {{"true", "True", "TRUE"}, VALUE_BOOL, 1},
        {{"false", "False", "FALSE"}, VALUE_BOOL, 0},
        {{"yes", "Yes", "YES"}, VALUE_BOOL, 1},
        {{"no", "No", "NO"}, VALUE_BOOL, 0},
        {{"on", "On", "ON"}, VALUE_BOOL, 1},
        {{"off", "Off", "OFF"}, VALUE_BOOL, 0},
        {{"null", "Null", "NULL"}, VALUE_NULL, 0},
        {{"", "~", "~"}, VALUE_NULL, 0},
        {{".inf", ".Inf", ".INF"}, VALUE_FLOAT, INFINITY},
        {{"+.inf", "+.Inf", "+.INF"}, VALUE_FLOAT, INFINITY},
        {{"-.inf", "-.Inf", "-.INF"}, VALUE_FLOAT, -INFINITY},
        {{".nan", ".NaN", ".NAN"}, VALUE_FLOAT, NAN},
    };
    for (size_t i = 0; text.len <= 5 && i < COUNT_OF(words); i++) {
        const char *const *spellings = words[i].spellings;
        /* Every short key comes this way, and its first letter rules out most rows. */
        if ((text.len && (*text.data | 0x20) != (*spellings[1] | 0x20)) ||
            !(str_is(text, spellings[0]) || str_is(text, spellings[1]) ||
              str_is(text, spellings[2])))
            continue;
        *out = (struct value){.type = words[i].type};
        if (out->type == VALUE_FLOAT)
            out->real = words[i].meaning;
        else
            out->boolean = words[i].meaning != 0;
        return true;
    }
    return false;
}

/* An integer as it is being read. */
struct number {
    int sign;
    int64_t total;
    bool overflowed;
};

static void push_digit(struct number *number, int base, int digit) {
    number->overflowed |= __builtin_mul_overflow(number->total, base, &number->total);
    number->overflowed |=
        __builtin_add_overflow(number->total, number->sign * digit, &number->total);
}

static void push_digits(struct number *number, int base, struct str digits) {
    for (size_t i = 0; i < digits.len; i++) {
        char c = digits.data[i];
        if (c != '_')
            push_digit(number, base, c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
}

/* The ":30:15" of a number in base 60. */
static bool push_sixties(struct number *number, struct str *rest) {
    while (skip(rest, ":", 1, 1)) {
        int64_t digit;
        if (!str_to_int(take(rest, DIGITS, 2), &digit) || digit > 59)
            return false;
        push_digit(number, 60, (int)digit);
    }
    return true;
}

static double to_double(struct str text) {
    CLEANUP(buf_free) struct buf plain = {0};
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '_')
            buf_add_char(&plain, text.data[i]);
    return strtod(buf_text(&plain), NULL);
}

/* ".5" or ".5e+3", to the end. YAML 1.1 insists on the point, and on the exponent's sign. */
static bool is_fraction(struct str rest, size_t least_digits, bool may_have_exponent) {
    if (!skip(&rest, ".", 1, 1) || !skip(&rest, DIGITS, least_digits, 1))
        return false;
    take(&rest, DIGITS "_", SIZE_MAX);
    if (may_have_exponent && skip(&rest, "eE", 1, 1) &&
        !(skip(&rest, "+-", 1, 1) && skip(&rest, DIGITS, 1, SIZE_MAX)))
        return false;
    return rest.len == 0;
}

static bool as_integer(const struct number *number, struct value *out) {
    *out = (struct value){.type = number->overflowed ? VALUE_STR : VALUE_INT,
                          .integer = number->total};
    return true;
}

static bool as_float(double real, struct value *out) {
    *out = (struct value){.type = VALUE_FLOAT, .real = real};
    return true;
}

static bool parse_prefixed(struct number *number, struct str rest, struct value *out) {
    bool hex = rest.data[1] == 'x';
    rest = str_slice(rest, 2, rest.len);
    struct str digits = take(&rest, hex ? DIGITS "abcdefABCDEF_" : "01_", SIZE_MAX);
    push_digits(number, hex ? 16 : 2, digits);
    return digits.len && !rest.len && as_integer(number, out);
}

/* True if `text` has the form of a number. One that is too large leaves `*out` a string. */
static bool parse_number(struct str text, struct value *out) {
    struct str rest = text;
    struct number number = {.sign = str_is(take(&rest, "+-", 1), "-") ? -1 : 1};
    if (str_starts_with(rest, STR("0x")) || str_starts_with(rest, STR("0b")))
        return parse_prefixed(&number, rest, out);
    if (!rest.len || *rest.data < '0' || *rest.data > '9')
        return is_fraction(text, 1, true) && as_float(to_double(text), out);

    struct str whole = take(&rest, DIGITS "_", SIZE_MAX), octal = whole;
    if (is_fraction(rest, 0, true))
        return as_float(to_double(text), out);
    bool sixties = rest.len > 0;
    push_digits(&number, 10, whole);
    if (!push_sixties(&number, &rest))
        return false;
    if (rest.len)
        return is_fraction(rest, 0, false) && !number.overflowed &&
               as_float((double)number.total + number.sign * to_double(rest), out);
    /* Salt finds 0644 by YAML's rule for octal, and then reads it as decimal. So 089 is text. */
    if (*whole.data == '0' && (sixties || !skip(&octal, "01234567_", whole.len, SIZE_MAX)))
        return false;
    return as_integer(&number, out);
}

bool yaml_scalar_parse(struct str text, struct value *out) {
    if (text.len && *text.data >= 'A')
        return parse_word(text, out);
    return parse_number(text, out) ? out->type != VALUE_STR : parse_word(text, out);
}

static bool is_time_of_day(struct str s) {
    if (!(skip(&s, DIGITS, 1, 2) && skip(&s, ":", 1, 1) && skip(&s, DIGITS, 2, 2) &&
          skip(&s, ":", 1, 1) && skip(&s, DIGITS, 2, 2)))
        return false;
    if (skip(&s, ".", 1, 1))
        take(&s, DIGITS, SIZE_MAX);
    take(&s, " \t", SIZE_MAX);
    if (skip(&s, "+-", 1, 1))
        return skip(&s, DIGITS ":", 1, 5) && !s.len;
    return !s.len || str_is(s, "Z");
}

static bool is_timestamp(struct str text) {
    struct str s = text;
    if (!(skip(&s, DIGITS, 4, 4) && skip(&s, "-", 1, 1) && skip(&s, DIGITS, 1, 2) &&
          skip(&s, "-", 1, 1) && skip(&s, DIGITS, 1, 2)))
        return false;
    if (!s.len)
        return text.len == strlen("2000-01-01");
    return (skip(&s, "Tt", 1, 1) || skip(&s, " \t", 1, SIZE_MAX)) && is_time_of_day(s);
}

bool yaml_scalar_needs_quotes(struct str text) {
    struct value ignored;
    return parse_word(text, &ignored) || parse_number(text, &ignored) || is_timestamp(text) ||
           str_is(text, "<<") || str_is(text, "=");
}

struct value *yaml_resolve(struct arena *arena, struct str text) {
    struct value parsed;
    return yaml_scalar_parse(text, &parsed) ? value_copy(arena, &parsed) : value_str(arena, text);
}

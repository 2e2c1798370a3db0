/* Filters that read, round and show numbers. */
#include "render/jinja/builtin.h"
#include "render/jinja/number.h"
#include "render/jinja/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

/* Python's float(). */
static bool to_real(struct render *r, const struct value *value, double *real) {
    if (value->type == VALUE_STR)
        return jinja_read_float(value->str, real);
    if (!jinja_is_number(value) && !jinja_is_undefined(value))
        return false;
    *real = jinja_need_real(r, value);
    return true;
}

static bool to_integer(struct render *r, struct str s, int64_t base, int64_t *integer) {
    if (base < 0 || base == 1 || base > 36)
        return false;
    enum number_reading reading = jinja_read_int(s, (int)base, integer);
    if (reading == NUMBER_TOO_LARGE)
        jinja_fail(r, "%.*s does not fit in 64 bits", STR_ARG(s));
    return reading == NUMBER_READ;
}

static struct value *run_int(struct render *r, const struct call *c) {
    int64_t integer;
    double real;
    if (jinja_is_integer(c->self))
        return jinja_int(r, jinja_need_int(r, c->self));
    if (c->self->type == VALUE_STR &&
        to_integer(r, c->self->str, jinja_int_or(r, c->arg[1], 10), &integer))
        return jinja_int(r, integer);
    if (to_real(r, c->self, &real) && !isnan(real))
        return jinja_int(r, jinja_truncate(r, real));
    return c->arg[0] ? c->arg[0] : jinja_int(r, 0);
}

static struct value *run_float(struct render *r, const struct call *c) {
    double real;
    if (to_real(r, c->self, &real))
        return value_float(r->arena, real);
    return c->arg[0] ? c->arg[0] : value_float(r->arena, 0);
}

static struct value *run_to_num(struct render *r, const struct call *c) {
    int64_t integer;
    double real;
    if (c->self->type != VALUE_STR) {
        jinja_need_real(r, c->self);
        return run_int(r, c);
    }
    if (to_integer(r, c->self->str, 10, &integer))
        return jinja_int(r, integer);
    return to_real(r, c->self, &real) ? value_float(r->arena, real) : c->self;
}

static struct value *run_is_hex(UNUSED struct render *r, const struct call *c) {
    int64_t integer;
    struct str s = c->self->type == VALUE_STR ? c->self->str : STR("");
    return jinja_bool(jinja_read_int(s, 16, &integer) != NUMBER_MALFORMED);
}

static struct value *run_abs(struct render *r, const struct call *c) {
    return jinja_sign(r, signbit(jinja_need_real(r, c->self)) ? OP_SUBTRACT : OP_ADD, c->self);
}

/* To the nearest, and a tie to the even neighbour, judged on the number's exact value. */
static struct value *round_common(struct render *r, struct value *number, int64_t precision) {
    double real = jinja_need_real(r, number);
    if (precision >= 0 && (jinja_is_integer(number) || precision > 400))
        return jinja_sign(r, OP_ADD, number);
    if (precision >= 0)
        return value_float(r->arena,
                           strtod(arena_printf(r->arena, "%.*f", (int)precision, real), NULL));
    long double unit = powl(10, precision < -400 ? 400 : (long double)-precision);
    real = (double)(nearbyintl(real / unit) * unit);
    return jinja_is_integer(number) ? jinja_int(r, jinja_truncate(r, real))
                                    : value_float(r->arena, real);
}

static struct value *run_round(struct render *r, const struct call *c) {
    struct str method = jinja_str_or(r, c->arg[1], "common");
    int64_t precision = jinja_int_or(r, c->arg[0], 0);
    if (str_is(method, "common"))
        return round_common(r, c->self, precision);
    if (!str_is(method, "ceil") && !str_is(method, "floor"))
        jinja_fail(r, "the method must be 'common', 'ceil' or 'floor'");
    double scale = pow(10, (double)precision), scaled = jinja_need_real(r, c->self) * scale;
    /* Adding zero turns -0.0 into 0.0. */
    return value_float(r->arena, ((str_is(method, "ceil") ? ceil : floor)(scaled) + 0.0) / scale);
}

static struct value *run_filesizeformat(struct render *r, const struct call *c) {
    double bytes, base = jinja_truth(r, c->arg[0]) ? 1024 : 1000;
    if (!to_real(r, c->self, &bytes))
        jinja_wrong_type(r, c->self, "a number");
    if (bytes < base)
        return value_printf(r->arena, "%lld Byte%s", (long long)jinja_truncate(r, bytes),
                            bytes == 1 ? "" : "s");
    const char *prefix = base == 1024 ? "KMGTPEZY" : "kMGTPEZY";
    double unit = base * base;
    for (; prefix[1] && !(bytes < unit); prefix++)
        unit *= base;
    return value_printf(r->arena, "%.1f %c%sB", base * bytes / unit, *prefix,
                        base == 1024 ? "i" : "");
}

static struct value *run_human_to_bytes(struct render *r, const struct call *c) {
    static const char prefixes[] = "bkmgtpezy";
    struct str s = jinja_strip(jinja_text(r, c->self));
    size_t digits = s.len ? strspn(s.data, "0123456789.") : 0;
    struct str unit = jinja_strip(str_slice(s, digits, s.len));
    unit = unit.len ? unit : jinja_str_or(r, c->arg[0], "b");
    const char *prefix = unit.data[0] ? strchr(prefixes, tolower((unsigned char)*unit.data)) : NULL;
    bool metric = unit.len == 2 && tolower((unsigned char)unit.data[1]) == 'b';
    bool binary = unit.len == 3 && !strncasecmp(unit.data + 1, "ib", 2);
    double size;
    if (!prefix || !jinja_read_float(str_slice(s, 0, digits), &size) ||
        (unit.len > 1 && (prefix == prefixes || !(metric || binary))))
        return jinja_int(r, 0);
    double base = metric && jinja_truth(r, c->arg[1]) ? 1000 : 1024;
    return jinja_int(r, jinja_truncate(r, size * pow(base, (double)(prefix - prefixes))));
}

const struct builtin jinja_number_filters[] = {
    {"abs", .run = run_abs},
    {"filesizeformat", run_filesizeformat, .parameters = {"binary"}},
    {"float", run_float, .parameters = {"default"}},
    {"human_to_bytes", run_human_to_bytes, .parameters = {"default_unit", "handle_metric"}},
    {"int", run_int, .parameters = {"default", "base"}},
    {"is_hex", .run = run_is_hex},
    {"round", run_round, .parameters = {"precision", "method"}},
    {"str_to_num", .run = run_to_num},
    {"to_num", .run = run_to_num},
    {0},
};

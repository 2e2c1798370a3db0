/* Arithmetic. Integers have 64 bits, and overflow is an error where Python would grow them. */
#include "render/jinja/python.h"

#include <math.h>

const char *const jinja_operator_names[] = {
    [OP_ADD] = "+",
    [OP_SUBTRACT] = "-",
    [OP_MULTIPLY] = "*",
    [OP_DIVIDE] = "/",
    [OP_FLOOR_DIVIDE] = "//",
    [OP_MODULO] = "%",
    [OP_POWER] = "**",
    [OP_EQUAL] = "==",
    [OP_NOT_EQUAL] = "!=",
    [OP_LESS] = "<",
    [OP_LESS_EQUAL] = "<=",
    [OP_GREATER] = ">",
    [OP_GREATER_EQUAL] = ">=",
    [OP_IN] = "in",
    [OP_NOT_IN] = "not in",
};

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent; exponent >>= 1)
        if ((exponent & 1 && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

static bool overflows(enum operation op, int64_t a, int64_t b, int64_t *result) {
    switch (op) {
    case OP_ADD:
        return __builtin_add_overflow(a, b, result);
    case OP_SUBTRACT:
        return __builtin_sub_overflow(a, b, result);
    case OP_MULTIPLY:
        return __builtin_mul_overflow(a, b, result);
    case OP_POWER:
        return power_overflows(a, b, result);
    default:
        break;
    }
    if (b == -1) /* The one divisor that can trap. */
        return __builtin_mul_overflow(a, op == OP_MODULO ? 0 : -1, result);
    bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
    *result = op == OP_MODULO ? a % b + (rounds_up ? b : 0) : a / b - rounds_up;
    return false;
}

/* The remainder takes the divisor's sign, and the quotient agrees with the remainder. */
static double divide_floored(enum operation op, double a, double b) {
    double remainder = fmod(a, b), quotient = (a - remainder) / b;
    if (remainder != 0 && (remainder < 0) != (b < 0)) {
        remainder += b;
        quotient -= 1;
    }
    if (op == OP_MODULO)
        return remainder != 0 ? remainder : copysign(0, b);
    return quotient != 0 ? round(quotient) : copysign(0, a / b);
}

static double real_arithmetic(struct render *r, enum operation op, double a, double b) {
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_POWER:
        if (isfinite(a) && isfinite(b) && !isfinite(pow(a, b)))
            jinja_fail(r, "%g ** %g is not a finite real number", a, b);
        return pow(a, b);
    default:
        return divide_floored(op, a, b);
    }
}

static struct value *on_numbers(struct render *r, enum operation op, const struct value *a,
                                const struct value *b) {
    if (op >= OP_DIVIDE && op <= OP_MODULO && !value_truthy(b))
        jinja_fail(r, "division by zero");
    if (!jinja_is_integer(a) || !jinja_is_integer(b) || op == OP_DIVIDE ||
        (op == OP_POWER && jinja_need_int(r, b) < 0))
        return value_float(r->arena,
                           real_arithmetic(r, op, jinja_need_real(r, a), jinja_need_real(r, b)));
    int64_t result;
    if (overflows(op, jinja_need_int(r, a), jinja_need_int(r, b), &result))
        jinja_fail(r, "the result of '%s' does not fit in 64 bits", jinja_operator_names[op]);
    return jinja_int(r, result);
}

static struct value *add_strings(struct render *r, struct value *a, struct value *b) {
    size_t start = r->out.len;
    bool safe = a->mark == MARK_SAFE || b->mark == MARK_SAFE;
    (safe ? jinja_print_escaped : jinja_print)(r, a);
    (safe ? jinja_print_escaped : jinja_print)(r, b);
    return (safe ? jinja_take_safe : jinja_take)(r, start);
}

static struct value *add_lists(struct render *r, struct value *a, struct value *b) {
    struct value *sum = jinja_list(r, a->list.len + b->list.len);
    sum->is_tuple = a->is_tuple;
    jinja_extend(r, sum, a);
    jinja_extend(r, sum, b);
    return sum;
}

static struct value *repeat(struct render *r, const struct value *value, int64_t count) {
    if (value->type == VALUE_STR) {
        size_t start = r->out.len;
        jinja_emit_repeated(r, value->str, count);
        return jinja_take(r, start);
    }
    size_t len = value->list.len, times = count > 0 ? (size_t)count : 0;
    jinja_afford(r, times, len * sizeof(struct value *));
    struct value *list = jinja_list(r, times * len);
    list->is_tuple = value->is_tuple;
    for (size_t i = 0; i < times * len; i++)
        value_append(list, value->list.items[i % len]);
    return list;
}

static bool is_sequence(const struct value *value) {
    return value->type == VALUE_STR || value->type == VALUE_LIST;
}

struct value *jinja_arithmetic(struct render *r, enum operation op, struct value *a,
                               struct value *b) {
    if (jinja_is_number(a) && jinja_is_number(b))
        return on_numbers(r, op, a, b);
    if (op == OP_ADD && is_sequence(a) && a->type == b->type && a->is_tuple == b->is_tuple)
        return (a->type == VALUE_STR ? add_strings : add_lists)(r, a, b);
    if (op == OP_MULTIPLY && is_sequence(a) && jinja_is_integer(b))
        return repeat(r, a, jinja_need_int(r, b));
    if (op == OP_MULTIPLY && is_sequence(b) && jinja_is_integer(a))
        return repeat(r, b, jinja_need_int(r, a));
    if (op == OP_MODULO && a->type == VALUE_STR)
        return jinja_format_percent(r, a->str, b);
    if (jinja_is_undefined(a) || jinja_is_undefined(b))
        jinja_fail_undefined(r, jinja_is_undefined(a) ? a : b);
    jinja_fail(r, "'%s' cannot combine %s with %s%s", jinja_operator_names[op], jinja_type_name(a),
               jinja_type_name(b),
               op == OP_ADD && (a->type == VALUE_STR || b->type == VALUE_STR)
                   ? "; '~' joins anything as text"
                   : "");
}

struct value *jinja_sign(struct render *r, enum operation op, struct value *value) {
    if (jinja_is_integer(value))
        return on_numbers(r, op, &jinja_false, value);
    double real = jinja_need_real(r, value);
    return value_float(r->arena, op == OP_SUBTRACT ? -real : real);
}

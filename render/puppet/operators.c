/* What the operators do to values, brackets included. */
#include "render/puppet/compiler.h"

#include "base/merge.h"
#include "base/utf8.h"

#include <math.h>
#include <sys/param.h>

static _Noreturn void refuse(struct pp_compiler *c, enum pp_op op, const struct value *a,
                             const struct value *b) {
    pp_abort(c, "%s does not work on %s and %s", puppet_op_text(op), pp_describe(a),
             pp_describe(b));
}

/* Division rounds down, as in Ruby. Returns false on overflow. */
static bool reckon(enum pp_op op, int64_t a, int64_t b, int64_t *out) {
    if (op == PP_OP_PLUS || op == PP_OP_MINUS)
        return !(op == PP_OP_PLUS ? __builtin_add_overflow(a, b, out)
                                  : __builtin_sub_overflow(a, b, out));
    if (op == PP_OP_TIMES)
        return !__builtin_mul_overflow(a, b, out);
    if (op == PP_OP_SHIFT_LEFT || op == PP_OP_SHIFT_RIGHT) {
        int count = b < -63 || b > 63 ? 63 : (int)(b < 0 ? -b : b);
        if ((op == PP_OP_SHIFT_LEFT) == (b >= 0))
            return count < 63 && !__builtin_mul_overflow(a, (int64_t)1 << count, out);
        *out = a >> count;
        return true;
    }
    if (a == INT64_MIN && b == -1)
        return false;
    bool adjusts = a % b != 0 && (a < 0) != (b < 0);
    *out = op == PP_OP_DIVIDE ? a / b - adjusts : a % b + (adjusts ? b : 0);
    return true;
}

static struct value *arithmetic(struct pp_compiler *c, enum pp_op op, struct value *left,
                                struct value *right) {
    const struct value *a = pp_as_number(c, left), *b = pp_as_number(c, right);
    if (!a || !b)
        refuse(c, op, left, right);
    if ((op == PP_OP_DIVIDE || op == PP_OP_MODULO) && !value_truthy(b))
        pp_abort(c, "this divides by zero");
    int64_t whole;
    if (a->type == VALUE_INT && b->type == VALUE_INT) {
        if (!reckon(op, a->integer, b->integer, &whole))
            pp_abort(c, "the result does not fit in 64 bits");
        return value_int(c->arena, whole);
    }
    double x = a->type == VALUE_INT ? (double)a->integer : a->real;
    double y = b->type == VALUE_INT ? (double)b->integer : b->real;
    if (op == PP_OP_MODULO || op > PP_OP_MINUS)
        refuse(c, op, a, b);
    double real = op == PP_OP_PLUS    ? x + y
                  : op == PP_OP_MINUS ? x - y
                  : op == PP_OP_TIMES ? x * y
                                      : x / y;
    if (!isfinite(real))
        pp_abort(c, "the result is too large");
    return value_float(c->arena, real);
}

/* An array as it is, a hash as its pairs, and anything else as the only item. */
static struct value *as_items(struct pp_compiler *c, struct value *value) {
    struct value *list = value->type == VALUE_LIST ? value : value_list(c->arena);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++) {
        struct value *pair = value_list(c->arena);
        value_append(pair, value->map.entries[i].key);
        value_append(pair, value->map.entries[i].value);
        value_append(list, pair);
    }
    if (value->type != VALUE_LIST && value->type != VALUE_MAP)
        value_append(list, value);
    return list;
}

/* Unlike ==, taking away minds the case of letters. */
static bool holds_exactly(struct pp_compiler *c, const struct value *list,
                          const struct value *item) {
    for (size_t i = 0; i < list->list.len; i++)
        if (pp_equal(c, list->list.items[i], item) &&
            (item->type != VALUE_STR || value_equal(list->list.items[i], item)))
            return true;
    return false;
}

static struct value *on_array(struct pp_compiler *c, enum pp_op op, const struct value *a,
                              struct value *b) {
    const struct value *other = as_items(c, b);
    struct value *result = value_list(c->arena);
    pp_spend(c, a->list.len + other->list.len);
    for (size_t i = 0; i < a->list.len; i++)
        if (op != PP_OP_MINUS || !holds_exactly(c, other, a->list.items[i]))
            value_append(result, a->list.items[i]);
    for (size_t i = 0; op == PP_OP_PLUS && i < other->list.len; i++)
        value_append(result, other->list.items[i]);
    if (op == PP_OP_SHIFT_LEFT)
        value_append(result, b);
    return result;
}

static struct value *on_hash(struct pp_compiler *c, enum pp_op op, const struct value *a,
                             struct value *b) {
    struct value *result = value_map(c->arena);
    pp_spend(c, a->map.len);
    for (size_t i = 0; i < a->map.len; i++) {
        struct value_entry entry = a->map.entries[i];
        if (op == PP_OP_PLUS ||
            !(b->type == VALUE_MAP ? value_find(b, entry.key) != NULL
                                   : holds_exactly(c, as_items(c, b), entry.key)))
            value_put(result, entry.key, entry.value);
    }
    if (op == PP_OP_PLUS && b->type != VALUE_MAP)
        refuse(c, op, a, b);
    if (op == PP_OP_PLUS)
        merge_shallow(result, b);
    return result;
}

static bool regex_finds(struct pp_compiler *c, const struct value *regex,
                        const struct value *subject) {
    struct value *groups =
        subject->type == VALUE_STR ? pp_regex_match(c, regex->object.data, subject->str) : NULL;
    c->scope->captures = groups ?: c->scope->captures;
    return groups;
}

static bool matches(struct pp_compiler *c, const struct value *subject,
                    const struct value *pattern) {
    if (pp_object(pattern, &pp_type_kind))
        return pp_is_instance(c, pattern, subject);
    const struct value *regex =
        pattern->type == VALUE_STR ? pp_regex_new(c, pattern->str) : pattern;
    if (!pp_object(regex, &pp_regex_kind) || subject->type != VALUE_STR)
        refuse(c, PP_OP_MATCH, subject, pattern);
    return regex_finds(c, regex, subject);
}

static bool members_match(struct pp_compiler *c, const struct value *subject,
                          const struct value *option) {
    if (option->type == VALUE_LIST && subject->list.len != option->list.len)
        return false;
    for (size_t i = 0; option->type == VALUE_LIST && i < option->list.len; i++)
        if (!pp_case_matches(c, subject->list.items[i], option->list.items[i]))
            return false;
    for (size_t i = 0; option->type == VALUE_MAP && i < option->map.len; i++)
        if (!pp_case_matches(c, value_find(subject, option->map.entries[i].key) ?: c->undef,
                             option->map.entries[i].value))
            return false;
    return true;
}

bool pp_case_matches(struct pp_compiler *c, struct value *subject, const struct value *option) {
    if (pp_object(option, &pp_regex_kind))
        return regex_finds(c, option, subject);
    if (pp_object(option, &pp_type_kind) && !pp_object(subject, &pp_type_kind))
        return pp_is_instance(c, option, subject);
    if ((option->type != VALUE_LIST && option->type != VALUE_MAP) || option->type != subject->type)
        return pp_is_default(option) || pp_equal(c, subject, option);
    if (++c->depth > PUPPET_MAX_DEPTH)
        pp_abort(c, "this value nests too deeply");
    bool matched = members_match(c, subject, option);
    c->depth--;
    return matched;
}

static bool is_in(struct pp_compiler *c, const struct value *sought, struct value *place) {
    if (place->type == VALUE_STR && sought->type == VALUE_STR)
        return strcasestr(place->str.data, sought->str.data);
    if (place->type == VALUE_STR)
        return pp_object(sought, &pp_regex_kind) && regex_finds(c, sought, place);
    size_t count = place->type == VALUE_MAP    ? place->map.len
                   : place->type == VALUE_LIST ? place->list.len
                                               : 0;
    for (size_t i = 0; i < count; i++) {
        struct value *item =
            place->type == VALUE_MAP ? place->map.entries[i].key : place->list.items[i];
        if (sought->type == VALUE_OBJECT && !pp_is_default(sought)
                ? pp_case_matches(c, item, sought)
                : pp_equal(c, item, sought))
            return true;
    }
    return false;
}

static bool is_ordered(enum pp_op op, int order) {
    return op == PP_OP_LESS      ? order < 0
           : op == PP_OP_AT_MOST ? order <= 0
           : op == PP_OP_GREATER ? order > 0
                                 : order >= 0;
}

struct value *pp_operate(struct pp_compiler *c, enum pp_op op, struct value *a, struct value *b) {
    if (op == PP_OP_IN)
        return value_bool(c->arena, is_in(c, a, b));
    if (op == PP_OP_MATCH || op == PP_OP_MISMATCH)
        return value_bool(c->arena, matches(c, a, b) == (op == PP_OP_MATCH));
    if (op == PP_OP_EQUAL || op == PP_OP_UNEQUAL)
        return value_bool(c->arena, pp_equal(c, a, b) == (op == PP_OP_EQUAL));
    if (op >= PP_OP_LESS)
        return value_bool(c->arena, is_ordered(op, pp_compare(c, a, b)));
    bool joins = op == PP_OP_PLUS || op == PP_OP_MINUS;
    if (a->type == VALUE_LIST && (joins || op == PP_OP_SHIFT_LEFT))
        return on_array(c, op, a, b);
    return a->type == VALUE_MAP && joins ? on_hash(c, op, a, b) : arithmetic(c, op, a, b);
}

struct span {
    int64_t from, to;
};

/* [start] or [start, count], where either counts from the end if it is negative. */
static struct span span_of(struct pp_compiler *c, const struct value *keys, int64_t len) {
    int64_t numbers[] = {0, 1};
    for (size_t i = 0; i < keys->list.len; i++) {
        if (i == COUNT_OF(numbers) || keys->list.items[i]->type != VALUE_INT)
            pp_abort(c, "these brackets take an Integer, and perhaps a count");
        numbers[i] = MAX(MIN(keys->list.items[i]->integer, INT32_MAX), INT32_MIN);
    }
    int64_t from = numbers[0] < 0 ? len + numbers[0] : numbers[0];
    int64_t to = numbers[1] < 0 ? len + numbers[1] + 1 : from + numbers[1];
    from = MIN(MAX(from, 0), len);
    return (struct span){from, MAX(MIN(to, len), from)};
}

static struct value *in_string(struct pp_compiler *c, struct str text, const struct value *keys) {
    int64_t len = 0;
    for (struct str rest = text; rest.len; len++)
        utf8_next(&rest);
    struct span span = span_of(c, keys, len);
    for (int64_t i = 0; i < span.from; i++)
        utf8_next(&text);
    struct str rest = text;
    for (int64_t i = span.from; i < span.to; i++)
        utf8_next(&rest);
    return value_str(c->arena, str_slice(text, 0, text.len - rest.len));
}

static struct value *in_array(struct pp_compiler *c, const struct value *array,
                              const struct value *keys) {
    struct span span = span_of(c, keys, (int64_t)array->list.len);
    if (keys->list.len == 1)
        return span.from < span.to ? array->list.items[span.from] : c->undef;
    struct value *section = value_list(c->arena);
    for (int64_t i = span.from; i < span.to; i++)
        value_append(section, array->list.items[i]);
    return section;
}

static struct value *in_hash(struct pp_compiler *c, const struct value *hash,
                             const struct value *keys) {
    if (keys->list.len == 1)
        return value_find(hash, keys->list.items[0]) ?: c->undef;
    struct value *found = value_list(c->arena);
    for (size_t i = 0; i < keys->list.len; i++)
        if (!pp_is_undef(value_find(hash, keys->list.items[i])))
            value_append(found, value_find(hash, keys->list.items[i]));
    return found;
}

struct value *pp_access(struct pp_compiler *c, struct value *subject, struct value *keys) {
    if (subject == c->request->facts && keys->list.len == 1)
        return pp_fact(c, pp_text(c, keys->list.items[0])) ?: c->undef;
    if (!keys->list.len)
        pp_abort(c, "these brackets need a key inside them");
    if (subject->type == VALUE_MAP)
        return in_hash(c, subject, keys);
    if (subject->type == VALUE_LIST)
        return in_array(c, subject, keys);
    if (subject->type == VALUE_STR)
        return in_string(c, subject->str, keys);
    if (!pp_object(subject, &pp_type_kind))
        pp_abort(c, "brackets do not work on %s", pp_describe(subject));
    return pp_type_access(c, subject->object.data, keys);
}

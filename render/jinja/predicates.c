/* The tests that follow `is`. */
#include "base/regex.h"
#include "render/jinja/builtin.h"
#include "render/jinja/text.h"

#define TYPE(type) (1 << VALUE_##type)

static struct value *run_has_type(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(c->variant & 1 << c->self->type);
}

static struct value *run_defined(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(jinja_is_undefined(c->self) != c->variant);
}

static struct value *run_is_bool(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(c->self->type == VALUE_BOOL && c->self->boolean == c->variant);
}

static struct value *run_iterable(struct render *r, const struct call *c) {
    return jinja_bool(jinja_is_iterable(c->self) || jinja_is_blank(r, c->self));
}

static struct value *run_sequence(struct render *r, const struct call *c) {
    return jinja_bool(jinja_is_iterable(c->self) ||
                      (jinja_is_undefined(c->self) && r->env->options.allow_undefined));
}

struct value *jinja_run_is_list(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(c->self->type == VALUE_LIST && !c->self->is_tuple);
}

static struct value *run_callable(UNUSED struct render *r, const struct call *c) {
    const struct object_kind *kind = c->self->type == VALUE_OBJECT ? c->self->object.kind : NULL;
    return jinja_bool(kind && (kind->call || kind == &jinja_undefined_kind));
}

static struct value *run_escaped(UNUSED struct render *r, const struct call *c) {
    return jinja_bool(c->self->mark == MARK_SAFE);
}

static struct value *run_compare(struct render *r, const struct call *c) {
    return jinja_bool(jinja_compare(r, (enum operation)c->variant, c->self, c->arg[0]));
}

/* Equal scalars count as the same thing, as Python's small ones do. */
static struct value *run_sameas(UNUSED struct render *r, const struct call *c) {
    const struct value *a = c->self, *b = c->arg[0];
    return jinja_bool(a == b || (a->type == b->type && a->type < VALUE_LIST && value_equal(a, b)));
}

static struct value *run_remainder(struct render *r, const struct call *c) {
    struct value *divisor = c->arg[0] ? c->arg[0] : jinja_int(r, 2);
    struct value *remainder = jinja_arithmetic(r, OP_MODULO, c->self, divisor);
    return jinja_bool(value_equal(remainder, jinja_bool(c->variant)));
}

static struct value *run_names_builtin(struct render *r, const struct call *c) {
    struct str name = jinja_need_key(r, c->self)->type == VALUE_STR ? c->self->str : STR("");
    return jinja_bool(
        (c->variant ? jinja_find_test : jinja_find_filter)(r->env->options.dialect, name));
}

static struct value *run_match(struct render *r, const struct call *c) {
    struct regex *regex = jinja_pattern(r, c->arg[0], c->arg[1], c->arg[2]);
    return jinja_bool(jinja_matches(r, regex, jinja_need_str(r, c->self), REGEX_MATCH));
}

#define COMPARISON(name, op)                                                                       \
    { name, run_compare, {"other"}, 1, .variant = (op) }

const struct builtin jinja_tests[] = {
    {"defined", run_defined, .variant = true},
    {"undefined", run_defined, .variant = false},
    {"none", run_has_type, .variant = TYPE(NULL)},
    {"boolean", run_has_type, .variant = TYPE(BOOL)},
    {"integer", run_has_type, .variant = TYPE(INT)},
    {"float", run_has_type, .variant = TYPE(FLOAT)},
    {"number", run_has_type, .variant = TYPE(BOOL) | TYPE(INT) | TYPE(FLOAT)},
    {"string", run_has_type, .variant = TYPE(STR)},
    {"mapping", run_has_type, .variant = TYPE(MAP)},
    {"true", run_is_bool, .variant = true},
    {"false", run_is_bool, .variant = false},
    {"iterable", .run = run_iterable},
    {"sequence", .run = run_sequence},
    {"list", .run = jinja_run_is_list},
    {"callable", .run = run_callable},
    {"escaped", .run = run_escaped},
    {"sameas", run_sameas, {"other"}, .required = 1},
    {"even", run_remainder, .variant = 0},
    {"odd", run_remainder, .variant = 1},
    {"divisibleby", run_remainder, {"num"}, .required = 1},
    {"lower", jinja_run_has_case, .variant = CLASS_LOWER},
    {"upper", jinja_run_has_case, .variant = CLASS_UPPER},
    {"filter", run_names_builtin, .variant = false},
    {"test", run_names_builtin, .variant = true},
    {"match", run_match, {"rgx", "ignorecase", "multiline"}, .required = 1},
    {"in", run_compare, {"seq"}, 1, .variant = OP_IN},
    COMPARISON("==", OP_EQUAL),
    COMPARISON("eq", OP_EQUAL),
    COMPARISON("equalto", OP_EQUAL),
    COMPARISON("!=", OP_NOT_EQUAL),
    COMPARISON("ne", OP_NOT_EQUAL),
    COMPARISON("<", OP_LESS),
    COMPARISON("lt", OP_LESS),
    COMPARISON("lessthan", OP_LESS),
    COMPARISON("<=", OP_LESS_EQUAL),
    COMPARISON("le", OP_LESS_EQUAL),
    COMPARISON(">", OP_GREATER),
    COMPARISON("gt", OP_GREATER),
    COMPARISON("greaterthan", OP_GREATER),
    COMPARISON(">=", OP_GREATER_EQUAL),
    COMPARISON("ge", OP_GREATER_EQUAL),
    {0},
};

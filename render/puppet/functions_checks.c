/* The standard library's older checks, validate_* and is_*, which data types have since replaced.
 */
#include "render/puppet/compiler.h"

static bool passes(struct pp_compiler *c, const char *check, struct value *value) {
    static const char *const types[][2] = {
        {"array", "Array"},     {"bool", "Boolean"},    {"hash", "Hash"},
        {"integer", "Integer"}, {"numeric", "Numeric"}, {"string", "String"},
    };
    const char *type = "Stdlib::Absolutepath";
    for (size_t i = 0; i < COUNT_OF(types); i++)
        type = strcmp(check, types[i][0]) == 0 ? types[i][1] : type;
    if (strcmp(check, "integer") == 0 || strcmp(check, "numeric") == 0)
        value = pp_as_number(c, value) ?: value;
    return pp_is_instance(c, pp_type_named(c, str_of(type)), value);
}

static struct value *is(struct pp_compiler *c, const struct pp_call *call) {
    bool is_number = pp_calls(call, "is_string") && pp_as_number(c, call->args[0]);
    return value_bool(c->arena, !is_number && passes(c, call->name + strlen("is_"), call->args[0]));
}

static struct value *validate(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *flat =
        pp_calls(call, "validate_absolute_path") ? pp_flat_arguments(c, call, 0) : NULL;
    for (size_t i = 0; i < (flat ? flat->list.len : call->len); i++) {
        struct value *value = flat ? flat->list.items[i] : call->args[i];
        if (!(pp_calls(call, "validate_string") && pp_is_undef(value)) &&
            !passes(c, call->name + strlen("validate_"), value))
            pp_abort(c, "%s does not pass %s", pp_describe(value), call->name);
    }
    return NULL;
}

static struct value *validate_re(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *patterns = pp_flatten(c, call->args[1]);
    for (size_t i = 0; i < patterns->list.len; i++)
        if (pp_is_true(pp_operate(c, PP_OP_MATCH, call->args[0], patterns->list.items[i])))
            return NULL;
    if (call->len > 2)
        pp_abort(c, "%s", call->args[2]->str.data);
    pp_abort(c, "the String does not match %s", pp_text(c, call->args[1]).data);
}

const struct pp_function pp_check_functions[] = {
    {"is_absolute_path", is, "."},
    {"is_array", is, "."},
    {"is_bool", is, "."},
    {"is_hash", is, "."},
    {"is_integer", is, "."},
    {"is_numeric", is, "."},
    {"is_string", is, "."},
    {"validate_absolute_path", validate, ".*"},
    {"validate_array", validate, ".*"},
    {"validate_bool", validate, ".*"},
    {"validate_hash", validate, ".*"},
    {"validate_re", validate_re, "s.?s"},
    {"validate_string", validate, ".*"},
    {0},
};

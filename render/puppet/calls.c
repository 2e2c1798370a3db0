/* Calling functions and lambdas, and binding the parameters of whatever has some. */
#include "render/puppet/compiler.h"

static const struct pp_function *const tables[] = {
    pp_catalog_functions, pp_flow_functions, pp_template_functions,
    pp_hiera_functions,   pp_data_functions, pp_text_functions,
    pp_type_functions,    pp_erb_functions,  pp_check_functions,
};

const struct pp_function *pp_find_function(const char *name) {
    name += str_starts_with(str_of(name), STR("stdlib::")) ? strlen("stdlib::") : 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct pp_function *function = tables[i]; function->name; function++)
            if (function->name[0] == name[0] && strcmp(function->name, name) == 0)
                return function;
    return NULL;
}

bool puppet_has_function(const char *name) {
    return pp_find_function(name);
}

struct value *puppet_function_names(struct arena *arena) {
    struct value *names = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct pp_function *row = tables[i]; tables[i] != pp_erb_functions && row->name;
             row++)
            value_set_bool(names, row->name, true);
    value_sort_keys(names);
    return names;
}

struct value *pp_flat_arguments(struct pp_compiler *c, const struct pp_call *call, size_t first) {
    return pp_flatten(c, &(struct value){VALUE_LIST, .list = {.items = call->args + first,
                                                              .len = call->len - first}});
}

static void check_argument(struct pp_compiler *c, const struct pp_call *call, size_t index,
                           char letter) {
    static const char letters[] = "sinaht";
    static const char *const types[] = {"String", "Integer", "Numeric", "Array", "Hash", "Type"};
    const char *found = strchr(letters, letter);
    const struct value *type = found ? pp_type_named(c, str_of(types[found - letters])) : NULL;
    if (type && !pp_is_instance(c, type, call->args[index]))
        pp_check_type(c, type, call->args[index],
                      arena_printf(c->arena, "argument %zu of %s", index + 1, call->name));
}

static void check_signature(struct pp_compiler *c, const struct pp_call *call,
                            const char *signature) {
    if (call->len < strcspn(signature, "?*{}"))
        pp_abort(c, "%s needs more arguments", call->name);
    if (call->lambda ? !strpbrk(signature, "{}") : strchr(signature, '{') != NULL)
        pp_abort(c, "%s %s lambda", call->name, call->lambda ? "takes no" : "needs a");
    for (size_t i = 0; i < call->len; i++) {
        signature += *signature == '?';
        if (strchr("{}", *signature))
            pp_abort(c, "%s takes at most %zu arguments", call->name, i);
        check_argument(c, call, i, *signature == '*' ? signature[-1] : *signature);
        signature += *signature != '*';
    }
}

/* A default sees the parameters before it. */
static void bind(struct pp_compiler *c, struct pp_scope *scope, const struct pp_node *parameter,
                 struct value *value, const char *what) {
    const char *name = parameter->text.data;
    const struct value *type =
        parameter->parts[0] ? pp_eval_in(c, scope, parameter->parts[0]) : NULL;
    if (!value && !parameter->parts[1])
        pp_abort(c, "%s needs a value for its parameter '%s'", what, name);
    value = value ?: pp_eval_in(c, scope, parameter->parts[1]);
    if (type && parameter->kind == PP_PARAMETER && !pp_is_instance(c, type, value))
        pp_check_type(c, type, value,
                      arena_printf(c->arena, "the parameter '%s' of %s", name, what));
    value_set(scope->variables, name, value);
}

void pp_bind_named(struct pp_compiler *c, struct pp_scope *scope, const struct pp_node *parameters,
                   const struct value *given, const char *what) {
    for (size_t i = 0; i < parameters->len; i++) {
        const struct pp_node *parameter = parameters->parts[i];
        struct value *value = value_find_str(given, parameter->text);
        bind(c, scope, parameter, pp_is_undef(value) && parameter->parts[1] ? NULL : value, what);
    }
}

static void bind_in_order(struct pp_compiler *c, struct pp_scope *scope,
                          const struct pp_node *parameters, struct value **args, size_t count,
                          const char *what) {
    size_t taken = 0;
    for (size_t i = 0; i < parameters->len; i++) {
        const struct pp_node *parameter = parameters->parts[i];
        struct value *value = taken < count ? args[taken] : NULL;
        if (parameter->kind == PP_REST)
            for (value = value_list(c->arena); taken < count;)
                value_append(value, args[taken++]);
        taken += taken < count;
        bind(c, scope, parameter, value, what);
    }
    if (taken < count)
        pp_abort(c, "%s gets %zu arguments, and takes %zu", what, count, taken);
}

static struct value *leave(struct pp_compiler *c, enum pp_leaving kind, struct value *last) {
    if (c->leaving != kind)
        return last;
    c->leaving = PP_STAYING;
    return c->left_with;
}

struct value *pp_eval_body(struct pp_compiler *c, struct pp_scope *scope,
                           const struct pp_node *body) {
    struct value *value = leave(c, PP_RETURN, pp_eval_in(c, scope, body));
    return leave(c, PP_BREAK, leave(c, PP_NEXT, value));
}

struct value *pp_yield(struct pp_compiler *c, const struct pp_call *call, struct value **args,
                       size_t count) {
    struct pp_scope *scope = pp_scope_inside(c, c->scope);
    bind_in_order(c, scope, call->lambda->parts[0], args, count, "the lambda");
    struct value *value = leave(c, PP_NEXT, pp_eval_in(c, scope, call->lambda->parts[2]));
    bool stops = c->leaving;
    leave(c, PP_BREAK, value);
    return stops ? NULL : value;
}

/* Its body sees only the top scope, but declares resources where it was called. */
static struct value *call_written(struct pp_compiler *c, const struct pp_definition *function,
                                  const struct pp_call *call) {
    struct pp_scope *scope = pp_scope_inside(c, c->top);
    const struct pp_node *result_type = function->node->parts[1];
    scope->captures = NULL;
    bind_in_order(c, scope, function->node->parts[0], call->args, call->len, call->name);
    struct value *value = pp_eval_body(c, scope, function->node->parts[2]);
    if (result_type)
        pp_check_type(c, pp_eval_in(c, c->top, result_type), value,
                      arena_printf(c->arena, "the result of %s", call->name));
    return value;
}

struct value *pp_eval_call(struct pp_compiler *c, const struct pp_node *node) {
    const char *name = node->text.data + (str_starts_with(node->text, STR("::")) ? 2 : 0);
    const struct pp_function *function = pp_find_function(name);
    const struct pp_definition *written =
        function ? NULL : pp_find_definition(c, PP_FUNCTION, name);
    if (!function && !written &&
        (pp_has_ruby(c, "functions", name) || pp_has_ruby(c, "parser/functions", name)))
        pp_abort(c, "the function %s is written in Ruby, which is not supported", name);
    if (!function && !written)
        pp_abort(c, "there is no function %s", name);
    const struct value *args = pp_eval_items(c, node, 1);
    struct pp_call call = {name, args->list.items, args->list.len, node->parts[0]};
    if (written)
        return call_written(c, written, &call);
    call.name = function->name;
    check_signature(c, &call, function->signature);
    return function->run(c, &call) ?: c->undef;
}

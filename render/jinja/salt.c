/* The `salt` variable, through which templates call the host's functions. */
#include "render/jinja/interpreter.h"

static bool has_function(struct render *r, struct value *name) {
    const struct jinja_host *host = &r->env->host;
    return !jinja_is_blank(r, name) && name->type == VALUE_STR && host->has_function &&
           host->call && strlen(name->str.data) == name->str.len &&
           host->has_function(host->data, name->str.data);
}

/* An undefined value may be passed, since a default that goes unused does no harm. Anything else
 * is checked, as the host copies and prints without the render's limits. */
static const struct value *check_arguments(struct render *r, const struct value *list,
                                           const struct value *keywords) {
    const struct value *undefined = NULL;
    for (size_t i = 0; i < list->list.len + keywords->map.len; i++) {
        const struct value *argument = i < list->list.len
                                           ? list->list.items[i]
                                           : keywords->map.entries[i - list->list.len].value;
        if (!undefined && jinja_is_undefined(argument))
            undefined = argument;
        jinja_need_finite(r, argument);
    }
    return undefined;
}

struct value *jinja_call_host(struct render *r, const char *name, const struct arguments *args) {
    const struct jinja_host *host = &r->env->host;
    if (!host->call)
        jinja_fail(r, "the function %s is not available here", name);
    if (args->len)
        jinja_is_blank(r, args->items[0]);
    struct value *list = jinja_list_of(r, args->items, args->len);
    struct value *keywords = args->keywords ? args->keywords : value_map(r->arena);
    const struct value *undefined = check_arguments(r, list, keywords);
    size_t failures = r->env->failures;
    struct value *result = host->call(host->data, r->arena, name, list, keywords, r->err);
    jinja_afford(r, 0, 0);
    if (result)
        return result;
    if (r->env->failures > failures) /* The function rendered a template, which says where. */
        jinja_unwind(r, "rendered");
    if (undefined)
        jinja_fail_undefined(r, undefined);
    r->running = strstr(r->err->text, name) ? NULL : name;
    jinja_rethrow(r);
}

static struct value *call_function(struct render *r, struct value *self,
                                   const struct arguments *args) {
    return jinja_call_host(r, ((const struct value *)self->object.data)->str.data, args);
}

static struct value *function_named(struct render *r, struct value *self, struct value *name) {
    static const struct object_kind kind = {"a function", .call = call_function};
    return has_function(r, name) ? value_object(r->arena, &kind, name)
                                 : jinja_undefined(r, self, name);
}

static struct value *module_attribute(struct render *r, struct value *self, struct value *name) {
    size_t start = r->out.len;
    jinja_emit(r, ((const struct value *)self->object.data)->str);
    jinja_emit(r, STR("."));
    jinja_emit(r, name->str);
    return function_named(r, self, jinja_take(r, start));
}

static struct value *run_get(struct render *r, const struct call *c) {
    if (has_function(r, c->arg[0]))
        return function_named(r, c->self, c->arg[0]);
    return c->arg[1] ? c->arg[1] : &jinja_none;
}

static struct value *salt_attribute(struct render *r, struct value *self, struct value *name) {
    static const struct object_kind kind = {"the functions of 'salt'",
                                            .attribute = module_attribute};
    static const struct builtin get = {"get", run_get, {"key", "default"}, .required = 1};
    if (memchr(name->str.data, '.', name->str.len))
        return function_named(r, self, name);
    return str_is(name->str, "get") ? jinja_bind(r, &get, self)
                                    : value_object(r->arena, &kind, name);
}

struct value *jinja_salt(struct render *r) {
    static const struct object_kind kind = {"the functions of 'salt'", salt_attribute,
                                            .contains = has_function};
    return value_object(r->arena, &kind, NULL);
}

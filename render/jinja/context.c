/* Names that are not local variables, and how locals reach another template. */
#include "render/jinja/interpreter.h"

struct context *jinja_context(struct render *r, struct value *inherited) {
    struct context *context = arena_alloc(r->arena, sizeof *context);
    context->inherited = inherited;
    context->assigned = value_map(r->arena);
    return context;
}

static struct value *ask_host(struct render *r, struct value *name) {
    const struct jinja_host *host = &r->env->host;
    struct value *found = value_find(r->supplied, name);
    const struct jinja_dialect *dialect = r->env->options.dialect;
    if (found)
        return found;
    if (dialect)
        found = dialect->look_up(r, name);
    else if (host->global && host->global(host->data, r->arena, name->str.data, &found, r->err) < 0)
        jinja_rethrow(r);
    if (found) {
        r->supplied = r->supplied ? r->supplied : value_map(r->arena);
        value_put(r->supplied, name, found);
    }
    return found;
}

struct value *jinja_look_up(struct render *r, struct value *name) {
    const struct context *context = r->frame->context;
    struct value *found;
    if ((found = jinja_block_name(r, name)) || (found = value_find(context->assigned, name)) ||
        (found = value_find(context->inherited, name)) ||
        (found = value_find(r->variables, name)) || (found = ask_host(r, name)))
        return found;
    if (str_is(name->str, "salt") && !r->env->options.dialect)
        return jinja_salt(r);
    const struct builtin *global = jinja_find_builtin(jinja_globals, name->str);
    return global ? jinja_bind(r, global, &jinja_none) : &jinja_unset;
}

static void add_locals(struct render *r, struct value *names, const struct scope *scope,
                       const struct frame *frame) {
    if (scope->parent)
        add_locals(r, names, scope->parent, scope->has_frame ? frame->outer : frame);
    for (const struct symbol *symbol = scope->assigned; symbol; symbol = symbol->next) {
        struct value *value = frame->slots[symbol->slot];
        jinja_spend(r, 4);
        if (value && value != &jinja_unset)
            value_put(names, symbol->name, value);
    }
}

struct value *jinja_visible_names(struct render *r, const struct scope *scope) {
    struct value *names = value_map(r->arena);
    jinja_update(r, names, r->frame->context->inherited);
    jinja_update(r, names, r->frame->context->assigned);
    if (scope)
        add_locals(r, names, scope, r->frame);
    return names;
}

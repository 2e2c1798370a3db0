/* Macros: closures over the frame that defined them. */
#include "render/jinja/interpreter.h"

struct macro {
    const struct node *node;
    struct frame *outer;
};

static const struct node *find_parameter(const struct node *macro, const struct value *name) {
    const struct node *parameter = macro->right;
    while (parameter && !str_equal(parameter->value->str, name->str))
        parameter = parameter->next;
    return parameter;
}

static void bind_positional(struct render *r, const struct node *macro, struct value **slots,
                            const struct arguments *args) {
    size_t count = 0;
    for (const struct node *parameter = macro->right; parameter; parameter = parameter->next)
        slots[parameter->ref.slot] = count < args->len ? args->items[count++] : &jinja_unset;
    if (macro->flags & USES_VARARGS)
        slots[macro->scope->varargs] =
            jinja_as_tuple(jinja_list_of(r, args->items + count, args->len - count));
    else if (count < args->len)
        jinja_fail(r, "macro '%s' takes at most %zu arguments, but is given %zu",
                   macro->value->str.data, count, args->len);
}

static void bind_keywords(struct render *r, const struct node *macro, struct value **slots,
                          const struct value *keywords) {
    if (macro->flags & USES_KWARGS)
        slots[macro->scope->kwargs] = value_map(r->arena);
    if (macro->flags & USES_CALLER)
        slots[macro->scope->caller] = &jinja_unset;
    for (size_t i = 0; keywords && i < keywords->map.len; i++) {
        const struct value_entry *entry = &keywords->map.entries[i];
        const struct node *parameter = find_parameter(macro, entry->key);
        if (parameter && slots[parameter->ref.slot] == &jinja_unset)
            slots[parameter->ref.slot] = entry->value;
        else if (macro->flags & USES_CALLER && str_is(entry->key->str, "caller"))
            slots[macro->scope->caller] = entry->value;
        else if (macro->flags & USES_KWARGS)
            value_put(slots[macro->scope->kwargs], entry->key, entry->value);
        else
            jinja_fail(r, "macro '%s' %s '%s'", macro->value->str.data,
                       parameter ? "is given two values for" : "has no parameter named",
                       entry->key->str.data);
    }
}

static struct value *call_macro(struct render *r, struct value *self,
                                const struct arguments *args) {
    const struct macro *macro = self->object.data;
    const struct node *node = macro->node;
    struct frame *frame = jinja_frame(r, node->scope, macro->outer);
    bind_positional(r, node, frame->slots, args);
    bind_keywords(r, node, frame->slots, args->keywords);

    struct site site;
    size_t start = r->out.len;
    jinja_enter(r, &site, frame, "called");
    for (const struct node *parameter = node->right; parameter; parameter = parameter->next)
        if (parameter->left && frame->slots[parameter->ref.slot] == &jinja_unset)
            frame->slots[parameter->ref.slot] = jinja_evaluate(r, parameter->left);
    jinja_execute(r, node->body);
    jinja_leave(r, &site);
    struct value *text = jinja_take_output(r, start);
    text->mark = node->flags & FLAG_AUTOESCAPE ? MARK_SAFE : 0;
    return text;
}

static struct value *macro_attribute(struct render *r, struct value *self, struct value *name) {
    const struct node *node = ((const struct macro *)self->object.data)->node;
    if (str_is(name->str, "name"))
        return node->value;
    if (str_is(name->str, "arguments")) {
        struct value *names = jinja_as_tuple(jinja_list(r, 0));
        for (const struct node *parameter = node->right; parameter; parameter = parameter->next)
            value_append(names, parameter->value);
        return names;
    }
    unsigned use = str_is(name->str, "caller")          ? USES_CALLER
                   : str_is(name->str, "catch_kwargs")  ? USES_KWARGS
                   : str_is(name->str, "catch_varargs") ? USES_VARARGS
                                                        : 0;
    return use ? jinja_bool(node->flags & use) : NULL;
}

static const struct object_kind macro_kind = {"a macro", macro_attribute, .call = call_macro};

struct value *jinja_macro(struct render *r, const struct node *node) {
    struct value *object = jinja_object(r, &macro_kind, sizeof(struct macro));
    *(struct macro *)object->object.data = (struct macro){node, r->frame};
    return object;
}

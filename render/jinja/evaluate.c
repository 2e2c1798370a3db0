/* Expressions. `r->line` is set just before each step that can fail, after its operands. */
#include "render/jinja/interpreter.h"

enum {
    STACK_ARGUMENTS = 4,
};

static struct value *evaluate_name(struct render *r, const struct node *node) {
    struct value **slot = jinja_slot(r->frame, node->ref);
    if (!*slot) {
        r->line = node->line;
        *slot = jinja_look_up(r, node->value);
    }
    return *slot == &jinja_unset ? jinja_undefined(r, NULL, node->value) : *slot;
}

/* Spares the two commonest kinds of operand a call. */
static inline struct value *operand(struct render *r, const struct node *node) {
    if (node->kind == NODE_CONSTANT)
        return node->value;
    if (node->kind == NODE_NAME) {
        struct value *value = *jinja_slot(r->frame, node->ref);
        if (value && value != &jinja_unset)
            return value;
    }
    return jinja_evaluate(r, node);
}

static struct value *evaluate_list(struct render *r, const struct node *node) {
    size_t count = 0;
    for (const struct node *item = node->right; item; item = item->next)
        count++;
    struct value *list = jinja_list(r, count);
    list->is_tuple = node->kind == NODE_TUPLE;
    for (const struct node *item = node->right; item; item = item->next)
        list->list.items[list->list.len++] = operand(r, item);
    return list;
}

static struct value *evaluate_dict(struct render *r, const struct node *node) {
    struct value *map = value_map(r->arena);
    for (const struct node *key = node->right; key; key = key->next->next) {
        struct value *name = operand(r, key), *value = operand(r, key->next);
        r->line = key->line;
        value_put(map, jinja_need_key(r, name), value);
    }
    return map;
}

static void add_keyword(struct render *r, struct arguments *args, struct value *name,
                        struct value *value) {
    if (!args->keywords)
        args->keywords = value_map(r->arena);
    if (value_find_str(args->keywords, jinja_need_str(r, name)))
        jinja_fail(r, "the argument '%s' is given twice", name->str.data);
    value_put(args->keywords, name, value);
}

/* The general case: `node` is the first argument that did not fit on the stack or is not plain. */
static void add_other_arguments(struct render *r, const struct node *node, struct arguments *args) {
    struct value *list = jinja_list_of(r, args->items, args->len);
    for (; node; node = node->next) {
        bool plain = node->kind < NODE_KEYWORD || node->kind > NODE_STARS;
        struct value *value = jinja_evaluate(r, plain ? node : node->left);
        r->line = node->line;
        if (plain)
            value_append(list, value);
        else if (node->kind == NODE_KEYWORD)
            add_keyword(r, args, node->value, value);
        else if (node->kind == NODE_STAR)
            jinja_extend(r, list, value);
        else
            for (size_t i = 0; i < jinja_need_map(r, value)->map.len; i++, jinja_spend(r, 4))
                add_keyword(r, args, value->map.entries[i].key, value->map.entries[i].value);
    }
    args->items = list->list.items;
    args->len = list->list.len;
}

/* Runs `builtin` on `subject`, or if that is NULL calls `subject`, with the node's arguments. */
static struct value *apply(struct render *r, const struct node *node, const struct builtin *builtin,
                           struct value *subject) {
    struct value *items[STACK_ARGUMENTS];
    struct arguments args = {.items = items};
    const struct node *next = node->right;
    for (; next && args.len < STACK_ARGUMENTS &&
           (next->kind < NODE_KEYWORD || next->kind > NODE_STARS);
         next = next->next)
        items[args.len++] = operand(r, next);
    if (next)
        add_other_arguments(r, next, &args);
    r->line = node->line;
    if (builtin && node->kind == NODE_FILTER && r->env->host.shield)
        return jinja_filter_shielded(r, builtin, subject, &args);
    return builtin ? jinja_invoke(r, builtin, subject, &args) : jinja_call(r, subject, &args);
}

static struct value *evaluate_call(struct render *r, const struct node *node) {
    const struct node *callee = node->left;
    if (callee->kind != NODE_ATTR)
        return apply(r, node, NULL, operand(r, callee));
    struct value *subject = operand(r, callee->left);
    const struct builtin *method = jinja_method_of(callee->methods, subject);
    r->line = callee->line;
    return apply(r, node, method,
                 method ? subject : jinja_attribute(r, subject, callee->value, callee->methods));
}

static struct value *evaluate_filter(struct render *r, const struct node *node) {
    struct value *subject = operand(r, node->left);
    r->line = node->line;
    if (!node->builtin)
        jinja_fail(r, "there is no %s named '%s'", node->kind == NODE_FILTER ? "filter" : "test",
                   node->value->str.data);
    return apply(r, node, node->builtin,
                 node->kind == NODE_FILTER ? jinja_solid(r, subject) : subject);
}

static struct value *evaluate_slice(struct render *r, const struct node *node) {
    struct value *subject = operand(r, node->left), *bounds[3];
    const struct node *bound = node->right;
    for (size_t i = 0; i < COUNT_OF(bounds); i++, bound = bound->next)
        bounds[i] = operand(r, bound);
    r->line = node->line;
    return jinja_slice(r, subject, bounds);
}

static struct value *evaluate_comparison(struct render *r, const struct node *node) {
    struct value *left = operand(r, node->left);
    for (const struct node *next = node->right; next; next = next->next) {
        struct value *right = operand(r, next->left);
        r->line = next->line;
        if (!jinja_compare(r, next->op, left, right))
            return &jinja_false;
        left = right;
    }
    return &jinja_true;
}

struct value *jinja_join(struct render *r, const struct node *parts) {
    size_t start = r->out.len;
    for (const struct node *part = parts; part; part = part->next) {
        struct value *value = operand(r, part);
        r->line = part->line;
        jinja_print(r, value);
    }
    return jinja_take(r, start);
}

/* Under autoescape, one safe part makes the whole safe and has the others escaped, as `+` does. */
static struct value *join_as_html(struct render *r, const struct node *parts) {
    struct value *whole = jinja_to_string(r, operand(r, parts));
    while ((parts = parts->next))
        whole = jinja_arithmetic(r, OP_ADD, whole, jinja_to_string(r, operand(r, parts)));
    return whole;
}

/* The kinds that begin by evaluating `left`. */
static struct value *evaluate_operator(struct render *r, const struct node *node) {
    struct value *left = operand(r, node->left);
    struct value *right =
        node->kind == NODE_ITEM || node->kind == NODE_BINARY ? operand(r, node->right) : NULL;
    r->line = node->line;
    switch (node->kind) {
    case NODE_ATTR:
        return jinja_attribute(r, left, node->value, node->methods);
    case NODE_ITEM:
        return jinja_item(r, left, right);
    case NODE_BINARY:
        return jinja_arithmetic(r, node->op, left, right);
    case NODE_SIGN:
        return jinja_sign(r, node->op, left);
    case NODE_NOT:
        return jinja_bool(!jinja_truth(r, left));
    case NODE_AND:
    case NODE_OR:
        return jinja_truth(r, left) == (node->kind == NODE_OR) ? left : operand(r, node->right);
    default:
        if (jinja_truth(r, left))
            return operand(r, node->body);
        return node->orelse ? operand(r, node->orelse)
                            : jinja_undefined_because(r, "an 'if' with no 'else' was false", true);
    }
}

struct value *jinja_evaluate(struct render *r, const struct node *node) {
    r->fuel--; /* The next statement checks it. */
    switch (node->kind) {
    case NODE_CONSTANT:
        return node->value;
    case NODE_NAME:
        return evaluate_name(r, node);
    case NODE_LIST:
    case NODE_TUPLE:
        return evaluate_list(r, node);
    case NODE_DICT:
        return evaluate_dict(r, node);
    case NODE_SLICE:
        return evaluate_slice(r, node);
    case NODE_CALL:
        return evaluate_call(r, node);
    case NODE_FILTER:
    case NODE_TEST:
        return evaluate_filter(r, node);
    case NODE_COMPARE:
        return evaluate_comparison(r, node);
    case NODE_CONCAT:
        return (node->flags & FLAG_AUTOESCAPE ? join_as_html : jinja_join)(r, node->right);
    case NODE_CAPTURED:
        return r->captured;
    case NODE_MODULE:
        return jinja_import(r, node);
    case NODE_MACRO:
        return jinja_macro(r, node);
    default:
        return evaluate_operator(r, node);
    }
}

/* Walks a tree: variables, conditionals, and the way to each other kind of node. */
#include "render/puppet/compiler.h"

void pp_spend(struct pp_compiler *c, size_t steps) {
    if ((c->steps += (int64_t)steps) > PUPPET_MAX_STEPS)
        pp_abort(c, "compiling takes more than %d steps", PUPPET_MAX_STEPS);
    if ((arena_used(c->arena) + c->text.len) >> 20 >= PUPPET_MAX_MEMORY_MIB)
        pp_abort(c, "compiling takes more than %d MiB", PUPPET_MAX_MEMORY_MIB);
}

struct pp_scope *pp_scope_inside(struct pp_compiler *c, struct pp_scope *parent) {
    struct pp_scope *scope = arena_alloc(c->arena, sizeof *scope);
    *scope = *c->scope;
    scope->variables = value_map(c->arena);
    scope->parent = parent;
    return scope;
}

struct value *pp_eval_in(struct pp_compiler *c, struct pp_scope *scope,
                         const struct pp_node *node) {
    struct pp_scope *outer = c->scope;
    c->scope = scope;
    struct value *value = pp_eval(c, node);
    c->scope = outer;
    return value;
}

/* A class's variables are its own and those that it inherits, but not the node's or the top's. */
static struct value *qualified_variable(struct pp_compiler *c, struct str name, const char *last) {
    struct str owner = str_slice(name, 0, (size_t)(last - name.data) - 1);
    struct str own = str_slice(name, owner.len + 2, name.len);
    if (!owner.len)
        return value_find_str(c->top->variables, own) ?: pp_fact(c, own);
    const struct pp_resource *class = pp_find_resource(c, "class", pp_plain_name(c, owner));
    struct value *value = NULL;
    for (const struct pp_scope *scope = class ? class->scope : NULL;
         !value && scope && scope != scope->node; scope = scope->parent)
        value = value_find_str(scope->variables, own);
    return value;
}

struct value *pp_variable(struct pp_compiler *c, struct str name) {
    const char *colon = name.len ? memrchr(name.data, ':', name.len) : NULL;
    const struct value *captures = c->scope->captures;
    int64_t number;
    if (colon && colon > name.data)
        return qualified_variable(c, name, colon);
    if (str_to_int(name, &number))
        return captures && (uint64_t)number < captures->list.len ? captures->list.items[number]
                                                                 : c->undef;
    struct value *value = NULL;
    for (const struct pp_scope *scope = c->scope; !value && scope; scope = scope->parent)
        value = value_find_str(scope->variables, name);
    return value ?: pp_fact(c, name);
}

static struct value *read_variable(struct pp_compiler *c, struct str name) {
    struct value *value = pp_variable(c, name);
    if (!value)
        pp_log(
            c, "warning",
            arena_printf(c->arena, "%s:%u: $%s is not set", c->at->file, c->at->line, name.data));
    return value ?: c->undef;
}

static void assign(struct pp_compiler *c, const struct pp_node *target, struct value *value) {
    const char *name = target->text.data;
    if (target->kind == PP_VARIABLE) {
        if (value_get(c->scope->variables, name) || !strcmp(name, "facts") ||
            !strcmp(name, "trusted"))
            pp_abort(c, "$%s already has a value, and cannot get another", name);
        value_set(c->scope->variables, name, value);
        return;
    }
    if (value->type != VALUE_MAP && (value->type != VALUE_LIST || value->list.len != target->len))
        pp_abort(c, "%zu variables need a Hash, or an Array of as many values", target->len);
    for (size_t i = 0; i < target->len; i++) {
        struct value *own = value->type == VALUE_LIST
                                ? value->list.items[i]
                                : value_find_str(value, target->parts[i]->text);
        if (!own)
            pp_abort(c, "the Hash has no key for $%s", target->parts[i]->text.data);
        assign(c, target->parts[i], own);
    }
}

struct value *pp_eval_items(struct pp_compiler *c, const struct pp_node *node, size_t first) {
    struct value *list = value_list(c->arena);
    for (size_t i = first; i < node->len; i++) {
        struct value *item = pp_eval(c, node->parts[i]);
        if (node->parts[i]->kind != PP_SPLAT)
            value_append(list, item);
        for (size_t j = 0; node->parts[i]->kind == PP_SPLAT && j < item->list.len; j++)
            value_append(list, item->list.items[j]);
    }
    return list;
}

static struct value *binary(struct pp_compiler *c, const struct pp_node *node) {
    enum pp_op op = node->op;
    struct value *left = op == PP_OP_ASSIGN ? c->undef : pp_eval(c, node->parts[0]);
    if ((op == PP_OP_AND || op == PP_OP_OR) && pp_is_true(left) == (op == PP_OP_OR))
        return value_bool(c->arena, op == PP_OP_OR);
    struct value *right = pp_eval(c, node->parts[1]);
    bool is_backward = op == PP_OP_REQUIRE || op == PP_OP_SUBSCRIBE;
    if (op < PP_OP_AND)
        return pp_operate(c, op, left, right);
    if (op == PP_OP_AND || op == PP_OP_OR)
        return value_bool(c->arena, pp_is_true(right));
    if (op == PP_OP_ASSIGN)
        assign(c, node->parts[0], right);
    else
        pp_relate(c, is_backward ? right : left, is_backward ? left : right,
                  op == PP_OP_NOTIFY || op == PP_OP_SUBSCRIBE);
    return right;
}

static struct value *block(struct pp_compiler *c, const struct pp_node *node) {
    struct value *last = c->undef;
    for (size_t i = 0; i < node->len && !c->leaving; i++)
        last = pp_eval(c, node->parts[i]);
    return last;
}

static const struct pp_node *chosen_by_test(struct pp_compiler *c, const struct pp_node *node) {
    for (size_t i = 0; i + 1 < node->len; i += 2)
        if (pp_is_true(pp_eval(c, node->parts[i])))
            return node->parts[i + 1];
    return node->len % 2 ? node->parts[node->len - 1] : NULL;
}

/* `default` comes last, wherever it is written. */
static const struct pp_node *chosen_by_match(struct pp_compiler *c, const struct pp_node *node) {
    struct value *subject = pp_eval(c, node->parts[0]);
    const struct pp_node *otherwise = NULL;
    for (size_t i = 1; i < node->len; i += 2) {
        const struct pp_node lone = {.parts = &node->parts[i], .len = 1};
        const struct value *options =
            pp_eval_items(c, node->kind == PP_CASE ? node->parts[i] : &lone, 0);
        for (size_t j = 0; j < options->list.len; j++) {
            if (pp_is_default(options->list.items[j]))
                otherwise = node->parts[i + 1];
            else if (pp_case_matches(c, subject, options->list.items[j]))
                return node->parts[i + 1];
        }
    }
    if (!otherwise && node->kind == PP_SELECTOR)
        pp_abort(c, "no option of this selector matches, and it has no default");
    return otherwise;
}

/* What a test captures holds only in its branch. */
static struct value *conditional(struct pp_compiler *c, const struct pp_node *node) {
    struct value *captures = c->scope->captures;
    const struct pp_node *chosen =
        (node->kind == PP_IF ? chosen_by_test : chosen_by_match)(c, node);
    struct value *value = chosen ? pp_eval(c, chosen) : c->undef;
    c->scope->captures = captures;
    return value;
}

static struct value *interpolated(struct pp_compiler *c, const struct pp_node *node) {
    size_t mark = c->text.len;
    for (size_t i = 0; i < node->len; i++)
        pp_add_text(c, pp_eval(c, node->parts[i]), false);
    return pp_take_text(c, mark);
}

static struct value *hash(struct pp_compiler *c, const struct pp_node *node) {
    struct value *map = value_map(c->arena);
    for (size_t i = 0; i < node->len; i += 2) {
        struct value *key = pp_eval(c, node->parts[i]);
        value_put(map, key, pp_eval(c, node->parts[i + 1]));
    }
    return map;
}

static struct value *splat(struct pp_compiler *c, struct value *value) {
    struct value *none = value_list(c->arena);
    return pp_is_undef(value) ? none : pp_operate(c, PP_OP_PLUS, none, value);
}

/* A template's output gathers on the stack of text, where each expression leaves it as it was. */
static struct value *render(struct pp_compiler *c, const struct pp_node *node) {
    const struct value *value = pp_eval(c, node->parts[0]),
                       *secret = pp_object(value, &pp_sensitive_kind);
    c->rendered_secret |= secret != NULL;
    pp_add_text(c, secret ?: value, false);
    return c->undef;
}

static struct value *dispatch(struct pp_compiler *c, const struct pp_node *node) {
    switch (node->kind) {
    case PP_DEFAULT:
        return value_object(c->arena, &pp_default_kind, NULL);
    case PP_BOOL:
        return value_bool(c->arena, node->integer);
    case PP_INT:
        return value_int(c->arena, node->integer);
    case PP_FLOAT:
        return value_float(c->arena, node->real);
    case PP_STRING:
    case PP_WORD:
        return value_str(c->arena, node->text);
    case PP_REGEX:
        return pp_regex_new(c, node->text);
    case PP_TYPE:
        return pp_type_named(c, node->text);
    case PP_VARIABLE:
        return read_variable(c, node->text);
    case PP_INTERPOLATED:
        return interpolated(c, node);
    case PP_ARRAY:
        return pp_eval_items(c, node, 0);
    case PP_HASH:
        return hash(c, node);
    case PP_NOT:
        return value_bool(c->arena, !pp_is_true(pp_eval(c, node->parts[0])));
    case PP_NEGATE:
        return pp_operate(c, PP_OP_MINUS, value_int(c->arena, 0), pp_eval(c, node->parts[0]));
    case PP_SPLAT:
        return splat(c, pp_eval(c, node->parts[0]));
    case PP_BINARY:
        return binary(c, node);
    case PP_ACCESS: {
        struct value *subject = pp_eval(c, node->parts[0]);
        return pp_access(c, subject, pp_eval_items(c, node, 1));
    }
    case PP_CALL:
        return pp_eval_call(c, node);
    case PP_BLOCK:
        return block(c, node);
    case PP_IF:
    case PP_CASE:
    case PP_SELECTOR:
        return conditional(c, node);
    case PP_RESOURCE:
        return pp_eval_resource(c, node);
    case PP_DEFAULTS:
        return pp_eval_defaults(c, node);
    case PP_OVERRIDE:
        return pp_eval_override(c, node);
    case PP_COLLECTOR:
        return pp_eval_collector(c, node);
    case PP_RENDER:
        return render(c, node);
    default: /* Undef, and definitions, which were noted as their file was loaded. */
        return c->undef;
    }
}

struct value *pp_eval(struct pp_compiler *c, const struct pp_node *node) {
    const struct pp_node *outer = c->at;
    c->at = node;
    pp_spend(c, 1);
    if (++c->depth > PUPPET_MAX_DEPTH)
        pp_abort(c, "calls nest too deeply; does one lead back to itself?");
    struct value *value = dispatch(c, node);
    c->depth--;
    c->at = outer;
    return value;
}

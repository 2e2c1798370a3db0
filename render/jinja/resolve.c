/* Gives each variable a slot in a frame, so that rendering looks up no local by name.
 *
 * Jinja's rules: a loop round, macro, `with` or captured body is a scope, and `if` is not. A name
 * that is assigned anywhere in a scope is that scope's own throughout, and starts as a copy of the
 * outer variable. So each scope takes two passes: one to declare its names without entering inner
 * scopes, and one to bind each use and to resolve the inner scopes in turn. */
#include "render/jinja/parser.h"

enum {
    /* A chain such as a + b + c is flat in the text but deep in the tree. */
    MAX_TREE_DEPTH = 1000,
};

struct resolver {
    struct parser *p;
    const struct resolver *outer;
    struct scope *scope;
    struct scope *frame; /* The nearest scope that has a frame. */
    uint32_t frame_level;
    struct value *symbols; /* By name. Each is an object whose kind is set once it is assigned. */
    bool in_loop;
    int in_branch; /* Inside an `if`, which may never run. */
};

static void declare_all(struct resolver *s, const struct node *node);
static void bind_all(struct resolver *s, struct node *node);

static void descend(struct resolver *s, const struct node *node) {
    if (++s->p->depth > MAX_TREE_DEPTH)
        jinja_refuse(s->p, node->line, "the expression has more than %d steps", MAX_TREE_DEPTH);
}

static struct resolver open_scope(struct parser *p, const struct resolver *outer, bool has_frame) {
    struct scope *scope = arena_alloc(p->arena, sizeof *scope);
    scope->parent = outer ? outer->scope : NULL;
    scope->has_frame = has_frame;
    bool shares_frame = outer && !has_frame;
    return (struct resolver){
        .p = p,
        .outer = outer,
        .scope = scope,
        .frame = shares_frame ? outer->frame : scope,
        .frame_level = outer ? outer->frame_level + has_frame : 0,
        .symbols = value_map(p->scratch),
        .in_loop = shares_frame && outer->in_loop,
    };
}

static bool find_slot(const struct resolver *s, const struct value *name, struct slot_ref *ref) {
    for (const struct resolver *owner = s; owner; owner = owner->outer) {
        const struct value *entry = value_find(owner->symbols, name);
        if (entry) {
            const struct symbol *symbol = entry->object.data;
            *ref = (struct slot_ref){s->frame_level - owner->frame_level, symbol->slot};
            return true;
        }
    }
    return false;
}

static struct value *add_symbol(struct resolver *s, struct value *name, enum symbol_start start) {
    struct symbol *symbol = arena_alloc(s->p->arena, sizeof *symbol);
    *symbol = (struct symbol){.name = name, .slot = s->frame->frame_slots++, .start = start};
    if (start != START_BOUND && find_slot(s, name, &symbol->outer))
        symbol->start = START_OUTER;
    struct value *entry = value_object(s->p->scratch, NULL, symbol);
    value_put(s->symbols, name, entry);
    return entry;
}

static uint32_t declare_assigned(struct resolver *s, struct value *name, enum symbol_start start) {
    struct value *entry = value_find(s->symbols, name);
    if (!entry)
        entry = add_symbol(s, name, start);
    struct symbol *symbol = entry->object.data;
    if (!entry->object.kind) {
        entry->object.kind = symbol;
        symbol->next = s->scope->assigned;
        s->scope->assigned = symbol;
    }
    return symbol->slot;
}

static void declare_target(struct resolver *s, const struct node *target, bool bound) {
    if (target->kind == NODE_ATTR)
        declare_all(s, target->left);
    else if (target->kind == NODE_NAME)
        declare_assigned(s, target->value,
                         bound          ? START_BOUND
                         : s->in_branch ? START_CONTEXT
                                        : START_UNSET);
    for (const struct node *item = target->right; item; item = item->next)
        declare_target(s, item, bound);
}

/* The next branch of a chain of `if` and `elif`, which is walked without recursion. */
static struct node *next_branch(const struct node *node) {
    return node->orelse && node->orelse->kind == NODE_IF && !node->orelse->next ? node->orelse
                                                                                : NULL;
}

static void declare_if(struct resolver *s, const struct node *node) {
    s->in_branch++;
    for (const struct node *next; node; node = next) {
        declare_all(s, node->left);
        declare_all(s, node->body);
        if (!(next = next_branch(node)))
            declare_all(s, node->orelse);
    }
    s->in_branch--;
}

static void declare(struct resolver *s, const struct node *node) {
    struct slot_ref ref;
    switch (node->kind) {
    case NODE_NAME:
        if (!find_slot(s, node->value, &ref))
            add_symbol(s, node->value, START_CONTEXT);
        break;
    case NODE_SET:
        declare_all(s, node->right);
        declare_target(s, node->left, false);
        break;
    case NODE_FROM:
        declare_all(s, node->left);
        for (const struct node *name = node->right; name; name = name->next)
            declare_target(s, name, false);
        break;
    case NODE_IF:
        declare_if(s, node);
        break;
    case NODE_FOR:
        declare_all(s, node->right);
        break;
    case NODE_WITH:
        for (const struct node *set = node->right; set; set = set->next)
            declare_all(s, set->right);
        break;
    case NODE_CAPTURE:
        declare_all(s, node->left);
        break;
    case NODE_MACRO:
    case NODE_BLOCK:
        break;
    default:
        declare_all(s, node->left);
        declare_all(s, node->right);
        declare_all(s, node->body);
        declare_all(s, node->orelse);
    }
}

static void declare_all(struct resolver *s, const struct node *node) {
    for (; node; node = node->next) {
        descend(s, node);
        declare(s, node);
        s->p->depth--;
    }
}

static void bind_target(struct resolver *s, struct node *target) {
    if (target->kind == NODE_ATTR) {
        bind_all(s, target->left);
    } else if (target->kind == NODE_NAME) {
        find_slot(s, target->value, &target->ref);
        if (s->scope == s->p->template->scope)
            target->flags |= FLAG_TOP_LEVEL;
    }
    for (struct node *item = target->right; item; item = item->next)
        bind_target(s, item);
}

static void bind_parameter(struct resolver *s, struct node *target) {
    declare_target(s, target, true);
    bind_target(s, target);
}

static void resolve_body(struct resolver *s, struct node *body) {
    declare_all(s, body);
    bind_all(s, body);
}

/* Declares a name that `node` uses. A parameter of the same name takes its place. */
static uint32_t declare_special(struct resolver *s, struct node *node, unsigned use,
                                const char *name) {
    if (value_get(s->symbols, name))
        node->flags &= ~use;
    return node->flags & use ? declare_assigned(s, value_text(s->p->arena, name), START_BOUND) : 0;
}

static void resolve_macro(struct parser *p, const struct resolver *outer, struct node *macro) {
    struct resolver s = open_scope(p, outer, true);
    macro->scope = s.scope;
    for (struct node *parameter = macro->right; parameter; parameter = parameter->next) {
        if (value_find(s.symbols, parameter->value))
            jinja_refuse(p, parameter->line, "two parameters are named '%s'",
                         parameter->value->str.data);
        bind_parameter(&s, parameter);
    }
    s.scope->caller = declare_special(&s, macro, USES_CALLER, "caller");
    s.scope->kwargs = declare_special(&s, macro, USES_KWARGS, "kwargs");
    s.scope->varargs = declare_special(&s, macro, USES_VARARGS, "varargs");
    for (struct node *parameter = macro->right; parameter; parameter = parameter->next)
        declare_all(&s, parameter->left);
    resolve_body(&s, macro->body);
    for (struct node *parameter = macro->right; parameter; parameter = parameter->next)
        bind_all(&s, parameter->left);
}

static void resolve_for(struct resolver *outer, struct node *node) {
    bind_all(outer, node->right);
    struct resolver framed;
    if (node->flags & FLAG_RECURSIVE) {
        framed = open_scope(outer->p, outer, true);
        outer = &framed;
    }
    if (node->filter) {
        struct resolver condition = open_scope(outer->p, outer, false);
        bind_parameter(&condition, node->filter->left);
        resolve_body(&condition, node->filter->right);
    }
    struct resolver s = open_scope(outer->p, outer, false);
    s.in_loop = true;
    node->scope = s.scope;
    bind_parameter(&s, node->left);
    if (value_get(s.symbols, "loop"))
        jinja_refuse(s.p, node->line, "a loop's variable cannot be named 'loop'");
    s.scope->loop = declare_special(&s, node, USES_LOOP, "loop");
    resolve_body(&s, node->body);
    bind_all(outer, node->orelse);
}

static void resolve_inner(struct resolver *outer, struct node *node) {
    struct resolver s = open_scope(outer->p, outer, false);
    node->scope = s.scope;
    for (struct node *set = node->right; set; set = set->next) {
        bind_all(outer, set->right);
        bind_parameter(&s, set->left);
    }
    resolve_body(&s, node->body);
    bind_all(outer, node->left);
}

static void bind_if(struct resolver *s, struct node *node) {
    s->in_branch++;
    for (struct node *next; node; node = next) {
        bind_all(s, node->left);
        bind_all(s, node->body);
        if (!(next = next_branch(node)))
            bind_all(s, node->orelse);
    }
    s->in_branch--;
}

static void check_placement(const struct resolver *s, const struct node *node) {
    enum node_kind kind = node->kind;
    /* Under an `if`, a template may name a filter that it knows only some versions have. */
    if ((kind == NODE_FILTER || kind == NODE_TEST) && !node->builtin && !s->in_branch &&
        !s->p->options->allow_unknown_builtins)
        jinja_refuse(s->p, node->line, "there is no %s named '%s'",
                     kind == NODE_FILTER ? "filter" : "test", node->value->str.data);
    if ((kind == NODE_BREAK || kind == NODE_CONTINUE) && !s->in_loop)
        jinja_refuse(s->p, node->line, "'break' and 'continue' belong inside a loop");
    if (kind == NODE_EXTENDS && s->scope != s->p->template->scope)
        jinja_refuse(s->p, node->line, "'extends' belongs at the top level");
}

static void bind(struct resolver *s, struct node *node) {
    switch (node->kind) {
    case NODE_NAME:
        find_slot(s, node->value, &node->ref);
        break;
    case NODE_SET:
        bind_all(s, node->right);
        bind_target(s, node->left);
        break;
    case NODE_FROM:
        bind_all(s, node->left);
        for (struct node *name = node->right; name; name = name->next)
            bind_target(s, name);
        break;
    case NODE_IF:
    case NODE_CHOICE:
        bind_if(s, node);
        break;
    case NODE_FOR:
        resolve_for(s, node);
        break;
    case NODE_WITH:
    case NODE_CAPTURE:
        resolve_inner(s, node);
        break;
    case NODE_MACRO:
        resolve_macro(s->p, s, node);
        break;
    case NODE_MODULE:
    case NODE_INCLUDE:
    case NODE_BLOCK:
        node->scope = s->scope;
        bind_all(s, node->left);
        break;
    default:
        check_placement(s, node);
        bind_all(s, node->left);
        bind_all(s, node->right);
    }
}

static void bind_all(struct resolver *s, struct node *node) {
    for (; node; node = node->next) {
        descend(s, node);
        bind(s, node);
        s->p->depth--;
    }
}

void jinja_resolve(struct parser *p) {
    struct resolver s = open_scope(p, NULL, true);
    p->template->scope = s.scope;
    resolve_body(&s, p->template->body);
    struct value *seen = value_map(p->scratch);
    for (struct node *block = p->template->blocks; block; block = block->next) {
        if (value_find(seen, block->value))
            jinja_refuse(p, block->line, "two blocks are named '%s'", block->value->str.data);
        value_put(seen, block->value, block->value);
        resolve_macro(p, NULL, block);
    }
}

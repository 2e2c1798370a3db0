/* Statements, assignment and frames. */
#include "render/jinja/interpreter.h"

struct value jinja_unset;

void jinja_open_scope(struct frame *frame, const struct scope *scope) {
    for (const struct symbol *symbol = scope->assigned; symbol; symbol = symbol->next) {
        if (symbol->start == START_OUTER)
            frame->slots[symbol->slot] = *jinja_slot(frame, symbol->outer);
        else if (symbol->start != START_BOUND)
            frame->slots[symbol->slot] = symbol->start == START_UNSET ? &jinja_unset : NULL;
    }
}

struct frame *jinja_frame(struct render *r, const struct scope *scope, struct frame *outer) {
    jinja_spend(r, scope->frame_slots);
    struct frame *frame =
        arena_alloc(r->arena, sizeof *frame + scope->frame_slots * sizeof(struct value *));
    if (outer) {
        frame->outer = outer;
        frame->context = outer->context;
        frame->template = outer->template;
        frame->block = outer->block;
    }
    jinja_open_scope(frame, scope);
    return frame;
}

static void publish(struct render *r, const struct node *target, struct value *value) {
    struct context *context = r->frame->context;
    value_put(context->assigned, target->value, value);
    if (!context->exported)
        return;
    if (target->flags & FLAG_PRIVATE || target->value->str.data[0] == '_')
        value_remove(context->exported, target->value);
    else
        value_put(context->exported, target->value, value);
}

static void unpack(struct render *r, const struct node *target, struct value *value) {
    const struct value *items = jinja_items(r, value);
    size_t count = 0;
    for (const struct node *name = target->right; name; name = name->next, count++)
        if (count < items->list.len)
            jinja_assign(r, name, items->list.items[count]);
    if (count != items->list.len)
        jinja_fail(r, "cannot unpack %s of length %zu into %zu names", jinja_type_name(value),
                   items->list.len, count);
}

void jinja_assign(struct render *r, const struct node *target, struct value *value) {
    if (target->kind == NODE_NAME) {
        r->frame->slots[target->ref.slot] = value;
        if (target->flags & FLAG_TOP_LEVEL)
            publish(r, target, value);
    } else if (target->kind == NODE_TUPLE) {
        unpack(r, target, value);
    } else {
        struct value *owner = jinja_evaluate(r, target->left);
        if (!jinja_is_kind(owner, &jinja_namespace_kind))
            jinja_wrong_type(r, owner, "a namespace() to set an attribute of");
        value_put(owner->object.data, target->value, value);
    }
}

static struct value *evaluate_for(struct render *r, const struct node *statement,
                                  const struct node *expression) {
    struct value *value = jinja_evaluate(r, expression);
    r->line = statement->line;
    return value;
}

static enum flow run_if(struct render *r, const struct node *node) {
    while (!jinja_truth(r, evaluate_for(r, node, node->left))) {
        node = node->orelse;
        if (!node || node->kind != NODE_IF || node->next)
            return node ? jinja_execute(r, node) : FLOW_NEXT;
        jinja_spend(r, WORK_PER_STEP);
    }
    return jinja_execute(r, node->body);
}

static enum flow run_with(struct render *r, const struct node *node) {
    jinja_open_scope(r->frame, node->scope);
    jinja_execute(r, node->right);
    return jinja_execute(r, node->body);
}

static enum flow run_capture(struct render *r, const struct node *node) {
    size_t start = r->out.len;
    bool muted = r->frame->muted;
    r->frame->muted = false;
    enum flow flow = run_with(r, node);
    r->frame->muted = muted;
    r->captured = jinja_take_output(r, start);
    return flow == FLOW_NEXT ? jinja_execute(r, node->left) : flow;
}

static enum flow run_statement(struct render *r, const struct node *node) {
    switch (node->kind) {
    case NODE_OUTPUT:
        if (!r->frame->muted)
            jinja_output(r, evaluate_for(r, node, node->left));
        break;
    case NODE_DO:
        jinja_evaluate(r, node->left);
        break;
    case NODE_SET:
        if (!(node->flags & FLAG_ACCUMULATES && jinja_accumulate(r, node)))
            jinja_assign(r, node->left, evaluate_for(r, node, node->right));
        break;
    case NODE_IF:
        return run_if(r, node);
    case NODE_FOR:
        return jinja_run_for(r, node);
    case NODE_WITH:
        return run_with(r, node);
    case NODE_CAPTURE:
        return run_capture(r, node);
    case NODE_FROM:
        jinja_run_from(r, node);
        break;
    case NODE_INCLUDE:
        jinja_run_include(r, node);
        break;
    case NODE_EXTENDS:
        jinja_run_extends(r, node);
        break;
    case NODE_BLOCK:
        jinja_run_block(r, node);
        break;
    default:
        return node->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
    return FLOW_NEXT;
}

enum flow jinja_execute(struct render *r, const struct node *statements) {
    for (const struct node *node = statements; node; node = node->next) {
        r->line = node->line;
        if (node->kind == NODE_TEXT) {
            if (!r->frame->muted)
                jinja_emit(r, node->value->str);
            continue;
        }
        jinja_spend(r, WORK_PER_STEP);
        enum flow flow = run_statement(r, node);
        if (flow != FLOW_NEXT)
            return flow;
    }
    return FLOW_NEXT;
}

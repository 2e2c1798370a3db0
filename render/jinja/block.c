/* Blocks, which a template that extends another overrides by name. */
#include "render/jinja/interpreter.h"

/* One definition of a block, in the context that it renders with. */
struct block_ref {
    const struct value *definitions; /* Objects: the template as kind, the block as data. */
    size_t index;
    struct context *context;
};

void jinja_add_blocks(struct render *r, struct context *context, const struct template *template) {
    if (!context->blocks)
        context->blocks = value_map(r->arena);
    for (struct node *block = template->blocks; block; block = block->next) {
        jinja_spend(r, WORK_PER_STEP);
        if (!value_find(context->blocks, block->value))
            value_put(context->blocks, block->value, value_list(r->arena));
        value_append(value_find(context->blocks, block->value),
                     value_object(r->arena, template, block));
    }
}

static void render_block(struct render *r, struct block_ref ref) {
    const struct value *definition = ref.definitions->list.items[ref.index];
    const struct node *block = definition->object.data;
    if (block->flags & FLAG_REQUIRED && ref.index == 0)
        jinja_fail(r, "the required block '%s' is not overridden", block->value->str.data);
    struct site site;
    struct frame *frame = jinja_frame(r, block->scope, NULL);
    frame->context = ref.context;
    frame->template = definition->object.kind;
    frame->block = memcpy(arena_alloc(r->arena, sizeof ref), &ref, sizeof ref);
    jinja_enter(r, &site, frame, "rendered");
    jinja_execute(r, block->body);
    jinja_leave(r, &site);
}

void jinja_run_block(struct render *r, const struct node *node) {
    struct context *context = r->frame->context;
    if (r->frame->muted)
        return;
    if (node->flags & FLAG_WITH_CONTEXT) {
        context = jinja_context(r, jinja_visible_names(r, node->scope));
        context->blocks = r->frame->context->blocks;
    }
    render_block(r, (struct block_ref){value_find(context->blocks, node->value), 0, context});
}

static struct value *block_object(struct render *r, struct block_ref ref);

static struct value *parent_of(struct render *r, struct block_ref ref) {
    if (++ref.index == ref.definitions->list.len)
        return jinja_undefined_because(r, "this block overrides none, so it has no super()", false);
    return block_object(r, ref);
}

static struct value *block_attribute(struct render *r, struct value *self, struct value *name) {
    return str_is(name->str, "super") ? parent_of(r, *(struct block_ref *)self->object.data) : NULL;
}

static struct value *call_block(struct render *r, struct value *self,
                                const struct arguments *args) {
    if (args->len || args->keywords)
        jinja_fail(r, "a block takes no arguments");
    size_t start = r->out.len;
    render_block(r, *(struct block_ref *)self->object.data);
    return jinja_take_output(r, start);
}

static struct value *block_object(struct render *r, struct block_ref ref) {
    static const struct object_kind kind = {"a block", block_attribute, .call = call_block};
    struct value *object = jinja_object(r, &kind, sizeof ref);
    *(struct block_ref *)object->object.data = ref;
    return object;
}

static struct value *self_attribute(struct render *r, struct value *self, struct value *name) {
    struct context *context = self->object.data;
    const struct value *definitions = value_find(context->blocks, name);
    return definitions ? block_object(r, (struct block_ref){definitions, 0, context}) : NULL;
}

struct value *jinja_block_name(struct render *r, const struct value *name) {
    static const struct object_kind self_kind = {"the template", .attribute = self_attribute};
    if (r->frame->block && str_is(name->str, "super"))
        return parent_of(r, *r->frame->block);
    return str_is(name->str, "self") ? value_object(r->arena, &self_kind, r->frame->context) : NULL;
}

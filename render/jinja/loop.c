/* `for`, and its `loop` variable.
 *
 * A list is walked in place, and a loop's condition is tested only when an item is needed. So the
 * body's changes are seen, as in `for x in xs if x not in seen`. */
#include "render/jinja/interpreter.h"

struct loop {
    const struct node *node;
    struct frame *frame;
    struct value *source;
    size_t tested;       /* How many of the source's items the condition has seen. */
    struct value *items; /* Those that passed; the source itself if there is no condition. */
    size_t index, depth;
    struct value *last_seen; /* By `changed`. */
};

enum loop_attribute {
    LOOP_INDEX,
    LOOP_INDEX0,
    LOOP_FIRST,
    LOOP_LAST,
    LOOP_LENGTH,
    LOOP_REVINDEX,
    LOOP_REVINDEX0,
    LOOP_PREVITEM,
    LOOP_NEXTITEM,
    LOOP_DEPTH,
    LOOP_DEPTH0,
};

static const struct object_kind loop_kind;

static bool passes(struct render *r, const struct loop *loop, struct value *item) {
    const struct node *filter = loop->node->filter;
    struct site site;
    jinja_enter(r, &site, loop->frame, NULL); /* A macro that was given `loop` may be asking. */
    r->line = filter->line;
    jinja_assign(r, filter->left, item);
    bool passed = jinja_truth(r, jinja_evaluate(r, filter->right));
    jinja_leave(r, &site);
    return passed;
}

static bool has_item(struct render *r, struct loop *loop, size_t index) {
    while (index >= loop->items->list.len && loop->node->filter &&
           loop->tested < loop->source->list.len) {
        struct value *item = loop->source->list.items[loop->tested++];
        if (passes(r, loop, item))
            value_append(loop->items, item);
    }
    return index < loop->items->list.len;
}

static struct value *neighbour(struct render *r, struct loop *loop, bool next) {
    size_t index = next ? loop->index + 1 : loop->index - 1;
    if ((next || loop->index) && has_item(r, loop, index))
        return loop->items->list.items[index];
    return jinja_undefined_because(
        r, next ? "the loop has no next item" : "the loop has no previous item", false);
}

static struct value *attribute_value(struct render *r, struct loop *loop,
                                     enum loop_attribute which) {
    int64_t index = (int64_t)loop->index;
    switch (which) {
    case LOOP_INDEX:
    case LOOP_INDEX0:
        return jinja_int(r, index + (which == LOOP_INDEX));
    case LOOP_FIRST:
        return jinja_bool(index == 0);
    case LOOP_LAST:
        return jinja_bool(!has_item(r, loop, loop->index + 1));
    case LOOP_PREVITEM:
    case LOOP_NEXTITEM:
        return neighbour(r, loop, which == LOOP_NEXTITEM);
    case LOOP_DEPTH:
    case LOOP_DEPTH0:
        return jinja_int(r, (int64_t)loop->depth + (which == LOOP_DEPTH));
    default:
        has_item(r, loop, SIZE_MAX);
        return jinja_int(r, (int64_t)loop->items->list.len -
                                (which == LOOP_LENGTH ? 0 : index + (which == LOOP_REVINDEX0)));
    }
}

static struct value *run_cycle(struct render *r, const struct call *c) {
    const struct loop *loop = c->self->object.data;
    if (!c->rest.len)
        jinja_fail(r, "there is nothing to cycle through");
    return c->rest.items[loop->index % c->rest.len];
}

static struct value *run_changed(struct render *r, const struct call *c) {
    struct loop *loop = c->self->object.data;
    struct value *before = loop->last_seen;
    loop->last_seen = jinja_list_of(r, c->rest.items, c->rest.len);
    return jinja_bool(!before || jinja_compare(r, OP_NOT_EQUAL, before, loop->last_seen));
}

static struct value *loop_attribute(struct render *r, struct value *self, struct value *name) {
#define NAME(text)                                                                                 \
    { text, sizeof(text) - 1 }
    static const struct str names[] = {
        [LOOP_INDEX] = NAME("index"),         [LOOP_INDEX0] = NAME("index0"),
        [LOOP_FIRST] = NAME("first"),         [LOOP_LAST] = NAME("last"),
        [LOOP_LENGTH] = NAME("length"),       [LOOP_REVINDEX] = NAME("revindex"),
        [LOOP_REVINDEX0] = NAME("revindex0"), [LOOP_PREVITEM] = NAME("previtem"),
        [LOOP_NEXTITEM] = NAME("nextitem"),   [LOOP_DEPTH] = NAME("depth"),
        [LOOP_DEPTH0] = NAME("depth0"),
    };
#undef NAME
    static const struct builtin methods[] = {
        {"cycle", run_cycle, .variadic = true},
        {"changed", run_changed, .variadic = true},
        {0},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal(name->str, names[i]))
            return attribute_value(r, self->object.data, (enum loop_attribute)i);
    const struct builtin *method = jinja_find_builtin(methods, name->str);
    return method ? jinja_bind(r, method, self) : NULL;
}

static enum flow iterate(struct render *r, const struct node *node, struct value *iterable,
                         size_t depth) {
    struct value *object = jinja_object(r, &loop_kind, sizeof(struct loop));
    struct loop *loop = object->object.data;
    *loop = (struct loop){node, r->frame, jinja_items(r, iterable), .depth = depth};
    loop->items = node->filter ? jinja_list(r, 0) : loop->source;
    bool finished_a_round = false; /* Jinja runs `else` also if every round was cut short. */
    for (size_t index = 0; has_item(r, loop, index); index++) {
        loop->index = index;
        r->line = node->line;
        jinja_spend(r, WORK_PER_STEP);
        jinja_open_scope(r->frame, node->scope);
        jinja_assign(r, node->left, loop->items->list.items[index]);
        if (node->flags & USES_LOOP)
            r->frame->slots[node->scope->loop] = object;
        enum flow flow = jinja_execute(r, node->body);
        if (flow == FLOW_BREAK)
            break;
        finished_a_round |= flow == FLOW_NEXT;
    }
    return finished_a_round ? FLOW_NEXT : jinja_execute(r, node->orelse);
}

static void recurse(struct render *r, const struct node *node, struct frame *outer,
                    struct value *iterable, size_t depth) {
    struct site site;
    struct frame *frame = jinja_frame(r, node->scope->parent, outer);
    frame->muted = outer->muted;
    jinja_enter(r, &site, frame, depth ? "called" : NULL);
    iterate(r, node, iterable, depth);
    jinja_leave(r, &site);
}

static struct value *call_loop(struct render *r, struct value *self, const struct arguments *args) {
    const struct loop *loop = self->object.data;
    if (!(loop->node->flags & FLAG_RECURSIVE))
        jinja_fail(r, "only a loop marked 'recursive' can be called");
    if (args->len != 1 || args->keywords)
        jinja_fail(r, "loop() takes one argument, the items to go through");
    size_t start = r->out.len;
    recurse(r, loop->node, loop->frame->outer, args->items[0], loop->depth + 1);
    return jinja_take_output(r, start);
}

static const struct object_kind loop_kind = {"a loop", loop_attribute, .call = call_loop};

enum flow jinja_run_for(struct render *r, const struct node *node) {
    struct value *iterable = jinja_evaluate(r, node->right);
    r->line = node->line;
    if (!(node->flags & FLAG_RECURSIVE))
        return iterate(r, node, iterable, 0);
    recurse(r, node, r->frame, iterable, 0);
    return FLOW_NEXT;
}

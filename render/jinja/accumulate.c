/* `set ns.all = ns.all + more`, and the same with `~`, in time and memory linear over a loop.
 *
 * Each round would leave a longer copy behind in the arena. But a list or string that this
 * statement made, and that nothing has read from the namespace since, has no other owner, so it can
 * grow in place. Reading it takes away its mark. */
#include "render/jinja/interpreter.h"

/* The bytes that an unshared string of this length has been given. */
static size_t capacity_for(size_t len) {
    return (size_t)2 << (63 - __builtin_clzll(len | 16));
}

static struct value *append_text(struct render *r, struct value *held, struct str more, bool own) {
    struct str text = held->str;
    size_t len = text.len + more.len;
    char *data = (char *)text.data;
    jinja_check_output(r, len);
    jinja_spend(r, more.len / BYTES_PER_WORK);
    if (!own || len >= capacity_for(text.len)) {
        jinja_spend(r, len / BYTES_PER_WORK);
        data = memcpy(arena_alloc(r->arena, capacity_for(len)), text.data, text.len);
        held = jinja_string(r, STR(""));
    }
    memcpy(data + text.len, more.data, more.len + 1);
    held->str = str_bytes(data, len);
    return held;
}

static struct value *append_items(struct render *r, struct value *held, struct value *more,
                                  bool own) {
    held = own ? held : jinja_items_copy(r, held);
    jinja_extend(r, held, more);
    return held;
}

static bool is_plain(const struct value *value, enum value_type type) {
    return value->type == type && !value->is_tuple && value->mark != MARK_SAFE;
}

bool jinja_accumulate(struct render *r, const struct node *set) {
    const struct node *sum = set->right;
    struct value *owner = jinja_evaluate(r, set->left->left), *name = set->left->value;
    struct value *held =
        jinja_is_kind(owner, &jinja_namespace_kind) ? value_find(owner->object.data, name) : NULL;
    bool joins = sum->kind == NODE_CONCAT;
    if (!held || !(is_plain(held, VALUE_STR) || (!joins && is_plain(held, VALUE_LIST))))
        return false;

    bool own = held->mark == MARK_UNSHARED;
    if (held->mark) /* The addition may read it, or call a macro that adds to it. */
        held->mark = own ? MARK_GROWING : 0;
    struct value *more = joins ? jinja_join(r, sum->right->next) : jinja_evaluate(r, sum->right);
    own = own && held->mark == MARK_GROWING;
    r->line = sum->line;
    if (is_plain(more, held->type)) {
        held = held->type == VALUE_STR ? append_text(r, held, more->str, own)
                                       : append_items(r, held, more, own);
        held->mark = MARK_UNSHARED;
    } else {
        held = jinja_arithmetic(r, OP_ADD, held, more);
    }
    value_put(owner->object.data, name, held);
    return true;
}

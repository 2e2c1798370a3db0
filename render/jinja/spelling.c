#include "render/jinja/spelling.h"

#include "base/repr.h"

enum {
    MAX_SPELLINGS = 8,
    MAX_SPELLING_BYTES = 1000,
    MAX_NAME_DEPTH = 8, /* Of variables that are set from one another. */
};

void jinja_walk_tree(const struct node *node, void (*visit)(void *data, const struct node *node),
                     void *data) {
    for (; node; node = node->next)
        /* A chain of elifs may be longer than the stack is deep. */
        for (const struct node *at = node; at; at = jinja_has_elif(at) ? at->orelse : NULL) {
            visit(data, at);
            jinja_walk_tree(at->left, visit, data);
            jinja_walk_tree(at->right, visit, data);
            jinja_walk_tree(at->kind == NODE_FOR ? at->filter : NULL, visit, data);
            jinja_walk_tree(at->body, visit, data);
            jinja_walk_tree(jinja_has_elif(at) ? NULL : at->orelse, visit, data);
        }
}

static void assign(struct speller *speller, const struct node *target, const struct node *value) {
    for (const struct node *part = target->kind == NODE_TUPLE ? target->right : NULL; part;
         part = part->next)
        assign(speller, part, NULL);
    if (target->kind != NODE_NAME)
        return;
    struct value *values = value_find(speller->assigned, target->value);
    if (!values)
        value_put(speller->assigned, target->value, values = value_list(speller->arena));
    value_append(values, value_object(speller->arena, value, NULL));
}

static void note_assignments(void *speller, const struct node *node) {
    if (node->kind == NODE_SET)
        assign(speller, node->left, node->right);
    else if (node->kind == NODE_FOR)
        assign(speller, node->left, NULL);
    else if (node->kind == NODE_MACRO || node->kind == NODE_FROM)
        for (const struct node *name = node->right; name; name = name->next)
            assign(speller, name, NULL);
}

struct value *jinja_spell_text(struct arena *arena, struct str text) {
    struct value *texts = value_list(arena);
    bool fits = text.len <= MAX_SPELLING_BYTES && str_find(text, STR("\n")) < 0;
    value_append(texts, value_str(arena, fits ? text : STR(JINJA_HOLE)));
    return texts;
}

struct speller jinja_speller(struct arena *arena, const struct template *template,
                             const struct value *known) {
    struct speller speller = {arena, value_map(arena), .spelled = value_map(arena)};
    jinja_walk_tree(template->body, note_assignments, &speller);
    for (size_t i = 0; known && i < known->map.len; i++) {
        struct value_entry entry = known->map.entries[i];
        if (!value_find(speller.assigned, entry.key))
            value_put(speller.spelled, entry.key, jinja_spell_text(arena, entry.value->str));
    }
    return speller;
}

static struct value *unknown(struct arena *arena) {
    return jinja_spell_text(arena, STR(JINJA_HOLE));
}

/* One hole stands for all that are too many. */
static void add_spelling(struct value *texts, struct value *text) {
    if (texts->list.len >= MAX_SPELLINGS)
        text = value_text(texts->list.arena, JINJA_HOLE);
    for (size_t i = 0; i < texts->list.len; i++)
        if (value_equal(texts->list.items[i], text))
            return;
    value_append(texts, text);
}

static void add_spellings(struct value *texts, const struct value *more) {
    for (size_t i = 0; i < more->list.len; i++)
        add_spelling(texts, more->list.items[i]);
}

struct value *jinja_spell_joined(struct arena *arena, const struct value *heads,
                                 const struct value *tails) {
    if (tails->list.len > 1 && heads->list.len * tails->list.len > MAX_SPELLINGS)
        tails = unknown(arena);
    struct value *texts = value_list(arena);
    for (size_t i = 0; i < heads->list.len; i++)
        for (size_t k = 0; k < tails->list.len; k++) {
            struct value *head = heads->list.items[i];
            struct str tail = tails->list.items[k]->str;
            tail = head->str.len + tail.len > MAX_SPELLING_BYTES ? STR(JINJA_HOLE) : tail;
            bool adds_nothing = str_is(tail, JINJA_HOLE) && str_ends_with(head->str, tail);
            add_spelling(texts, adds_nothing
                                    ? head
                                    : value_printf(arena, "%s%s", head->str.data, tail.data));
        }
    return texts;
}

static struct value *spell_chain(struct speller *speller, const struct node *node) {
    struct value *texts = jinja_spell_text(speller->arena, STR(""));
    for (; node; node = node->next)
        texts = jinja_spell_joined(speller->arena, texts, jinja_spell(speller, node));
    return texts;
}

static struct value *spell_branches(struct speller *speller, const struct node *node) {
    struct value *texts = value_list(speller->arena);
    for (; jinja_has_elif(node); node = node->orelse)
        add_spellings(texts, spell_chain(speller, node->body));
    add_spellings(texts, spell_chain(speller, node->body));
    add_spellings(texts, spell_chain(speller, node->orelse));
    return texts;
}

static struct value *spell_name(struct speller *speller, struct value *name) {
    struct value *texts = value_find(speller->spelled, name);
    const struct value *values = value_find(speller->assigned, name);
    if (texts || !values || speller->depth == MAX_NAME_DEPTH)
        return texts ? texts : unknown(speller->arena);
    value_put(speller->spelled, name, unknown(speller->arena)); /* In case it is set from itself. */
    texts = value_list(speller->arena);
    speller->depth++;
    for (size_t i = 0; i < values->list.len; i++) {
        const struct node *value = values->list.items[i]->object.kind;
        add_spellings(texts, value ? jinja_spell(speller, value) : unknown(speller->arena));
    }
    speller->depth--;
    value_put(speller->spelled, name, texts);
    return texts;
}

static struct value *spell_constant(struct arena *arena, const struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    repr_add_str(&text, value);
    return jinja_spell_text(arena, buf_str(&text));
}

/* "+" joins only strings. */
static bool joins_text(const struct node *sum) {
    const struct node *last = sum->right, *first = sum->left;
    return sum->op == OP_ADD && ((last->kind == NODE_CONSTANT && last->value->type == VALUE_STR) ||
                                 (first->kind == NODE_CONSTANT && first->value->type == VALUE_STR));
}

struct value *jinja_spell(struct speller *speller, const struct node *node) {
    switch (node->kind) {
    case NODE_CONSTANT:
    case NODE_TEXT:
        return spell_constant(speller->arena, node->value);
    case NODE_NAME:
        return spell_name(speller, node->value);
    case NODE_OUTPUT:
        return jinja_spell(speller, node->left);
    case NODE_CONCAT:
        return spell_chain(speller, node->right);
    case NODE_CHOICE:
    case NODE_IF:
        return spell_branches(speller, node);
    case NODE_BINARY:
        return joins_text(node)
                   ? jinja_spell_joined(speller->arena, jinja_spell(speller, node->left),
                                        jinja_spell(speller, node->right))
                   : unknown(speller->arena);
    default:
        return unknown(speller->arena);
    }
}

static bool are_inline(const struct node *node) {
    while (node && jinja_is_inline(node))
        node = node->next;
    return !node;
}

bool jinja_is_inline(const struct node *node) {
    if (node->kind == NODE_TEXT)
        return str_find(node->value->str, STR("\n")) < 0;
    if (node->kind != NODE_IF)
        return node->kind == NODE_OUTPUT;
    while (jinja_has_elif(node) && are_inline(node->body))
        node = node->orelse;
    return are_inline(node->body) && are_inline(node->orelse);
}

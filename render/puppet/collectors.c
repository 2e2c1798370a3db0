/* Collectors, overrides and `realize`: each reaches resources that may be declared later. */
#include "render/puppet/compiler.h"

struct changes {
    struct value *values, *additions; /* Maps. */
};

/* A collector's query, with its values worked out. */
struct query {
    enum pp_op op;
    const struct query *left, *right;
    struct str attribute;
    struct value *value;
};

struct collector {
    const struct pp_node *at;
    const char *type;
    const struct query *query; /* NULL for all. */
    struct changes changes;
    struct value *found; /* A list of indexes. */
    struct value *seen;  /* The same, as the keys of a map. */
};

/* An override, or with no changes a `realize`. */
struct pending {
    const struct pp_node *at;
    const struct pp_type *reference;
    struct changes changes;
    const struct pp_scope *scope;
    bool done;
};

static struct changes eval_changes(struct pp_compiler *c, const struct pp_node *attributes) {
    struct changes changes = {value_map(c->arena), value_map(c->arena)};
    if (attributes)
        changes.values = pp_eval_attributes(c, attributes, changes.additions);
    return changes;
}

static void apply(struct pp_compiler *c, struct pp_resource *resource, struct changes changes) {
    for (size_t i = 0; i < changes.values->map.len; i++)
        pp_set_parameter(c, resource, changes.values->map.entries[i].key,
                         changes.values->map.entries[i].value);
    for (size_t i = 0; i < changes.additions->map.len; i++) {
        struct value_entry addition = changes.additions->map.entries[i];
        struct value *old = value_find(resource->parameters, addition.key);
        pp_set_parameter(c, resource, addition.key,
                         pp_is_undef(old) ? addition.value
                                          : pp_operate(c, PP_OP_PLUS, pp_flatten(c, old),
                                                       pp_flatten(c, addition.value)));
    }
}

static const struct query *eval_query(struct pp_compiler *c, const struct pp_node *node) {
    struct query *query = arena_alloc(c->arena, sizeof *query);
    query->op = node->kind == PP_BINARY ? node->op : PP_OP_ASSIGN;
    if (query->op == PP_OP_AND || query->op == PP_OP_OR) {
        query->left = eval_query(c, node->parts[0]);
        query->right = eval_query(c, node->parts[1]);
    } else if ((query->op == PP_OP_EQUAL || query->op == PP_OP_UNEQUAL) &&
               node->parts[0]->kind == PP_WORD) {
        query->attribute = node->parts[0]->text;
        query->value = pp_eval(c, node->parts[1]);
    } else {
        pp_abort(c, "a collector compares attributes with == and !=, joined by `and` and `or`");
    }
    return query;
}

static bool selects(struct pp_compiler *c, const struct query *query,
                    const struct pp_resource *resource) {
    if (query->op == PP_OP_AND)
        return selects(c, query->left, resource) && selects(c, query->right, resource);
    if (query->op == PP_OP_OR)
        return selects(c, query->left, resource) || selects(c, query->right, resource);
    if (str_is(query->attribute, "tag"))
        return (value_get(resource->tags, pp_plain_name(c, pp_text(c, query->value))) != NULL) ==
               (query->op == PP_OP_EQUAL);
    struct value *own = str_is(query->attribute, "title")
                            ? NULL
                            : value_find_str(resource->parameters, query->attribute);
    if (!own && (str_is(query->attribute, "title") || str_is(query->attribute, "name")))
        own = value_text(c->arena, resource->title);
    bool is_member = query->op == PP_OP_EQUAL && value_is(own, VALUE_LIST);
    return pp_is_true(
        pp_operate(c, is_member ? PP_OP_IN : query->op, query->value, own ?: c->undef));
}

struct value *pp_eval_collector(struct pp_compiler *c, const struct pp_node *node) {
    struct collector *collector = arena_alloc(c->arena, sizeof *collector);
    if (node->form == PP_EXPORTED)
        pp_abort(c, "collecting exported resources, as in this %s <<| |>>, is not supported",
                 node->parts[0]->text.data);
    *collector = (struct collector){node, pp_plain_name(c, node->parts[0]->text),
                                    node->parts[1] ? eval_query(c, node->parts[1]) : NULL,
                                    .found = value_list(c->arena), .seen = value_map(c->arena)};
    collector->changes = eval_changes(c, node->parts[2]);
    struct value *value = value_object(c->arena, &pp_collector_kind, collector);
    value_append(c->collectors, value);
    return value;
}

const struct value *pp_collected(const struct value *collector) {
    return ((const struct collector *)collector->object.data)->found;
}

static bool collect(struct pp_compiler *c, struct collector *collector) {
    size_t before = collector->found->list.len;
    c->at = collector->at;
    pp_spend(c, c->resource_count / 16);
    for (size_t i = 0; i < c->resource_count; i++) {
        struct pp_resource *resource = c->resources[i];
        if (strcmp(resource->type, collector->type) != 0 ||
            value_find(collector->seen, &(struct value){VALUE_INT, .integer = (int64_t)i}) ||
            (collector->query && !selects(c, collector->query, resource)))
            continue;
        struct value *index = value_int(c->arena, (int64_t)i);
        value_put(collector->seen, index, index);
        value_append(collector->found, index);
        resource->is_virtual = false;
        apply(c, resource, collector->changes);
    }
    return collector->found->list.len > before;
}

static bool inherits(const struct pp_scope *scope, const struct pp_scope *base) {
    while (scope != scope->node && scope->parent != base)
        scope = scope->parent;
    return scope != scope->node && base != base->node;
}

/* Only a class that inherits may change what the declaration said. */
static void check_override(struct pp_compiler *c, const struct pending *override,
                           const struct pp_resource *resource) {
    const struct value *maps[] = {override->changes.values, override->changes.additions};
    for (size_t i = 0; !inherits(override->scope, resource->declarer->owner) && i < COUNT_OF(maps);
         i++)
        for (size_t j = 0; j < maps[i]->map.len; j++)
            if (!pp_is_undef(value_find(resource->parameters, maps[i]->map.entries[j].key)) &&
                !value_find(resource->defaulted, maps[i]->map.entries[j].key))
                pp_abort(c,
                         "'%s' of %s is set already; only a collector, or a class that inherits, "
                         "can change it",
                         pp_text(c, maps[i]->map.entries[j].key).data,
                         pp_label(c, resource->type, resource->title));
}

static bool try_pending(struct pp_compiler *c, struct pending *pending) {
    struct pp_resource *resource =
        pending->done
            ? NULL
            : pp_find_resource(c, pending->reference->resource_type, pending->reference->title);
    if (!resource)
        return false;
    c->at = pending->at;
    if (pending->changes.values) {
        check_override(c, pending, resource);
        apply(c, resource, pending->changes);
    } else {
        resource->is_virtual = false;
    }
    return pending->done = true;
}

static void add_pending(struct pp_compiler *c, struct value *references, struct changes changes) {
    const struct value *all = pp_flatten(c, references);
    for (size_t i = 0; i < all->list.len; i++) {
        struct pending *pending = arena_alloc(c->arena, sizeof *pending);
        *pending = (struct pending){c->at, pp_object(all->list.items[i], &pp_type_kind), changes,
                                    .scope = c->scope->owner};
        if (!pending->reference || !pending->reference->title)
            pp_abort(c, "there is %s where a reference to a resource is needed",
                     pp_describe(all->list.items[i]));
        if (!try_pending(c, pending))
            value_append(c->pending, value_object(c->arena, NULL, pending));
    }
}

struct value *pp_eval_override(struct pp_compiler *c, const struct pp_node *node) {
    struct value *references = pp_eval(c, node->parts[0]);
    const struct pp_type *type = pp_object(references, &pp_type_kind);
    if (type && !type->title) /* As in Resource[$type] { ... }. */
        return pp_eval_defaults(c, node);
    add_pending(c, references, eval_changes(c, node->parts[1]));
    return references;
}

void pp_realize(struct pp_compiler *c, struct value *references) {
    add_pending(c, references, (struct changes){0});
}

bool pp_collect(struct pp_compiler *c) {
    bool any = false;
    for (size_t i = 0; i < c->pending->list.len; i++)
        any |= try_pending(c, c->pending->list.items[i]->object.data);
    for (size_t i = 0; i < c->collectors->list.len; i++)
        any |= collect(c, c->collectors->list.items[i]->object.data);
    return any;
}

void pp_check_collected(struct pp_compiler *c) {
    for (size_t i = 0; i < c->pending->list.len; i++) {
        const struct pending *pending = c->pending->list.items[i]->object.data;
        c->at = pending->at;
        if (!pending->done)
            pp_abort(c, "%s is never declared",
                     pp_label(c, pending->reference->resource_type, pending->reference->title));
    }
}

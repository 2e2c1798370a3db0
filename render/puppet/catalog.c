/* Writes out what was declared, with each relationship resolved. compile.h gives the shape. */
#include "render/puppet/compiler.h"

enum {
    MAX_EDGES = 10000000
};

struct arrow {
    const struct pp_node *at;
    struct value *first, *then;
    bool refreshes;
};

struct writing {
    struct pp_compiler *c;
    int64_t *places; /* In the catalog, by a resource's index. -1 for one that stayed virtual. */
    struct value *edges;
};

static const struct {
    const char *name;
    bool goes_first, refreshes;
} relationships[] = {
    {"before", true, false},
    {"notify", true, true},
    {"require", false, false},
    {"subscribe", false, true},
};

void pp_relate(struct pp_compiler *c, struct value *first, struct value *then, bool refreshes) {
    struct arrow *arrow = arena_alloc(c->arena, sizeof *arrow);
    *arrow = (struct arrow){c->at, first, then, refreshes};
    value_append(c->arrows, value_object(c->arena, NULL, arrow));
}

/* Data from Hiera can only spell a reference, as "Service[ntp]". A bare name is a class's. */
static const struct pp_type *as_reference(struct pp_compiler *c, const struct value *value) {
    if (value->type != VALUE_STR)
        return pp_object(value, &pp_type_kind);
    struct str rest = value->str, type;
    if (!str_ends_with(rest, STR("]")) || !str_next_field(&rest, '[', &type) || !rest.len)
        return pp_reference(c, "class", value->str.data)->object.data;
    size_t quoted = rest.len > 2 && strchr("'\"", rest.data[0]);
    struct str title = arena_str(c->arena, str_slice(rest, quoted, rest.len - 1 - quoted));
    return pp_reference(c, pp_plain_name(c, type), title.data)->object.data;
}

static struct value *places_of(const struct writing *writing, struct value *ends) {
    struct pp_compiler *c = writing->c;
    const struct value *all = pp_flatten(c, ends);
    struct value *places = value_list(c->arena);
    for (size_t i = 0; i < all->list.len; i++) {
        const struct value *end = all->list.items[i];
        const struct value *found = pp_object(end, &pp_collector_kind) ? pp_collected(end) : NULL;
        for (size_t j = 0; found && j < found->list.len; j++)
            value_append(places,
                         value_int(c->arena, writing->places[found->list.items[j]->integer]));
        if (found || pp_is_undef(end))
            continue;
        const struct pp_type *reference = as_reference(c, end);
        if (!reference || !reference->title)
            pp_abort(c, "a relationship needs a reference to a resource, and has %s",
                     pp_describe(end));
        const struct pp_resource *resource =
            pp_find_resource(c, reference->resource_type, reference->title);
        if (!resource || resource->is_virtual)
            pp_abort(c, "a relationship names %s, which is never %s",
                     pp_label(c, reference->resource_type, reference->title),
                     resource ? "realized" : "declared");
        value_append(places, value_int(c->arena, writing->places[resource->index]));
    }
    return places;
}

static void add_edges(const struct writing *writing, struct arrow arrow) {
    struct pp_compiler *c = writing->c;
    c->at = arrow.at;
    const struct value *first = places_of(writing, arrow.first),
                       *then = places_of(writing, arrow.then);
    if (writing->edges->list.len + first->list.len * then->list.len > MAX_EDGES)
        pp_abort(c, "the catalog has more than %d relationships", MAX_EDGES);
    for (size_t i = 0; i < first->list.len * then->list.len; i++) {
        struct value *edge = value_list(c->arena);
        value_append(edge, first->list.items[i / then->list.len]);
        value_append(edge, then->list.items[i % then->list.len]);
        value_append(edge, value_bool(c->arena, arrow.refreshes));
        value_append(writing->edges, edge);
    }
}

/* False if the parameter is no relationship. */
static bool add_own_edges(const struct writing *writing, const struct pp_resource *resource,
                          struct value_entry parameter) {
    for (size_t i = 0; i < COUNT_OF(relationships); i++) {
        if (!value_is_text(parameter.key, relationships[i].name))
            continue;
        struct value *self = pp_reference(writing->c, resource->type, resource->title);
        bool goes_first = relationships[i].goes_first;
        add_edges(writing,
                  (struct arrow){resource->declared_at, goes_first ? self : parameter.value,
                                 goes_first ? parameter.value : self, relationships[i].refreshes});
        return true;
    }
    return false;
}

static struct value *as_data(struct pp_compiler *c, struct value *value, bool *is_sensitive,
                             int depth) {
    struct value *data = value->type == VALUE_MAP    ? value_map(c->arena)
                         : value->type == VALUE_LIST ? value_list(c->arena)
                                                     : value;
    pp_spend(c, 1);
    if (depth > VALUE_MAX_DEPTH / 2)
        pp_abort(c, "a parameter nests deeper than %d levels", VALUE_MAX_DEPTH / 2);
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        value_append(data, as_data(c, value->list.items[i], is_sensitive, depth + 1));
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        value_put(data, value_str(c->arena, pp_text(c, value->map.entries[i].key)),
                  as_data(c, value->map.entries[i].value, is_sensitive, depth + 1));
    if (!pp_object(value, &pp_sensitive_kind))
        return value->type == VALUE_OBJECT ? value_str(c->arena, pp_text(c, value)) : data;
    *is_sensitive = true;
    return as_data(c, value->object.data, is_sensitive, depth + 1);
}

/* The agent has no use for a container's own parameters, which may hold secrets. */
static void add_parameters(const struct writing *writing, const struct pp_resource *resource,
                           struct value *entry) {
    struct pp_compiler *c = writing->c;
    struct value *parameters = value_map(c->arena), *sensitive = value_list(c->arena);
    for (size_t i = 0; i < resource->parameters->map.len; i++) {
        struct value_entry parameter = resource->parameters->map.entries[i];
        bool is_sensitive = false;
        if (pp_is_undef(parameter.value) || add_own_edges(writing, resource, parameter) ||
            (resource->definition && !value_is_text(parameter.key, "noop")))
            continue;
        value_put(parameters, parameter.key, as_data(c, parameter.value, &is_sensitive, 0));
        if (is_sensitive)
            value_append(sensitive, parameter.key);
    }
    value_set(entry, "parameters", parameters);
    value_set(entry, "sensitive", sensitive);
}

static struct value *describe(const struct writing *writing, const struct pp_resource *resource) {
    struct arena *arena = writing->c->arena;
    struct value *entry = value_map(arena), *tags = value_list(arena),
                 *containers = value_list(arena);
    writing->c->at = resource->declared_at;
    value_set_text(entry, "type", resource->type);
    value_set_text(entry, "title", resource->title);
    add_parameters(writing, resource, entry);
    value_set_text(entry, "file", resource->declared_at->file);
    value_set_int(entry, "line", resource->declared_at->line);
    for (size_t i = 0; i < resource->tags->map.len; i++)
        value_append(tags, resource->tags->map.entries[i].key);
    for (size_t i = 0; i < resource->containers->list.len; i++)
        value_append(
            containers,
            value_int(arena, writing->places[resource->containers->list.items[i]->integer]));
    value_set(entry, "tags", tags);
    value_set(entry, "containers", containers);
    value_set_bool(entry, "is_container", resource->scope != NULL);
    return entry;
}

struct value *pp_catalog(struct pp_compiler *c) {
    struct writing writing = {c, arena_array(c->arena, c->resource_count, sizeof(int64_t)),
                              value_list(c->arena)};
    struct value *catalog = value_map(c->arena), *resources = value_list(c->arena);
    int64_t count = 0;
    for (size_t i = 0; i < c->resource_count; i++)
        writing.places[i] = c->resources[i]->is_virtual ? -1 : count++;
    for (size_t i = 0; i < c->resource_count; i++)
        if (!c->resources[i]->is_virtual)
            value_append(resources, describe(&writing, c->resources[i]));
    for (size_t i = 0; i < c->arrows->list.len; i++)
        add_edges(&writing, *(const struct arrow *)c->arrows->list.items[i]->object.data);
    value_set(catalog, "resources", resources);
    value_set(catalog, "edges", writing.edges);
    value_set(catalog, "messages", c->messages);
    return catalog;
}

#include "agent/kube/definitions.h"

#include "agent/fs/source.h"
#include "agent/system/texts.h"
#include "conf/yaml.h"

struct reading {
    struct arena *arena;
    const struct kube_wish *wish;
    const char *origin;
    struct value *objects;
    struct error *err;
};

static void fill(struct value *map, const char *key, const char *text) {
    if (text && !value_truthy(value_get(map, key)))
        value_set_text(map, key, text);
}

static int add_object(struct reading *reading, const struct value *given) {
    struct value *object = value_copy(reading->arena, given);
    if (!value_is(value_get(object, "metadata"), VALUE_MAP))
        value_set(object, "metadata", value_map(reading->arena));
    fill(object, "apiVersion", reading->wish->api_version);
    fill(object, "kind", reading->wish->kind);
    fill(value_get(object, "metadata"), "namespace", reading->wish->namespace);
    value_append(reading->objects, object);
    const struct value *name = kube_field(object, "metadata.name");
    const struct value *namespace = kube_field(object, "metadata.namespace");
    const char *problem = NULL;
    if (!value_is(value_get(object, "kind"), VALUE_STR))
        problem = "has no kind";
    else if ((value_truthy(name) && name->type != VALUE_STR) ||
             (value_truthy(namespace) && namespace->type != VALUE_STR))
        problem = "needs quotes around its name and namespace";
    if (problem && given->line)
        return error_set(reading->err, "%s:%u: the object %s", reading->origin, given->line,
                         problem);
    return problem ? error_set(reading->err, "the object %s", problem) : 0;
}

static int add_objects(struct reading *reading, const struct value *given, int depth) {
    if (given->type == VALUE_STR && depth == 0) {
        given = yaml_load_standard(reading->arena, given->str, reading->origin, reading->err);
        return given ? add_objects(reading, given, depth + 1) : -1;
    }
    if (str_ends_with(str_of(value_get_text(given, "kind", "")), STR("List")) &&
        value_is(value_get(given, "items"), VALUE_LIST))
        given = value_get(given, "items");
    if (given->type == VALUE_MAP)
        return add_object(reading, given);
    if (given->type == VALUE_NULL)
        return 0;
    if (given->type != VALUE_LIST || depth > VALUE_MAX_DEPTH)
        return error_set(reading->err, "%s holds %s where it needs an object", reading->origin,
                         value_type_name(given));
    for (size_t i = 0; i < given->list.len; i++)
        if (add_objects(reading, given->list.items[i], depth + 1) < 0)
            return -1;
    return 0;
}

static struct value *read_source(struct function_context *ctx, const struct kube_wish *wish,
                                 struct error *err) {
    struct source source;
    struct str text;
    if (source_named(ctx, wish->source, NULL, &source, err) < 0 ||
        source_text(ctx, &source, texts_unless_empty(wish->template_engine), wish->variables, &text,
                    err) < 0)
        return NULL;
    return value_str(ctx->arena, text);
}

struct value *kube_definitions(struct function_context *ctx, const struct kube_wish *wish,
                               const char *name, struct error *err) {
    const char *source = texts_unless_empty(wish->source);
    struct reading reading = {ctx->arena, wish, source ?: "the definition", value_list(ctx->arena),
                              err};
    if (source && value_truthy(wish->definition)) {
        error_format(err, 0, "give a definition or a source, but not both");
        return NULL;
    }
    const struct value *given = source                           ? read_source(ctx, wish, err)
                                : value_truthy(wish->definition) ? wish->definition
                                                                 : value_map(ctx->arena);
    if (!given || add_objects(&reading, given, 0) < 0)
        return NULL;
    struct value *lone = reading.objects->list.len == 1 ? reading.objects->list.items[0] : NULL;
    if (lone && !kube_field(lone, "metadata.generateName") && !wish->labels.len)
        fill(value_get(lone, "metadata"), "name", name);
    return reading.objects;
}

static struct value *without_bookkeeping(struct arena *arena, const struct value *object) {
    static const char *const kept_by_server[] = {"resourceVersion", "generation", "managedFields",
                                                 "uid", "creationTimestamp"};
    if (!value_is(object, VALUE_MAP))
        return value_null(arena);
    struct value *copy = value_copy(arena, object), *metadata = value_get(copy, "metadata");
    value_remove(copy, value_text(arena, "status"));
    for (size_t i = 0; value_is(metadata, VALUE_MAP) && i < COUNT_OF(kept_by_server); i++)
        value_remove(metadata, value_text(arena, kept_by_server[i]));
    return copy;
}

bool kube_same(struct arena *arena, const struct value *before, const struct value *after) {
    return value_equal(without_bookkeeping(arena, before), without_bookkeeping(arena, after));
}

static struct value *unshared(struct arena *arena, struct value *own, const struct value *other) {
    if (own->type != VALUE_MAP || !value_is(other, VALUE_MAP))
        return own;
    struct value *kept = value_map(arena);
    for (size_t i = 0; i < own->map.len; i++) {
        struct value_entry entry = own->map.entries[i];
        const struct value *counterpart = value_find(other, entry.key);
        if (!counterpart || !value_equal(entry.value, counterpart))
            value_put(kept, entry.key, unshared(arena, entry.value, counterpart));
    }
    return kept;
}

/* kubectl keeps a copy of the data in an annotation. */
static struct value *hidden(struct arena *arena, struct value *secret) {
    static const char *const places[] = {"data", "stringData", "metadata.annotations"};
    secret = value_copy(arena, secret);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct value *map = kube_field(secret, places[i]);
        for (size_t j = 0; value_is(map, VALUE_MAP) && j < map->map.len; j++)
            map->map.entries[j].value = value_text(arena, "(hidden)");
    }
    return secret;
}

struct value *kube_differences(struct arena *arena, const struct kube_outcome *outcome) {
    struct value *before = without_bookkeeping(arena, outcome->before);
    struct value *after = without_bookkeeping(arena, outcome->after);
    struct value *old = unshared(arena, before, after), *new = unshared(arena, after, before);
    bool is_secret = str_starts_with(str_of(outcome->label), STR("Secret "));
    struct value *both = value_map(arena);
    value_set(both, "old", is_secret ? hidden(arena, old) : old);
    value_set(both, "new", is_secret ? hidden(arena, new) : new);
    return both;
}

/* Declaring resources, and evaluating the bodies of classes and defined types. */
#include "render/puppet/compiler.h"

#include "base/merge.h"
#include "base/tree_path.h"

#include <ctype.h>

#define METAPARAMETERS "alias audit before loglevel name noop notify require subscribe tag"

const struct puppet_native *pp_find_native(const struct pp_compiler *c, const char *type) {
    for (const struct puppet_native *native = c->request->natives; native->name; native++)
        if (strcmp(native->name, type) == 0)
            return native;
    return NULL;
}

const char *pp_label(struct pp_compiler *c, const char *type, const char *title) {
    char *label = arena_printf(c->arena, "%s[%s]", type, title);
    size_t len = strcmp(type, "class") == 0 ? strlen(label) : strlen(type);
    for (size_t i = 0; i < len; i++)
        if (i == 0 || label[i - 1] == ':' || label[i - 1] == '[')
            label[i] = (char)toupper((unsigned char)label[i]);
    return label;
}

/* A file is the same however its path is spelt. */
static struct value *key_of(struct pp_compiler *c, const char *type, const char *title) {
    bool is_path = title[0] == '/' && strcmp(type, "file") == 0;
    return value_printf(c->arena, "%s[%s", type, is_path ? tree_normalize(c->arena, title) : title);
}

struct pp_resource *pp_find_resource(struct pp_compiler *c, const char *type, const char *title) {
    const struct value *found = value_find(c->by_reference, key_of(c, type, title));
    return found ? found->object.data : NULL;
}

static void claim(struct pp_compiler *c, struct pp_resource *resource, const char *name) {
    const struct pp_resource *holder = pp_find_resource(c, resource->type, name);
    if (holder && holder != resource)
        pp_abort(c, "%s is already declared at %s:%u", pp_label(c, resource->type, name),
                 holder->declared_at->file, holder->declared_at->line);
    value_put(c->by_reference, key_of(c, resource->type, name),
              value_object(c->arena, NULL, resource));
}

/* A tag such as a::b also gives a and b. */
void pp_add_tags(struct pp_compiler *c, struct pp_resource *resource, struct value *tags) {
    const struct value *all = pp_flatten(c, tags);
    for (size_t i = 0; i < all->list.len; i++) {
        struct str tag = str_of(pp_plain_name(c, pp_text(c, all->list.items[i]))), rest = tag, part;
        while (str_next_field(&rest, ':', &part))
            if (part.len)
                value_put(resource->tags, value_str(c->arena, part), c->undef);
        if (tag.len)
            value_put(resource->tags, value_str(c->arena, tag), c->undef);
    }
}

bool pp_has_word(const char *words, struct str word) {
    for (struct str rest = str_of(words), each; str_next_field(&rest, ' ', &each);)
        if (str_equal(each, word))
            return true;
    return false;
}

bool puppet_takes(const struct puppet_native *native, struct str parameter) {
    return pp_has_word(METAPARAMETERS, parameter) ||
           (native && pp_has_word(native->parameters, parameter));
}

static bool takes(const struct pp_compiler *c, const struct pp_resource *resource,
                  struct str name) {
    const struct pp_node *own = resource->definition ? resource->definition->node->parts[0] : NULL;
    const struct puppet_native *native = own ? NULL : pp_find_native(c, resource->type);
    for (size_t i = 0; own && i < own->len; i++)
        if (str_equal(own->parts[i]->text, name))
            return true;
    return puppet_takes(native, name);
}

void pp_set_parameter(struct pp_compiler *c, struct pp_resource *resource, struct value *name,
                      struct value *value) {
    const struct puppet_native *native = pp_find_native(c, resource->type);
    if (!takes(c, resource, pp_text(c, name)))
        pp_abort(c, "%s has no parameter '%s'%s", pp_label(c, resource->type, resource->title),
                 pp_text(c, name).data, native ? " that is supported" : "");
    value_put(resource->parameters, name, value);
    if (pp_is_undef(value))
        return;
    if (value_is_text(name, "tag"))
        pp_add_tags(c, resource, value);
    if (value_is_text(name, "alias") ||
        (native && native->namevar && value_is_text(name, native->namevar))) {
        const struct value *names = pp_flatten(c, value);
        for (size_t i = 0; i < names->list.len; i++)
            claim(c, resource, pp_text(c, names->list.items[i]).data);
    }
}

static struct pp_resource *add_resource(struct pp_compiler *c, const char *type,
                                        const char *title) {
    struct pp_resource *resource = arena_alloc(c->arena, sizeof *resource);
    if (c->resource_count == PUPPET_MAX_RESOURCES)
        pp_abort(c, "the catalog has more than %d resources", PUPPET_MAX_RESOURCES);
    *resource = (struct pp_resource){type,
                                     title,
                                     c->at,
                                     .parameters = value_map(c->arena),
                                     .tags = value_map(c->arena),
                                     .containers = value_list(c->arena),
                                     .declarer = c->scope,
                                     .index = c->resource_count};
    claim(c, resource, title);
    c->resources =
        arena_grow(c->arena, c->resources, c->resource_count, &c->resource_cap, sizeof(void *));
    pp_add_tags(c, resource, value_text(c->arena, type));
    if (!title[strspn(title, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:.-")])
        pp_add_tags(c, resource, value_text(c->arena, title));
    return c->resources[c->resource_count++] = resource;
}

struct pp_resource *pp_declare_main(struct pp_compiler *c) {
    return add_resource(c, "class", "main");
}

struct pp_scope *pp_scope_of(struct pp_compiler *c, struct pp_resource *resource,
                             struct pp_scope *parent, const char *module) {
    struct pp_scope *scope = arena_alloc(c->arena, sizeof *scope);
    *scope = (struct pp_scope){.variables = value_map(c->arena),
                               .parent = parent,
                               .declarer = parent ? resource->declarer->owner : NULL,
                               .owner = scope,
                               .node = parent ? parent->node : scope,
                               .resource = resource,
                               .defaults = value_map(c->arena),
                               .module = module};
    return scope;
}

static void look_up_parameters(struct pp_compiler *c, struct pp_resource *class) {
    const struct pp_node *parameters = class->definition->node->parts[0];
    for (size_t i = 0; i < parameters->len; i++) {
        const char *name = parameters->parts[i]->text.data;
        struct value *found =
            pp_is_undef(value_get(class->parameters, name))
                ? pp_lookup(c, str_of(arena_printf(c->arena, "%s::%s", class->title, name)), NULL)
                : NULL;
        if (found)
            value_set(class->parameters, name, found);
    }
}

static void evaluate(struct pp_compiler *c, struct pp_resource *resource, struct pp_scope *base) {
    const struct pp_definition *definition = resource->definition;
    const struct pp_node *outer = c->at;
    struct pp_scope *scope =
        pp_scope_of(c, resource, base ?: resource->declarer->node, definition->module);
    struct value *title = value_text(c->arena, resource->title),
                 *name = value_get(resource->parameters, "name");
    scope->declarer = base ?: scope->declarer;
    resource->scope = scope;
    for (size_t i = 0; i < resource->parameters->map.len; i++) {
        struct value_entry given = resource->parameters->map.entries[i];
        if (pp_has_word(METAPARAMETERS, pp_text(c, given.key)))
            value_put(scope->variables, given.key, given.value);
    }
    value_set(scope->variables, "title", title);
    value_set(scope->variables, "name", pp_is_undef(name) ? title : name);
    value_set_text(scope->variables, "module_name", definition->module);
    value_set_text(scope->variables, "caller_module_name", resource->declarer->module);
    c->at = resource->declared_at;
    pp_bind_named(c, scope, definition->node->parts[0], resource->parameters,
                  pp_label(c, resource->type, resource->title));
    pp_eval_body(c, scope, definition->node->parts[2]);
    c->at = outer;
}

static struct pp_scope *base_of(struct pp_compiler *c, const struct pp_resource *class) {
    const struct pp_node *name = class->definition->node->parts[1];
    const struct pp_resource *base = name ? pp_include(c, pp_plain_name(c, name->text)) : NULL;
    if (base && !base->scope)
        pp_abort(c, "the class %s inherits from itself", class->title);
    return base ? base->scope : NULL;
}

static const struct pp_definition *definition_of(struct pp_compiler *c, const char *type,
                                                 const char *title) {
    bool is_class = strcmp(type, "class") == 0;
    const struct pp_definition *found = pp_find_definition(c, PP_CLASS, is_class ? title : type);
    if (found && (found->node->kind == PP_CLASS) == is_class)
        return found;
    if (!is_class && pp_has_ruby(c, "type", type))
        pp_abort(c, "the resource type %s is written in Ruby, which is not supported", type);
    pp_abort(c,
             is_class ? "there is no class %s"
                      : "the resource type %s is not defined, or not supported",
             is_class ? title : type);
}

/* The nearest default wins, and whatever was given wins over all, even undef. */
static void add_defaults(struct pp_compiler *c, struct pp_resource *resource) {
    for (const struct pp_scope *scope = c->scope->owner; scope; scope = scope->declarer) {
        const struct value *defaults = value_get(scope->defaults, resource->type);
        for (size_t i = 0; defaults && i < defaults->map.len; i++) {
            struct value_entry entry = defaults->map.entries[i];
            if (value_find(resource->parameters, entry.key))
                continue;
            pp_set_parameter(c, resource, entry.key, entry.value);
            resource->defaulted = resource->defaulted ?: value_map(c->arena);
            value_put(resource->defaulted, entry.key, entry.value);
        }
    }
}

/* A class is held only by those that `contain` it. */
struct pp_resource *pp_declare(struct pp_compiler *c, const char *type, const char *title,
                               const struct value *attributes, bool is_virtual) {
    bool is_class = strcmp(type, "class") == 0;
    title = is_class ? pp_plain_name(c, str_of(title)) : title;
    const struct pp_definition *definition =
        !is_class && pp_find_native(c, type) ? NULL : definition_of(c, type, title);
    if (is_class && is_virtual)
        pp_abort(c, "a class cannot be virtual");
    struct pp_resource *resource = add_resource(c, type, title);
    resource->definition = definition;
    resource->is_virtual = is_virtual;
    merge_shallow(resource->tags, c->scope->resource->tags);
    for (size_t i = 0; attributes && i < attributes->map.len; i++)
        pp_set_parameter(c, resource, attributes->map.entries[i].key,
                         attributes->map.entries[i].value);
    if (is_class) {
        struct pp_scope *base = base_of(c, resource);
        look_up_parameters(c, resource);
        evaluate(c, resource, base);
        return resource;
    }
    add_defaults(c, resource);
    value_append(resource->containers, value_int(c->arena, (int64_t)c->scope->resource->index));
    return resource;
}

struct pp_resource *pp_include(struct pp_compiler *c, const char *name) {
    return pp_find_resource(c, "class", name) ?: pp_declare(c, "class", name, NULL, false);
}

bool pp_expand_defined(struct pp_compiler *c) {
    bool any = false;
    for (size_t i = 0, count = c->resource_count; i < count; i++) {
        struct pp_resource *resource = c->resources[i];
        if (resource->definition && !resource->scope && !resource->is_virtual) {
            evaluate(c, resource, NULL);
            any = true;
        }
    }
    return any;
}

static void put_once(struct pp_compiler *c, struct value *map, struct value *name,
                     struct value *value) {
    if (value_find(map, name))
        pp_abort(c, "the attribute '%s' is given twice", pp_text(c, name).data);
    value_put(map, name, value);
}

struct value *pp_eval_attributes(struct pp_compiler *c, const struct pp_node *list,
                                 struct value *additions) {
    struct value *map = value_map(c->arena);
    for (size_t i = 0; i < list->len; i++) {
        const struct pp_node *attribute = list->parts[i];
        struct value *value = pp_eval(c, attribute->parts[0]);
        bool is_splat = str_is(attribute->text, "*");
        if (attribute->kind == PP_ADDITION && !additions)
            pp_abort(c, "+> works only in an override");
        if (is_splat && value->type != VALUE_MAP)
            pp_abort(c, "* takes a Hash, and this is %s", pp_describe(value));
        for (size_t j = 0; is_splat && j < value->map.len; j++)
            put_once(c, map, value->map.entries[j].key, value->map.entries[j].value);
        if (!is_splat)
            put_once(c, attribute->kind == PP_ADDITION ? additions : map,
                     value_str(c->arena, attribute->text), value);
    }
    return map;
}

static const char *type_of(struct pp_compiler *c, const struct pp_node *node) {
    const struct value *value = pp_eval(c, node);
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    if (value->type != VALUE_STR && (!type || !type->resource_type || type->title))
        pp_abort(c, "there is %s where a resource type is needed", pp_describe(value));
    return type ? type->resource_type : pp_plain_name(c, value->str);
}

/* The body with the title `default` is for all the others, wherever it stands. */
struct value *pp_eval_resource(struct pp_compiler *c, const struct pp_node *node) {
    const char *type = type_of(c, node->parts[0]);
    struct value *shared = value_map(c->arena), *references = value_list(c->arena);
    struct value_entry *bodies = arena_array(c->arena, node->len / 2, sizeof *bodies);
    if (node->form == PP_EXPORTED)
        pp_abort(c, "exported resources, such as this @@%s, are not supported", type);
    for (size_t i = 0; i < node->len / 2; i++) {
        bodies[i].key = pp_flatten(c, pp_eval(c, node->parts[1 + 2 * i]));
        bodies[i].value = pp_eval_attributes(c, node->parts[2 + 2 * i], NULL);
        for (size_t j = 0; j < bodies[i].key->list.len; j++)
            shared = pp_is_default(bodies[i].key->list.items[j]) ? bodies[i].value : shared;
    }
    for (size_t i = 0; i < node->len / 2; i++) {
        const struct value *attributes = pp_operate(c, PP_OP_PLUS, shared, bodies[i].value);
        c->at = node->parts[1 + 2 * i];
        for (size_t j = 0; j < bodies[i].key->list.len; j++) {
            const struct value *title = bodies[i].key->list.items[j];
            if (pp_is_default(title))
                continue;
            if (title->type != VALUE_STR || !title->str.len ||
                memchr(title->str.data, 0, title->str.len))
                pp_abort(c, "a title must be a String that is not empty, and this is %s",
                         pp_describe(title));
            pp_declare(c, type, title->str.data, attributes, node->form == PP_VIRTUAL);
            value_append(references, pp_reference(c, type, title->str.data));
        }
    }
    return references;
}

struct value *pp_eval_defaults(struct pp_compiler *c, const struct pp_node *node) {
    const char *type = type_of(c, node->parts[0]);
    const struct value *given = pp_eval_attributes(c, node->parts[1], NULL);
    struct value *all = c->scope->owner->defaults;
    if (!value_get(all, type))
        value_set(all, type, value_map(c->arena));
    for (size_t i = 0; i < given->map.len; i++)
        put_once(c, value_get(all, type), given->map.entries[i].key, given->map.entries[i].value);
    return c->undef;
}

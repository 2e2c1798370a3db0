/* The functions that declare, find and relate resources, and those that report. */
#include "render/puppet/compiler.h"

static const char *class_name(struct pp_compiler *c, const struct value *value) {
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    if (value->type != VALUE_STR &&
        (!type || !type->title || strcmp(type->resource_type, "class") != 0))
        pp_abort(c, "there is %s where a class's name is needed", pp_describe(value));
    return type ? type->title : pp_plain_name(c, value->str);
}

/* Also `contain` and `require`. */
static struct value *include(struct pp_compiler *c, const struct pp_call *call) {
    struct value *classes = pp_flat_arguments(c, call, 0);
    const struct pp_resource *here = c->scope->resource;
    for (size_t i = 0; i < classes->list.len; i++) {
        const struct pp_resource *class = pp_include(c, class_name(c, classes->list.items[i]));
        classes->list.items[i] = pp_reference(c, "class", class->title);
        if (strcmp(call->name, "contain") == 0 && class != here)
            value_append(class->containers, value_int(c->arena, (int64_t)here->index));
    }
    if (strcmp(call->name, "require") == 0)
        pp_relate(c, classes, pp_reference(c, here->type, here->title), false);
    return classes;
}

static struct value *realize(struct pp_compiler *c, const struct pp_call *call) {
    pp_realize(c, pp_flat_arguments(c, call, 0));
    return NULL;
}

static struct value *tag(struct pp_compiler *c, const struct pp_call *call) {
    pp_add_tags(c, c->scope->resource, pp_flat_arguments(c, call, 0));
    return NULL;
}

static struct value *tagged(struct pp_compiler *c, const struct pp_call *call) {
    bool all = true;
    for (size_t i = 0; i < call->len; i++)
        all &= value_get(c->scope->resource->tags, pp_plain_name(c, call->args[i]->str)) != NULL;
    return value_bool(c->arena, all);
}

static bool is_defined(struct pp_compiler *c, const struct value *value) {
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    if (type && type->title)
        return pp_find_resource(c, type->resource_type, type->title);
    if (value->type != VALUE_STR && !type)
        pp_abort(c, "defined takes names, types and references, and this is %s",
                 pp_describe(value));
    struct str text = pp_text(c, value);
    if (str_starts_with(text, STR("$")))
        return pp_variable(c, str_slice(text, 1, text.len));
    const char *name = pp_plain_name(c, text);
    return pp_find_native(c, name) || pp_find_definition(c, PP_CLASS, name);
}

static struct value *defined(struct pp_compiler *c, const struct pp_call *call) {
    bool any = false;
    for (size_t i = 0; i < call->len; i++)
        any |= is_defined(c, call->args[i]);
    return value_bool(c->arena, any);
}

static struct value *create_resources(struct pp_compiler *c, const struct pp_call *call) {
    struct str type = call->args[0]->str;
    size_t is_virtual = str_starts_with(type, STR("@"));
    if (str_starts_with(type, STR("@@")))
        pp_abort(c, "exported resources, such as these %s, are not supported", type.data);
    for (size_t i = 0; i < call->args[1]->map.len; i++) {
        struct value_entry entry = call->args[1]->map.entries[i];
        struct value *attributes = call->len > 2 ? call->args[2] : value_map(c->arena);
        if (!pp_is_undef(entry.value))
            attributes = pp_operate(c, PP_OP_PLUS, attributes, entry.value);
        pp_declare(c, pp_plain_name(c, str_slice(type, is_virtual, type.len)),
                   pp_text(c, entry.key).data, attributes, is_virtual);
    }
    return NULL;
}

/* Declares it, unless it has been with at least those attributes. */
static void ensure(struct pp_compiler *c, const char *type, const struct value *title,
                   const struct value *attributes) {
    const struct pp_resource *known = pp_find_resource(c, type, pp_text(c, title).data);
    for (size_t i = 0; known && i < attributes->map.len; i++) {
        struct value_entry wanted = attributes->map.entries[i];
        const struct value *own = value_find(known->parameters, wanted.key) ?: c->undef;
        bool are_installed = strcmp(type, "package") == 0 && value_is_text(wanted.key, "ensure") &&
                             value_is_text(own, "present") &&
                             value_is_text(wanted.value, "installed");
        known = are_installed || pp_equal(c, own, wanted.value) ? known : NULL;
    }
    if (!known)
        pp_declare(c, type, pp_text(c, title).data, attributes, false);
}

/* `titles` may be a hash, with more attributes for each. */
static void ensure_all(struct pp_compiler *c, const char *type, struct value *titles,
                       struct value *attributes) {
    const struct value *all = pp_flatten(c, titles);
    for (size_t i = 0; titles->type != VALUE_MAP && i < all->list.len; i++)
        ensure(c, type, all->list.items[i], attributes);
    for (size_t i = 0; titles->type == VALUE_MAP && i < titles->map.len; i++) {
        struct value_entry entry = titles->map.entries[i];
        ensure(c, type, entry.key,
               pp_is_undef(entry.value) ? attributes
                                        : pp_operate(c, PP_OP_PLUS, attributes, entry.value));
    }
}

static struct value *ensure_resource(struct pp_compiler *c, const struct pp_call *call) {
    ensure_all(c, pp_plain_name(c, call->args[0]->str), call->args[1],
               call->len > 2 ? call->args[2] : value_map(c->arena));
    return NULL;
}

static struct value *ensure_packages(struct pp_compiler *c, const struct pp_call *call) {
    struct value *attributes = value_map(c->arena);
    if (call->len > 1)
        attributes = pp_operate(c, PP_OP_PLUS, attributes, call->args[1]);
    if (!value_get(attributes, "ensure") ||
        value_is_text(value_get(attributes, "ensure"), "present"))
        value_set_text(attributes, "ensure", "installed");
    ensure_all(c, "package", call->args[0], attributes);
    return NULL;
}

static struct value *assert_private(struct pp_compiler *c, const struct pp_call *call) {
    const struct pp_resource *here = c->scope->resource;
    if (strcmp(here->declarer->module, c->scope->module) != 0)
        pp_abort(c, "%s is private to its module. %s", pp_label(c, here->type, here->title),
                 call->len ? call->args[0]->str.data : "");
    return NULL;
}

static struct value *deprecation(struct pp_compiler *c, const struct pp_call *call) {
    pp_log(c, "warning", call->args[1]->str.data);
    return NULL;
}

/* Also `fail`. */
static struct value *report(struct pp_compiler *c, const struct pp_call *call) {
    size_t mark = c->text.len;
    for (size_t i = 0; i < call->len; i++) {
        buf_add_text(&c->text, i ? " " : "");
        pp_add_text(c, call->args[i], false);
    }
    const char *text = pp_take_text(c, mark)->str.data;
    if (strcmp(call->name, "fail") == 0)
        pp_abort(c, "%s", text);
    pp_log(c, call->name, text);
    return NULL;
}

const struct pp_function pp_catalog_functions[] = {
    {"alert", report, "?.*"},
    {"assert_private", assert_private, "?s"},
    {"contain", include, ".*"},
    {"create_resources", create_resources, "sh?h"},
    {"crit", report, "?.*"},
    {"debug", report, "?.*"},
    {"defined", defined, ".*"},
    {"deprecation", deprecation, "ss?."},
    {"emerg", report, "?.*"},
    {"ensure_packages", ensure_packages, ".?h"},
    {"ensure_resource", ensure_resource, "s.?h"},
    {"ensure_resources", ensure_resource, "sh?h"},
    {"err", report, "?.*"},
    {"fail", report, "?.*"},
    {"include", include, ".*"},
    {"info", report, "?.*"},
    {"notice", report, "?.*"},
    {"realize", realize, ".*"},
    {"require", include, ".*"},
    {"tag", tag, ".*"},
    {"tagged", tagged, "s*"},
    {"warning", report, "?.*"},
    {0},
};

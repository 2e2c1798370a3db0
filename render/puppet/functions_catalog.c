/* The functions that declare, find and relate resources, and those that report. */
#include "render/puppet/compiler.h"

static struct value *flat_arguments(struct pp_compiler *c, const struct pp_call *call,
                                    size_t first) {
    return pp_flatten(c,
                      &(struct value){VALUE_LIST, .list = {call->args + first, call->len - first}});
}

static const char *class_name(struct pp_compiler *c, const struct value *value) {
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    if (value->type != VALUE_STR &&
        (!type || !type->title || strcmp(type->resource_type, "class") != 0))
        pp_abort(c, "there is %s where a class's name is needed", pp_describe(value));
    return type ? type->title : pp_plain_name(c, value->str);
}

/* Also `contain` and `require`. */
static struct value *include(struct pp_compiler *c, const struct pp_call *call) {
    struct value *classes = flat_arguments(c, call, 0);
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
    pp_realize(c, flat_arguments(c, call, 0));
    return NULL;
}

static struct value *tag(struct pp_compiler *c, const struct pp_call *call) {
    pp_add_tags(c, c->scope->resource, flat_arguments(c, call, 0));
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
    {"contain", include, ".*"},
    {"create_resources", create_resources, "sh?h"},
    {"debug", report, "?.*"},
    {"defined", defined, ".*"},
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

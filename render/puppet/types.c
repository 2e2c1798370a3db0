/* Data types, and the types and references of resources. */
#include "render/puppet/compiler.h"

#include "base/utf8.h"

#include <strings.h>
#include <sys/param.h>

/* `all` is the list of the type's parameters. */
typedef bool type_test(struct pp_compiler *c, const struct value *all, const struct value *value);

struct pp_type_def {
    const char *name;
    unsigned plain; /* A bit for each value_type that an instance may have, or 0 for any. */
    type_test *test;
};

#define ONLY(type) (1U << (type))
#define NUMBERS (ONLY(VALUE_INT) | ONLY(VALUE_FLOAT))
#define SCALARS (NUMBERS | ONLY(VALUE_BOOL) | ONLY(VALUE_STR))
#define COLLECTIONS (ONLY(VALUE_LIST) | ONLY(VALUE_MAP))

static const struct value *nth(const struct value *all, size_t index) {
    return index < all->list.len && !pp_is_default(all->list.items[index]) ? all->list.items[index]
                                                                           : NULL;
}

static bool is_within(struct pp_compiler *c, const struct value *all, size_t first,
                      const struct value *number) {
    return (!nth(all, first) || pp_compare(c, number, nth(all, first)) >= 0) &&
           (!nth(all, first + 1) || pp_compare(c, number, nth(all, first + 1)) <= 0);
}

static bool size_is_within(struct pp_compiler *c, const struct value *all, size_t first,
                           size_t size) {
    struct value number = {VALUE_INT, .integer = (int64_t)size};
    if (pp_object(nth(all, first), &pp_type_kind))
        return pp_is_instance(c, nth(all, first), &number);
    return is_within(c, all, first, &number);
}

/* Where a type is wanted, a string stands for itself. */
static bool fits(struct pp_compiler *c, const struct value *type, const struct value *value) {
    if (value_is(type, VALUE_STR))
        return value_equal(type, value);
    return !type || pp_is_instance(c, type, value);
}

static bool test_number(struct pp_compiler *c, const struct value *all, const struct value *value) {
    return is_within(c, all, 0, value);
}

static bool test_string(struct pp_compiler *c, const struct value *all, const struct value *value) {
    size_t length = 0;
    for (struct str rest = value->str; all->list.len && rest.len; length++)
        utf8_next(&rest);
    return size_is_within(c, all, 0, length);
}

static bool test_boolean(struct pp_compiler *c UNUSED, const struct value *all,
                         const struct value *value) {
    return !nth(all, 0) || value_equal(nth(all, 0), value);
}

static bool test_optional(struct pp_compiler *c, const struct value *all,
                          const struct value *value) {
    return pp_is_undef(value) || fits(c, nth(all, 0), value);
}

static bool test_not_undef(struct pp_compiler *c, const struct value *all,
                           const struct value *value) {
    return !pp_is_undef(value) && fits(c, nth(all, 0), value);
}

static bool test_variant(struct pp_compiler *c, const struct value *all,
                         const struct value *value) {
    for (size_t i = 0; i < all->list.len; i++)
        if (fits(c, all->list.items[i], value))
            return true;
    return false;
}

/* A last parameter of true makes it blind to case. */
static bool test_enum(struct pp_compiler *c, const struct value *all, const struct value *value) {
    const struct value *last = all->list.len ? all->list.items[all->list.len - 1] : NULL;
    bool any_case = value_is(last, VALUE_BOOL) && last->boolean;
    for (size_t i = 0; i < all->list.len; i++)
        if (any_case ? pp_equal(c, all->list.items[i], value)
                     : value_equal(all->list.items[i], value))
            return true;
    return !last;
}

static bool test_pattern(struct pp_compiler *c, const struct value *all,
                         const struct value *value) {
    for (size_t i = 0; i < all->list.len; i++) {
        const struct value *option = all->list.items[i];
        const struct pp_regex *regex = pp_object(
            option->type == VALUE_STR ? pp_regex_new(c, option->str) : option, &pp_regex_kind);
        if (regex ? pp_regex_match(c, regex, value->str) != NULL : pp_is_instance(c, option, value))
            return true;
    }
    return !all->list.len;
}

static bool test_array(struct pp_compiler *c, const struct value *all, const struct value *value) {
    bool is_sized_only = value_is(nth(all, 0), VALUE_INT);
    for (size_t i = 0; !is_sized_only && i < value->list.len; i++)
        if (!fits(c, nth(all, 0), value->list.items[i]))
            return false;
    return size_is_within(c, all, !is_sized_only, value->list.len);
}

static bool test_hash(struct pp_compiler *c, const struct value *all, const struct value *value) {
    bool is_sized_only = value_is(nth(all, 0), VALUE_INT);
    for (size_t i = 0; !is_sized_only && i < value->map.len; i++)
        if (!fits(c, nth(all, 0), value->map.entries[i].key) ||
            !fits(c, nth(all, 1), value->map.entries[i].value))
            return false;
    return size_is_within(c, all, is_sized_only ? 0 : 2, value->map.len);
}

static bool test_collection(struct pp_compiler *c, const struct value *all,
                            const struct value *value) {
    return size_is_within(c, all, 0, value->type == VALUE_MAP ? value->map.len : value->list.len);
}

/* The last type is for all the items that remain. */
static bool test_tuple(struct pp_compiler *c, const struct value *all, const struct value *value) {
    size_t types = 0;
    while (pp_object(nth(all, types), &pp_type_kind))
        types++;
    for (size_t i = 0; types && i < value->list.len; i++)
        if (!fits(c, nth(all, MIN(i, types - 1)), value->list.items[i]))
            return false;
    return types < all->list.len ? size_is_within(c, all, types, value->list.len)
                                 : !types || value->list.len == types;
}

/* A key may be absent if it is written Optional['key'], or if it is plain and its type takes undef.
 */
static bool test_struct(struct pp_compiler *c, const struct value *all, const struct value *value) {
    const struct value *fields = nth(all, 0);
    size_t present = 0;
    for (size_t i = 0; value_is(fields, VALUE_MAP) && i < fields->map.len; i++) {
        struct value_entry field = fields->map.entries[i];
        const struct pp_type *wrapper = pp_object(field.key, &pp_type_kind);
        const struct value *key = wrapper ? nth(wrapper->parameters, 0) : field.key;
        const struct value *given = key ? value_find(value, key) : NULL;
        present += given != NULL;
        if (!fits(c, given || !wrapper ? field.value : field.key, given ?: c->undef))
            return false;
    }
    return present == value->map.len;
}

static bool test_data(struct pp_compiler *c, const struct value *all UNUSED,
                      const struct value *value) {
    const struct value *data = pp_type_named(c, STR("Data"));
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        if (!pp_is_instance(c, data, value->list.items[i]))
            return false;
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        if (value->map.entries[i].key->type != VALUE_STR ||
            !pp_is_instance(c, data, value->map.entries[i].value))
            return false;
    return value->type != VALUE_OBJECT;
}

static bool test_scalar(struct pp_compiler *c UNUSED, const struct value *all UNUSED,
                        const struct value *value) {
    return ONLY(value->type) & SCALARS || pp_object(value, &pp_regex_kind);
}

static bool test_regexp(struct pp_compiler *c UNUSED, const struct value *all UNUSED,
                        const struct value *value) {
    return pp_object(value, &pp_regex_kind);
}

static bool test_default(struct pp_compiler *c UNUSED, const struct value *all UNUSED,
                         const struct value *value) {
    return pp_is_default(value);
}

static bool test_sensitive(struct pp_compiler *c, const struct value *all,
                           const struct value *value) {
    return pp_object(value, &pp_sensitive_kind) && fits(c, nth(all, 0), value->object.data);
}

/* Type[File] takes references to files. Other parameters are not looked into. */
static bool test_type(struct pp_compiler *c UNUSED, const struct value *all,
                      const struct value *value) {
    const struct pp_type *type = pp_object(value, &pp_type_kind);
    const struct pp_type *wanted = pp_object(nth(all, 0), &pp_type_kind);
    if (!type || !wanted || !wanted->resource_type)
        return type;
    return type->resource_type && strcmp(type->resource_type, wanted->resource_type) == 0;
}

static bool test_never(struct pp_compiler *c UNUSED, const struct value *all UNUSED,
                       const struct value *value UNUSED) {
    return false;
}

static const struct pp_type_def defs[] = {
    {"Any", 0, NULL},
    {"Array", ONLY(VALUE_LIST), test_array},
    {"Boolean", ONLY(VALUE_BOOL), test_boolean},
    {"Collection", COLLECTIONS, test_collection},
    {"Data", 0, test_data},
    {"Default", 0, test_default},
    {"Enum", ONLY(VALUE_STR), test_enum},
    {"Float", ONLY(VALUE_FLOAT), test_number},
    {"Hash", ONLY(VALUE_MAP), test_hash},
    {"Integer", ONLY(VALUE_INT), test_number},
    {"Iterable", COLLECTIONS | ONLY(VALUE_STR) | ONLY(VALUE_INT), NULL},
    {"NotUndef", 0, test_not_undef},
    {"Numeric", NUMBERS, test_number},
    {"Optional", 0, test_optional},
    {"Pattern", ONLY(VALUE_STR), test_pattern},
    {"Regexp", 0, test_regexp},
    {"RichData", 0, NULL},
    {"Scalar", 0, test_scalar},
    {"ScalarData", SCALARS, NULL},
    {"Sensitive", 0, test_sensitive},
    {"String", ONLY(VALUE_STR), test_string},
    {"Struct", ONLY(VALUE_MAP), test_struct},
    {"Tuple", ONLY(VALUE_LIST), test_tuple},
    {"Type", 0, test_type},
    {"Undef", ONLY(VALUE_NULL), NULL},
    {"Variant", 0, test_variant},
    /* No value of these can be made here, but signatures may mention them. */
    {"Binary", 0, test_never},
    {"Callable", 0, test_never},
    {"CatalogEntry", 0, test_never},
    {"Deferred", 0, test_never},
    {"Resource", 0, test_never},
    {"SemVer", 0, test_never},
    {"SemVerRange", 0, test_never},
    {"Timespan", 0, test_never},
    {"Timestamp", 0, test_never},
    {"URI", 0, test_never},
};

static struct value *type_new(struct pp_compiler *c, struct pp_type type) {
    type.parameters = type.parameters ?: value_list(c->arena);
    return value_object(c->arena, &pp_type_kind,
                        memcpy(arena_alloc(c->arena, sizeof type), &type, sizeof type));
}

struct value *pp_reference(struct pp_compiler *c, const char *type, const char *title) {
    struct pp_type reference = {.parameters = value_list(c->arena), .resource_type = type};
    struct str label = str_of(pp_label(c, type, ""));
    reference.name = arena_str(c->arena, str_slice(label, 0, label.len - 2)).data;
    reference.title = title && strcmp(type, "class") == 0 ? pp_plain_name(c, str_of(title)) : title;
    if (title)
        value_append(reference.parameters, value_text(c->arena, reference.title));
    return type_new(c, reference);
}

static struct value *find_type(struct pp_compiler *c, const char *name) {
    for (size_t i = 0; i < COUNT_OF(defs); i++)
        if (strcasecmp(defs[i].name, name) == 0)
            return type_new(c, (struct pp_type){defs[i].name, .def = &defs[i]});
    struct pp_definition *alias = pp_find_definition(c, PP_ALIAS, name);
    return alias ? type_new(c, (struct pp_type){alias->node->text.data, .alias = alias})
                 : pp_reference(c, name, NULL);
}

struct value *pp_type_named(struct pp_compiler *c, struct str name) {
    struct value *type = value_find_str(c->types, name);
    if (!type) {
        type = find_type(c, pp_plain_name(c, name));
        value_put(c->types, value_str(c->arena, name), type);
    }
    return type;
}

static struct value *parameter_of(struct pp_compiler *c, const struct pp_type *reference,
                                  const struct value *name) {
    const struct pp_resource *resource =
        pp_find_resource(c, reference->resource_type, reference->title);
    if (!resource)
        pp_abort(c, "%s has not been declared yet",
                 pp_label(c, reference->resource_type, reference->title));
    return value_find(resource->parameters, name)
               ?: value_find(resource->scope ? resource->scope->variables : NULL, name) ?: c->undef;
}

static struct value *references(struct pp_compiler *c, const char *type, struct value *keys) {
    struct value *all = pp_flatten(c, keys);
    for (size_t i = 0; i < all->list.len; i++) {
        if (all->list.items[i]->type != VALUE_STR)
            pp_abort(c, "a title must be a String, and this is %s",
                     pp_describe(all->list.items[i]));
        all->list.items[i] = pp_reference(c, type, all->list.items[i]->str.data);
    }
    return keys->list.len == 1 && keys->list.items[0]->type == VALUE_STR ? all->list.items[0] : all;
}

struct value *pp_type_access(struct pp_compiler *c, const struct pp_type *type,
                             struct value *keys) {
    if (type->title)
        return parameter_of(c, type, keys->list.items[0]);
    if (type->resource_type)
        return references(c, type->resource_type, keys);
    if (!type->def || type->parameters->list.len)
        pp_abort(c, "%s takes no more parameters", type->name);
    if (strcmp(type->name, "Resource") != 0)
        return type_new(c,
                        (struct pp_type){type->name, type->def, .parameters = pp_flatten(c, keys)});
    const char *name = pp_plain_name(c, pp_text(c, keys->list.items[0]));
    struct value titles = *keys;
    titles.list.items++;
    return --titles.list.len ? references(c, name, &titles) : pp_reference(c, name, NULL);
}

static bool is_resource_type(struct pp_compiler *c, const char *name) {
    return strcmp(name, "class") == 0 || pp_find_native(c, name) ||
           pp_find_definition(c, PP_CLASS, name) || pp_has_ruby(c, "type", name);
}

bool pp_is_instance(struct pp_compiler *c, const struct value *type, const struct value *value) {
    const struct pp_type *own = pp_object(type, &pp_type_kind);
    if (!own)
        pp_abort(c, "there is %s where a type is needed", pp_describe(type));
    if (own->resource_type && !is_resource_type(c, own->resource_type))
        pp_abort(c, "there is no type %s", own->name);
    if (++c->depth > PUPPET_MAX_DEPTH)
        pp_abort(c, "the type %s leads back to itself, or the value nests too deeply", own->name);
    pp_spend(c, 1);
    if (own->alias && !own->alias->type)
        own->alias->type = pp_eval_in(c, c->top, own->alias->node->parts[0]);
    bool holds = own->alias && pp_is_instance(c, own->alias->type, value);
    if (own->def && (!own->def->plain || own->def->plain & ONLY(value->type)))
        holds = !own->def->test || own->def->test(c, own->parameters, value);
    c->depth--;
    return holds;
}

void pp_check_type(struct pp_compiler *c, const struct value *type, const struct value *value,
                   const char *what) {
    if (!pp_is_instance(c, type, value))
        pp_abort(c, "%s is %s, and does not match %s", what, pp_describe(value),
                 pp_text(c, type).data);
}

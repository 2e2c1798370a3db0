/* Filters for truth, numbers, lists and maps, and for writing them as JSON or YAML. */
#include "base/json.h"
#include "conf/yaml.h"
#include "render/playbook/reuse.h"

#include <math.h>
#include <strings.h>

enum {
    MAX_INDENT = 64,
    MEMORY_PER_SOURCE_BYTE = 16,
};

static struct value *run_bool(struct render *r, const struct call *c) {
    static const char *const truths[] = {"yes", "on", "1", "true"};
    if (c->self->type == VALUE_NULL)
        return c->self;
    if (jinja_is_number(c->self))
        return jinja_bool(jinja_need_real(r, c->self) == 1);
    const char *text = jinja_text(r, c->self).data;
    for (size_t i = 0; i < COUNT_OF(truths); i++)
        if (strcasecmp(text, truths[i]) == 0)
            return &jinja_true;
    return &jinja_false;
}

static struct value *run_ternary(struct render *r, const struct call *c) {
    if (c->self->type == VALUE_NULL && !jinja_is_absent(c->arg[2]))
        return c->arg[2];
    return c->arg[jinja_truth(r, c->self) ? 0 : 1];
}

static struct value *run_mandatory(struct render *r, const struct call *c) {
    if (jinja_is_undefined(c->self) && c->arg[0])
        jinja_fail(r, "%s", jinja_text(r, c->arg[0]).data);
    if (jinja_is_undefined(c->self))
        jinja_fail_undefined(r, c->self);
    return c->self;
}

static struct value *run_type_debug(struct render *r, const struct call *c) {
    static const char *const names[] = {"NoneType", "bool", "int",  "float",
                                        "str",      "list", "dict", "object"};
    return value_text(r->arena, jinja_is_undefined(c->self) ? "AnsibleUndefined"
                                : c->self->is_tuple         ? "tuple"
                                                            : names[c->self->type]);
}

static bool flag(struct render *r, const struct call *c, const char *name, bool fallback) {
    return playbook_keyword(c, name) ? jinja_truth(r, playbook_keyword(c, name)) : fallback;
}

static int indent_of(struct render *r, const struct value *given, int fallback) {
    int64_t indent = jinja_int_or(r, given, fallback);
    if (indent < 0 || indent > MAX_INDENT)
        jinja_fail(r, "the indent is from 0 to %d", MAX_INDENT);
    return (int)indent;
}

/* The variant says whether it is to be nice, here and for YAML. */
static struct value *run_to_json(struct render *r, const struct call *c) {
    struct value *separators = playbook_keyword(c, "separators");
    struct json_style style = {
        .multiline = c->variant || !jinja_is_absent(c->arg[0]),
        .indent = indent_of(r, c->arg[0], 4),
        .compact = separators && value_is_text(jinja_item(r, separators, jinja_int(r, 1)), ":"),
        .sort_keys = flag(r, c, "sort_keys", c->variant),
        .ensure_ascii = flag(r, c, "ensure_ascii", true),
    };
    jinja_check_output(r, jinja_need_data(r, c->self) * (size_t)(1 + style.indent / 4));
    size_t start = r->out.len;
    json_add(&r->out, c->self, &style);
    return jinja_take(r, start);
}

static struct value *run_to_yaml(struct render *r, const struct call *c) {
    const struct value *flow = playbook_keyword(c, "default_flow_style");
    struct yaml_style style = {
        .layout = jinja_truth(r, flow)                   ? YAML_LAYOUT_FLOW
                  : c->variant || !jinja_is_absent(flow) ? YAML_LAYOUT_BLOCK
                                                         : YAML_LAYOUT_MIXED,
        .sort_keys = flag(r, c, "sort_keys", true),
        .allow_unicode = true,
        .explicit_start = flag(r, c, "explicit_start", false),
        .explicit_end = flag(r, c, "explicit_end", false),
        .quote = *jinja_str_or(r, playbook_keyword(c, "default_style"), "").data,
        .indent = indent_of(r, c->arg[0], c->variant ? 4 : 2),
        .width = (int)fmin((double)jinja_int_or(r, playbook_keyword(c, "width"), 0), INT32_MAX),
    };
    jinja_check_output(r, jinja_need_data(r, c->self));
    size_t start = r->out.len;
    yaml_add(&r->out, c->self, &style);
    return jinja_take(r, start);
}

static struct value *run_from_json(struct render *r, const struct call *c) {
    return playbook_reuse(r, jinja_serializer_filters, "load_json", c->self, NULL);
}

/* The variant asks for every document. */
static struct value *run_from_yaml(struct render *r, const struct call *c) {
    if (jinja_is_blank(r, c->self) || c->self->type != VALUE_STR)
        return c->self;
    jinja_afford(r, c->self->str.len, MEMORY_PER_SOURCE_BYTE);
    struct value *all =
        playbook_checked(r, yaml_load_standard(r->arena, c->self->str, "the text", r->err));
    if (!c->variant && all->list.len > 1)
        jinja_fail(r, "the text has several documents, which from_yaml_all reads");
    return c->variant ? all : all->list.len ? all->list.items[0] : &jinja_none;
}

/* Salt's would open mappings too. */
static void flatten(struct render *r, struct value *flat, struct value *nested, int64_t levels,
                    bool skips_nulls, int depth) {
    const struct value *items = jinja_items(r, nested);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *item = items->list.items[i];
        jinja_visit(r, depth);
        if (depth < levels && item->type == VALUE_LIST)
            flatten(r, flat, item, levels, skips_nulls, depth + 1);
        else if (!skips_nulls || !(item->type == VALUE_NULL || value_is_text(item, "None") ||
                                   value_is_text(item, "null")))
            value_append(flat, item);
    }
}

static struct value *run_flatten(struct render *r, const struct call *c) {
    struct value *flat = jinja_list(r, 0);
    flatten(r, flat, c->self, jinja_int_or(r, c->arg[0], INT64_MAX),
            !c->arg[1] || jinja_truth(r, c->arg[1]), 0);
    return flat;
}

static struct value *run_unique(struct render *r, const struct call *c) {
    return playbook_reuse(r, jinja_set_filters, "unique", jinja_items(r, c->self),
                          playbook_or(c->arg[0], &jinja_false), c->arg[1], NULL);
}

static struct value *merge_lists(struct render *r, struct value *old, struct value *new,
                                 struct str rule) {
    if (str_is(rule, "replace") || str_is(rule, "keep"))
        return str_is(rule, "keep") ? old : new;
    struct value *kept = old;
    if (str_ends_with(rule, STR("_rp"))) {
        rule.len -= strlen("_rp");
        kept = jinja_list(r, 0);
        for (size_t i = 0; i < old->list.len; i++)
            if (jinja_find_item(r, new, old->list.items[i], 0) < 0)
                value_append(kept, old->list.items[i]);
    }
    if (!str_is(rule, "append") && !str_is(rule, "prepend"))
        jinja_fail(r, "list_merge is replace, keep, append, prepend, append_rp or prepend_rp");
    bool append = str_is(rule, "append");
    return jinja_arithmetic(r, OP_ADD, append ? kept : new, append ? new : kept);
}

static struct value *merge_maps(struct render *r, const struct call *c, struct value *old,
                                const struct value *new, int depth) {
    struct value *merged = value_map(r->arena);
    jinja_visit(r, depth);
    jinja_update(r, merged, old);
    for (size_t i = 0; i < new->map.len; i++) {
        struct value *key = new->map.entries[i].key, *value = new->map.entries[i].value;
        struct value *had = value_find(old, key);
        if (value_is(had, VALUE_MAP) && value->type == VALUE_MAP && flag(r, c, "recursive", false))
            value = merge_maps(r, c, had, value, depth + 1);
        else if (value_is(had, VALUE_LIST) && value->type == VALUE_LIST)
            value = merge_lists(r, had, value,
                                jinja_str_or(r, playbook_keyword(c, "list_merge"), "replace"));
        value_put(merged, key, value);
    }
    return merged;
}

static struct value *run_combine(struct render *r, const struct call *c) {
    struct value *terms = jinja_list_of(r, &c->self, 1), *merged = value_map(r->arena);
    jinja_extend(r, terms, jinja_list_of(r, c->rest.items, c->rest.len));
    terms = playbook_reuse(r, playbook_data_filters, "flatten", terms, jinja_int(r, 1), NULL);
    for (size_t i = 0; i < terms->list.len; i++)
        merged = merge_maps(r, c, merged, jinja_need_map(r, terms->list.items[i]), 0);
    return merged;
}

static struct value *run_dict2items(struct render *r, const struct call *c) {
    const struct value *map = jinja_need_map(r, c->self);
    struct value *items = jinja_list(r, map->map.len);
    for (size_t i = 0; i < map->map.len; i++) {
        struct value *item = value_map(r->arena);
        jinja_spend(r, WORK_PER_STEP);
        value_set(item, jinja_str_or(r, c->arg[0], "key").data, map->map.entries[i].key);
        value_set(item, jinja_str_or(r, c->arg[1], "value").data, map->map.entries[i].value);
        value_append(items, item);
    }
    return items;
}

static struct value *member(struct render *r, struct value *map, struct str key) {
    struct value *found = value_find_str(jinja_need_map(r, map), key);
    jinja_spend(r, WORK_PER_STEP);
    if (!found)
        jinja_fail(r, "an item lacks the key '%s'", key.data);
    return found;
}

static struct value *run_items2dict(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->self);
    struct value *map = value_map(r->arena);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *key = member(r, items->list.items[i], jinja_str_or(r, c->arg[0], "key"));
        value_put(map, jinja_need_key(r, key),
                  member(r, items->list.items[i], jinja_str_or(r, c->arg[1], "value")));
    }
    return map;
}

/* The items of a list, or the values of a map. */
static struct value *members_of(struct render *r, struct value *value) {
    return value->type == VALUE_MAP ? playbook_reuse(r, jinja_map_methods, "values", value, NULL)
                                    : jinja_items(r, value);
}

static struct value *run_rekey(struct render *r, const struct call *c) {
    const struct value *items = members_of(r, c->self);
    struct value *map = value_map(r->arena);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *key = member(r, items->list.items[i], jinja_need_str(r, c->arg[0]));
        if (value_find(map, jinja_need_key(r, key)) && !value_is_text(c->arg[1], "overwrite"))
            jinja_fail(r, "two items have the key '%s'", jinja_text(r, key).data);
        value_put(map, key, items->list.items[i]);
    }
    return map;
}

static struct value *run_subelements(struct render *r, const struct call *c) {
    const struct value *items = members_of(r, c->self);
    struct value *pairs = jinja_list(r, 0);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *inner = jinja_follow(r, items->list.items[i], c->arg[0]);
        if (jinja_is_undefined(inner) && jinja_truth(r, c->arg[1]))
            continue;
        if (inner->type != VALUE_LIST)
            jinja_wrong_type(r, inner, "a list");
        for (size_t j = 0; j < inner->list.len; j++)
            value_append(pairs, jinja_pair(r, items->list.items[i], inner->list.items[j]));
    }
    return pairs;
}

static struct value *run_extract(struct render *r, const struct call *c) {
    struct value *found = jinja_item(r, c->arg[0], c->self), *more = c->arg[1];
    if (!jinja_is_absent(more) && more->type != VALUE_LIST)
        return jinja_item(r, found, more);
    for (size_t i = 0; !jinja_is_absent(more) && i < more->list.len; i++)
        found = jinja_item(r, found, more->list.items[i]);
    return found;
}

static struct value *finite_result(struct render *r, double real) {
    if (!isfinite(real))
        jinja_fail(r, "the result is not a finite number");
    return value_float(r->arena, real);
}

static struct value *run_log(struct render *r, const struct call *c) {
    double x = jinja_need_real(r, c->self), base = c->arg[0] ? jinja_need_real(r, c->arg[0]) : M_E;
    return finite_result(r, base == 10 ? log10(x) : log(x) / log(base));
}

/* The variant asks for a root. */
static struct value *run_pow(struct render *r, const struct call *c) {
    double exponent = c->arg[0] ? jinja_need_real(r, c->arg[0]) : 2;
    return finite_result(r, pow(jinja_need_real(r, c->self), c->variant ? 1 / exponent : exponent));
}

const struct builtin playbook_data_filters[] = {
    {"bool", .run = run_bool},
    {"combine", run_combine, .variadic = true},
    {"dict2items", run_dict2items, .parameters = {"key_name", "value_name"}},
    {"extract", run_extract, {"container", "morekeys"}, .required = 1},
    {"flatten", run_flatten, .parameters = {"levels", "skip_nulls"}},
    {"from_json", .run = run_from_json},
    {"from_yaml", .run = run_from_yaml},
    {"from_yaml_all", run_from_yaml, .variant = true},
    {"items2dict", run_items2dict, .parameters = {"key_name", "value_name"}},
    {"log", run_log, .parameters = {"base"}},
    {"mandatory", run_mandatory, .parameters = {"msg"}},
    {"pow", run_pow, {"y"}, .required = 1},
    {"rekey_on_member", run_rekey, {"key", "duplicates"}, .required = 1},
    {"root", run_pow, {"base"}, .variant = true},
    {"subelements", run_subelements, {"subelements", "skip_missing"}, .required = 1},
    {"ternary", run_ternary, {"true_val", "false_val", "none_val"}, .required = 2},
    {"to_json", run_to_json, {"indent"}, .variadic = true},
    {"to_nice_json", run_to_json, {"indent"}, .variadic = true, .variant = true},
    {"to_nice_yaml", run_to_yaml, {"indent"}, .variadic = true, .variant = true},
    {"to_yaml", run_to_yaml, {"indent"}, .variadic = true},
    {"type_debug", .run = run_type_debug},
    {"unique", run_unique, .parameters = {"case_sensitive", "attribute"}},
    {0},
};

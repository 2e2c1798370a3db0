/* Salt's filters that classify values and reach into nested ones. */
#include "base/utf8.h"
#include "conf/yaml.h"
#include "render/jinja/interpreter.h"

#include <strings.h>

static struct value *run_to_bool(struct render *r, const struct call *c) {
    const struct value *value = c->self;
    if (value->type == VALUE_STR)
        return jinja_bool(!strcasecmp(value->str.data, "yes") ||
                          !strcasecmp(value->str.data, "true") || str_is(value->str, "1"));
    if (jinja_is_integer(value))
        return jinja_bool(jinja_need_int(r, value) > 0);
    return jinja_bool(jinja_is_iterable(value) && !value->is_tuple && value_truthy(value));
}

static bool is_collection(const struct value *value) {
    return value->type == VALUE_LIST || value->type == VALUE_MAP;
}

static struct value *run_is_iter(struct render *r, const struct call *c) {
    return jinja_bool(is_collection(c->self) || jinja_is_blank(r, c->self));
}

static struct value *run_sequence(struct render *r, const struct call *c) {
    return is_collection(c->self) ? c->self : jinja_list_of(r, &c->self, 1);
}

static struct value *run_skip(struct render *r, UNUSED const struct call *c) {
    return jinja_string(r, STR(""));
}

/* Takes a part of the path other than the last. */
static bool take_part(struct str *path, struct str delimiter, struct str *part) {
    ptrdiff_t end = delimiter.len ? str_find(*path, delimiter) : -1;
    if (end < 0)
        return false;
    *part = str_slice(*path, 0, (size_t)end);
    *path = str_slice(*path, (size_t)end + delimiter.len, path->len);
    return true;
}

/* A step that finds nothing is tried again as YAML, which makes "true" the boolean key. */
static struct value *step_into(struct render *r, const struct value *from, struct str part) {
    jinja_spend(r, 4 + part.len + (value_is(from, VALUE_LIST) ? from->list.len : 0));
    struct value *found = value_traverse(from, part, STR(""));
    return found || !part.len ? found : value_find(from, yaml_resolve(r->arena, part));
}

static struct value *run_traverse(struct render *r, const struct call *c) {
    struct value *found = c->self;
    jinja_is_blank(r, found);
    if (c->arg[0]->type == VALUE_LIST) {
        for (size_t i = 0; found && i < c->arg[0]->list.len; i++)
            found = step_into(r, found, jinja_text(r, c->arg[0]->list.items[i]));
    } else {
        struct str path = jinja_text(r, c->arg[0]), part,
                   delimiter = jinja_str_or(r, c->arg[2], ":");
        while (found && take_part(&path, delimiter, &part))
            found = step_into(r, found, part);
        found = found ? step_into(r, found, path) : NULL;
    }
    return found ? found : c->arg[1] ? c->arg[1] : &jinja_none;
}

static void flatten(struct render *r, struct value *flat, struct value *nested, int64_t levels,
                    bool keep_nulls, int depth) {
    const struct value *items = jinja_items(r, nested);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *item = items->list.items[i];
        jinja_visit(r, depth);
        if (depth < levels && is_collection(item))
            flatten(r, flat, item, levels, keep_nulls, depth + 1);
        else if (keep_nulls || !(item->type == VALUE_NULL || value_is_text(item, "None") ||
                                 value_is_text(item, "null")))
            value_append(flat, item);
    }
}

static struct value *run_flatten(struct render *r, const struct call *c) {
    struct value *flat = jinja_list(r, 0);
    flatten(r, flat, c->self, jinja_int_or(r, c->arg[0], INT64_MAX), jinja_truth(r, c->arg[1]), 0);
    return flat;
}

/* Returns the map that holds the last part of the path, making the maps on the way there. */
static struct value *make_parents(struct render *r, const struct call *c, struct value **last) {
    struct value *map = jinja_need_map(r, c->self);
    struct str path = jinja_need_str(r, c->arg[0]), delimiter = jinja_str_or(r, c->arg[2], ":");
    for (struct str part; take_part(&path, delimiter, &part);) {
        struct value *key = jinja_string(r, part);
        if (!value_is(value_find(map, key), VALUE_MAP))
            value_put(map, key, value_map(r->arena));
        map = value_find(map, key);
    }
    *last = jinja_string(r, path);
    return map;
}

enum change {
    CHANGE_SET,
    CHANGE_UPDATE,
    CHANGE_APPEND,
    CHANGE_EXTEND,
};

static struct value *run_change_key(struct render *r, const struct call *c) {
    struct value *key, *map = make_parents(r, c, &key), *held = value_find(map, key);
    if (c->variant == CHANGE_SET)
        held = c->arg[1];
    else if (jinja_is_absent(held))
        held = c->variant == CHANGE_UPDATE ? value_map(r->arena) : value_list(r->arena);
    value_put(map, key, held);
    if (c->variant >= CHANGE_APPEND && (held->type != VALUE_LIST || held->is_tuple))
        jinja_wrong_type(r, held, "a list under that key");
    if (c->variant == CHANGE_UPDATE)
        jinja_update(r, jinja_need_map(r, held), c->arg[1]);
    else if (c->variant == CHANGE_APPEND)
        value_append(held, c->arg[1]);
    else if (c->variant == CHANGE_EXTEND)
        jinja_extend(r, held, c->arg[1]);
    return c->self;
}

static struct value *run_exactly(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->self);
    int64_t count = 0;
    for (size_t i = 0; i < items->list.len; i++)
        count += jinja_truth(r, items->list.items[i]);
    return jinja_bool(count == jinja_int_or(r, c->arg[0], 1));
}

static struct value *run_substring_in_list(struct render *r, const struct call *c) {
    const struct value *items = jinja_items(r, c->arg[0]);
    for (size_t i = 0; i < items->list.len; i++)
        if (jinja_compare(r, OP_IN, c->self, items->list.items[i]))
            return &jinja_true;
    return &jinja_false;
}

static struct value *run_method_call(struct render *r, const struct call *c) {
    struct value *method = jinja_own_attribute(r, c->self, jinja_to_string(r, c->arg[0]));
    return method ? jinja_call(r, method, &c->rest) : &jinja_none;
}

/* These look at the machine, which only the host's functions may do. */
static struct value *run_on_host(struct render *r, const struct call *c) {
    static const char *const functions[] = {"cmd.which", "file.get_hash", "file.user_to_uid",
                                            "http.query", "file.find"};
    struct value *list = jinja_list_of(r, &c->self, 1);
    for (size_t i = 0; i < c->rest.len; i++)
        value_append(list, c->rest.items[i]);
    return jinja_call_host(r, functions[c->variant],
                           &(struct arguments){list->list.items, list->list.len, c->rest.keywords});
}

static struct value *ask_host(struct render *r, const char *function, struct value *path) {
    return jinja_call_host(r, function, &(struct arguments){&path, 1, NULL});
}

static struct value *run_is_empty(struct render *r, const struct call *c) {
    return jinja_bool(value_truthy(ask_host(r, "file.file_exists", c->self)) &&
                      !value_get_int(ask_host(r, "file.stats", c->self), "size", 0));
}

/* Text is UTF-8 without NUL. What is not a file is neither text nor binary. */
static struct value *run_is_text_file(struct render *r, const struct call *c) {
    if (!value_truthy(ask_host(r, "file.file_exists", c->self)))
        return jinja_bool(false);
    struct str content = jinja_need_str(r, ask_host(r, "file.read", c->self));
    bool is_text = strlen(content.data) == content.len && utf8_valid(content);
    return jinja_bool(is_text == c->variant);
}

#define CHANGE_KEY(name, change)                                                                   \
    { name, run_change_key, {"keys", "value", "delimiter", "ordered_dict"}, 2, .variant = (change) }

const struct builtin jinja_data_filters[] = {
    {"exactly_n_true", run_exactly, .parameters = {"amount"}},
    {"exactly_one_true", .run = run_exactly},
    {"flatten", run_flatten, .parameters = {"levels", "preserve_nulls"}},
    {"is_iter", .run = run_is_iter},
    {"is_list", .run = jinja_run_is_list},
    {"method_call", run_method_call, {"f_name"}, 1, .variadic = true},
    {"sequence", .run = run_sequence},
    {"skip", .run = run_skip},
    {"substring_in_list", run_substring_in_list, {"list_to_search"}, .required = 1},
    {"to_bool", .run = run_to_bool},
    {"traverse", run_traverse, {"key", "default", "delimiter"}, .required = 1},
    CHANGE_KEY("set_dict_key_value", CHANGE_SET),
    CHANGE_KEY("update_dict_key_value", CHANGE_UPDATE),
    CHANGE_KEY("append_dict_key_value", CHANGE_APPEND),
    CHANGE_KEY("extend_dict_key_value", CHANGE_EXTEND),
    {"which", run_on_host, .variadic = true, .variant = 0},
    {"file_hashsum", run_on_host, .variadic = true, .variant = 1},
    {"get_uid", run_on_host, .variadic = true, .variant = 2},
    {"http_query", run_on_host, .variadic = true, .variant = 3},
    {"list_files", run_on_host, .variant = 4},
    {"is_empty", .run = run_is_empty},
    {"is_text_file", run_is_text_file, .variant = true},
    {"is_bin_file", run_is_text_file, .variant = false},
    {0},
};

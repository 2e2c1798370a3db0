/* Hiera 5: the global, the environment's and a module's data, in that order of priority. */
#include "render/puppet/compiler.h"

#include "base/merge.h"
#include "base/tree_path.h"
#include "conf/yaml.h"

static struct value *interpolate(struct pp_compiler *c, struct value *value, bool may_look_up);

/* NULL if there is no such file. An empty one is an empty map. */
static struct value *load_map(struct pp_compiler *c, const char *path) {
    const char *key = arena_printf(c->arena, "data %s", path);
    struct str text;
    if (!value_get(c->loaded, key)) {
        bool found = pp_read_file(c, path, &text);
        const struct value *all =
            found ? yaml_load_standard(c->arena, text, path, c->err) : c->undef;
        if (!all)
            pp_abort_with_error(c);
        struct value *first = value_truthy(all) ? all->list.items[0] : c->undef;
        if (!pp_is_undef(first) && first->type != VALUE_MAP)
            pp_abort(c, "%s holds %s, and not a Hash", path, pp_describe(first));
        value_set(c->loaded, key, found && pp_is_undef(first) ? value_map(c->arena) : first);
    }
    return pp_is_undef(value_get(c->loaded, key)) ? NULL : value_get(c->loaded, key);
}

/* Takes one part of `a.b."c.d"`. */
static struct str next_segment(struct str *rest) {
    struct str segment = STR(""), dot;
    bool quoted = rest->len && (rest->data[0] == '"' || rest->data[0] == '\'');
    char closer = (char)(quoted ? rest->data[0] : '.');
    *rest = str_slice(*rest, quoted, rest->len);
    str_next_field(rest, closer, &segment);
    if (quoted)
        str_next_field(rest, '.', &dot);
    return segment;
}

struct value *pp_follow(struct pp_compiler *c, struct value *value, struct str path) {
    while (value && path.len) {
        struct str segment = next_segment(&path);
        int64_t index;
        if (value->type == VALUE_LIST && str_to_int(segment, &index))
            value = (uint64_t)index < value->list.len ? value->list.items[index] : NULL;
        else
            value =
                value == c->request->facts ? pp_fact(c, segment) : value_find_str(value, segment);
    }
    return value;
}

struct value *pp_dotted_variable(struct pp_compiler *c, struct str path) {
    struct value *root = pp_variable(c, next_segment(&path));
    return pp_follow(c, root, path);
}

/* The inside of one %{...}. */
static struct value *resolve(struct pp_compiler *c, struct str inside, bool may_look_up) {
    struct str argument = inside, function;
    if (!str_ends_with(inside, STR(")")) || !str_next_field(&argument, '(', &function) ||
        argument.len < 3)
        return (inside.len ? pp_dotted_variable(c, inside) : NULL) ?: c->undef;
    argument = str_slice(argument, 1, argument.len - 2);
    if (str_is(function, "literal"))
        return value_str(c->arena, argument);
    if (str_is(function, "scope"))
        return pp_dotted_variable(c, argument) ?: c->undef;
    if (!may_look_up ||
        !(str_is(function, "lookup") || str_is(function, "hiera") || str_is(function, "alias")))
        pp_abort(c, "%%{%.*s} cannot be used there in Hiera", STR_ARG(inside));
    return pp_lookup(c, argument, NULL) ?: value_text(c->arena, "");
}

static struct value *interpolate_text(struct pp_compiler *c, struct str text, bool may_look_up) {
    size_t mark = c->text.len;
    for (ptrdiff_t start; (start = str_find(text, STR("%{"))) >= 0;) {
        struct str rest = str_slice(text, (size_t)start + 2, text.len), inside;
        if (str_find(rest, STR("}")) < 0 || !str_next_field(&rest, '}', &inside))
            break;
        struct value *value = resolve(c, str_trim(inside), may_look_up);
        if (str_starts_with(inside, STR("alias(")) && c->text.len == mark && !start && !rest.len)
            return value;
        buf_add(&c->text, str_slice(text, 0, (size_t)start));
        pp_add_text(c, value, false);
        text = rest;
    }
    buf_add(&c->text, text);
    return pp_take_text(c, mark);
}

static struct value *interpolate(struct pp_compiler *c, struct value *value, bool may_look_up) {
    if (value->type != VALUE_LIST && value->type != VALUE_MAP)
        return value->type == VALUE_STR ? interpolate_text(c, value->str, may_look_up) : value;
    struct value *copy = value->type == VALUE_MAP ? value_map(c->arena) : value_list(c->arena);
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        value_append(copy, interpolate(c, value->list.items[i], may_look_up));
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++) {
        struct value *key = interpolate(c, value->map.entries[i].key, may_look_up);
        value_put(copy, key, interpolate(c, value->map.entries[i].value, may_look_up));
    }
    return copy;
}

struct level {
    const char *config;
    const struct value *own, *defaults;
    struct value *sources; /* A list of the data files' contents. */
};

static struct value *setting(const struct level *level, const char *name) {
    return value_get(level->own, name) ?: value_get(level->defaults, name);
}

static void add_source(struct pp_compiler *c, const struct level *level, const char *path) {
    const struct value *reader = setting(level, "lookup_key") ?: setting(level, "data_hash");
    struct value *data = load_map(c, path);
    if (data && reader && !value_is_text(reader, "yaml_data") &&
        !value_is_text(reader, "json_data"))
        pp_abort(c, "%s:%u: the backend %s is not supported", level->config, reader->line,
                 pp_text(c, reader).data);
    if (data)
        value_append(level->sources, data);
}

static size_t count_of(struct str text, const char *needle) {
    size_t count = 0;
    for (ptrdiff_t at; (at = str_find(text, str_of(needle))) >= 0; count++)
        text = str_slice(text, (size_t)at + 1, text.len);
    return count;
}

/* A node chooses its own facts, so one must not climb out of a folder, or widen a glob. NULL if it
 * would. */
static const char *fill_path(struct pp_compiler *c, struct str written) {
    static const char *const guarded[] = {"..", "*", "?", "["};
    struct str path = interpolate_text(c, written, false)->str;
    for (size_t i = 0; i < COUNT_OF(guarded); i++)
        if (count_of(path, guarded[i]) > count_of(written, guarded[i]))
            return NULL;
    return strlen(path.data) == path.len ? path.data : NULL;
}

static void add_pattern(struct pp_compiler *c, const struct level *level, struct str written,
                        bool is_glob) {
    const struct value *datadir = setting(level, "datadir");
    const char *folder = tree_join(c->arena, tree_dirname(c->arena, level->config),
                                   datadir ? pp_text(c, datadir).data : "data");
    const char *path = fill_path(c, str_of(tree_join(c->arena, folder, written.data)));
    const struct value *matches = path && is_glob ? pp_glob(c, path) : NULL;
    if (path && !is_glob)
        add_source(c, level, path);
    for (size_t i = 0; matches && i < matches->list.len; i++)
        add_source(c, level, matches->list.items[i]->str.data);
}

static void add_level(struct pp_compiler *c, const struct level *level) {
    static const char *const kinds[] = {"path", "paths", "glob", "globs"};
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct value *given = value_get(level->own, kinds[i]);
        const struct value *patterns = given ? pp_flatten(c, given) : NULL;
        for (size_t j = 0; patterns && j < patterns->list.len; j++)
            add_pattern(c, level, pp_text(c, patterns->list.items[j]), strstr(kinds[i], "glob"));
        has_any |= given != NULL;
    }
    if (!has_any)
        pp_abort(c, "%s:%u: only levels with a path or a glob are supported", level->config,
                 level->own->line);
}

static void add_layer(struct pp_compiler *c, const char *path, struct value *sources) {
    const struct value *config = path ? load_map(c, path) : NULL;
    const struct value *hierarchy = value_get(config, "hierarchy");
    struct value *usual = value_map(c->arena);
    value_set_text(usual, "path", "common.yaml");
    if (config && value_get_int(config, "version", 0) != 5)
        pp_abort(c, "%s is not of Hiera's version 5, the only one that is supported", path);
    if (config && !value_is(hierarchy, VALUE_LIST))
        add_level(c, &(struct level){path, usual, value_get(config, "defaults"), sources});
    for (size_t i = 0; value_is(hierarchy, VALUE_LIST) && i < hierarchy->list.len; i++)
        add_level(c, &(struct level){path, hierarchy->list.items[i], value_get(config, "defaults"),
                                     sources});
}

/* A list of maps, highest priority first. A level may name any variable, so none is kept. */
static struct value *sources_for(struct pp_compiler *c, struct str key) {
    struct value *sources = value_list(c->arena);
    ptrdiff_t colons = str_find(key, STR("::"));
    add_layer(c, c->request->hiera_config, sources);
    add_layer(c, c->request->environment_hiera_config, sources);
    if (colons > 0 && !memchr(key.data, '/', (size_t)colons))
        add_layer(c,
                  pp_module_file(c, arena_str(c->arena, str_slice(key, 0, (size_t)colons)).data,
                                 "hiera.yaml"),
                  sources);
    return sources;
}

/* The first level that has options for the key decides. A name that starts with ^ is a pattern. */
static const struct value *options_for(struct pp_compiler *c, const struct value *sources,
                                       struct str key) {
    const struct value *matched = NULL;
    for (size_t i = 0; i < sources->list.len; i++) {
        const struct value *all = value_get(sources->list.items[i], "lookup_options");
        if (value_find_str(all, key))
            return value_find_str(all, key);
        for (size_t j = 0; !matched && value_is(all, VALUE_MAP) && j < all->map.len; j++) {
            struct str name = pp_text(c, all->map.entries[j].key);
            if (name.data[0] == '^' && pp_regex_match(c, pp_regex_new(c, name)->object.data, key))
                matched = all->map.entries[j].value;
        }
    }
    return matched;
}

static struct value *merged(struct pp_compiler *c, const char *strategy, struct value *higher,
                            struct value *lower) {
    if (strcmp(strategy, "unique") == 0)
        return merge_union(c->arena, higher ?: value_list(c->arena), pp_flatten(c, lower));
    if (!higher)
        return lower;
    if (strcmp(strategy, "hash") == 0)
        return pp_operate(c, PP_OP_PLUS, lower, higher);
    if (higher->type == VALUE_LIST && lower->type == VALUE_LIST)
        return merge_union(c->arena, lower, higher);
    if (higher->type != VALUE_MAP || lower->type != VALUE_MAP)
        return higher;
    merge_deep(lower, higher, true); /* Both are copies, made by interpolation. */
    return lower;
}

static const char *strategy_of(struct pp_compiler *c, const struct value *merge) {
    const char *name =
        pp_is_undef(merge) ? "first" : pp_text(c, value_get(merge, "strategy") ?: merge).data;
    if (value_get(merge, "strategy") && merge->map.len > 1)
        pp_abort(c, "a merge with options, such as knockout_prefix, is not supported");
    if (strcmp(name, "first") != 0 && strcmp(name, "unique") != 0 && strcmp(name, "hash") != 0 &&
        strcmp(name, "deep") != 0)
        pp_abort(c, "a merge is first, unique, hash or deep, and not %s", name);
    return name;
}

struct value *pp_lookup(struct pp_compiler *c, struct str path, const struct value *merge) {
    struct str key = next_segment(&path);
    const struct value *sources = sources_for(c, key), *options = options_for(c, sources, key);
    const char *strategy = strategy_of(c, pp_is_undef(merge) ? value_get(options, "merge") : merge);
    struct value *found = NULL;
    if ((c->depth += PUPPET_MAX_DEPTH / 50) > PUPPET_MAX_DEPTH)
        pp_abort(c, "the data for %.*s leads back to itself", STR_ARG(key));
    for (size_t i = 0; i < sources->list.len && !(found && strcmp(strategy, "first") == 0); i++) {
        struct value *own = value_find_str(sources->list.items[i], key);
        found = own ? merged(c, strategy, found, interpolate(c, own, true)) : found;
    }
    c->depth -= PUPPET_MAX_DEPTH / 50;
    found = pp_follow(c, found, path);
    if (!found || !value_get(options, "convert_to"))
        return found;
    if (!value_is_text(value_get(options, "convert_to"), "Sensitive"))
        pp_abort(c, "convert_to is supported only for Sensitive");
    return value_object(c->arena, &pp_sensitive_kind, found);
}

static struct value *argument(const struct pp_call *call, const struct value *options, size_t index,
                              const char *name) {
    return options ? value_get(options, name) : index < call->len ? call->args[index] : NULL;
}

static struct value *look_up(struct pp_compiler *c, const struct pp_call *call, struct value *names,
                             const struct value *merge, struct value *fallback) {
    const struct value *keys = pp_flatten(c, names);
    struct value *found = NULL;
    for (size_t i = 0; !found && i < keys->list.len; i++)
        found = pp_lookup(c, pp_text(c, keys->list.items[i]), merge);
    if (!found && call->lambda)
        found = pp_yield(c, call, &names, call->lambda->parts[0]->len > 0);
    if (!found && !fallback)
        pp_abort(c, "Hiera has no value for %s", pp_text(c, names).data);
    return found ?: fallback;
}

static struct value *lookup(struct pp_compiler *c, const struct pp_call *call) {
    const struct value *last = call->args[call->len - 1];
    const struct value *options = call->len <= 2 && last->type == VALUE_MAP ? last : NULL;
    struct value *names =
        options == call->args[0] ? value_get(options, "name") ?: c->undef : call->args[0];
    const struct value *type = argument(call, options, 1, "value_type");
    struct value *found = look_up(c, call, names, argument(call, options, 2, "merge"),
                                  argument(call, options, 3, "default_value"));
    if (!pp_is_undef(type))
        pp_check_type(c, type, found,
                      arena_printf(c->arena, "the value of %s", pp_text(c, names).data));
    return found;
}

/* Also hiera_array and hiera_hash. */
static struct value *hiera(struct pp_compiler *c, const struct pp_call *call) {
    const char *merge = strstr(call->name, "array")  ? "unique"
                        : strstr(call->name, "hash") ? "hash"
                                                     : "first";
    return look_up(c, call, call->args[0], value_text(c->arena, merge),
                   argument(call, NULL, 1, ""));
}

const struct pp_function pp_hiera_functions[] = {
    {"hiera", hiera, "s?.}"},
    {"hiera_array", hiera, "s?.}"},
    {"hiera_hash", hiera, "s?.}"},
    {"lookup", lookup, ".?...}"},
    {0},
};

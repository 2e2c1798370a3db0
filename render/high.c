/* Reads SLS files and their includes, and brings each declaration into its long form. */
#include "render/high.h"

#include "render/sls.h"

#define FIRST_AUTOMATIC_ORDER 10000

struct gathering {
    struct arena *arena;
    struct renderer *renderer;
    struct value *high, *problems;
    struct value *seen; /* Its keys are "env:name". */
    int64_t next_order; /* 0 to leave states unnumbered. */
    int depth;
};

static struct value *list_in(struct value *map, const char *key) {
    struct value *list = value_get(map, key);
    if (!list)
        value_set(map, key, list = value_list(map->map.arena));
    return list;
}

/* Adds `module.function: arguments` to `body` as `module: [arguments..., function]`. */
static void add_dotted(struct gathering *g, const struct sls_file *file, struct value *body,
                       const struct value *key, struct value *arguments) {
    size_t dot = (size_t)str_find(key->str, STR("."));
    struct value *module = value_str(g->arena, str_slice(key->str, 0, dot));
    module->line = key->line;
    if (value_find(body, module))
        sls_complain(g->problems, "%s:%u: an ID can hold only one %s state; give '%s' its own ID",
                     file->path, key->line, module->str.data, key->str.data);
    value_append(arguments, value_str(g->arena, str_slice(key->str, dot + 1, key->str.len)));
    value_put(body, module, arguments);
}

static bool is_dotted(const struct value *name) {
    return name->type == VALUE_STR && !high_is_private(name) && strchr(name->str.data, '.');
}

static struct value *long_form(struct gathering *g, const struct sls_file *file,
                               struct value_entry declaration) {
    const struct value *given = declaration.value;
    struct value *body = value_map(g->arena);
    if (is_dotted(given)) {
        add_dotted(g, file, body, given, value_list(g->arena));
    } else if (given->type != VALUE_MAP) {
        const char *id = sls_scalar_text(g->arena, declaration.key);
        sls_complain(g->problems, "%s:%u: the ID '%s' holds %s, where a state is needed",
                     file->path, declaration.key->line, id ? id : "", value_type_name(given));
        return NULL;
    }
    /* Salt moves dotted declarations behind the others, which decides the order that they run in.
     */
    for (int dotted = 0; given->type == VALUE_MAP && dotted < 2; dotted++)
        for (size_t i = 0; i < given->map.len; i++) {
            struct value_entry entry = given->map.entries[i];
            if (dotted != (is_dotted(entry.key) && entry.value->type == VALUE_LIST))
                continue;
            if (dotted)
                add_dotted(g, file, body, entry.key, entry.value);
            else
                value_put(body, entry.key, entry.value);
        }
    if (!value_get(body, "__sls__"))
        value_set_text(body, "__sls__", file->name);
    if (!value_get(body, "__env__"))
        value_set_text(body, "__env__", file->env);
    return body;
}

static struct value *declare(struct gathering *g, const struct sls_file *file,
                             struct value_entry declaration) {
    struct value *body = long_form(g, file, declaration);
    const struct value *earlier = value_find(g->high, declaration.key);
    if (body && earlier)
        sls_complain(g->problems, "the ID '%s' is declared twice, in SLS '%s:%s' and in '%s:%s'",
                     sls_scalar_text(g->arena, declaration.key),
                     value_get_text(earlier, "__env__", ""), value_get_text(earlier, "__sls__", ""),
                     file->env, file->name);
    else if (body)
        value_put(g->high, declaration.key, body);
    return body;
}

static bool has_type(struct gathering *g, const struct sls_file *file, struct value_entry entry,
                     enum value_type type) {
    if (entry.value->type != type)
        sls_complain(g->problems, "%s:%u: %s must hold %s, not %s", file->path, entry.key->line,
                     entry.key->str.data, value_type_name(&(struct value){.type = type}),
                     value_type_name(entry.value));
    return entry.value->type == type;
}

static void add_extensions(struct gathering *g, const struct sls_file *file,
                           const struct value *extensions) {
    for (size_t i = 0; i < extensions->map.len; i++) {
        struct value *body = long_form(g, file, extensions->map.entries[i]);
        struct value *extension = value_map(g->arena);
        if (!body)
            continue;
        value_put(extension, extensions->map.entries[i].key, body);
        value_append(list_in(g->high, "__extend__"), extension);
    }
}

static void add_all(struct value *list, const struct value *items) {
    for (size_t i = 0; i < items->list.len; i++)
        value_append(list, items->list.items[i]);
}

static void number(struct gathering *g, const struct value *body) {
    for (size_t i = 0; i < body->map.len; i++) {
        struct value *arguments = body->map.entries[i].value;
        bool has_order = arguments->type != VALUE_LIST || high_is_private(body->map.entries[i].key);
        for (size_t k = 0; !has_order && k < arguments->list.len; k++)
            has_order = value_get(arguments->list.items[k], "order");
        if (has_order)
            continue;
        struct value *order = value_map(g->arena);
        value_set_int(order, "order", g->next_order++);
        value_append(arguments, order);
    }
}

static void gather(struct gathering *g, const char *env, const char *pattern,
                   const struct sls_file *includer);

static void include(struct gathering *g, const struct sls_file *file, const struct value *item) {
    const char *env = file->env;
    if (item->type == VALUE_MAP && item->map.len == 1) {
        env = sls_scalar_text(g->arena, item->map.entries[0].key);
        item = item->map.entries[0].value;
    }
    struct error err;
    const char *name = sls_scalar_text(g->arena, item);
    if (!env || !name)
        sls_complain(g->problems, "%s:%u: an include must be a name, or 'environment: name'",
                     file->path, item->line);
    else if (!(name = sls_resolve(g->arena, file, name, &err)))
        sls_complain(g->problems, "%s:%u: %s", file->path, item->line, err.text);
    else if (g->depth > SLS_MAX_INCLUDE_DEPTH)
        sls_complain(g->problems, "%s: includes nest over %d deep", file->path,
                     SLS_MAX_INCLUDE_DEPTH);
    else
        gather(g, env, name, file);
}

static void absorb(struct gathering *g, const struct sls_file *file) {
    struct value *includes = value_list(g->arena), *bodies = value_list(g->arena), *body;
    for (size_t i = 0; i < file->data->map.len; i++) {
        struct value_entry entry = file->data->map.entries[i];
        if (value_is_text(entry.key, "include")) {
            if (has_type(g, file, entry, VALUE_LIST))
                includes = entry.value;
        } else if (value_is_text(entry.key, "extend")) {
            if (has_type(g, file, entry, VALUE_MAP))
                add_extensions(g, file, entry.value);
        } else if (value_is_text(entry.key, "exclude")) {
            if (has_type(g, file, entry, VALUE_LIST))
                add_all(list_in(g->high, "__exclude__"), entry.value);
        } else if (!high_is_private(entry.key) && (body = declare(g, file, entry))) {
            value_append(bodies, body);
        }
    }
    g->depth++;
    for (size_t i = 0; i < includes->list.len; i++)
        include(g, file, includes->list.items[i]);
    g->depth--;
    /* Numbered last, so that what a file includes runs before it. */
    for (size_t i = 0; g->next_order && i < bodies->list.len; i++)
        number(g, bodies->list.items[i]);
}

static void gather(struct gathering *g, const char *env, const char *pattern,
                   const struct sls_file *includer) {
    struct error err;
    const struct value *names =
        sls_expand(g->arena, renderer_host(g->renderer)->files, env, pattern, &err);
    if (!names)
        sls_complain(g->problems, "looking for the SLS '%s:%s': %s", env, pattern, err.text);
    for (size_t i = 0; names && i < names->list.len; i++) {
        struct sls_file file = {.env = env, .name = names->list.items[i]->str.data};
        const char *label = arena_printf(g->arena, "%s:%s", env, file.name);
        if (value_get(g->seen, label))
            continue;
        value_set_bool(g->seen, label, true);
        int found = sls_render(g->arena, g->renderer, &file, NULL, &err);
        if (found > 0)
            absorb(g, &file);
        else if (found < 0)
            sls_complain(g->problems, "rendering the SLS '%s': %s", label, err.text);
        else
            sls_complain(g->problems, "%s%sthere is no SLS '%s' in the environment '%s'",
                         includer ? includer->path : "", includer ? ": include: " : "", file.name,
                         env);
    }
}

static struct gathering gathering_new(struct arena *arena, struct renderer *renderer,
                                      struct value *problems) {
    return (struct gathering){arena, renderer, value_map(arena), problems,
                              .seen = value_map(arena)};
}

static void start_numbering(struct gathering *g) {
    const struct value *numbered =
        value_get(renderer_host(g->renderer)->settings, "state_auto_order");
    if (!numbered || value_truthy(numbered))
        g->next_order = FIRST_AUTOMATIC_ORDER;
}

static void absorb_any(struct gathering *g, const struct sls_file *file) {
    if (file->data->type == VALUE_MAP)
        absorb(g, file);
    else if (value_truthy(file->data))
        sls_complain(g->problems, "%s is %s, where a map is needed", file->path,
                     value_type_name(file->data));
}

struct value *high_gather(struct arena *arena, struct renderer *renderer,
                          const struct value *matches, struct value *problems) {
    struct gathering g = gathering_new(arena, renderer, problems);
    start_numbering(&g);
    for (size_t i = 0; i < matches->map.len; i++) {
        const struct value *names = matches->map.entries[i].value;
        for (size_t k = 0; k < names->list.len; k++)
            gather(&g, matches->map.entries[i].key->str.data, names->list.items[k]->str.data, NULL);
    }
    return g.high;
}

struct value *high_from_data(struct arena *arena, struct renderer *renderer, const char *env,
                             struct value *data, struct value *problems) {
    struct gathering g = gathering_new(arena, renderer, problems);
    absorb_any(&g, &(struct sls_file){env, "", "the given data", .data = data});
    static const char *const carried[] = {"__extend__", "__exclude__"};
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        if (value_is(value_get(data, carried[i]), VALUE_LIST))
            add_all(list_in(g.high, carried[i]), value_get(data, carried[i]));
    return g.high;
}

struct value *high_from_text(struct arena *arena, struct renderer *renderer,
                             const struct render_input *input, struct value *problems) {
    struct error err;
    struct gathering g = gathering_new(arena, renderer, problems);
    struct sls_file file = {input->env, input->sls, .path = input->path};
    start_numbering(&g);
    if (renderer_data(renderer, input, &file.data, &err) < 0)
        sls_complain(problems, "%s", err.text);
    else
        absorb_any(&g, &file);
    return g.high;
}

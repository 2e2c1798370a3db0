#include "render/top.h"

#include "base/log.h"
#include "base/pack.h"
#include "render/sls.h"

#include <stdlib.h>

struct packed_subject {
    struct arena *arena;
    const struct top_subject *subject;
};

static struct str pack_key(void *data, enum match_source source, struct str key) {
    const struct packed_subject *packed = data;
    const struct top_subject *subject = packed->subject;
    const struct value *all = source == MATCH_GRAINS ? subject->grains : subject->pillar;
    const struct value *found = str_is(key, "*") ? all : value_find_str(all, key);
    CLEANUP(buf_free) struct buf bytes = {0};
    if (found)
        pack_value(&bytes, found);
    return arena_str(packed->arena, buf_str(&bytes));
}

int top_target_matches(const struct match_query *query, const struct top_subject *subject,
                       struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct matcher *matcher = matcher_new(arena, query, err);
    struct packed_subject packed = {arena, subject};
    struct match_subject agent = {str_of(subject->name), &packed, pack_key, NULL};
    return matcher ? matcher_test(matcher, &agent) : -1;
}

struct reading {
    struct arena *arena;
    struct renderer *renderer;
    const struct top_request *request;
    const struct value *settings;
    struct value *known; /* The names of the environments. */
    struct value *files; /* By environment, the list of its top file and those it includes. */
    struct value *top;   /* By environment, then by target, a list of names and options. */
    struct value *matches, *optional;
    struct error *err;
};

static struct value *member(struct value *map, const char *key,
                            struct value *(*make)(struct arena *)) {
    struct value *found = value_get(map, key);
    if (!found)
        value_set(map, key, found = make(map->map.arena));
    return found;
}

static bool list_has(const struct value *list, const char *text) {
    for (size_t i = 0; i < list->list.len; i++)
        if (value_is_text(list->list.items[i], text))
            return true;
    return false;
}

/* Gives each key as text and each target a list, so that the rest need check nothing. */
static struct value *tidy_section(struct reading *reading, const char *path, const char *env,
                                  const struct value *section) {
    struct value *tidy = value_map(reading->arena);
    if (value_truthy(section) && !value_is(section, VALUE_MAP)) {
        error_format(reading->err, 0, "%s:%u: '%s' must map targets to lists of SLS names", path,
                     section->line, env);
        return NULL;
    }
    for (size_t i = 0; value_truthy(section) && i < section->map.len; i++) {
        const struct value *key = section->map.entries[i].key;
        const char *target = sls_scalar_text(reading->arena, key);
        struct value *given = section->map.entries[i].value, *items = given;
        if (!target ||
            (value_truthy(given) && given->type != VALUE_STR && given->type != VALUE_LIST)) {
            error_format(reading->err, 0, "%s:%u: a target must be text, with a list of SLS names",
                         path, key->line);
            return NULL;
        }
        if (given->type != VALUE_LIST)
            items = value_list(reading->arena);
        if (given->type == VALUE_STR)
            value_append(items, given);
        value_set(tidy, target, items);
    }
    return tidy;
}

/* Moves what the file includes to the list `pending`. */
static int add_file(struct reading *reading, const char *env, const char *path,
                    const struct value *data, struct value *pending) {
    if (!value_truthy(data))
        return 0;
    if (!value_is(data, VALUE_MAP))
        return error_set(reading->err, "%s must map environments to their targets", path);
    struct value *file = value_map(reading->arena);
    for (size_t i = 0; i < data->map.len; i++) {
        const char *key = sls_scalar_text(reading->arena, data->map.entries[i].key);
        const struct value *body = data->map.entries[i].value;
        struct value *section;
        if (!key)
            return error_set(reading->err, "%s: an environment has no name", path);
        if (strcmp(key, "include") == 0 && value_is(body, VALUE_LIST))
            for (size_t k = 0; k < body->list.len; k++)
                value_append(pending, body->list.items[k]);
        else if ((section = tidy_section(reading, path, key, body)))
            value_set(file, key, section);
        else
            return -1;
    }
    value_append(member(reading->files, env, value_list), file);
    return 0;
}

static int read_includes(struct reading *reading, const char *env, struct value *pending) {
    struct value *done = value_map(reading->arena);
    for (size_t i = 0; i < pending->list.len; i++) {
        const char *pattern = sls_scalar_text(reading->arena, pending->list.items[i]);
        if (!pattern)
            return error_set(reading->err, "a top file's include must list SLS names");
        const struct value *names = sls_list(
            reading->arena, renderer_host(reading->renderer)->files, env, pattern, reading->err);
        if (!names)
            return -1;
        for (size_t k = 0; k < names->list.len; k++) {
            struct sls_file file = {.env = env, .name = names->list.items[k]->str.data};
            if (value_get(done, file.name))
                continue;
            value_set_bool(done, file.name, true);
            if (sls_render(reading->arena, reading->renderer, &file, NULL, reading->err) < 0 ||
                add_file(reading, env, file.path, file.data, pending) < 0)
                return -1;
        }
    }
    return 0;
}

static int read_environment(struct reading *reading, const char *env) {
    const char *url = reading->request->path;
    struct str path = str_of(url ? url : value_get_text(reading->settings, "state_top", "top.sls"));
    const char *ignored;
    if (!files_parse_url(reading->arena, path, &path, &ignored) && str_starts_with(path, STR("/")))
        path = str_slice(path, 1, path.len);
    struct render_input input = {env, arena_str(reading->arena, path).data, .sls = ""};
    struct value *data = NULL, *pending = value_list(reading->arena);
    member(reading->files, env, value_list);
    if (renderer_data(reading->renderer, &input, &data, reading->err) < 0 ||
        add_file(reading, env, input.path, data, pending) < 0 ||
        read_includes(reading, env, pending) < 0)
        return error_wrap(reading->err, "reading the top file of the environment '%s'", env);
    return 0;
}

/* Reads `only`, or else those in the list `order`, or else all, with base first. */
static int read_files(struct reading *reading, const char *only, const struct value *order) {
    reading->known =
        files_environments(renderer_host(reading->renderer)->files, reading->arena, reading->err);
    if (!reading->known)
        return -1;
    if (only)
        return read_environment(reading, only);
    if (!value_is(order, VALUE_LIST) || !order->list.len) {
        order = reading->known;
        if (read_environment(reading, "base") < 0)
            return -1;
    }
    for (size_t i = 0; i < order->list.len; i++) {
        const char *env = sls_scalar_text(reading->arena, order->list.items[i]);
        if (env && strcmp(env, "__env__") != 0 && !value_get(reading->files, env) &&
            read_environment(reading, env) < 0)
            return -1;
    }
    return 0;
}

static void take_section(struct reading *reading, const char *env, const struct value *section,
                         bool extend) {
    struct value *targets = member(reading->top, env, value_map);
    for (size_t i = 0; i < section->map.len; i++) {
        struct value_entry entry = section->map.entries[i];
        struct value *earlier = extend ? value_find(targets, entry.key) : NULL;
        if (!earlier)
            value_put(targets, entry.key, entry.value);
        for (size_t k = 0; earlier && k < entry.value->list.len; k++) {
            struct value *item = entry.value->list.items[k];
            if (item->type != VALUE_STR || !list_has(earlier, item->str.data))
                value_append(earlier, item);
        }
    }
}

/* Takes from the list `files` the sections for `only`, or all of them if that is NULL. */
static void take_files(struct reading *reading, const struct value *files, const char *only,
                       bool extend) {
    for (size_t i = 0; files && i < files->list.len; i++) {
        const struct value *file = files->list.items[i];
        for (size_t k = 0; k < file->map.len; k++)
            if (!only || value_is_text(file->map.entries[k].key, only))
                take_section(reading, file->map.entries[k].key->str.data,
                             file->map.entries[k].value, extend);
    }
}

static void merge_for_states(struct reading *reading) {
    const char *strategy = value_get_text(reading->settings, "top_file_merging_strategy", "merge");
    const char *fallback = value_get_text(reading->settings, "default_top", "base");
    bool all = strcmp(strategy, "merge_all") == 0, same = strcmp(strategy, "same") == 0;
    if (!all && !same)
        take_files(reading, value_get(reading->files, "base"), NULL, false);
    for (size_t i = 0; i < reading->files->map.len; i++) {
        const char *env = reading->files->map.entries[i].key->str.data;
        const struct value *files = reading->files->map.entries[i].value;
        if (all)
            take_files(reading, files, NULL, true);
        else if (same)
            take_files(reading, files->list.len ? files : value_get(reading->files, fallback), env,
                       false);
        else if (!value_get(reading->top, env))
            take_files(reading, files, env, false);
    }
}

/* The last `- name: value` among a target's items, or NULL. */
static const struct value *option(const struct value *items, const char *name) {
    const struct value *found = NULL;
    for (size_t i = items->list.len; i > 0 && !found; i--)
        found = value_get(items->list.items[i - 1], name);
    return found;
}

static void add_match(struct reading *reading, const char *env, const char *name, bool optional) {
    struct value *names = member(reading->matches, env, value_list);
    if (!reading->optional || !list_has(names, name))
        value_append(names, value_text(reading->arena, name));
    if (reading->optional && optional)
        value_set_bool(reading->optional, arena_printf(reading->arena, "%s:%s", env, name), true);
}

static int match_section(struct reading *reading, const char *env, const struct value *section);

/* In a state tree, an item may be `- env: name`, or `- subfilter:` with further targets. */
static int add_qualified(struct reading *reading, const char *env, const struct value *item) {
    const struct value *inner = value_get(item, "subfilter");
    if (inner) {
        inner = tidy_section(reading, "the top file", "subfilter", inner);
        return inner ? match_section(reading, env, inner) : -1;
    }
    for (size_t i = 0; i < item->map.len; i++) {
        struct value_entry entry = item->map.entries[i];
        if (entry.key->type == VALUE_STR && entry.value->type == VALUE_STR &&
            list_has(reading->known, entry.key->str.data))
            add_match(reading, entry.key->str.data, entry.value->str.data, false);
    }
    return 0;
}

static int match_target(struct reading *reading, const char *env, struct value_entry target) {
    const struct value *items = target.value, *type = option(items, "match");
    struct match_query query = {.type = value_is(type, VALUE_STR) ? type->str.data : "compound",
                                .expression = target.key,
                                .nodegroups = value_get(reading->settings, "nodegroups")};
    struct error cause;
    int matches = top_target_matches(&query, &reading->request->subject, &cause);
    /* One team's slip in a shared top file should not stop every other team's machines. */
    if (matches < 0)
        log_error("the top file's target '%s' matches nothing: %s", target.key->str.data,
                  cause.text);
    if (matches <= 0)
        return 0;
    member(reading->matches, env, value_list);
    bool optional = value_truthy(option(items, "ignore_missing"));
    for (size_t i = 0; i < items->list.len; i++) {
        const struct value *item = items->list.items[i];
        const char *name = sls_scalar_text(reading->arena, item);
        if (name)
            add_match(reading, env, name, optional);
        else if (item->type == VALUE_MAP && !reading->optional &&
                 add_qualified(reading, env, item) < 0)
            return -1;
    }
    return 0;
}

struct ranked_target {
    int64_t order;
    size_t index;
};

static int compare_ranks(const void *a, const void *b) {
    const struct ranked_target *left = a, *right = b;
    if (left->order != right->order)
        return left->order < right->order ? -1 : 1;
    return left->index < right->index ? -1 : 1;
}

static int match_section(struct reading *reading, const char *env, const struct value *section) {
    struct ranked_target *ranks = arena_array(reading->arena, section->map.len, sizeof *ranks);
    for (size_t i = 0; i < section->map.len; i++) {
        const char *order =
            sls_scalar_text(reading->arena, option(section->map.entries[i].value, "order"));
        ranks[i].index = i;
        if (reading->optional && order && !str_to_int(str_of(order), &ranks[i].order))
            ranks[i].order = 0;
    }
    qsort(ranks, section->map.len, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < section->map.len; i++)
        if (match_target(reading, env, section->map.entries[ranks[i].index]) < 0)
            return -1;
    return 0;
}

static struct value *match_all(struct reading *reading) {
    for (size_t i = 0; i < reading->top->map.len; i++) {
        const char *env = reading->top->map.entries[i].key->str.data, *only = reading->request->env;
        if ((!only || strcmp(env, only) == 0) &&
            match_section(reading, env, reading->top->map.entries[i].value) < 0)
            return NULL;
    }
    return reading->matches;
}

static struct reading reading_for(struct arena *arena, struct renderer *renderer,
                                  const struct top_request *request, struct error *err) {
    return (struct reading){arena,
                            renderer,
                            request,
                            renderer_host(renderer)->settings,
                            .files = value_map(arena),
                            .top = value_map(arena),
                            .matches = value_map(arena),
                            .err = err};
}

struct value *top_for_states(struct arena *arena, struct renderer *renderer,
                             const struct top_request *request, struct error *err) {
    struct reading reading = reading_for(arena, renderer, request, err);
    const char *only =
        request->env ? request->env : value_get_text(reading.settings, "state_top_saltenv", NULL);
    if (read_files(&reading, only, value_get(reading.settings, "env_order")) < 0)
        return NULL;
    merge_for_states(&reading);
    return match_all(&reading);
}

static int merge_for_pillar(struct reading *reading, const char *env) {
    if (read_files(reading, env, NULL) < 0)
        return -1;
    for (size_t i = 0; i < reading->files->map.len; i++)
        take_files(reading, reading->files->map.entries[i].value, NULL, false);
    return 0;
}

struct value *top_merged_for_pillar(struct arena *arena, struct renderer *renderer,
                                    const struct top_request *request, struct error *err) {
    struct reading reading = reading_for(arena, renderer, request, err);
    return merge_for_pillar(&reading, request->env) < 0 ? NULL : reading.top;
}

struct value *top_for_pillar(struct arena *arena, struct renderer *renderer,
                             const struct top_request *request, struct value *optional,
                             struct error *err) {
    struct reading reading = reading_for(arena, renderer, request, err);
    reading.optional = optional;
    if (merge_for_pillar(&reading, request->env) < 0)
        return NULL;
    /* Without an environment of that name to read from, Salt passes over a section. */
    for (size_t i = 0; i < reading.top->map.len; i++) {
        struct value_entry *section = &reading.top->map.entries[i];
        if (!list_has(reading.known, section->key->str.data) && !list_has(reading.known, "__env__"))
            section->value = value_map(arena);
    }
    return match_all(&reading);
}

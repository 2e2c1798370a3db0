/* The methods of lists, tuples and mappings. Most change their value in place. */
#include "render/jinja/builtin.h"

static size_t position_of(struct render *r, const struct value *list, struct value *item,
                          size_t from, size_t to) {
    ptrdiff_t at = jinja_find_item(r, list, item, from);
    if (at < 0 || (size_t)at >= to)
        jinja_fail(r, "the item is not in the list");
    return (size_t)at;
}

static struct value *run_index(struct render *r, const struct call *c) {
    size_t len = c->self->list.len, from = jinja_clamp(jinja_int_or(r, c->arg[1], 0), len);
    size_t to = jinja_clamp(jinja_int_or(r, c->arg[2], INT64_MAX), len);
    return jinja_int(r, (int64_t)position_of(r, c->self, c->arg[0], from, to));
}

static struct value *run_count(struct render *r, const struct call *c) {
    int64_t count = 0;
    for (ptrdiff_t at = -1; (at = jinja_find_item(r, c->self, c->arg[0], (size_t)(at + 1))) >= 0;)
        count++;
    return jinja_int(r, count);
}

const struct builtin jinja_sequence_methods[] = {
    {"count", run_count, {"value"}, .required = 1},
    {"index", run_index, {"value", "start", "stop"}, .required = 1},
    {0},
};

static struct value *run_append(UNUSED struct render *r, const struct call *c) {
    value_append(c->self, c->arg[0]);
    return &jinja_none;
}

static struct value *run_extend(struct render *r, const struct call *c) {
    jinja_extend(r, c->self, c->arg[0]);
    return &jinja_none;
}

static struct value *run_insert(struct render *r, const struct call *c) {
    size_t len = c->self->list.len, at = jinja_clamp(jinja_need_int(r, c->arg[0]), len);
    jinja_spend(r, (len - at) / 4);
    value_append(c->self, c->arg[1]);
    struct value **items = c->self->list.items;
    memmove(items + at + 1, items + at, (len - at) * sizeof *items);
    items[at] = c->arg[1];
    return &jinja_none;
}

static struct value *remove_at(struct render *r, struct value *list, size_t at) {
    struct value **items = list->list.items, *item = items[at];
    jinja_spend(r, (list->list.len - at) / 4);
    memmove(items + at, items + at + 1, (--list->list.len - at) * sizeof *items);
    return item;
}

static struct value *run_pop_item(struct render *r, const struct call *c) {
    int64_t index = jinja_int_or(r, c->arg[0], -1), len = (int64_t)c->self->list.len;
    if (index < -len || index >= len)
        jinja_fail(r, "a list of %lld has no item %lld", (long long)len, (long long)index);
    return remove_at(r, c->self, jinja_clamp(index, (size_t)len));
}

static struct value *run_remove(struct render *r, const struct call *c) {
    remove_at(r, c->self, position_of(r, c->self, c->arg[0], 0, SIZE_MAX));
    return &jinja_none;
}

static struct value *run_clear(UNUSED struct render *r, const struct call *c) {
    if (c->self->type == VALUE_LIST)
        c->self->list.len = 0;
    else
        c->self->map = value_map(c->self->map.arena)->map;
    return &jinja_none;
}

static struct value *run_copy(struct render *r, const struct call *c) {
    if (c->self->type == VALUE_LIST)
        return jinja_items_copy(r, c->self);
    struct value *copy = value_map(r->arena);
    copy->line = c->self->line;
    jinja_update(r, copy, c->self);
    return copy;
}

static struct value *run_reverse(struct render *r, const struct call *c) {
    jinja_reverse(jinja_items(r, c->self));
    return &jinja_none;
}

static struct value *run_sort(struct render *r, const struct call *c) {
    jinja_sort(r, c->self, NULL, jinja_truth(r, c->arg[0]));
    return &jinja_none;
}

const struct builtin jinja_list_methods[] = {
    {"append", run_append, {"object"}, .required = 1},
    {"clear", .run = run_clear},
    {"copy", .run = run_copy},
    {"extend", run_extend, {"iterable"}, .required = 1},
    {"insert", run_insert, {"index", "object"}, .required = 2},
    {"pop", run_pop_item, .parameters = {"index"}},
    {"remove", run_remove, {"value"}, .required = 1},
    {"reverse", .run = run_reverse},
    {"sort", run_sort, .parameters = {"reverse"}},
    {0},
};

static struct value *second_or_none(const struct call *c) {
    return c->arg[1] ? c->arg[1] : &jinja_none;
}

static struct value *run_get(struct render *r, const struct call *c) {
    struct value *found = value_find(c->self, jinja_need_key(r, c->arg[0]));
    return found ? found : second_or_none(c);
}

static struct value *run_setdefault(struct render *r, const struct call *c) {
    struct value *value = run_get(r, c);
    value_put(c->self, c->arg[0], value);
    return value;
}

static struct value *run_pop_key(struct render *r, const struct call *c) {
    struct value *found = value_remove(c->self, jinja_need_key(r, c->arg[0]));
    if (!found && !c->arg[1])
        jinja_fail_undefined(r, jinja_undefined(r, c->self, c->arg[0]));
    jinja_spend(r, found ? c->self->map.len : 0);
    return found ? found : c->arg[1];
}

static struct value *run_popitem(struct render *r, const struct call *c) {
    if (!c->self->map.len)
        jinja_fail(r, "the mapping is empty");
    struct value *key = c->self->map.entries[c->self->map.len - 1].key;
    return jinja_pair(r, key, run_pop_key(r, &(struct call){c->self, .arg = {key}}));
}

static struct value *run_keys(struct render *r, const struct call *c) {
    return jinja_items(r, c->self);
}

static struct value *run_values(struct render *r, const struct call *c) {
    struct value *list = jinja_list(r, c->self->map.len);
    for (size_t i = 0; i < c->self->map.len; i++)
        value_append(list, c->self->map.entries[i].value);
    return list;
}

static struct value *run_items(struct render *r, const struct call *c) {
    return jinja_pairs(r, c->self);
}

void jinja_update_from_arguments(struct render *r, struct value *map,
                                 const struct arguments *args) {
    if (args->len > 1)
        jinja_fail(r, "%zu mappings are given, but it takes at most one", args->len);
    jinja_update(r, map, args->len ? args->items[0] : NULL);
    jinja_update(r, map, args->keywords);
}

static struct value *run_update(struct render *r, const struct call *c) {
    jinja_update_from_arguments(r, c->self, &c->rest);
    return &jinja_none;
}

static struct value *run_fromkeys(struct render *r, const struct call *c) {
    struct value *map = value_map(r->arena), *keys = jinja_items(r, c->arg[0]);
    for (size_t i = 0; i < keys->list.len; i++)
        value_put(map, jinja_need_key(r, keys->list.items[i]), second_or_none(c));
    return map;
}

const struct builtin jinja_map_methods[] = {
    {"clear", .run = run_clear},
    {"copy", .run = run_copy},
    {"fromkeys", run_fromkeys, {"iterable", "value"}, .required = 1},
    {"get", run_get, {"key", "default"}, .required = 1},
    {"items", .run = run_items},
    {"keys", .run = run_keys},
    {"pop", run_pop_key, {"key", "default"}, .required = 1},
    {"popitem", .run = run_popitem},
    {"setdefault", run_setdefault, {"key", "default"}, .required = 1},
    {"update", run_update, .variadic = true},
    {"values", .run = run_values},
    {0},
};

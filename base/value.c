#include "base/value.h"

#include "base/walk.h"

#include <assert.h>
#include <stdlib.h>

/* Smaller maps are searched in order. Larger ones have an index of 2 * cap slots, each an entry's
 * position plus one; cap is always a power of two. */
enum {
    INDEX_FROM = 16
};

static struct value *make(struct arena *arena, enum value_type type) {
    struct value *value = arena_alloc(arena, sizeof *value);
    value->type = type;
    return value;
}

struct value *value_null(struct arena *arena) {
    return make(arena, VALUE_NULL);
}

struct value *value_bool(struct arena *arena, bool boolean) {
    struct value *value = make(arena, VALUE_BOOL);
    value->boolean = boolean;
    return value;
}

struct value *value_int(struct arena *arena, int64_t integer) {
    struct value *value = make(arena, VALUE_INT);
    value->integer = integer;
    return value;
}

struct value *value_float(struct arena *arena, double real) {
    struct value *value = make(arena, VALUE_FLOAT);
    value->real = real;
    return value;
}

struct value *value_str(struct arena *arena, struct str s) {
    struct value *value = make(arena, VALUE_STR);
    value->str = arena_str(arena, s);
    return value;
}

struct value *value_text(struct arena *arena, const char *text) {
    return value_str(arena, str_of(text));
}

struct value *value_printf(struct arena *arena, const char *format, ...) {
    struct value *value = make(arena, VALUE_STR);
    va_list args;
    va_start(args, format);
    value->str = str_of(arena_vprintf(arena, format, args));
    va_end(args);
    return value;
}

struct value *value_list(struct arena *arena) {
    struct value *value = make(arena, VALUE_LIST);
    value->list.arena = arena;
    return value;
}

struct value *value_map(struct arena *arena) {
    struct value *value = make(arena, VALUE_MAP);
    value->map.arena = arena;
    return value;
}

struct value *value_object(struct arena *arena, const void *kind, void *data) {
    struct value *value = make(arena, VALUE_OBJECT);
    value->object.kind = kind;
    value->object.data = data;
    return value;
}

static struct value *copy(struct arena *arena, const struct value *from, struct walk *walk) {
    if ((from->type == VALUE_LIST || from->type == VALUE_MAP) && !walk_enter(walk, from))
        return value_null(arena);
    struct value *to;
    if (from->type == VALUE_LIST) {
        to = value_list(arena);
        for (size_t i = 0; i < from->list.len; i++)
            value_append(to, copy(arena, from->list.items[i], walk));
        walk_leave(walk);
    } else if (from->type == VALUE_MAP) {
        to = value_map(arena);
        for (size_t i = 0; i < from->map.len; i++)
            value_put(to, copy(arena, from->map.entries[i].key, walk),
                      copy(arena, from->map.entries[i].value, walk));
        walk_leave(walk);
    } else if (from->type == VALUE_STR) {
        to = value_str(arena, from->str);
    } else {
        to = make(arena, from->type);
        *to = *from;
    }
    to->is_tuple = from->is_tuple;
    to->line = from->line;
    return to;
}

struct value *value_copy(struct arena *arena, const struct value *value) {
    return copy(arena, value, &(struct walk){0});
}

static bool is_number(const struct value *value) {
    return value->type == VALUE_BOOL || value->type == VALUE_INT || value->type == VALUE_FLOAT;
}

/* A long double holds every 64-bit integer exactly. */
static long double number_of(const struct value *value) {
    if (value->type == VALUE_FLOAT)
        return value->real;
    return value->type == VALUE_INT ? value->integer : value->boolean;
}

bool value_truthy(const struct value *value) {
    if (!value || value->type == VALUE_NULL)
        return false;
    switch (value->type) {
    case VALUE_STR:
        return value->str.len > 0;
    case VALUE_LIST:
        return value->list.len > 0;
    case VALUE_MAP:
        return value->map.len > 0;
    default:
        return !is_number(value) || number_of(value) != 0;
    }
}

static bool equal(const struct value *a, const struct value *b, int depth) {
    if (!a || !b || depth > VALUE_MAX_DEPTH)
        return false;
    if (is_number(a) && is_number(b))
        return number_of(a) == number_of(b);
    if (a == b || a->type != b->type)
        return a == b;
    size_t same = 0;
    switch (a->type) {
    case VALUE_STR:
        return str_equal(a->str, b->str);
    case VALUE_LIST:
        if (a->list.len != b->list.len || a->is_tuple != b->is_tuple)
            return false;
        while (same < a->list.len && equal(a->list.items[same], b->list.items[same], depth + 1))
            same++;
        return same == a->list.len;
    case VALUE_MAP:
        if (a->map.len != b->map.len)
            return false;
        while (same < a->map.len && equal(a->map.entries[same].value,
                                          value_find(b, a->map.entries[same].key), depth + 1))
            same++;
        return same == a->map.len;
    case VALUE_OBJECT:
        return a->object.kind == b->object.kind && a->object.data == b->object.data;
    default:
        return true;
    }
}

bool value_equal(const struct value *a, const struct value *b) {
    return equal(a, b, 0);
}

bool value_is_text(const struct value *value, const char *text) {
    return value_is(value, VALUE_STR) && str_is(value->str, text);
}

const char *value_type_name(const struct value *value) {
    static const char *const names[] = {
        [VALUE_NULL] = "null",      [VALUE_BOOL] = "a boolean",   [VALUE_INT] = "an integer",
        [VALUE_FLOAT] = "a number", [VALUE_STR] = "a string",     [VALUE_LIST] = "a list",
        [VALUE_MAP] = "a mapping",  [VALUE_OBJECT] = "an object",
    };
    return value ? names[value->type] : "nothing";
}

void value_append(struct value *list, struct value *item) {
    assert(list->type == VALUE_LIST && item);
    list->list.items = arena_grow(list->list.arena, list->list.items, list->list.len,
                                  &list->list.cap, sizeof *list->list.items);
    list->list.items[list->list.len++] = item;
}

struct value *value_as_list(struct arena *arena, const struct value *value) {
    if (value_is(value, VALUE_LIST))
        return (struct value *)value;
    struct value *list = value_list(arena);
    if (value && value->type != VALUE_NULL)
        value_append(list, (struct value *)value);
    return list;
}

static uint32_t scalar_hash(const struct value *key) {
    if (key->type == VALUE_STR)
        return str_hash(key->str);
    if (!is_number(key))
        return key->type;
    double number = (double)number_of(key) + 0.0; /* Turns -0.0 into 0.0. */
    return str_hash(str_bytes(&number, sizeof number));
}

static uint32_t key_hash(const struct value *key) {
    uint32_t hash = scalar_hash(key);
    for (size_t i = 0; key->type == VALUE_LIST && i < key->list.len; i++)
        hash = hash * 31 + scalar_hash(key->list.items[i]);
    return hash;
}

static void index_entry(struct value *map, size_t position) {
    size_t mask = 2 * map->map.cap - 1, at = key_hash(map->map.entries[position].key) & mask;
    while (map->map.index[at])
        at = (at + 1) & mask;
    map->map.index[at] = (uint32_t)position + 1;
}

static void reindex(struct value *map) {
    if (!map->map.index)
        return;
    memset(map->map.index, 0, 2 * map->map.cap * sizeof *map->map.index);
    for (size_t i = 0; i < map->map.len; i++)
        index_entry(map, i);
}

static bool same_key(const struct value *a, const struct value *b) {
    if (a->type == VALUE_STR)
        return b->type == VALUE_STR && str_equal(a->str, b->str);
    return value_equal(a, b);
}

static struct value_entry *find_entry(const struct value *map, const struct value *key) {
    if (!value_is(map, VALUE_MAP))
        return NULL;
    struct value_entry *entries = map->map.entries;
    if (!map->map.index) {
        for (size_t i = 0; i < map->map.len; i++)
            if (same_key(key, entries[i].key))
                return &entries[i];
        return NULL;
    }
    size_t mask = 2 * map->map.cap - 1;
    for (size_t at = key_hash(key) & mask; map->map.index[at]; at = (at + 1) & mask)
        if (same_key(key, entries[map->map.index[at] - 1].key))
            return &entries[map->map.index[at] - 1];
    return NULL;
}

struct value *value_find(const struct value *map, const struct value *key) {
    const struct value_entry *entry = find_entry(map, key);
    return entry ? entry->value : NULL;
}

struct value *value_find_str(const struct value *map, struct str key) {
    return value_find(map, &(struct value){.type = VALUE_STR, .str = key});
}

struct value *value_get(const struct value *map, const char *key) {
    return value_find_str(map, str_of(key));
}

const char *value_get_text(const struct value *map, const char *key, const char *fallback) {
    const struct value *value = value_get(map, key);
    return value_is(value, VALUE_STR) ? value->str.data : fallback;
}

int64_t value_get_int(const struct value *map, const char *key, int64_t fallback) {
    const struct value *value = value_get(map, key);
    return value_is(value, VALUE_INT) ? value->integer : fallback;
}

/* A part of a path names a string key, or failing that the integer key that it spells. */
static struct value *step_into_map(const struct value *map, struct str part) {
    struct value *found = value_find_str(map, part), number = {.type = VALUE_INT};
    return found || !str_to_int(part, &number.integer) ? found : value_find(map, &number);
}

static struct value *step_into(const struct value *from, struct str part) {
    if (!value_is(from, VALUE_LIST))
        return step_into_map(from, part);
    for (size_t i = 0; i < from->list.len; i++) {
        struct value *found = step_into_map(from->list.items[i], part);
        if (found)
            return found;
    }
    int64_t index, len = (int64_t)from->list.len;
    if (!str_to_int(part, &index) || index >= len || index < -len)
        return NULL;
    return from->list.items[index < 0 ? index + len : index];
}

struct value *value_traverse(const struct value *root, struct str path, struct str delimiter) {
    ptrdiff_t end;
    while (delimiter.len && (end = str_find(path, delimiter)) >= 0) {
        root = step_into(root, str_slice(path, 0, (size_t)end));
        path = str_slice(path, (size_t)end + delimiter.len, path.len);
    }
    return step_into(root, path);
}

void value_put(struct value *map, struct value *key, struct value *value) {
    assert(map->type == VALUE_MAP && key && value);
    struct value_entry *entry = find_entry(map, key);
    if (entry) {
        entry->value = value;
        return;
    }
    size_t old_cap = map->map.cap;
    map->map.entries = arena_grow(map->map.arena, map->map.entries, map->map.len, &map->map.cap,
                                  sizeof *map->map.entries);
    if (map->map.cap != old_cap && map->map.cap > INDEX_FROM) {
        map->map.index = arena_array(map->map.arena, 2 * map->map.cap, sizeof *map->map.index);
        reindex(map);
    }
    map->map.entries[map->map.len] = (struct value_entry){key, value};
    if (map->map.index)
        index_entry(map, map->map.len);
    map->map.len++;
}

void value_set(struct value *map, const char *key, struct value *value) {
    value_put(map, value_text(map->map.arena, key), value);
}

void value_set_text(struct value *map, const char *key, const char *text) {
    value_set(map, key, value_text(map->map.arena, text));
}

void value_set_str(struct value *map, const char *key, struct str s) {
    value_set(map, key, value_str(map->map.arena, s));
}

void value_set_int(struct value *map, const char *key, int64_t integer) {
    value_set(map, key, value_int(map->map.arena, integer));
}

void value_set_bool(struct value *map, const char *key, bool boolean) {
    value_set(map, key, value_bool(map->map.arena, boolean));
}

struct value *value_remove(struct value *map, const struct value *key) {
    struct value_entry *entry = find_entry(map, key);
    if (!entry)
        return NULL;
    struct value *removed = entry->value;
    size_t after = --map->map.len - (size_t)(entry - map->map.entries);
    memmove(entry, entry + 1, after * sizeof *entry);
    reindex(map);
    return removed;
}

static int compare_keys(const void *left, const void *right) {
    const struct value *a = ((const struct value_entry *)left)->key;
    const struct value *b = ((const struct value_entry *)right)->key;
    if (a->type == VALUE_STR && b->type == VALUE_STR)
        return str_compare(a->str, b->str);
    if (is_number(a) && is_number(b))
        return (number_of(a) > number_of(b)) - (number_of(a) < number_of(b));
    return (int)a->type - (int)b->type;
}

void value_sort_keys(struct value *map) {
    assert(map->type == VALUE_MAP);
    if (map->map.len > 1)
        qsort(map->map.entries, map->map.len, sizeof *map->map.entries, compare_keys);
    reindex(map);
}

struct value_entry *value_sorted_entries(const struct value *map) {
    struct value_entry *entries = xreallocarray(NULL, map->map.len, sizeof *entries);
    for (size_t i = 0; i < map->map.len; i++)
        entries[i] = map->map.entries[i];
    qsort(entries, map->map.len, sizeof *entries, compare_keys);
    return entries;
}

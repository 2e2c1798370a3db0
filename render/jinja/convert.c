/* Values as the C types and collections that the rest of the engine works on. */
#include "render/jinja/python.h"
#include "render/jinja/text.h"

#include <math.h>

struct str jinja_need_str(struct render *r, const struct value *value) {
    if (value->type != VALUE_STR)
        jinja_wrong_type(r, value, "a string");
    return value->str;
}

int64_t jinja_need_int(struct render *r, const struct value *value) {
    if (!jinja_is_integer(value))
        jinja_wrong_type(r, value, "an integer");
    return value->type == VALUE_INT ? value->integer : value->boolean;
}

double jinja_need_real(struct render *r, const struct value *value) {
    if (!jinja_is_number(value))
        jinja_wrong_type(r, value, "a number");
    return value->type == VALUE_FLOAT ? value->real : (double)jinja_need_int(r, value);
}

struct value *jinja_need_map(struct render *r, struct value *value) {
    if (value->type != VALUE_MAP)
        jinja_wrong_type(r, value, "a mapping");
    return value;
}

struct str jinja_str_or(struct render *r, const struct value *value, const char *fallback) {
    return jinja_is_absent(value) ? str_of(fallback) : jinja_need_str(r, value);
}

int64_t jinja_int_or(struct render *r, const struct value *value, int64_t fallback) {
    return jinja_is_absent(value) ? fallback : jinja_need_int(r, value);
}

int64_t jinja_truncate(struct render *r, double real) {
    if (!(real >= -0x1p63 && real < 0x1p63))
        jinja_fail(r, "%g does not fit in a 64-bit integer", real);
    return (int64_t)real;
}

static void check_key(struct render *r, const struct value *key, int depth) {
    jinja_visit(r, depth);
    if (key->type == VALUE_MAP || (key->type == VALUE_LIST && !key->is_tuple))
        jinja_fail(r, "%s cannot be a key", jinja_type_name(key));
    if (key->type == VALUE_STR)
        jinja_spend(r, key->str.len / BYTES_PER_WORK);
    jinja_is_blank(r, key);
    for (size_t i = 0; key->type == VALUE_LIST && i < key->list.len; i++)
        check_key(r, key->list.items[i], depth + 1);
}

struct value *jinja_need_key(struct render *r, struct value *key) {
    check_key(r, key, 0);
    return key;
}

/* Adds to `*size` an estimate of the value's text. One list may be in it many times. */
static void measure(struct render *r, const struct value *value, bool plain, int depth,
                    size_t *size) {
    jinja_visit(r, depth);
    jinja_spend(r, plain ? WORK_PER_STEP : 1);
    *size += 2 * (size_t)depth + 4 + (value->type == VALUE_STR ? value->str.len : 0);
    jinja_check_output(r, *size);
    if (plain && value->type == VALUE_OBJECT)
        jinja_wrong_type(r, value, "plain data");
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        measure(r, value->list.items[i], plain, depth + 1, size);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++) {
        measure(r, value->map.entries[i].key, plain, depth + 1, size);
        measure(r, value->map.entries[i].value, plain, depth + 1, size);
    }
}

size_t jinja_need_finite(struct render *r, const struct value *value) {
    size_t size = 0;
    measure(r, value, false, 0, &size);
    return size;
}

size_t jinja_need_data(struct render *r, const struct value *value) {
    size_t size = 0;
    measure(r, value, true, 0, &size);
    return size;
}

bool jinja_is_iterable(const struct value *value) {
    return value->type == VALUE_STR || value->type == VALUE_LIST || value->type == VALUE_MAP;
}

struct value *jinja_items(struct render *r, struct value *value) {
    value = jinja_solid(r, value);
    if (value->type == VALUE_LIST) {
        jinja_spend(r, value->list.len);
        return value;
    }
    if (!jinja_is_iterable(value) && !jinja_is_blank(r, value))
        jinja_wrong_type(r, value, "a list, a mapping or a string");
    struct value *list = jinja_list(r, value->type == VALUE_MAP ? value->map.len : 0);
    for (size_t i = 0; value->type == VALUE_MAP && i < value->map.len; i++)
        value_append(list, value->map.entries[i].key);
    for (struct str rest = value->type == VALUE_STR ? value->str : STR(""); rest.len;)
        value_append(list, jinja_string(r, jinja_take_char(&rest)));
    return list;
}

struct value *jinja_items_copy(struct render *r, struct value *value) {
    struct value *list = jinja_items(r, value);
    return list == value ? jinja_list_of(r, list->list.items, list->list.len) : list;
}

struct value *jinja_pairs(struct render *r, const struct value *map) {
    struct value *list = jinja_list(r, map->map.len);
    for (size_t i = 0; i < map->map.len; i++)
        value_append(list, jinja_pair(r, map->map.entries[i].key, map->map.entries[i].value));
    return list;
}

void jinja_update(struct render *r, struct value *map, struct value *from) {
    if (!from)
        return;
    if (from->type == VALUE_MAP) {
        jinja_spend(r, 4 * from->map.len);
        for (size_t i = 0; i < from->map.len; i++)
            value_put(map, from->map.entries[i].key, from->map.entries[i].value);
        return;
    }
    if (!jinja_is_iterable(from))
        jinja_wrong_type(r, from, "a mapping or a list of pairs");
    const struct value *pairs = jinja_items(r, from);
    for (size_t i = 0; i < pairs->list.len; i++) {
        const struct value *pair = jinja_items(r, pairs->list.items[i]);
        if (pair->list.len != 2)
            jinja_fail(r, "expected pairs, but item %zu has %zu parts", i, pair->list.len);
        value_put(map, jinja_need_key(r, pair->list.items[0]), pair->list.items[1]);
    }
}

struct value *jinja_reverse(struct value *list) {
    for (size_t low = 0, high = list->list.len; low + 1 < high; low++) {
        struct value *item = list->list.items[low];
        list->list.items[low] = list->list.items[--high];
        list->list.items[high] = item;
    }
    return list;
}

void jinja_extend(struct render *r, struct value *list, struct value *from) {
    from = jinja_items(r, from);
    jinja_afford(r, from->list.len, 2 * sizeof(struct value *));
    for (size_t i = 0, len = from->list.len; i < len; i++) /* `from` may be `list` itself. */
        value_append(list, from->list.items[i]);
}

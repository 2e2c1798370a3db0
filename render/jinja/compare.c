/* Equality, order, membership and sorting. */
#include "render/jinja/python.h"

#include <sys/param.h>

static bool equal(struct render *r, const struct value *a, const struct value *b, int depth);

/* Inside a container, a thing equals itself without being looked at. */
static bool same_member(struct render *r, const struct value *a, const struct value *b, int depth) {
    jinja_visit(r, depth);
    return a == b || (b && equal(r, a, b, depth));
}

/* How many leading items two lists share. */
static size_t common_length(struct render *r, const struct value *a, const struct value *b,
                            int depth) {
    size_t i = 0;
    while (i < a->list.len && i < b->list.len &&
           same_member(r, a->list.items[i], b->list.items[i], depth + 1))
        i++;
    return i;
}

static bool equal_maps(struct render *r, const struct value *a, const struct value *b, int depth) {
    if (a->map.len != b->map.len)
        return false;
    for (size_t i = 0; i < a->map.len; i++) {
        const struct value_entry *entry = &a->map.entries[i];
        if (!same_member(r, entry->value, value_find(b, jinja_need_key(r, entry->key)), depth + 1))
            return false;
    }
    return true;
}

static bool equal(struct render *r, const struct value *a, const struct value *b, int depth) {
    if (a->type == VALUE_STR && b->type == VALUE_STR) {
        jinja_spend(r, MIN(a->str.len, b->str.len) / (4 * BYTES_PER_WORK));
        return str_equal(a->str, b->str);
    }
    if (a->type == VALUE_INT && b->type == VALUE_INT)
        return a->integer == b->integer;
    if (a->type == VALUE_LIST && b->type == VALUE_LIST)
        return a->is_tuple == b->is_tuple && a->list.len == b->list.len &&
               common_length(r, a, b, depth) == a->list.len;
    if (a->type == VALUE_MAP && b->type == VALUE_MAP)
        return equal_maps(r, a, b, depth);
    bool a_blank = jinja_is_blank(r, a), b_blank = jinja_is_blank(r, b);
    return (a_blank && b_blank) || value_equal(a, b);
}

static bool holds(enum operation op, long double a, long double b) {
    return op == OP_LESS ? a < b : op == OP_LESS_EQUAL ? a <= b : op == OP_GREATER ? a > b : a >= b;
}

static long double exactly(struct render *r, const struct value *number) {
    return number->type == VALUE_FLOAT ? number->real : (long double)jinja_need_int(r, number);
}

static bool ordered(struct render *r, enum operation op, const struct value *a,
                    const struct value *b) {
    for (int depth = 0;
         a->type == VALUE_LIST && b->type == VALUE_LIST && a->is_tuple == b->is_tuple; depth++) {
        size_t i = common_length(r, a, b, depth);
        if (i == a->list.len || i == b->list.len)
            return holds(op, a->list.len, b->list.len);
        a = a->list.items[i];
        b = b->list.items[i];
    }
    if (jinja_is_number(a) && jinja_is_number(b))
        return holds(op, exactly(r, a), exactly(r, b));
    if (a->type == VALUE_STR && b->type == VALUE_STR) {
        jinja_spend(r, MIN(a->str.len, b->str.len) / (4 * BYTES_PER_WORK));
        return holds(op, str_compare(a->str, b->str), 0);
    }
    if (jinja_is_undefined(a) || jinja_is_undefined(b))
        jinja_fail_undefined(r, jinja_is_undefined(a) ? a : b);
    jinja_fail(r, "cannot put %s and %s in order", jinja_type_name(a), jinja_type_name(b));
}

ptrdiff_t jinja_find_item(struct render *r, const struct value *list, struct value *item,
                          size_t from) {
    for (size_t i = from; i < list->list.len; i++)
        if (same_member(r, list->list.items[i], item, 0))
            return (ptrdiff_t)i;
    return -1;
}

static bool contains(struct render *r, const struct value *container, struct value *item) {
    if (container->type == VALUE_MAP)
        return value_find(container, jinja_need_key(r, item));
    if (container->type == VALUE_LIST)
        return jinja_find_item(r, container, item, 0) >= 0;
    if (container->type == VALUE_STR) {
        jinja_spend(r, container->str.len / BYTES_PER_WORK);
        return str_find(container->str, jinja_need_str(r, item)) >= 0;
    }
    const struct object_kind *kind =
        container->type == VALUE_OBJECT ? container->object.kind : NULL;
    if (kind && kind->contains)
        return kind->contains(r, item);
    if (!jinja_is_blank(r, container))
        jinja_wrong_type(r, container, "a list, a mapping or a string after 'in'");
    return false;
}

bool jinja_compare(struct render *r, enum operation op, struct value *a, struct value *b) {
    if (op == OP_EQUAL || op == OP_NOT_EQUAL)
        return equal(r, a, b, 0) == (op == OP_EQUAL);
    if (op == OP_IN || op == OP_NOT_IN)
        return contains(r, jinja_solid(r, b), a) == (op == OP_IN);
    return ordered(r, op, a, b);
}

/* qsort is not stable, and a comparison that fails could not leave it. */
static void merge_sort(struct render *r, struct value_entry *entries, struct value_entry *spare,
                       size_t count, enum operation before) {
    if (count < 2)
        return;
    size_t half = count / 2, left = 0, right = half;
    merge_sort(r, entries, spare, half, before);
    merge_sort(r, entries + half, spare, count - half, before);
    jinja_spend(r, 2 * count);
    memcpy(spare, entries, half * sizeof *entries);
    for (size_t to = 0; left < half; to++)
        entries[to] = right < count && ordered(r, before, entries[right].key, spare[left].key)
                          ? entries[right++]
                          : spare[left++];
}

void jinja_sort(struct render *r, struct value *list, struct value *keys, bool reverse) {
    size_t count = list->list.len;
    keys = keys ? keys : list;
    jinja_afford(r, 2 * count, sizeof(struct value_entry));
    struct value_entry *entries = arena_array(r->arena, count + count / 2, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct value_entry){keys->list.items[i], list->list.items[i]};
    merge_sort(r, entries, entries + count, count, reverse ? OP_GREATER : OP_LESS);
    for (size_t i = 0; i < count; i++) {
        keys->list.items[i] = entries[i].key;
        list->list.items[i] = entries[i].value;
    }
}

/* From declarations to the flat, ordered list of states. */
#include "render/high.h"

#include "base/merge.h"
#include "render/sls.h"

#include <stdlib.h>

#define LAST_ORDER_GAP 1000000
#define NAMES_PER_ORDER 10000.0

struct chunk {
    struct value *low;
    size_t name_number; /* From 1 for an entry of `names`, else 0. */
    size_t position;
    double order;
    const char *tiebreak;
};

struct chunks {
    struct arena *arena;
    struct chunk *items;
    size_t len, cap;
};

static void add_chunk(struct chunks *chunks, struct value *low, size_t name_number) {
    chunks->items =
        arena_grow(chunks->arena, chunks->items, chunks->len, &chunks->cap, sizeof *chunks->items);
    chunks->items[chunks->len] = (struct chunk){low, name_number, .position = chunks->len};
    chunks->len++;
}

static void add_names(struct chunks *chunks, const struct value *common,
                      const struct value *names) {
    struct arena *arena = chunks->arena;
    struct value *seen = value_map(arena);
    for (size_t i = 0; i < names->list.len; i++) {
        const struct value *name = names->list.items[i], *own = NULL;
        if (name->type == VALUE_MAP) {
            own = name->map.entries[0].value;
            name = name->map.entries[0].key;
        }
        const char *text = sls_scalar_text(arena, name);
        if (value_get(seen, text))
            continue;
        value_set_bool(seen, text, true);
        struct value *low = value_map(arena);
        merge_shallow(low, common);
        value_set_text(low, "name", text);
        for (size_t k = 0; value_is(own, VALUE_LIST) && k < own->list.len; k++)
            merge_shallow(low, own->list.items[k]);
        add_chunk(chunks, low, seen->map.len);
    }
}

static void add_declaration(struct chunks *chunks, struct value_entry id,
                            struct value_entry state) {
    struct value *low = value_map(chunks->arena), *function = NULL, *names = NULL;
    value_set(low, "state", state.key);
    value_set(low, "name", id.key);
    value_set(low, "__sls__", value_get(id.value, "__sls__"));
    value_set(low, "__env__", value_get(id.value, "__env__"));
    value_set(low, "__id__", id.key);
    for (size_t i = 0; i < state.value->list.len; i++) {
        struct value *item = state.value->list.items[i];
        function = item->type == VALUE_STR ? item : function;
        for (size_t k = 0; item->type == VALUE_MAP && k < item->map.len; k++) {
            struct value_entry entry = item->map.entries[k];
            if (value_is_text(entry.key, "names"))
                names = names ? merge_union(chunks->arena, names, entry.value) : entry.value;
            else if (value_is_text(entry.key, "name")) /* Salt falls back on the ID, too. */
                value_put(low, entry.key, entry.value->type == VALUE_STR ? entry.value : id.key);
            else if (!value_is_text(entry.key, "state"))
                value_put(low, entry.key, entry.value);
        }
    }
    value_set(low, "fun", function);
    if (names && names->list.len)
        add_names(chunks, low, names);
    else
        add_chunk(chunks, low, 0);
}

/* Salt's measure of "after all the numbered states". */
static double find_cap(const struct chunks *chunks) {
    double cap = 1;
    for (size_t i = 0; i < chunks->len; i++) {
        double order = (double)value_get_int(chunks->items[i].low, "order", 0);
        if (order > cap - 1 && order > 0)
            cap = order + 100;
    }
    return cap;
}

static void settle_order(struct arena *arena, struct chunk *chunk, double cap) {
    const struct value *given = value_get(chunk->low, "order");
    double order = cap;
    if (value_is(given, VALUE_INT))
        order = (double)given->integer;
    else if (value_is(given, VALUE_FLOAT) && given->real == given->real)
        order = given->real;
    else if (value_is_text(given, "first"))
        order = 0;
    else if (value_is_text(given, "last"))
        order = cap + LAST_ORDER_GAP;
    double shift = order < 0 ? cap + LAST_ORDER_GAP : 0;
    double shown = shift + (order + (double)chunk->name_number / NAMES_PER_ORDER);
    chunk->order = shift + order;
    bool is_whole =
        !chunk->name_number && !value_is(given, VALUE_FLOAT) && shown > -1e18 && shown < 1e18;
    value_set(chunk->low, "order",
              is_whole ? value_int(arena, (int64_t)shown) : value_float(arena, shown));
    chunk->tiebreak =
        arena_printf(arena, "%s%s%s", value_get_text(chunk->low, "state", ""),
                     value_get_text(chunk->low, "name", ""), value_get_text(chunk->low, "fun", ""));
}

static int compare_chunks(const void *a, const void *b) {
    const struct chunk *left = a, *right = b;
    if (left->order != right->order)
        return left->order < right->order ? -1 : 1;
    if (left->name_number != right->name_number)
        return left->name_number < right->name_number ? -1 : 1;
    int order = strcmp(left->tiebreak, right->tiebreak);
    return order ? order : left->position < right->position ? -1 : 1;
}

struct value *high_to_low(struct arena *arena, const struct value *high) {
    struct chunks chunks = {.arena = arena};
    for (size_t i = 0; i < high->map.len; i++) {
        struct value_entry id = high->map.entries[i];
        for (size_t k = 0; !high_is_private(id.key) && k < id.value->map.len; k++)
            if (!high_is_private(id.value->map.entries[k].key))
                add_declaration(&chunks, id, id.value->map.entries[k]);
    }
    double cap = find_cap(&chunks);
    for (size_t i = 0; i < chunks.len; i++)
        settle_order(arena, &chunks.items[i], cap);
    if (chunks.len)
        qsort(chunks.items, chunks.len, sizeof *chunks.items, compare_chunks);
    struct value *low = value_list(arena);
    for (size_t i = 0; i < chunks.len; i++)
        value_append(low, chunks.items[i].low);
    return low;
}

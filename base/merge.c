#include "base/merge.h"

#include "base/walk.h"

void merge_shallow(struct value *map, const struct value *addition) {
    for (size_t i = 0; i < addition->map.len; i++)
        value_put(map, addition->map.entries[i].key, addition->map.entries[i].value);
}

struct value *merge_union(struct arena *arena, const struct value *list,
                          const struct value *addition) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct value *joined = value_list(arena), *present = value_map(scratch);
    for (size_t i = 0; i < list->list.len; i++) {
        value_append(joined, list->list.items[i]);
        value_put(present, list->list.items[i], present);
    }
    for (size_t i = 0; i < addition->list.len; i++)
        if (!value_find(present, addition->list.items[i]))
            value_append(joined, addition->list.items[i]);
    return joined;
}

static void merge_level(struct walk *walk, struct value *map, const struct value *addition,
                        bool merge_lists) {
    if (!walk_enter(walk, addition))
        return;
    for (size_t i = 0; i < addition->map.len; i++) {
        struct value_entry entry = addition->map.entries[i];
        struct value *old = value_find(map, entry.key);
        if (value_is(old, VALUE_MAP) && entry.value->type == VALUE_MAP)
            merge_level(walk, old, entry.value, merge_lists);
        else if (merge_lists && value_is(old, VALUE_LIST) && entry.value->type == VALUE_LIST)
            value_put(map, entry.key, merge_union(map->map.arena, old, entry.value));
        else
            value_put(map, entry.key, entry.value);
    }
    walk_leave(walk);
}

void merge_deep(struct value *map, const struct value *addition, bool merge_lists) {
    struct walk walk = {0};
    merge_level(&walk, map, addition, merge_lists);
}

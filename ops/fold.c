#include "ops/fold.h"

#include "base/hostrange.h"
#include "base/pack.h"

#include <stdlib.h>

struct fold {
    struct arena *arena;
    struct table by_packed;
    struct fold_group **groups;
    size_t len, cap;
    struct buf packed;
};

static struct str packed_of(const void *group) {
    return ((const struct fold_group *)group)->packed;
}

static void release(void *data) {
    struct fold *fold = data;
    table_free(&fold->by_packed);
    buf_free(&fold->packed);
}

struct fold *fold_new(struct arena *arena) {
    struct fold *fold = arena_alloc(arena, sizeof *fold);
    *fold = (struct fold){.arena = arena, .by_packed.key_of = packed_of};
    arena_defer(arena, release, fold);
    return fold;
}

/* What differs between two runs of a state, or of a command, that did just the same. */
static bool is_incidental(const struct value *map, const struct value *key) {
    if (value_is_text(key, "start_time") || value_is_text(key, "duration"))
        return value_get(map, "__run_num__") != NULL;
    return value_is_text(key, "pid") && value_get(map, "retcode");
}

static void pack_essence(struct buf *out, const struct value *value, int depth);

static void pack_entries(struct buf *out, const struct value *map, int depth) {
    CLEANUP(freep) struct value_entry *entries = value_sorted_entries(map);
    size_t kept = 0;
    for (size_t i = 0; i < map->map.len; i++)
        if (!is_incidental(map, entries[i].key))
            entries[kept++] = entries[i];
    pack_map(out, kept);
    for (size_t i = 0; i < kept; i++) {
        pack_value(out, entries[i].key);
        pack_essence(out, entries[i].value, depth + 1);
    }
}

static void pack_essence(struct buf *out, const struct value *value, int depth) {
    if (depth >= VALUE_MAX_DEPTH && (value->type == VALUE_MAP || value->type == VALUE_LIST)) {
        pack_null(out);
    } else if (value->type == VALUE_MAP) {
        pack_entries(out, value, depth);
    } else if (value->type == VALUE_LIST) {
        pack_list(out, value->list.len);
        for (size_t i = 0; i < value->list.len; i++)
            pack_essence(out, value->list.items[i], depth + 1);
    } else {
        pack_value(out, value);
    }
}

static struct fold_group *add_group(struct fold *fold, bool failed) {
    struct fold_group *group = arena_alloc(fold->arena, sizeof *group);
    struct str packed = arena_str(fold->arena, buf_str(&fold->packed));
    struct error ignored;
    struct value *value = unpack_value(fold->arena, str_slice(packed, 1, packed.len), &ignored);
    *group = (struct fold_group){packed, value ?: value_null(fold->arena), .failed = failed};
    table_add(&fold->by_packed, group);
    fold->groups = arena_grow(fold->arena, fold->groups, fold->len, &fold->cap, sizeof(void *));
    return fold->groups[fold->len++] = group;
}

void fold_add(struct fold *fold, struct str name, const struct value *value, bool failed) {
    fold->packed.len = 0;
    pack_bool(&fold->packed, failed);
    pack_essence(&fold->packed, value, 0);
    struct fold_group *group =
        table_find(&fold->by_packed, buf_str(&fold->packed)) ?: add_group(fold, failed);
    group->names = arena_grow(fold->arena, group->names, group->len, &group->cap, sizeof name);
    group->names[group->len++] = arena_str(fold->arena, name);
}

static int compare_groups(const void *left, const void *right) {
    const struct fold_group *a = *(struct fold_group *const *)left;
    const struct fold_group *b = *(struct fold_group *const *)right;
    if (a->len != b->len)
        return a->len > b->len ? -1 : 1;
    return a->failed - b->failed ?: str_compare(a->hosts, b->hosts);
}

struct fold_group *const *fold_finish(struct fold *fold, size_t *count) {
    CLEANUP(buf_free) struct buf hosts = {0};
    for (size_t i = 0; i < fold->len; i++) {
        hosts.len = 0;
        hostrange_fold(&hosts, fold->groups[i]->names, fold->groups[i]->len);
        fold->groups[i]->hosts = arena_str(fold->arena, buf_str(&hosts));
    }
    if (fold->len > 1)
        qsort(fold->groups, fold->len, sizeof(void *), compare_groups);
    *count = fold->len;
    return fold->groups;
}

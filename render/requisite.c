#include "render/requisite.h"

#include "base/glob.h"
#include "render/sls.h"

#include <stdlib.h>

static const struct requisite requisites[] = {
    {"require", PLAN_REQUIRE, .not_inherited = true},
    {"require_any", .relation = PLAN_REQUIRE_ANY},
    {"require_in", PLAN_RELATION_COUNT, "require", true},
    {"watch", PLAN_WATCH, .not_inherited = true},
    {"watch_any", .relation = PLAN_WATCH_ANY},
    {"watch_in", PLAN_RELATION_COUNT, "watch", true},
    {"prereq", PLAN_PREREQ, .not_inherited = true},
    {"prereq_in", PLAN_RELATION_COUNT, "prereq", true},
    {"prerequired", PLAN_RELATION_COUNT, .not_inherited = true},
    {"onfail", PLAN_ONFAIL, .not_inherited = true},
    {"onfail_any", .relation = PLAN_ONFAIL_ANY},
    {"onfail_all", .relation = PLAN_ONFAIL_ALL},
    {"onfail_in", PLAN_RELATION_COUNT, "onfail", true},
    {"onchanges", PLAN_ONCHANGES, .not_inherited = true},
    {"onchanges_any", .relation = PLAN_ONCHANGES_ANY},
    {"onchanges_in", PLAN_RELATION_COUNT, "onchanges", true},
    {"listen", .relation = PLAN_RELATION_COUNT},
    {"listen_in", .relation = PLAN_RELATION_COUNT},
    {"use", PLAN_RELATION_COUNT, .not_inherited = true},
    {"use_in", PLAN_RELATION_COUNT, .not_inherited = true},
};

const struct requisite *requisite_named(const struct value *key) {
    for (size_t i = 0; key->type == VALUE_STR && i < COUNT_OF(requisites); i++)
        if (key->str.data[0] == requisites[i].name[0] && str_is(key->str, requisites[i].name))
            return &requisites[i];
    return NULL;
}

static void add_reference(struct arena *arena, struct references *all, const char *kind,
                          const struct value *target) {
    if (target->type == VALUE_NULL)
        return;
    const char *pattern = sls_scalar_text(arena, target);
    if (!kind || !pattern) {
        all->malformed = true;
        return;
    }
    all->items = arena_grow(arena, all->items, all->len, &all->cap, sizeof *all->items);
    all->items[all->len++] = (struct reference){kind, pattern};
}

static void add_item(struct arena *arena, struct references *all, const struct value *item) {
    if (item->type != VALUE_MAP)
        add_reference(arena, all, "id", item);
    for (size_t i = 0; item->type == VALUE_MAP && i < item->map.len; i++)
        add_reference(arena, all, sls_scalar_text(arena, item->map.entries[i].key),
                      item->map.entries[i].value);
}

struct references references_read(struct arena *arena, const struct value *given) {
    struct references all = {0};
    if (given->type != VALUE_LIST)
        add_item(arena, &all, given);
    for (size_t i = 0; given->type == VALUE_LIST && i < given->list.len; i++)
        add_item(arena, &all, given->list.items[i]);
    return all;
}

struct index_entry {
    const char *kind, *name;
    size_t state;
};

struct state_index {
    struct arena *arena;
    struct index_entry *entries; /* Sorted once `groups` exists. */
    size_t len, cap;
    struct value *groups; /* By "kind:pattern". */
};

struct state_index *state_index_new(struct arena *arena) {
    struct state_index *index = arena_alloc(arena, sizeof *index);
    index->arena = arena;
    return index;
}

void state_index_add(struct state_index *index, const char *kind, const char *name, size_t state) {
    index->entries =
        arena_grow(index->arena, index->entries, index->len, &index->cap, sizeof *index->entries);
    index->entries[index->len++] = (struct index_entry){kind, name, state};
}

static int compare_entries(const void *a, const void *b) {
    const struct index_entry *left = a, *right = b;
    int order = strcmp(left->kind, right->kind);
    return order ? order : strcmp(left->name, right->name);
}

static int compare_numbers(const void *a, const void *b) {
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    return (left > right) - (left < right);
}

static size_t first_not_before(const struct state_index *index, const struct index_entry *wanted) {
    size_t low = 0, high = index->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_entries(&index->entries[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void sort_unique(struct plan_group *group) {
    if (!group->len)
        return;
    qsort(group->steps, group->len, sizeof *group->steps, compare_numbers);
    size_t kept = 1;
    for (size_t i = 1; i < group->len; i++)
        if (group->steps[i] != group->steps[kept - 1])
            group->steps[kept++] = group->steps[i];
    group->len = kept;
}

static void search(const struct state_index *index, struct reference reference,
                   struct plan_group *group) {
    size_t fixed = strcspn(reference.pattern, "*?[");
    bool is_glob = reference.pattern[fixed];
    CLEANUP(freep) char *prefix = str_dup(str_bytes(reference.pattern, fixed));
    struct index_entry wanted = {.kind = reference.kind, .name = prefix};
    for (size_t i = first_not_before(index, &wanted); i < index->len; i++) {
        const struct index_entry *entry = &index->entries[i];
        if (strcmp(entry->kind, reference.kind) != 0 ||
            strncmp(entry->name, prefix, fixed + !is_glob) != 0)
            break;
        /* A name with brackets in it, such as a shell test, is found by its own spelling too. */
        if (strcmp(entry->name, reference.pattern) == 0 ||
            glob_matches(reference.pattern, entry->name))
            plan_group_add(index->arena, group, entry->state);
    }
    sort_unique(group);
}

struct plan_group *state_index_find(struct state_index *index, struct reference reference) {
    if (!index->groups) {
        index->groups = value_map(index->arena);
        if (index->len)
            qsort(index->entries, index->len, sizeof *index->entries, compare_entries);
    }
    struct value *key = value_printf(index->arena, "%s:%s", reference.kind, reference.pattern);
    const struct value *known = value_find(index->groups, key);
    if (known)
        return known->object.data;
    struct plan_group *group = arena_alloc(index->arena, sizeof *group);
    search(index, reference, group);
    value_put(index->groups, key, value_object(index->arena, index, group));
    return group;
}

/* Groups and membership. What is derived from them is kept until `version` moves on. */
#include "render/playbook/inventory.h"

#include "render/playbook/words.h"

#include <stdlib.h>

void host_list_add(struct arena *arena, struct host_list *list, struct inventory_host *host) {
    list->items = arena_grow(arena, list->items, list->len, &list->cap, sizeof host);
    list->items[list->len++] = host;
}

struct value *host_list_names(struct arena *arena, struct host_list list) {
    struct value *names = value_list(arena);
    for (size_t i = 0; i < list.len; i++)
        value_append(names, value_text(arena, list.items[i]->name));
    return names;
}

static void add_group(struct arena *arena, struct group_list *list, struct inventory_group *group) {
    list->items = arena_grow(arena, list->items, list->len, &list->cap, sizeof group);
    list->items[list->len++] = group;
}

struct inventory *inventory_new(struct project *project) {
    struct arena *arena = project->arena;
    struct inventory *inventory = arena_alloc(arena, sizeof *inventory);
    *inventory = (struct inventory){project,           value_map(arena),    value_map(arena),
                                    value_list(arena), value_map(arena),    value_map(arena),
                                    .version = 1,      .folders_version = 1};
    inventory->all = inventory_group(inventory, STR("all"));
    inventory->ungrouped = inventory_group(inventory, STR("ungrouped"));
    return inventory;
}

void inventory_use_playbook_folder(struct inventory *inventory, const char *folder) {
    if (inventory->playbook_folder && strcmp(folder, inventory->playbook_folder) == 0)
        return;
    inventory->playbook_folder = folder;
    inventory->version++;
    inventory->folders_version++;
}

static struct inventory_host *new_host(struct arena *arena, struct str name) {
    struct inventory_host *host = arena_alloc(arena, sizeof *host);
    *host = (struct inventory_host){arena_str(arena, name).data, .vars = value_map(arena)};
    return host;
}

struct inventory_host *inventory_host(struct inventory *inventory, struct str name) {
    struct arena *arena = inventory->project->arena;
    const struct value *found = value_find_str(inventory->hosts, name);
    if (found)
        return found->object.data;
    struct inventory_host *host = new_host(arena, name);
    value_put(inventory->hosts, value_str(arena, name), value_object(arena, NULL, host));
    host_list_add(arena, &inventory->ungrouped->hosts, host);
    inventory->version++;
    return host;
}

struct inventory_group *inventory_group(struct inventory *inventory, struct str name) {
    struct arena *arena = inventory->project->arena;
    const struct value *found = value_find_str(inventory->groups, name);
    if (found)
        return found->object.data;
    struct inventory_group *group = arena_alloc(arena, sizeof *group);
    *group = (struct inventory_group){arena_str(arena, name).data, .vars = value_map(arena),
                                      .depth = inventory->all != NULL};
    value_put(inventory->groups, value_str(arena, name), value_object(arena, NULL, group));
    return group;
}

/* False if the two were linked already. */
static bool link_once(struct inventory *inventory, const void *group, const void *member) {
    const void *pair[] = {group, member};
    struct str key = str_bytes(pair, sizeof pair);
    if (value_find_str(inventory->memberships, key))
        return false;
    struct value *kept = value_str(inventory->project->arena, key);
    value_put(inventory->memberships, kept, kept);
    inventory->version++;
    return true;
}

void inventory_join(struct inventory *inventory, struct inventory_group *group,
                    struct inventory_host *host) {
    if (group == inventory->all || group == inventory->ungrouped ||
        !link_once(inventory, group, host))
        return;
    host_list_add(inventory->project->arena, &group->hosts, host);
    add_group(inventory->project->arena, &host->groups, group);
}

static int deepen(struct inventory_group *group, size_t depth, const struct inventory_group *origin,
                  struct error *err) {
    if (group == origin)
        return error_set(err, "the group '%s' would be inside itself", group->name);
    if (depth > VALUE_MAX_DEPTH)
        return error_set(err, "groups nest more than %d levels deep", VALUE_MAX_DEPTH);
    if (group->depth >= depth)
        return 0;
    group->depth = depth;
    for (size_t i = 0; i < group->children.len; i++)
        if (deepen(group->children.items[i], depth + 1, origin, err) < 0)
            return -1;
    return 0;
}

int inventory_adopt(struct inventory *inventory, struct inventory_group *parent,
                    struct inventory_group *child, struct error *err) {
    if (child == inventory->all)
        return error_set(err, "'all' cannot be inside another group");
    if (deepen(child, parent->depth + 1, parent, err) < 0)
        return -1;
    if (child == inventory->ungrouped || !link_once(inventory, parent, child))
        return 0;
    add_group(inventory->project->arena, &parent->children, child);
    add_group(inventory->project->arena, &child->parents, parent);
    return 0;
}

struct inventory_host *inventory_find(struct inventory *inventory, struct str name) {
    const struct value *found = value_find_str(inventory->hosts, name);
    if (found || !words_include("localhost 127.0.0.1 ::1", name))
        return found ? found->object.data : NULL;
    if (!inventory->localhost) {
        inventory->localhost = new_host(inventory->project->arena, name);
        value_set_text(inventory->localhost->vars, "ansible_connection", "local");
    }
    return inventory->localhost;
}

struct inventory_host *inventory_delegate(struct inventory *inventory, struct str name) {
    struct arena *arena = inventory->project->arena;
    struct inventory_host *host = inventory_find(inventory, name);
    if (!host && !value_find_str(inventory->stand_ins, name))
        value_put(inventory->stand_ins, value_str(arena, name),
                  value_object(arena, NULL, new_host(arena, name)));
    return host ?: value_find_str(inventory->stand_ins, name)->object.data;
}

static void visit_group(struct inventory *inventory, struct arena *arena, struct group_list *queue,
                        struct inventory_group *group) {
    if (group->seen_at != inventory->visit)
        add_group(arena, queue, group);
    group->seen_at = inventory->visit;
}

/* Extends `queue`, level by level, to all that lies above or below it. */
static void spread(struct inventory *inventory, struct arena *arena, struct group_list *queue,
                   bool upward) {
    for (size_t i = 0; i < queue->len; i++) {
        const struct group_list *next =
            upward ? &queue->items[i]->parents : &queue->items[i]->children;
        for (size_t j = 0; j < next->len; j++)
            visit_group(inventory, arena, queue, next->items[j]);
    }
}

/* Every group that has no parent is a child of `all`, with `ungrouped` first. */
static struct group_list descendants(struct inventory *inventory, struct arena *arena,
                                     struct inventory_group *group) {
    struct group_list queue = {0};
    inventory->visit++;
    visit_group(inventory, arena, &queue, group);
    if (group == inventory->all) {
        visit_group(inventory, arena, &queue, inventory->ungrouped);
        for (size_t i = 0; i < group->children.len; i++)
            visit_group(inventory, arena, &queue, group->children.items[i]);
    }
    for (size_t i = 0; group == inventory->all && i < inventory->groups->map.len; i++) {
        struct inventory_group *other = inventory->groups->map.entries[i].value->object.data;
        if (!other->parents.len)
            visit_group(inventory, arena, &queue, other);
    }
    spread(inventory, arena, &queue, false);
    return queue;
}

const struct value *inventory_members(struct inventory *inventory, struct inventory_group *group) {
    if (group->members_at == inventory->version)
        return group->members;
    struct arena *arena = inventory->project->arena;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct group_list groups = descendants(inventory, scratch, group);
    group->members = value_list(arena);
    group->members_at = inventory->version;
    for (size_t i = 0; i < groups.len; i++) {
        for (size_t j = 0; j < groups.items[i]->hosts.len; j++) {
            struct inventory_host *host = groups.items[i]->hosts.items[j];
            if (host->seen_at == inventory->visit ||
                (groups.items[i] == inventory->ungrouped && host->groups.len))
                continue;
            host->seen_at = inventory->visit;
            value_append(group->members, value_text(arena, host->name));
        }
    }
    return group->members;
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(struct inventory_group *const *)a)->name,
                  (*(struct inventory_group *const *)b)->name);
}

static int by_strength(const void *a, const void *b) {
    const struct inventory_group *const *left = a, *const *right = b;
    if ((*left)->depth != (*right)->depth)
        return (*left)->depth < (*right)->depth ? -1 : 1;
    int64_t first = value_get_int((*left)->vars, "ansible_group_priority", 1);
    int64_t second = value_get_int((*right)->vars, "ansible_group_priority", 1);
    return first != second ? (first < second ? -1 : 1) : by_name(a, b);
}

static struct group_list groups_of(struct inventory *inventory, struct arena *arena,
                                   const struct inventory_host *host,
                                   int (*order)(const void *, const void *)) {
    struct group_list groups = {0};
    inventory->visit++;
    visit_group(inventory, arena, &groups, inventory->all);
    if (!host->groups.len && host != inventory->localhost)
        visit_group(inventory, arena, &groups, inventory->ungrouped);
    for (size_t i = 0; i < host->groups.len; i++)
        visit_group(inventory, arena, &groups, host->groups.items[i]);
    spread(inventory, arena, &groups, true);
    if (groups.len > 1)
        qsort(groups.items + 1, groups.len - 1, sizeof *groups.items, order);
    return groups;
}

struct value *inventory_group_names(struct inventory *inventory, struct arena *arena,
                                    struct inventory_host *host) {
    struct group_list groups = groups_of(inventory, arena, host, by_name);
    struct value *names = value_list(arena);
    for (size_t i = 1; i < groups.len; i++)
        value_append(names, value_text(arena, groups.items[i]->name));
    return names;
}

/* A pair: the variables beside the inventory, and those beside the playbook. */
static struct value *read_vars(struct inventory *inventory, const char *kind, const char *name,
                               struct error *err) {
    struct project *project = inventory->project;
    struct value *pair = value_list(project->arena);
    value_append(pair, value_map(project->arena));
    value_append(pair, value_map(project->arena));
    size_t count = inventory->folders->list.len;
    /* A host may have had a say in the name, so it must lead to no other folder. */
    bool is_plain = !strchr(name, '/') && name[strspn(name, ".")];
    for (size_t i = 0; i <= count && is_plain; i++) {
        const char *folder =
            i < count ? inventory->folders->list.items[i]->str.data : inventory->playbook_folder;
        CLEANUP(freep) char *stem = folder ? xasprintf("%s/%s/%s", folder, kind, name) : NULL;
        if (stem && project_merge_vars(project, stem, pair->list.items[i == count], err) < 0)
            return NULL;
    }
    return pair;
}

static void add_layer(struct value *layers, struct value *vars) {
    if (vars->map.len)
        value_append(layers, vars);
}

const struct value *inventory_layers(struct inventory *inventory, struct inventory_host *host,
                                     struct error *err) {
    if (host->layers_at == inventory->version)
        return host->layers;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct group_list groups = groups_of(inventory, scratch, host, by_strength);
    struct value *layers = value_list(inventory->project->arena);
    for (size_t i = 0; i < groups.len; i++) {
        struct inventory_group *group = groups.items[i];
        if (group->files_at != inventory->folders_version &&
            !(group->from_files = read_vars(inventory, "group_vars", group->name, err)))
            return NULL;
        group->files_at = inventory->folders_version;
        add_layer(layers, group->vars);
    }
    for (size_t place = 0; place < 2; place++)
        add_layer(layers, inventory->all->from_files->list.items[place]);
    for (size_t place = 0; place < 2; place++)
        for (size_t i = 1; i < groups.len; i++)
            add_layer(layers, groups.items[i]->from_files->list.items[place]);
    const struct value *own = read_vars(inventory, "host_vars", host->name, err);
    if (!own)
        return NULL;
    value_append(layers, host->vars);
    if (host->added)
        value_append(layers, host->added);
    for (size_t place = 0; place < 2; place++)
        add_layer(layers, own->list.items[place]);
    host->layers_at = inventory->version;
    return host->layers = layers;
}

/* The op `inventory`: a target's agents, grouped by the values of some grains in the roster. An
 * agent counts once for each member of a list. Linear in the agents and in what they count for. */
#include "router/requests.h"

enum {
    MAX_GRAINS = 16,
    MAX_GROUPS_PER_AGENT = 4096,
    MAX_BYTES = 1 << 30,
};

struct group {
    struct str values; /* Packed, one after another. */
    struct group *next;
    const struct node *latest; /* A list may hold a value twice. */
    int64_t count, down;
    const struct node **members; /* If names are wanted. */
    size_t cap;
};

struct column {
    struct str key, rest; /* The top-level grain, and the path within it. */
    struct grainset_hint hint;
    struct value *value; /* The present agent's. */
};

struct census {
    struct arena *arena, *scratch;
    struct column columns[MAX_GRAINS];
    size_t column_count;
    struct str delimiter;
    bool with_names;
    struct table by_values;
    struct group *groups;
    struct buf values;
};

static struct str values_of(const void *group) {
    return ((const struct group *)group)->values;
}

static void census_free(struct census *census) {
    table_free(&census->by_values);
    buf_free(&census->values);
    arena_free(census->scratch);
}

static int read_columns(struct census *census, const struct value *grains, struct error *err) {
    if (!value_is(grains, VALUE_LIST) || grains->list.len > MAX_GRAINS)
        return error_set(err, "grains must be a list of at most %d", MAX_GRAINS);
    if (!census->delimiter.len)
        return error_set(err, "the delimiter is empty");
    for (size_t i = 0; i < grains->list.len; i++) {
        if (!value_is(grains->list.items[i], VALUE_STR))
            return error_set(err, "a grain's name must be a string");
        struct str path = grains->list.items[i]->str;
        ptrdiff_t at = str_find(path, census->delimiter);
        census->columns[census->column_count++] =
            at < 0 ? (struct column){.key = path}
                   : (struct column){
                         str_slice(path, 0, (size_t)at),
                         .rest = str_slice(path, (size_t)at + census->delimiter.len, path.len)};
    }
    return 0;
}

static void join_group(struct census *census, const struct node *node) {
    struct group *group = table_find(&census->by_values, buf_str(&census->values));
    if (!group) {
        group = arena_alloc(census->arena, sizeof *group);
        *group = (struct group){arena_str(census->arena, buf_str(&census->values)),
                                .next = census->groups};
        table_add(&census->by_values, census->groups = group);
    }
    if (group->latest == node)
        return;
    if (census->with_names) {
        group->members = arena_grow(census->arena, group->members, (size_t)group->count,
                                    &group->cap, sizeof *group->members);
        group->members[group->count] = node;
    }
    group->latest = node;
    group->count++;
    group->down += !node_is_up(node);
}

static size_t members_in(const struct value *value) {
    return value_is(value, VALUE_LIST) ? value->list.len : 0;
}

/* Joins a group for each way to pick from the columns from `index` on. */
static void spread(struct census *census, const struct node *node, size_t index, bool splits) {
    if (index == census->column_count) {
        join_group(census, node);
        return;
    }
    const struct value *value = census->columns[index].value;
    size_t len = census->values.len, members = splits ? members_in(value) : 0;
    for (size_t i = 0; i < members || i == 0; i++) {
        census->values.len = len;
        pack_value(&census->values, members ? value->list.items[i] : value);
        if (arena_used(census->arena) <= MAX_BYTES)
            spread(census, node, index + 1, splits);
    }
}

static void count_agent(struct census *census, const struct node *node) {
    struct error ignored;
    size_t ways = 1;
    for (struct column *column = census->columns; column < census->columns + census->column_count;
         column++) {
        struct str packed = grainset_get(node->grains, column->key, &column->hint);
        struct value *value = packed.len ? unpack_value(census->scratch, packed, &ignored) : NULL;
        if (value && column->rest.len)
            value = value_traverse(value, column->rest, census->delimiter);
        column->value = value ?: value_null(census->scratch);
        if (ways <= MAX_GROUPS_PER_AGENT && members_in(value))
            ways *= members_in(value);
    }
    census->values.len = 0;
    spread(census, node, 0, ways <= MAX_GROUPS_PER_AGENT);
    arena_reset(census->scratch);
}

static void pack_names(struct buf *out, const struct group *group, bool only_down) {
    pack_list(out, (size_t)(only_down ? group->down : group->count));
    for (int64_t i = 0; i < group->count; i++)
        if (!only_down || !node_is_up(group->members[i]))
            pack_str(out, node_address(group->members[i]));
}

static void send_group(struct request *request, struct census *census, const struct group *group) {
    struct buf *item = &census->values;
    item->len = 0;
    pack_map(item, census->with_names ? 5 : 3);
    pack_str(item, STR("values"));
    pack_list(item, census->column_count);
    buf_add(item, group->values);
    pack_str(item, STR("count"));
    pack_int(item, group->count);
    pack_str(item, STR("down"));
    pack_int(item, group->down);
    if (census->with_names) {
        pack_str(item, STR("names"));
        pack_names(item, group, false);
        pack_str(item, STR("names_down"));
        pack_names(item, group, true);
    }
    request_send_packed(request, buf_str(item));
}

int request_inventory(struct request *request, struct error *err) {
    const struct value *fields = request->fields;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(census_free)
    struct census census = {
        arena, arena_new(), .delimiter = str_of(value_get_text(fields, "delimiter", ":")),
        .with_names = value_truthy(value_get(fields, "names")), .by_values.key_of = values_of};
    struct selection selection;
    int status = read_columns(&census, value_get(fields, "grains"), err) < 0
                     ? -1
                     : request_resolve(request, &selection, err);
    if (status != 0)
        return status;
    if (census.with_names)
        selection_sort(&selection);
    int64_t down = 0;
    for (size_t i = 0; i < selection.len; i++) {
        count_agent(&census, selection.nodes[i]);
        down += !node_is_up(selection.nodes[i]);
        if (arena_used(arena) > MAX_BYTES)
            return error_set(err, "the inventory is past %d GiB; name fewer grains or agents",
                             MAX_BYTES >> 30);
    }
    struct value *head = value_map(arena);
    value_set_int(head, "agents", (int64_t)selection.len);
    value_set_int(head, "down", down);
    value_set(head, "warnings", selection.warnings);
    request_send_item(request, head);
    for (const struct group *group = census.groups; group; group = group->next)
        send_group(request, &census, group);
    return REPLY_COMPLETE;
}

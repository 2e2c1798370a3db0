#include "cli/tree.h"

#include <inttypes.h>

static int64_t notable_skew(const struct value *node) {
    int64_t skew_s = value_get_int(node, "skew_s", 0);
    return skew_s >= TREE_SKEW_SECONDS || skew_s <= -TREE_SKEW_SECONDS ? skew_s : 0;
}

const char *tree_state(const struct value *node) {
    if (!flag_of(node, "up"))
        return "down";
    if (flag_of(node, "in_use"))
        return value_get_text(node, "health", "up");
    return flag_of(node, "conflict") && !flag_of(node, "pinned") ? "unused" : "standby";
}

struct value *tree_notes(struct arena *arena, const struct value *node) {
    struct value *notes = value_list(arena);
    int64_t skew_s = notable_skew(node);
    if (flag_of(node, "conflict"))
        value_append(notes, value_text(arena, "conflict: two keys claim this name"));
    if (flag_of(node, "clone"))
        value_append(notes, value_text(arena, "clone: two processes use its key"));
    if (skew_s)
        value_append(notes, value_printf(arena, "clock skew: %" PRIu64 " s %s",
                                         skew_s > 0 ? (uint64_t)skew_s : -(uint64_t)skew_s,
                                         skew_s > 0 ? "ahead" : "behind"));
    return notes;
}

const char *tree_label(struct arena *arena, const struct value *node) {
    const char *name = value_get_text(node, "name", "");
    return flag_of(node, "ssh") ? arena_printf(arena, "%s (ssh)", name) : name;
}

bool tree_is_troubled(const struct value *node) {
    return !flag_of(node, "up") || flag_of(node, "conflict") || flag_of(node, "clone") ||
           notable_skew(node) || value_is_text(value_get(node, "health"), "degraded");
}

const char *tree_format_span(struct arena *arena, int64_t span_us) {
    if (span_us >= 1000000)
        return arena_printf(arena, "%.1f s", (double)span_us / 1e6);
    return arena_printf(arena, "%.*f ms", span_us < 10000 ? 2 : 0, (double)span_us / 1e3);
}

const char *tree_format_seen(struct arena *arena, const struct value *node, int64_t now_s) {
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    if (flag_of(node, "up"))
        return "now";
    int64_t seen_s = value_get_int(node, "last_seen", 0);
    if (seen_s <= 0)
        return "never";
    int64_t age_s = now_s > seen_s ? now_s - seen_s : 0;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && age_s < 2 * units[unit].seconds)
        unit++;
    return arena_printf(arena, "%" PRId64 "%c", age_s / units[unit].seconds, units[unit].letter);
}

static bool is_hidden(const struct place *place, const struct tree_filter *filter) {
    if (!place->parent)
        return false;
    if (place->parent->hidden || (filter->depth >= 0 && place->depth > filter->depth))
        return true;
    if (!filter->state)
        return false;
    if (strcmp(filter->state, "up") == 0)
        return !flag_of(place->item, "up");
    return value_is_text(value_get(place->item, "health"), "full");
}

static void drop_agents(struct value *item) {
    struct value *agents = value_get(item, "agents");
    if (!items_of(agents).len)
        return;
    value_set_int(item, "agents_omitted",
                  value_get_int(item, "agents_omitted", 0) + (int64_t)agents->list.len);
    agents->list.len = 0;
}

static void attach(struct tree *tree, struct place *place, const struct tree_filter *filter) {
    struct place *parent = place->parent;
    struct items agents = items_of(value_get(place->item, "agents"));
    place->depth = parent ? parent->depth + 1 : 0;
    place->hidden = is_hidden(place, filter);
    place->troubled = tree_is_troubled(place->item) || (agents.len && tree_is_troubled(*agents.at));
    if (place->depth == filter->depth)
        drop_agents(place->item);
    if (!parent) {
        tree->agents += value_get_int(place->item, "agents_up", 0) +
                        value_get_int(place->item, "agents_down", 0);
    } else if (!place->hidden) {
        parent->children = arena_grow(tree->arena, parent->children, parent->child_count,
                                      &parent->child_cap, sizeof place);
        parent->children[parent->child_count++] = place;
    }
}

struct tree tree_build(struct arena *arena, const struct value *items,
                       const struct tree_filter *filter) {
    struct tree tree = {.arena = arena};
    tree.places = arena_array(arena, items->list.len, sizeof *tree.places);
    struct value *by_path = value_map(arena); /* The path of a place's children, to its index. */
    for (size_t i = 0; i < items->list.len; i++) {
        struct value *item = items->list.items[i];
        const char *path = value_get_text(item, "path", NULL);
        if (item->type != VALUE_MAP || (!path && filter->subtree))
            continue;
        struct place *place = &tree.places[tree.len];
        const struct value *above = path ? value_get(by_path, path) : NULL;
        *place = (struct place){.item = item,
                                .name = value_get_text(item, "name", ""),
                                .parent = above ? &tree.places[above->integer] : NULL};
        value_set_int(by_path, path ? arena_printf(arena, "%s%s/", path, place->name) : "",
                      (int64_t)tree.len++);
        attach(&tree, place, filter);
    }
    for (size_t i = tree.len; i-- > 0;) {
        struct place *place = &tree.places[i];
        if (place->parent) {
            place->parent->relays_below += place->relays_below + 1;
            place->parent->troubled |= place->troubled;
        }
    }
    return tree;
}

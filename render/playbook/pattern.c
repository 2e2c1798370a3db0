/* Patterns of hosts. Whatever their order, the plain parts are joined first, then each "&" part
 * narrows that, and each "!" part is taken away. */
#include "render/playbook/inventory.h"

#include "base/glob.h"
#include "base/regex.h"

#include <sys/param.h>

struct matcher {
    const char *text;
    struct regex *regex;
};

static bool matches(const struct matcher *matcher, struct str name) {
    struct error ignored;
    return matcher->regex ? regex_find(matcher->regex, name, REGEX_MATCH, &ignored) > 0
                          : glob_matches(matcher->text, name.data);
}

static void add_members(struct inventory *inventory, struct value *set, const struct value *group) {
    const struct value *members = inventory_members(inventory, group->object.data);
    for (size_t i = 0; i < members->list.len; i++)
        value_put(set, members->list.items[i], members->list.items[i]);
}

/* Adds names to the map `set`, and tells whether the text names anything, if only an empty group.
 */
static bool gather(struct inventory *inventory, const struct matcher *matcher, struct value *set) {
    bool plain = !matcher->regex && !glob_has_wildcard(matcher->text), found = false;
    const struct value *groups = inventory->groups, *hosts = inventory->hosts;
    for (size_t i = 0; i < groups->map.len; i++) {
        if (matches(matcher, groups->map.entries[i].key->str)) {
            add_members(inventory, set, groups->map.entries[i].value);
            found = true;
        }
    }
    for (size_t i = 0; !plain && i < hosts->map.len; i++)
        if (matches(matcher, hosts->map.entries[i].key->str))
            value_put(set, hosts->map.entries[i].key, hosts->map.entries[i].key);
    const struct inventory_host *host = inventory_find(inventory, str_of(matcher->text));
    if (host && !found)
        value_set_text(set, host->name, host->name);
    return found || set->map.len;
}

/* Takes "[1]", "[-1]" or "[0:2]" off the end. The last place is included. */
static void take_subscript(struct str *part, int64_t *first, int64_t *last) {
    const char *open = memrchr(part->data, '[', part->len);
    if (!open || open == part->data || !str_ends_with(*part, STR("]")))
        return;
    size_t at = (size_t)(open - part->data);
    struct str inside = str_slice(*part, at + 1, part->len - 1), rest = inside, start = STR("");
    int64_t from = 0, to = INT64_MAX;
    str_next_field(&rest, ':', &start);
    if (!inside.len || (start.len && !str_to_int(start, &from)) ||
        (rest.len && !str_to_int(rest, &to)))
        return;
    *first = from;
    *last = start.len == inside.len ? from : to;
    *part = str_slice(*part, 0, at);
}

static struct value *select_part(struct inventory *inventory, struct arena *arena, struct str part,
                                 struct value *unmatched, struct error *err) {
    struct matcher matcher = {0};
    int64_t first = 0, last = INT64_MAX;
    if (!str_starts_with(part, STR("~")))
        take_subscript(&part, &first, &last);
    else if (!(matcher.regex = regex_compile(arena, str_slice(part, 1, part.len), 0, err)))
        return NULL;
    matcher.text = arena_str(arena, part).data;
    struct value *all = value_map(arena), *set = value_map(arena);
    if (!gather(inventory, &matcher, all) && unmatched)
        value_append(unmatched, value_str(arena, part));
    int64_t len = (int64_t)all->map.len;
    last = MIN(last < 0 ? last + len : last, len - 1);
    for (int64_t i = MAX(first < 0 ? first + len : first, 0); i <= last; i++)
        value_put(set, all->map.entries[i].key, all->map.entries[i].key);
    return set;
}

/* Commas part a pattern, and so do colons, unless they are part of an address or a subscript. */
static struct value *split(struct inventory *inventory, struct arena *arena, struct str pattern) {
    struct value *parts = value_list(arena);
    bool has_comma = str_find(pattern, STR(",")) >= 0, inside = false;
    bool whole = !has_comma && inventory_find(inventory, pattern);
    for (size_t start = 0, i = 0; i <= pattern.len; i++) {
        char c = i < pattern.len ? pattern.data[i] : ',';
        inside = c == '[' || (inside && c != ']');
        if (c != ',' && (has_comma || whole || inside || (c != ':' && c != ' ')))
            continue;
        struct str part = str_trim(str_slice(pattern, start, i));
        const struct value *inner = has_comma ? split(inventory, arena, part) : NULL;
        for (size_t j = 0; inner && j < inner->list.len; j++)
            value_append(parts, inner->list.items[j]);
        if (!inner && part.len)
            value_append(parts, value_str(arena, part));
        start = i + 1;
    }
    return parts;
}

int inventory_select(struct inventory *inventory, struct arena *arena, struct str pattern,
                     struct host_list *hosts, struct value *unmatched, struct error *err) {
    const struct value *parts = split(inventory, arena, pattern);
    struct value *joined = NULL, *narrowing = value_list(arena), *excluded = value_map(arena);
    for (size_t i = 0; i < parts->list.len; i++) {
        struct str part = parts->list.items[i]->str;
        bool narrows = part.data[0] == '&', excludes = part.data[0] == '!';
        struct value *set = select_part(
            inventory, arena, str_slice(part, narrows || excludes, part.len), unmatched, err);
        if (!set)
            return -1;
        if (narrows)
            value_append(narrowing, set);
        else if (!excludes && !joined)
            joined = value_map(arena);
        for (size_t j = 0; !narrows && j < set->map.len; j++)
            value_put(excludes ? excluded : joined, set->map.entries[j].key, set);
    }
    if (!joined && parts->list.len)
        joined = select_part(inventory, arena, STR("all"), NULL, err);
    for (size_t i = 0; joined && i < joined->map.len; i++) {
        const struct value *name = joined->map.entries[i].key;
        bool kept = !value_find(excluded, name);
        for (size_t j = 0; kept && j < narrowing->list.len; j++)
            kept = value_find(narrowing->list.items[j], name);
        if (kept)
            host_list_add(arena, hosts, inventory_find(inventory, name->str));
    }
    return 0;
}

#include "topology/select.h"

#include <stdlib.h>

enum {
    MAX_WARNINGS = 20,
    HINTS = 8, /* So that the terms of a compound target do not evict each other's. */
};

struct candidate {
    const struct node *node;
    struct grainset_hint hints[HINTS];
    struct buf whole;
};

static struct str look_up(void *data, enum match_source source UNUSED, struct str key) {
    struct candidate *candidate = data;
    const struct grainset *grains = candidate->node->grains;
    if (grains && str_is(key, "*")) {
        candidate->whole.len = 0;
        grainset_pack(grains, &candidate->whole);
        return buf_str(&candidate->whole);
    }
    size_t slot = key.len ? (key.len * 31 + (unsigned char)key.data[0]) % HINTS : 0;
    return grainset_get(grains, key, &candidate->hints[slot]);
}

static bool any_relay(void *data, bool (*visit)(void *visitor, struct str relay), void *visitor) {
    const struct candidate *candidate = data;
    char name[NAME_MAX_BYTES + 1];
    for (const struct route *route = candidate->node->routes; route; route = route->next) {
        for (struct str path = atom_str(route->path), relay; str_next_field(&path, '/', &relay);) {
            *(char *)mempcpy(name, relay.data, relay.len) = '\0';
            if (visit(visitor, str_bytes(name, relay.len)))
                return true;
        }
    }
    return false;
}

PRINTF_LIKE(2, 3) static void warn(struct selection *selection, const char *format, ...) {
    struct value *warnings = selection->warnings;
    va_list args;
    va_start(args, format);
    if (warnings->list.len < MAX_WARNINGS)
        value_append(warnings, value_text(warnings->list.arena,
                                          arena_vprintf(warnings->list.arena, format, args)));
    else if (warnings->list.len == MAX_WARNINGS)
        value_append(warnings, value_text(warnings->list.arena,
                                          "there are more warnings; see mangrove topology"));
    va_end(args);
}

static const char *place_of(const struct node *node) {
    return node->routes->path ? node->routes->path->data : "this master";
}

static void add(struct selection *selection, struct node *node) {
    selection->nodes = arena_grow(selection->warnings->list.arena, selection->nodes, selection->len,
                                  &selection->cap, sizeof *selection->nodes);
    selection->nodes[selection->len++] = node;
    if (node->rival)
        warn(selection,
             "conflict: two keys claim the name %s; the one under %s gets the job, and the one "
             "under %s does not",
             node->address, place_of(node), place_of(node->rival));
    const struct route *clone = node_clone_route(node);
    if (clone)
        warn(selection, "clone: two processes use the key of %s, at %s and at %s", node->address,
             atom_str(clone->clone_peer ? clone->peer : node->routes->peer).data,
             atom_str(clone->clone_peer ? clone->clone_peer : clone->peer).data);
}

static void add_named(struct roster *roster, const struct value *names, bool relays_too,
                      struct selection *selection) {
    for (size_t i = 0; i < names->list.len; i++) {
        struct str name = names->list.items[i]->str;
        struct node *node =
            relays_too || !address_is_relay(name) ? roster_find(roster, name) : NULL;
        if (node)
            add(selection, node);
        else if (names->list.len > 1)
            warn(selection, "no agent is named %.*s", STR_ARG(name));
    }
}

static void add_by_pillar(struct matcher *matcher, const struct match_subject *subject,
                          const struct value *pillar, struct node *node,
                          struct selection *selection) {
    const struct value *known = value_find_str(pillar, subject->name);
    enum match_truth truth =
        matcher_test_given(matcher, subject, str_of(value_get_text(known, "verdicts", "")));
    if (truth == MATCH_TRUE)
        add(selection, node);
    if (truth != MATCH_OPEN)
        return;
    selection->undecided =
        arena_grow(selection->warnings->list.arena, selection->undecided, selection->undecided_len,
                   &selection->undecided_cap, sizeof *selection->undecided);
    selection->undecided[selection->undecided_len++] = node;
    warn(selection, "%s is left out, as its pillar cannot be determined: %s", node->address,
         value_get_text(known, "problem", "it has only just appeared"));
}

static void add_matching(struct roster *roster, struct matcher *matcher, const struct value *pillar,
                         struct selection *selection) {
    bool uses_pillar = matcher && matcher_uses_pillar(matcher);
    struct candidate candidate = {0};
    struct match_subject subject = {.data = &candidate, .lookup = look_up, .any_relay = any_relay};
    struct node *node;
    TAILQ_FOREACH (node, &roster->nodes, in_roster) {
        candidate.node = node;
        subject.name = node_address(node);
        bool is_relay = address_is_relay(subject.name);
        if (node->pinned && uses_pillar && !is_relay)
            add_by_pillar(matcher, &subject, pillar, node, selection);
        else if (node->pinned &&
                 (matcher ? !is_relay && matcher_test(matcher, &subject) : is_relay))
            add(selection, node);
    }
    buf_free(&candidate.whole);
}

bool select_matches(struct matcher *matcher, const struct node *node) {
    struct candidate candidate = {.node = node};
    bool matches = matcher_test(
        matcher, &(struct match_subject){node_address(node), &candidate, look_up, any_relay});
    buf_free(&candidate.whole);
    return matches;
}

int select_nodes(struct roster *roster, const struct match_query *query, const struct value *pillar,
                 struct arena *arena, struct selection *selection, struct error *err) {
    *selection = (struct selection){.warnings = value_list(arena)};
    if (strcmp(query->type, "relays") == 0) {
        add_matching(roster, NULL, NULL, selection);
        return 0;
    }
    bool by_address = strcmp(query->type, "address") == 0;
    struct match_query own = *query;
    own.type = by_address ? "list" : query->type;
    own.ranges = true;
    struct matcher *matcher = matcher_new(arena, &own, err);
    if (!matcher)
        return -1;
    const struct value *names = matcher_exact_names(matcher);
    if (names)
        add_named(roster, names, by_address, selection);
    else
        add_matching(roster, matcher, pillar, selection);
    return 0;
}

static int compare_addresses(const void *a, const void *b) {
    return str_compare(node_address(*(struct node *const *)a),
                       node_address(*(struct node *const *)b));
}

void selection_sort(struct selection *selection) {
    if (selection->len > 1)
        qsort(selection->nodes, selection->len, sizeof *selection->nodes, compare_addresses);
}

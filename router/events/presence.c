#include "router/events/presence.h"

#include <stdlib.h>

enum {
    REVIEW_MAX_NODES = 2000 /* In one turn of the loop. */
};

/* What listeners were last told of a node. */
struct known {
    struct node *node;
    LIST_ENTRY(known) in_presence;
    bool up;
    struct buf links; /* The packed paths on which its own link is up. */
};

struct presence {
    struct pump *pump;
    struct bus *bus;
    bool following;
    struct feed feed;
    struct table by_node;
    LIST_HEAD(, known) all;
};

static struct str node_of(const void *known) {
    return str_bytes(&((const struct known *)known)->node, sizeof(struct node *));
}

static struct roster *roster_of(const struct presence *presence) {
    return &presence->pump->core->subtree->roster;
}

static bool holds(const struct buf *links, struct str path) {
    for (struct unpacker in = {.rest = buf_str(links)}; unpack_more(&in);)
        if (str_equal(unpack_str(&in), path))
            return true;
    return false;
}

/* Nothing is known of a link behind a relay that is down, so it stays as it was. */
static struct buf links_of(const struct node *node, const struct buf *before) {
    struct buf links = {0};
    for (const struct route *route = node->pinned ? node->routes : NULL; route; route = route->next)
        if (route->status.state == ROUTE_UP ||
            (route->status.state == ROUTE_BEHIND && holds(before, atom_str(route->path))))
            pack_str(&links, atom_str(route->path));
    return links;
}

static struct known *add(struct presence *presence, struct node *node) {
    struct known *known = xcalloc(1, sizeof *known);
    known->node = node_hold(node);
    table_add(&presence->by_node, known);
    LIST_INSERT_HEAD(&presence->all, known, in_presence);
    return known;
}

static void drop(struct presence *presence, struct known *known) {
    table_remove(&presence->by_node, known);
    LIST_REMOVE(known, in_presence);
    node_release(known->node);
    buf_free(&known->links);
    free(known);
}

static void start_following(struct presence *presence) {
    struct node *node;
    TAILQ_FOREACH (node, &roster_of(presence)->nodes, in_roster) {
        if (!node->pinned)
            continue;
        struct known *known = add(presence, node);
        known->up = node_is_up(node);
        known->links = links_of(node, &known->links);
    }
    roster_feed_open(roster_of(presence), &presence->feed, false);
    presence->following = true;
}

static void stop_following(struct presence *presence) {
    if (presence->following)
        roster_feed_close(roster_of(presence), &presence->feed);
    for (struct known *known = LIST_FIRST(&presence->all), *next; known; known = next) {
        next = LIST_NEXT(known, in_presence);
        drop(presence, known);
    }
    table_free(&presence->by_node);
    presence->following = false;
}

/* One turn's changes. */
struct review {
    struct presence *presence;
    struct arena *arena;
    struct value *found, *lost; /* Agents' names. */
};

/* `path` may be NULL. */
static void fire(const struct review *review, const char *tag, const struct node *node,
                 const struct str *path) {
    if (!bus_wants(review->presence->bus, tag))
        return;
    struct value *data = value_map(review->arena);
    value_set_str(data, "id", address_name(node_address(node)));
    value_set_text(data, "role", address_role(node_address(node)));
    if (path)
        value_set_str(data, "path", *path);
    bus_fire(review->presence->bus, tag, data);
}

static void fire_for_links(const struct review *review, const char *tag, const struct node *node,
                           const struct buf *links, const struct buf *except) {
    for (struct unpacker in = {.rest = buf_str(links)}; unpack_more(&in);) {
        struct str path = unpack_str(&in);
        if (!holds(except, path))
            fire(review, tag, node, &path);
    }
}

static void fire_for_reach(const struct review *review, const struct node *node, bool up) {
    struct str address = node_address(node);
    if (address_is_relay(address))
        fire(review,
             arena_printf(review->arena, "mangrove/relay/%s%s", address.data, up ? "up" : "down"),
             node, NULL);
    else
        value_append(up ? review->found : review->lost, value_str(review->arena, address));
}

static void compare(const struct review *review, struct node *node) {
    struct known *known = table_find(&review->presence->by_node, str_bytes(&node, sizeof node));
    bool is_held = node->pinned && node->routes;
    if (!known && !is_held)
        return;
    if (!known) {
        known = add(review->presence, node);
        fire(review, "mangrove/node/added", node, NULL);
    }
    struct buf links = links_of(node, &known->links);
    fire_for_links(review, "mangrove/link/down", node, &known->links, &links);
    fire_for_links(review, "mangrove/link/up", node, &links, &known->links);
    buf_free(&known->links);
    known->links = links;
    if (known->up != node_is_up(node))
        fire_for_reach(review, node, known->up = node_is_up(node));
    if (!is_held) {
        fire(review, "mangrove/node/removed", node, NULL);
        drop(review->presence, known);
    }
}

static void read_feed(struct presence *presence) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf storage = {0};
    struct review review = {presence, arena, value_list(arena), value_list(arena)};
    struct message unused;
    struct node *node;
    for (int count = 0;
         count < REVIEW_MAX_NODES &&
         (node = roster_feed_next(roster_of(presence), &presence->feed, &unused, &storage));
         count++) {
        compare(&review, node);
        node_release(node);
    }
    struct value *change = value_map(arena);
    value_set(change, "new", review.found);
    value_set(change, "lost", review.lost);
    if (review.found->list.len || review.lost->list.len)
        bus_fire(presence->bus, "salt/presence/change", change);
    if (!roster_feed_is_empty(&presence->feed))
        pump_enter(presence->pump); /* For another turn. */
}

void presence_review(struct presence *presence) {
    static const char *const prefixes[] = {"salt/presence/change", "mangrove/node/",
                                           "mangrove/link/", "mangrove/relay/"};
    bool wanted = false;
    for (size_t i = 0; i < COUNT_OF(prefixes) && !wanted; i++)
        wanted = bus_wants_under(presence->bus, prefixes[i]);
    if (wanted != presence->following)
        (wanted ? start_following : stop_following)(presence);
    else if (wanted && !roster_feed_is_empty(&presence->feed))
        read_feed(presence);
}

void presence_report(const struct presence *presence) {
    if (!bus_wants(presence->bus, "salt/presence/present"))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *data = value_map(arena), *names = value_list(arena);
    const struct node *node;
    TAILQ_FOREACH (node, &roster_of(presence)->nodes, in_roster)
        if (node_is_up(node) && !address_is_relay(node_address(node)))
            value_append(names, value_str(arena, node_address(node)));
    value_set(data, "present", names);
    bus_fire(presence->bus, "salt/presence/present", data);
}

struct presence *presence_new(struct pump *pump, struct bus *bus) {
    struct presence *presence = xmalloc(sizeof *presence);
    *presence = (struct presence){pump, bus, .by_node.key_of = node_of};
    return presence;
}

void presence_free(struct presence *presence) {
    stop_following(presence);
    free(presence);
}

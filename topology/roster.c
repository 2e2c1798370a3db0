#include "topology/roster.h"

#include "base/glob.h"
#include "base/log.h"
#include "proto/signed.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#define ATOMS_MAX_BYTES ((size_t)4 << 30)

static struct str address_of(const void *node) {
    return node_address(node);
}

void roster_init(struct roster *roster, struct self *self) {
    *roster = (struct roster){.self = self, .pinned.key_of = address_of, .stored_rank = INT64_MAX};
    TAILQ_INIT(&roster->nodes);
    atoms_init(&roster->atoms);
    grain_pool_init(&roster->grains, &roster->atoms);
}

void roster_free(struct roster *roster) {
    assert(roster->count == 0);
    table_free(&roster->pinned);
    grain_pool_free(&roster->grains);
    atoms_free(&roster->atoms);
}

struct node *roster_find(const struct roster *roster, struct str address) {
    return table_find(&roster->pinned, address);
}

struct node *roster_find_holder(const struct roster *roster, struct str address, struct str key) {
    struct node *node = roster_find(roster, address);
    return node && str_equal(key_str(&node->key), key) ? node : NULL;
}

struct node *node_hold(struct node *node) {
    node->refs++;
    return node;
}

void node_release(struct node *node) {
    if (--node->refs > 0)
        return;
    sodium_memzero(&node->pair, sizeof node->pair);
    free(node);
}

bool node_is_behind(const struct node *node, const struct branch *branch) {
    for (const struct route *route = node->routes; route; route = route->next)
        if (route->via == branch && route->status.state < ROUTE_CONFLICT)
            return true;
    return false;
}

const struct route *node_clone_route(const struct node *node) {
    for (const struct route *route = node->routes; route && route->status.state == ROUTE_UP;
         route = route->next)
        if (route->clone_peer || route->status.instance != node->routes->status.instance)
            return route;
    return NULL;
}

static void announce(struct roster *roster, struct node *node, bool with_card) {
    for (size_t i = 0; i < ROSTER_MAX_FEEDS; i++)
        if (roster->feeds[i])
            roster_feed_add(roster->feeds[i], node, with_card);
}

static void announce_routes(struct roster *roster, struct node *node) {
    roster->epoch++;
    node->epoch++;
    announce(roster, node, false);
}

void node_derive_pair_key(struct node *node, const struct identity *identity) {
    node->has_pair = identity_pair_key(identity, &node->key, &node->pair);
}

const struct key *roster_pair_key(struct roster *roster, struct node *node) {
    if (node->has_pair)
        return &node->pair;
    node_derive_pair_key(node, roster->self->identity);
    for (size_t i = 0; i < ROSTER_MAX_FEEDS && node->has_pair && node->routes; i++)
        if (roster->feeds[i] && !roster->feeds[i]->for_parent)
            roster_feed_add(roster->feeds[i], node, false);
    return node->has_pair ? &node->pair : NULL;
}

static struct node *find_claimant(const struct roster *roster, struct str address,
                                  const struct key *key) {
    struct node *node = roster_find(roster, address);
    while (node && !key_equal(&node->key, key))
        node = node->rival;
    return node;
}

static struct node *add_node(struct roster *roster, struct str address, const struct key *key) {
    struct node *last = roster_find(roster, address);
    size_t rivals = 0;
    for (; last && last->rival; last = last->rival)
        rivals++;
    if (roster->count >= ROSTER_MAX_NODES || rivals >= ROSTER_MAX_RIVALS) {
        self_refuse(roster->self, "%s %.*s: too many %s", ADDRESS_ARG(address),
                    rivals >= ROSTER_MAX_RIVALS ? "keys claim that name" : "nodes in the roster");
        return NULL;
    }
    struct node *node = xcalloc(1, sizeof *node + address.len + 1);
    memcpy(node->address, address.data, address.len);
    node->address_len = (uint16_t)address.len;
    node->refs = 1;
    node->rank = ++roster->last_rank;
    node->key = *key;
    node->pinned = !last;
    if (last) {
        last->rival = node;
        log_warning("conflict: %s %.*s is pinned to another key, so key %s gets no jobs",
                    ADDRESS_ARG(address), key_fingerprint(key).text);
    } else {
        table_add(&roster->pinned, node);
    }
    TAILQ_INSERT_TAIL(&roster->nodes, node, in_roster);
    roster->count++;
    return node;
}

static void remove_node(struct roster *roster, struct node *node) {
    if (node->pinned) {
        table_remove(&roster->pinned, node);
        log_info("released the name of %s %.*s", ADDRESS_ARG(node_address(node)));
        if (node->rival) {
            node->rival->pinned = true;
            table_add(&roster->pinned, node->rival);
            announce_routes(roster, node->rival);
        }
    } else {
        struct node *before = roster_find(roster, node_address(node));
        while (before->rival != node)
            before = before->rival;
        before->rival = node->rival;
    }
    TAILQ_REMOVE(&roster->nodes, node, in_roster);
    roster->count--;
    grainset_free(&roster->grains, node->grains);
    atom_release(&roster->atoms, node->version);
    node->grains = NULL;
    node->version = NULL;
    node->rival = NULL;
    node->serial = 0;
    node->pinned = false;
    node_release(node);
}

/* Ends a change to the node's routes. Returns the node, unless that left it with none. */
static struct node *settle(struct roster *roster, struct node *node) {
    announce_routes(roster, node);
    if (node->routes)
        return node;
    remove_node(roster, node);
    return NULL;
}

static bool is_better(const struct route *a, const struct route *b) {
    if (a->status.state != b->status.state)
        return a->status.state < b->status.state;
    size_t a_hops = path_hops(atom_str(a->path)), b_hops = path_hops(atom_str(b->path));
    return a_hops != b_hops ? a_hops < b_hops
                            : str_compare(atom_str(a->path), atom_str(b->path)) < 0;
}

static void insert_in_order(struct route *route) {
    struct route **place = &route->node->routes;
    while (*place && is_better(*place, route))
        place = &(*place)->next;
    route->next = *place;
    *place = route;
}

static void unlink_from_node(const struct route *route) {
    struct route **place = &route->node->routes;
    while (*place != route)
        place = &(*place)->next;
    *place = route->next;
}

static void change_state(struct roster *roster, struct route *route, enum route_state state) {
    unlink_from_node(route);
    route->status.state = (uint8_t)state;
    route->status.hop = 0;
    route->status.since_ms = roster->self->now_ms;
    insert_in_order(route);
}

static void add_route(struct roster *roster, struct branch *via, struct node *node,
                      const struct route_record *record) {
    struct route *route = xmalloc(sizeof *route);
    *route = (struct route){
        .via = via,
        .node = node,
        .path = atom_intern(&roster->atoms, record->path),
        .peer = atom_intern(&roster->atoms, record->peer),
        .clone_peer = atom_intern(&roster->atoms, record->clone_peer),
        .status = record->status,
    };
    LIST_INSERT_HEAD(&via->routes, route, in_branch);
    insert_in_order(route);
}

static void remove_route(struct roster *roster, struct route *route) {
    unlink_from_node(route);
    LIST_REMOVE(route, in_branch);
    atom_release(&roster->atoms, route->path);
    atom_release(&roster->atoms, route->peer);
    atom_release(&roster->atoms, route->clone_peer);
    free(route);
}

static bool is_scoped(const struct roster *roster, struct str path) {
    const struct value *scopes = roster->self->policy.relay_scopes;
    for (struct str relay; value_truthy(scopes) && str_next_field(&path, '/', &relay);)
        if (value_find_str(scopes, relay))
            return true;
    return false;
}

static bool matches_any(const struct value *globs, struct str name) {
    CLEANUP(freep) char *text = str_dup(name);
    for (size_t i = 0; i < globs->list.len; i++)
        if (glob_matches(globs->list.items[i]->str.data, text))
            return true;
    return false;
}

static bool in_scope(struct roster *roster, struct str path, struct str address) {
    const struct value *scopes = roster->self->policy.relay_scopes;
    for (struct str relay; value_truthy(scopes) && str_next_field(&path, '/', &relay);) {
        const struct value *globs = value_find_str(scopes, relay);
        if (globs && !matches_any(globs, address_name(address))) {
            self_refuse(roster->self,
                        "%s %.*s: it is outside the scope of relay %.*s (relay_scopes)",
                        ADDRESS_ARG(address), STR_ARG(relay));
            return false;
        }
    }
    return true;
}

/* A path may take 16 KiB, so the limit on nodes does not by itself bound what a relay can add. */
static bool has_room_for(struct roster *roster, struct str path, struct str address) {
    if (roster->atoms.bytes <= ATOMS_MAX_BYTES || !path.len ||
        table_find(&roster->atoms.table, path))
        return true;
    self_refuse(roster->self, "a new path to %s %.*s: the roster is full", ADDRESS_ARG(address));
    return false;
}

/* A relay says that the route is gone. A scoped one may not free a name by saying so. */
static void withdraw(struct roster *roster, struct route *route) {
    const struct node *node = route->node;
    bool is_last = node->routes == route && !route->next;
    route->stale = false;
    if (!is_last || !node->pinned || !is_scoped(roster, atom_str(route->path)))
        remove_route(roster, route);
    else if (route->status.state != ROUTE_HELD)
        change_state(roster, route, ROUTE_HELD);
}

struct node *roster_set_routes(struct roster *roster, struct branch *via, struct str address,
                               const struct key *key, const struct route_record *records,
                               size_t count) {
    assert(count <= ROSTER_MAX_ROUTES);
    struct node *node = find_claimant(roster, address, key);
    struct route *old[ROSTER_MAX_ROUTES];
    size_t old_count = 0;
    for (struct route *route = node ? node->routes : NULL; route; route = route->next)
        if (route->via == via && old_count < ROSTER_MAX_ROUTES)
            old[old_count++] = route;
    for (size_t i = 0; i < count; i++)
        if (in_scope(roster, records[i].path, address) &&
            has_room_for(roster, records[i].path, address) &&
            (node || (node = add_node(roster, address, key))))
            add_route(roster, via, node, &records[i]);
    for (size_t i = 0; i < old_count; i++)
        withdraw(roster, old[i]);
    return node ? settle(roster, node) : NULL;
}

struct node *roster_restore_route(struct roster *roster, struct branch *via, struct str address,
                                  const struct key *key, const struct route_record *record) {
    struct node *node = find_claimant(roster, address, key);
    if (node || (node = add_node(roster, address, key)))
        add_route(roster, via, node, record);
    return node;
}

int roster_set_card(struct roster *roster, struct node *node, const struct card *card, bool verify,
                    struct error *err) {
    if (card->serial <= node->serial)
        return 0;
    if (card->signature.len != SIGNATURE_BYTES ||
        (verify && !card_verify(card, node_address(node), &node->key)))
        return error_set(err, "it did not sign them");
    if (roster->atoms.bytes > ATOMS_MAX_BYTES)
        return error_set(err, "the roster is full");
    struct grainset *grains = grainset_new(&roster->grains, card->grains);
    if (!grains)
        return error_set(err, "they are malformed, or have too many keys");
    grainset_free(&roster->grains, node->grains);
    node->grains = grains;
    node->serial = card->serial;
    atom_assign(&roster->atoms, &node->version, card->version);
    memcpy(node->signature, card->signature.data, SIGNATURE_BYTES);
    announce(roster, node, true);
    return 0;
}

bool roster_admits_job(struct roster *roster, const struct node *node) {
    if (node->rank <= roster->stored_rank)
        return true;
    roster->awaited_rank = MAX(roster->awaited_rank, node->rank);
    return false;
}

/* An issuer repeats its job when it hears of a route, even one that has not changed. */
void roster_set_stored(struct roster *roster, int64_t rank) {
    for (struct node *node = TAILQ_LAST(&roster->nodes, node_list);
         node && MIN(node->rank, roster->awaited_rank) > roster->stored_rank;
         node = TAILQ_PREV(node, node_list, in_roster))
        if (node->rank <= MIN(rank, roster->awaited_rank))
            announce_routes(roster, node);
    roster->stored_rank = MAX(roster->stored_rank, rank);
}

int roster_release_pin(struct roster *roster, struct str address, struct error *err) {
    struct node *node = roster_find(roster, address);
    if (!node)
        return error_set(err, "no %s is named %.*s", ADDRESS_ARG(address));
    if (node->routes->status.state != ROUTE_HELD)
        return error_set(err, "the key of %s %.*s is still accepted; delete it first",
                         ADDRESS_ARG(address));
    for (struct route *route = node->routes, *next; route; route = next) {
        next = route->next;
        remove_route(roster, route);
    }
    settle(roster, node);
    return 0;
}

void roster_apply_scopes(struct roster *roster) {
    for (struct node *node = TAILQ_FIRST(&roster->nodes), *later; node; node = later) {
        later = TAILQ_NEXT(node, in_roster);
        bool changed = false;
        for (struct route *route = node->routes, *next; route; route = next) {
            next = route->next;
            if (!in_scope(roster, atom_str(route->path), node_address(node))) {
                remove_route(roster, route);
                changed = true;
            }
        }
        if (changed)
            settle(roster, node);
    }
}

void roster_branch_down(struct roster *roster, struct branch *branch) {
    struct route *route;
    LIST_FOREACH (route, &branch->routes, in_branch) {
        route->stale = route->path != NULL;
        if (route->status.state == ROUTE_UP) {
            change_state(roster, route, route->path ? ROUTE_BEHIND : ROUTE_OFFLINE);
            announce_routes(roster, route->node);
        }
    }
}

void roster_branch_synced(struct roster *roster, struct branch *branch) {
    for (struct route *route = LIST_FIRST(&branch->routes), *next; route; route = next) {
        next = LIST_NEXT(route, in_branch);
        struct node *node = route->node;
        if (route->stale) {
            withdraw(roster, route);
            settle(roster, node);
        }
    }
}

void roster_branch_drop(struct roster *roster, struct branch *branch) {
    for (struct route *route = LIST_FIRST(&branch->routes), *next; route; route = next) {
        next = LIST_NEXT(route, in_branch);
        struct node *node = route->node;
        remove_route(roster, route);
        settle(roster, node);
    }
}

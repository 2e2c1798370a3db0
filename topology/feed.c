/* The roster's feeds: see roster.h. */
#include "topology/roster.h"

#include <assert.h>
#include <stdlib.h>

void roster_feed_open(struct roster *roster, struct feed *feed, bool for_parent) {
    size_t slot = 0;
    while (roster->feeds[slot]) {
        slot++;
        assert(slot < ROSTER_MAX_FEEDS);
    }
    *feed = (struct feed){.bit = 1U << slot, .for_parent = for_parent};
    roster->feeds[slot] = feed;
    for (struct node *node = TAILQ_FIRST(&roster->nodes); for_parent && node;
         node = TAILQ_NEXT(node, in_roster))
        roster_feed_add(feed, node, false);
}

void roster_feed_add(struct feed *feed, struct node *node, bool with_card) {
    if (with_card)
        node->card_queued |= feed->bit;
    if (node->queued & feed->bit)
        return;
    node->queued |= feed->bit;
    if (feed->len == feed->cap && feed->head > feed->len / 2) {
        feed->len -= feed->head;
        memmove(feed->nodes, feed->nodes + feed->head, feed->len * sizeof *feed->nodes);
        feed->head = 0;
    }
    feed->nodes = xgrow(feed->nodes, feed->len, &feed->cap, sizeof *feed->nodes);
    feed->nodes[feed->len++] = node_hold(node);
}

static struct node *pop(struct feed *feed, bool *with_card) {
    struct node *node = feed->nodes[feed->head++];
    *with_card = node->card_queued & feed->bit && node->grains;
    node->queued &= ~feed->bit;
    node->card_queued &= ~feed->bit;
    if (roster_feed_is_empty(feed)) {
        free(feed->nodes);
        *feed = (struct feed){.bit = feed->bit, .for_parent = feed->for_parent};
    }
    return node;
}

void roster_feed_close(struct roster *roster, struct feed *feed) {
    for (bool with_card; !roster_feed_is_empty(feed);)
        node_release(pop(feed, &with_card));
    roster->feeds[__builtin_ctz(feed->bit)] = NULL;
}

static void write_routes(const struct node *node, bool for_parent, int64_t now_ms,
                         struct buf *out) {
    size_t count = 0;
    for (const struct route *route = node->routes; route; route = route->next) {
        struct route_record record = {atom_str(route->path), atom_str(route->peer),
                                      atom_str(route->clone_peer), route->status};
        if (for_parent && ++count > ROSTER_MAX_ROUTES)
            break;
        if (for_parent && !node->pinned)
            record.status.state = ROUTE_CONFLICT;
        route_record_write(out, &record, now_ms);
    }
}

struct node *roster_feed_next(struct roster *roster, struct feed *feed, struct message *update,
                              struct buf *storage) {
    if (roster_feed_is_empty(feed))
        return NULL;
    bool with_card;
    struct node *node = pop(feed, &with_card);
    storage->len = 0;
    write_routes(node, feed->for_parent, roster->self->now_ms, storage);
    size_t routes_len = storage->len;
    *update = (struct message){
        .type = MESSAGE_NODE,
        .node = {.address = node_address(node),
                 .key = key_str(&node->key),
                 .card.serial = node->serial},
    };
    if (with_card) {
        grainset_pack(node->grains, storage);
        update->node.card.grains = str_slice(buf_str(storage), routes_len, storage->len);
        update->node.card.version = atom_str(node->version);
        update->node.card.signature = str_bytes(node->signature, SIGNATURE_BYTES);
    }
    update->node.routes = str_slice(buf_str(storage), 0, routes_len);
    return node;
}

/* The roster: every node in a master's subtree, with its key, card and routes.
 *
 * An address is pinned to the first key seen for it. Other keys that claim it are kept as rivals,
 * get nothing, and take the pin in turn once its holder has no route left. A node exists only while
 * it has a route.
 *
 * Changes reach the store and the parents through feeds. A feed queues each changed node once,
 * however often it changes, and its reader sends the node's whole present state. So a feed is never
 * longer than the roster, and repeating an update is harmless. */
#pragma once
#include "base/atom.h"
#include "proto/address.h"
#include "topology/grainset.h"
#include "topology/route.h"
#include "topology/self.h"

enum {
    ROSTER_MAX_NODES = 2000000,
    ROSTER_MAX_RIVALS = 4,
    ROSTER_MAX_ROUTES =
        8, /* To one node through one child, and in one update. The best are kept. */
    ROSTER_MAX_FEEDS = 32,
    /* Each has a signature to check, and other links wait while a frame is handled. */
    ROSTER_CARDS_PER_FRAME = 256,
};

/* A direct child, as the first hop of routes. */
struct branch {
    struct str address;
    LIST_HEAD(, route) routes;
};

struct route {
    struct route *next; /* To the same node. Best first: by state, then hops, then path. */
    LIST_ENTRY(route) in_branch;
    struct branch *via;
    struct node *node;
    struct atom *path, *peer, *clone_peer;
    struct route_status status;
    bool stale; /* Not confirmed since the branch reconnected. */
};

/* What every job touches comes last, in the same cache lines as the address. */
struct node {
    unsigned char signature[SIGNATURE_BYTES];
    int64_t serial; /* Of the card; 0 if there is none. */
    struct atom *version;
    int64_t rank;                 /* Order of arrival, which decides the pin. */
    uint32_t queued, card_queued; /* A bit for each feed. */
    struct key key, pair;
    TAILQ_ENTRY(node) in_roster;
    struct grainset *grains;
    struct node *rival; /* The next claimant of the address. */
    /* For the ledger: the job that was last offered to it, and its place there. */
    int64_t latest_jid;
    struct target *latest_target;
    struct route *routes; /* NULL once it is gone, though references may keep it in memory. */
    uint32_t refs;
    uint32_t epoch; /* Changes when it may have become reachable in a new way. */
    bool pinned, has_pair;
    uint16_t address_len;
    char address[]; /* Terminated. */
};

struct feed {
    struct node **nodes;
    size_t head, len, cap;
    uint32_t bit;
    bool for_parent;
};

struct roster {
    struct self *self;
    struct table pinned;               /* By address. */
    TAILQ_HEAD(node_list, node) nodes; /* By rank. */
    size_t count;
    int64_t last_rank;
    int64_t stored_rank;  /* Nodes up to this one would survive a crash. At first, all would. */
    int64_t awaited_rank; /* The latest node for which a job was held back. */
    uint64_t epoch;       /* Changes whenever any route does. */
    struct atoms atoms;
    struct grain_pool grains;
    struct feed *feeds[ROSTER_MAX_FEEDS];
};

static inline struct str node_address(const struct node *node) {
    return str_bytes(node->address, node->address_len);
}

static inline bool node_is_up(const struct node *node) {
    return node->pinned && node->routes && node->routes->status.state == ROUTE_UP;
}

void roster_init(struct roster *roster, struct self *self);
/* Every branch must have been dropped, every feed closed and every reference released. */
void roster_free(struct roster *roster);
/* The node that holds the pin, or NULL. */
struct node *roster_find(const struct roster *roster, struct str address);
/* The same, unless the name has passed to another key than the stored `key`. */
struct node *roster_find_holder(const struct roster *roster, struct str address, struct str key);
struct node *node_hold(struct node *node);
void node_release(struct node *node);
bool node_is_behind(const struct node *node, const struct branch *branch);
/* The route of a second live process with the node's key, or one that reports such; else NULL. */
const struct route *node_clone_route(const struct node *node);
void node_derive_pair_key(struct node *node, const struct identity *identity);
/* The key shared with the node, derived and queued for storing on first use. NULL if its key is
 * not valid. */
const struct key *roster_pair_key(struct roster *roster, struct node *node);

/* Replaces the routes through `via` to the node with this address and key, adding or removing the
 * node as need be. Routes outside a relay's scope are refused. Returns the node if it remains. */
struct node *roster_set_routes(struct roster *roster, struct branch *via, struct str address,
                               const struct key *key, const struct route_record *records,
                               size_t count);
/* Puts back a stored route, telling no feed. Returns its node, or NULL if the roster is full. */
struct node *roster_restore_route(struct roster *roster, struct branch *via, struct str address,
                                  const struct key *key, const struct route_record *record);
/* Takes a card that is newer than the one held. With `verify`, its signature must hold. */
int roster_set_card(struct roster *roster, struct node *node, const struct card *card, bool verify,
                    struct error *err);
/* A master that crashes forgets the nodes that it has not stored, and has its parents forget them
 * too. So that no agent which has answered a job can vanish, none gets a job until then. */
bool roster_admits_job(struct roster *roster, const struct node *node);
/* Raises `stored_rank`, and has the jobs that were held back repeated. */
void roster_set_stored(struct roster *roster, int64_t rank);
/* Frees a pin that is only ROUTE_HELD. */
int roster_release_pin(struct roster *roster, struct str address, struct error *err);
/* Drops the routes that the policy's scopes no longer allow. O(roster). */
void roster_apply_scopes(struct roster *roster);

/* These cost O(routes through the branch). */
/* The link is gone: what was up is down, and every route is stale until it is set again. */
void roster_branch_down(struct roster *roster, struct branch *branch);
/* The relay has sent all that it has, so routes that are still stale are gone. */
void roster_branch_synced(struct roster *roster, struct branch *branch);
/* The child's key is no longer accepted. */
void roster_branch_drop(struct roster *roster, struct branch *branch);

/* A feed for a parent starts with every node in it, and shows rivals as ROUTE_CONFLICT. */
void roster_feed_open(struct roster *roster, struct feed *feed, bool for_parent);
void roster_feed_close(struct roster *roster, struct feed *feed);
void roster_feed_add(struct feed *feed, struct node *node, bool with_card);
/* Fills a NODE message for the next node, whose strings point into the node and `storage`. Returns
 * the node with a reference for the caller to release, or NULL if the feed is empty. */
struct node *roster_feed_next(struct roster *roster, struct feed *feed, struct message *update,
                              struct buf *storage);

static inline bool roster_feed_is_empty(const struct feed *feed) {
    return feed->head == feed->len;
}

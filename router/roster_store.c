#include "router/roster_store.h"

#include "router/timer.h"

#include <stdlib.h>

enum {
    BACKLOG_MAX_BYTES = 8 << 20,
    SLICE_COST = 5000,  /* More than a turn at the link port can bring in. */
    PAIR_KEY_COST = 50, /* In nodes saved. */
};

enum statement {
    PUT_KEY,
    DELETE_KEY,
    PUT_NODE,
    DELETE_NODE,
    PUT_CARD,
    ALL_KEYS,
    ALL_NODES,
};

static const char *const statements[] = {
    [PUT_KEY] = "REPLACE INTO keys VALUES (?, ?, ?, ?)",
    [DELETE_KEY] = "DELETE FROM keys WHERE address = ? AND key = ?",
    [PUT_NODE] = "REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?)",
    [DELETE_NODE] = "DELETE FROM nodes WHERE rank = ?",
    [PUT_CARD] = "REPLACE INTO cards VALUES (?, ?, ?, ?, ?)",
    [ALL_KEYS] = "SELECT address, key, link_key, state FROM keys",
    [ALL_NODES] = ("SELECT rank, address, key, routes, saved_ms, pair, pair_generation,"
                   " serial, version, grains, signature"
                   " FROM nodes LEFT JOIN cards USING (rank) ORDER BY rank"),
};

/* The ages in `routes` count from `saved_ms`. `pair` goes with one of our keys, named by its start.
 */
static const struct db_spec spec = {
    .version = 1,
    .schema = "CREATE TABLE keys (address BLOB, key BLOB, link_key BLOB, state INTEGER,"
              "                   PRIMARY KEY (address, key)) WITHOUT ROWID;"
              "CREATE TABLE nodes (rank INTEGER PRIMARY KEY, address BLOB, key BLOB, routes BLOB,"
              "                    saved_ms INTEGER, pair BLOB, pair_generation INTEGER);"
              "CREATE TABLE cards (rank INTEGER PRIMARY KEY, serial INTEGER, version BLOB,"
              "                    grains BLOB, signature BLOB);"
              "CREATE TRIGGER drop_card AFTER DELETE ON nodes"
              "    BEGIN DELETE FROM cards WHERE rank = old.rank; END",
    .statements = statements,
    .statement_count = COUNT_OF(statements),
};

/* Every node up to `rank` is on disk once `ticket` is. */
struct mark {
    int64_t rank;
    uint64_t ticket;
};

struct roster_store {
    struct pump *pump;
    struct subtree *subtree;
    struct db *db;
    struct feed feed;
    struct event *next_slice;
    int64_t generation;
    struct mark saved, awaited; /* The newest node queued, and one whose commit is to come. */
    bool is_top;
};

struct db *roster_store_db(const struct roster_store *store) {
    return store->db;
}

void roster_store_save_key(struct roster_store *store, const struct child *child) {
    if (child->state == KEY_DELETED)
        db_write(store->db, DELETE_KEY, "bb", child->branch.address, key_str(&child->key));
    else
        db_write(store->db, PUT_KEY, "bbbi", child->branch.address, key_str(&child->key),
                 key_str(&child->link_key), (int64_t)child->state);
}

static void save_node(struct roster_store *store, const struct node *node,
                      const struct message *update) {
    const struct card *card = &update->node.card;
    if (!node->routes) {
        db_write(store->db, DELETE_NODE, "i", node->rank);
        return;
    }
    uint64_t ticket =
        db_write(store->db, PUT_NODE, "ibbbibi", node->rank, update->node.address, update->node.key,
                 update->node.routes, store->pump->core->self.wall_us / 1000,
                 node->has_pair ? key_str(&node->pair) : STR(""), store->generation);
    if (node->rank > store->saved.rank) /* The feed gives new nodes in order. */
        store->saved = (struct mark){node->rank, ticket};
    if (card->signature.len)
        db_write(store->db, PUT_CARD, "iibbb", node->rank, card->serial, card->version,
                 card->grains, card->signature);
}

static void save_slice(struct roster_store *store, size_t budget) {
    CLEANUP(buf_free) struct buf storage = {0};
    struct roster *roster = &store->subtree->roster;
    struct message update;
    struct node *node;
    for (size_t cost = 0;
         cost < budget && (node = roster_feed_next(roster, &store->feed, &update, &storage));
         cost++) {
        /* A top will need it for its first job, and had better not derive them all then. */
        if (store->is_top && !node->has_pair && node->routes) {
            node_derive_pair_key(node, store->pump->identity);
            cost += PAIR_KEY_COST;
        }
        save_node(store, node, &update);
        node_release(node);
    }
}

void roster_store_save_changes(struct roster_store *store) {
    const struct roster *roster = &store->subtree->roster;
    if (!roster_feed_is_empty(&store->feed) && db_backlog_bytes(store->db) <= BACKLOG_MAX_BYTES) {
        save_slice(store, SLICE_COST);
        if (!roster_feed_is_empty(&store->feed))
            timer_start(store->next_slice, 0);
    }
    if (store->awaited.rank <= roster->stored_rank)
        store->awaited = store->saved;
    if (roster->awaited_rank > roster->stored_rank)
        db_hurry(store->db);
}

void roster_store_on_commit(struct roster_store *store) {
    struct roster *roster = &store->subtree->roster;
    uint64_t committed = db_committed(store->db);
    if (db_problem(store->db)) /* A full disk is no reason to cut new agents off. */
        roster_set_stored(roster, roster->last_rank);
    else if (committed >= store->saved.ticket)
        roster_set_stored(roster, store->saved.rank);
    else if (committed >= store->awaited.ticket)
        roster_set_stored(roster, store->awaited.rank);
}

static void on_next_slice(TIMER_PARAMS) {
    pump_enter(((struct roster_store *)data)->pump);
}

static int load_keys(struct roster_store *store, struct error *err) {
    DB_QUERY(rows, store->db, ALL_KEYS, "");
    while (db_next(&rows)) {
        struct str address = db_bytes(&rows, 0), key = db_bytes(&rows, 1),
                   link_key = db_bytes(&rows, 2);
        int64_t state = db_int(&rows, 3);
        if (!address_valid(address) || key.len != KEY_BYTES || link_key.len != KEY_BYTES ||
            state < KEY_PENDING || state > KEY_DENIED)
            return error_set(err, "a stored key is damaged");
        keyring_restore(&store->subtree->keyring, address, (const struct key *)key.data,
                        (const struct key *)link_key.data, (enum key_state)state);
    }
    return db_query_check(&rows, err);
}

static int load_routes(struct roster_store *store, const struct db_query *row, struct node **node,
                       struct error *err) {
    const struct self *self = &store->pump->core->self;
    struct str address = db_bytes(row, 1), key = db_bytes(row, 2);
    struct unpacker in = {.rest = db_bytes(row, 3)};
    int64_t away_ms = self->wall_us / 1000 - db_int(row, 4);
    if (!address_valid(address) || key.len != KEY_BYTES)
        unpack_fail(&in);
    *node = NULL;
    store->subtree->roster.last_rank = db_int(row, 0) - 1;
    for (struct route_record record;
         route_record_read(&in, &record, self->now_ms - (away_ms > 0 ? away_ms : 0));) {
        struct child *via = keyring_holder(&store->subtree->keyring,
                                           record.path.len ? path_hop(record.path, 0) : address);
        if (via && via->state == KEY_ACCEPTED &&
            (record.path.len || str_equal(key, key_str(&via->key))))
            *node = roster_restore_route(&store->subtree->roster, &via->branch, address,
                                         (const struct key *)key.data, &record);
    }
    store->subtree->roster.last_rank = db_int(row, 0);
    return in.failed ? error_set(err, "a stored node is damaged") : 0;
}

static int load_nodes(struct roster_store *store, struct error *err) {
    DB_QUERY(rows, store->db, ALL_NODES, "");
    while (db_next(&rows)) {
        struct node *node;
        if (load_routes(store, &rows, &node, err) < 0)
            return -1;
        if (!node || node->rank != db_int(&rows, 0)) {
            db_write(store->db, DELETE_NODE, "i", db_int(&rows, 0));
            continue;
        }
        node->has_pair =
            db_bytes(&rows, 5).len == KEY_BYTES && db_int(&rows, 6) == store->generation;
        if (node->has_pair)
            node->pair = key_from(db_bytes(&rows, 5));
        struct card card = {db_int(&rows, 7), db_bytes(&rows, 8), db_bytes(&rows, 9),
                            db_bytes(&rows, 10)};
        if (roster_set_card(&store->subtree->roster, node, &card, false, err) < 0)
            return error_wrap(err, "the stored grains of %s", node->address);
    }
    return db_query_check(&rows, err);
}

static int load(struct roster_store *store, struct error *err) {
    struct subtree *subtree = store->subtree;
    int status = load_keys(store, err) < 0 ? -1 : load_nodes(store, err);
    struct child *child;
    TAILQ_FOREACH (child, &subtree->keyring.children, in_keyring)
        roster_branch_down(&subtree->roster, &child->branch);
    subtree->roster.stored_rank = subtree->roster.last_rank;
    roster_feed_open(&subtree->roster, &store->feed, false);
    if (status < 0)
        return -1;
    roster_apply_scopes(&subtree->roster);
    struct node *node;
    TAILQ_FOREACH (node, &subtree->roster.nodes, in_roster)
        if (store->is_top && !node->has_pair) /* As after a rotation. */
            roster_feed_add(&store->feed, node, false);
    TAILQ_FOREACH (child, &subtree->keyring.children, in_keyring)
        if (child->state == KEY_ACCEPTED)
            keyring_ensure_route(&subtree->keyring, child);
    return 0;
}

struct roster_store *roster_store_new(struct pump *pump, const char *pki_dir, bool is_top,
                                      void (*progress)(void *data), void *data, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/mangrove-roster.db", pki_dir);
    struct db *db = db_new(pump->base, path, &spec, progress, data, err);
    if (!db)
        return NULL;
    struct roster_store *store = xmalloc(sizeof *store);
    *store = (struct roster_store){.pump = pump,
                                   .subtree = pump_enter(pump)->subtree,
                                   .db = db,
                                   .next_slice = evtimer_new(pump->base, on_next_slice, store),
                                   .generation = lineage_id(key_str(&pump->identity->public_key)),
                                   .is_top = is_top};
    if (load(store, err) == 0)
        return store;
    error_wrap(err, "reading %s", path);
    roster_store_free(store);
    return NULL;
}

void roster_store_free(struct roster_store *store) {
    if (!store)
        return;
    store->is_top = false; /* No time for that now. */
    save_slice(store, SIZE_MAX);
    roster_feed_close(&store->subtree->roster, &store->feed);
    event_free(store->next_slice);
    db_free(store->db);
    free(store);
}

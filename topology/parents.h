/* The links to a node's parents: who lies above each, what they are told of this node and its
 * subtree, and which link leads toward an issuer. */
#pragma once
#include "topology/roster.h"

enum {
    PARENTS_MAX = 16,
    PAIRS_REMEMBERED = 4,
    ANCESTORS_MAX = 128, /* Through one parent. */
};

struct ancestor {
    int64_t id;
    struct key key;
    struct buf lineage;
    int64_t distance; /* 0 for the parent itself. */
    bool trusted;     /* It may issue jobs to this node. */
    bool has_pair;
    struct key pair;
    uint64_t last_heard; /* Orders the paths to it: replies go back the way it last spoke. */
};

struct parent {
    struct link link;
    struct buf lineage;
    bool welcomed;
    char *end_reason;           /* Set once it has ended. It is freed at the next flush. */
    struct ancestor *ancestors; /* The parent first. None until the link is up. */
    size_t ancestor_count;
    int64_t heartbeat_ms, deadline_ms, next_ping_ms;
    int64_t opened_us, rtt_us;
    struct feed feed; /* On a relay, while up. */
    bool synced;
};

/* Whether a lineage that has a trusted fingerprint is also the latest that the node knows of. */
struct trust_check {
    bool (*is_current)(void *data, struct str lineage);
    void *data;
};

struct parents {
    const struct children *children; /* A relay's; else NULL. */
    struct self *self;
    struct roster *roster; /* NULL on an agent. */
    struct parent *all[PARENTS_MAX];
    size_t count;
    struct buf card; /* This node's CARD message. */
    int64_t card_serial;
    struct {
        struct key key, pair;
    } remembered[PAIRS_REMEMBERED]; /* So that a new link need not derive them again. */
    size_t derived;
    uint64_t clock;
    bool changed; /* The ancestors have. Whoever acts on that clears it. */
    struct trust_check trust;
};

static inline bool parent_is_up(const struct parent *parent) {
    return parent->ancestor_count > 0;
}

void parents_init(struct parents *parents, struct self *self, struct roster *roster,
                  struct trust_check trust);
/* Closes every transport. */
void parents_free(struct parents *parents);
/* Signs the node's card, and sends it now and on every later link. */
void parents_set_card(struct parents *parents, int64_t serial, struct str version,
                      struct str grains);

/* A transport has reached the holder of `lineage`. The parent lasts until the transport's `close`.
 */
struct parent *parents_open(struct parents *parents, struct str lineage,
                            struct transport *transport);
/* Takes effect at once, and closes the transport at the next flush. */
void parents_end(struct parents *parents, struct parent *parent, const char *reason);
/* Handles a frame. Each job and note in it goes to `on_order`, if its issuer is above that parent.
 */
void parents_receive(struct parents *parents, struct parent *parent, struct str frame,
                     void (*on_order)(void *data, struct ancestor *issuer, const struct message *),
                     void *data);
void parents_tick(struct parents *parents);
void parents_flush(struct parents *parents);
int64_t parents_wake_ms(const struct parents *parents);

bool parents_have_ancestor(const struct parents *parents, const struct key *key);
/* The ANCESTORS list for this node's own children. */
void parents_list_ancestors(const struct parents *parents, struct buf *out);
/* NULL unless a trusted issuer with this id can be reached. */
struct ancestor *parents_find_trusted(const struct parents *parents, int64_t issuer);
/* NULL if the ancestor's key is not valid. */
const struct key *parents_pair_key(struct parents *parents, struct ancestor *ancestor);
/* False, and the note is dropped, if no path to the issuer is up or its queue is full. */
bool parents_send_note(struct parents *parents, int64_t issuer, enum message_type type,
                       struct str encoded);

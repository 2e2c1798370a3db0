#include "topology/parents.h"

#include "topology/children.h"

#include "proto/enrol.h"
#include "proto/signed.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WELCOME_WAIT_MS = 15 * 1000
};

void parents_init(struct parents *parents, struct self *self, struct roster *roster,
                  struct trust_check trust) {
    *parents = (struct parents){.self = self, .roster = roster, .trust = trust};
}

static void free_ancestors(struct ancestor *ancestors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        buf_free(&ancestors[i].lineage);
        sodium_memzero(&ancestors[i].pair, sizeof ancestors[i].pair);
    }
    free(ancestors);
}

void parents_end(struct parents *parents, struct parent *parent, const char *reason) {
    if (parent->end_reason)
        return;
    parent->end_reason = xstrdup(reason);
    if (!parent_is_up(parent))
        return;
    if (parents->roster)
        roster_feed_close(parents->roster, &parent->feed);
    free_ancestors(parent->ancestors, parent->ancestor_count);
    parent->ancestors = NULL;
    parent->ancestor_count = 0;
    parents->changed = true;
}

static void tell(struct parents *parents, struct parent *parent, const struct message *message) {
    if (!link_send(&parent->link, message))
        parents_end(parents, parent, "the link's queue is full");
}

static void tell_card(struct parents *parents, struct parent *parent) {
    if (parents->card.len && !link_forward(&parent->link, MESSAGE_CARD, buf_str(&parents->card)))
        parents_end(parents, parent, "the link's queue is full");
}

void parents_set_card(struct parents *parents, int64_t serial, struct str version,
                      struct str grains) {
    unsigned char signature[SIGNATURE_BYTES];
    struct message card = {.type = MESSAGE_CARD, .card = {serial, version, grains, STR("")}};
    card_sign(&card.card, parents->self->address, parents->self->identity, signature);
    parents->card.len = 0;
    parents->card_serial = serial;
    message_encode(&parents->card, &card);
    for (size_t i = 0; i < parents->count; i++)
        if (parent_is_up(parents->all[i]))
            tell_card(parents, parents->all[i]);
}

struct parent *parents_open(struct parents *parents, struct str lineage,
                            struct transport *transport) {
    struct self *self = parents->self;
    assert(parents->count < PARENTS_MAX);
    struct parent *parent = parents->all[parents->count++] = xcalloc(1, sizeof *parent);
    link_init(&parent->link, &self->pool, transport, parents->roster != NULL);
    buf_add(&parent->lineage, lineage);
    parent->opened_us = self->now_us;
    parent->deadline_ms = self->now_ms + WELCOME_WAIT_MS;
    parent->next_ping_ms = NEVER;
    tell(parents, parent,
         &(struct message){.type = MESSAGE_HELLO,
                           .hello = {self->address, self->instance, self->policy.heartbeat_ms}});
    return parent;
}

static void send_ping(struct parents *parents, struct parent *parent) {
    struct self *self = parents->self;
    parent->next_ping_ms = self->now_ms + parent->heartbeat_ms;
    tell(parents, parent,
         &(struct message){.type = MESSAGE_PING,
                           .ping = {self->now_us, MAX(self->wall_us, 0), parent->rtt_us,
                                    parents->children ? children_deepest_outbox(parents->children)
                                                      : self->outbox_depth}});
}

static void measure_round_trip(const struct self *self, struct parent *parent, int64_t sent_us) {
    parent->rtt_us = MIN(MAX(self->now_us - sent_us, 1), INT32_MAX);
}

static struct ancestor *find_in(const struct parent *parent, int64_t id) {
    for (size_t i = 0; i < parent->ancestor_count; i++)
        if (parent->ancestors[i].id == id)
            return &parent->ancestors[i];
    return NULL;
}

static int read_ancestor(struct parents *parents, const struct parent *parent, struct str lineage,
                         int64_t distance, struct ancestor *ancestor, struct error *err) {
    const struct self *self = parents->self;
    const struct policy *policy = &self->policy;
    if (distance < 0 || !lineage_valid(lineage))
        return error_set(err, "it sent a malformed list of its ancestors");
    if (distance > PATH_MAX_HOPS)
        return error_set(err, "the tree would be deeper than %d relays", PATH_MAX_HOPS);
    *ancestor = (struct ancestor){
        .id = lineage_id(lineage), .key = lineage_current(lineage), .distance = distance};
    if (ancestor->id == self->id && parents->roster)
        return error_set(err, "%s", verdict_text(VERDICT_LOOP));
    ancestor->trusted =
        policy->trusted_count == 0 ||
        (lineage_has_fingerprint(lineage, policy->trusted_masters, policy->trusted_count) &&
         parents->trust.is_current(parents->trust.data, lineage));
    const struct ancestor *before = find_in(parent, ancestor->id);
    if (before && key_equal(&before->key, &ancestor->key)) {
        ancestor->has_pair = before->has_pair;
        ancestor->pair = before->pair;
        ancestor->last_heard = before->last_heard;
    }
    buf_add(&ancestor->lineage, lineage);
    return 0;
}

static int on_ancestors(struct parents *parents, struct parent *parent, struct str list,
                        struct error *err) {
    struct unpacker in = {.rest = list};
    struct ancestor *ancestors = NULL;
    size_t count = 0, cap = 0;
    int status = 0;
    while (status == 0 && (count == 0 || unpack_more(&in))) {
        struct str lineage = count ? unpack_str(&in) : buf_str(&parent->lineage);
        int64_t distance = count ? unpack_int(&in) : 0;
        ancestors = xgrow(ancestors, count, &cap, sizeof *ancestors);
        status = in.failed || count > ANCESTORS_MAX
                     ? error_set(err, "it sent a malformed list of its ancestors")
                     : read_ancestor(parents, parent, lineage, distance, &ancestors[count], err);
        count += status == 0;
    }
    if (status < 0) {
        free_ancestors(ancestors, count);
        return -1;
    }
    bool was_up = parent_is_up(parent);
    free_ancestors(parent->ancestors, parent->ancestor_count);
    parent->ancestors = ancestors;
    parent->ancestor_count = count;
    parents->changed = true;
    if (!was_up) {
        if (parents->roster)
            roster_feed_open(parents->roster, &parent->feed, true);
        tell_card(parents, parent);
        send_ping(parents, parent);
    }
    return 0;
}

static void on_want_card(struct parents *parents, struct parent *parent, struct str address) {
    if (!parents->roster || !parent_is_up(parent))
        return;
    for (struct node *node = roster_find(parents->roster, address); node; node = node->rival)
        roster_feed_add(&parent->feed, node, true);
}

static int handle(struct parents *parents, struct parent *parent, const struct message *message,
                  struct error *err) {
    switch (message->type) {
    case MESSAGE_WELCOME:
        parent->welcomed = true;
        parent->heartbeat_ms =
            MIN(message->welcome.heartbeat_ms, parents->self->policy.heartbeat_ms);
        measure_round_trip(parents->self, parent, parent->opened_us);
        return 0;
    case MESSAGE_BYE:
        return error_set(err, "it ended the link: %.*s", STR_ARG(message->bye.reason));
    case MESSAGE_PING:
        tell(parents, parent,
             &(struct message){.type = MESSAGE_PONG, .ping.stamp_us = message->ping.stamp_us});
        return 0;
    case MESSAGE_PONG:
        measure_round_trip(parents->self, parent, message->ping.stamp_us);
        return 0;
    case MESSAGE_ANCESTORS:
        return on_ancestors(parents, parent, message->ancestors.list, err);
    case MESSAGE_WANT_CARD:
        on_want_card(parents, parent, message->want_card.address);
        return 0;
    default: /* The table of messages admits only content besides. */
        if (parents->self->content.data)
            parents->self->content.from_parent(parents->self->content.data, NULL, message);
        return 0;
    }
}

static struct ancestor *issuer_of(struct parents *parents, const struct parent *parent,
                                  const struct message *order) {
    struct ancestor *issuer =
        find_in(parent, order->type == MESSAGE_JOB ? order->job.issuer : order->note.issuer);
    if (issuer)
        issuer->last_heard = ++parents->clock;
    else
        self_refuse(parents->self, "a %s from a master that is not above this node",
                    message_name(order->type));
    return issuer;
}

void parents_receive(struct parents *parents, struct parent *parent, struct str frame,
                     void (*on_order)(void *data, struct ancestor *issuer, const struct message *),
                     void *data) {
    if (parent->end_reason)
        return;
    struct error err;
    struct unpacker in;
    struct message message;
    struct ancestor *issuer;
    int status = link_receive(&parent->link, frame, &in, &err);
    while (status == 0 && !parent->end_reason && unpack_more(&in) &&
           (status =
                message_decode(&in, SENDER_PARENT, parent->welcomed ? PHASE_JOINED : PHASE_JOINING,
                               &message, &err)) == 0) {
        if (message.type != MESSAGE_JOB && !message_is_note(message.type))
            status = handle(parents, parent, &message, &err);
        else if ((issuer = issuer_of(parents, parent, &message)))
            on_order(data, issuer, &message);
    }
    if (status < 0)
        parents_end(parents, parent, err.text);
    else if (parent_is_up(parent))
        parent->deadline_ms = parents->self->now_ms + HEARTBEATS_MISSED * parent->heartbeat_ms;
}

void parents_tick(struct parents *parents) {
    for (size_t i = 0; i < parents->count; i++) {
        struct parent *parent = parents->all[i];
        if (parents->self->now_ms >= parent->deadline_ms)
            parents_end(parents, parent, "the link went silent");
        else if (parents->self->now_ms >= parent->next_ping_ms)
            send_ping(parents, parent);
    }
}

int64_t parents_wake_ms(const struct parents *parents) {
    int64_t wake_ms = NEVER;
    for (size_t i = 0; i < parents->count; i++)
        wake_ms = MIN(wake_ms, MIN(parents->all[i]->deadline_ms, parents->all[i]->next_ping_ms));
    return wake_ms;
}

/* Roster updates are made only when there is credit for them, and leave ahead of the queue. Since
 * they use up all the credit that they can, no note overtakes a change that came before it. */
static void send_roster(struct parents *parents, struct parent *parent) {
    CLEANUP(buf_free) struct buf batch = {0}, storage = {0};
    while (link_has_credit(&parent->link) &&
           (!roster_feed_is_empty(&parent->feed) || !parent->synced)) {
        struct message update;
        struct node *node;
        batch.len = 0;
        for (int cards = 0;
             batch.len < LINK_BATCH_BYTES && cards < ROSTER_CARDS_PER_FRAME &&
             (node = roster_feed_next(parents->roster, &parent->feed, &update, &storage));
             cards += update.node.card.signature.len > 0) {
            message_encode(&batch, &update);
            node_release(node);
        }
        if (!parent->synced && roster_feed_is_empty(&parent->feed)) {
            message_encode(&batch, &(struct message){.type = MESSAGE_SYNCED});
            parent->synced = true;
        }
        link_send_now(&parent->link, buf_str(&batch));
    }
}

static void close_parent(struct parent *parent) {
    parent->link.transport->close(parent->link.transport, parent->end_reason);
    link_free(&parent->link);
    buf_free(&parent->lineage);
    free(parent->end_reason);
    free(parent);
}

void parents_flush(struct parents *parents) {
    size_t kept = 0;
    for (size_t i = 0; i < parents->count; i++) {
        struct parent *parent = parents->all[i];
        if (parents->roster && parent_is_up(parent))
            send_roster(parents, parent);
        if (!parent->end_reason)
            link_flush(&parent->link);
        if (parent->link.broken)
            parents_end(parents, parent, "the connection closed");
        if (parent->end_reason)
            close_parent(parent);
        else
            parents->all[kept++] = parent;
    }
    parents->count = kept;
}

void parents_free(struct parents *parents) {
    for (size_t i = 0; i < parents->count; i++)
        parents_end(parents, parents->all[i], "this node is stopping");
    parents_flush(parents);
    buf_free(&parents->card);
    sodium_memzero(parents->remembered, sizeof parents->remembered);
}

bool parents_have_ancestor(const struct parents *parents, const struct key *key) {
    for (size_t i = 0; i < parents->count; i++)
        for (size_t j = 0; j < parents->all[i]->ancestor_count; j++)
            if (key_equal(&parents->all[i]->ancestors[j].key, key))
                return true;
    return false;
}

/* Two parents disagree about an ancestor while a rotation of its key spreads; the later one wins.
 */
static bool supersedes(const struct ancestor *a, const struct ancestor *b) {
    return a->lineage.len != b->lineage.len ? a->lineage.len > b->lineage.len
                                            : a->distance < b->distance;
}

void parents_list_ancestors(const struct parents *parents, struct buf *out) {
    const struct ancestor *chosen[ANCESTORS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < parents->count; i++) {
        for (size_t j = 0; j < parents->all[i]->ancestor_count; j++) {
            const struct ancestor *ancestor = &parents->all[i]->ancestors[j];
            size_t at = 0;
            while (at < count && chosen[at]->id != ancestor->id)
                at++;
            if (at == count && count < ANCESTORS_MAX)
                chosen[count++] = ancestor;
            else if (at < count && supersedes(ancestor, chosen[at]))
                chosen[at] = ancestor;
        }
    }
    for (size_t i = 0; i < count; i++) {
        pack_str(out, buf_str(&chosen[i]->lineage));
        pack_int(out, chosen[i]->distance + 1);
    }
}

static struct ancestor *best_path(const struct parents *parents, int64_t issuer, bool only_trusted,
                                  struct parent **via) {
    struct ancestor *best = NULL;
    for (size_t i = 0; i < parents->count; i++) {
        struct ancestor *ancestor = find_in(parents->all[i], issuer);
        if (!ancestor || (only_trusted && !ancestor->trusted))
            continue;
        if (!best || ancestor->last_heard > best->last_heard ||
            (ancestor->last_heard == best->last_heard && ancestor->distance < best->distance)) {
            best = ancestor;
            *via = parents->all[i];
        }
    }
    return best;
}

struct ancestor *parents_find_trusted(const struct parents *parents, int64_t issuer) {
    struct parent *via;
    return best_path(parents, issuer, true, &via);
}

const struct key *parents_pair_key(struct parents *parents, struct ancestor *ancestor) {
    for (size_t i = 0; !ancestor->has_pair && i < MIN(parents->derived, PAIRS_REMEMBERED); i++) {
        ancestor->has_pair = key_equal(&parents->remembered[i].key, &ancestor->key);
        if (ancestor->has_pair)
            ancestor->pair = parents->remembered[i].pair;
    }
    if (ancestor->has_pair)
        return &ancestor->pair;
    if (!identity_pair_key(parents->self->identity, &ancestor->key, &ancestor->pair))
        return NULL;
    size_t slot = parents->derived++ % PAIRS_REMEMBERED;
    parents->remembered[slot].key = ancestor->key;
    parents->remembered[slot].pair = ancestor->pair;
    ancestor->has_pair = true;
    return &ancestor->pair;
}

bool parents_send_note(struct parents *parents, int64_t issuer, enum message_type type,
                       struct str encoded) {
    struct parent *via;
    return best_path(parents, issuer, false, &via) && link_forward(&via->link, type, encoded);
}

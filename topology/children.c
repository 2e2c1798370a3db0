#include "topology/children.h"

#include "base/log.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    HELLO_WAIT_MS = 5000,
    BAR_MS = 10 * 1000,
    PROBE_MS = 2000,             /* For a session to prove itself alive against a newcomer. */
    CLONE_MEMORY_MS = 40 * 1000, /* A clone retries more often than this. */
    AGENT_MESSAGES_PER_SECOND = 50000,
    CARD_COST = AGENT_MESSAGES_PER_SECOND / 500, /* In messages: it has a signature to check. */
    TICK_SPACING_MS = 25,
};

void children_init(struct children *children, struct keyring *keyring) {
    *children = (struct children){.self = keyring->roster->self,
                                  .roster = keyring->roster,
                                  .keyring = keyring,
                                  .wake_ms = NEVER};
    TAILQ_INIT(&children->all);
}

static void mark_busy(struct children *children, struct session *session) {
    if (!session->busy)
        SLIST_INSERT_HEAD(&children->busy, session, in_busy);
    session->busy = true;
}

static void set_deadline(struct children *children, struct session *session, int64_t within_ms) {
    session->deadline_ms = children->self->now_ms + within_ms;
    children->wake_ms = MIN(children->wake_ms, session->deadline_ms);
}

struct session *children_open(struct children *children, const struct key *link_key,
                              const char *peer, struct transport *transport) {
    struct session *session = xcalloc(1, sizeof *session);
    link_init(&session->link, &children->self->pool, transport, false);
    session->link_key = *link_key;
    session->peer = xstrdup(peer);
    set_deadline(children, session, HELLO_WAIT_MS);
    TAILQ_INSERT_TAIL(&children->all, session, in_all);
    children->count++;
    return session;
}

void children_end(struct children *children, struct session *session, const char *reason) {
    if (session->end_reason)
        return;
    session->end_reason = xstrdup(reason);
    mark_busy(children, session);
    struct child *child = session->child;
    if (!child)
        return;
    log_info("%s %.*s left: %s", ADDRESS_ARG(child->branch.address), reason);
    roster_branch_down(children->roster, &child->branch);
    child->session = NULL;
    session->child = NULL;
}

void children_expel(struct children *children, struct session *session, const char *offence) {
    struct child *child = session->child;
    if (child)
        child->barred_until_ms = children->self->now_ms + BAR_MS;
    self_refuse(children->self, "%s from %s at %s, and cut it off", offence,
                child ? child->address : "a child", session->peer);
    CLEANUP(freep) char *reason = xasprintf("it was cut off for %s", offence);
    children_end(children, session, reason);
}

/* For messages that nobody repeats: if one is lost, the link must start again. */
static void tell(struct children *children, struct session *session,
                 const struct message *message) {
    mark_busy(children, session);
    if (!link_send(&session->link, message))
        children_end(children, session, "the link's queue is full");
}

static void tell_ancestors(struct children *children, struct session *session) {
    tell(
        children, session,
        &(struct message){.type = MESSAGE_ANCESTORS, .ancestors = {buf_str(&children->ancestors)}});
}

void children_set_ancestors(struct children *children, struct str list) {
    if (str_equal(list, buf_str(&children->ancestors)))
        return;
    children->ancestors.len = 0;
    buf_add(&children->ancestors, list);
    struct session *session;
    TAILQ_FOREACH (session, &children->all, in_all)
        if (session->child)
            tell_ancestors(children, session);
}

static struct node *publish_own_route(struct children *children, struct session *session) {
    struct child *child = session->child;
    struct route_record record = {
        .peer = str_of(session->peer),
        .clone_peer = str_of(session->clone_peer ? session->clone_peer : ""),
        .status = session->status,
    };
    return roster_set_routes(children->roster, &child->branch, child->branch.address, &child->key,
                             &record, 1);
}

/* Another process has arrived with the key of `old`. Either `old` is dead and has yet to be
 * noticed, or the newcomer is a clone; whether `old` answers tells which. It never yields while
 * alive. */
static void challenge(struct children *children, struct session *old, struct session *newcomer) {
    if (!old->suspect_peer) {
        old->suspect_peer = xstrdup(newcomer->peer);
        set_deadline(children, old, MIN(PROBE_MS, old->deadline_ms - children->self->now_ms));
        tell(children, old, &(struct message){.type = MESSAGE_PING});
    }
    children_end(children, newcomer, "another process is connected with this key");
}

static void on_pong(struct children *children, struct session *session) {
    if (!session->suspect_peer)
        return;
    bool known = session->clone_peer != NULL;
    free(session->clone_peer);
    session->clone_peer = session->suspect_peer;
    session->suspect_peer = NULL;
    session->clone_until_ms = children->self->now_ms + CLONE_MEMORY_MS;
    if (known)
        return;
    log_warning("clone: two processes use the key of %s %.*s, at %s and at %s",
                ADDRESS_ARG(session->child->branch.address), session->peer, session->clone_peer);
    publish_own_route(children, session);
}

static void on_hello(struct children *children, struct session *session,
                     const struct message *hello) {
    struct self *self = children->self;
    struct child *child = keyring_holder(children->keyring, hello->hello.address);
    if (!child || child->state != KEY_ACCEPTED ||
        !key_equal(&child->link_key, &session->link_key)) {
        children_end(children, session, "this key is not accepted for that name");
    } else if (self->policy.refuses_relays && address_is_relay(child->branch.address)) {
        children_end(children, session, verdict_text(VERDICT_NO_RELAYS));
    } else if (self->now_ms < child->barred_until_ms) {
        children_end(children, session, "it was cut off a moment ago");
    } else if (child->session && child->session->status.instance != hello->hello.instance) {
        challenge(children, child->session, session);
    } else {
        if (child->session)
            children_end(children, child->session, "it connected again");
        child->session = session;
        session->child = child;
        session->link.to_relay = address_is_relay(child->branch.address);
        session->heartbeat_ms = MIN(hello->hello.heartbeat_ms, self->policy.heartbeat_ms);
        session->status = (struct route_status){.since_ms = self->now_ms,
                                                .instance = (uint32_t)hello->hello.instance};
        log_info("%s %.*s joined from %s", ADDRESS_ARG(child->branch.address), session->peer);
        publish_own_route(children, session);
        tell(children, session,
             &(struct message){.type = MESSAGE_WELCOME, .welcome = {session->heartbeat_ms}});
        tell_ancestors(children, session);
    }
}

/* Heartbeats go up the tree only when they show something new. */
static void on_ping(struct children *children, struct session *session,
                    const struct message *ping) {
    struct route_status *status = &session->status;
    session->outbox_depth = ping->ping.outbox_depth;
    int64_t rtt_us = ping->ping.rtt_us;
    int64_t skew_s = (ping->ping.wall_us + rtt_us / 2 - children->self->wall_us) / 1000000;
    skew_s = MIN(MAX(skew_s, INT32_MIN), INT32_MAX);
    int64_t rtt_slack_us = MAX(status->rtt_us / 2, session->link.to_relay ? 200 : 20000);
    bool changed = !status->rtt_us || llabs(rtt_us - status->rtt_us) > rtt_slack_us ||
                   llabs(skew_s - status->skew_s) > 1;
    if (session->clone_peer && children->self->now_ms >= session->clone_until_ms) {
        free(session->clone_peer);
        session->clone_peer = NULL;
        changed = true;
    }
    if (changed) {
        status->rtt_us = (int32_t)MAX(rtt_us, 1);
        status->skew_s = (int32_t)skew_s;
        publish_own_route(children, session);
    }
    tell(children, session,
         &(struct message){.type = MESSAGE_PONG, .ping.stamp_us = ping->ping.stamp_us});
}

static void take_card(struct children *children, struct session *session, struct node *node,
                      const struct card *card) {
    struct error err;
    if (++session->cards_in_frame > ROSTER_CARDS_PER_FRAME)
        children_expel(children, session, "too many grains in one frame");
    else if (roster_set_card(children->roster, node, card, true, &err) < 0)
        self_refuse(children->self, "the grains of %s %.*s from %s: %s",
                    ADDRESS_ARG(node_address(node)), session->child->address, err.text);
}

static void on_card(struct children *children, struct session *session, const struct card *card) {
    struct node *node = roster_find(children->roster, session->child->branch.address);
    while (node && !key_equal(&node->key, &session->child->key))
        node = node->rival;
    session->rate_count += CARD_COST;
    if (node)
        take_card(children, session, node, card);
}

/* Reads the relay's routes to a node as ours: each path gains the relay as its first hop. */
static int read_routes(struct children *children, struct str relay, struct str bytes,
                       struct route_record records[ROSTER_MAX_ROUTES], struct arena *arena) {
    struct unpacker in = {.rest = bytes};
    int count = 0;
    for (struct route_record record; route_record_read(&in, &record, children->self->now_ms);) {
        if (count == ROSTER_MAX_ROUTES)
            return -1;
        if (path_hops(record.path) == PATH_MAX_HOPS)
            continue;
        record.path = str_of(arena_printf(arena, "%.*s%.*s", STR_ARG(relay), STR_ARG(record.path)));
        record.status.hop += record.status.state == ROUTE_BEHIND;
        records[count++] = record;
    }
    return in.failed ? -1 : count;
}

static void on_node(struct children *children, struct session *session,
                    const struct message *update) {
    struct child *relay = session->child;
    struct str address = update->node.address;
    struct key key = key_from(update->node.key);
    struct route_record records[ROSTER_MAX_ROUTES];
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    int count = read_routes(children, relay->branch.address, update->node.routes, records, arena);
    if (count < 0 || !address_valid(address)) {
        children_expel(children, session, "a malformed roster update");
        return;
    }
    /* Left over from a loop that was refused: nothing lies below itself. */
    if (key_equal(&key, &relay->key) || key_equal(&key, &children->self->identity->public_key))
        return;
    struct node *node =
        roster_set_routes(children->roster, &relay->branch, address, &key, records, (size_t)count);
    if (!node || count == 0 || update->node.card.serial <= node->serial)
        return;
    if (update->node.card.signature.len)
        take_card(children, session, node, &update->node.card);
    else
        tell(children, session,
             &(struct message){.type = MESSAGE_WANT_CARD, .want_card = {address}});
}

/* One byte makes us walk the relay's whole subtree, so it may come only once. */
static void on_synced(struct children *children, struct session *session) {
    if (session->synced)
        children_expel(children, session, "a second SYNCED message");
    else
        roster_branch_synced(children->roster, &session->child->branch);
    session->synced = true;
}

/* Returns the sender of a note, if it lies behind this link. */
static struct node *sender_of(struct children *children, const struct session *session,
                              const struct message *note) {
    struct node *node = roster_find(children->roster, note->note.address);
    if (node && node_is_behind(node, &session->child->branch))
        return node;
    self_refuse(children->self, "a %s from %s in the name of %.*s, which is not behind it",
                message_name(note->type), session->child->address, STR_ARG(note->note.address));
    return NULL;
}

static void handle(struct children *children, struct session *session,
                   const struct message *message) {
    switch (message->type) {
    case MESSAGE_HELLO:
        on_hello(children, session, message);
        break;
    case MESSAGE_PING:
        on_ping(children, session, message);
        break;
    case MESSAGE_PONG:
        on_pong(children, session);
        break;
    case MESSAGE_CARD:
        on_card(children, session, &message->card);
        break;
    case MESSAGE_NODE:
        on_node(children, session, message);
        break;
    case MESSAGE_SYNCED:
        on_synced(children, session);
        break;
    default: /* The table of messages admits only content besides. */
        if (children->self->content.data)
            children->self->content.from_child(children->self->content.data, session, NULL,
                                               message);
    }
}

static int next_message(struct children *children, struct session *session, struct unpacker *in,
                        struct message *message, struct error *err) {
    int64_t second = children->self->now_ms / 1000;
    session->rate_count = second == session->rate_second ? session->rate_count + 1 : 0;
    session->rate_second = second;
    if (!session->link.to_relay && session->rate_count > AGENT_MESSAGES_PER_SECOND)
        return error_set(err, "a flood of messages");
    return message_decode(in, session->link.to_relay ? SENDER_RELAY : SENDER_AGENT,
                          session->child ? PHASE_JOINED : PHASE_JOINING, message, err);
}

void children_receive(struct children *children, struct session *session, struct str frame,
                      void (*on_note)(void *data, struct node *from, const struct message *note),
                      void *data) {
    if (session->end_reason)
        return;
    struct error err;
    struct unpacker in;
    struct message message;
    struct node *from;
    session->cards_in_frame = 0;
    int status = link_receive(&session->link, frame, &in, &err);
    while (status == 0 && !session->end_reason && unpack_more(&in) &&
           (status = next_message(children, session, &in, &message, &err)) == 0) {
        if (!message_is_note(message.type))
            handle(children, session, &message);
        else if ((from = sender_of(children, session, &message)))
            on_note(data, from, &message);
    }
    if (status < 0)
        children_expel(children, session, err.text);
    /* A child that talks but takes nothing is as good as silent, and holds memory that all share.
     */
    if (session->child && !session->suspect_peer && !link_is_starved(&session->link))
        set_deadline(children, session, HEARTBEATS_MISSED * session->heartbeat_ms);
    if (link_wants_flush(&session->link))
        mark_busy(children, session);
}

int64_t children_deepest_outbox(const struct children *children) {
    int64_t deepest = 0;
    const struct session *session;
    TAILQ_FOREACH (session, &children->all, in_all)
        deepest = MAX(deepest, session->outbox_depth);
    return deepest;
}

void children_tick(struct children *children) {
    int64_t now_ms = children->self->now_ms, earliest_ms = NEVER;
    if (now_ms < children->wake_ms)
        return;
    struct session *session;
    TAILQ_FOREACH (session, &children->all, in_all) {
        if (now_ms >= session->deadline_ms)
            children_end(children, session, "the link went silent");
        else
            earliest_ms = MIN(earliest_ms, session->deadline_ms);
    }
    children->wake_ms = MAX(earliest_ms, now_ms + TICK_SPACING_MS);
}

static void close_session(struct children *children, struct session *session) {
    CLEANUP(buf_free) struct buf bye = {0};
    struct str reason = str_of(session->end_reason);
    reason.len = MIN(reason.len, REASON_MAX_BYTES);
    message_encode(&bye, &(struct message){.type = MESSAGE_BYE, .bye = {reason}});
    link_send_now(&session->link, buf_str(&bye));
    session->link.transport->close(session->link.transport, session->end_reason);

    TAILQ_REMOVE(&children->all, session, in_all);
    children->count--;
    link_free(&session->link);
    free(session->end_reason);
    free(session->peer);
    free(session->clone_peer);
    free(session->suspect_peer);
    free(session);
}

void children_flush(struct children *children) {
    while (!SLIST_EMPTY(&children->busy)) {
        struct session *session = SLIST_FIRST(&children->busy);
        SLIST_REMOVE_HEAD(&children->busy, in_busy);
        if (!session->end_reason)
            link_flush(&session->link);
        if (session->link.broken)
            children_end(children, session, "the connection closed");
        session->busy = false;
        if (session->end_reason)
            close_session(children, session);
    }
}

void children_free(struct children *children) {
    struct session *session;
    TAILQ_FOREACH (session, &children->all, in_all)
        children_end(children, session, "the parent is stopping");
    children_flush(children);
    buf_free(&children->ancestors);
}

static bool is_first_through_its_branch(const struct route *route) {
    const struct route *earlier = route->node->routes;
    while (earlier->via != route->via)
        earlier = earlier->next;
    return earlier == route;
}

static struct session *session_toward(const struct node *node, int64_t attempt) {
    struct session *choices[ROSTER_MAX_ROUTES];
    size_t count = 0;
    for (const struct route *route = node->pinned ? node->routes : NULL;
         route && route->status.state == ROUTE_UP && count < COUNT_OF(choices); route = route->next)
        if (is_first_through_its_branch(route))
            choices[count++] = ((const struct child *)route->via)->session;
    return count ? choices[(size_t)attempt % count] : NULL;
}

void children_send_note(struct children *children, const struct node *to, enum message_type type,
                        int64_t attempt, struct str encoded) {
    struct session *session = session_toward(to, attempt);
    if (session && link_forward(&session->link, type, encoded))
        mark_busy(children, session);
}

bool children_send(struct children *children, struct session *session,
                   const struct message *message) {
    mark_busy(children, session);
    return link_send(&session->link, message);
}

static void send_job(struct children *children, struct session *session,
                     const struct message *job) {
    struct message copy = *job;
    copy.job.attempt = session->job_attempt & UINT16_MAX;
    copy.job.addresses = buf_str(&session->job_addresses);
    if (link_send(&session->link, &copy))
        mark_busy(children, session);
    session->job_addresses.len = 0;
}

void children_add_target(struct children *children, const struct message *job,
                         const struct node *target, int64_t attempt) {
    struct session *session = session_toward(target, attempt);
    if (!session || !roster_admits_job(children->roster, target))
        return;
    struct buf *addresses = &session->job_addresses;
    if (addresses->len == 0 && session->link.to_relay)
        SLIST_INSERT_HEAD(&children->fanout, session, in_fanout);
    else if (addresses->len && (attempt != session->job_attempt ||
                                addresses->len + 2 * NAME_MAX_BYTES > ADDRESSES_MAX_BYTES))
        send_job(children, session, job);
    session->job_attempt = attempt;
    if (session->link.to_relay)
        pack_str(addresses, node_address(target));
    else
        send_job(children, session, job);
}

void children_finish_job(struct children *children, const struct message *job) {
    while (!SLIST_EMPTY(&children->fanout)) {
        struct session *session = SLIST_FIRST(&children->fanout);
        SLIST_REMOVE_HEAD(&children->fanout, in_fanout);
        send_job(children, session, job);
        buf_free(&session->job_addresses);
    }
}

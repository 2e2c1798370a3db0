#include "topology/tests/rig.h"

#include "base/log.h"

#include <assert.h>
#include <stdlib.h>

static int64_t answer(void *data UNUSED, struct str call, struct buf *value) {
    buf_add(value, call);
    return 0;
}

static struct job_key *find_held(struct rig *rig, struct job_key key) {
    for (size_t i = 0; i < rig->held_count; i++)
        if (rig->held[i].issuer == key.issuer && rig->held[i].jid == key.jid)
            return &rig->held[i];
    return NULL;
}

static int64_t start(void *data, struct job_key key, struct str call UNUSED, struct error *err) {
    struct rig *rig = data;
    assert(!find_held(rig, key));
    if (rig->held_count == RIG_MAX_HELD)
        return error_set(err, "the outbox is full");
    rig->held[rig->held_count++] = key;
    return (int64_t)++rig->started;
}

static int read_value(void *data, struct job_key key, int64_t offset, size_t len, struct buf *out,
                      struct error *err UNUSED) {
    assert(find_held(data, key) && offset >= 0 && len <= PART_BYTES);
    buf_repeat(out, 'v', len);
    return 0;
}

static void forget(void *data, struct job_key key) {
    struct rig *rig = data;
    struct job_key *held = find_held(rig, key);
    assert(held);
    *held = rig->held[--rig->held_count];
}

static uint64_t write_row(void *data, int64_t jid UNUSED, int64_t index UNUSED, struct str row,
                          bool urgent UNUSED) {
    struct rig *rig = data;
    buf_add(&rig->journal, row);
    return ++rig->ticket;
}

static void ignore_job(void *data UNUSED, int64_t jid UNUSED) {
}

static void ignore_key(void *data UNUSED, const struct child *child UNUSED) {
}

static bool is_current(void *data UNUSED, struct str lineage UNUSED) {
    return true;
}

struct rig *rig_new(const struct identity *identity, const char *address, struct policy policy) {
    struct rig *rig = xcalloc(1, sizeof *rig);
    struct core_host host = {.executor = {rig, answer, start, read_value, forget},
                             .ledger = {rig, write_row, ignore_job, .closed = ignore_job},
                             .key_changed = ignore_key,
                             .trust.is_current = is_current};
    log_to_console(LOG_LEVEL_QUIET);
    policy.heartbeat_ms = HEARTBEAT_MAX_MS;
    rig->core = core_new(identity, str_of(address), policy, host, 1);
    rig_wait(rig, 1000);
    return rig;
}

void rig_free(struct rig *rig) {
    core_free(rig->core);
    for (struct peer *peer = rig->peers; peer < rig->peers + rig->peer_count; peer++) {
        assert(!peer_is_open(peer));
        link_free(&peer->link);
        buf_free(&peer->frame);
        buf_free(&peer->heard);
        buf_free(&peer->end_reason);
    }
    link_pool_free(&rig->pool);
    buf_free(&rig->journal);
    buf_free(&rig->opened);
    free(rig);
}

void rig_wait(struct rig *rig, int64_t ms) {
    int64_t now_us = rig->core->self.now_us + ms * 1000;
    core_set_time(rig->core, now_us, now_us);
    core_settle(rig->core);
}

void rig_store(struct rig *rig) {
    ledger_stored(&rig->core->subtree->ledger, rig->ticket);
    core_settle(rig->core);
}

void rig_issue(struct rig *rig, struct job_spec spec, const char *first, const char *second) {
    struct subtree *subtree = rig->core->subtree;
    struct node *targets[] = {roster_find(&subtree->roster, str_of(first)),
                              second ? roster_find(&subtree->roster, str_of(second)) : NULL};
    spec.window_ms = 5000;
    ledger_issue(&subtree->ledger, &spec, targets, second ? 2 : 1);
    core_settle(rig->core);
}

size_t rig_count_entries(const struct rig *rig, enum journal_kind kind) {
    struct unpacker in = {.rest = buf_str(&rig->journal)};
    size_t count = 0;
    for (struct journal_entry entry; journal_read(&in, &entry);)
        count += entry.kind == kind;
    assert(unpack_done(&in));
    return count;
}

/* After a frame that we did not count, the core's acknowledgements make no sense to us. */
static bool hear(struct transport *transport, struct str frame) {
    struct peer *peer = (struct peer *)transport;
    struct unpacker messages;
    struct error err;
    if (peer->garbled)
        return true;
    peer->link.to_relay = true;
    int status = link_receive(&peer->link, frame, &messages, &err);
    assert(status == 0);
    buf_add(&peer->heard, messages.rest);
    return true;
}

static void hang_up(struct transport *transport, const char *reason) {
    struct peer *peer = (struct peer *)transport;
    buf_add_text(&peer->end_reason, reason);
    peer->session = NULL;
    peer->parent = NULL;
}

static bool keep_frame(struct transport *transport, struct str frame) {
    struct peer *peer = (struct peer *)((char *)transport - offsetof(struct peer, far));
    peer->frame.len = 0;
    buf_add(&peer->frame, frame);
    return true;
}

static struct peer *add_peer(struct rig *rig) {
    assert(rig->peer_count < RIG_MAX_PEERS);
    struct peer *peer = &rig->peers[rig->peer_count++];
    *peer = (struct peer){.near = {hear, hang_up}, .far.send = keep_frame, .rig = rig};
    link_init(&peer->link, &rig->pool, &peer->far, false);
    return peer;
}

struct peer *rig_open_child(struct rig *rig, const struct identity *identity) {
    struct peer *peer = add_peer(rig);
    peer->session = children_open(&rig->core->subtree->children, &identity->link_public,
                                  "192.0.2.1", &peer->near);
    return peer;
}

struct peer *rig_open_parent(struct rig *rig, const struct identity *identity) {
    struct peer *peer = add_peer(rig);
    peer->to_relay = rig->core->subtree != NULL;
    peer->parent = parents_open(&rig->core->parents, lineage_of(identity), &peer->near);
    core_settle(rig->core);
    return peer;
}

struct peer *rig_join_child(struct rig *rig, const struct identity *identity, const char *address) {
    keyring_enrol(&rig->core->subtree->keyring, str_of(address), lineage_of(identity), KEY_ACCEPTED,
                  0);
    struct peer *peer = rig_open_child(rig, identity);
    peer_send(peer, (struct message){
                        .type = MESSAGE_HELLO,
                        .hello = {str_of(address), (int64_t)rig->peer_count, HEARTBEAT_MAX_MS}});
    peer->to_relay = address_is_relay(str_of(address));
    return peer;
}

struct peer *rig_join_parent(struct rig *rig, const struct identity *identity, struct str above) {
    CLEANUP(buf_free) struct buf list = {0};
    if (above.len) {
        pack_str(&list, above);
        pack_int(&list, 1);
    }
    struct peer *peer = rig_open_parent(rig, identity);
    peer_send(peer, (struct message){.type = MESSAGE_WELCOME, .welcome = {HEARTBEAT_MAX_MS}});
    peer_send(peer, (struct message){.type = MESSAGE_ANCESTORS, .ancestors = {buf_str(&list)}});
    return peer;
}

/* The copy has no slack, so that a sanitizer sees any read past its end. */
static void deliver(struct peer *peer, struct str frame) {
    if (!peer_is_open(peer))
        return;
    CLEANUP(freep) char *copy = xmalloc(frame.len);
    if (frame.len)
        memcpy(copy, frame.data, frame.len);
    if (peer->session)
        core_from_child(peer->rig->core, peer->session, str_bytes(copy, frame.len));
    else
        core_from_parent(peer->rig->core, peer->parent, str_bytes(copy, frame.len));
    core_settle(peer->rig->core);
}

void peer_send_frame(struct peer *peer, struct str frame) {
    peer->garbled = true;
    deliver(peer, frame);
}

void peer_send_bytes(struct peer *peer, struct str messages) {
    peer->link.to_relay = peer->to_relay;
    link_send_now(&peer->link, messages);
    deliver(peer, buf_str(&peer->frame));
}

void peer_send(struct peer *peer, struct message message) {
    CLEANUP(buf_free) struct buf encoded = {0};
    message_encode(&encoded, &message);
    peer_send_bytes(peer, buf_str(&encoded));
}

void peer_send_note(struct peer *peer, const struct identity *author, struct note note) {
    CLEANUP(buf_free) struct buf encoded = {0};
    struct key pair;
    identity_pair_key(author, &peer->rig->core->self.identity->public_key, &pair);
    note_seal(&encoded, &note, &pair, note.attempt & 1);
    peer_send_bytes(peer, buf_str(&encoded));
}

void peer_send_node(struct peer *peer, const char *address, const struct identity *identity,
                    const char *path, struct card card) {
    CLEANUP(buf_free) struct buf routes = {0};
    if (path)
        route_record_write(&routes, &(struct route_record){.path = str_of(path)}, 0);
    peer_send(peer, (struct message){.type = MESSAGE_NODE,
                                     .node = {str_of(address), key_str(&identity->public_key),
                                              buf_str(&routes), card}});
}

size_t peer_count_heard(const struct peer *peer, enum message_type type, struct message *last) {
    size_t count = 0;
    for (struct unpacker in = {.rest = buf_str(&peer->heard)}; unpack_more(&in);) {
        struct message message;
        struct error err;
        int status = message_decode(&in, SENDER_RELAY | SENDER_PARENT, PHASE_JOINING | PHASE_JOINED,
                                    &message, &err);
        assert(status == 0);
        count += message.type == type;
        if (last && message.type == type)
            *last = message;
    }
    return count;
}

struct note peer_last_note(struct peer *peer, enum message_type type,
                           const struct identity *reader) {
    struct message message;
    struct note note;
    struct key pair;
    identity_pair_key(reader, &peer->rig->core->self.identity->public_key, &pair);
    if (peer_count_heard(peer, type, &message) &&
        note_open(&message, &pair, &peer->rig->opened, &note))
        return note;
    return (struct note){0};
}

void note_to_script(struct buf *out, const struct note *note) {
    const int64_t numbers[] = {note->type, note->attempt, note->jid, note->number, note->size};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        pack_int(out, numbers[i]);
    buf_add(out, note->data);
}

bool note_from_script(struct str bytes, struct note *note) {
    static const char part[PART_BYTES];
    struct unpacker in = {.rest = bytes};
    int64_t type = unpack_int(&in);
    if (type < MESSAGE_ANSWER || type >= MESSAGE_TYPE_END)
        return false;
    note->type = (enum message_type)type;
    note->attempt = unpack_int(&in);
    note->jid = unpack_int(&in);
    note->number = unpack_int(&in);
    note->size = unpack_int(&in);
    note->data = in.rest.len > 32 ? str_bytes(part, sizeof part) : in.rest;
    return true;
}

void rig_make_frame(struct rng *rng, struct buf *out, void (*make)(struct rng *, struct buf *)) {
    CLEANUP(buf_free) struct buf messages = {0};
    struct link_pool pool = {0};
    struct peer peer = {.far.send = keep_frame};
    for (size_t least = rng_below(rng, 2) ? 1 : 1100; messages.len < least;)
        make(rng, &messages);
    link_init(&peer.link, &pool, &peer.far, true);
    link_send_now(&peer.link, buf_str(&messages));
    buf_add(out, buf_str(&peer.frame));
    link_free(&peer.link);
    link_pool_free(&pool);
    buf_free(&peer.frame);
}

/* One real core with scripted peers, for unit tests and fuzzers. Its host keeps everything in
 * memory, stores nothing until told to, and asserts that the core keeps the host's contract. */
#pragma once
#include "proto/signed.h"
#include "topology/core.h"
#include "topology/tests/keys.h"

/* The far end of one of the core's links. */
struct peer {
    struct transport near, far; /* The core's, and our own. */
    struct rig *rig;
    struct link link;
    struct session *session; /* One of these is set until the core closes the link. */
    struct parent *parent;
    bool to_relay, garbled;
    struct buf frame;      /* The last that we sent. */
    struct buf heard;      /* Messages from the core. */
    struct buf end_reason; /* Why the core closed the link. */
};

enum {
    RIG_MAX_PEERS = 16,
    RIG_MAX_HELD = 8,
};

struct rig {
    struct core *core;
    struct link_pool pool;
    struct peer peers[RIG_MAX_PEERS];
    size_t peer_count;
    struct buf journal; /* The rows of all jobs. */
    uint64_t ticket;
    struct job_key held[RIG_MAX_HELD]; /* Jobs that have started, and are not forgotten. */
    size_t held_count, started;
    struct buf opened;
};

/* `address` and the policy's contents are borrowed. */
struct rig *rig_new(const struct identity *identity, const char *address, struct policy policy);
void rig_free(struct rig *rig);
DEFINE_CLEANUP(struct rig, rig_free)
void rig_wait(struct rig *rig, int64_t ms);
/* Commits the journal. */
void rig_store(struct rig *rig);
/* Issues a job with a window of five seconds, to one address or two. */
void rig_issue(struct rig *rig, struct job_spec spec, const char *first, const char *second);
/* How many entries of this kind the journal has. */
size_t rig_count_entries(const struct rig *rig, enum journal_kind kind);

/* A link that has said nothing yet. */
struct peer *rig_open_child(struct rig *rig, const struct identity *identity);
struct peer *rig_open_parent(struct rig *rig, const struct identity *identity);
/* Accepts the child's key, and has it say HELLO. */
struct peer *rig_join_child(struct rig *rig, const struct identity *identity, const char *address);
/* A parent that has said WELCOME, and that has `above` as its ancestor unless that is empty. */
struct peer *rig_join_parent(struct rig *rig, const struct identity *identity, struct str above);

static inline bool peer_is_open(const struct peer *peer) {
    return peer->session || peer->parent;
}

/* Each of these does nothing on a closed link, and otherwise lets the core settle. */
void peer_send_frame(struct peer *peer, struct str frame);
void peer_send_bytes(struct peer *peer, struct str messages);
void peer_send(struct peer *peer, struct message message);
void peer_send_note(struct peer *peer, const struct identity *author, struct note note);
/* A relay says that the node is up at `path` below it, or gone if that is NULL. */
void peer_send_node(struct peer *peer, const char *address, const struct identity *identity,
                    const char *path, struct card card);

/* How many messages of this type the core has sent. The last goes in `last`, unless that is NULL.
 */
size_t peer_count_heard(const struct peer *peer, enum message_type type, struct message *last);
/* The last note of this type, opened by `reader`. Zeroed if there is none, or it does not open. */
struct note peer_last_note(struct peer *peer, enum message_type type,
                           const struct identity *reader);

/* For fuzzers: a note's type and fields as bytes, and back. Data longer than 32 bytes stands for a
 * whole part. False if the type is not a note's. */
void note_to_script(struct buf *out, const struct note *note);
bool note_from_script(struct str bytes, struct note *note);
/* For fuzzers: a link's first frame, with one message from `make` or enough to be compressed. */
void rig_make_frame(struct rng *rng, struct buf *out, void (*make)(struct rng *, struct buf *));

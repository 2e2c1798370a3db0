/* The links to a master's children: who is connected, what they report into the roster, and which
 * link leads toward a node. */
#pragma once
#include "topology/keyring.h"

struct session {
    struct link link;
    struct child *child; /* NULL until its HELLO, and after it has ended. */
    struct key link_key;
    TAILQ_ENTRY(session) in_all;
    SLIST_ENTRY(session) in_busy, in_fanout;
    bool busy; /* It is on the list of those to flush. */
    bool synced;
    char *end_reason; /* Set once it has ended. It is freed at the next flush. */
    int64_t heartbeat_ms, deadline_ms;
    int64_t rate_second, rate_count;
    int cards_in_frame;
    int64_t outbox_depth; /* As of its last heartbeat. */
    struct route_status status;
    char *peer, *clone_peer, *suspect_peer;
    int64_t clone_until_ms;
    struct buf job_addresses;
    int64_t job_attempt;
};

struct children {
    struct self *self;
    struct roster *roster;
    struct keyring *keyring;
    TAILQ_HEAD(, session) all;
    SLIST_HEAD(, session) busy, fanout;
    size_t count;
    struct buf ancestors; /* What every child has been told. */
    int64_t wake_ms;
};

void children_init(struct children *children, struct keyring *keyring);
/* Closes every transport. */
void children_free(struct children *children);

/* A transport has authenticated `link_key`. The session lasts until the transport's `close`. */
struct session *children_open(struct children *children, const struct key *link_key,
                              const char *peer, struct transport *transport);
/* Takes effect at once, and closes the transport at the next flush. */
void children_end(struct children *children, struct session *session, const char *reason);
/* The same for a peer that broke the protocol, which also may not return for a while. */
void children_expel(struct children *children, struct session *session, const char *offence);
/* Handles a frame. Each note in it that this child may carry goes to `on_note`. */
void children_receive(struct children *children, struct session *session, struct str frame,
                      void (*on_note)(void *data, struct node *from, const struct message *note),
                      void *data);
/* Tells every child, if the list has changed. */
void children_set_ancestors(struct children *children, struct str list);
/* The most results that wait in the outbox of any connected agent below. O(children). */
int64_t children_deepest_outbox(const struct children *children);
void children_tick(struct children *children);
void children_flush(struct children *children);

/* What goes toward a node is dropped if no path is up or its queue is full: the issuer repeats it.
 * Successive attempts take the different paths in turn. */
void children_send_note(struct children *children, const struct node *to, enum message_type type,
                        int64_t attempt, struct str encoded);
/* For messages that the child asks for again. False, and it is dropped, if the queue is full. */
bool children_send(struct children *children, struct session *session,
                   const struct message *message);
/* Add each target of a job, then finish: every link gets the job once, with its own targets. */
void children_add_target(struct children *children, const struct message *job,
                         const struct node *target, int64_t attempt);
void children_finish_job(struct children *children, const struct message *job);

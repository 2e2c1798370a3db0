/* The exchange on the enrolment port: CHALLENGE, ENROL, VERDICT.
 *
 * Each side signs all that was said before, so each proves that it holds its key now, and the
 * protocol version cannot be lowered in transit. The `transcript` starts empty and carries that
 * from step to step. On the wire, each message follows its length in two big-endian bytes. */
#pragma once
#include "proto/message.h"
#include "proto/token.h"

enum {
    ENROL_MAX_BYTES = 8 << 10,
    HANDSHAKE_MAX_MS = 30 * 1000, /* From a verdict to the link. */
};

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_PENDING,
    VERDICT_REJECTED,
    VERDICT_DENIED,
    VERDICT_NO_RELAYS,
    VERDICT_LOOP,
    VERDICT_TOO_MANY_KEYS,
    VERDICT_TOO_MANY_LINKS,
    VERDICT_BAD_TOKEN, /* And so pending. */
    VERDICT_END,
};

/* Why a child cannot join, and what to do about it. */
const char *verdict_text(int64_t code);

/* Takes one whole message from the front of `input`. Returns 1, or 0 if more must be read. */
int enrol_unframe(struct str *input, struct str *message, struct error *err);

/* The parent's steps. Messages are appended to `out`, framed. */
void enrol_challenge(struct buf *transcript, struct buf *out);
int enrol_read_request(struct buf *transcript, struct str bytes, struct message *request,
                       struct error *err);
/* `verdict` gives the code, port and retry time. */
void enrol_reply(struct buf *transcript, struct message verdict, const struct identity *parent,
                 struct buf *out);

/* Who asks to join. All of it is borrowed. */
struct applicant {
    struct str address;
    const struct identity *identity;
    const struct tokens *tokens; /* Or NULL. */
};

/* The child's steps. If the first fails for want of a common version, `out` has a parting word. */
int enrol_request(struct buf *transcript, struct str challenge, struct applicant child,
                  struct buf *out, struct error *err);
int enrol_read_reply(struct buf *transcript, struct str bytes, struct message *verdict,
                     struct error *err);

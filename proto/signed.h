/* The two things that are signed once and checked far away: jobs and cards. */
#pragma once
#include "proto/identity.h"
#include "proto/message.h"

enum {
    WINDOW_MAX_MS = 7 * 24 * 3600 * 1000,
};

struct job_body {
    int64_t issuer, jid;
    bool pure;         /* A read, to be answered with no grant. */
    int64_t window_ms; /* Also how long a claim stays good. */
    struct str call;   /* A packed map: the function, its arguments, and who asked. */
};

/* A signed JOB message with no addresses yet. Its strings point into `storage`. */
struct message job_sign(const struct job_body *body, const struct identity *issuer,
                        struct buf *storage);
/* False unless `issuer` signed it, and it is well formed. `body->call` points into the message. */
bool job_verify(const struct message *job, const struct key *issuer, struct job_body *body);

/* Sets `card->signature`, pointing at `signature`. */
void card_sign(struct card *card, struct str address, const struct identity *identity,
               unsigned char signature[SIGNATURE_BYTES]);
bool card_verify(const struct card *card, struct str address, const struct key *key);

/* Notes: what a job's issuer and one target tell each other, authenticated end to end under their
 * pair key. Relays route them and can neither make nor alter one. */
#pragma once
#include "proto/identity.h"
#include "proto/message.h"

enum {
    PART_BYTES = 64 << 10, /* A larger result is pulled in parts of this size. */
    PULL_MAX_BYTES = 16 * PART_BYTES,
    RESULT_MAX_BYTES = 257 << 20,
};

/* Why a target says UNSTARTED. */
enum {
    UNSTARTED_WITNESSED,
    UNSTARTED_NO_RECORD, /* As good, unless somebody has emptied its outbox by hand. */
};

/*  type         number           size             data
 *  ANSWER       return code                       a pure read's packed value
 *  CLAIM        a fresh nonce
 *  GRANT        the nonce granted
 *  RUNNING      process id
 *  RESULT       return code      of the value     the packed value, if it fits one part
 *  PULL         offset           bytes wanted
 *  PART         offset                            the bytes
 *  UNSTARTED    nonce, or 0      its evidence     the reason
 *  INTERRUPTED
 *  OUTPUT                                         live lines: see live_line.h
 *  DONE
 *  LAST_RUN     its age, in s    when overdue     a packed map; `jid` is the agent's own serial
 *  NOTED        the serial held
 *  RETURN       return code                       its age, call and value; `jid` is a serial too
 *  RECEIPT      the serial held  ms to the next
 *  SUPPLY       a setback, or 0                   the id of an ASK, then its answer
 *  QUERY                                          a question about pillar; `jid` is a nonce
 *  RULING       a setback, or 0                   its answer
 *  TELL         the turn                          letters: see event.h; `jid` is a nonce
 *  HEARD        the next turn    1 if taken                                          */
struct note {
    enum message_type type;
    int64_t issuer;     /* lineage_id of the job's issuer. */
    struct str address; /* Of the target. */
    int64_t attempt;    /* Picks among paths. Not authenticated. */
    int64_t jid, number, size;
    struct str data;
};

/* Appends the note as a message. With `secret`, relays cannot read it, nor compress it. */
void note_seal(struct buf *out, const struct note *note, const struct key *pair, bool secret);
/* False if the note is not from the holder of `pair`. Strings point into `message` or `scratch`. */
bool note_open(const struct message *message, const struct key *pair, struct buf *scratch,
               struct note *note);

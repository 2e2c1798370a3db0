/* A job's journal: everything that happened to each target, in order.
 *
 * It is the only record of a job. The master appends to it and stores it in rows, recovers from it
 * after a restart, and streams the same rows to commands that watch the job or look it up. A row is
 * a run of whole entries. */
#pragma once
#include "base/pack.h"

enum journal_kind {
    /* It is a target. All of these come first. `data` is the address of the relay that it is
     * behind, or of each that limits it in a rollout. `number` is private to the master. */
    JOURNAL_TARGET,
    /* It may start. `number` is the nonce of its claim. */
    JOURNAL_GRANTED,
    /* It said that the job runs, in process `number`. */
    JOURNAL_RUNNING,
    /* `data` is a piece of a large result, at offset `number`. Offset 0 starts the result anew. */
    JOURNAL_PART,
    /* Nobody waits for it any longer. `number` is an enum pending, and `data` the reason. */
    JOURNAL_PENDING,

    /* A target has at most one of the kinds below, and nothing after it. */

    /* The packed return value is its parts, if any, then `data`. `number` is the return code. */
    JOURNAL_RETURNED,
    /* It never ran and never will; for a pure read, it did not answer. `data` is the reason. */
    JOURNAL_NOT_DELIVERED,
    /* It started, and ended with no result. `data` is the reason. */
    JOURNAL_INTERRUPTED,
};

enum pending {
    PENDING_STARTED, /* It has its grant, so it may be running. */
    PENDING_QUEUED,  /* It has none, and may get one if it comes back in time. */
};

struct journal_entry {
    enum journal_kind kind;
    struct str name; /* An agent's name, or a relay's with a slash after it. */
    int64_t number;
    struct str data;
};

static inline bool journal_is_final(enum journal_kind kind) {
    return kind >= JOURNAL_RETURNED;
}

void journal_write(struct buf *row, const struct journal_entry *entry);
/* False at the end of the row, or with `row->failed` if it is damaged. Strings point into it. */
bool journal_read(struct unpacker *row, struct journal_entry *entry);

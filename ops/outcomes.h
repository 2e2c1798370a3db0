/* Reads a job's journal, row by row, into one outcome for each target.
 *
 * Final outcomes are handed over as they are read. Those take no lookup and no allocation, unless
 * the result came in parts: targets are only matched up at the close, and only if some are open. */
#pragma once
#include "base/table.h"
#include "proto/journal.h"

struct outcome {
    struct str name;
    /* A final kind; or, at the close, the last of TARGET, GRANTED, RUNNING and PENDING. */
    enum journal_kind kind;
    struct value *value; /* If it RETURNED; else NULL. */
    int64_t retcode;
    bool queued;       /* It is PENDING, and has not started. */
    int64_t pid;       /* At the close, if it is known; else 0. */
    struct str reason; /* If it is PENDING, NOT_DELIVERED or INTERRUPTED. */
};

/* The outcome's strings last only for the call. */
typedef void outcome_visit(void *visitor, const struct outcome *outcome);

/* Set the first three members, and perhaps the fourth. Zero the rest. */
struct outcome_reader {
    outcome_visit *visit;
    void *visitor;
    struct arena *keep;        /* Where values go. If NULL, they too last only for the call. */
    outcome_visit *on_pending; /* Hears of each target as it becomes PENDING. */

    int64_t rows, targets, settled;
    struct arena *scratch;
    struct buf history;     /* The entries so far, without results or final reasons. */
    struct table transfers; /* Results that are arriving in parts. */
    struct arena *arena;    /* Of the transfers, and of the close. */
};

/* Fails if the row is damaged. A result that cannot be read is only its own target's failure. */
int outcomes_read(struct outcome_reader *reader, struct str row, struct error *err);
/* Visits each target that has no final outcome, in the journal's order. */
void outcomes_close(struct outcome_reader *reader);
void outcomes_free(struct outcome_reader *reader); /* Suits CLEANUP(outcomes_free). */

/* What is shown in place of the result of a target that has none. `pure` is the job's. */
struct value *outcome_describe(struct arena *arena, const struct outcome *outcome, const char *jid,
                               bool pure);

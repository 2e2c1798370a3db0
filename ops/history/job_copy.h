/* Copies one job from the master's store into Salt's tables, a little more with each call.
 *
 * Whatever is lost, a new copy of the same job may start from its first row: it locks the job's row
 * in `jids`, and passes over the agents whose results are there. So nothing is stored twice. */
#pragma once
#include "ops/history/postgres.h"
#include "ops/outcomes.h"
#include "ops/session.h"

#include <sys/queue.h>

struct job_copy {
    struct arena *arena;
    const char *jid;
    LIST_ENTRY(job_copy) in_copier;

    /* The rest is private. */
    struct outcome_reader reader;
    const char *key;      /* Its id in the tables. */
    struct value *load;   /* NULL until the master has described the job. */
    struct value *stored; /* The set of agents whose results an earlier copy left. */
    struct value *minions, *unreturned;
    bool load_changed;
    struct buf batch;
};

/* Makes the tables if they are missing. */
int job_copy_prepare(struct postgres *pg, struct error *err);

RETURNS_NONNULL struct job_copy *job_copy_new(const char *jid);
void job_copy_free(struct job_copy *copy);
/* Writes all that is new, within the caller's transaction. If this fails, or the transaction does,
 * the copy and the session's connection are only fit to be freed. */
int job_copy_advance(struct job_copy *copy, struct session *session, struct postgres *pg);
/* Whether the job can have no further news. */
bool job_copy_is_complete(const struct job_copy *copy);

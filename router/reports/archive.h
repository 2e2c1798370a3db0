/* What a master keeps of the reports that the agents below it send unasked: each agent's last state
 * run, and its scheduled results, which go into the job history.
 *
 * What is kept is bound to the agent's key, so a new holder of the name inherits nothing. */
#pragma once
#include "router/master.h"

/* A state run, as far as it is held in memory. */
struct run_digest {
    int64_t ended;     /* By this master's clock, in seconds. */
    int32_t overdue_s; /* The age at which its agent's schedule has missed two runs, or 0. */
    int32_t total, changed, failed, pending;
    bool test, broken; /* A broken run did not get as far as its states. */
};

struct archive;

/* The roster must have been restored. */
struct archive *archive_new(struct master *master, struct error *err);
void archive_free(struct archive *archive); /* NULL is a no-op. */
struct db *archive_db(const struct archive *archive);
/* Call after each commit of the job store. NULL is a no-op. */
void archive_on_jobs_committed(struct archive *archive);

/* NULL if the agent has reported none. Valid until the next turn of the loop. O(1). */
const struct run_digest *archive_last_run(const struct archive *archive, const struct node *agent);
/* The whole record of that run, as it stands in the store; or NULL. */
struct value *archive_read_record(struct archive *archive, const struct node *agent,
                                  struct arena *arena);

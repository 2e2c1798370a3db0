/* The job history: each job's summary and journal, capped by age and by size. A job that a target
 * may still run, or still owes a result for, is open, and is kept whatever the caps say. */
#pragma once
#include "router/db.h"
#include "topology/core.h"

struct job_store;

/* `progress` follows each commit. */
struct job_store *job_store_new(struct event_base *base, const char *cachedir,
                                void (*progress)(void *data), void *data, struct error *err);
void job_store_free(struct job_store *store); /* NULL is a no-op. */
void job_store_set_caps(struct job_store *store, int64_t keep_seconds, int64_t max_bytes);
/* Gives the open jobs back to the ledger, and starts to enforce the caps. */
int job_store_resume(struct job_store *store, struct core *core, struct error *err);
struct db *job_store_db(const struct job_store *store);

/* The present time, or just after the latest id if that is later. */
int64_t job_store_next_jid(struct job_store *store);
/* `summary` is packed. These return tickets. */
uint64_t job_store_add(struct job_store *store, const struct job_spec *spec, struct str summary);
uint64_t job_store_add_row(struct job_store *store, int64_t jid, int64_t index, struct str row);
void job_store_close(struct job_store *store, int64_t jid);

/* While the history is shared, each new row marks its job as uncopied. Such a job outlasts the
 * caps, until the store is twice the size that it should be. */
void job_store_share(struct job_store *store, bool shared);
/* Clears the mark, unless the job has had a row since `last_row`. */
void job_store_note_copied(struct job_store *store, int64_t jid, int64_t last_row);
/* Oldest first, while `visit` wants more. Returns as the readers below do. */
int job_store_read_uncopied(struct job_store *store,
                            bool (*visit)(void *data, int64_t jid, int64_t last_row), void *data,
                            struct error *err);
int64_t job_store_count_uncopied(struct job_store *store);

/* The serial of an agent's latest scheduled result: 0 if there is none, and -1 on failure. */
int64_t job_store_read_mark(struct job_store *store, struct str address, const struct key *key);
void job_store_set_mark(struct job_store *store, struct str address, const struct key *key,
                        int64_t serial);
/* Drops the marks of agents that are gone. O(marks). */
void job_store_prune_marks(struct job_store *store, const struct roster *roster);

/* Visitors return whether they want more. These return 1 if one stopped them, and 0 at the end. */
typedef bool job_store_visitor(void *data, int64_t number, struct str bytes);
/* Each id from `first` to `last`, with its summary. */
int job_store_read_summaries(struct job_store *store, int64_t first, int64_t last, bool only_open,
                             job_store_visitor *visit, void *data, struct error *err);
/* Each index from `first` on, with its row. */
int job_store_read_rows(struct job_store *store, int64_t jid, int64_t first,
                        job_store_visitor *visit, void *data, struct error *err);
/* For a store from a backup, which is not open. Its jobs may have run since, so none may resume. */
int job_store_forget_open(const char *cachedir, struct error *err);

/* The audit record has caps of its own. This drops the oldest records of the same kind, refused or
 * not, past `max_bytes`. */
void job_store_add_audit(struct job_store *store, bool refused, struct str record,
                         int64_t max_bytes);
/* Each record whose id is below `before`, newest first. */
int job_store_read_audit(struct job_store *store, int64_t before, job_store_visitor *visit,
                         void *data, struct error *err);

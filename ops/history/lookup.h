/* Reads jobs from the master's own history and, if it has one, from the shared history. A caller
 * sees there just what the master would show them of its own. */
#pragma once
#include "ops/job.h"

/* As job_load. The database is asked only for a job that the master lacks. */
int history_load_job(struct session *session, const char *jid, struct job_results *results);
/* The list of summaries, oldest first, or NULL. Other masters' jobs are those since `from_us`, or
 * for 0 those that this one would still keep. A database that is away costs only a warning. */
struct value *history_list_jobs(struct session *session, int64_t from_us);
/* Reads the time from a job's id, which in the shared history may have "_" and more after it. */
bool history_parse_jid(const char *jid, int64_t *time_us);

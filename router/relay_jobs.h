/* The few jobs that a relay itself runs for the masters above it: a ping, and listing and changing
 * its keys. They come signed and granted like any other job. Their results are kept only in memory,
 * since each can safely be asked for again. */
#pragma once
#include "router/master.h"

struct relay_jobs *relay_jobs_new(struct event_base *base, struct master *master);
void relay_jobs_free(struct relay_jobs *jobs);
struct executor_host relay_jobs_host(struct relay_jobs *jobs);
/* Reports the jobs whose changes are now stored. */
void relay_jobs_on_commit(struct relay_jobs *jobs);

/* An agent's jobs with effects: starts their workers within the configured limits, and notices when
 * each ends, also one that an earlier daemon started. */
#pragma once
#include "router/pump.h"

struct workers;

/* `grains_changed` asks for the grains to be collected again. The results of the jobs that changed
 * them wait until workers_grains_published. */
struct workers *workers_new(struct event_base *base, const char *cachedir,
                            void (*grains_changed)(void *data), void *data, struct error *err);
/* The workers themselves go on. NULL is a no-op. */
void workers_free(struct workers *workers);
/* Hands the executor every job in the spool. */
int workers_adopt(struct workers *workers, struct pump *pump, struct error *err);
void workers_grains_published(struct workers *workers);
struct spool *workers_spool(const struct workers *workers);
/* The id of the master that issued a running job, or 0. */
int64_t workers_issuer_of(const struct workers *workers, int64_t jid);

/* As struct executor_host has them. */
int64_t workers_start(struct workers *workers, struct job_key key, struct str call,
                      const struct conf *conf, const struct value *grains, struct error *err);
int workers_read(struct workers *workers, struct job_key key, int64_t offset, size_t len,
                 struct buf *out, struct error *err);
void workers_forget(struct workers *workers, struct job_key key);

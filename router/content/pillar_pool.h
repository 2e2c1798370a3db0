/* A master's pillar workers. They start on demand, one for each core and more while some are held
 * up, serve many agents each, and leave when idle. */
#pragma once
#include "router/content/site.h"

struct pillar_pool;
struct pillar_task;

RETURNS_NONNULL struct pillar_pool *pillar_pool_new(const struct site *site);
/* Every task must have ended or been cancelled. */
void pillar_pool_free(struct pillar_pool *pool);
/* The config has changed, so the present workers take no further task. */
void pillar_pool_renew(struct pillar_pool *pool);

/* Whether this master's `pillar_roots` hold a top file, in a configured environment or in
 * `pillarenv`, which may be NULL. One that cannot be read counts: its failure must be heard. */
bool pillar_is_here(const struct conf *conf, const char *pillarenv);

/* Each has a queue, and they take turns: one target can ask about a whole fleet. */
enum pillar_lane {
    PILLAR_FOR_AGENT,
    PILLAR_FOR_TARGET,
};

/* Compiles the pillar of `agent` with the grains on its card, and answers the packed `question`,
 * which is borrowed. The task is gone by the time that `handler` is called. */
RETURNS_NONNULL struct pillar_task *pillar_pool_submit(struct pillar_pool *pool,
                                                       enum pillar_lane lane, struct node *agent,
                                                       struct str question, answer_handler *handler,
                                                       void *data);
void pillar_task_cancel(struct pillar_task *task); /* NULL is a no-op. */

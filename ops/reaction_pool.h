/* Runs the reactor's runners and wheel functions, each in a process of its own, so that a long one
 * holds up no other reaction. Blocking, and for a process with one thread. */
#pragma once
#include "ops/reaction.h"

#include <sys/queue.h>

/* Set `conf`, initialise `waiting`, and zero the rest. */
struct reaction_pool {
    const struct conf *conf;
    STAILQ_HEAD(, queued_reaction) waiting;
    int64_t waiting_count, running;
    size_t waiting_bytes;
};

/* Fails if the queue is full. */
int reaction_pool_add(struct reaction_pool *pool, const struct reaction *reaction,
                      const char *cause, struct error *err);
/* Notes the processes that have ended, and starts as many as may run. */
void reaction_pool_advance(struct reaction_pool *pool);

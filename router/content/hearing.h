/* Judges a pillar target for some agents, at the master that compiles their pillar.
 *
 * Patterns can spell out a value one letter at a time, so a verdict goes only to a master that
 * could read the agent's pillar anyway: one that it names as trusted, or by default one above it.
 */
#pragma once
#include "router/content/pillar_pool.h"

enum {
    HEARING_MAX_AGENTS = 1000
};

struct hearing;

struct petitioner {
    struct str lineage;
    struct str address; /* Of a relay below this master. Empty for this one, or an ancestor. */
};

/* `question` is {want: verdicts, type, expression, delimiter, nodegroups, names}, and is copied.
 * For each name, the answer has a packed setback, and then the verdicts or the reason as a packed
 * string. The hearing is gone by the time that `handler` is called. */
RETURNS_NONNULL struct hearing *hearing_start(const struct site *site, struct pillar_pool *pool,
                                              struct petitioner petitioner,
                                              const struct value *question, answer_handler *handler,
                                              void *data);
void hearing_cancel(struct hearing *hearing); /* NULL is a no-op. */

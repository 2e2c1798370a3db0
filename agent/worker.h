/* The process that runs one job with effects: `mangrove worker`, which only spool_start spawns. */
#pragma once
#include "agent/content.h"

/* Gives the job its way to a master's files and pillar, or NULL for this machine's own. */
typedef const struct content_source *worker_source(struct arena *arena, const struct conf *conf,
                                                   const struct value *grains, const char *jid);

/* Returns the exit status. The job's own outcome is in its spool file. `source` may be NULL. */
int worker_main(worker_source *source);

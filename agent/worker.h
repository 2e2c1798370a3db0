/* The process that runs one job with effects: `mangrove worker`, which only spool_start spawns. */
#pragma once
#include "agent/content.h"

/* Gives the job its way to a master's files and pillar, or NULL for this machine's own. */
typedef const struct content_source *worker_source(struct arena *arena, const struct conf *conf,
                                                   const struct value *grains, const char *jid);

/* For jobs that run on another machine. */
struct worker_detour {
    /* Sets `*way` if the job is one. After a failure, the job counts as never started. */
    int (*open)(struct arena *arena, const struct conf *conf, const struct value *grains,
                const struct value *call, void **way, struct error *err);
    /* After a failure, it counts as interrupted. */
    int (*run)(void *way, struct arena *arena, const struct conf *conf, const struct value *call,
               const struct content_source *source, struct function_result *result,
               struct error *err);
};

/* Returns the exit status. The job's own outcome is in its spool file. Either may be NULL. */
int worker_main(worker_source *source, const struct worker_detour *detour);

/* The process that compiles pillar for a master: `mangrove pillar-worker`, which only a pillar pool
 * spawns. They speak in the frames of the local socket.
 *
 * The first frame is the list [the conf's folder, its settings, the master's id]. Each later one is
 * [an agent's name, its card, a question], and gets an item with the answer, or a refusal. */
#pragma once
#include "agent/spawn.h"

enum {
    PILLAR_WORKER_FD = SPAWN_FIRST_FD,
    /* A larger pillar is encrypted into a blob, and the answer holds {sealed, key} in place of
     * {pillar}. */
    PILLAR_INLINE_MAX_BYTES = 256 << 10,
    PILLAR_MAX_BYTES = 64 << 20,
};

/* Returns the exit status. */
int pillar_worker_main(void);

/* The agent that a master runs on its own machine for one SSH host: `mangrove ssh-deputy`.
 *
 * It is an ordinary agent, with its own key, link and spool, so the host gets an agent's accounting
 * and can ask only for its own pillar. But it runs no function here: its reads and its workers'
 * jobs go to the host over one shared connection. It is linked only while that connection is up. It
 * ends when that breaks, or when its master closes DEPUTY_FD, and has nothing to save. */
#pragma once
#include "agent/spawn.h"
#include "agent/worker.h"

#define DEPUTY_FD SPAWN_FIRST_FD /* Its one frame is the list [folder, settings]. */
#define DEPUTY_ENTRY "__ssh"     /* In those settings: the host's entry in the roster file. */

/* Returns the exit status. */
int deputy_main(void);
/* For worker_main. It takes the jobs of deputies, and no others. */
extern const struct worker_detour deputy_detour;

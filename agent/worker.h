/* The process that runs one job with effects: `mangrove worker`, which only spool_start spawns. */
#pragma once

/* Returns the exit status. The job's own outcome is in its spool file. */
int worker_main(void);

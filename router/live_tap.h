/* The agent's end of `--follow`: reads a worker's live lines from a pipe, and sends them to the
 * job's issuer. It reads at a fixed pace, so the pipe's size bounds a burst, the pace bounds the
 * rest, and the worker drops whatever is more. */
#pragma once
#include "router/pump.h"

struct live_tap;

/* Gives the pipe's other end, for the worker. NULL, and -1, if there are no descriptors to spare.
 */
struct live_tap *live_tap_new(struct pump *pump, struct job_key key, int *worker_fd);
/* Sends what is left in the pipe. The job must still be running, as far as the executor knows. */
void live_tap_drain(struct live_tap *tap);
void live_tap_free(struct live_tap *tap); /* NULL is a no-op. */

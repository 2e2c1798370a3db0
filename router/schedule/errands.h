/* A master's `schedule` of runners. Each run is a `run` request to the master's own socket, so it
 * has a process of its own and an audit record. Its result goes into the job history. */
#pragma once
#include "router/master.h"

struct errands;

/* The master's socket must be listening. */
RETURNS_NONNULL struct errands *errands_new(struct master *master);
void errands_free(struct errands *errands); /* NULL is a no-op. */
/* The master has a new conf. */
void errands_configure(struct errands *errands);

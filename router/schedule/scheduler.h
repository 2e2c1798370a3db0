/* Starts the jobs of a schedule when they are due, on an agent or a master.
 *
 * It has one kernel timer, which also fires when the clock is set, and none with nothing to run. */
#pragma once
#include "agent/schedule/entry.h"

#include <event2/event.h>

/* A run's user is this, then its job's name. No account can have such a name. */
#define SCHEDULE_USER "schedule:"

/* Neither may call back into the scheduler. */
struct scheduler_host {
    void *data;
    int64_t (*count_running)(void *data, const char *name);
    /* `call` is as scheduler_call gives it. */
    int (*start)(void *data, const char *name, struct value *call, struct error *err);
};

struct scheduler;

RETURNS_NONNULL struct scheduler *scheduler_new(struct event_base *base,
                                                struct scheduler_host host);
void scheduler_free(struct scheduler *scheduler); /* NULL is a no-op. */
/* Copies a schedule: see agenda.h. Jobs that are as they were keep their rhythm. A faulty one is
 * logged, and does not run. */
void scheduler_set(struct scheduler *scheduler, const struct value *schedule);
/* Starts a job now, unless `maxrunning` forbids that. */
int scheduler_run(struct scheduler *scheduler, const char *name, struct error *err);
/* A map from each name to {next_fire_time} or {problem}, or to an empty map. */
RETURNS_NONNULL struct value *scheduler_status(const struct scheduler *scheduler,
                                               struct arena *arena);
/* The instant by which two more state runs are due, after one that ended then; or TIME_NEVER. */
int64_t scheduler_state_deadline(const struct scheduler *scheduler, int64_t ended);

/* A call as function_run_call takes it, less the jid, with `return_job` and `metadata`. */
RETURNS_NONNULL struct value *scheduler_call(struct arena *arena, const char *name,
                                             const struct entry_keys *keys);

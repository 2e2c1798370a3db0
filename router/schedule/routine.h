/* What an agent does unasked: its schedule, its `startup_states`, and telling its masters of both
 * and of its last state run. docs/schedules-and-reports.md explains the whole. */
#pragma once
#include "agent/spool.h"
#include "router/content/counter.h"

struct routine_host {
    void *data;
    const struct value *const *grains;
    struct spool *spool;
    struct counter *counter;
    void (*refresh_grains)(void *data);
};

struct routine;

/* `conf` is borrowed until the next is given. */
struct routine *routine_new(struct pump *pump, const struct conf *conf, struct routine_host host,
                            struct error *err);
/* Before the counter. NULL is a no-op. */
void routine_free(struct routine *routine);
void routine_configure(struct routine *routine, const struct conf *conf);
/* Answers the op `schedule` of the agent's socket. */
int routine_request(struct routine *routine, struct request *request, struct error *err);
/* Sends the last state run if it is new. Called ahead of a job's result, this puts the run in the
 * masters' reports by the time that the job's command ends. */
void routine_check_last_run(struct routine *routine);

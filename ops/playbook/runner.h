/* What the parts of a run share. */
#pragma once
#include "ops/playbook/run.h"

struct host_state {
    struct host_tally tally; /* First, so that the run's `tallies` lead to the states too. */
    bool failed, unreachable;
    bool ended; /* For the rest of this play. */
    bool has_facts;
    size_t place;             /* Among the play's hosts. */
    struct value *roles_done; /* A map by identity, for this play. */
    struct value *notified;   /* A map by place among the play's handlers. */
};

struct playbook_run {
    struct project *project;
    struct run_options options;
    struct run_watcher watcher;
    struct links *links;
    struct value *tallies;
    struct error *err;

    struct play *play;
    struct host_list hosts, batch; /* Of the play, and of this turn of `serial`. */
    size_t failures;               /* Counts changes to any host's fate. */
    int rescuers;                  /* Blocks with a rescue that the run is now inside. */
    struct task *gathering;        /* The task that gathers facts unasked. */
    struct arena *listing;         /* Of `ansible_play_hosts`, */
    size_t listed_at;              /* as it was after this many `failures`. */
    bool flushing;
    bool play_ended, batches_ended, aborted; /* This batch; the play's other ones; all plays. */
};

/* One item of a task's loop, with the hosts for which it includes the same thing. */
struct inclusion {
    struct value *args, *loop_vars;
    const char *label;
    bool is_foreign;
    struct host_list hosts;
};

struct inclusions {
    struct value *by_item; /* A list of maps, by what is included: objects that hold one each. */
    struct arena *arena;
};

RETURNS_NONNULL struct host_state *state_of(struct playbook_run *run, struct inventory_host *host);
/* Those that have not failed, gone or ended. */
struct host_list hosts_active(struct playbook_run *run, struct arena *arena,
                              struct host_list hosts);
static inline void run_tell(const struct playbook_run *run, enum run_news news, const char *text) {
    run->watcher.hear(run->watcher.data, news, text);
}

/* A keyword of the task or of a node above it, templated. Each leaves its last argument alone if
 * there is none. */
int keyword_value(struct vars *vars, const char *name, struct value **value, struct error *err);
int keyword_flag(struct vars *vars, const char *name, bool *flag, struct error *err);
int keyword_number(struct vars *vars, const char *name, double *number, struct error *err);
/* Whether every `when` of the task and the nodes above it holds. */
int keyword_conditions(struct vars *vars, struct error *err);
/* `value` as a number. `name` is for the error. */
int number_of(const struct value *value, const char *name, double *number, struct error *err);

/* These fail only if the whole run must end. */

/* walk.c */
int walk_tasks(struct playbook_run *run, struct task_list tasks, struct host_list hosts);
int walk_handlers(struct playbook_run *run, struct host_list hosts, bool even_failed);
/* Has the handlers that answer to `name` run on the host. */
int walk_notify(struct playbook_run *run, struct inventory_host *host, const char *name);

/* flight.c. Runs one action on `hosts`; or, `once`, on the first of them on behalf of all. */
int flight_run(struct playbook_run *run, const struct task *task, struct host_list hosts, bool once,
               struct inclusions *inclusions);
/* Counts a failure, which a rescue may take up. */
void flight_fail(struct playbook_run *run, const struct task *task, struct inventory_host *host,
                 const struct value *result);

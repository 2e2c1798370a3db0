/* One task on one host: its loop, conditions, tries and verdict. A step does no I/O with its host,
 * and says instead what it waits for. */
#pragma once
#include "ops/playbook/runner.h"

enum step_wait {
    STEP_ASKS,  /* For the reply to `request`. */
    STEP_RESTS, /* Until `wake_at_ms`. */
    STEP_DONE,  /* With `result`. */
};

/* Where the variables that an action defines go. */
enum fact_kind {
    FACTS_GATHERED,
    FACTS_SET,
    FACTS_INCLUDED,
};

struct step {
    struct playbook_run *run;
    const struct task *task;
    struct inventory_host *host;
    struct arena *arena; /* Its own. */
    struct vars vars;

    enum step_wait wait;
    struct value *request, *result;
    int64_t wake_at_ms;

    /* Of the item in hand. */
    struct value *args;
    bool args_are_foreign;
    struct inventory_host *delegate; /* Or NULL. */
    bool check, diff;
    int64_t tries;
    int turn;   /* How often the action has been called in this try. */
    void *memo; /* The action's, for this try. */

    /* Of the loop. `items` is NULL if there is none. */
    struct value *items, *results, *loop_vars;
    bool items_are_foreign;
    const char *label;

    /* What takes effect if the task does not fail. */
    struct value *facts; /* A list of pairs: an object that holds a host, and a map. */
    bool facts_are_foreign;
    struct value *inclusions; /* A list of objects that hold one each, or of None. */

    /* Private. */
    int phase;
    const struct action *action;
    struct link *link;
};

/* Runs it as far as it can go. `reply` answers its request, or is NULL. */
RETURNS_NONNULL struct step *step_start(struct playbook_run *run, const struct task *task,
                                        struct inventory_host *host);
void step_resume(struct step *step, struct value *reply);
void step_free(struct step *step);

enum task_status step_status(const struct value *result);
void step_report(struct step *step, const struct value *result, bool is_item, bool is_ignored);
RETURNS_NONNULL struct value *step_failure(struct arena *arena, const char *message);

/* request.c */
/* Has the step ask its host to run `module`. Returns the request, or NULL on failure. */
struct value *step_ask(struct step *step, const char *module, struct value *args,
                       struct error *err);
/* The variables that say how to reach the host, or its delegate. */
struct vars step_target_vars(struct step *step);
/* The first of the space-separated variables that is set, else the keyword unless that is NULL,
 * else `*text` as it is. */
int step_setting(struct vars *vars, const char *variables, const char *keyword, const char **text,
                 struct error *err);

/* Resource modules ("states"), and the way to run one. Nothing here knows of SLS files.
 *
 * A state has two steps. `inspect` looks at the machine, changes nothing, and says whether there is
 * work to do. `apply` does that work, and is called only if there is some and the run is real. No
 * module is told of a dry run, so none can forget to check for one.
 *
 * A module is a file in agent/states/ that ends with its rows, and has a line in registry.c there:
 *
 *     static int link_inspect(struct state *state, const void *raw, struct error *err) {
 *         const struct link_args *args = raw;
 *         if (points_to(args->name, args->target))
 *             return state_good(state, "The link %s is in place", args->name);
 *         value_set_text(state->expected, "new", args->name);
 *         return state_pending(state, "The link %s would be made", args->name);
 *     }
 *
 *     static int link_apply(struct state *state, const void *raw, struct error *err) {
 *         const struct link_args *args = raw;
 *         if (symlink(args->target, args->name) < 0)
 *             return error_errno(err, "linking %s", args->name);
 *         state->changes = state->expected;
 *         return state_good(state, "Made the link %s", args->name);
 *     }
 *
 *     const struct state_def link_states[] = {
 *         {"file.symlink", link_inspect, link_apply, .args = link_spec, .doc = "Keep a link."},
 *         {0},
 *     };
 *
 * What an earlier state may yet create, such as a parent folder or an owner, is for `apply` to
 * insist on: a dry run of a new machine should not fail for want of it.
 *
 * Arguments are bound by args.h, from keywords alone. ARG_REFUSE fails the state, and an unknown
 * argument gets a warning. Guards (unless, onlyif, creates), retries and requisites are the
 * runner's business. So are `check_cmd`, `runas`, `umask` and `saltenv`, though a module that has a
 * row for one of those gets it too, and then `check_cmd` is left to the module alone.
 *
 * Files, pillar and templates are in content.h, and memory between states in job_data.h. */
#pragma once
#include "agent/function.h"

enum state_verdict {
    STATE_FAILED = -1, /* As error_set returns. The error becomes the comment. */
    STATE_GOOD,        /* The machine is, by now, as it should be. */
    STATE_PENDING,     /* There is work to do. */
};

/* One run of one state. */
struct state {
    struct function_context *ctx;
    struct arena *arena; /* The job's. Use arena_defer for a temporary file, say. */
    const char *name;    /* The `name` argument, which a module needs no row for. */
    const char *id;      /* What the front end calls this resource. */
    /* Lists, never NULL: "module: id" for each watched resource that changed, and the id of each
     * resource with a link to this one alone. */
    const struct value *triggers, *dependents;
    /* A list of {state, name} for the resources that this one requires, or NULL. See below. */
    const struct value *required;

    const struct state_call *call; /* For custom modules, which bind their own arguments. */

    void *plan; /* For `inspect` to hand its findings to `apply`. */
    /* Two maps that start empty. `inspect` fills `expected`, and a dry run reports it. `apply`
     * fills `changes` as it goes, and a real run reports that, also after a failure. */
    struct value *expected, *changes;
    const char *comment;      /* Starts empty for each step. */
    struct value *warnings;   /* A list of strings. */
    struct value *shown_name; /* Set this if the result is to bear another name. */
    const char *jid;          /* Set this if the work was a job. */
};

/* Returns a state_verdict. `args` is the struct that the specs describe. */
typedef int state_step(struct state *state, const void *args, struct error *err);

struct state_def {
    const char *name;            /* "module.function". */
    state_step *inspect;         /* NULL if there is always work to do. */
    state_step *apply;           /* NULL if `inspect` never finds any. */
    const struct arg_spec *args; /* NULL if it takes only a name. */
    const char *doc;
    /* Rarely needed. Takes the place of `apply` in a dry run, for a resource that has a harmless
     * way to learn more. It may revise `expected` and the verdict. */
    state_step *rehearse;
    /* The reaction to a change in a watched resource, which is Salt's mod_watch: a row of which
     * only the steps count. They get the same arguments, and follow the state's own if those
     * changed nothing. Without a reaction, watching is merely requiring. */
    const struct state_def *reaction;
    /* The argument, if any, with which the state needs to know what it requires. */
    const char *required_for;
};

/* These add a line to the comment. The first two return their verdict. */
int state_good(struct state *state, const char *format, ...) PRINTF_LIKE(2, 3);
int state_pending(struct state *state, const char *format, ...) PRINTF_LIKE(2, 3);
void state_comment(struct state *state, const char *format, ...) PRINTF_LIKE(2, 3);
void state_warn(struct state *state, const char *format, ...) PRINTF_LIKE(2, 3);
/* Sets `key` in `changes` to {old, new}. NULL stands for None. */
void state_add_change(struct value *changes, const char *key, struct value *before,
                      struct value *after);

/* The rest is for front ends. */

/* NULL if there is none, with an error that gives the nearest match. */
const struct state_def *state_find(struct str name, struct error *err);
/* Every state, sorted by name, in `arena`. Ends with NULL. */
const struct state_def **state_list(struct arena *arena);
bool state_takes(const struct state_def *def, const char *argument);
bool state_takes_any(const struct state_def *def); /* It has an ARG_KEYWORDS row of its own. */

struct state_call {
    const struct state_def *def;
    const char *name, *id;
    const struct value *keywords;                         /* A map, without `name`. */
    const struct value *triggers, *dependents, *required; /* May be NULL. */
    bool dry_run;
    bool react; /* Run the reaction in place of the state's own steps. */
};

struct state_result {
    enum state_verdict verdict; /* STATE_PENDING only after a dry run. */
    struct value *name, *changes, *warnings;
    const char *comment;
    const char *jid; /* Or NULL. */
};

struct state_result state_run(struct function_context *ctx, const struct state_call *call);

/* Runners and wheel functions: what runs at a master, called by name. A module is a file that ends
 * with its rows, and has a line below and in runner.c.
 *
 *     struct session session = session_of(arena, conf, &err);
 *     struct runner_call call = {.session = &session};
 *     struct value *up = runner_invoke(&call, RUNNER_PLAIN, "manage.up", NULL, NULL); */
#pragma once
#include "agent/args.h"
#include "ops/session.h"

enum runner_kind {
    RUNNER_PLAIN,
    RUNNER_WHEEL,
};

/* The caller sets `session`, and zeroes the rest. */
struct runner_call {
    struct session *session; /* Connected by the time that a body runs. */
    const void *args;        /* The struct that the specs describe. */
    const char *outputter;   /* A body may suggest one, by name. */
    int retcode;             /* A body sets this to fail while still returning a value. */
    bool has_printed;        /* A body sets this if its output was all that there is to show. */
};

struct runner {
    const char *name;
    /* Returns NULL with the session's error set. */
    struct value *(*run)(struct runner_call *call);
    const struct arg_spec *args;
    enum client_reach reach;
    const char *doc;
};

/* Each ends with a zeroed row. */
extern const struct runner audit_runners[];
extern const struct runner events_runners[];
extern const struct runner fileserver_runners[];
extern const struct runner jobs_runners[];
extern const struct runner key_wheels[];
extern const struct runner manage_runners[];
extern const struct runner orchestrate_runners[];
extern const struct runner roster_runners[];
extern const struct runner salt_runners[];

/* Whether it prints as it goes. It then runs in its caller's process, whoever that is. */
bool runner_prints(const struct runner *runner);

/* Connects if need be, has the master check and record the call, and blocks until it ends. It runs
 * in this process if the caller's own rights will do, and else in a worker of the master's. The
 * list `positional` and the map `keywords` may be NULL. Returns NULL on failure, with code ENOENT
 * if there is no such function. */
struct value *runner_invoke(struct runner_call *call, enum runner_kind kind, const char *name,
                            const struct value *positional, const struct value *keywords);
/* The same, always in a worker of the master's. The session must be connected. */
struct value *runner_delegate(struct runner_call *call, enum runner_kind kind, const char *name,
                              const struct value *positional, const struct value *keywords);
/* The same in this process, with no check or record of the call, though its requests get theirs. */
struct value *runner_execute(struct runner_call *call, enum runner_kind kind, const char *name,
                             const struct value *positional, const struct value *keywords);
/* A map from each name that starts with `prefix` to its manual. */
struct value *runner_manuals(struct arena *arena, enum runner_kind kind, const char *prefix);
/* The name of the outputter that suits the results of a job's `fun`, or NULL for the usual one. */
const char *runner_outputter_of(const struct value *fun);

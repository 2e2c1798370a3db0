/* salt-run's functions. A module is a file that ends with its rows, and has a line in run.c. */
#pragma once
#include "agent/args.h"
#include "cli/master.h"

struct runner_call {
    struct cli *cli;              /* Connected. */
    const void *args;             /* The struct that the specs describe. */
    const struct outputter *form; /* A body may suggest one. */
};

struct runner {
    const char *name;
    /* Returns NULL with the command's error set. */
    struct value *(*run)(struct runner_call *call);
    const struct arg_spec *args;
    enum client_reach reach;
    const char *doc;
};

/* Each ends with a zeroed row. */
extern const struct runner fileserver_runners[], jobs_runners[], manage_runners[];

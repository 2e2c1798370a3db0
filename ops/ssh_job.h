/* One call on hosts of the roster file, with no daemon. Each host has a process of its own, which
 * serves it this master's files and its pillar. */
#pragma once
#include "ops/session.h"

struct ssh_job {
    const struct value *hosts; /* As roster_file_load gives them. */
    const struct value *call;
    const char *raw_command; /* For the login shell, in place of the call. Or NULL. */
    size_t width;            /* Hosts at a time. */
    bool renews_worker, wipes;
    /* Hears of each host as it ends. `value` is its result, or else says why it has none, and lasts
     * only for the call. */
    void (*visit)(void *visitor, const char *name, struct value *value, bool failed);
    void *visitor;
};

/* The process must have one thread, and no other children. */
int ssh_job_run(struct session *session, const struct ssh_job *job);

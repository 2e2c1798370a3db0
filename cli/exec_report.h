/* What `salt` prints as a job's outcomes arrive, and the exit code that they add up to. */
#pragma once
#include "cli/command.h"
#include "ops/job.h"

struct report_options {
    bool gather, summary, verbose, show_jid, hide_silent, follow, no_progress;
};

/* Follows a job that was published or attached, and returns the exit code, or -1. */
int report_job(struct cli *cli, struct job *job, const struct value *fun,
               const struct report_options *options);

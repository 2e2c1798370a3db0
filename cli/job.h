/* Jobs as a command sees them: publishing one and following it to its end, or reading one back. */
#pragma once
#include "cli/master.h"
#include "cli/outcomes.h"

/* Set `cli` and the reader's visitor, and zero the rest. */
struct job {
    struct cli *cli;
    struct outcome_reader reader;
    const char *jid; /* NULL if nothing matched. */
    int64_t targets;
    int64_t timeout_ms;
    bool pure, batched;
    bool hides_warnings; /* The caller may set this. */
};

/* A job whose values stay in the command's arena. */
static inline struct job job_keeping(struct cli *cli, outcome_visit *visit, void *visitor) {
    return (struct job){.cli = cli,
                        .reader = {.visit = visit, .visitor = visitor, .keep = cli->arena}};
}

void job_free(struct job *job); /* Suits CLEANUP(job_free). */

/* A `publish` request that is watched, with no arguments and the config's timeout. */
struct value *job_request(struct cli *cli, const char *tgt_type, struct value *tgt,
                          const char *fun);
/* The same, for the one agent or relay at `address`. */
struct value *job_request_to(struct cli *cli, const char *address, const char *fun);

/* Sends the request, and prints the master's warnings. Until job_follow ends, SIGINT, SIGTERM and
 * SIGHUP only mark the command as interrupted. */
int job_publish(struct job *job, const struct value *request);
/* Visits every target once. If the master goes away during a job with effects, this reconnects for
 * up to the timeout. An interruption cancels what is left of a batch. Both are errors that say how
 * to find the job again. */
int job_follow(struct job *job);
/* Publishes, then follows. */
int job_run(struct job *job, const struct value *request);
/* Visits every target of a stored job, and gives its summary: NULL if there is no such job. */
int job_read(struct job *job, const char *jid, struct value **summary);

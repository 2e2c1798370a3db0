/* Jobs as a client sees them: publishing one and following it to its end, or reading one back. */
#pragma once
#include "ops/outcomes.h"
#include "ops/session.h"

/* What a command does while it follows a job. Each gets the reader's visitor, and may be NULL. */
struct job_hooks {
    /* Called before a wait for the master. Returns the milliseconds until it wants another call, or
     * -1 for only after the next news. */
    int (*idle)(void *visitor);
    void (*lines)(void *visitor, struct str name, struct str lines); /* See proto/live_line.h. */
};

/* Set `session` and the reader's visitor, and zero the rest. */
struct job {
    struct session *session;
    struct outcome_reader reader;
    const char *jid;          /* NULL if nothing matched. */
    int64_t targets, matched; /* They differ for a subset. */
    int64_t timeout_ms;
    bool pure, batched;
    bool attached; /* Another command started it. */
    struct job_hooks hooks;
    bool hides_warnings; /* The caller may set this. */
};

/* A job whose values stay in the session's arena. */
static inline struct job job_keeping(struct session *session, outcome_visit *visit, void *visitor) {
    return (struct job){.session = session,
                        .reader = {.visit = visit, .visitor = visitor, .keep = session->arena}};
}

void job_free(struct job *job); /* Suits CLEANUP(job_free). */

/* A `publish` request that is watched, with no arguments and the session's timeout. */
struct value *job_request(struct session *session, const char *tgt_type, struct value *tgt,
                          const char *fun);
/* The same, for the one agent or relay at `address`. */
struct value *job_request_to(struct session *session, const char *address, const char *fun);

/* Sends the request, and passes on the master's warnings. If the session's owner lends its signals,
 * then until job_follow ends, SIGINT, SIGTERM and SIGHUP only mark the job as interrupted. */
int job_publish(struct job *job, const struct value *request);
/* In place of job_publish, takes up a job that is in the history, and gives its summary. */
int job_attach(struct job *job, const char *jid, struct value **summary);
/* Visits every target once. If the master goes away during a job with effects, this reconnects for
 * up to the timeout. An interruption cancels what is left of a batch that this job
 * published, unless the terminal has hung up. Both are errors that say how to find the job again.
 */
int job_follow(struct job *job);
/* Publishes, then follows. */
int job_run(struct job *job, const struct value *request);

/* A whole job, in the session's arena. */
struct job_results {
    struct arena *arena;
    const char *jid;       /* NULL if nothing matched. */
    struct value *summary; /* Only from job_load, and NULL if the job is unknown. */
    bool pure;
    struct outcome *outcomes; /* One for each target. */
    size_t len, cap;
};

/* Runs a job to its end. If the request's `watch` is false, this only starts it. */
int job_collect(struct session *session, const struct value *request, struct job_results *results);
/* Reads a stored job, as far as it has come. */
int job_load(struct session *session, const char *jid, struct job_results *results);
/* What is shown in place of the result of a target that has none. */
struct value *job_results_explain(const struct job_results *results, const struct outcome *outcome);

/* Decides what a caller of the master's socket may do and see. Each refusal goes into the audit
 * record. docs/permissions.md states the rules. */
#pragma once
#include "router/access/caller.h"

struct master;

/* What a caller with permissions needs for an op. One who has no limits needs none of it. */
enum permit {
    PERMIT_NOBODY,     /* The default. */
    PERMIT_ANYBODY,    /* The op holds back what is not theirs, with the functions below. */
    PERMIT_JOB,        /* The job's functions. The op must also call guard_targets. */
    PERMIT_OWNER,      /* To have issued the job `jid`, or else the runner. */
    PERMIT_RUNNER,     /* The runner. */
    PERMIT_WHEEL,      /* The wheel function. */
    PERMIT_KEY_CHANGE, /* The wheel function that `action` stands for. */
};

/* Who issued the latest jobs, which the store may not yet show. */
struct owners;
void owners_free(struct owners *owners); /* NULL is a no-op. */

/* Fails unless the identified caller has what `permit` asks for. */
int guard_admit(struct request *request, enum permit permit, const char *function,
                struct error *err);
/* Turns `err`, which has the reason, into a refusal that is recorded. Returns -1. */
int guard_refuse(const struct request *request, struct error *err);
/* Call after each select_nodes. For a job, this fails unless every function may run on every node.
 * For any other op, it drops the nodes on which the caller may run nothing. */
int guard_targets(struct request *request, struct selection *selection, struct error *err);
/* Call once a job has been added to the store. */
void guard_note_job(struct request *request, int64_t jid, const struct selection *targets);

/* The reactions that led to the request, or NULL. A user with permissions is not believed, since
 * a full chain would keep the reactor from acting on what they do. */
const char *guard_cause(const struct request *request);

/* Whether the caller may look up every job; and whether they issued the request's `jid`. */
bool guard_reads_all_jobs(const struct request *request);
bool guard_owns_job(const struct request *request);

/* These take a job's packed summary, and a packed event. */
bool guard_shows_job(const struct request *request, struct str summary);
bool guard_shows_event(struct request *request, struct str event);
/* The rules have changed: ends the listening of those who were admitted under the old ones. */
void guard_dismiss_listeners(struct master *master);

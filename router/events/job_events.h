/* The events of the jobs that a master issues: salt/job/JID/new, and ret/NAME for each result. With
 * nobody listening for those, a row of results costs one test. */
#pragma once
#include "router/events/bus.h"
#include "router/job_store.h"

enum {
    JOB_EVENT_RETURN_MAX_BYTES = 1 << 20
};

struct job_events;

RETURNS_NONNULL struct job_events *job_events_new(struct bus *bus, struct job_store *store);
void job_events_free(struct job_events *events);

/* `summary` is packed. `cause` is the request's, or NULL. */
void job_events_issued(struct job_events *events, int64_t jid, struct str summary,
                       const char *cause, struct node *const *targets, size_t count);
void job_events_row(struct job_events *events, int64_t jid, struct str row);
void job_events_closed(struct job_events *events, int64_t jid);
/* For a job that was over before this master heard of it, such as a scheduled run. */
void job_events_recorded(struct job_events *events, int64_t jid, struct str summary,
                         struct str row);
/* The reactions that led to an open job, or NULL. */
const char *job_events_cause(const struct job_events *events, int64_t jid);

/* The audit record: who asked this master for what, and whether they were refused.
 *
 * It shares the job store's transactions, so a job with effects never starts before its record is
 * on disk, and costs no further sync. */
#pragma once
#include "router/local.h"
#include "topology/select.h"

/* A request that was let through. */
void audit_note(const struct request *request);
void audit_note_job(const struct request *request, int64_t jid, const struct selection *targets);
void audit_note_refusal(const struct request *request, const char *reason);

request_step request_audit;

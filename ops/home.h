/* Running execution functions and states on the master itself, as orchestrations do. */
#pragma once
#include "agent/at_master.h"
#include "ops/session.h"

/* For at_master_provide. */
extern const struct at_master home_calls;

/* A context in the session's arena, whose own calls of the master go through that session. It has
 * this machine's grains, and the master's name with "_master" added. NULL on failure. */
struct function_context *home_context(struct session *session);
/* The same with the grains of an earlier one, unless that is NULL. */
struct function_context *home_context_given(struct session *session, const struct value *grains);
/* The `run_job` of struct at_master, for a caller that has a session. */
struct value *home_run_job(struct session *session, const struct value *fields);

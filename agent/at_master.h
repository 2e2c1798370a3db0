/* What functions and states can do only where they run on a master: in an orchestration, or in a
 * template of pillar or of the reactor. The layers above know how, and lend these calls. */
#pragma once
#include "agent/function.h"

struct master_call {
    bool is_wheel;
    const char *name;
    const struct value *positional, *keywords; /* Either may be NULL. */
};

/* Returns whether it wants more. The event lasts only for the call. */
typedef bool master_event_visit(void *visitor, const struct value *event);

struct at_master {
    /* Calls a runner or a wheel function, and sets `*retcode`. */
    struct value *(*call)(struct function_context *ctx, const struct master_call *call,
                          int *retcode, struct error *err);
    /* Runs a job to its end. `fields` are those of a `publish` request. Gives {jid, agents}, where
     * each agent, in order of name, has {ret, retcode} or else {silence}, which is the reason. */
    struct value *(*run_job)(struct function_context *ctx, const struct value *fields,
                             struct error *err);
    /* Visits the events whose tags match. Returns 1 once `visit` has had enough, or 0 in time. */
    int (*listen)(struct function_context *ctx, const char *glob, int64_t timeout_ms,
                  master_event_visit *visit, void *visitor, struct error *err);
};

/* A timeout that a user gave, as milliseconds that fit an int. */
int64_t window_ms_of(double seconds);

/* Call once, before any function runs. */
void at_master_provide(const struct at_master *calls);
/* NULL anywhere but on a master, with an error that says so. */
const struct at_master *at_master(const struct function_context *ctx, struct error *err);

/* Changes to the job's own environment, which the commands that it starts later inherit. */
#pragma once
#include "agent/system/work.h"

struct environment_request {
    struct value *variables; /* A map. */
    bool false_unsets, clear_all, update_minion;
};

/* The present variables, by name. */
struct value *environment_read(struct arena *arena);

/* For ARG_INCLUDE: all but the variables. */
extern const struct arg_spec environment_spec[];

/* Adds the work, and notes each variable that changes with its new value, or None. */
int environment_set(struct work *work, const struct environment_request *request,
                    struct error *err);

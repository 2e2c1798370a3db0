/* Puts a run that no command asked for into a master's job history. */
#pragma once
#include "router/master.h"

/* Adds a closed job, with `address` as its one target. `call` is as scheduler_call gives it, and
 * may come from an agent. `value` is packed, or empty if the run was interrupted. `serial` is the
 * agent's number for the run, which is the same at every master. Returns the job store's ticket. */
uint64_t history_add(struct master *master, struct str address, int64_t serial,
                     const struct value *call, int64_t age_us, int64_t retcode, struct str value);

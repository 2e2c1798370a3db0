/* The fields of `publish` that choose a subset of the targets, and plan a rollout over them. */
#pragma once
#include "topology/rollout.h"
#include "topology/select.h"

/* Narrows the selection, which gets any warnings, and fills the plan for what is left. */
int rollout_request_read(const struct value *fields, struct rng *rng, struct selection *selection,
                         struct rollout_plan *plan, struct error *err);
/* A map of those of the fields that were given, which the job's summary keeps. */
struct value *rollout_request_copy(struct arena *arena, const struct value *fields);

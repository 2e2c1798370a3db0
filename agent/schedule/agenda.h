/* An agent's schedule as its config files have it: a map from each job's name to its map, and
 * perhaps `enabled` and `skip_during_range`, which hold for all.
 *
 * What functions change is saved in minion.d/_schedule.conf, as in Salt. Each job there replaces
 * the job of that name in other files. */
#pragma once
#include "agent/function.h"

enum {
    AGENDA_MAX_JOBS = 1000,
    AGENDA_NAME_MAX_BYTES = 255,
};

/* Whether this key of a schedule is a job. Those that start with "__" are Salt's own upkeep. */
bool agenda_is_job(const struct value *key);
/* Reads the files anew. */
struct value *agenda_load(struct arena *arena, const struct conf *conf, struct error *err);
/* Lays the map `changes` over the saved file. A null removes that key. */
int agenda_save(const struct conf *conf, const struct value *changes, struct error *err);
/* The same for a schedule in memory. */
void agenda_apply(struct value *schedule, const struct value *changes);

/* The op `schedule` of the agent's socket, with this `action`. */
RETURNS_NONNULL struct value *agenda_request(const struct function_context *ctx,
                                             const char *action);
/* Sends that. Gives a null value if no agent runs here. */
struct value *agenda_ask(const struct function_context *ctx, const struct value *request,
                         struct error *err);
/* Hands the agent, if one runs here, the schedule in a pillar that has just been compiled. */
int agenda_share_pillar(const struct function_context *ctx, const struct value *pillar,
                        struct error *err);

/* Sending an event from a job, for the functions, the state and `fire_event`. */
#pragma once
#include "agent/function.h"

/* What may be sent along with an event's own data. */
struct event_extras {
    struct value *with_env, *with_grains, *with_pillar;
    bool with_env_opts;
    struct value *keywords;
};

extern const struct arg_spec event_extras_spec[];

/* Sends the extras, overlaid by the map `data` unless that is NULL. Returns once the masters have
 * the event; with no master, it goes to this machine's own bus. */
int event_send(struct function_context *ctx, const char *tag, const struct value *data,
               const struct event_extras *extras, struct error *err);
/* Sends the map `result` of a state, if its `fire_event` argument says so. A failure becomes one of
 * the result's warnings. */
void event_for_state(struct function_context *ctx, const struct value *fire_event,
                     struct value *result);

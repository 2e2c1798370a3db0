/* States that send an event. */
#include "agent/event.h"
#include "agent/state.h"

struct send_args {
    struct value *data;
    bool show_changed;
    struct event_extras extras;
};

static const struct arg_spec send_spec[] = {
    ARG(struct send_args, data, ARG_MAP, "The event's data. The name is its tag."),
    ARG(struct send_args, show_changed, ARG_BOOL, "Report the tag and data as changes.",
        .fallback = "True"),
    ARG_INCLUDE(struct send_args, extras, event_extras_spec),
    {0},
};

static int send_inspect(struct state *state, const void *raw, UNUSED struct error *err) {
    const struct send_args *args = raw;
    if (args->show_changed) {
        value_set_text(state->expected, "tag", state->name);
        value_set(state->expected, "data", args->data ?: value_null(state->arena));
    }
    return state_pending(state, "The event would be sent");
}

static int send_apply(struct state *state, const void *raw, struct error *err) {
    const struct send_args *args = raw;
    if (event_send(state->ctx, state->name, args->data, &args->extras, err) < 0)
        return -1;
    state->changes = state->expected;
    return state_good(state, "Sent the event");
}

static int wait_inspect(UNUSED struct state *state, UNUSED const void *args,
                        UNUSED struct error *err) {
    return STATE_GOOD;
}

static const struct state_def send_on_change = {.inspect = send_inspect, .apply = send_apply};

const struct state_def event_states[] = {
    {"event.fire_master", send_inspect, send_apply, send_spec, "Another name for event.send.",
     .reaction = &send_on_change},
    {"event.send", send_inspect, send_apply, send_spec, "Send an event to the masters above.",
     .reaction = &send_on_change},
    {"event.wait", wait_inspect, NULL, send_spec, "Send an event if a watched state changes.",
     .reaction = &send_on_change},
    {0},
};

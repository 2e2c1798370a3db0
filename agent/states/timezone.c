/* timezone: the machine's time zone. */
#include "agent/system/timezone.h"

#include "agent/ensure.h"

struct timezone_args {
    bool utc;
};

static const struct arg_spec system_spec[] = {
    ARG(struct timezone_args, utc, ARG_BOOL,
        "Keep the hardware clock in UTC. False leaves it as it is.", .fallback = "True"),
    {0},
};

static int system_inspect(struct state *state, const void *raw, struct error *err) {
    const struct timezone_args *args = raw;
    struct work *work = ensure_begin(state);
    const char *clock = timezone_get_clock(state->arena, err);
    if (!clock)
        return -1;
    if (!timezone_is(state->arena, state->name)) {
        if (timezone_set(work, state->name, err) < 0)
            return -1;
        work_note_text(work, "timezone", state->name);
    }
    if (args->utc && strcmp(clock, "UTC") != 0) {
        if (timezone_set_clock(work, true, err) < 0)
            return -1;
        work_note(work, "utc", value_bool(state->arena, true));
    }
    return ensure_verdict(state, "The time zone");
}

const struct state_def timezone_states[] = {
    {"timezone.system", system_inspect, ensure_apply, system_spec,
     .doc = "Keep the machine in a time zone, such as Europe/Paris."},
    {0},
};

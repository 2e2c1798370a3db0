/* alias: mail aliases. */
#include "agent/ensure.h"
#include "agent/system/aliases.h"

struct alias_args {
    struct arg_texts target;
};

static const struct arg_spec present_spec[] = {
    ARG(struct alias_args, target, ARG_TEXTS, "Where the mail goes.", .required = true), {0}};

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    struct work *work = ensure_begin(state);
    if (aliases_set(work, state->name, ((const struct alias_args *)raw)->target, err) < 0)
        return -1;
    work_note_text(work, "alias", state->name);
    return ensure_verdict(state, "The alias %s", state->name);
}

static int absent_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    return present_inspect(state, &(struct alias_args){0}, err);
}

const struct state_def alias_states[] = {
    {"alias.present", present_inspect, ensure_apply, present_spec, .doc = "Keep a mail alias."},
    {"alias.absent", absent_inspect, ensure_apply, .doc = "Keep a name from being a mail alias."},
    {0},
};

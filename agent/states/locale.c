/* locale: the locales that the machine has, and the one that it starts with. */
#include "agent/ensure.h"
#include "agent/system/locales.h"

static int present_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    struct work *work = ensure_begin(state);
    int has = locales_have(state->ctx, state->name, err);
    if (has < 0 || (!has && locales_generate(work, state->name, err) < 0))
        return -1;
    work_note_text(work, "locale", state->name);
    return ensure_verdict(state, "The set of locales");
}

static int system_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    struct work *work = ensure_begin(state);
    const char *have = locales_get_default(state->ctx, err);
    if (!have ||
        (strcmp(have, state->name) != 0 && locales_set_default(work, state->name, err) < 0))
        return -1;
    work_note_text(work, "locale", state->name);
    return ensure_verdict(state, "The system's locale");
}

const struct state_def locale_states[] = {
    {"locale.present", present_inspect, ensure_apply, .doc = "Keep a locale generated."},
    {"locale.system", system_inspect, ensure_apply, .doc = "Keep the system's LANG."},
    {0},
};

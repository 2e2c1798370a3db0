/* alternatives: which of several programs a common name stands for. */
#include "agent/system/alternatives.h"

#include "agent/ensure.h"

static int conclude(struct state *state, struct work *work, bool due, const char *action,
                    const struct alternative *args, struct error *err) {
    struct program *tool = alternatives_tool(state->ctx, action, args, err);
    if (!tool)
        return -1;
    if (due)
        work_run(work, tool);
    return ensure_verdict(state, "The group of alternatives %s", args->name);
}

static int install_inspect(struct state *state, const void *raw, struct error *err) {
    const struct alternative *args = raw;
    struct work *work = ensure_begin(state);
    int has = alternatives_has(state->ctx, args, err);
    int verdict = has < 0 ? -1 : conclude(state, work, !has, "--install", args, err);
    work_note_text(work, "name", args->name);
    work_note_text(work, "link", args->link);
    work_note_text(work, "path", args->path);
    work_note(work, "priority", args->priority);
    return verdict;
}

static int remove_inspect(struct state *state, const void *args, struct error *err) {
    int has = alternatives_has(state->ctx, args, err);
    return has < 0 ? -1 : conclude(state, ensure_begin(state), has, "--remove", args, err);
}

static int set_inspect(struct state *state, const void *raw, struct error *err) {
    const struct alternative *args = raw;
    bool chosen = value_is_text(alternatives_current(state->arena, args->name), args->path);
    return conclude(state, ensure_begin(state), !chosen, "--set", args, err);
}

static int auto_inspect(struct state *state, const void *args, struct error *err) {
    const char *display = alternatives_display(state->ctx, state->name, err);
    if (!display)
        return -1;
    /* As Debian's tool says it, and as Red Hat's does. */
    bool automatic = strstr(display, " - auto mode\n") || strstr(display, " - status is auto");
    return conclude(state, ensure_begin(state), !automatic, "--auto", args, err);
}

static int choice_apply(struct state *state, const void *args, struct error *err) {
    int verdict = ensure_apply(state, args, err);
    if (verdict == STATE_GOOD)
        value_set(state->changes, "path", alternatives_current(state->arena, state->name));
    return verdict;
}

const struct state_def alternatives_states[] = {
    {"alternatives.install", install_inspect, ensure_apply, alternative_install_spec,
     .doc = "Keep a path among the choices of a group."},
    {"alternatives.remove", remove_inspect, choice_apply, alternative_path_spec,
     .doc = "Keep a path out of the choices of a group."},
    {"alternatives.set", set_inspect, choice_apply, alternative_path_spec,
     .doc = "Keep a path chosen."},
    {"alternatives.auto", auto_inspect, choice_apply, alternative_name_spec,
     .doc = "Leave the choice to the priorities."},
    {0},
};

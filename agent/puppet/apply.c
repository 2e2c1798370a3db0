#include "agent/puppet/apply.h"

#include "agent/job_data.h"
#include "agent/puppet/resource.h"

static int apply_notify(struct puppet_turn *turn) {
    bool is_secret = value_truthy(value_get(turn->step->entry, "sensitive"));
    const char *message =
        is_secret ? "(hidden)" : puppet_text(turn, "message", puppet_name_of(turn->step, "name"));
    value_set_text(turn->changes, "message", message);
    state_comment(turn->state, "%s", message);
    return 0;
}

/* An anchor, and the border of a container, only pass a refresh on. */
static int apply_anchor(struct puppet_turn *turn) {
    if (turn->is_refreshed)
        value_set_bool(turn->changes, "refreshed", true);
    return 0;
}

static const struct puppet_type notify = {{"notify", NULL, "message withpath"},
                                          .apply = apply_notify};
static const struct puppet_type anchor = {{"anchor", NULL, ""}, .apply = apply_anchor};

static const struct puppet_type *const types[] = {
    &puppet_file,     &puppet_exec, &puppet_package, &puppet_service, &puppet_user,
    &puppet_group,    &puppet_cron, &puppet_host,    &puppet_ssh_key, &puppet_concat,
    &puppet_fragment, &notify,      &anchor,
};

const struct puppet_native *puppet_natives(struct arena *arena) {
    struct puppet_native *natives = arena_array(arena, COUNT_OF(types) + 1, sizeof *natives);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        natives[i] = types[i]->native;
    return natives;
}

static const struct puppet_type *type_of(const struct puppet_step *step) {
    for (size_t i = 0; !step->is_border && i < COUNT_OF(types); i++)
        if (strcmp(types[i]->native.name, step->type) == 0)
            return types[i];
    return step->is_border ? &anchor : NULL;
}

static struct puppet_run *run_of(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct puppet_run));
}

struct step_args {
    struct value *all;
};

static const struct arg_spec step_spec[] = {ARG(struct step_args, all, ARG_KEYWORDS, ""), {0}};

/* What a resource with `noop` would have done is said, but refreshes nothing. */
static int take_turn(struct state *state, const struct step_args *args, bool dry_run,
                     struct error *err) {
    const struct puppet_step *step = puppet_step_of(args->all);
    struct value *changes = dry_run ? state->expected : state->changes;
    bool is_held = step->noop && !step->is_border && !dry_run;
    struct puppet_turn turn = {state,
                               state->arena,
                               run_of(state->ctx),
                               step,
                               dry_run || is_held,
                               state->triggers->list.len > 0,
                               is_held ? value_map(state->arena) : changes,
                               err};
    if (type_of(step)->apply(&turn) < 0)
        return STATE_FAILED;
    if (is_held && turn.changes->map.len)
        state_warn(state, "noop: %s", state->comment);
    return dry_run && changes->map.len ? STATE_PENDING : STATE_GOOD;
}

static int apply_step(struct state *state, const void *args, struct error *err) {
    return take_turn(state, args, false, err);
}

static int rehearse_step(struct state *state, const void *args, struct error *err) {
    return take_turn(state, args, true, err);
}

static void note_managed(struct arena *arena, struct value *managed, const char *path) {
    value_set_bool(managed, path, true);
    for (size_t len = strlen(path); len-- > 1;)
        if (path[len] == '/' && !value_find_str(managed, str_bytes(path, len)))
            value_put(managed, value_str(arena, str_bytes(path, len)), value_bool(arena, false));
}

static int check_step(struct function_context *ctx, const struct plan_step *planned,
                      struct error *err) {
    const struct puppet_step *step = puppet_step_of(planned->arguments);
    const struct puppet_type *type = type_of(step);
    struct puppet_turn turn = {.arena = ctx->arena, .step = step, .err = err};
    const char *path = puppet_path_of(ctx->arena, step);
    if (path)
        note_managed(ctx->arena, run_of(ctx)->managed, path);
    if (type ? !type->check || type->check(&turn) == 0
             : error_set(err, "this agent lacks the type") == 0)
        return 0;
    return error_wrap(err, "%s:%d: %s", value_get_text(step->entry, "file", ""),
                      (int)value_get_int(step->entry, "line", 0), planned->id);
}

/* Borders, anchors and fragments are only there for the order. */
static struct value *without_scaffolding(struct arena *arena, const struct value *results) {
    struct value *kept = value_map(arena);
    for (size_t i = 0; i < results->map.len; i++) {
        struct str key = results->map.entries[i].key->str;
        if (!str_ends_with(key, STR("_|-border")) && !str_ends_with(key, STR("_|-anchor")) &&
            !str_ends_with(key, STR("_|-concat::fragment")))
            value_put(kept, results->map.entries[i].key, results->map.entries[i].value);
    }
    return kept;
}

int puppet_apply(struct function_context *ctx, const struct value *catalog,
                 const struct value *module_path, bool dry_run, struct runner_report *report,
                 struct error *err) {
    static const struct state_def resource = {"puppet.resource", NULL, apply_step, step_spec,
                                              .rehearse = rehearse_step};
    struct plan plan = {.arena = ctx->arena};
    *run_of(ctx) = (struct puppet_run){module_path, value_map(ctx->arena)};
    if (puppet_lay_out(&plan, catalog, err) < 0)
        return -1;
    for (size_t i = 0; i < plan.len; i++)
        if (check_step(ctx, &plan.steps[i], err) < 0)
            return -1;
    *report = runner_run(ctx, &plan, &(struct runner_options){dry_run, .only_state = &resource});
    report->results = without_scaffolding(ctx->arena, report->results);
    return 0;
}

/* file.patch: a patch, applied whole or not at all. */
#include "agent/fs/tree.h"
#include "agent/states/templated.h"
#include "agent/system/program.h"
#include "agent/system/texts.h"

struct patch_args {
    struct value *source;
    const char *options, *strip;
    struct templated how;
};

static const struct arg_spec patch_spec[] = {
    ARG(struct patch_args, source, ARG_ANY, "The patch.", .required = true),
    ARG(struct patch_args, options, ARG_TEXT, "More options for patch.", .fallback = ""),
    ARG(struct patch_args, strip, ARG_TEXT, "For a folder: leading parts of each path to drop."),
    ARG_INCLUDE(struct patch_args, how, templated_spec),
    ARG_IGNORE("hash"),
    ARG_IGNORE("dry_run_first"),
    ARG_REFUSE("reject_file"),
    {0},
};

struct plan {
    const char *path;
    struct str text;
    const struct value *options;
};

/* With --force, patch asks nothing and never guesses that a patch is reversed. */
static struct program *patch(struct state *state, const struct patch_args *args, bool dry,
                             bool reverse) {
    const struct plan *plan = state->plan;
    struct program *tool = program_new(state->ctx, "patch", "--force", "--reject-file=-", NULL);
    tool->options.input = plan->text;
    for (size_t i = 0; i < plan->options->list.len; i++)
        program_add(tool, texts_at(plan->options, i), NULL);
    program_add_if(tool, dry, "--dry-run");
    program_add_if(tool, reverse, "--reverse");
    if (tree_is_folder(plan->path)) {
        program_add_option(tool, "--strip", args->strip);
        program_add(tool, "--directory", NULL);
    }
    program_add(tool, plan->path, NULL);
    return tool;
}

static int patch_inspect(struct state *state, const void *raw, struct error *err) {
    const struct patch_args *args = raw;
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (!(plan->path = file_state_path(state, err)) ||
        !(plan->options = command_split(state->arena, str_of(args->options), err)) ||
        templated_read(state->ctx, args->source, &args->how, &plan->text, err) < 0)
        return STATE_FAILED;
    if (!tree_exists(plan->path) || !program_exists("patch"))
        return state_pending(state, "%s would be patched, once it and patch exist", plan->path);
    /* Backwards first, and exactly: a patch that only adds lines may well apply twice. */
    struct program *backwards = patch(state, args, true, true);
    program_add(backwards, "--fuzz=0", NULL);
    if (program_try(backwards, err) == 0)
        return state_good(state, "%s is patched already", plan->path);
    struct program *trial = patch(state, args, true, false);
    if (program_run(trial, err) < 0) {
        struct error ignored;
        if (program_try(patch(state, args, true, true), &ignored) == 0)
            return state_good(state, "%s is patched already", plan->path);
        return error_wrap(err, "the patch does not fit %s", plan->path);
    }
    state->expected = command_result_value(state->arena, &trial->result);
    return state_pending(state, "%s would be patched", plan->path);
}

static int patch_apply(struct state *state, const void *args, struct error *err) {
    const struct plan *plan = state->plan;
    struct program *tool = patch(state, args, false, false);
    if (!tree_exists(plan->path))
        return error_set(err, "there is no %s to patch", plan->path);
    if (program_run(tool, err) < 0)
        return STATE_FAILED;
    state->changes = command_result_value(state->arena, &tool->result);
    return state_good(state, "Patched %s", plan->path);
}

const struct state_def file_patch_states[] = {
    {"file.patch", patch_inspect, patch_apply, patch_spec,
     .doc = "Keep a patch applied to a file or a folder."},
    {0},
};

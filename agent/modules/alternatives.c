/* alternatives: which of several programs a common name stands for. */
#include "agent/system/alternatives.h"

static struct value *act(struct function_context *ctx, const char *action, const void *args,
                         struct error *err) {
    struct program *tool = alternatives_tool(ctx, action, args, err);
    return tool && program_run(tool, err) == 0 ? tool->result.out : NULL;
}

static struct value *display(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, "--display", args, err);
}

static struct value *install(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, "--install", args, err);
}

static struct value *withdraw(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, "--remove", args, err);
}

static struct value *choose(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, "--set", args, err);
}

static struct value *automate(struct function_context *ctx, const void *args, struct error *err) {
    return act(ctx, "--auto", args, err);
}

static struct value *current(struct function_context *ctx, const void *raw,
                             UNUSED struct error *err) {
    return alternatives_current(ctx->arena, ((const struct alternative *)raw)->name);
}

static struct value *exists(struct function_context *ctx, const void *args, struct error *err) {
    int has = alternatives_has(ctx, args, err);
    return has < 0 ? NULL : value_bool(ctx->arena, has);
}

static struct value *is_chosen(struct function_context *ctx, const void *raw, struct error *err) {
    const struct alternative *args = raw;
    return value_bool(ctx->arena, value_is_text(current(ctx, args, err), args->path));
}

const struct function_def alternatives_functions[] = {
    {"alternatives.display", display, alternative_name_spec, .doc = "Describe a group."},
    {"alternatives.show_current", current, alternative_name_spec,
     .doc = "Return the chosen path, or False."},
    {"alternatives.check_exists", exists, alternative_path_spec,
     .doc = "Return whether a path is among the choices."},
    {"alternatives.check_installed", is_chosen, alternative_path_spec,
     .doc = "Return whether a path is the chosen one."},
    {"alternatives.install", install, alternative_install_spec, .doc = "Add a choice."},
    {"alternatives.remove", withdraw, alternative_path_spec, .doc = "Remove a choice."},
    {"alternatives.set", choose, alternative_path_spec, .doc = "Choose a path."},
    {"alternatives.auto", automate, alternative_name_spec, .doc = "Choose by priority."},
    {0},
};

#include "agent/system/alternatives.h"

#include "agent/fs/tree.h"

#define NAME ARG(struct alternative, name, ARG_TEXT, "The group, such as editor.", .required = true)
#define PATH ARG(struct alternative, path, ARG_ABS_PATH, "One of its choices.", .required = true)

const struct arg_spec alternative_name_spec[] = {NAME, {0}};
const struct arg_spec alternative_path_spec[] = {NAME, PATH, {0}};
const struct arg_spec alternative_install_spec[] = {
    NAME,
    ARG(struct alternative, link, ARG_ABS_PATH, "The group's link.", .required = true),
    PATH,
    ARG(struct alternative, priority, ARG_ANY, "In automatic mode, the highest is chosen.",
        .required = true),
    {0},
};

struct program *alternatives_tool(struct function_context *ctx, const char *action,
                                  const struct alternative *args, struct error *err) {
    if (program_check_name(args->name, "a group of alternatives", "/", err) < 0)
        return NULL;
    struct program *tool = program_new(ctx, "update-alternatives", action, NULL);
    program_add_if(tool, args->link, args->link);
    program_add(tool, args->name, args->path, NULL);
    if (args->priority)
        program_add(tool, args_as_str(ctx->arena, args->priority).data, NULL);
    return tool;
}

const char *alternatives_display(struct function_context *ctx, const char *name,
                                 struct error *err) {
    struct program *tool =
        alternatives_tool(ctx, "--display", &(struct alternative){.name = name}, err);
    return tool && program_try(tool, err) >= 0 ? tool->result.out->str.data : NULL;
}

int alternatives_has(struct function_context *ctx, const struct alternative *args,
                     struct error *err) {
    const char *display = alternatives_display(ctx, args->name, err);
    return display ? strstr(display, arena_printf(ctx->arena, "\n%s - ", args->path)) != NULL : -1;
}

struct value *alternatives_current(struct arena *arena, const char *name) {
    struct error ignored;
    const char *link = arena_printf(arena, "/etc/alternatives/%s", name);
    const char *path = tree_read_link(arena, link, &ignored);
    return path ? value_text(arena, path) : value_bool(arena, false);
}

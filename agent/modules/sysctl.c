/* sysctl: the kernel's parameters. */
#include "agent/system/sysctl.h"

#include "base/file.h"

#define NAME ARG(struct sysctl_args, name, ARG_TEXT, "The parameter.", .required = true)

static const struct arg_spec get_spec[] = {NAME, {0}};
static const struct arg_spec assign_spec[] = {
    NAME, ARG(struct sysctl_args, value, ARG_ANY, "Its value.", .required = true), {0}};
static const struct arg_spec show_spec[] = {
    ARG_AS("config_file", struct sysctl_args, config, ARG_ABS_PATH, "Read this file instead."),
    {0},
};

static struct value *get(struct function_context *ctx, const void *raw, struct error *err) {
    const char *value = sysctl_get(ctx->arena, ((const struct sysctl_args *)raw)->name, err);
    return value ? value_text(ctx->arena, value) : NULL;
}

static struct value *assign(struct function_context *ctx, const void *raw, struct error *err) {
    const struct sysctl_args *args = raw;
    struct value *set = value_map(ctx->arena);
    value_set_str(set, args->name, args_as_str(ctx->arena, args->value));
    return sysctl_assign(ctx->arena, args, err) < 0 ? NULL : set;
}

static struct value *persist(struct function_context *ctx, const void *args, struct error *err) {
    struct work *work = work_new(ctx);
    if (sysctl_persist(work, args, err) < 0)
        return NULL;
    const char *answer = work_is_pending(work) ? "Updated" : "Already set";
    return work_finish(work, value_text(ctx->arena, answer), err);
}

static struct value *show(struct function_context *ctx, const void *raw, struct error *err) {
    const char *config = ((const struct sysctl_args *)raw)->config;
    CLEANUP(buf_free) struct buf content = {0};
    const char *text = NULL;
    if (!config)
        text = program_output(program_new(ctx, "sysctl", "-a", NULL), err);
    else if (file_read(config, TEXTFILE_MAX_BYTES, &content, err) == 0)
        text = buf_text(&content);
    if (!text)
        return NULL;
    struct value *all = value_map(ctx->arena);
    for (struct str rest = str_of(text), line, name; str_next_field(&rest, '\n', &line);) {
        line = str_trim(line);
        if (str_find(line, STR("=")) > 0 && !strchr("#;", *line.data) &&
            str_next_field(&line, '=', &name))
            value_put(all, value_str(ctx->arena, str_trim(name)),
                      value_str(ctx->arena, str_trim(line)));
    }
    return all;
}

static struct value *default_config(struct function_context *ctx, UNUSED const void *args,
                                    UNUSED struct error *err) {
    return value_text(ctx->arena, sysctl_default_config());
}

const struct function_def sysctl_functions[] = {
    {"sysctl.get", get, get_spec, .doc = "Return a kernel parameter."},
    {"sysctl.show", show, show_spec, .doc = "Return every kernel parameter."},
    {"sysctl.assign", assign, assign_spec, .doc = "Set a kernel parameter until the next boot."},
    {"sysctl.persist", persist, sysctl_spec,
     .doc = "Set a kernel parameter, also for later boots."},
    {"sysctl.default_config", default_config, .doc = "Return the file that sysctl.persist edits."},
    {0},
};

/* selinux: its mode, booleans and modules. */
#include "agent/system/selinux.h"

struct selinux_args {
    const char *mode, *boolean;
    bool value, persist;
};

#define BOOLEAN ARG(struct selinux_args, boolean, ARG_TEXT, "Its name.", .required = true)

static const struct arg_spec mode_spec[] = {
    ARG(struct selinux_args, mode, ARG_TEXT, "enforcing, permissive or disabled.",
        .required = true),
    {0},
};
static const struct arg_spec get_spec[] = {BOOLEAN, {0}};
static const struct arg_spec set_spec[] = {
    BOOLEAN,
    ARG(struct selinux_args, value, ARG_BOOL, "on or off.", .required = true),
    ARG(struct selinux_args, persist, ARG_BOOL, "Also for later boots."),
    {0},
};

static struct value *getenforce(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    const char *mode = selinux_mode(ctx, err);
    return mode ? value_text(ctx->arena, mode) : NULL;
}

static struct value *getconfig(struct function_context *ctx, UNUSED const void *args,
                               struct error *err) {
    const char *mode = selinux_boot_mode(ctx->arena, err);
    return mode ? value_text(ctx->arena, mode) : NULL;
}

static struct value *setenforce(struct function_context *ctx, const void *raw, struct error *err) {
    const char *mode = selinux_mode_named(((const struct selinux_args *)raw)->mode, err);
    struct work *work = work_new(ctx);
    if (!mode || selinux_set_mode(work, mode, err) < 0 || work_do(work, NULL, err) < 0)
        return NULL;
    return getenforce(ctx, NULL, err);
}

static struct value *booleans(struct function_context *ctx, UNUSED const void *args,
                              struct error *err) {
    return selinux_booleans(ctx, err);
}

static struct value *getsebool(struct function_context *ctx, const void *raw, struct error *err) {
    const struct value *all = selinux_booleans(ctx, err);
    struct value *boolean = value_get(all, ((const struct selinux_args *)raw)->boolean);
    return all && !boolean ? value_map(ctx->arena) : boolean;
}

static struct value *setsebool(struct function_context *ctx, const void *raw, struct error *err) {
    const struct selinux_args *args = raw;
    struct program *tool = selinux_set_boolean(ctx, args->boolean, args->value, args->persist);
    return program_run(tool, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

static struct value *modules(struct function_context *ctx, UNUSED const void *args,
                             struct error *err) {
    return selinux_modules(ctx, err);
}

const struct function_def selinux_functions[] = {
    {"selinux.getenforce", getenforce, .doc = "Return SELinux's mode."},
    {"selinux.getconfig", getconfig, .doc = "Return its mode after the next boot."},
    {"selinux.setenforce", setenforce, mode_spec, .doc = "Set its mode, also for later boots."},
    {"selinux.list_sebool", booleans, .doc = "Describe each boolean."},
    {"selinux.getsebool", getsebool, get_spec, .doc = "Describe a boolean."},
    {"selinux.setsebool", setsebool, set_spec, .doc = "Set a boolean."},
    {"selinux.list_semod", modules, .doc = "Describe each policy module."},
    {0},
};

/* selinux: its mode, booleans and policy modules. */
#include "agent/system/selinux.h"

#include "agent/ensure.h"
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "agent/system/texts.h"
#include "base/file.h"

#include <errno.h>
#include <strings.h>

struct selinux_args {
    const char *value, *source, *version;
    bool persist, install, remove;
};

static const struct arg_spec boolean_spec[] = {
    ARG(struct selinux_args, value, ARG_TEXT, "on or off.", .required = true),
    ARG(struct selinux_args, persist, ARG_BOOL, "Also for later boots."),
    {0},
};

static const struct arg_spec module_spec[] = {
    ARG_AS("module_state", struct selinux_args, value, ARG_TEXT, "Enabled or Disabled.",
           .fallback = "Enabled"),
    ARG(struct selinux_args, install, ARG_BOOL, "Install it, and again when its source changes."),
    ARG(struct selinux_args, source, ARG_TEXT, "Its .pp or .cil file."),
    ARG(struct selinux_args, remove, ARG_BOOL, "Remove it."),
    ARG(struct selinux_args, version, ARG_TEXT, "Only `any`: semodule tells no versions.",
        .fallback = "any"),
    {0},
};

/* 1, 0 or -1. */
static int read_switch(const char *given, struct error *err) {
    static const char *const words[] = {"0",   "1",     "off",  "on",       "no",
                                        "yes", "false", "true", "disabled", "enabled"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(given, words[i]) == 0)
            return i % 2;
    return error_set(err, "'%s' is neither on nor off", given);
}

static int mode_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    struct work *work = ensure_begin(state);
    const char *mode = selinux_mode_named(state->name, err);
    if (!mode || selinux_set_mode(work, mode, err) < 0)
        return -1;
    work_preview(work, state->expected);
    return ensure_verdict(state, "The mode of SELinux");
}

static void note(struct work *work, const char *key, struct value *before, const char *after) {
    struct value *changes = value_map(work->ctx->arena);
    state_add_change(changes, key, before, value_text(work->ctx->arena, after));
    work_note(work, key, value_get(changes, key));
}

static int boolean_inspect(struct state *state, const void *raw, struct error *err) {
    const struct selinux_args *args = raw;
    struct work *work = ensure_begin(state);
    int on = read_switch(args->value, err);
    const struct value *all = NULL;
    if (on < 0 || (!work_lacks(work, "semanage") && !(all = selinux_booleans(state->ctx, err))))
        return -1;
    const char *wanted = on ? "on" : "off";
    struct value *now = value_get(value_get(all, state->name), "State");
    struct value *at_boot = value_get(value_get(all, state->name), "Default");
    bool unsaved = args->persist && !value_is_text(at_boot, wanted);
    if (unsaved || !value_is_text(now, wanted))
        work_run(work, selinux_set_boolean(state->ctx, state->name, on, args->persist));
    note(work, "State", now, wanted);
    if (unsaved)
        note(work, "Default", at_boot, wanted);
    return ensure_verdict(state, "The boolean %s", state->name);
}

/* semodule names a module after its file, so it gets a copy under the name that the source has. */
static int install(struct function_context *ctx, const void *data, struct error *err) {
    CLEANUP(closep) int fd = source_open(ctx, (struct source *)data, NULL, err);
    const char *name = tree_basename(((const struct source *)data)->path);
    if (fd < 0)
        return -1;
    const char *copy = arena_printf(ctx->arena, "%s/selinux/%s", ctx->conf->cachedir, name);
    if (file_make_parents(copy, 0700, err) < 0 ||
        writer_put_file(copy, fd, ATTRS_PRIVATE_FILE, err) < 0)
        return -1;
    return program_run(program_new(ctx, "semodule", "-i", copy, NULL), err);
}

/* The sum of what was last installed is remembered, as the policy store cannot be asked for it. */
static int plan_install(struct work *work, const char *name, const char *url, bool present,
                        struct error *err) {
    struct function_context *ctx = work->ctx;
    struct source *source = arena_alloc(ctx->arena, sizeof *source);
    char sum[DIGEST_HEX_SIZE];
    struct textfile record;
    const char *path = arena_printf(ctx->arena, "%s/selinux/%s.sha256", ctx->conf->cachedir, name);
    if (source_named(ctx, url, NULL, source, err) < 0 || source_sha256(ctx, source, sum, err) < 0)
        return err->code == ENOENT ? work_fail(work, "%s", err->text) : -1;
    if (textfile_load(ctx->arena, path, &record, err) < 0)
        return -1;
    if (present && texts_have(record.lines, sum))
        return 0;
    work_call(work, install, source);
    textfile_set(&record, 0, sum);
    work_publish(work, &record);
    work_note_text(work, "installed", name);
    return 0;
}

static int plan_module(struct work *work, const char *name, const struct selinux_args *args,
                       struct error *err) {
    int on = read_switch(args->value, err);
    const struct value *all = on < 0 ? NULL : selinux_modules(work->ctx, err);
    const struct value *have = value_get(all, name);
    if (!all || (args->install &&
                 plan_install(work, name, args->source ? args->source : name, have, err) < 0))
        return -1;
    if (args->remove && have) {
        work_run(work, program_new(work->ctx, "semodule", "-r", name, NULL));
        work_note_text(work, "removed", name);
    } else if (!args->remove && !have && !args->install) {
        work_fail(work, "there is no policy module %s", name);
    } else if (!args->remove && (!have || value_truthy(value_get(have, "Enabled"))) != on) {
        work_run(work, program_new(work->ctx, "semodule", on ? "-e" : "-d", name, NULL));
        work_note_text(work, on ? "enabled" : "disabled", name);
    }
    return 0;
}

static int module_inspect(struct state *state, const void *raw, struct error *err) {
    const struct selinux_args *args = raw;
    struct work *work = ensure_begin(state);
    if (args->install && args->remove)
        return error_set(err, "give either install or remove, not both");
    if (strcmp(args->version, "any") != 0)
        return error_set(err, "semodule tells no versions, so version must be `any`");
    if (program_check_name(state->name, "a policy module", "/", err) < 0 ||
        (!work_lacks(work, "semodule") && plan_module(work, state->name, args, err) < 0))
        return -1;
    return ensure_verdict(state, "The policy module %s", state->name);
}

const struct state_def selinux_states[] = {
    {"selinux.mode", mode_inspect, ensure_apply,
     .doc = "Keep SELinux enforcing, permissive or disabled. To or from disabled takes a boot."},
    {"selinux.boolean", boolean_inspect, ensure_apply, boolean_spec, .doc = "Keep a boolean set."},
    {"selinux.module", module_inspect, ensure_apply, module_spec,
     .doc = "Keep a policy module installed, enabled, disabled or removed."},
    {0},
};

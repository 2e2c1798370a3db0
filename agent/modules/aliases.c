/* aliases: mail aliases. */
#include "agent/system/aliases.h"

struct alias_args {
    const char *alias;
    struct arg_texts target;
};

#define ALIAS ARG(struct alias_args, alias, ARG_TEXT, "The alias.", .required = true)

static const struct arg_spec alias_spec[] = {ALIAS, {0}};
static const struct arg_spec target_spec[] = {
    ALIAS,
    ARG(struct alias_args, target, ARG_TEXTS, "Where its mail goes.", .required = true),
    {0}};

static struct value *list(struct function_context *ctx, UNUSED const void *args,
                          struct error *err) {
    return aliases_list(ctx, err);
}

static struct value *get_target(struct function_context *ctx, const void *raw, struct error *err) {
    const struct alias_args *args = raw;
    const struct value *all = aliases_list(ctx, err);
    return all ? value_text(ctx->arena, value_get_text(all, args->alias, "")) : NULL;
}

static struct value *has_target(struct function_context *ctx, const void *raw, struct error *err) {
    const struct alias_args *args = raw;
    const struct value *have = get_target(ctx, args, err);
    const char *wanted = aliases_join(ctx->arena, args->target);
    return have ? value_bool(ctx->arena, *wanted && value_is_text(have, wanted)) : NULL;
}

static struct value *edit(struct function_context *ctx, const void *raw, struct error *err) {
    const struct alias_args *args = raw;
    struct work *work = work_new(ctx);
    if (aliases_set(work, args->alias, args->target, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

const struct function_def aliases_functions[] = {
    {"aliases.list_aliases", list, .doc = "Return each mail alias with its target."},
    {"aliases.get_target", get_target, alias_spec, .doc = "Return an alias's target, or \"\"."},
    {"aliases.has_target", has_target, target_spec, .doc = "Return whether this is the target."},
    {"aliases.set_target", edit, target_spec, .doc = "Set a mail alias."},
    {"aliases.rm_alias", edit, alias_spec, .doc = "Remove a mail alias."},
    {0},
};

/* kmod: kernel modules. */
#include "agent/system/kmod.h"

#include "agent/system/texts.h"

#define MOD ARG_AS("mod", struct kmod_request, name, ARG_TEXT, "The module.", .required = true)

static const struct arg_spec mod_spec[] = {MOD, {0}};
static const struct arg_spec load_spec[] = {MOD, KMOD_PERSIST, {0}};
static const struct arg_spec remove_spec[] = {MOD, KMOD_PERSIST, KMOD_COMMENT, {0}};
static const struct arg_spec list_spec[] = {
    ARG_AS("only_persist", struct kmod_request, persist, ARG_BOOL, "Those for the next boot."),
    {0},
};

static struct value *lsmod(struct function_context *ctx, UNUSED const void *args,
                           struct error *err) {
    return kmod_table(ctx, err);
}

static struct value *mod_list(struct function_context *ctx, const void *raw, struct error *err) {
    return kmod_names(ctx, ((const struct kmod_request *)raw)->persist, err);
}

static struct value *is_loaded(struct function_context *ctx, const void *raw, struct error *err) {
    const struct kmod_request *args = raw;
    const struct value *names = kmod_names(ctx, false, err);
    return names ? value_bool(ctx->arena, kmod_is_among(names, args->name)) : NULL;
}

static struct value *change(struct function_context *ctx, const void *args, bool load,
                            struct error *err) {
    struct work *work = work_new(ctx);
    struct value *changed = value_map(ctx->arena);
    if (kmod_ensure(work, args, load, err) < 0 || work_do(work, changed, err) < 0)
        return NULL;
    return texts_of_keys(ctx->arena, changed);
}

static struct value *load(struct function_context *ctx, const void *args, struct error *err) {
    return change(ctx, args, true, err);
}

static struct value *unload(struct function_context *ctx, const void *args, struct error *err) {
    return change(ctx, args, false, err);
}

const struct function_def kmod_functions[] = {
    {"kmod.lsmod", lsmod, .doc = "Describe each loaded kernel module."},
    {"kmod.mod_list", mod_list, list_spec, .doc = "Return the names of the loaded modules."},
    {"kmod.is_loaded", is_loaded, mod_spec, .doc = "Return whether a module is loaded."},
    {"kmod.load", load, load_spec, .doc = "Load a module, and list it unless it was loaded."},
    {"kmod.remove", unload, remove_spec, .doc = "Unload a module, and list it if it was loaded."},
    {0},
};

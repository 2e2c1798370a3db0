/* saltutil: bringing custom modules to this agent, and taking them away. */
#include "agent/content.h"
#include "agent/custom/custom.h"
#include "agent/fs/tree.h"
#include "agent/grains.h"
#include "agent/system/texts.h"

struct sync_args {
    struct arg_texts saltenv;
    bool refresh;
    struct value *extmod_whitelist, *extmod_blacklist;
};

static const struct arg_spec sync_spec[] = {
    ARG(struct sync_args, saltenv, ARG_TEXTS,
        "Environments, in a list or with commas. By default those that the top file gives this "
        "agent, or else base."),
    ARG(struct sync_args, refresh, ARG_BOOL, "Load the modules again even if none has changed.",
        .fallback = "True"),
    ARG(struct sync_args, extmod_whitelist, ARG_ANY,
        "The only names to sync, or a map of such lists by kind."),
    ARG(struct sync_args, extmod_blacklist, ARG_ANY, "The same for names to leave out."),
    {0},
};

static const struct value *environments(struct function_context *ctx, const struct sync_args *a,
                                        struct error *err) {
    struct value *envs = texts_of_args(ctx->arena, a->saltenv);
    if (!envs->list.len && ctx->conf->kind != CONF_MASTER) {
        int retcode = ctx->retcode;
        const struct value *top =
            function_call_builtin(ctx, STR("state.show_top"), NULL, NULL, err);
        ctx->retcode = retcode;
        if (value_is(top, VALUE_LIST))
            error_format(err, 0, "reading the top file: %s", texts_join(ctx->arena, top, "; "));
        if (!value_is(top, VALUE_MAP))
            return NULL;
        envs = texts_of_keys(ctx->arena, top);
    }
    if (!envs->list.len)
        value_append(envs, value_text(ctx->arena, content_saltenv(ctx, NULL)));
    return envs;
}

static struct value *sync_kinds(struct function_context *ctx, unsigned kinds,
                                const struct sync_args *a, struct error *err) {
    struct custom_sync sync = {kinds, environments(ctx, a, err), a->extmod_whitelist,
                               a->extmod_blacklist, a->refresh};
    return sync.envs ? custom_sync(ctx, &sync, err) : NULL;
}

#define SYNC_ONE(function, kind)                                                                   \
    static struct value *function(struct function_context *ctx, const void *args,                  \
                                  struct error *err) {                                             \
        return value_get(sync_kinds(ctx, 1U << (kind), args, err), custom_kind_name(kind));        \
    }

SYNC_ONE(sync_grains, CUSTOM_GRAINS)
SYNC_ONE(sync_modules, CUSTOM_MODULES)
SYNC_ONE(sync_states, CUSTOM_STATES)
SYNC_ONE(sync_utils, CUSTOM_UTILS)

static struct value *sync_all(struct function_context *ctx, const void *raw, struct error *err) {
    /* Salt's other kinds, whose keys scripts may look for. */
    static const char *const others[] = {
        "beacons",      "clouds",    "engines",   "executors", "log_handlers", "matchers", "output",
        "proxymodules", "renderers", "returners", "sdb",       "serializers",  "thorium"};
    const struct sync_args *args = raw;
    struct value *report = sync_kinds(ctx, CUSTOM_ALL_KINDS, args, err);
    if (!report)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        value_set(report, others[i], value_list(ctx->arena));
    if (ctx->conf->file_client_local)
        value_set(report, "pillar", value_list(ctx->arena));
    value_sort_keys(report);
    /* Operators count on this to renew the agent's copy of its pillar. */
    if (args->refresh && ctx->source &&
        !function_call_builtin(ctx, STR("saltutil.refresh_pillar"), NULL, NULL, err))
        return NULL;
    return report;
}

static struct value *refresh_modules(struct function_context *ctx, UNUSED const void *args,
                                     struct error *err) {
    return custom_refresh(ctx, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

/* The outbox stays: it holds results that no master has yet. */
static struct value *clear_cache(struct function_context *ctx, UNUSED const void *args,
                                 struct error *err) {
    const char *files = tree_join(ctx->arena, ctx->conf->cachedir, "mangrove-files");
    if (custom_clear(ctx, err) < 0 || tree_remove(files, err) < 0 || grains_reload(ctx, err) < 0)
        return NULL;
    return value_bool(ctx->arena, true);
}

static const struct arg_spec refresh_spec[] = {ARG_IGNORE("async"), {0}};

const struct function_def saltutil_sync_functions[] = {
    {"saltutil.sync_all", sync_all, sync_spec,
     .doc = "Sync every kind of custom module, and return those that changed, by kind."},
    {"saltutil.sync_grains", sync_grains, sync_spec, .doc = "Sync _grains, and run them."},
    {"saltutil.sync_modules", sync_modules, sync_spec, .doc = "Sync _modules."},
    {"saltutil.sync_states", sync_states, sync_spec, .doc = "Sync _states."},
    {"saltutil.sync_utils", sync_utils, sync_spec, .doc = "Sync _utils."},
    {"saltutil.refresh_modules", refresh_modules, refresh_spec,
     .doc = "Ask each custom module again whether it applies here, and what it offers."},
    {"saltutil.clear_cache", clear_cache,
     .doc = "Remove the cached files and the custom modules from this agent."},
    {0},
};

#include "agent/custom/services.h"

#include "agent/content.h"
#include "agent/custom/store.h"
#include "agent/system/texts.h"
#include "base/merge.h"

struct service_args {
    struct str function;
    const char *kind, *name;
    struct value *args, *kwargs, *test;
    bool builtin;
};

static const struct arg_spec service_spec[] = {
    ARG_IGNORE("op"),
    ARG(struct service_args, function, ARG_STR, "As module.function.", .fallback = ""),
    ARG(struct service_args, kind, ARG_TEXT, "modules or states.", .fallback = "modules"),
    ARG(struct service_args, name, ARG_TEXT, "What to get.", .fallback = ""),
    ARG(struct service_args, args, ARG_LIST, "Positional arguments."),
    ARG(struct service_args, kwargs, ARG_MAP, "Keywords."),
    ARG(struct service_args, test, ARG_ANY, "Whether a state's run is a dry one."),
    ARG(struct service_args, builtin, ARG_BOOL, "Pass over a custom module of that name."),
    {0},
};

static bool is_about_states(const struct service_args *a) {
    return strcmp(a->kind, custom_kind_name(CUSTOM_STATES)) == 0;
}

static struct value *run_state(struct function_context *ctx, const struct service_args *a,
                               struct error *err) {
    struct value *keywords = a->kwargs ?: value_map(ctx->arena);
    const struct value *name = value_remove(keywords, value_text(ctx->arena, "name"));
    struct state_call call = {
        a->builtin ? state_find(a->function, err) : custom_state_find(ctx, a->function, err),
        .keywords = keywords,
        .dry_run = a->test ? value_truthy(a->test) : content_scope(ctx)->test};
    if (!call.def)
        return NULL;
    if (!name || value_truthy(a->args)) {
        error_format(err, 0, "%s needs a name, and its other arguments by keyword", call.def->name);
        return NULL;
    }
    call.name = call.id = args_as_str(ctx->arena, name).data;
    struct state_result result = state_run(ctx, &call);
    struct value *map = value_map(ctx->arena);
    value_set(map, "name", result.name);
    value_set(map, "changes", result.changes);
    value_set(map, "result",
              result.verdict == STATE_PENDING
                  ? value_null(ctx->arena)
                  : value_bool(ctx->arena, result.verdict == STATE_GOOD));
    value_set_text(map, "comment", result.comment);
    if (result.warnings->list.len)
        value_set(map, "warnings", result.warnings);
    return map;
}

static struct value *serve_call(struct function_context *ctx, const struct service_args *a,
                                struct error *err) {
    if (is_about_states(a))
        return run_state(ctx, a, err);
    int retcode = ctx->retcode;
    struct value *value = (a->builtin ? function_call_builtin
                                      : function_call)(ctx, a->function, a->args, a->kwargs, err);
    ctx->retcode = retcode;
    return value;
}

static struct value *serve_find(struct function_context *ctx, const struct service_args *a,
                                struct error *err) {
    struct offer offer;
    if (is_about_states(a) ? !custom_state_find(ctx, a->function, err)
                           : !custom_function_find(ctx, a->function))
        return value_bool(ctx->arena, false);
    if (store_find(ctx, is_about_states(a) ? CUSTOM_STATES : CUSTOM_MODULES, a->function, &offer))
        return value_text(ctx->arena, offer.file);
    return value_bool(ctx->arena, true);
}

/* Not content_options, for which salt-call would need its master. */
static struct value *options(struct function_context *ctx) {
    struct value *map = value_map(ctx->arena);
    merge_shallow(map, ctx->conf->settings);
    value_set_text(map, "id", content_agent_name(ctx));
    value_set_text(map, "__role", ctx->conf->kind == CONF_MASTER ? "master" : "minion");
    value_set_text(map, "extension_modules", store_folder(ctx->arena, ctx->conf));
    value_set_bool(map, "test", content_scope(ctx)->test);
    value_set(map, "saltenv", texts_value_or_null(ctx->arena, content_scope(ctx)->saltenv));
    return map;
}

static struct value *serve_get(struct function_context *ctx, const struct service_args *a,
                               struct error *err) {
    if (strcmp(a->name, "grains") == 0)
        return value_copy(ctx->arena, ctx->grains);
    if (strcmp(a->name, "pillar") == 0)
        return content_pillar(ctx, err);
    if (strcmp(a->name, "opts") == 0)
        return options(ctx);
    error_format(err, 0, "there is no '%s' to get; there are grains, pillar and opts", a->name);
    return NULL;
}

static struct value *serve(struct function_context *ctx, const struct value *request,
                           struct error *err) {
    static const struct {
        const char *op;
        struct value *(*run)(struct function_context *, const struct service_args *,
                             struct error *);
    } services[] = {{"call", serve_call}, {"find", serve_find}, {"get", serve_get}};
    const struct service_args *args = args_bind(ctx->arena, service_spec, NULL, request, NULL, err);
    if (!args)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (value_is_text(value_get(request, "op"), services[i].op))
            return services[i].run(ctx, args, err);
    error_format(err, 0, "op must be call, find or get");
    return NULL;
}

struct value *services_answer(struct function_context *ctx, const struct value *request) {
    struct error err;
    struct value *reply = value_map(ctx->arena), *value = serve(ctx, request, &err);
    if (value)
        value_set(reply, "return", value);
    else
        value_set_text(reply, "error", err.text);
    return reply;
}

#include "agent/function.h"

#include "base/pack.h"

#include "agent/content.h"
#include "agent/custom/custom.h"
#include "agent/nearest.h"

#include <errno.h>
#include <sys/param.h>

enum {
    MAX_CALL_DEPTH = 64,
    MAX_FUNCTIONS_PER_JOB = 100,
};

bool function_is_pure(struct str name) {
    const struct function_def *def = function_find(name);
    return def && def->pure;
}

static void describe_unknown(struct function_context *ctx, struct str name, struct error *err) {
    struct nearest nearest = {.given = name};
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; i < count; i++)
        nearest_offer(&nearest, all[i]->name);
    const struct value *custom = custom_list(ctx, CUSTOM_MODULES);
    for (size_t i = 0; i < custom->map.len; i++)
        nearest_offer(&nearest, custom->map.entries[i].key->str.data);
    const char *excuse = custom_excuse(ctx, CUSTOM_MODULES, name);
    /* Scripts look for "is not available". */
    error_set(err, "'%.*s' is not available.%s", STR_ARG(str_slice(name, 0, MIN(name.len, 200))),
              *excuse ? excuse : nearest_hint(&nearest, ctx->arena));
}

/* One function with its arguments. */
struct invocation {
    struct str name;
    const struct value *positional, *keywords;
    bool top_level, builtin_only;
};

static enum function_outcome blame_arguments(const struct function_def *def, struct error *err) {
    error_wrap(err, "bad arguments to %s", def->name);
    return FUNCTION_BAD_ARGUMENTS;
}

static enum function_outcome invoke(struct function_context *ctx, const struct invocation *call,
                                    struct value **value, struct error *err) {
    const struct function_def *def = call->builtin_only || ctx->is_inline
                                         ? function_find(call->name)
                                         : custom_function_find(ctx, call->name);
    if (!def) {
        describe_unknown(ctx, call->name, err);
        return FUNCTION_UNKNOWN;
    }
    const void *args =
        def->run ? args_bind(ctx->arena, def->args, call->positional, call->keywords, NULL, err)
                 : NULL;
    if (def->run && !args)
        return blame_arguments(def, err);
    if (ctx->depth >= MAX_CALL_DEPTH) {
        error_set(err, "%s: functions call each other over %d deep", def->name, MAX_CALL_DEPTH);
        return FUNCTION_FAILED;
    }
    bool caller_top_level = ctx->top_level;
    ctx->top_level = call->top_level;
    ctx->depth++;
    *value = def->run ? def->run(ctx, args, err)
                      : custom_function_call(ctx, def, call->positional, call->keywords, err);
    ctx->depth--;
    ctx->top_level = caller_top_level;
    if (!*value && !def->run && err->code == EINVAL)
        return blame_arguments(def, err);
    if (!*value)
        error_wrap(err, "%s", def->name);
    return *value ? FUNCTION_RETURNED : FUNCTION_FAILED;
}

struct value *function_call(struct function_context *ctx, struct str name,
                            const struct value *positional, const struct value *keywords,
                            struct error *err) {
    struct value *value = NULL;
    invoke(ctx, &(struct invocation){name, positional, keywords, .top_level = false}, &value, err);
    return value;
}

struct value *function_call_builtin(struct function_context *ctx, struct str name,
                                    const struct value *positional, const struct value *keywords,
                                    struct error *err) {
    struct value *value = NULL;
    invoke(ctx, &(struct invocation){name, positional, keywords, .builtin_only = true}, &value,
           err);
    return value;
}

static struct function_result failure(struct arena *arena, enum function_outcome outcome,
                                      const char *text) {
    const char *label = outcome == FUNCTION_UNKNOWN ? "" : "ERROR: ";
    return (struct function_result){value_printf(arena, "%s%s", label, text), 1, false, outcome};
}

static bool says_it_failed(const struct value *value) {
    const struct value *result = value_get(value, "result"), *success = value_get(value, "success");
    return (result && !value_truthy(result)) || (success && !value_truthy(success));
}

static const struct value *unless_null(const struct value *value) {
    return value_is(value, VALUE_NULL) ? NULL : value;
}

static struct function_result run_one(struct function_context *ctx, const struct value *fun,
                                      const struct value *arg, const struct value *kwarg) {
    if (!value_is(fun, VALUE_STR) || (arg && arg->type != VALUE_LIST) ||
        (kwarg && kwarg->type != VALUE_MAP))
        return failure(ctx->arena, FUNCTION_BAD_ARGUMENTS,
                       "a call needs a function's name, a list of arguments and a map of keywords");
    struct invocation call = {fun->str, arg, kwarg, .top_level = true};
    args_lift_keywords(ctx->arena, &call.positional, &call.keywords);
    struct error err;
    struct value *value = NULL;
    ctx->retcode = 0;
    enum function_outcome outcome = invoke(ctx, &call, &value, &err);
    if (outcome != FUNCTION_RETURNED)
        return failure(ctx->arena, outcome, err.text);
    return (struct function_result){value,
                                    .retcode = ctx->retcode ? ctx->retcode : says_it_failed(value)};
}

static const struct value *item_at(const struct value *list, size_t index) {
    return list && index < list->list.len ? unless_null(list->list.items[index]) : NULL;
}

static struct function_result run_several(struct function_context *ctx, const struct value *funs,
                                          const struct value *args, const struct value *kwargs) {
    /* A single function's empty keywords are what a client sends when it has none. */
    kwargs = value_truthy(kwargs) ? kwargs : NULL;
    if (!funs->list.len || funs->list.len > MAX_FUNCTIONS_PER_JOB ||
        (args && args->type != VALUE_LIST) || (kwargs && kwargs->type != VALUE_LIST))
        return failure(ctx->arena, FUNCTION_BAD_ARGUMENTS,
                       arena_printf(ctx->arena,
                                    "a job has 1 to %d functions, with a list of arguments each",
                                    MAX_FUNCTIONS_PER_JOB));
    struct function_result all = {.value = value_map(ctx->arena)};
    for (size_t i = 0; i < funs->list.len; i++) {
        struct value *fun = funs->list.items[i];
        struct function_result one = run_one(ctx, fun, item_at(args, i), item_at(kwargs, i));
        value_put(all.value, value_str(ctx->arena, args_as_str(ctx->arena, fun)), one.value);
        all.retcode = all.retcode ? all.retcode : one.retcode;
    }
    return all;
}

static struct function_result run_job(struct function_context *ctx, const struct value *call) {
    ctx->job = (struct function_job){.jid = value_get_text(call, "jid", NULL),
                                     .user = value_get_text(call, "user", NULL),
                                     .tgt_type = value_get_text(call, "tgt_type", NULL),
                                     .tgt = value_get(call, "tgt")};
    struct error err;
    /* salt-call detects all other grains afresh, too. */
    if (!ctx->is_inline && value_is_text(ctx->job.tgt, "salt-call") &&
        custom_grains_renew(ctx, &err) < 0)
        log_warning("keeping the custom grains as they were: %s", err.text);
    const struct value *fun = value_get(call, "fun");
    const struct value *arg = unless_null(value_get(call, "arg"));
    const struct value *kwarg = unless_null(value_get(call, "kwarg"));
    struct function_result result = value_is(fun, VALUE_LIST) ? run_several(ctx, fun, arg, kwarg)
                                                              : run_one(ctx, fun, arg, kwarg);
    result.grains_changed = ctx->grains_changed;
    return result;
}

struct function_result function_run_call(const struct conf *conf, const struct value *grains,
                                         struct arena *arena, const struct value *call) {
    return function_run_from(NULL, conf, grains, arena, call);
}

struct function_result function_run_from(const struct content_source *source,
                                         const struct conf *conf, const struct value *grains,
                                         struct arena *arena, const struct value *call) {
    struct function_context ctx = {conf, grains, arena,
                                   .source = source && source->files ? source : NULL,
                                   .daemon = source && source->ask ? source : NULL};
    return run_job(&ctx, call);
}

struct function_result function_run_read(const struct conf *conf, const struct value *grains,
                                         struct arena *arena, struct str packed_call) {
    struct error ignored;
    const struct value *call = unpack_value(arena, packed_call, &ignored);
    if (function_is_pure(str_of(value_get_text(call, "fun", ""))))
        return run_job(&(struct function_context){conf, grains, arena, .is_inline = true}, call);
    return (struct function_result){
        .value = value_text(arena, "the master took this for a read, which here it is not"),
        .retcode = 1,
        .outcome = FUNCTION_FAILED,
    };
}

/* saltutil.runner and saltutil.wheel, for templates that a master renders. */
#include "agent/at_master.h"
#include "base/merge.h"

struct call_args {
    const char *name;
    struct value *arg, *kwarg, *keywords;
    bool full_return;
};

#define NAME_ARG ARG(struct call_args, name, ARG_TEXT, "The function.", .required = true)

static const struct arg_spec runner_spec[] = {
    NAME_ARG,
    ARG(struct call_args, arg, ARG_LIST, "Its positional arguments."),
    ARG(struct call_args, kwarg, ARG_MAP, "Its keywords."),
    ARG(struct call_args, full_return, ARG_BOOL, "Return {fun, return, success}."),
    ARG(struct call_args, keywords, ARG_KEYWORDS, "More keywords."),
    {0},
};

static const struct arg_spec wheel_spec[] = {
    NAME_ARG,
    ARG(struct call_args, arg, ARG_VARARGS, "Its positional arguments."),
    ARG(struct call_args, keywords, ARG_KEYWORDS, "Its keywords."),
    {0},
};

static struct value *call(struct function_context *ctx, const struct call_args *args, bool is_wheel,
                          struct error *err) {
    const struct at_master *master = at_master(ctx, err);
    if (!master)
        return NULL;
    struct value *keywords = value_map(ctx->arena);
    if (args->kwarg)
        merge_shallow(keywords, args->kwarg);
    merge_shallow(keywords, args->keywords);
    struct value *value = master->call(
        ctx, &(struct master_call){is_wheel, args->name, args->arg, keywords}, &ctx->retcode, err);
    if (!value || !(is_wheel || args->full_return))
        return value;
    struct value *full = value_map(ctx->arena);
    value_set(full, "fun",
              value_printf(ctx->arena, "%s.%s", is_wheel ? "wheel" : "runner", args->name));
    value_set(full, "return", value);
    value_set_bool(full, "success", !ctx->retcode);
    return full;
}

static struct value *saltutil_runner(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return call(ctx, args, false, err);
}

static struct value *saltutil_wheel(struct function_context *ctx, const void *args,
                                    struct error *err) {
    return call(ctx, args, true, err);
}

const struct function_def saltutil_master_functions[] = {
    {"saltutil.runner", saltutil_runner, runner_spec, .doc = "On a master, call a runner."},
    {"saltutil.wheel", saltutil_wheel, wheel_spec,
     .doc = "On a master, call a wheel function, and return {fun, return, success}."},
    {0},
};

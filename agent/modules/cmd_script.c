/* cmd: running scripts and pieces of code. */
#include "agent/system/scratch.h"
#include "agent/system/script.h"

struct script_args {
    struct script script;
    struct command_options options;
};

static const struct arg_spec run_script_spec[] = {
    ARG_INCLUDE(struct script_args, script, script_spec),
    ARG_INCLUDE(struct script_args, options, command_options_spec),
    {0},
};

static struct value *conclude(struct function_context *ctx, const struct command_options *options,
                              const struct command_result *result) {
    ctx->retcode = options->ignore_retcode ? 0 : result->retcode;
    return command_result_value(ctx->arena, result);
}

static struct value *run_script(struct function_context *ctx, const struct script_args *args,
                                live_sink *live, struct error *err) {
    struct command_options options = args->options;
    options.python_shell = ctx->top_level;
    options.live = ctx->top_level ? live : NULL;
    struct command_result result;
    int status = script_run(ctx, &args->script, &options, &result, err);
    if (status != SCRIPT_MISSING)
        return status < 0 ? NULL : conclude(ctx, &options, &result);
    ctx->retcode = 1;
    return script_missing_value(ctx->arena, err->text);
}

static struct value *cmd_script(struct function_context *ctx, const void *args, struct error *err) {
    return run_script(ctx, args, live_add, err);
}

static struct value *cmd_script_retcode(struct function_context *ctx, const void *args,
                                        struct error *err) {
    return value_get(run_script(ctx, args, NULL, err), "retcode");
}

struct code_args {
    const char *lang;
    struct str code;
    struct command_options options;
    struct value *args;
};

static const struct arg_spec code_spec[] = {
    ARG(struct code_args, lang, ARG_TEXT, "The interpreter, such as python3.", .required = true),
    ARG(struct code_args, code, ARG_STR, "The program's text.", .required = true),
    ARG_INCLUDE(struct code_args, options, command_options_spec),
    ARG(struct code_args, args, ARG_LIST, "Its arguments.", .keyword_only = true),
    {0},
};

static struct value *run_code(struct function_context *ctx, const struct code_args *args,
                              live_sink *live, struct error *err) {
    struct scratch_spec spec = {.owner = args->options.runas, .mode = 0400};
    const char *path = scratch_from_text(ctx, spec, args->code, err);
    if (!path)
        return NULL;
    struct value *words = value_list(ctx->arena);
    value_append(words, value_text(ctx->arena, args->lang));
    value_append(words, value_text(ctx->arena, path));
    for (size_t i = 0; args->args && i < args->args->list.len; i++)
        value_append(words, args->args->list.items[i]);
    struct command_options options = args->options;
    options.live = ctx->top_level ? live : NULL;
    struct command_result result;
    if (command_run(ctx, words, &options, &result, err) < 0)
        return NULL;
    return conclude(ctx, &args->options, &result);
}

static struct value *cmd_exec_code_all(struct function_context *ctx, const void *args,
                                       struct error *err) {
    return run_code(ctx, args, live_add, err);
}

static struct value *cmd_exec_code(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return value_get(run_code(ctx, args, live_add_stdout, err), "stdout");
}

const struct function_def cmd_script_functions[] = {
    {"cmd.script", cmd_script, run_script_spec,
     .doc = "Fetch a script, run it, and return its pid, retcode, stdout and stderr."},
    {"cmd.script_retcode", cmd_script_retcode, run_script_spec,
     .doc = "Fetch a script, run it, and return its exit code."},
    {"cmd.exec_code", cmd_exec_code, code_spec,
     .doc = "Give code to an interpreter, and return its standard output."},
    {"cmd.exec_code_all", cmd_exec_code_all, code_spec,
     .doc = "Give code to an interpreter, and return its pid, retcode, stdout and stderr."},
    {0},
};

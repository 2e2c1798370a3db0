/* cmd: running commands. */
#include "agent/command.h"
#include "base/process.h"

struct run_args {
    struct value *cmd;
    struct command_options options;
    bool raise_err;
};

static const struct arg_spec run_spec[] = {
    ARG(struct run_args, cmd, ARG_ANY, "The command line, or a list of words.", .required = true),
    ARG_INCLUDE(struct run_args, options, command_options_spec),
    ARG(struct run_args, raise_err, ARG_BOOL, "Make a failed command an error.",
        .keyword_only = true),
    {0},
};

enum run_flag {
    MERGE_OUTPUT = 1,
    ALWAYS_SHELL = 2,
    BACKGROUND = 4,
};

static int run(struct function_context *ctx, const struct run_args *a, unsigned flags,
               live_sink *live, struct command_result *result, struct error *err) {
    struct command_options options = a->options;
    /* As in Salt, a template must ask for a shell, so that data in a command stays data. */
    options.python_shell = ctx->top_level || flags & ALWAYS_SHELL;
    options.redirect_stderr = options.redirect_stderr || flags & MERGE_OUTPUT;
    options.live = ctx->top_level ? live : NULL;
    options.bg = options.bg || flags & BACKGROUND;
    if (command_run(ctx, a->cmd, &options, result, err) < 0)
        return -1;
    ctx->retcode = options.ignore_retcode ? 0 : result->retcode;
    if (ctx->retcode && a->raise_err)
        return error_set(err, "the command failed with code %d: %s", result->retcode,
                         result->out->str.data);
    return 0;
}

static struct value *cmd_run(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    return run(ctx, args, MERGE_OUTPUT, live_add, &result, err) < 0 ? NULL : result.out;
}

static struct value *cmd_shell(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    return run(ctx, args, MERGE_OUTPUT | ALWAYS_SHELL, live_add, &result, err) < 0 ? NULL
                                                                                   : result.out;
}

static struct value *cmd_stdout(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    return run(ctx, args, 0, live_add_stdout, &result, err) < 0 ? NULL : result.out;
}

static struct value *cmd_stderr(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    return run(ctx, args, 0, live_add_stderr, &result, err) < 0 ? NULL : result.err;
}

static struct value *cmd_all(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    return run(ctx, args, 0, live_add, &result, err) < 0
               ? NULL
               : command_result_value(ctx->arena, &result);
}

static struct value *cmd_retcode(struct function_context *ctx, const void *args,
                                 struct error *err) {
    struct run_args quiet = *(const struct run_args *)args;
    quiet.options.hide_output = true;
    struct command_result result;
    if (run(ctx, &quiet, MERGE_OUTPUT, NULL, &result, err) < 0)
        return NULL;
    return value_int(ctx->arena, result.retcode);
}

static struct value *cmd_bg(struct function_context *ctx, const void *args, struct error *err) {
    struct command_result result;
    if (run(ctx, args, BACKGROUND, NULL, &result, err) < 0)
        return NULL;
    struct value *started = value_map(ctx->arena);
    value_set_int(started, "pid", result.pid);
    return started;
}

struct which_args {
    struct arg_texts cmds;
};

static const struct arg_spec which_spec[] = {
    ARG_AS("cmd", struct which_args, cmds, ARG_TEXTS, "The program's name.", .required = true),
    {0},
};

static const struct arg_spec which_bin_spec[] = {
    ARG(struct which_args, cmds, ARG_TEXTS, "The names to try, in order.", .required = true),
    {0},
};

static struct value *cmd_which(struct function_context *ctx, const void *args,
                               UNUSED struct error *err) {
    const struct which_args *a = args;
    for (size_t i = 0; i < a->cmds.len; i++) {
        CLEANUP(freep) char *path = process_which_new(a->cmds.items[i], NULL);
        if (!path) /* An agent's own PATH often lacks the sbin folders. */
            path = process_which_new(a->cmds.items[i], PROCESS_DEFAULT_PATH);
        if (path)
            return value_text(ctx->arena, path);
    }
    return value_null(ctx->arena);
}

static struct value *cmd_has_exec(struct function_context *ctx, const void *args,
                                  struct error *err) {
    return value_bool(ctx->arena, cmd_which(ctx, args, err)->type == VALUE_STR);
}

const struct function_def cmd_functions[] = {
    {"cmd.run", cmd_run, run_spec,
     .doc = "Run a command and return its standard output and error together. A job uses a shell "
            "by default; a call from a template or a state does not."},
    {"cmd.shell", cmd_shell, run_spec,
     .doc = "Like cmd.run, but with a shell by default anywhere."},
    {"cmd.run_stdout", cmd_stdout, run_spec,
     .doc = "Run a command and return its standard output."},
    {"cmd.run_stderr", cmd_stderr, run_spec, .doc = "Run a command and return its standard error."},
    {"cmd.run_all", cmd_all, run_spec,
     .doc = "Run a command and return its pid, retcode, stdout and stderr."},
    {"cmd.retcode", cmd_retcode, run_spec, .doc = "Run a command and return its exit code."},
    {"cmd.run_bg", cmd_bg, run_spec,
     .doc = "Start a command in the background and return its pid."},
    {"cmd.which", cmd_which, which_spec, .doc = "Return the path of a program, or None."},
    {"cmd.which_bin", cmd_which, which_bin_spec,
     .doc = "Return the path of the first of these programs that exists, or None."},
    {"cmd.has_exec", cmd_has_exec, which_spec, .doc = "Return whether a program exists."},
    {0},
};

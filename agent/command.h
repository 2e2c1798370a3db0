/* Runs a user's command line with Salt's options: for cmd.*, the cmd states, `unless` and `onlyif`.
 * Neither a command nor its output is ever logged. */
#pragma once
#include "agent/function.h"
#include "agent/live.h"

/* A zeroed one runs the command without a shell, in the user's home, with its output as it comes.
 * command_options_spec binds it with Salt's defaults instead; see there for each field. */
struct command_options {
    const char *cwd, *runas, *group, *shell, *prepend_path, *output_encoding, *template, *saltenv;
    struct str input; /* `stdin`. */
    struct value *env, *success_retcodes;
    struct arg_texts success_stdout, success_stderr;
    double timeout;
    int umask; /* Ignored unless positive. */
    bool python_shell, clean_env, rstrip, reset_system_locale, stdin_raw_newlines;
    bool redirect_stderr, hide_output, ignore_retcode, bg;
    live_sink *live;                  /* For the output that the job's result will show, or NULL. */
    struct value *python_shell_given; /* If bound, and not None, it overrides `python_shell`. */
};

/* For ARG_INCLUDE. The caller sets `python_shell` to its own default afterwards. */
extern const struct arg_spec command_options_spec[];

struct command_result {
    int pid;
    /* 0 for any of the success_* outcomes, 1 after a timeout or if output was cut, and minus the
     * number of a signal that ended the command. */
    int retcode;
    bool timed_out;
    struct value *out, *err; /* Strings. */
};

/* `command` is a line, or a list of words that no shell reinterprets. Fails only if it could not be
 * started. Leaves ctx->retcode alone, and so `ignore_retcode` to the caller. */
int command_run(struct function_context *ctx, const struct value *command,
                const struct command_options *options, struct command_result *result,
                struct error *err);
/* {pid, retcode, stdout, stderr}, as cmd.run_all returns it and states report it. */
struct value *command_result_value(struct arena *arena, const struct command_result *result);

/* Splits a line into a list of words by a shell's quoting rules, expanding nothing. */
struct value *command_split(struct arena *arena, struct str line, struct error *err);

/* command, shell, raw and script. */
#include "agent/fs/lines.h"
#include "agent/fs/tree.h"
#include "agent/playbook/support.h"
#include "agent/system/scratch.h"
#include "base/clock.h"

#include <errno.h>
#include <glob.h>
#include <time.h>
#include <unistd.h>

#define MICROSECONDS 1000000

struct command_args {
    const char *_raw_params, *chdir, *executable, *creates, *removes;
    struct arg_texts argv;
    struct str input, content;
    bool stdin_add_newline, strip_empty_ends, expand_argument_vars;
};

#define ROW(...) ARG(struct command_args, __VA_ARGS__)
#define COMMON                                                                                     \
    ROW(_raw_params, ARG_TEXT, "The command line.", .alias = "cmd"),                               \
        ROW(chdir, ARG_TEXT, "The folder to run in."),                                             \
        ROW(executable, ARG_TEXT, "The shell, or a script's interpreter."),                        \
        ROW(creates, ARG_TEXT, "Run only if nothing matches this glob."),                          \
        ROW(removes, ARG_TEXT, "Run only if something does.")
static const struct arg_spec command_spec[] = {
    COMMON,
    ROW(argv, ARG_TEXTS, "The command as a list of words."),
    ARG_AS("stdin", struct command_args, input, ARG_STR, "Standard input."),
    ROW(stdin_add_newline, ARG_BOOL, "End that with a line break.", .fallback = "True"),
    ROW(strip_empty_ends, ARG_BOOL, "Drop the output's last line breaks.", .fallback = "True"),
    ROW(expand_argument_vars, ARG_BOOL, "Without a shell, fill in `~` and `$NAME`.",
        .fallback = "True"),
    ARG_IGNORE("warn"),
    {0},
};
static const struct arg_spec raw_spec[] = {COMMON, {0}};
static const struct arg_spec script_spec[] = {
    COMMON, ROW(content, ARG_STR, "The script.", .required = true), ARG_IGNORE("decrypt"), {0}};

static void add_output(struct value *result, const char *stream, struct str text, bool strip) {
    struct arena *arena = result->map.arena;
    while (strip && text.len &&
           (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
        text.len--;
    struct value *lines = value_list(arena);
    value_set_str(result, stream, text);
    for (struct str line; lines_next(&text, &line);)
        value_append(lines, value_str(arena, lines_chomp(line)));
    value_set(result, arena_printf(arena, "%s_lines", stream), lines);
}

static struct value *moment(struct arena *arena, int64_t wall_us) {
    char text[32];
    time_t seconds = wall_us / MICROSECONDS;
    strftime(text, sizeof text, "%F %T", localtime_r(&seconds, &(struct tm){0}));
    return value_printf(arena, "%s.%06d", text, (int)(wall_us % MICROSECONDS));
}

static void add_times(struct value *result, int64_t start_us, int64_t taken_us) {
    struct arena *arena = result->map.arena;
    int seconds = (int)(taken_us / MICROSECONDS);
    value_set(result, "start", moment(arena, start_us));
    value_set(result, "end", moment(arena, start_us + taken_us));
    value_set(result, "delta",
              value_printf(arena, "%d:%02d:%02d.%06d", seconds / 3600, seconds / 60 % 60,
                           seconds % 60, (int)(taken_us % MICROSECONDS)));
}

static bool is_found(const struct task_context *task, const char *folder, const char *pattern) {
    const char *path = tree_join(task->ctx->arena, folder, task_path(task, pattern));
    glob_t matches;
    bool found = glob(path, GLOB_NOSORT | GLOB_NOESCAPE, NULL, &matches) == 0;
    globfree(&matches);
    return found || tree_exists(path);
}

/* Whether a guard or --check keeps the command from running. */
static bool is_held_back(const struct task_context *task, const struct command_args *args,
                         const char *folder, struct value *result) {
    const char *creates = texts_unless_empty(args->creates);
    const char *removes = texts_unless_empty(args->removes);
    bool done = creates && is_found(task, folder, creates);
    if (done || (removes && !is_found(task, folder, removes))) {
        const char *text =
            arena_printf(task->ctx->arena, "skipped, since %s %s", done ? creates : removes,
                         done ? "exists" : "does not exist");
        add_output(result, "stdout", str_of(text), false);
        value_set_text(result, "msg", text);
        return true;
    }
    if (task->check) {
        value_set_bool(result, creates || removes ? "changed" : "skipped", true);
        value_set_text(result, "msg", "Under --check, the command is not run");
    }
    return task->check;
}

static struct value *execute(const struct task_context *task, const struct command_args *args,
                             const struct value *words, struct value *shown, struct error *err) {
    struct arena *arena = task->ctx->arena;
    struct value *result = task_result(task);
    value_set(result, "cmd", shown);
    value_set_int(result, "rc", 0);
    value_set_text(result, "msg", "");
    add_output(result, "stdout", STR(""), false);
    add_output(result, "stderr", STR(""), false);
    const char *here = access(".", X_OK) == 0 ? tree_resolve(arena, ".") : "/";
    struct command_options options = {
        .cwd = tree_join(arena, *here == '/' ? here : "/", task_path(task, args->chdir) ?: ""),
        .input = args->input,
        .stdin_raw_newlines = true};
    if (args->input.len && args->stdin_add_newline)
        options.input = str_of(arena_printf(arena, "%s\n", args->input.data));
    if (is_held_back(task, args, options.cwd, result))
        return result;
    struct command_result ended;
    int64_t start_us = clock_wall_us(), before_us = clock_monotonic_us();
    if (command_run(task->ctx, words, &options, &ended, err) < 0) {
        value_set_int(result, "rc", err->code ?: EINVAL);
        return task_failed(result, "%s", err->text);
    }
    add_times(result, start_us, clock_monotonic_us() - before_us);
    add_output(result, "stdout", ended.out->str, args->strip_empty_ends);
    add_output(result, "stderr", ended.err->str, args->strip_empty_ends);
    value_set_int(result, "rc", ended.retcode);
    task_changed(result);
    return ended.retcode ? task_failed(result, "non-zero return code") : result;
}

static struct value *run_command(const struct task_context *task, const void *raw,
                                 struct error *err) {
    const struct command_args *args = raw;
    struct arena *arena = task->ctx->arena;
    struct value *given = command_split(arena, str_of(args->_raw_params ?: ""), err);
    if (!given)
        return NULL;
    if (!given->list.len == !args->argv.len)
        return task_refuse(err, "either a command line or argv is needed");
    for (size_t i = 0; i < args->argv.len; i++)
        value_append(given, value_text(arena, args->argv.items[i]));
    struct value *words = value_copy(arena, given);
    for (size_t i = 0; args->expand_argument_vars && i < words->list.len; i++)
        words->list.items[i] = value_text(arena, task_path(task, texts_at(words, i)));
    return execute(task, args, words, given, err);
}

static struct value *run_shell(const struct task_context *task, const void *raw,
                               struct error *err) {
    const struct command_args *args = raw;
    if (!texts_unless_empty(args->_raw_params))
        return task_refuse(err, "a command line is needed");
    const char *shell = texts_unless_empty(args->executable) ?: "/bin/sh";
    return execute(task, args, program_new(task->ctx, shell, "-c", args->_raw_params, NULL)->words,
                   value_text(task->ctx->arena, args->_raw_params), err);
}

static struct value *run_script(const struct task_context *task, const void *raw,
                                struct error *err) {
    const struct command_args *args = raw;
    const char *path =
        scratch_from_text(task->ctx, (struct scratch_spec){.mode = 0700}, args->content, err);
    if (!path)
        return NULL;
    const char *line = arena_printf(task->ctx->arena, "%s \"$0\" %s", args->executable ?: "",
                                    args->_raw_params ?: "");
    return execute(task, args, program_new(task->ctx, "/bin/sh", "-c", line, path, NULL)->words,
                   value_text(task->ctx->arena, args->_raw_params ?: ""), err);
}

const struct task_module command_tasks[] = {
    {"command", run_command, command_spec, .free_form = true},
    {"raw", run_shell, raw_spec, .free_form = true, .cannot_check = true},
    {"script", run_script, script_spec, .free_form = true},
    {"shell", run_shell, command_spec, .free_form = true},
    {0},
};

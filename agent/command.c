#include "agent/command.h"

#include "agent/command_env.h"
#include "agent/content.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <strings.h>

#define MAX_TIMEOUT_SECONDS 1e12

#define OPTION(field, kind, ...)                                                                   \
    ARG_ROW(#field, struct command_options, field, kind, kind##_FIELD, __VA_ARGS__)
#define KEYWORD(field, kind, ...)                                                                  \
    ARG_ROW(#field, struct command_options, field, kind, kind##_FIELD, __VA_ARGS__,                \
            .keyword_only = true)

const struct arg_spec command_options_spec[] = {
    OPTION(cwd, ARG_TEXT, "The folder to run in. By default the user's home."),
    ARG_AS("stdin", struct command_options, input, ARG_STR,
           "Standard input, in which \\n stands for a line break."),
    OPTION(runas, ARG_TEXT, "The user to run as, with their groups and login environment."),
    OPTION(group, ARG_TEXT, "The primary group to run with."),
    OPTION(shell, ARG_TEXT, "The shell to use. By default $SHELL, or else /bin/sh."),
    ARG_AS("python_shell", struct command_options, python_shell_given, ARG_ANY,
           "Whether a shell interprets the command. Otherwise it is split into words."),
    OPTION(env, ARG_MAP, "Environment variables to add."),
    OPTION(clean_env, ARG_BOOL, "Leave out the agent's own environment."),
    KEYWORD(prepend_path, ARG_TEXT, "Folders to put at the front of PATH."),
    KEYWORD(umask, ARG_MODE, "The umask, in octal. 0 leaves it as it is."),
    KEYWORD(timeout, ARG_FLOAT, "Seconds after which the command and its children are killed."),
    KEYWORD(bg, ARG_BOOL, "Start the command and return, discarding its output."),
    KEYWORD(rstrip, ARG_BOOL, "Drop white space from the end of the output.", .fallback = "True"),
    KEYWORD(redirect_stderr, ARG_BOOL, "Send standard error to standard output."),
    KEYWORD(hide_output, ARG_BOOL, "Return no output."),
    KEYWORD(output_encoding, ARG_TEXT, "The encoding to convert the output from."),
    KEYWORD(stdin_raw_newlines, ARG_BOOL, "Leave \\n in stdin as it is."),
    KEYWORD(reset_system_locale, ARG_BOOL, "Run in the C locale.", .fallback = "True"),
    KEYWORD(ignore_retcode, ARG_BOOL, "Succeed whatever the exit code."),
    KEYWORD(success_retcodes, ARG_LIST, "Exit codes that count as 0."),
    KEYWORD(success_stdout, ARG_TEXTS, "Succeed if standard output holds any of these."),
    KEYWORD(success_stderr, ARG_TEXTS, "Succeed if standard error holds any of these."),
    KEYWORD(template, ARG_TEXT, "With jinja, the command and cwd are rendered first."),
    KEYWORD(saltenv, ARG_TEXT, "The environment that such a template imports from."),
    ARG_IGNORE("output_loglevel"),
    ARG_IGNORE("log_callback"),
    ARG_IGNORE("use_vt"),
    ARG_IGNORE("password"),
    ARG_IGNORE("encoded_cmd"),
    ARG_IGNORE("windows_codepage"),
    {0},
};

/* Moves one word from `*rest`, which starts with no space, into `word`. */
static int take_word(struct str *rest, struct buf *word, struct error *err) {
    char quote = 0;
    size_t i = 0;
    for (; i < rest->len && (quote || !isspace((unsigned char)rest->data[i])); i++) {
        char c = rest->data[i], next = i + 1 < rest->len ? rest->data[i + 1] : '\0';
        if (c == '\\' && next && (!quote || (quote == '"' && strchr("\"\\", next))))
            buf_add_char(word, rest->data[++i]);
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = quote ? '\0' : c;
        else
            buf_add_char(word, c);
    }
    *rest = str_slice(*rest, i, rest->len);
    return quote ? error_set(err, "the command has a %c that is never closed", quote) : 0;
}

struct value *command_split(struct arena *arena, struct str line, struct error *err) {
    struct value *words = value_list(arena);
    CLEANUP(buf_free) struct buf word = {0};
    while (line.len) {
        if (isspace((unsigned char)line.data[0])) {
            line = str_slice(line, 1, line.len);
            continue;
        }
        word.len = 0;
        if (take_word(&line, &word, err) < 0)
            return NULL;
        value_append(words, value_str(arena, buf_str(&word)));
    }
    return words;
}

static const struct value *find_words(struct arena *arena, const struct value *command,
                                      const struct command_options *options, struct error *err) {
    if (command->type == VALUE_LIST)
        return command;
    if (command->type == VALUE_NULL || command->type > VALUE_STR) {
        error_set(err, "a command is text or a list, not %s", value_type_name(command));
        return NULL;
    }
    /* The programs `true` and `false` arrive as booleans. */
    struct str line = command->type == VALUE_BOOL ? str_of(command->boolean ? "true" : "false")
                                                  : args_as_str(arena, command);
    const struct value *given = options->python_shell_given;
    if (!(given && given->type != VALUE_NULL ? args_as_bool(given) : options->python_shell))
        return command_split(arena, line, err);
    struct value *words = value_list(arena);
    value_append(words, value_text(arena, command_shell(options)));
    value_append(words, value_text(arena, "-c"));
    value_append(words, value_str(arena, line));
    return words;
}

static int set_argv(struct arena *arena, const struct value *words, struct process_spec *spec,
                    struct error *err) {
    if (!words->list.len)
        return error_set(err, "the command is empty");
    const char **argv = arena_array(arena, words->list.len + 1, sizeof *argv);
    for (size_t i = 0; i < words->list.len; i++) {
        struct str word = args_as_str(arena, words->list.items[i]);
        if (strlen(word.data) != word.len)
            return error_set(err, "the command holds a NUL byte");
        argv[i] = word.data;
    }
    spec->argv = argv;
    return 0;
}

static struct str with_line_breaks(struct arena *arena, struct str text) {
    char *changed = arena_alloc(arena, text.len + 1);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        bool escape = str_starts_with(str_slice(text, i, text.len), STR("\\n"));
        changed[len++] = escape ? '\n' : text.data[i];
        i += escape;
    }
    return str_bytes(changed, len);
}

/* 1 if `code` is among the listed ones, where an item may be "1,2"; else 0. */
static int is_success_code(struct arena *arena, const struct value *list, int code,
                           struct error *err) {
    int found = 0;
    for (size_t i = 0; list && i < list->list.len; i++) {
        struct str rest = args_as_str(arena, list->list.items[i]), item;
        for (int64_t listed; str_next_field(&rest, ',', &item); found |= listed == code)
            if (!str_to_int(str_trim(item), &listed))
                return error_set(err, "success_retcodes must be whole numbers");
    }
    return found;
}

static bool holds_any(const struct buf *output, struct arg_texts texts) {
    for (size_t i = 0; i < texts.len; i++)
        if (str_find(buf_str(output), str_of(texts.items[i])) >= 0)
            return true;
    return false;
}

static void close_converter(void *converter) {
    iconv_close(converter);
}

static int open_converter(struct arena *arena, const char *encoding, iconv_t *converter,
                          struct error *err) {
    /* Python's usual spelling, which iconv lacks. */
    *converter = iconv_open("UTF-8", strcasecmp(encoding, "latin-1") ? encoding : "latin1");
    if ((intptr_t)*converter == -1)
        return error_set(err, "there is no encoding '%s'", encoding);
    arena_defer(arena, close_converter, *converter);
    return 0;
}

/* Bytes that are not valid in the encoding are kept. */
static void convert(iconv_t converter, struct buf *text) {
    struct buf converted = {0};
    char *in = text->data;
    for (size_t in_left = text->len; in_left;) {
        char *out = buf_reserve(&converted, 4096);
        size_t out_left = 4096;
        bool invalid =
            iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && errno != E2BIG;
        converted.len += 4096 - out_left;
        if (invalid) {
            buf_add_char(&converted, *in++);
            in_left--;
        }
    }
    buf_free(text);
    *text = converted;
}

static void tidy(struct buf *output, const struct command_options *options, iconv_t converter) {
    if (converter)
        convert(converter, output);
    while (options->rstrip && output->len && isspace((unsigned char)output->data[output->len - 1]))
        output->len--;
}

static void add_note(struct buf *output, const char *note) {
    buf_printf(output, "%s%s", output->len ? "\n" : "", note);
}

static void conclude(struct function_context *ctx, const struct command_options *options,
                     struct process_result *process, struct command_result *result) {
    struct error unused;
    bool accepted =
        is_success_code(ctx->arena, options->success_retcodes, process->status, &unused) ||
        holds_any(&process->out, options->success_stdout) ||
        holds_any(&process->err, options->success_stderr);
    *result = (struct command_result){process->pid, .retcode = accepted ? 0 : process->status,
                                      .timed_out = process->timed_out};
    if (options->hide_output)
        process->out.len = process->err.len = 0;
    if (process->truncated && !options->hide_output) {
        add_note(&process->out, "[cut: the output is over result_max_bytes]");
        result->retcode = result->retcode ? result->retcode : 1;
    }
    if (process->timed_out) {
        add_note(&process->out,
                 arena_printf(ctx->arena, "Timed out after %g seconds", options->timeout));
        result->retcode = 1;
    }
    result->out = value_str(ctx->arena, buf_str(&process->out));
    result->err = value_str(ctx->arena, buf_str(&process->err));
}

static int run_rendered(struct function_context *ctx, const struct value *command,
                        const struct command_options *options, struct command_result *result,
                        struct error *err) {
    /* A state run may start thousands of commands, each with a copy of the environment. */
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    if (options->timeout < 0)
        return error_set(err, "timeout cannot be negative");
    struct process_spec spec = {
        .set_umask = options->umask > 0,
        .umask = (mode_t)options->umask,
        .input = options->stdin_raw_newlines ? options->input
                                             : with_line_breaks(scratch, options->input),
        .merge_output = options->redirect_stderr,
        .background = options->bg,
        .tap = options->hide_output ? NULL : options->live,
        .max_bytes = (size_t)ctx->conf->result_max_bytes,
        .timeout_ms = (int64_t)ceil(1000 * fmin(options->timeout, MAX_TIMEOUT_SECONDS)),
    };
    iconv_t converter = NULL;
    const struct value *words = find_words(scratch, command, options, err);
    CLEANUP(process_result_free) struct process_result process = {0};
    if (!words || set_argv(scratch, words, &spec, err) < 0 ||
        is_success_code(scratch, options->success_retcodes, 0, err) < 0 ||
        (options->output_encoding &&
         open_converter(scratch, options->output_encoding, &converter, err) < 0) ||
        command_env_prepare(scratch, options, &spec, err) < 0 ||
        process_run(&spec, &process, err) < 0)
        return -1;
    tidy(&process.out, options, converter);
    tidy(&process.err, options, converter);
    conclude(ctx, options, &process, result);
    return 0;
}

static int render_in_place(struct function_context *ctx, const struct command_options *options,
                           struct str *text, struct error *err) {
    struct render_input input = {.env = options->saltenv, .path = "<command>", .text = *text};
    return content_render(ctx, options->template, &input, text, err);
}

int command_run(struct function_context *ctx, const struct value *command,
                const struct command_options *options, struct command_result *result,
                struct error *err) {
    struct command_options final = *options;
    final.runas = options->runas ? options->runas : content_scope(ctx)->runas;
    if (!options->template)
        return run_rendered(ctx, command, &final, result, err);
    struct value *rendered = value_copy(ctx->arena, command);
    bool is_list = rendered->type == VALUE_LIST;
    for (size_t i = 0; i < (is_list ? rendered->list.len : 1); i++) {
        struct value *word = is_list ? rendered->list.items[i] : rendered;
        if (word->type == VALUE_STR && render_in_place(ctx, options, &word->str, err) < 0)
            return -1;
    }
    struct str cwd = str_of(options->cwd ? options->cwd : "");
    if (render_in_place(ctx, options, &cwd, err) < 0)
        return -1;
    final.cwd = options->cwd ? cwd.data : NULL;
    return run_rendered(ctx, rendered, &final, result, err);
}

struct value *command_result_value(struct arena *arena, const struct command_result *result) {
    struct value *map = value_map(arena);
    value_set_int(map, "pid", result->pid);
    value_set_int(map, "retcode", result->retcode);
    value_set(map, "stdout", result->out);
    value_set(map, "stderr", result->err);
    return map;
}

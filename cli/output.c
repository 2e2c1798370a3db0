#include "cli/output.h"

#include "base/file.h"
#include "base/log.h"
#include "base/repr.h"
#include "base/utf8.h"
#include "cli/outputters.h"
#include "ops/runner.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = 256 * 1024,
    MAX_INDENT = 64,
};

const struct outputter outputters[] = {
    {"nested", format_nested}, {"json", format_json},
    {"yaml", format_yaml},     {"txt", format_txt},
    {"text", format_txt},      {"raw", format_raw},
    {"pprint", format_pprint}, {"newline_values_only", format_values},
    {"quiet", format_quiet},   {"key", format_key},
    {"doc", format_doc},       {"highstate", format_highstate},
    {"fold", format_fold},     {0},
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct output_options, __VA_ARGS__)
const struct option_spec output_option_specs[] = {
    ROW(0, "out", OPTION_TEXT, format, "FORM",
        "Print in this form, such as nested, json, yaml, txt, fold or quiet.", .alias = "output"),
    ROW(0, "out-indent", OPTION_INT, indent, "N",
        "Indent json, yaml and pprint by N. Below 0, json takes one line a result.",
        .alias = "output-indent"),
    ROW(0, "out-file", OPTION_TEXT, file, "FILE", "Write the results to FILE.",
        .alias = "output-file"),
    ROW(0, "out-file-append", OPTION_FLAG, append, NULL, "Keep what that file already holds.",
        .alias = "output-file-append"),
    ROW(0, "no-color", OPTION_FLAG, no_color, NULL, "Use no colour, even at a terminal.",
        .alias = "no-colour"),
    ROW(0, "force-color", OPTION_FLAG, force_color, NULL, "Use colour, even in a pipe or a file.",
        .alias = "force-colour"),
    ROW(0, "state-output", OPTION_TEXT, state_output, "MODE",
        "Report states as full, terse, mixed, changes or filter. Add _id to show IDs for names.",
        .alias = "state_output"),
    ROW(0, "state-verbose", OPTION_TEXT, state_verbose, "BOOL",
        "False leaves out the states that neither changed nor failed.", .alias = "state_verbose"),
    {0},
};

const struct outputter *outputter_find(const char *name) {
    for (size_t i = 0; name && outputters[i].name; i++)
        if (strcmp(outputters[i].name, name) == 0)
            return &outputters[i];
    return NULL;
}

const struct outputter *outputter_for_function(const struct value *name) {
    return outputter_find(runner_outputter_of(name));
}

int output_check(const struct output_options *options, struct error *err) {
    if (options->indent.value > MAX_INDENT)
        return error_set(err, "--out-indent can be at most %d", MAX_INDENT);
    if (!options->format || outputter_find(options->format))
        return 0;
    CLEANUP(buf_free) struct buf names = {0};
    for (size_t i = 0; outputters[i].name; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", outputters[i].name);
    return error_set(err, "there is no outputter '%s'; there are %s", options->format,
                     buf_text(&names));
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that salt-call runs. */
static void on_broken_pipe(UNUSED int number) {
}

int output_open(struct output *out, const struct value *settings, struct error *err) {
    const struct output_options *options = &out->options;
    const char *format = options->format ?: value_get_text(settings, "output", NULL);
    out->settings = settings;
    out->chosen = outputter_find(format);
    if (format && !out->chosen)
        log_warning("the setting `output` names '%s', which is no outputter", format);
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (options->append ? O_APPEND : O_TRUNC);
    int fd = options->file ? open(options->file, flags, 0666) : STDOUT_FILENO;
    if (fd < 0)
        return error_errno(err, "opening %s", options->file);
    out->fd = fd;
    const struct value *wanted = value_get(settings, "color");
    out->color = options->force_color ||
                 (!options->no_color && (!wanted || value_truthy(wanted)) && isatty(fd));
    /* `salt ... | head` must still follow its job to the end, and exit with its verdict. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_broken_pipe}, NULL);
    return 0;
}

static void write_to_stderr(struct str text) {
    struct error ignored; /* There is nowhere left to report it. */
    file_write_all(STDERR_FILENO, text, &ignored);
}

void output_show_status(struct output *out, struct str line) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, "\r%.*s\033[K", STR_ARG(line));
    write_to_stderr(buf_str(&text));
    out->shows_status = true;
}

void output_clear_status(struct output *out) {
    if (out->shows_status)
        write_to_stderr(STR("\r\033[K"));
    out->shows_status = false;
}

void output_aside(struct output *out, struct str text) {
    output_flush(out);
    output_clear_status(out);
    write_to_stderr(text);
}

static void write_out(struct output *out, int fd, struct str text) {
    if (text.len)
        output_clear_status(out);
    if (!out->write_error.code)
        file_write_all(fd, text, &out->write_error);
}

void output_flush(struct output *out) {
    write_out(out, out->fd, buf_str(&out->text));
    out->text.len = 0;
}

void output_finish(struct output *out) {
    if (out->folding)
        format_fold_finish(out);
}

int output_close(struct output *out, struct error *err) {
    output_finish(out);
    output_flush(out);
    buf_free(&out->text);
    if (out->fd > STDERR_FILENO && close(out->fd) < 0)
        return error_errno(err, "writing %s", out->options.file);
    if (!out->write_error.code || out->write_error.code == EPIPE)
        return 0;
    return error_set(err, "writing the output: %s", strerror(out->write_error.code));
}

static void flush_if_large(struct output *out) {
    if (out->text.len >= FLUSH_BYTES)
        output_flush(out);
}

void output_print(struct output *out, const struct outputter *suggested, struct value *data,
                  bool failed) {
    struct buf *text = &out->text;
    size_t start = text->len;
    out->failed = failed;
    out->suggested = suggested;
    (out->chosen ?: suggested ?: outputters)->render(out, data);
    /* As in Salt, each result ends in exactly one line break, and an empty one prints nothing. */
    while (text->len > start && isspace((unsigned char)text->data[text->len - 1]))
        text->len--;
    if (text->len > start)
        buf_add_char(text, '\n');
    flush_if_large(out);
}

void output_say(struct output *out, const char *format, ...) {
    CLEANUP(buf_free) struct buf words = {0}, harmless = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&words, format, args);
    va_end(args);
    utf8_add_harmless(&harmless, buf_str(&words), "\n");
    if (out->fd == STDOUT_FILENO)
        buf_add(&out->text, buf_str(&harmless));
    else
        write_out(out, STDOUT_FILENO, buf_str(&harmless));
    flush_if_large(out);
}

size_t output_columns(const struct output *out) {
    struct winsize size = {.ws_col = 0};
    ioctl(out->fd, TIOCGWINSZ, &size);
    return size.ws_col > 80 ? size.ws_col : 80;
}

void output_color(struct output *out, enum color color) {
    static const char *const codes[] = {
        [COLOR_NONE] = "\033[0;0m",           [COLOR_RED] = "\033[0;31m",
        [COLOR_GREEN] = "\033[0;32m",         [COLOR_YELLOW] = "\033[0;33m",
        [COLOR_BLUE] = "\033[0;34m",          [COLOR_MAGENTA] = "\033[0;35m",
        [COLOR_CYAN] = "\033[0;36m",          [COLOR_LIGHT_RED] = "\033[0;1;31m",
        [COLOR_LIGHT_GREEN] = "\033[0;1;32m", [COLOR_LIGHT_YELLOW] = "\033[0;1;33m",
        [COLOR_LIGHT_BLUE] = "\033[0;1;34m",  [COLOR_LIGHT_MAGENTA] = "\033[0;1;35m",
    };
    if (out->color)
        buf_add_text(&out->text, codes[color]);
}

void output_add_text(struct output *out, struct str text) {
    utf8_add_harmless(&out->text, text, "\t");
}

void output_add_value(struct output *out, const struct value *value) {
    if (value->type == VALUE_STR)
        output_add_text(out, value->str);
    else
        repr_add(&out->text, value);
}

bool output_next_line(struct str *rest, struct str *line) {
    if (!rest->len)
        return false;
    size_t end = 0;
    while (end < rest->len && rest->data[end] != '\n' && rest->data[end] != '\r')
        end++;
    *line = str_slice(*rest, 0, end);
    if (end + 1 < rest->len && rest->data[end] == '\r' && rest->data[end + 1] == '\n')
        end++;
    *rest = str_slice(*rest, end < rest->len ? end + 1 : end, rest->len);
    return true;
}

static void sort_maps(struct value *value, bool spare_written, int depth) {
    if (depth > VALUE_MAX_DEPTH)
        return;
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        sort_maps(value->list.items[i], spare_written, depth + 1);
    if (value->type != VALUE_MAP || !value->map.len)
        return;
    if (!spare_written || !value->map.entries[0].key->line)
        value_sort_keys(value);
    for (size_t i = 0; i < value->map.len; i++)
        sort_maps(value->map.entries[i].value, spare_written, depth + 1);
}

void output_sort_maps(struct value *value, bool spare_written) {
    sort_maps(value, spare_written, 0);
}

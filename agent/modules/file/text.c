/* file.*: reading, searching, writing and editing text. */
#include "agent/command.h"
#include "agent/content.h"
#include "agent/edit/transforms.h"
#include "agent/fs/diff.h"
#include "agent/fs/lines.h"
#include "agent/fs/source.h"
#include "agent/fs/writer.h"
#include "agent/modules/file/path.h"
#include "base/file.h"
#include "base/merge.h"
#include "base/regex.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct text_args {
    const char *path;
    struct str pattern;
    struct value *words, *list, *flags, *bufsize;
    bool binary, ignore_if_missing, multiline;
};

#define ROW(...) ARG(struct text_args, __VA_ARGS__)
#define PATTERN_AS(name, doc)                                                                      \
    ARG_AS(name, struct text_args, pattern, ARG_STR, doc, .required = true)

static const struct arg_spec read_spec[] = {
    PATH_ROW(struct text_args),
    ROW(binary, ARG_BOOL, "Leave CRLF as it is."),
    {0},
};

static struct value *file_read_text(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct text_args *args = raw;
    CLEANUP(buf_free) struct buf bytes = {0};
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(PATH_OF(ctx, args), FILES_MAX_READ_BYTES, &bytes, err) < 0)
        return NULL;
    if (args->binary)
        return value_str(ctx->arena, buf_str(&bytes));
    lines_add_ending(&text, buf_str(&bytes), STR("\n"));
    return value_str(ctx->arena, buf_str(&text));
}

static const struct arg_spec lines_spec[] = {
    PATH_ROW(struct text_args),
    ARG_AS("lines", struct text_args, words, ARG_VARARGS, "The lines."),
    ARG_AS("args", struct text_args, list, ARG_LIST,
           "The lines as a list, for those that hold '='."),
    {0},
};

static const struct value *lines_in(const struct text_args *args) {
    return args->list ? args->list : args->words;
}

static void add_given_lines(struct buf *out, struct arena *arena, const struct text_args *args) {
    for (size_t i = 0; i < lines_in(args)->list.len; i++) {
        buf_add(out, args_as_str(arena, lines_in(args)->list.items[i]));
        buf_add_char(out, '\n');
    }
}

static struct value *report_lines(struct function_context *ctx, const char *verb,
                                  const struct text_args *args) {
    return value_printf(ctx->arena, "%s %zu lines to \"%s\"", verb, lines_in(args)->list.len,
                        PATH_OF(ctx, args));
}

static struct value *file_write(struct function_context *ctx, const void *raw, struct error *err) {
    const struct text_args *args = raw;
    CLEANUP(buf_free) struct buf text = {0};
    add_given_lines(&text, ctx->arena, args);
    return writer_put(PATH_OF(ctx, args), buf_str(&text), ATTRS_ANY, err) < 0
               ? NULL
               : report_lines(ctx, "Wrote", args);
}

/* One write to the file itself, so that a log that others are writing loses nothing. */
static struct value *file_append(struct function_context *ctx, const void *raw, struct error *err) {
    const struct text_args *args = raw;
    CLEANUP(closep) int fd = open(PATH_OF(ctx, args), O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        error_format_errno(err, "appending to %s", args->path);
        return NULL;
    }
    CLEANUP(buf_free) struct buf text = {0};
    struct stat status;
    char last;
    if (fstat(fd, &status) == 0 && status.st_size > 0 &&
        pread(fd, &last, 1, status.st_size - 1) == 1 && last != '\n')
        buf_add_char(&text, '\n');
    add_given_lines(&text, ctx->arena, args);
    if (file_write_all(fd, buf_str(&text), err) == 0)
        return report_lines(ctx, "Wrote", args);
    error_prefix(err, "appending to %s", args->path);
    return NULL;
}

static int put_first(struct arena *scratch, const void *args, struct str text, struct buf *out,
                     UNUSED struct error *err) {
    add_given_lines(out, scratch, args);
    buf_add(out, text);
    return 0;
}

static struct value *file_prepend(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct text_args *args = raw;
    struct edit edit = {PATH_OF(ctx, args), put_first, args, .create = &ATTRS_ANY,
                        .hide_changes = true};
    return edit_run(ctx->arena, &edit, err) ? report_lines(ctx, "Prepended", args) : NULL;
}

static const struct arg_spec search_spec[] = {
    PATH_ROW(struct text_args),
    PATTERN_AS("pattern", "A regular expression."),
    ROW(flags, ARG_ANY, "Flags of Python's re, by name or as a number. MULTILINE by default."),
    ROW(bufsize, ARG_ANY, "Has no effect: the file is searched as a whole."),
    ROW(ignore_if_missing, ARG_BOOL, "A missing file gives False."),
    ROW(multiline, ARG_BOOL, "Add MULTILINE to the flags."),
    {0},
};

static struct value *file_search(struct function_context *ctx, const void *raw, struct error *err) {
    const struct text_args *args = raw;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    CLEANUP(buf_free) struct buf text = {0};
    if (edit_read(PATH_OF(ctx, args), replace_wants_raw(args->pattern), &text, err) < 0)
        return err->code == ENOENT && args->ignore_if_missing ? value_bool(ctx->arena, false)
                                                              : NULL;
    int flags = replace_flags(args->flags, err);
    struct regex *regex =
        flags < 0 ? NULL
                  : regex_compile(scratch, args->pattern,
                                  (unsigned)flags | (args->multiline ? REGEX_MULTILINE : 0), err);
    int found = regex ? regex_find(regex, buf_str(&text), REGEX_SEARCH, err) : -1;
    return found < 0 ? NULL : value_bool(ctx->arena, found);
}

static const struct arg_spec contains_spec[] = {
    PATH_ROW(struct text_args), PATTERN_AS("text", "What to look for."), {0}};
static const struct arg_spec contains_regex_spec[] = {PATH_ROW(struct text_args),
                                                      PATTERN_AS("regex", "A regular expression."),
                                                      ARG_REFUSE("lchar"),
                                                      {0}};

static struct value *file_contains(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct text_args *args = raw;
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(PATH_OF(ctx, args), EDIT_MAX_BYTES, &text, err) < 0)
        return err->code == ENOENT || err->code == EISDIR ? value_bool(ctx->arena, false) : NULL;
    return value_bool(ctx->arena, str_find(buf_str(&text), str_trim(args->pattern)) >= 0);
}

static struct value *file_contains_regex(struct function_context *ctx, const void *raw,
                                         struct error *err) {
    struct text_args args = *(const struct text_args *)raw;
    args.ignore_if_missing = true;
    return file_search(ctx, &args, err);
}

static const struct arg_spec grep_spec[] = {
    ARG(struct text_args, path, ARG_TEXT, "A path, or a shell pattern.", .required = true),
    PATTERN_AS("pattern", "As grep takes it."),
    ARG_AS("opts", struct text_args, words, ARG_VARARGS, "Options of grep, one to an argument."),
    {0},
};

static struct value *file_grep(struct function_context *ctx, const void *raw, struct error *err) {
    const struct text_args *args = raw;
    struct arena *arena = ctx->arena;
    struct value *command = value_list(arena), *paths = path_glob(arena, PATH_OF(ctx, args));
    if (!paths->list.len)
        value_append(paths, value_text(arena, PATH_OF(ctx, args)));
    value_append(command, value_text(arena, "grep"));
    for (size_t i = 0; i < args->words->list.len; i++)
        value_append(command,
                     value_str(arena, str_trim(args_as_str(arena, args->words->list.items[i]))));
    value_append(command, value_text(arena, "--"));
    value_append(command, value_str(arena, args->pattern));
    for (size_t i = 0; i < paths->list.len; i++)
        value_append(command, paths->list.items[i]);
    struct command_result result;
    if (command_run(ctx, command, &(struct command_options){.rstrip = true}, &result, err) < 0)
        return NULL;
    ctx->retcode = result.retcode;
    return command_result_value(arena, &result);
}

struct edit_args {
    const char *path;
    bool dry_run, search_only;
    union {
        struct replace_args replace;
        struct line_args line;
        struct block_args block;
        struct comment_args comment;
    };
};

#define DRY_RUN_ROW ARG(struct edit_args, dry_run, ARG_BOOL, "Only report what would change.")

static const struct arg_spec file_replace_spec[] = {
    PATH_ROW(struct edit_args),
    ARG_INCLUDE(struct edit_args, replace, replace_spec),
    DRY_RUN_ROW,
    ARG(struct edit_args, search_only, ARG_BOOL, "Only say whether the pattern matches."),
    ARG_IGNORE("preserve_inode"),
    {0},
};

static const struct arg_spec file_line_spec[] = {
    PATH_ROW(struct edit_args), ARG_INCLUDE(struct edit_args, line, line_spec), {0}};
static const struct arg_spec file_block_spec[] = {
    PATH_ROW(struct edit_args), ARG_INCLUDE(struct edit_args, block, block_spec), DRY_RUN_ROW, {0}};
static const struct arg_spec file_comment_spec[] = {
    PATH_ROW(struct edit_args), ARG_INCLUDE(struct edit_args, comment, comment_spec), {0}};

static struct value *run_edit(struct function_context *ctx, struct edit edit, bool dry_run,
                              bool may_be_missing, struct error *err) {
    edit.dry_run = dry_run;
    struct value *diff = edit_run(ctx->arena, &edit, err);
    return !diff && may_be_missing && err->code == ENOENT ? value_bool(ctx->arena, false) : diff;
}

static struct value *false_if_empty(struct function_context *ctx, struct value *diff) {
    return diff && !value_truthy(diff) ? value_bool(ctx->arena, false) : diff;
}

static struct value *file_replace_text(struct function_context *ctx, const void *raw,
                                       struct error *err) {
    const struct edit_args *args = raw;
    const struct replace_args *replace = &args->replace;
    if (args->search_only)
        return file_search(ctx,
                           &(struct text_args){args->path, replace->pattern,
                                               .flags = replace->flags,
                                               .ignore_if_missing = replace->ignore_if_missing},
                           err);
    return run_edit(ctx, replace_edit(ctx->arena, PATH_OF(ctx, args), replace), args->dry_run,
                    replace->ignore_if_missing, err);
}

static struct value *file_line(struct function_context *ctx, const void *raw, struct error *err) {
    const struct edit_args *args = raw;
    struct edit edit = line_edit(ctx->arena, PATH_OF(ctx, args), &args->line);
    return false_if_empty(ctx,
                          run_edit(ctx, edit, content_scope(ctx)->test, args->line.quiet, err));
}

static struct value *file_blockreplace(struct function_context *ctx, const void *raw,
                                       struct error *err) {
    const struct edit_args *args = raw;
    struct block_args block = args->block;
    if (!block.append_newline) /* Salt's function differs in this from its state. */
        block.append_newline = value_bool(ctx->arena, false);
    return run_edit(ctx, block_edit(ctx->arena, PATH_OF(ctx, args), &block), args->dry_run, false,
                    err);
}

static struct value *file_comment(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct edit_args *args = raw;
    return false_if_empty(
        ctx, run_edit(ctx, comment_edit(ctx->arena, PATH_OF(ctx, args), &args->comment), false,
                      false, err));
}

static struct value *file_uncomment(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    struct edit_args args = *(const struct edit_args *)raw;
    args.comment.uncomment = true;
    return file_comment(ctx, &args, err);
}

struct diff_args {
    const char *file1, *file2, *saltenv;
    bool show_filenames, show_changes;
};

static const struct arg_spec diff_spec[] = {
    ARG(struct diff_args, file1, ARG_TEXT, "A path or a URL.", .required = true),
    ARG(struct diff_args, file2, ARG_TEXT, "Another.", .required = true),
    ARG(struct diff_args, saltenv, ARG_TEXT, "The environment of salt:// URLs."),
    ARG(struct diff_args, show_filenames, ARG_BOOL, "Name the files in the diff.",
        .fallback = "True"),
    ARG(struct diff_args, show_changes, ARG_BOOL, "Show how they differ.", .fallback = "True"),
    {0},
};

static struct value *file_get_diff(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct diff_args *args = raw;
    struct source_options options = {.saltenv = args->saltenv, .skip_verify = true};
    struct source first, second;
    struct str before, after;
    if (source_named(ctx, args->file1, &options, &first, err) < 0 ||
        source_text(ctx, &first, NULL, NULL, &before, err) < 0 ||
        source_named(ctx, args->file2, &options, &second, err) < 0 ||
        source_text(ctx, &second, NULL, NULL, &after, err) < 0)
        return NULL;
    if (str_equal(before, after))
        return value_text(ctx->arena, "");
    struct value *diff = diff_value(ctx->arena, before, after, args->show_changes);
    if (!args->show_filenames || !str_starts_with(diff->str, STR(DIFF_HEAD)))
        return diff;
    return value_printf(ctx->arena, "--- %s\n+++ %s\n%s", first.url, second.url,
                        diff->str.data + strlen(DIFF_HEAD));
}

struct template_args {
    struct str contents;
    const char *template, *saltenv;
    struct value *context, *defaults;
};

static const struct arg_spec template_spec[] = {
    ARG(struct template_args, contents, ARG_STR, "The template.", .required = true),
    ARG(struct template_args, template, ARG_TEXT, "The engine.", .fallback = "jinja"),
    ARG(struct template_args, context, ARG_MAP, "Its variables."),
    ARG(struct template_args, defaults, ARG_MAP, "Variables that `context` overrides."),
    ARG(struct template_args, saltenv, ARG_TEXT, "The environment of what it imports."),
    {0},
};

static struct value *apply_template(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct template_args *args = raw;
    struct value *variables =
        args->defaults ? value_copy(ctx->arena, args->defaults) : value_map(ctx->arena);
    if (args->context)
        merge_shallow(variables, args->context);
    struct render_input input = {
        .env = args->saltenv, .text = args->contents, .variables = variables};
    struct str text;
    return content_render(ctx, args->template, &input, &text, err) < 0
               ? NULL
               : value_str(ctx->arena, text);
}

const struct function_def file_text_functions[] = {
    {"file.append", file_append, lines_spec, .doc = "Add lines at the end of a file."},
    {"file.apply_template_on_contents", apply_template, template_spec,
     .doc = "Render a text as a template."},
    {"file.blockreplace", file_blockreplace, file_block_spec,
     .doc = "Replace the lines between two markers, and return the diff."},
    {"file.comment", file_comment, file_comment_spec,
     .doc = "Comment out the lines that match, and return the diff."},
    {"file.contains", file_contains, contains_spec, .doc = "Say whether a file holds a text."},
    {"file.contains_regex", file_contains_regex, contains_regex_spec,
     .doc = "Say whether a file exists and matches."},
    {"file.get_diff", file_get_diff, diff_spec, .doc = "Return the unified diff of two files."},
    {"file.grep", file_grep, grep_spec, .doc = "Run grep, and return its output and exit code."},
    {"file.line", file_line, file_line_spec,
     .doc = "Insert, replace or delete a line, and return the diff."},
    {"file.prepend", file_prepend, lines_spec, .doc = "Add lines at the start of a file."},
    {"file.read", file_read_text, read_spec, .doc = "Return the content of a file."},
    {"file.replace", file_replace_text, file_replace_spec,
     .doc = "Replace the matches of a regular expression, and return the diff."},
    {"file.search", file_search, search_spec,
     .doc = "Say whether a regular expression matches in a file."},
    {"file.uncomment", file_uncomment, file_comment_spec,
     .doc = "Take the comment mark from the lines that match, and return the diff."},
    {"file.write", file_write, lines_spec, .doc = "Replace the content of a file with lines."},
    {0},
};

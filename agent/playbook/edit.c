/* lineinfile, blockinfile and replace. They choose their lines otherwise than the transforms of
 * agent/edit do, and take a file's bytes as they are. A place in a text is a slice of it. */
#include "agent/fs/lines.h"
#include "agent/playbook/files.h"
#include "base/regex.h"

#include <assert.h>

struct edit_args {
    const char *path, *state, *regexp, *search_string, *insertafter, *insertbefore;
    const char *marker, *marker_begin, *marker_end, *after, *before;
    struct str text;
    bool backrefs, create, firstmatch;
    struct files_options options;
};

#define ROW(...) ARG(struct edit_args, __VA_ARGS__)
#define TEXT(name, ...) ARG_AS(name, struct edit_args, text, ARG_STR, __VA_ARGS__)
#define PATH ROW(path, ARG_TEXT, "The file.", .required = true, .alias = "dest destfile name")
#define OPTIONS ARG_INCLUDE(struct edit_args, options, files_options_spec)
#define PLACING                                                                                    \
    ROW(state, ARG_TEXT, "`present` or `absent`.", .fallback = "present"),                         \
        ROW(insertafter, ARG_TEXT, "A pattern for the line that new text follows, or `EOF`."),     \
        ROW(insertbefore, ARG_TEXT, "A pattern for the line that it precedes, or `BOF`."),         \
        ROW(create, ARG_BOOL, "Make the file if it is missing.")

static const struct arg_spec line_spec[] = {
    PATH,
    TEXT("line", "The line.", .alias = "value"),
    ROW(regexp, ARG_TEXT, "A pattern for the line to replace, or those to remove.",
        .alias = "regex"),
    ROW(search_string, ARG_TEXT, "Plain text, in place of that pattern."),
    ROW(backrefs, ARG_BOOL, "Fill in the pattern's groups, and add no line."),
    ROW(firstmatch, ARG_BOOL, "Take the first line that matches, not the last."),
    PLACING,
    OPTIONS,
    {0},
};
static const struct arg_spec block_spec[] = {
    PATH,
    TEXT("block", "The text between the markers.", .alias = "content"),
    ROW(marker, ARG_TEXT, "The lines around it.", .fallback = "# {mark} ANSIBLE MANAGED BLOCK"),
    ROW(marker_begin, ARG_TEXT, "`{mark}` in the first.", .fallback = "BEGIN"),
    ROW(marker_end, ARG_TEXT, "`{mark}` in the last.", .fallback = "END"),
    PLACING,
    OPTIONS,
    {0},
};
static const struct arg_spec replace_spec[] = {
    PATH,
    ROW(regexp, ARG_TEXT, "The pattern.", .required = true),
    TEXT("replace", "What takes the place of each match.", .fallback = ""),
    ROW(after, ARG_TEXT, "Only in the text after a match of this."),
    ROW(before, ARG_TEXT, "Only in the text before a match of this."),
    OPTIONS,
    {0},
};

struct job {
    struct arena *arena;
    const struct edit_args *args;
    struct str text;
    struct buf out;
    struct value *result;
};

static void job_free(struct job *job) {
    buf_free(&job->out);
}

/* Any of the three may be left out. */
struct matcher {
    struct regex *regex;
    const char *part;
    struct str whole;
};

static int compile(const struct job *job, const char *pattern, struct matcher *matcher,
                   struct error *err) {
    if (pattern && !(matcher->regex = regex_compile(job->arena, str_of(pattern), 0, err)))
        return -1;
    return 0;
}

static int matches(struct matcher matcher, struct str line, struct error *err) {
    if (matcher.regex)
        return regex_find(matcher.regex, line, REGEX_SEARCH, err);
    if (matcher.part)
        return str_find(line, str_of(matcher.part)) >= 0;
    return matcher.whole.data && str_equal(lines_chomp(line), matcher.whole);
}

/* Leaves `*found` alone if no line matches. */
static int find_line(const struct job *job, struct matcher matcher, struct str *found,
                     struct error *err) {
    for (struct str rest = job->text, line; lines_next(&rest, &line);) {
        int matched = matches(matcher, line, err);
        if (matched > 0)
            *found = line;
        if (matched < 0 || (matched && job->args->firstmatch))
            return matched;
    }
    return 0;
}

/* The empty place where new text goes. */
static int find_gap(const struct job *job, struct str *gap, struct error *err) {
    const char *before = texts_unless_empty(job->args->insertbefore);
    const char *anchor = before ?: texts_unless_empty(job->args->insertafter);
    *gap = str_bytes(job->text.data + (task_is(anchor, "BOF") ? 0 : job->text.len), 0);
    if (!anchor || task_is(anchor, "BOF") || task_is(anchor, "EOF"))
        return 0;
    struct matcher matcher = {0};
    struct str line = *gap;
    if (compile(job, anchor, &matcher, err) < 0 || find_line(job, matcher, &line, err) < 0)
        return -1;
    gap->data = line.data + (before ? 0 : line.len);
    return 0;
}

static void put_lines(struct job *job, struct str place, struct str lines, const char *message) {
    size_t at = (size_t)(place.data - job->text.data);
    buf_add(&job->out, str_slice(job->text, 0, at));
    if (lines.data) {
        lines_finish(&job->out);
        buf_add(&job->out, lines);
        if (!str_ends_with(lines, STR("\n")))
            buf_add_char(&job->out, '\n');
    }
    buf_add(&job->out, str_slice(job->text, at + place.len, job->text.len));
    value_set_text(job->result, "msg", message);
}

static int remove_lines(struct job *job, struct matcher matcher, struct error *err) {
    int found = 0;
    for (struct str rest = job->text, line; lines_next(&rest, &line);) {
        int matched = matches(matcher, line, err);
        if (matched < 0)
            return -1;
        buf_add(&job->out, matched ? STR("") : line);
        found += matched;
    }
    value_set_int(job->result, "found", found);
    value_set(job->result, "msg", value_printf(job->arena, "%d line(s) removed", found));
    return 0;
}

static int edit_line(struct job *job, struct error *err) {
    const struct edit_args *args = job->args;
    struct matcher matcher = {.part = args->search_string, .whole = args->text};
    if (compile(job, args->regexp, &matcher, err) < 0)
        return -1;
    if (task_is(args->state, "absent") && (args->regexp || matcher.part || args->text.data))
        return remove_lines(job, matcher, err);
    if (!args->text.data || (args->backrefs && !args->regexp))
        return error_set(err, "line is needed, and with backrefs regexp too");
    CLEANUP(buf_free) struct buf expanded = {0};
    struct str place = {0}, line = args->text;
    if (find_line(job, matcher, &place, err) < 0)
        return -1;
    if (place.data && args->backrefs) {
        if (matches(matcher, place, err) < 0 ||
            regex_expand(matcher.regex, line, &expanded, err) < 0)
            return -1;
        line = buf_str(&expanded);
    }
    if (!place.data)
        find_line(job, (struct matcher){.whole = line}, &place, err);
    if (!place.data && args->backrefs)
        buf_add(&job->out, job->text);
    else if (place.data || find_gap(job, &place, err) == 0)
        put_lines(job, place, line, place.len ? "line replaced" : "line added");
    else
        return -1;
    return 0;
}

static struct str marker_line(const struct job *job, const char *mark) {
    const char *marker = job->args->marker, *at = strstr(marker, "{mark}");
    return str_of(at ? arena_printf(job->arena, "%.*s%s%s", (int)(at - marker), marker, mark,
                                    at + strlen("{mark}"))
                     : marker);
}

static int edit_block(struct job *job, struct error *err) {
    const struct edit_args *args = job->args;
    struct str begin = marker_line(job, args->marker_begin), first = {0}, last = {0}, place;
    struct str end = marker_line(job, args->marker_end), block = {0};
    if (str_equal(begin, end))
        return error_set(err, "the two markers must differ, so marker needs {mark}");
    find_line(job, (struct matcher){.whole = begin}, &first, err);
    find_line(job, (struct matcher){.whole = end}, &last, err);
    if (first.data && last.data) {
        struct str upper = first.data < last.data ? first : last;
        struct str lower = first.data < last.data ? last : first;
        place = str_bytes(upper.data, (size_t)(lower.data - upper.data) + lower.len);
    } else if (find_gap(job, &place, err) < 0) {
        return -1;
    }
    if (args->text.len && task_is(args->state, "present"))
        block = str_of(arena_printf(job->arena, "%s\n%s%s%s", begin.data, args->text.data,
                                    str_ends_with(args->text, STR("\n")) ? "" : "\n", end.data));
    put_lines(job, place, block, block.data ? "Block inserted" : "Block removed");
    return 0;
}

/* The part of the text between `after` and `before`: 1, 0 or -1. */
static int find_section(const struct job *job, struct str *section, struct error *err) {
    const char *after = job->args->after ?: "", *before = job->args->before ?: "";
    *section = job->text;
    if (!*after && !*before)
        return 1;
    const char *pattern = arena_printf(job->arena, "%s(?P<section>.*%s)%s", after,
                                       *after && *before ? "?" : "", before);
    struct regex *regex = regex_compile(job->arena, str_of(pattern), REGEX_DOTALL, err);
    int found = regex ? regex_find(regex, job->text, REGEX_SEARCH, err) : -1;
    if (found > 0)
        *section = regex_group(regex, (size_t)regex_group_number(regex, STR("section")));
    return found > 0 ? section->data != NULL : found;
}

static int edit_matches(struct job *job, struct error *err) {
    assert(job->args->regexp);
    struct regex *regex =
        regex_compile(job->arena, str_of(job->args->regexp), REGEX_MULTILINE, err);
    struct str section;
    int found = regex ? find_section(job, &section, err) : -1;
    if (found <= 0) {
        buf_add(&job->out, job->text);
        return found;
    }
    size_t at = (size_t)(section.data - job->text.data);
    buf_add(&job->out, str_slice(job->text, 0, at));
    long long count = regex_replace(regex, section, job->args->text, 0, &job->out, err);
    buf_add(&job->out, str_slice(job->text, at + section.len, job->text.len));
    value_set(job->result, "msg", value_printf(job->arena, "%lld replacements made", count));
    return count < 0 ? -1 : 0;
}

static struct value *run(const struct task_context *task, const struct edit_args *args,
                         int (*edit)(struct job *, struct error *), struct error *err) {
    struct files_text file;
    int absent = task_choice("state", args->state ?: "present", "present absent", err);
    if (absent < 0 || files_load(task, args->path, &file, err) < 0)
        return NULL;
    if ((args->insertafter && args->insertbefore) || (args->regexp && args->search_string))
        return task_refuse(err, "insertafter excludes insertbefore, and regexp search_string");
    CLEANUP(job_free)
    struct job job = {task->ctx->arena, args, file.before, .result = task_result(task)};
    if (!file.exists && !absent && !args->create) {
        value_set_int(job.result, "rc", 257);
        return task_failed(job.result, "%s does not exist", file.path);
    }
    if (edit(&job, err) < 0)
        return NULL;
    if (str_equal(file.before, buf_str(&job.out)))
        value_set_text(job.result, "msg", "");
    if (!files_store(task, &file, buf_str(&job.out), &args->options, job.result, err))
        return NULL;
    if (edit == edit_line)
        value_set_text(job.result, "backup", value_get_text(job.result, "backup_file", ""));
    return job.result;
}

static struct value *run_line(const struct task_context *task, const void *args,
                              struct error *err) {
    return run(task, args, edit_line, err);
}

static struct value *run_block(const struct task_context *task, const void *args,
                               struct error *err) {
    return run(task, args, edit_block, err);
}

static struct value *run_replace(const struct task_context *task, const void *args,
                                 struct error *err) {
    return run(task, args, edit_matches, err);
}

const struct task_module edit_tasks[] = {
    {"blockinfile", run_block, .args = block_spec},
    {"lineinfile", run_line, .args = line_spec},
    {"replace", run_replace, .args = replace_spec},
    {0},
};

/* One line inserted, replaced or deleted. A line is a slice of the text, which gives its place. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"
#include "base/regex.h"

#include <strings.h>
#include <time.h>

#define ROW(...) ARG(struct line_args, __VA_ARGS__)

const struct arg_spec line_spec[] = {
    ROW(content, ARG_STR, "The line."),
    ROW(match, ARG_STR,
        "What the line to replace or delete holds, as text or a regular expression. By default the "
        "content."),
    ROW(mode, ARG_TEXT, "ensure, insert, replace or delete.", .required = true),
    ROW(location, ARG_TEXT, "Where to insert: start or end."),
    ROW(before, ARG_STR, "Finds, as match does, the one line that is to follow."),
    ROW(after, ARG_STR, "Finds the one line that is to come first."),
    ROW(show_changes, ARG_BOOL, "Report a diff.", .fallback = "True"),
    ROW(backup, ARG_BOOL, "Keep the old content, under the name with the date and time."),
    ROW(quiet, ARG_BOOL, "For the function, a missing file is no failure."),
    ROW(indent, ARG_BOOL, "Indent the line as its neighbour is.", .fallback = "True"),
    {0},
};

struct job {
    struct arena *scratch;
    const struct line_args *args;
    struct str text, content;
    struct buf *out;
    struct error *err;
};

struct matcher {
    struct str pattern;
    struct regex *regex; /* NULL if the pattern is only good as plain text. */
};

static struct matcher matcher_for(const struct job *job, struct str pattern) {
    return (struct matcher){pattern, regex_compile(job->scratch, pattern, REGEX_DOTALL, job->err)};
}

static int matches(const struct job *job, struct matcher matcher, struct str line) {
    if (!matcher.pattern.len)
        return 0;
    if (str_find(line, matcher.pattern) >= 0)
        return 1;
    return matcher.regex ? regex_find(matcher.regex, line, REGEX_SEARCH, job->err) : 0;
}

static size_t start_of(const struct job *job, struct str line) {
    return (size_t)(line.data - job->text.data);
}

static size_t end_of(const struct job *job, struct str line) {
    return start_of(job, line) + line.len;
}

/* The line that ends at `offset`: an empty one at the start of the text. */
static struct str line_before(const struct job *job, size_t offset) {
    const char *end = offset > 1 ? memrchr(job->text.data, '\n', offset - 1) : NULL;
    return str_slice(job->text, end ? (size_t)(end - job->text.data) + 1 : 0, offset);
}

static bool is_content(const struct job *job, struct str line) {
    return str_equal(str_trim(line), str_trim(job->content));
}

/* Whether the content, which may be several lines, starts or ends at `offset`. */
static bool content_touches(const struct job *job, size_t offset, bool ends_there) {
    size_t from = offset, to = offset;
    struct str rest = str_slice(job->text, offset, job->text.len), content = job->content, line;
    do {
        if (ends_there)
            from -= line_before(job, from).len;
        else if (lines_next(&rest, &line))
            to += line.len;
    } while (lines_next(&content, &line) && content.len);
    return from < to && is_content(job, str_slice(job->text, from, to));
}

/* Writes the text with the content, indented like `model`, in place of bytes `from` up to `to`. */
static int splice(const struct job *job, size_t from, size_t to, struct str model) {
    struct buf *out = job->out;
    struct str content = job->content;
    buf_add(out, str_slice(job->text, 0, from));
    lines_finish(out);
    if (job->args->indent && model.data) {
        for (size_t i = 0; i < model.len && (model.data[i] == ' ' || model.data[i] == '\t'); i++)
            buf_add_char(out, model.data[i]);
        content = str_trim(content);
    }
    buf_add(out, content);
    if (to < job->text.len || !job->text.len || str_ends_with(job->text, STR("\n")))
        buf_add_char(out, '\n');
    buf_add(out, str_slice(job->text, to, job->text.len));
    return 0;
}

static int leave_as_it_is(const struct job *job) {
    buf_add(job->out, job->text);
    return 0;
}

static int change_matches(const struct job *job, bool delete) {
    const struct line_args *args = job->args;
    bool anchored = args->before.data || args->after.data;
    struct matcher matcher = matcher_for(job, args->match.len ? args->match
                                              : anchored      ? STR("")
                                                              : job->content);
    for (struct str rest = job->text, line; lines_next(&rest, &line);) {
        int found = matches(job, matcher, line);
        if (found < 0)
            return -1;
        if (found && !delete) {
            job->out->len = 0;
            return splice(job, start_of(job, line), end_of(job, line), line);
        }
        if (!found)
            buf_add(job->out, line);
    }
    return 0;
}

/* Leaves `*anchor` zeroed if no line matches. The content itself, once added, does not count. */
static int find_anchor(const struct job *job, const char *name, struct str pattern,
                       struct str *anchor) {
    struct matcher matcher = matcher_for(job, pattern.data ? pattern : STR(""));
    size_t count = 0;
    *anchor = (struct str){0};
    for (struct str rest = job->text, line; lines_next(&rest, &line);) {
        int found = is_content(job, line) ? 0 : matches(job, matcher, line);
        if (found < 0)
            return -1;
        if (found && count++ == 0)
            *anchor = line;
    }
    if (count > 1)
        return error_set(job->err, "'%s' must match one line, but '%s' matches %zu", name,
                         pattern.data, count);
    return 0;
}

static int put_between(const struct job *job, struct str after, struct str before, bool ensure) {
    size_t from = end_of(job, after), to = start_of(job, before);
    if (from > to)
        return error_set(job->err, "the line that 'before' matches comes ahead of that of 'after'");
    struct str gap = str_slice(job->text, from, to), line;
    for (struct str rest = gap; lines_next(&rest, &line);)
        if (content_touches(job, start_of(job, line), false))
            return leave_as_it_is(job);
    if (!ensure)
        return splice(job, to, to, before);
    if (gap.len && line_before(job, to).len != gap.len)
        return error_set(job->err, "there is more than one line between 'after' and 'before'");
    return splice(job, from, to, after);
}

static int put_at(const struct job *job, size_t offset, bool content_ends_there, struct str model) {
    return content_touches(job, offset, content_ends_there) ? leave_as_it_is(job)
                                                            : splice(job, offset, offset, model);
}

static int put_by_anchors(const struct job *job, bool ensure) {
    const struct line_args *args = job->args;
    struct str after, before;
    if (!args->after.len && !args->before.len)
        return error_set(job->err, "the mode %s needs %s'before' or 'after'", args->mode,
                         ensure ? "" : "'location', ");
    if (find_anchor(job, "after", args->after, &after) < 0 ||
        find_anchor(job, "before", args->before, &before) < 0)
        return -1;
    if (after.data && before.data)
        return put_between(job, after, before, ensure);
    if (after.data)
        return put_at(job, end_of(job, after), false, after);
    if (!before.data)
        return error_set(job->err, "no line matches '%s'",
                         args->after.len ? args->after.data : args->before.data);
    size_t at = start_of(job, before);
    return put_at(job, at, true, ensure ? line_before(job, at) : before);
}

static int put_by_location(const struct job *job) {
    if (strcmp(job->args->location, "start") == 0)
        return put_at(job, 0, false, (struct str){0});
    if (strcmp(job->args->location, "end") == 0)
        return put_at(job, job->text.len, true, (struct str){0});
    return error_set(job->err, "the location must be start or end, not '%s'", job->args->location);
}

static int edit_line(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                     struct error *err) {
    const struct line_args *args = raw;
    struct job job = {
        scratch, args, text, args->content.data ? lines_chomp(args->content) : STR(""), out, err};
    if (strcasecmp(args->mode, "delete") == 0)
        return change_matches(&job, true);
    if (!args->content.data)
        return error_set(err, "only the mode delete can do without content");
    if (strcasecmp(args->mode, "replace") == 0)
        return change_matches(&job, false);
    if (strcasecmp(args->mode, "ensure") == 0)
        return put_by_anchors(&job, true);
    if (strcasecmp(args->mode, "insert") == 0)
        return args->location ? put_by_location(&job) : put_by_anchors(&job, false);
    return error_set(err, "the mode must be ensure, insert, replace or delete, not '%s'",
                     args->mode);
}

struct edit line_edit(struct arena *arena, const char *path, const struct line_args *args) {
    struct edit edit = {path, edit_line, args, .hide_changes = !args->show_changes};
    if (args->backup) {
        struct tm parts;
        char ending[32];
        strftime(ending, sizeof ending, ".%Y-%m-%d-%H-%M-%S",
                 localtime_r(&(time_t){time(NULL)}, &parts));
        edit.backup = arena_str(arena, str_of(ending)).data;
    }
    return edit;
}

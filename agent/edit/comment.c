/* Lines commented out, and back in. The pattern is matched at the start of what a line says. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"
#include "base/regex.h"

const struct arg_spec comment_spec[] = {
    ARG(struct comment_args, regex, ARG_STR,
        "Matches the start of the lines, less the comment mark.", .required = true),
    ARG_AS("char", struct comment_args, mark, ARG_STR, "The comment mark.", .fallback = "#"),
    ARG_INCLUDE(struct comment_args, options, edit_options_spec),
    {0},
};

static struct str skip_any(struct str s, struct str characters) {
    while (s.len && memchr(characters.data, *s.data, characters.len))
        s = str_slice(s, 1, s.len);
    return s;
}

/* At the start of `s`, or after the blanks there. */
static int matches_loosely(struct regex *regex, struct str s, struct error *err) {
    int found = regex_find(regex, s, REGEX_MATCH, err);
    struct str bare = skip_any(s, STR(" \t"));
    return found || bare.len == s.len ? found : regex_find(regex, bare, REGEX_MATCH, err);
}

/* Each of these appends the line as it should be. It returns 1 if the pattern is on the line, be
 * that commented or not; 0 if it is not; or -1. */
static int comment_out(struct str mark, struct regex *regex, struct str line, struct buf *out,
                       struct error *err) {
    struct str unindented = skip_any(line, STR(" \t"));
    bool commented = str_starts_with(unindented, mark);
    int found = commented ? matches_loosely(regex, skip_any(unindented, mark), err)
                          : regex_find(regex, line, REGEX_MATCH, err);
    if (found > 0 && !commented)
        buf_add(out, mark);
    buf_add(out, line);
    return found;
}

/* A comment that is indented or has two marks is prose or an example, and stays as it is. */
static int comment_in(struct str mark, struct regex *regex, struct str line, struct buf *out,
                      struct error *err) {
    bool commented = str_starts_with(line, mark);
    int found = matches_loosely(regex, str_slice(line, commented ? mark.len : 0, line.len), err);
    buf_add(out, found > 0 && commented ? skip_any(line, mark) : line);
    return found;
}

static int edit_comments(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                         struct error *err) {
    const struct comment_args *args = raw;
    if (!str_trim(args->mark).len)
        return error_set(err, "the comment mark is empty");
    struct regex *regex = regex_compile(scratch, args->regex, 0, err);
    if (!regex)
        return -1;
    bool seen = false;
    for (struct str line; lines_next(&text, &line);) {
        int found = (args->uncomment ? comment_in : comment_out)(args->mark, regex, line, out, err);
        if (found < 0)
            return -1;
        seen |= found > 0;
    }
    return seen || !args->insist ? 0 : error_set(err, "%s: Pattern not found", args->regex.data);
}

struct edit comment_edit(struct arena *arena, const char *path, const struct comment_args *args) {
    struct edit edit = {path, edit_comments, .args = args};
    edit_take_options(arena, &args->options, &edit);
    return edit;
}

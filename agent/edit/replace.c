/* Replacement by regular expression. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"
#include "base/regex.h"

#define ROW(...) ARG(struct replace_args, __VA_ARGS__)

const struct arg_spec replace_spec[] = {
    ROW(pattern, ARG_STR, "A regular expression.", .required = true),
    ROW(repl, ARG_STR, "What replaces each match. \\1 and \\g<name> stand for groups.",
        .required = true),
    ROW(count, ARG_INT, "How many matches to replace. 0 for all."),
    ROW(flags, ARG_ANY, "Flags of Python's re, by name or as a number. MULTILINE by default."),
    ROW(bufsize, ARG_ANY, "Has no effect: the file is searched as a whole."),
    ROW(append_if_not_found, ARG_BOOL, "Without a match, add a line at the end."),
    ROW(prepend_if_not_found, ARG_BOOL, "Without a match, add a line at the start."),
    ROW(not_found_content, ARG_STR, "That line, if not repl."),
    ARG_INCLUDE(struct replace_args, options, edit_options_spec),
    ROW(ignore_if_missing, ARG_BOOL, "A missing file is no failure."),
    ROW(backslash_literal, ARG_BOOL, "Backslashes in repl stand for themselves."),
    {0},
};

int replace_flags(const struct value *flags, struct error *err) {
    if (!flags || flags->type == VALUE_NULL)
        return REGEX_MULTILINE;
    if (flags->type == VALUE_INT && flags->integer >= 0 && flags->integer <= INT16_MAX)
        return (int)flags->integer;
    if (flags->type == VALUE_STR) {
        unsigned flag = regex_flag_named(flags->str);
        return flag ? (int)flag : error_set(err, "'%s' is not a regex flag", flags->str.data);
    }
    if (flags->type != VALUE_LIST)
        return error_set(err, "flags must be a number, a name or a list of names");
    int all = 0;
    for (size_t i = 0; all >= 0 && i < flags->list.len; i++) {
        const struct value *item = flags->list.items[i];
        all |= item->type == VALUE_LIST ? error_set(err, "flags cannot nest")
                                        : replace_flags(item, err);
    }
    return all;
}

bool replace_wants_raw(struct str pattern) {
    return str_find(pattern, STR("\r")) >= 0 || str_find(pattern, STR("\\r")) >= 0 ||
           strcasestr(pattern.data, "\\x0d");
}

static struct str with_literal_backslashes(struct arena *arena, struct str repl) {
    CLEANUP(buf_free) struct buf out = {0};
    for (size_t i = 0; i < repl.len; i++)
        buf_repeat(&out, repl.data[i], repl.data[i] == '\\' ? 2 : 1);
    return arena_str(arena, buf_str(&out));
}

static void add_missing(const struct replace_args *args, struct str text, struct buf *out) {
    struct str content = args->not_found_content.data ? args->not_found_content : args->repl;
    if (addition_is_present(text, content))
        return;
    if (args->prepend_if_not_found)
        out->len = 0;
    lines_finish(out);
    buf_add(out, content);
    buf_add_char(out, '\n');
    if (args->prepend_if_not_found)
        buf_add(out, text);
}

static int replace(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                   struct error *err) {
    const struct replace_args *args = raw;
    if (args->append_if_not_found && args->prepend_if_not_found)
        return error_set(err, "give only one of append_if_not_found and prepend_if_not_found");
    if (args->count < 0)
        return error_set(err, "count cannot be negative");
    int flags = replace_flags(args->flags, err);
    struct regex *regex =
        flags < 0 ? NULL : regex_compile(scratch, args->pattern, (unsigned)flags, err);
    if (!regex)
        return -1;
    struct str repl =
        args->backslash_literal ? with_literal_backslashes(scratch, args->repl) : args->repl;
    int64_t matches = regex_replace(regex, text, repl, (size_t)args->count, out, err);
    if (matches == 0 && (args->append_if_not_found || args->prepend_if_not_found))
        add_missing(args, text, out);
    return matches < 0 ? -1 : 0;
}

struct edit replace_edit(struct arena *arena, const char *path, const struct replace_args *args) {
    struct edit edit = {path, replace, args, .raw = replace_wants_raw(args->pattern)};
    edit_take_options(arena, &args->options, &edit);
    return edit;
}

/* The lines between two markers. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"
#include "base/regex.h"

#define ROW(...) ARG(struct block_args, __VA_ARGS__)

const struct arg_spec block_spec[] = {
    ROW(marker_start, ARG_STR, "Text on the line before the block.",
        .fallback = "#-- start managed zone --"),
    ROW(marker_end, ARG_STR, "Text that follows the block.", .fallback = "#-- end managed zone --"),
    ROW(content, ARG_STR, "What the block is to hold.", .fallback = ""),
    ROW(append_if_not_found, ARG_BOOL, "Add a missing block at the end."),
    ROW(prepend_if_not_found, ARG_BOOL, "Add a missing block at the start."),
    ARG_INCLUDE(struct block_args, options, edit_options_spec),
    ROW(append_newline, ARG_ANY,
        "Whether to add a line break to the content. By default, if it lacks one."),
    ROW(insert_before_match, ARG_STR,
        "Add a missing block before the first line that matches this."),
    ROW(insert_after_match, ARG_STR, "Or after that line."),
    {0},
};

static void add_content(struct buf *out, const struct block_args *args) {
    bool ended = str_ends_with(args->content, STR("\n"));
    bool automatic = !args->append_newline || args->append_newline->type == VALUE_NULL;
    lines_add(out, args->content);
    if (args->content.len && !ended)
        out->len--;
    if (automatic ? !ended : args_as_bool(args->append_newline))
        buf_add_char(out, '\n');
}

/* Returns 1 if there was a block, 0 if not, or -1. */
static int refill(const struct block_args *args, struct str text, struct buf *out,
                  struct error *err) {
    int found = 0;
    size_t number = 0, opened_at = 0;
    for (struct str line; number++, lines_next(&text, &line);) {
        ptrdiff_t end = opened_at ? str_find(line, args->marker_end) : -1;
        if (end >= 0) {
            add_content(out, args);
            lines_add(out, str_slice(line, (size_t)end, line.len));
            opened_at = 0;
            found = 1;
        } else if (str_find(line, args->marker_start) >= 0) {
            /* Going on would drop all that lies between the two. */
            if (opened_at)
                break;
            opened_at = number;
            buf_add(out, line);
        } else if (!opened_at) {
            buf_add(out, line);
        }
    }
    if (opened_at)
        return error_set(err, "the block that starts on line %zu has no end marker '%s'", opened_at,
                         args->marker_end.data);
    return found;
}

/* The offset at which a missing block belongs, or -1. */
static ptrdiff_t find_place(struct arena *scratch, const struct block_args *args, struct str text,
                            struct error *err) {
    if (args->append_if_not_found || args->prepend_if_not_found)
        return args->append_if_not_found ? (ptrdiff_t)text.len : 0;
    bool after = args->insert_after_match.len;
    struct str pattern = after ? args->insert_after_match : args->insert_before_match;
    if (!pattern.len)
        return error_set(err, "the marker '%s' was not found", args->marker_start.data);
    struct regex *regex = regex_compile(scratch, pattern, 0, err);
    for (struct str rest = text, line; regex && lines_next(&rest, &line);) {
        int found = regex_find(regex, line, REGEX_SEARCH, err);
        if (found)
            return found < 0 ? -1 : (after ? rest.data : line.data) - text.data;
    }
    return regex ? error_set(err, "neither the marker nor '%s' was found", pattern.data) : -1;
}

static int check(const struct block_args *args, struct error *err) {
    if (args->append_if_not_found + args->prepend_if_not_found + !!args->insert_before_match.len +
            !!args->insert_after_match.len >
        1)
        return error_set(err, "give only one of append_if_not_found, prepend_if_not_found, "
                              "insert_before_match and insert_after_match");
    /* With any of these, the next run would not find the block that this one writes. */
    const struct str markers[] = {args->marker_start, args->marker_end};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (!markers[i].len || str_find(markers[i], STR("\n")) >= 0 ||
            str_find(args->content, markers[i]) >= 0)
            return error_set(err,
                             "the marker '%s' must be part of one line, and not in the content",
                             markers[i].data);
    return 0;
}

static int edit_block(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                      struct error *err) {
    const struct block_args *args = raw;
    int found = check(args, err) < 0 ? -1 : refill(args, text, out, err);
    if (found)
        return found;
    ptrdiff_t at = find_place(scratch, args, text, err);
    if (at < 0)
        return -1;
    out->len = (size_t)at;
    lines_finish(out);
    lines_add(out, args->marker_start);
    add_content(out, args);
    lines_add(out, args->marker_end);
    buf_add(out, str_slice(text, (size_t)at, text.len));
    return 0;
}

struct edit block_edit(struct arena *arena, const char *path, const struct block_args *args) {
    struct edit edit = {path, edit_block, .args = args};
    edit_take_options(arena, &args->options, &edit);
    return edit;
}

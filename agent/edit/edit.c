#include "agent/edit/edit.h"

#include "agent/fs/diff.h"
#include "agent/fs/lines.h"
#include "agent/fs/writer.h"
#include "base/file.h"
#include "base/utf8.h"

#include <errno.h>

const struct arg_spec edit_options_spec[] = {
    ARG(struct edit_options, backup, ARG_ANY,
        "Keep the old content under the name with this ending. False for none.",
        .fallback = ".bak"),
    ARG(struct edit_options, show_changes, ARG_BOOL, "Report a diff.", .fallback = "True"),
    {0},
};

void edit_take_options(struct arena *arena, const struct edit_options *options, struct edit *edit) {
    edit->hide_changes = !options->show_changes;
    if (args_as_bool(options->backup))
        edit->backup = value_is(options->backup, VALUE_BOOL)
                           ? ".bak"
                           : args_as_str(arena, options->backup).data;
}

static int read_text(const char *path, struct stat *status, struct buf *out, struct error *err) {
    if (stat(path, status) < 0)
        return errno == ENOENT ? error_set_code(err, ENOENT, "%s: file not found", path)
                               : error_errno(err, "reading %s", path);
    if (!S_ISREG(status->st_mode))
        return error_set(err, "%s is not a regular file", path);
    if (file_read(path, EDIT_MAX_BYTES, out, err) < 0)
        return -1;
    return diff_is_text(buf_str(out)) ? 0 : error_set(err, "%s is a binary file", path);
}

static bool uses_crlf(struct str text) {
    bool any = false;
    for (struct str line; lines_next(&text, &line) && line.data[line.len - 1] == '\n'; any = true)
        if (!str_ends_with(line, STR("\r\n")))
            return false;
    return any;
}

int edit_read(const char *path, bool raw, struct buf *out, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    struct stat status;
    if (read_text(path, &status, &bytes, err) < 0)
        return -1;
    struct str text = utf8_without_bom(buf_str(&bytes));
    if (!raw && uses_crlf(text))
        lines_add_ending(out, text, STR("\n"));
    else
        buf_add(out, text);
    return 0;
}

static int transform(const struct edit *edit, struct str before, struct buf *after,
                     struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    CLEANUP(buf_free) struct buf clean = {0};
    CLEANUP(buf_free) struct buf edited = {0};
    struct str text = utf8_without_bom(before);
    bool crlf = !edit->raw && uses_crlf(text);
    if (crlf)
        lines_add_ending(&clean, text, STR("\n"));
    if (edit->transform(scratch, edit->args, crlf ? buf_str(&clean) : text, &edited, err) < 0)
        return error_wrap(err, "editing %s", edit->path);
    buf_add(after, str_slice(before, 0, before.len - text.len));
    if (crlf)
        lines_add_ending(after, buf_str(&edited), STR("\r\n"));
    else
        buf_add(after, buf_str(&edited));
    return 0;
}

static int back_up(const struct edit *edit, struct str bytes, const struct stat *status,
                   struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s%s", edit->path, edit->backup);
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, path, false, err) < 0 || writer_add(&writer, bytes, err) < 0)
        return -1;
    return writer_commit(&writer, attrs_of(status), err);
}

struct value *edit_run(struct arena *arena, const struct edit *edit, struct error *err) {
    CLEANUP(buf_free) struct buf before = {0};
    CLEANUP(buf_free) struct buf after = {0};
    struct stat status;
    bool exists = read_text(edit->path, &status, &before, err) == 0;
    if ((!exists && (err->code != ENOENT || !edit->create)) ||
        transform(edit, buf_str(&before), &after, err) < 0)
        return NULL;
    bool changed = !str_equal(buf_str(&before), buf_str(&after));
    if (!edit->dry_run && (changed || !exists)) {
        if ((exists && edit->backup && back_up(edit, buf_str(&before), &status, err) < 0) ||
            writer_put(edit->path, buf_str(&after), exists ? ATTRS_ANY : *edit->create, err) < 0)
            return NULL;
    }
    if (edit->hide_changes)
        return value_bool(arena, changed);
    return changed ? diff_value(arena, buf_str(&before), buf_str(&after), true)
                   : value_text(arena, "");
}

#include "agent/system/textfile.h"

#include "agent/fs/writer.h"
#include "base/file.h"
#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>

static void split(struct arena *arena, struct str text, struct textfile *file) {
    struct str rest = utf8_without_bom(text);
    file->bom = rest.len != text.len;
    for (struct str line; str_next_field(&rest, '\n', &line);) {
        bool has_return = str_ends_with(line, STR("\r"));
        file->crlf = file->lines->list.len ? file->crlf : has_return;
        line.len -= file->crlf && has_return;
        value_append(file->lines, value_str(arena, line));
    }
}

int textfile_load(struct arena *arena, const char *path, struct textfile *file, struct error *err) {
    *file = (struct textfile){.path = path, .lines = value_list(arena)};
    /* Without O_NONBLOCK, a pipe left in the file's place would hold the job for ever. */
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "reading %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is not a regular file", path);
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read_fd(fd, TEXTFILE_MAX_BYTES, &text, err) < 0)
        return error_wrap(err, "reading %s", path);
    file->exists = true;
    split(arena, buf_str(&text), file);
    return 0;
}

int textfile_store(const struct textfile *file, struct attrs attrs, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_add_text(&text, file->bom ? "\xEF\xBB\xBF" : "");
    for (size_t i = 0; i < file->lines->list.len; i++) {
        const struct value *line = file->lines->list.items[i];
        if (line->type == VALUE_STR) {
            buf_add(&text, line->str);
            buf_add_text(&text, file->crlf ? "\r\n" : "\n");
        }
    }
    return writer_put(file->path, buf_str(&text), file->exists ? ATTRS_ANY : attrs, err);
}

struct str textfile_line(const struct textfile *file, size_t index) {
    const struct value *line = file->lines->list.items[index];
    return line->type == VALUE_STR ? line->str : STR("");
}

void textfile_set(struct textfile *file, size_t index, const char *text) {
    struct arena *arena = file->lines->list.arena;
    struct value *line = text ? value_text(arena, text) : value_null(arena);
    if (index < file->lines->list.len)
        file->lines->list.items[index] = line;
    else
        value_append(file->lines, line);
}

void textfile_add(struct textfile *file, const char *text) {
    textfile_set(file, SIZE_MAX, text);
}

static bool sets(struct str line, const char *key, struct str *value) {
    ptrdiff_t at = str_find(line, STR("="));
    if (at < 0 || !str_is(str_trim(str_slice(line, 0, (size_t)at)), key))
        return false;
    *value = str_trim(str_slice(line, (size_t)at + 1, line.len));
    return true;
}

const char *textfile_setting(const struct textfile *file, const char *key) {
    struct str value;
    for (size_t i = file->lines->list.len; i--;) {
        if (!sets(textfile_line(file, i), key, &value))
            continue;
        if (value.len > 1 && strchr("\"'", *value.data) && *value.data == value.data[value.len - 1])
            value = str_slice(value, 1, value.len - 1);
        return arena_str(file->lines->list.arena, value).data;
    }
    return NULL;
}

void textfile_put_setting(struct textfile *file, const char *key, const char *line) {
    struct str value;
    if (!textfile_setting(file, key))
        textfile_add(file, line);
    for (size_t i = 0; i < file->lines->list.len; i++)
        if (sets(textfile_line(file, i), key, &value))
            textfile_set(file, i, line);
}

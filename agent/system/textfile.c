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

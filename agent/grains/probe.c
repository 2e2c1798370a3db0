#include "agent/grains/probe.h"

#include "base/file.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_MAX_BYTES = 64 << 20, /* Some sites keep very long hosts files. */
    START_BYTES = 4096,
};

const char *probe_path(const struct probe *probe, const char *path) {
    return *probe->root ? arena_printf(probe->arena, "%s%s", probe->root, path) : path;
}

bool probe_exists(const struct probe *probe, const char *path) {
    return access(probe_path(probe, path), F_OK) == 0;
}

struct str probe_read(const struct probe *probe, const char *path) {
    CLEANUP(buf_free) struct buf text = {0};
    struct error ignored;
    if (file_read(probe_path(probe, path), FILE_MAX_BYTES, &text, &ignored) < 0)
        return STR("");
    return arena_str(probe->arena, str_trim(buf_str(&text)));
}

struct str probe_read_start(const struct probe *probe, const char *path) {
    char text[START_BYTES];
    CLEANUP(closep) int fd = open(probe_path(probe, path), O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? -1 : read(fd, text, sizeof text);
    return len < 0 ? STR("") : arena_str(probe->arena, str_trim(str_bytes(text, (size_t)len)));
}

struct value *probe_list(const struct probe *probe, const char *path) {
    struct value *names = value_list(probe->arena);
    struct dirent **entries = NULL;
    int count = scandir(probe_path(probe, path), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            value_append(names, value_text(probe->arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

struct value *probe_words(const struct probe *probe, struct str text) {
    struct value *words = value_list(probe->arena);
    for (size_t start = 0, end = 0; end <= text.len; end++) {
        if (end < text.len && !isspace((unsigned char)text.data[end]))
            continue;
        if (end > start)
            value_append(words, value_str(probe->arena, str_slice(text, start, end)));
        start = end + 1;
    }
    return words;
}

const char *probe_field(const struct probe *probe, struct str text, const char *key,
                        char separator) {
    for (struct str line, name; str_next_field(&text, '\n', &line);) {
        if (!str_next_field(&line, separator, &name) || !str_is(str_trim(name), key))
            continue;
        line = str_trim(line);
        if (line.len >= 2 && strchr("\"'", line.data[0]) && line.data[line.len - 1] == line.data[0])
            line = str_slice(line, 1, line.len - 1);
        return arena_str(probe->arena, line).data;
    }
    return "";
}

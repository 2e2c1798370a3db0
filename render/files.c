#include "render/files.h"

#include "base/file.h"

#include <limits.h>
#include <stdlib.h>

/* Resolves ".", ".." and repeated slashes by text alone. False if the path can name nothing. */
static bool clean_path(struct str path, struct buf *clean) {
    if (path.len >= PATH_MAX || str_starts_with(path, STR("/")) || str_find(path, STR("\0")) >= 0)
        return false;
    for (struct str part; str_next_field(&path, '/', &part);) {
        if (str_is(part, "..")) {
            if (!clean->len)
                return false;
            const char *slash = memrchr(clean->data, '/', clean->len);
            clean->len = slash ? (size_t)(slash - clean->data) : 0;
        } else if (part.len && !str_is(part, ".")) {
            if (clean->len)
                buf_add_char(clean, '/');
            buf_add(clean, part);
        }
    }
    return true;
}

struct value *files_environments(const struct files *files, struct arena *arena,
                                 struct error *err) {
    return files->ops->environments(files->data, arena, err);
}

int files_list(const struct files *files, struct arena *arena, const char *env, struct str folder,
               struct files_list *list, struct error *err) {
    CLEANUP(buf_free) struct buf clean = {0};
    if (!clean_path(folder, &clean))
        return 0;
    return files->ops->list(files->data, arena, env, buf_text(&clean), list, err);
}

int files_open(const struct files *files, const char *env, struct str path, int *fd,
               struct buf *location, struct error *err) {
    CLEANUP(buf_free) struct buf clean = {0};
    if (!clean_path(path, &clean) || !clean.len)
        return 0;
    return files->ops->open(files->data, env, buf_text(&clean), fd, location, err);
}

int files_read(const struct files *files, const char *env, struct str path, struct buf *out,
               struct error *err) {
    CLEANUP(closep) int fd = -1;
    int found = files_open(files, env, path, &fd, NULL, err);
    if (found > 0 && file_read_fd(fd, FILES_MAX_READ_BYTES, out, err) < 0)
        return error_wrap(err, "reading salt://%.*s", STR_ARG(path));
    return found;
}

int files_info(const struct files *files, const char *env, struct str path, struct files_info *info,
               struct error *err) {
    CLEANUP(buf_free) struct buf clean = {0};
    if (!clean_path(path, &clean) || !clean.len)
        return 0;
    return files->ops->info(files->data, env, buf_text(&clean), info, err);
}

bool files_parse_url(struct arena *arena, struct str url, struct str *path, const char **env) {
    struct str scheme = STR("salt://"), query = STR("?saltenv=");
    if (!str_starts_with(url, scheme))
        return false;
    *path = str_slice(url, scheme.len, url.len);
    ptrdiff_t at = str_find(*path, query);
    if (at >= 0) {
        *env = arena_str(arena, str_slice(*path, (size_t)at + query.len, path->len)).data;
        path->len = (size_t)at;
    }
    /* "salt:///name" is a common slip, which means the same file. */
    while (str_starts_with(*path, STR("/")))
        *path = str_slice(*path, 1, path->len);
    return true;
}

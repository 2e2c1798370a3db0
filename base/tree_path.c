#include "base/tree_path.h"

#include "base/buf.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

const char *tree_join(struct arena *arena, const char *folder, const char *name) {
    if (*name == '/' || !*folder)
        return arena_str(arena, str_of(name)).data;
    const char *slash = str_ends_with(str_of(folder), STR("/")) ? "" : "/";
    return arena_printf(arena, "%s%s%s", folder, slash, name);
}

const char *tree_basename(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *tree_dirname(struct arena *arena, const char *path) {
    size_t len = (size_t)(tree_basename(path) - path), leading = strspn(path, "/");
    while (len > leading && path[len - 1] == '/')
        len--;
    return arena_str(arena, str_bytes(path, len)).data;
}

const char *tree_normalize(struct arena *arena, const char *path) {
    CLEANUP(buf_free) struct buf out = {0};
    bool absolute = *path == '/';
    size_t depth = 0; /* Of parts that ".." can take back. Each has a slash before it. */
    for (struct str rest = str_of(path), part; str_next_field(&rest, '/', &part);) {
        bool up = str_is(part, "..");
        if (up && depth) {
            out.len = (size_t)((char *)memrchr(out.data, '/', out.len) - out.data);
            depth--;
        } else if (part.len && !str_is(part, ".") && !(up && absolute)) {
            buf_add_char(&out, '/');
            buf_add(&out, part);
            depth += !up;
        }
    }
    if (!out.len)
        return absolute ? "/" : ".";
    return arena_str(arena, str_slice(buf_str(&out), !absolute, out.len)).data;
}

const char *tree_trim_slashes(struct arena *arena, const char *path) {
    size_t len = strlen(path);
    while (len > 1 && path[len - 1] == '/')
        len--;
    return arena_str(arena, str_bytes(path, len)).data;
}

const char *tree_resolve(struct arena *arena, const char *path) {
    CLEANUP(freep) char *real = realpath(path, NULL);
    return real ? arena_str(arena, str_of(real)).data : path;
}

const char *tree_expand_home(struct arena *arena, const char *path) {
    if (*path != '~')
        return path;
    const char *rest = strchrnul(path, '/');
    const char *user = arena_str(arena, str_bytes(path + 1, (size_t)(rest - path - 1))).data;
    const char *home = *user ? NULL : getenv("HOME");
    if (!home) {
        const struct passwd *account = *user ? getpwnam(user) : getpwuid(geteuid());
        if (!account)
            return path;
        home = account->pw_dir;
    }
    return *rest ? tree_join(arena, home, rest + strspn(rest, "/"))
                 : arena_printf(arena, "%s", home);
}

#include "render/roots.h"

#include "base/glob.h"
#include "base/log.h"
#include "base/regex.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANY_ENV "__env__"
#define MAX_LISTED 5000000 /* Links between folders can multiply a tree without end. */

struct roots {
    struct files files;
    const struct value *by_env;
    const struct value *ignore_globs;
    struct regex **ignore_regexes; /* Ends in NULL. */
    bool refuses_escapes;
};

/* Salt takes a lone string wherever it takes a list of them. */
static const char *nth_text(const struct value *texts, size_t n) {
    if (value_is(texts, VALUE_LIST))
        texts = n < texts->list.len ? texts->list.items[n] : NULL;
    else if (n > 0)
        return NULL;
    return texts && texts->type == VALUE_STR ? texts->str.data : NULL;
}

static bool is_ignored(const struct roots *roots, const char *path) {
    const char *glob;
    for (size_t i = 0; (glob = nth_text(roots->ignore_globs, i)); i++)
        if (glob_matches(glob, path))
            return true;
    struct error err;
    for (struct regex **regex = roots->ignore_regexes; *regex; regex++)
        if (regex_find(*regex, str_of(path), REGEX_SEARCH, &err) != 0)
            return true;
    return false;
}

/* The `n`th root of `env` on the heap, or NULL past the last. */
static char *nth_root(const struct roots *roots, const char *env, size_t n) {
    const struct value *folders = value_get(roots->by_env, env);
    bool is_plain_name = *env && *env != '.' && !strchr(env, '/');
    const char *root =
        nth_text(folders || !is_plain_name ? folders : value_get(roots->by_env, ANY_ENV), n);
    if (!root)
        return NULL;
    const char *mark = folders ? NULL : strstr(root, ANY_ENV);
    if (!mark)
        return xstrdup(root);
    return xasprintf("%.*s%s%s", (int)(mark - root), root, env, mark + strlen(ANY_ENV));
}

static bool env_holds(const struct roots *roots, const char *env, const char *real) {
    for (size_t i = 0;; i++) {
        CLEANUP(freep) char *root = nth_root(roots, env, i);
        if (!root)
            return false;
        CLEANUP(freep) char *top = realpath(root, NULL);
        size_t len = top && top[1] ? strlen(top) : 0;
        if (top && strncmp(real, top, len) == 0 && (real[len] == '/' || !real[len]))
            return true;
    }
}

static bool any_root_holds(const struct roots *roots, const char *env, const char *real) {
    if (env_holds(roots, env, real))
        return true;
    for (size_t i = 0; i < roots->by_env->map.len; i++) {
        const struct value *other = roots->by_env->map.entries[i].key;
        if (value_is(other, VALUE_STR) && env_holds(roots, other->str.data, real))
            return true;
    }
    return false;
}

static bool means_absent(int code) {
    return code == ENOENT || code == ENOTDIR || code == ELOOP || code == ENAMETOOLONG;
}

/* Sets `*real` to where `full` leads, on the heap. Returns 0 if that is nowhere in the roots. */
static int resolve(const struct roots *roots, const char *env, const char *full, char **real,
                   struct error *err) {
    if (!(*real = realpath(full, NULL)))
        return means_absent(errno) ? 0 : error_errno(err, "looking for %s", full);
    if (any_root_holds(roots, env, *real))
        return 1;
    log_warning("%s is not served, as it leads out of the roots, to %s", full, *real);
    return 0;
}

/* Opens a resolved path one part at a time, so that a link planted since it was checked is not
 * followed. Looks before it opens, as merely opening a device can act on it. Destroys `real`. */
static int open_regular(char *real) {
    CLEANUP(closep) int folder = open("/", O_PATH | O_CLOEXEC);
    char *part = real + 1;
    for (char *slash; folder >= 0 && (slash = strchr(part, '/')); part = slash + 1) {
        CLEANUP(closep) int parent = folder;
        *slash = '\0';
        folder = openat(parent, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    struct stat status;
    if (folder < 0 || fstatat(folder, part, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISREG(status.st_mode)) {
        int fd = openat(folder, part, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
            return fd;
        close(fd);
    }
    errno = ENOENT;
    return -1;
}

static int roots_open(void *data, const char *env, const char *path, int *fd, struct buf *location,
                      struct error *err) {
    const struct roots *roots = data;
    for (size_t i = 0;; i++) {
        CLEANUP(freep) char *root = nth_root(roots, env, i);
        if (!root || is_ignored(roots, path))
            return 0;
        CLEANUP(freep) char *full = xasprintf("%s/%s", root, path);
        CLEANUP(freep) char *real = NULL;
        int found = is_ignored(roots, full) ? 0 : resolve(roots, env, full, &real, err);
        if (found < 0)
            return -1;
        if (!found && real && roots->refuses_escapes)
            return error_set(err, "%s leads out of the roots", full);
        if (found && (*fd = open_regular(real)) >= 0) {
            if (location)
                buf_add_text(location, full);
            return 1;
        }
        if (found && !means_absent(errno))
            return error_errno(err, "opening %s", full);
    }
}

static int roots_info(void *data, const char *env, const char *path, struct files_info *info,
                      struct error *err) {
    CLEANUP(closep) int fd = -1;
    int found = roots_open(data, env, path, &fd, NULL, err);
    if (found <= 0)
        return found;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno(err, "reading salt://%s", path);
    *info = (struct files_info){.mode = status.st_mode & 07777};
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    unsigned char block[32768];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block)));) {
        if (got < 0)
            return error_errno(err, "reading salt://%s", path);
        crypto_hash_sha256_update(&hash, block, (size_t)got);
        info->size += (uint64_t)got;
    }
    crypto_hash_sha256_final(&hash, info->sha256);
    return 1;
}

struct listing {
    const struct roots *roots;
    struct arena *arena;
    const char *env, *root;
    struct value *seen; /* Paths that an earlier root supplied. */
    struct files_list *list;
    struct error *err;
};

/* The folders being walked, by which a link back into one is known. */
struct ancestor {
    dev_t device;
    ino_t inode;
    const struct ancestor *parent;
};

static int walk_folder(struct listing *listing, const char *folder, const struct ancestor *parent);

/* Returns 1 if `full` is something to serve, and fills in `entry` but for its path. */
static int classify(struct listing *listing, const char *full, unsigned char type,
                    struct files_entry *entry) {
    char target[PATH_MAX];
    ssize_t len = type == DT_LNK || type == DT_UNKNOWN ? readlink(full, target, sizeof target) : -1;
    if (len >= 0) {
        CLEANUP(freep) char *real = NULL;
        int found = resolve(listing->roots, listing->env, full, &real, listing->err);
        if (found <= 0)
            return found;
        entry->link = arena_str(listing->arena, str_bytes(target, (size_t)len)).data;
    }
    struct stat status;
    if ((type == DT_LNK || type == DT_UNKNOWN) && stat(full, &status) == 0)
        type = IFTODT(status.st_mode);
    entry->is_folder = type == DT_DIR;
    return type == DT_DIR || type == DT_REG;
}

static int walk_entry(struct listing *listing, const char *folder, const struct dirent *item,
                      const struct ancestor *parent) {
    struct files_entry entry = {
        .path = arena_printf(listing->arena, "%s%s%s", folder, *folder ? "/" : "", item->d_name)};
    const char *full = entry.location =
        arena_printf(listing->arena, "%s/%s", listing->root, entry.path);
    if (is_ignored(listing->roots, entry.path) || is_ignored(listing->roots, full))
        return 0;
    int served = classify(listing, full, item->d_type, &entry);
    if (served <= 0)
        return served;
    int members = entry.is_folder ? walk_folder(listing, entry.path, parent) : 1;
    if (members < 0 || value_get(listing->seen, entry.path))
        return members;
    struct files_list *list = listing->list;
    if (list->len == MAX_LISTED)
        return error_set(listing->err, "%s holds over %d files", listing->root, MAX_LISTED);
    entry.is_empty = members == 0;
    value_set(listing->seen, entry.path, listing->seen);
    list->items = arena_grow(listing->arena, list->items, list->len, &list->cap, sizeof entry);
    list->items[list->len++] = entry;
    return 0;
}

static void closedirp(DIR **dir) {
    if (*dir)
        closedir(*dir);
}

/* Returns whether the folder has anything in it, or -1. */
static int walk_folder(struct listing *listing, const char *folder, const struct ancestor *parent) {
    CLEANUP(freep) char *full = xasprintf("%s/%s", listing->root, folder);
    CLEANUP(closedirp) DIR *dir = opendir(full);
    struct stat status;
    if (!dir || fstat(dirfd(dir), &status) < 0)
        return means_absent(errno) ? 0 : error_errno(listing->err, "listing %s", full);
    for (const struct ancestor *above = parent; above; above = above->parent)
        if (above->device == status.st_dev && above->inode == status.st_ino)
            return 1;
    struct ancestor self = {status.st_dev, status.st_ino, parent};
    bool any = false;
    for (const struct dirent *item; errno = 0, (item = readdir(dir));) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        any = true;
        if (walk_entry(listing, folder, item, &self) < 0)
            return -1;
    }
    return errno ? error_errno(listing->err, "listing %s", full) : any;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct files_entry *)a)->path, ((const struct files_entry *)b)->path);
}

static int roots_list(void *data, struct arena *arena, const char *env, const char *folder,
                      struct files_list *list, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct listing listing = {data, arena, env, NULL, value_map(scratch), list, err};
    for (size_t i = 0;; i++) {
        CLEANUP(freep) char *root = nth_root(data, env, i);
        if (!root)
            break;
        CLEANUP(freep) char *full = xasprintf("%s/%s", root, folder);
        CLEANUP(freep) char *real = NULL;
        int found = resolve(data, env, full, &real, err);
        listing.root = root;
        if (found < 0 || (found && walk_folder(&listing, folder, NULL) < 0))
            return -1;
    }
    if (list->len)
        qsort(list->items, list->len, sizeof *list->items, compare_paths);
    return 0;
}

static struct value *roots_environments(void *data, struct arena *arena, UNUSED struct error *err) {
    const struct roots *roots = data;
    struct value *names = value_list(arena);
    for (size_t i = 0; i < roots->by_env->map.len; i++)
        if (value_is(roots->by_env->map.entries[i].key, VALUE_STR))
            value_append(names, value_copy(arena, roots->by_env->map.entries[i].key));
    return names;
}

static struct roots *ignoring_nothing(struct arena *arena, const struct value *roots) {
    static const struct files_ops ops = {roots_environments, roots_list, roots_open, roots_info};
    struct roots *self = arena_alloc(arena, sizeof *self);
    self->files = (struct files){&ops, self};
    self->by_env = value_is(roots, VALUE_MAP) ? roots : value_map(arena);
    self->ignore_regexes = arena_array(arena, 1, sizeof *self->ignore_regexes);
    return self;
}

struct files *roots_for_pillar(struct arena *arena, const struct value *roots) {
    struct roots *self = ignoring_nothing(arena, roots);
    self->refuses_escapes = true;
    return &self->files;
}

struct files *roots_new(struct arena *arena, const struct value *roots,
                        const struct value *settings, struct error *err) {
    struct roots *self = ignoring_nothing(arena, roots);
    self->ignore_globs = value_get(settings, "file_ignore_glob");
    const struct value *patterns = value_get(settings, "file_ignore_regex");
    size_t count = 0;
    while (nth_text(patterns, count))
        count++;
    self->ignore_regexes = arena_array(arena, count + 1, sizeof *self->ignore_regexes);
    for (size_t i = 0; i < count; i++) {
        self->ignore_regexes[i] = regex_compile(arena, str_of(nth_text(patterns, i)), 0, err);
        if (!self->ignore_regexes[i]) {
            error_prefix(err, "file_ignore_regex");
            return NULL;
        }
    }
    return &self->files;
}

/* Folders are entered by descriptor, so a link swapped in during a walk cannot lead out of it. */
#include "agent/fs/tree.h"

#include "agent/fs/writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

enum {
    MAX_DEPTH = 512
};

bool tree_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool tree_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

static int make_folders(struct arena *arena, const char *path, struct attrs attrs,
                        struct error *err) {
    mode_t mode = attrs.mode == ATTRS_ANY_MODE ? ACCESSPERMS : (mode_t)attrs.mode & S_IRWXU;
    int made = mkdir(path, mode);
    if (made < 0 && errno == ENOENT && strchr(path, '/')) {
        if (make_folders(arena, tree_dirname(arena, path), attrs, err) < 0)
            return -1;
        made = mkdir(path, mode);
    }
    if (made == 0)
        return attrs_apply(path, attrs, false, err);
    int code = errno;
    if (tree_is_folder(path))
        return 0;
    return error_set_code(err, code, "making the folder %s: %s", path, strerror(code));
}

int tree_make_folders(const char *path, struct attrs attrs, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    return make_folders(scratch, path, attrs, err);
}

static int is_member(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static struct value *names_at(struct arena *arena, int base, const char *folder) {
    struct dirent **entries;
    int count = scandirat(base, folder, &entries, is_member, by_bytes);
    if (count < 0)
        return NULL;
    struct value *names = value_list(arena);
    for (int i = 0; i < count; i++) {
        value_append(names, value_text(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

struct value *tree_names(struct arena *arena, const char *folder, struct error *err) {
    struct value *names = names_at(arena, AT_FDCWD, folder);
    if (!names)
        error_format_errno(err, "listing %s", folder);
    return names;
}

struct walker {
    tree_visit *visit;
    tree_visit *leave; /* Called after the members of a folder. May be NULL. */
    void *data;
    size_t top_len;
};

static int walk_folder(const struct walker *walker, int folder, const char *path, int depth,
                       struct error *err);

static int walk_entry(const struct walker *walker, struct tree_entry *entry, struct error *err) {
    if (fstatat(entry->folder, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "examining %s", entry->path);
    int step = walker->visit(walker->data, entry, err);
    if (step != TREE_ENTER || !S_ISDIR(entry->status.st_mode))
        return step == TREE_FAILED ? -1 : 0;
    CLEANUP(closep) int fd = openat(entry->folder, entry->name, OPEN_FOLDER | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(err, "listing %s", entry->path);
    if (walk_folder(walker, fd, entry->path, entry->depth + 1, err) < 0)
        return -1;
    return walker->leave ? walker->leave(walker->data, entry, err) : 0;
}

static int walk_folder(const struct walker *walker, int folder, const char *path, int depth,
                       struct error *err) {
    if (depth > MAX_DEPTH)
        return error_set_code(err, ELOOP, "%s lies more than %d folders deep", path, MAX_DEPTH);
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const struct value *names = names_at(scratch, folder, ".");
    if (!names)
        return error_errno(err, "listing %s", path);
    for (size_t i = 0; i < names->list.len; i++) {
        struct tree_entry entry = {
            .folder = folder, .name = names->list.items[i]->str.data, .depth = depth};
        entry.path = tree_join(scratch, path, entry.name);
        entry.relative = entry.path + walker->top_len + (entry.path[walker->top_len] == '/');
        if (walk_entry(walker, &entry, err) < 0)
            return -1;
    }
    return 0;
}

static int walk_from(const char *top, int flags, struct walker walker, struct error *err) {
    CLEANUP(closep) int fd = open(top, OPEN_FOLDER | flags);
    if (fd < 0)
        return error_errno(err, "listing %s", top);
    walker.top_len = strlen(top);
    return walk_folder(&walker, fd, top, 1, err);
}

int tree_walk(const char *top, tree_visit *visit, void *data, struct error *err) {
    return walk_from(top, 0, (struct walker){.visit = visit, .data = data}, err);
}

static int unlink_entry(UNUSED void *data, const struct tree_entry *entry, struct error *err) {
    int flags = S_ISDIR(entry->status.st_mode) ? AT_REMOVEDIR : 0;
    if (unlinkat(entry->folder, entry->name, flags) < 0 && errno != ENOENT)
        return error_errno(err, "removing %s", entry->path);
    return 0;
}

static int unlink_file(void *data, const struct tree_entry *entry, struct error *err) {
    return S_ISDIR(entry->status.st_mode) ? TREE_ENTER : unlink_entry(data, entry, err);
}

int tree_remove(const char *path, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const char *name = tree_trim_slashes(scratch, path);
    struct tree_entry top = {.path = name, .folder = AT_FDCWD, .name = name};
    if (lstat(name, &top.status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_errno(err, "removing %s", name);
    if (S_ISDIR(top.status.st_mode)) {
        const char *last = tree_basename(name);
        if (!*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0)
            return error_set_code(err, EINVAL, "refusing to remove '%s'", path);
        struct walker walker = {.visit = unlink_file, .leave = unlink_entry};
        if (walk_from(name, O_NOFOLLOW, walker, err) < 0)
            return -1;
    }
    return unlink_entry(NULL, &top, err);
}

struct copy {
    const char *to;
    bool preserve;
    struct stat top; /* Of `to`, which may lie inside what is copied. */
};

static struct attrs copied_attrs(const struct copy *copy, const struct stat *status) {
    if (copy->preserve)
        return attrs_of(status);
    /* A set-id bit must not pass to another owner. */
    bool same_owner = status->st_uid == geteuid() || S_ISDIR(status->st_mode);
    return (struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP,
                          (int)(status->st_mode & (same_owner ? ALLPERMS : ACCESSPERMS))};
}

static char *copied_path_new(const struct copy *copy, const struct tree_entry *entry) {
    return entry->relative ? xasprintf("%s/%s", copy->to, entry->relative) : xstrdup(copy->to);
}

static int finish_copy(void *data, const struct tree_entry *entry, struct error *err) {
    const struct copy *copy = data;
    CLEANUP(freep) char *to = copied_path_new(copy, entry);
    if (attrs_apply(to, copied_attrs(copy, &entry->status), false, err) < 0)
        return -1;
    const struct timespec times[] = {entry->status.st_atim, entry->status.st_mtim};
    if (copy->preserve && utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "setting the times of %s", to);
    return 0;
}

static int copy_file(const struct copy *copy, const struct tree_entry *entry, const char *to,
                     struct error *err) {
    CLEANUP(closep) int fd = openat(entry->folder, entry->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "reading %s", entry->path);
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, to, false, err) < 0 || writer_add_file(&writer, fd, err) < 0)
        return -1;
    return writer_commit(&writer, copied_attrs(copy, &entry->status), err);
}

static int copy_link(const char *from, const char *to, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const char *target = tree_read_link(scratch, from, err);
    return target ? tree_link(target, to, err) : -1;
}

static int copy_entry(void *data, const struct tree_entry *entry, struct error *err) {
    const struct copy *copy = data;
    const struct stat *status = &entry->status;
    CLEANUP(freep) char *to = copied_path_new(copy, entry);
    if (status->st_ino == copy->top.st_ino && status->st_dev == copy->top.st_dev)
        return TREE_SKIP;
    if (S_ISDIR(status->st_mode))
        return tree_make_folders(to, ATTRS_PRIVATE_FOLDER, err);
    int result = 0;
    if (S_ISREG(status->st_mode))
        result = copy_file(copy, entry, to, err);
    else if (S_ISLNK(status->st_mode))
        result = copy_link(entry->path, to, err);
    else if (mknod(to, status->st_mode & S_IFMT, status->st_rdev) < 0)
        result = error_errno(err, "making %s", to);
    return result < 0 ? -1 : finish_copy(data, entry, err);
}

int tree_copy(const char *from, const char *to, bool preserve, struct error *err) {
    struct copy copy = {.to = to, .preserve = preserve};
    struct tree_entry top = {.path = from, .folder = AT_FDCWD, .name = from};
    if (lstat(from, &top.status) < 0)
        return error_errno(err, "copying %s", from);
    if (copy_entry(&copy, &top, err) < 0)
        return -1;
    if (!S_ISDIR(top.status.st_mode))
        return 0;
    if (stat(to, &copy.top) < 0)
        return error_errno(err, "copying to %s", to);
    struct walker walker = {.visit = copy_entry, .leave = finish_copy, .data = &copy};
    return walk_from(from, O_NOFOLLOW, walker, err) < 0 ? -1 : finish_copy(&copy, &top, err);
}

int tree_move(const char *from, const char *to, struct error *err) {
    if (rename(from, to) == 0)
        return 0;
    if (errno != EXDEV)
        return error_errno(err, "moving %s to %s", from, to);
    return tree_copy(from, to, true, err) < 0 ? -1 : tree_remove(from, err);
}

/* A hidden name in the same folder as `path`. */
static char *name_beside_new(const char *path) {
    return xasprintf("%.*s.%08x%08x", (int)(tree_basename(path) - path), path, randombytes_random(),
                     randombytes_random());
}

int tree_replace(const char *from, const char *to, struct error *err) {
    if (!tree_exists(to) || (!tree_is_folder(from) && !tree_is_folder(to)))
        return tree_move(from, to, err);
    CLEANUP(freep) char *aside = name_beside_new(to);
    if (rename(to, aside) < 0)
        return error_errno(err, "replacing %s", to);
    if (tree_move(from, to, err) == 0)
        return tree_remove(aside, err);
    return rename(aside, to) == 0 ? -1 : error_wrap(err, "what was at %s is now %s", to, aside);
}

int tree_touch(const char *path, int64_t atime, int64_t mtime, struct error *err) {
    const struct timespec times[] = {{atime, atime < 0 ? UTIME_NOW : 0},
                                     {mtime, mtime < 0 ? UTIME_NOW : 0}};
    if (utimensat(AT_FDCWD, path, times, 0) == 0)
        return 0;
    if (errno != ENOENT)
        return error_errno(err, "touching %s", path);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, DEFFILEMODE);
    return fd < 0 || futimens(fd, times) < 0 ? error_errno(err, "touching %s", path) : 0;
}

int tree_link(const char *target, const char *path, struct error *err) {
    CLEANUP(freep) char *temporary = name_beside_new(path);
    if (symlink(target, temporary) < 0)
        return error_errno(err, "making the link %s", path);
    if (rename(temporary, path) == 0)
        return 0;
    error_format_errno(err, "making the link %s", path);
    unlink(temporary);
    return -1;
}

const char *tree_read_link(struct arena *arena, const char *path, struct error *err) {
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof target);
    if (len >= 0)
        return arena_str(arena, str_bytes(target, (size_t)len)).data;
    error_format_errno(err, "reading the link %s", path);
    return NULL;
}

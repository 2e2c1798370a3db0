#include "router/backup.h"

#include "agent/pki.h"
#include "base/file.h"
#include "base/open_files.h"
#include "router/format_mark.h"
#include "router/job_store.h"
#include "router/premises.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FOLDERS = 4,
};

static bool is_store(struct str name) {
    return str_starts_with(name, STR("mangrove")) && str_ends_with(name, STR(".db"));
}

/* A token is left out: one that was spent after the backup would work again. */
static bool is_key_file(struct str name) {
    return str_starts_with(name, STR("mangrove")) &&
           !str_starts_with(name, STR("mangrove-token-")) &&
           (is_store(name) || str_find(name, STR(".db")) < 0);
}

/* SQLite would apply a log that it found to the wrong store. */
static bool is_store_or_log(struct str name) {
    return str_starts_with(name, STR("mangrove")) && str_find(name, STR(".db")) > 0;
}

static bool is_ours(struct str name) {
    return str_starts_with(name, STR("mangrove"));
}

/* What a backup holds of one of the master's two folders. */
struct part {
    const char *name;
    bool (*is_saved)(struct str name), (*is_replaced)(struct str name);
};

/* Jobs go first, so that the roster knows each agent that they name. */
enum {
    CACHE,
    KEYS,
    PART_COUNT
};
static const struct part parts[PART_COUNT] = {
    [CACHE] = {"cache", is_store, is_store_or_log},
    [KEYS] = {"pki", is_key_file, is_ours},
};

static const char *live_folder(const struct conf *conf, size_t part) {
    return part == KEYS ? conf->pki_dir : conf->cachedir;
}

/* Files, by their paths below `root`. */
struct listing {
    const char *root;
    bool (*wanted)(struct str name);
    struct value *paths;
};

static int list_folder(struct listing *listing, const char *below, struct error *err);

/* The deputies of SSH hosts have their keys in folders of their own. */
static int list_entry(struct listing *listing, const char *below, const char *name,
                      struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/%s%s", listing->root, below, name);
    CLEANUP(freep) char *inside = xasprintf("%s%s/", below, name);
    struct stat info;
    if (name[0] == '.' || lstat(path, &info) < 0)
        return 0;
    bool wanted = listing->wanted(str_of(name));
    if (S_ISDIR(info.st_mode) && (wanted || *below))
        return list_folder(listing, inside, err);
    if (S_ISREG(info.st_mode) && wanted)
        value_append(listing->paths, value_printf(listing->paths->list.arena, "%s%s", below, name));
    return 0;
}

static int list_folder(struct listing *listing, const char *below, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/%s", listing->root, below);
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    int status = count < 0 && errno != ENOENT ? error_errno(err, "reading %s", path) : 0;
    for (int i = 0; i < count; i++) {
        status = status ?: list_entry(listing, below, entries[i]->d_name, err);
        free(entries[i]);
    }
    return status;
}

static struct value *list_files(struct arena *arena, const char *root,
                                bool (*wanted)(struct str name), struct error *err) {
    struct listing listing = {root, wanted, value_list(arena)};
    return list_folder(&listing, "", err) < 0 ? NULL : listing.paths;
}

static int sync_path(const char *path, struct error *err) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "syncing %s", path) : 0;
}

/* Makes the folders between `root` and `path`, all private, and all there after a power cut. */
static int make_way(const char *root, const char *path, struct error *err) {
    for (const char *end = path + strlen(root); end; end = strchr(end + 1, '/')) {
        CLEANUP(freep) char *folder = str_dup(str_bytes(path, (size_t)(end - path)));
        CLEANUP(freep) char *parent = xasprintf("%s/..", folder);
        if (access(folder, F_OK) < 0 &&
            (file_make_folder(folder, 0700, err) < 0 || sync_path(parent, err) < 0))
            return -1;
    }
    return 0;
}

struct move {
    const char *from, *to; /* Folders. */
    bool (*wanted)(struct str name);
    int (*carry)(const char *from, const char *to, struct error *err);
};

static int carry_all(struct move move, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *paths = list_files(arena, move.from, move.wanted, err);
    for (size_t i = 0; paths && i < paths->list.len; i++) {
        const char *path = paths->list.items[i]->str.data;
        char *to = arena_printf(arena, "%s/%s", move.to, path);
        if (make_way(move.to, to, err) < 0 ||
            move.carry(arena_printf(arena, "%s/%s", move.from, path), to, err) < 0)
            return -1;
        *strrchr(to, '/') = '\0';
        if (sync_path(to, err) < 0)
            return -1;
    }
    return paths ? 0 : -1;
}

static int open_source(const char *path, struct error *err) {
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "reading %s", path) : fd;
}

static int write_copy(int source, const char *to, struct error *err) {
    CLEANUP(closep) int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return error_errno(err, "making %s", to);
    if (file_copy_fd(source, copy, err) < 0)
        return error_wrap(err, "copying to %s", to);
    return sync_path(to, err);
}

static int snapshot(const char *from, const char *to, struct error *err) {
    if (is_store(str_of(basename(from))))
        return db_snapshot(from, to, err) < 0 ? -1 : sync_path(to, err);
    CLEANUP(closep) int source = open_source(from, err);
    return source < 0 ? -1 : write_copy(source, to, err);
}

static int rename_file(const char *from, const char *to, struct error *err) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0
               ? error_errno(err, "moving %s to %s", from, to)
               : 0;
}

static int remove_entry(const char *path, const struct stat *info UNUSED, int kind UNUSED,
                        struct FTW *where UNUSED) {
    return remove(path);
}

static void remove_tree(const char *folder) {
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static int check_key(const char *pki_dir, struct error *err) {
    struct identity *identity = pki_load_new(pki_dir, err);
    identity_free(identity);
    return identity ? 0 : -1;
}

int backup_write(const struct conf *conf, const char *folder, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    char *draft = arena_printf(arena, "%s.XXXXXX", folder);
    if (check_key(conf->pki_dir, err) < 0)
        return error_wrap(err, "there is no master to back up");
    if (access(folder, F_OK) == 0)
        return error_set(err, "%s exists; name a new folder", folder);
    if (file_make_parents(folder, 0700, err) < 0)
        return -1;
    if (!mkdtemp(draft))
        return error_errno(err, "making %s", folder);
    int status = 0;
    for (size_t i = 0; i < PART_COUNT; i++) {
        const char *copy = arena_printf(arena, "%s/%s", draft, parts[i].name);
        struct move move = {live_folder(conf, i), copy, parts[i].is_saved, snapshot};
        status = status ?: carry_all(move, err);
    }
    if (status == 0 && rename_file(draft, folder, err) == 0)
        return sync_path(arena_printf(arena, "%s/..", folder), err);
    remove_tree(draft);
    return -1;
}

/* One part of a backup on its way back. Its files are opened beforehand, since only root may be
 * able to, while all that is written is written as the master's user. */
struct restoral {
    const char *saved, *staged;
    const struct value *paths;
    int *sources;
    size_t open_count;
};

static int open_saved(struct arena *arena, struct restoral *restoral, const struct part *part,
                      struct error *err) {
    if (!(restoral->paths = list_files(arena, restoral->saved, part->is_saved, err)))
        return -1;
    restoral->sources = arena_alloc(arena, restoral->paths->list.len * sizeof(int));
    for (size_t i = 0; i < restoral->paths->list.len; i++) {
        const char *path = restoral->paths->list.items[i]->str.data;
        int source = open_source(arena_printf(arena, "%s/%s", restoral->saved, path), err);
        if (source < 0)
            return -1;
        restoral->sources[restoral->open_count++] = source;
    }
    return 0;
}

static int check_store(const char *path, struct error *err) {
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size == 0) /* SQLite takes that for a sound store. */
        return error_set(err, "%s is empty", basename(path));
    return db_run_on(path, "PRAGMA quick_check(1)", err);
}

static int stage(const struct restoral *restoral, struct error *err) {
    remove_tree(restoral->staged);
    for (size_t i = 0; i < restoral->open_count; i++) {
        struct str path = restoral->paths->list.items[i]->str;
        CLEANUP(freep) char *to = xasprintf("%s/%s", restoral->staged, path.data);
        if (make_way(restoral->staged, to, err) < 0 ||
            write_copy(restoral->sources[i], to, err) < 0 ||
            (is_store(path) && check_store(to, err) < 0))
            return error_wrap(err, "restoring %s", restoral->saved);
    }
    return 0;
}

static int swap(const struct part *part, const char *live, const char *staged, const char *aside,
                struct error *err) {
    CLEANUP(freep) char *old = xasprintf("%s/%s", live, aside);
    if (carry_all((struct move){live, old, part->is_replaced, rename_file}, err) < 0)
        return -1;
    return carry_all((struct move){staged, live, part->is_saved, rename_file}, err);
}

/* All is copied and checked first, so that a full disk or a damaged backup changes nothing. */
static int put_back(const struct conf *conf, const struct restoral restorals[PART_COUNT],
                    const char *aside, struct error *err) {
    CLEANUP(closep) int lock = premises_lock(conf, 0, err);
    if (lock < 0)
        return err->code == EWOULDBLOCK ? error_wrap(err, "stop the master first") : -1;
    int status = file_make_folder(conf->pki_dir, 0700, err);
    for (size_t i = 0; i < PART_COUNT; i++)
        status = status ?: stage(&restorals[i], err);
    status = status ?: job_store_forget_open(restorals[CACHE].staged, err);
    for (size_t i = 0; i < PART_COUNT; i++) {
        status = status ?: swap(&parts[i], live_folder(conf, i), restorals[i].staged, aside, err);
        remove_tree(restorals[i].staged);
    }
    return status;
}

int backup_restore(const struct conf *conf, const char *folder, const char *aside,
                   struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct restoral restorals[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        restorals[i] =
            (struct restoral){.saved = arena_printf(arena, "%s/%s", folder, parts[i].name),
                              .staged = arena_printf(arena, "%s/restoring", live_folder(conf, i))};
    if (format_mark_check(restorals[KEYS].saved, err) < 0)
        return -1;
    if (check_key(restorals[KEYS].saved, err) < 0)
        return error_wrap(err, "%s is not a backup", folder);

    open_files_allow(SIZE_MAX);
    int status = 0;
    for (size_t i = 0; i < PART_COUNT; i++)
        status = status ?: open_saved(arena, &restorals[i], &parts[i], err);
    status = status ?: premises_act_as_owner(conf, err);
    status = status ?: put_back(conf, restorals, aside, err);
    for (size_t i = 0; i < PART_COUNT; i++)
        while (restorals[i].open_count > 0)
            close(restorals[i].sources[--restorals[i].open_count]);
    return status;
}

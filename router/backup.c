#include "router/backup.h"

#include "agent/pki.h"
#include "base/file.h"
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

struct move {
    const char *from, *to; /* Folders. */
    bool (*wanted)(struct str name);
    int (*carry)(const char *from, const char *to, struct error *err);
};

static int sync_path(const char *path, struct error *err) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "syncing %s", path) : 0;
}

static int carry_entry(struct move move, const char *name, struct error *err) {
    CLEANUP(freep) char *from = xasprintf("%s/%s", move.from, name);
    CLEANUP(freep) char *to = xasprintf("%s/%s", move.to, name);
    struct stat info;
    if (!move.wanted(str_of(name)) || lstat(from, &info) < 0 || !S_ISREG(info.st_mode))
        return 0;
    return file_make_folder(move.to, 0700, err) < 0 || move.carry(from, to, err) < 0
               ? -1
               : sync_path(move.to, err);
}

static int carry_all(struct move move, struct error *err) {
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandir(move.from, &entries, NULL, alphasort);
    int status = count < 0 && errno != ENOENT ? error_errno(err, "reading %s", move.from) : 0;
    for (int i = 0; i < count; i++) {
        status = status ?: carry_entry(move, entries[i]->d_name, err);
        free(entries[i]);
    }
    return status;
}

static int copy_file(const char *from, const char *to, struct error *err) {
    CLEANUP(closep) int source = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closep)
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return error_errno(err, "copying %s to %s", from, to);
    if (file_copy_fd(source, copy, err) < 0)
        return error_wrap(err, "copying %s to %s", from, to);
    return sync_path(to, err);
}

static int snapshot(const char *from, const char *to, struct error *err) {
    if (!is_store(str_of(basename(from))))
        return copy_file(from, to, err);
    return db_snapshot(from, to, err) < 0 ? -1 : sync_path(to, err);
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
    if (!mkdtemp(draft))
        return error_errno(err, "making %s", folder);
    /* Jobs go first, so that the roster knows each agent that they name. */
    struct move cache = {conf->cachedir, arena_printf(arena, "%s/cache", draft), is_store,
                         snapshot};
    struct move keys = {conf->pki_dir, arena_printf(arena, "%s/pki", draft), is_key_file, snapshot};
    if (carry_all(cache, err) == 0 && carry_all(keys, err) == 0 && sync_path(draft, err) == 0 &&
        rename_file(draft, folder, err) == 0)
        return sync_path(arena_printf(arena, "%s/..", folder), err);
    remove_tree(draft);
    return -1;
}

static int check_store(const char *path, const char *unused UNUSED, struct error *err) {
    return db_run_on(path, "PRAGMA quick_check(1)", err);
}

/* One of the master's two folders, and the backup's copy of it. */
struct part {
    const char *live, *saved, *staged;
    bool (*is_saved)(struct str name), (*is_replaced)(struct str name);
};

static int stage(const struct part *part, struct error *err) {
    remove_tree(part->staged);
    if (carry_all((struct move){part->saved, part->staged, part->is_saved, copy_file}, err) < 0 ||
        carry_all((struct move){part->staged, part->staged, is_store, check_store}, err) < 0)
        return error_wrap(err, "restoring %s", part->saved);
    return 0;
}

static int swap(const struct part *part, const char *aside, struct error *err) {
    CLEANUP(freep) char *old = xasprintf("%s/%s", part->live, aside);
    if (carry_all((struct move){part->live, old, part->is_replaced, rename_file}, err) < 0)
        return -1;
    return carry_all((struct move){part->staged, part->live, part->is_saved, rename_file}, err);
}

/* All is copied and checked first, so that a full disk or a damaged backup changes nothing. */
int backup_restore(const struct conf *conf, const char *folder, const char *aside,
                   struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct part keys = {conf->pki_dir, arena_printf(arena, "%s/pki", folder),
                              arena_printf(arena, "%s/restoring", conf->pki_dir), is_key_file,
                              is_ours};
    const struct part cache = {conf->cachedir, arena_printf(arena, "%s/cache", folder),
                               arena_printf(arena, "%s/restoring", conf->cachedir), is_store,
                               is_store_or_log};
    if (format_mark_check(keys.saved, err) < 0)
        return -1;
    if (check_key(keys.saved, err) < 0)
        return error_wrap(err, "%s is not a backup", folder);
    CLEANUP(closep) int lock = premises_lock(conf, 0, err);
    if (lock < 0)
        return err->code == EWOULDBLOCK ? error_wrap(err, "stop the master first") : -1;
    bool done = file_make_folder(conf->pki_dir, 0700, err) == 0 && stage(&keys, err) == 0 &&
                stage(&cache, err) == 0 && job_store_forget_open(cache.staged, err) == 0 &&
                swap(&keys, aside, err) == 0 && swap(&cache, aside, err) == 0;
    remove_tree(keys.staged);
    remove_tree(cache.staged);
    return done ? premises_act_as_owner(conf, err) : -1;
}

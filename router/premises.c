#include "router/premises.h"

#include "base/clock.h"
#include "base/file.h"
#include "router/format_mark.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAVING_MS = 60 * 1000
};

static int hand_over(int parent, const char *name, int flags, bool whole,
                     const struct passwd *user);

static int hand_over_entries(int fd, const char *prefix, const struct passwd *user) {
    CLEANUP(freep) struct dirent **entries = NULL;
    int count = scandirat(fd, ".", &entries, NULL, NULL), status = count < 0 ? -1 : 0;
    for (int i = 0; i < count; i++) {
        struct str name = str_of(entries[i]->d_name);
        if (str_starts_with(name, str_of(prefix)) && !str_is(name, ".") && !str_is(name, "..") &&
            entries[i]->d_type != DT_SOCK)
            status = status ?: hand_over(fd, name.data, O_RDONLY, true, user);
        free(entries[i]);
    }
    return status;
}

/* Gives away a file or folder of root's, the latter with its content if `whole`. A plain
 * file with one name cannot be a trap that the new owner laid to gain another of root's. */
static int hand_over(int parent, const char *name, int flags, bool whole,
                     const struct passwd *user) {
    struct stat info;
    CLEANUP(closep)
    int fd = openat(parent, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 || fstat(fd, &info) < 0)
        return errno == ELOOP ? 0 : -1;
    if (info.st_uid != 0 ||
        !(S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && info.st_nlink == 1)))
        return 0;
    if (S_ISDIR(info.st_mode) && whole && hand_over_entries(fd, "", user) < 0)
        return -1;
    return fchown(fd, user->pw_uid, user->pw_gid);
}

/* The folder and our own files in it. Salt's stay as they are. */
static int hand_over_folder(const char *path, const struct passwd *user, struct error *err) {
    CLEANUP(closep) int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || hand_over_entries(folder, "mangrove", user) < 0 ||
        hand_over(AT_FDCWD, path, O_RDONLY, false, user) < 0)
        return error_errno(err, "giving %s to user %s", path, user->pw_name);
    return 0;
}

int premises_become(const struct conf *conf, const char *user_name, const char *log_file,
                    struct error *err) {
    const char *folders[] = {conf->pki_dir, conf->cachedir, conf->sock_dir};
    const struct passwd *user = user_name ? getpwnam(user_name) : NULL;
    if (user_name && !user)
        return error_set(err, "there is no user named '%s'", user_name);
    if (!user || user->pw_uid == geteuid())
        return 0;
    if (geteuid() != 0)
        return error_set(err, "only root can start this as user '%s'", user_name);

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (file_make_folder(folders[i], 0700, err) < 0 ||
            hand_over_folder(folders[i], user, err) < 0)
            return -1;
    if (log_file && file_make_parents(log_file, 0755, err) < 0)
        return -1;
    if (log_file && hand_over(AT_FDCWD, log_file, O_WRONLY | O_CREAT, false, user) < 0)
        return error_errno(err, "giving %s to user %s", log_file, user_name);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    if (initgroups(user_name, gid) < 0 || setgid(gid) < 0 || setuid(uid) < 0)
        return error_errno(err, "becoming user '%s'", user_name);
    return 0;
}

int premises_act_as_owner(const struct conf *conf, struct error *err) {
    struct stat info;
    const struct passwd *owner = stat(conf->pki_dir, &info) == 0 ? getpwuid(info.st_uid) : NULL;
    CLEANUP(freep) char *name = owner ? xstrdup(owner->pw_name) : NULL;
    return premises_become(conf, conf->user ?: name, NULL, err);
}

static int open_lock(const struct conf *conf, int flags) {
    CLEANUP(freep) char *path = xasprintf("%s/mangrove.lock", conf->cachedir);
    return open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* The mark is the lock file's sticky bit, which needs no room on the disk. */
void premises_leaving(int lock) {
    fchmod(lock, S_ISVTX | 0600);
}

static bool holder_is_leaving(int lock) {
    struct stat info;
    return fstat(lock, &info) == 0 && info.st_mode & S_ISVTX;
}

int premises_lock(const struct conf *conf, int64_t wait_ms, struct error *err) {
    if (format_mark_check(conf->pki_dir, err) < 0 || format_mark_check(conf->cachedir, err) < 0 ||
        file_make_folder(conf->cachedir, 0700, err) < 0 ||
        file_make_folder(conf->sock_dir, 0700, err) < 0)
        return -1;
    int fd = open_lock(conf, O_RDWR | O_CREAT);
    if (fd < 0)
        return error_errno(err, "opening the lock in %s", conf->cachedir);
    for (int64_t start_ms = clock_monotonic_ms(); flock(fd, LOCK_EX | LOCK_NB) < 0;
         usleep(10 * 1000)) {
        if (clock_monotonic_ms() - start_ms >= (holder_is_leaving(fd) ? LEAVING_MS : wait_ms)) {
            close(fd);
            return error_set_code(err, EWOULDBLOCK, "this node is already running (%s is locked)",
                                  conf->cachedir);
        }
        futimens(fd, NULL);
    }
    if (holder_is_leaving(fd))
        fchmod(fd, 0600);
    return fd;
}

bool premises_are_locked(const struct conf *conf) {
    CLEANUP(closep) int fd = open_lock(conf, O_RDONLY);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

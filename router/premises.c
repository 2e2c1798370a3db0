#include "router/premises.h"

#include "base/clock.h"
#include "base/file.h"
#include "router/format_mark.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LEAVING_MS = 60 * 1000
};

/* A plain file with one name cannot be a trap that the new owner laid to gain another of root's. */
static int hand_over_file(int folder, const char *name, int flags, const struct passwd *user) {
    struct stat info;
    CLEANUP(closep)
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 || fstat(fd, &info) < 0)
        return errno == ELOOP ? 0 : -1;
    bool safe = S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && info.st_nlink == 1);
    return safe && info.st_uid == 0 ? fchown(fd, user->pw_uid, user->pw_gid) : 0;
}

/* The folder and our own files in it. Salt's stay as they are. */
static int hand_over_folder(const char *path, const struct passwd *user, struct error *err) {
    DIR *folder = opendir(path);
    int status = folder ? hand_over_file(AT_FDCWD, path, O_RDONLY, user) : -1;
    for (const struct dirent *entry; status == 0 && (entry = readdir(folder));)
        if (str_starts_with(str_of(entry->d_name), STR("mangrove")) && entry->d_type != DT_SOCK)
            status = hand_over_file(dirfd(folder), entry->d_name, O_RDONLY, user);
    if (status < 0)
        error_errno(err, "giving %s to user %s", path, user->pw_name);
    if (folder)
        closedir(folder);
    return status;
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
    if (log_file && hand_over_file(AT_FDCWD, log_file, O_WRONLY | O_CREAT, user) < 0)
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

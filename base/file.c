#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read_fd(int fd, size_t max_bytes, struct buf *out, struct error *err) {
    for (size_t start = out->len; out->len - start <= max_bytes;) {
        char *end = buf_reserve(out, 4096);
        ssize_t got = read(fd, end, out->cap - out->len - 1);
        if (got == 0)
            return 0;
        if (got > 0)
            out->len += (size_t)got;
        else if (errno != EINTR)
            return error_set_code(err, errno, "%s", strerror(errno));
    }
    return error_set_code(err, EFBIG, "it is larger than the limit of %zu bytes", max_bytes);
}

int file_read(const char *path, size_t max_bytes, struct buf *out, struct error *err) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(err, "reading %s", path);
    return file_read_fd(fd, max_bytes, out, err) < 0 ? error_wrap(err, "reading %s", path) : 0;
}

int file_write_all(int fd, struct str bytes, struct error *err) {
    while (bytes.len) {
        ssize_t written = write(fd, bytes.data, bytes.len);
        if (written >= 0)
            bytes = str_slice(bytes, (size_t)written, bytes.len);
        else if (errno != EINTR)
            return error_set_code(err, errno, "%s", strerror(errno));
    }
    return 0;
}

int file_copy_fd(int from, int to, struct error *err) {
    char block[1 << 16];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from, block, sizeof block)));) {
        if (got < 0)
            return error_set_code(err, errno, "%s", strerror(errno));
        if (file_write_all(to, str_bytes(block, (size_t)got), err) < 0)
            return -1;
    }
    return 0;
}

static int sync_parent(const char *path) {
    CLEANUP(freep) char *copy = xstrdup(path);
    CLEANUP(closep) int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -1 : fsync(fd);
}

int file_replace(const char *path, struct str bytes, mode_t mode, struct error *err) {
    CLEANUP(freep) char *temporary = xasprintf("%s.XXXXXX", path);
    CLEANUP(closep) int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "writing %s", path);
    if (file_write_all(fd, bytes, err) < 0)
        error_wrap(err, "writing %s", path);
    else if (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(temporary, path) < 0)
        error_errno(err, "writing %s", path);
    else
        return sync_parent(path) < 0 ? error_errno(err, "syncing the folder of %s", path) : 0;
    unlink(temporary);
    return -1;
}

static bool made_or_found(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0)
        return true;
    struct stat info;
    if (errno != EEXIST || stat(path, &info) < 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(info.st_mode);
}

int file_make_folder(const char *path, mode_t mode, struct error *err) {
    if (made_or_found(path, mode))
        return 0;
    if (errno == ENOENT && strchr(path, '/')) {
        if (file_make_parents(path, 0755, err) < 0)
            return -1;
        if (made_or_found(path, mode))
            return 0;
    }
    return error_errno(err, "making the folder %s", path);
}

int file_make_parents(const char *path, mode_t mode, struct error *err) {
    CLEANUP(freep) char *copy = xstrdup(path);
    return file_make_folder(dirname(copy), mode, err);
}

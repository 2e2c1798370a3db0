#include "agent/fs/writer.h"

#include "agent/fs/tree.h"
#include "agent/fs/xattrs.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40,
    MAX_STEM_BYTES = 200
};

/* Unlike realpath, this follows a link whose target is yet to be made. */
static const char *follow_links(struct arena *arena, const char *path, struct error *err) {
    /* The kernel is asked first, as it refuses loops and a stranger's link in /tmp. */
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno != ENOENT) {
            error_format_errno(err, "writing %s", path);
            return NULL;
        }
    } else if (!S_ISREG(status.st_mode)) {
        return path;
    }
    const char *target;
    for (int i = 0; i < MAX_LINKS && (target = tree_read_link(arena, path, err)); i++)
        path = tree_join(arena, tree_dirname(arena, path), target);
    return path;
}

/* The leading dot hides the file from programs that read all of a folder. */
static int make_temporary(struct writer *writer, struct str folder) {
    free(writer->temporary);
    writer->temporary =
        xasprintf("%.*s.%.*s.XXXXXX", STR_ARG(folder), MAX_STEM_BYTES, tree_basename(writer->path));
    writer->fd = mkostemp(writer->temporary, O_CLOEXEC);
    return writer->fd;
}

int writer_open(struct writer *writer, const char *path, bool follow, struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    *writer = (struct writer){.fd = -1};
    if (follow && !(path = follow_links(scratch, path, err)))
        return -1;
    writer->path = xstrdup(path);
    struct stat old;
    bool exists = (follow ? stat : lstat)(path, &old) == 0 && !S_ISLNK(old.st_mode);
    if (exists && S_ISDIR(old.st_mode))
        return error_set_code(err, EISDIR, "writing %s: it is a folder", path);
    if (!exists || S_ISREG(old.st_mode)) {
        if (make_temporary(writer, str_bytes(path, (size_t)(tree_basename(path) - path))) >= 0)
            return 0;
        /* Only a folder that takes no new files at all, such as /proc, is a reason to go on. */
        if (!exists || (errno != ENOENT && errno != EACCES && errno != EROFS))
            return error_errno(err, "writing %s", path);
    }
    writer->in_place = true;
    return make_temporary(writer, STR(P_tmpdir "/")) < 0 ? error_errno(err, "writing %s", path) : 0;
}

int writer_add(struct writer *writer, struct str bytes, struct error *err) {
    if (file_write_all(writer->fd, bytes, err) < 0)
        return error_wrap(err, "writing %s", writer->path);
    return 0;
}

int writer_add_file(struct writer *writer, int fd, struct error *err) {
    if (file_copy_fd(fd, writer->fd, err) < 0)
        return error_wrap(err, "copying to %s", writer->path);
    return 0;
}

static int overwrite(struct writer *writer, struct attrs attrs, struct error *err) {
    struct stat old;
    if (stat(writer->path, &old) < 0 || lseek(writer->fd, 0, SEEK_SET) < 0)
        return error_errno(err, "writing %s", writer->path);
    if (attrs_apply(writer->path, attrs_lacking(attrs, &old), true, err) < 0)
        return -1;
    CLEANUP(closep) int fd = open(writer->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(err, "writing %s", writer->path);
    return file_copy_fd(writer->fd, fd, err) < 0 ? error_wrap(err, "writing %s", writer->path) : 0;
}

/* Gives the new file what was asked for, and for the rest what the `old` one has, if any. */
static int dress(struct writer *writer, struct attrs attrs, const struct stat *old,
                 struct error *err) {
    uid_t uid = old && attrs.uid == ATTRS_ANY_USER ? old->st_uid : attrs.uid;
    gid_t gid = old && attrs.gid == ATTRS_ANY_GROUP ? old->st_gid : attrs.gid;
    mode_t mode = (mode_t)attrs.mode;
    if (attrs.mode == ATTRS_ANY_MODE && !old)
        mode = attrs_masked(DEFFILEMODE);
    else if (attrs.mode == ATTRS_ANY_MODE) /* As with chown, a new owner ends the set-id bits. */
        mode = old->st_mode & (uid == old->st_uid && gid == old->st_gid ? ALLPERMS : ACCESSPERMS);
    if (fchown(writer->fd, uid, gid) < 0)
        return error_errno(err, "setting the owner of %s", writer->path);
    if (old && xattrs_carry_over(writer->path, writer->fd, mode, err) < 0)
        return -1;
    if (fchmod(writer->fd, mode) < 0)
        return error_errno(err, "setting the mode of %s", writer->path);
    return 0;
}

int writer_commit(struct writer *writer, struct attrs attrs, struct error *err) {
    if (writer->in_place)
        return overwrite(writer, attrs, err);
    struct stat old;
    bool replacing = lstat(writer->path, &old) == 0 && S_ISREG(old.st_mode);
    if (dress(writer, attrs, replacing ? &old : NULL, err) < 0)
        return -1;
    /* A crash must not leave an empty file where there was a good one. */
    if (replacing && fsync(writer->fd) < 0)
        return error_errno(err, "writing %s", writer->path);
    if (rename(writer->temporary, writer->path) < 0)
        return errno == EBUSY ? overwrite(writer, attrs, err)
                              : error_errno(err, "replacing %s", writer->path);
    free(writer->temporary);
    writer->temporary = NULL;
    return 0;
}

void writer_close(struct writer *writer) {
    if (writer->path && writer->fd >= 0) {
        if (writer->temporary)
            unlink(writer->temporary);
        close(writer->fd);
    }
    free(writer->temporary);
    free(writer->path);
    *writer = (struct writer){0};
}

int writer_put(const char *path, struct str bytes, struct attrs attrs, struct error *err) {
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, path, true, err) < 0 || writer_add(&writer, bytes, err) < 0)
        return -1;
    return writer_commit(&writer, attrs, err);
}

int writer_put_file(const char *path, int fd, struct attrs attrs, struct error *err) {
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, path, true, err) < 0 || writer_add_file(&writer, fd, err) < 0)
        return -1;
    return writer_commit(&writer, attrs, err);
}

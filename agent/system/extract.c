/* The half of extract.h that writes. */
#include "agent/fs/tree.h"
#include "agent/system/extract_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A folder's owner, mode and time are set last, as they could keep its members out. */
struct unfinished_folder {
    const char *path;
    struct stat status;
};

struct extraction {
    struct function_context *ctx;
    struct extract_reader reader;
    int root;
    struct unfinished_folder *folders;
    size_t folder_count, folder_cap;
};

static int step_down(int parent, const char *name, const struct attrs *owner_if_new) {
    int fd = openat(parent, name, FOLDER_FLAGS);
    if (fd >= 0 || errno != ENOENT || !owner_if_new)
        return fd;
    if (mkdirat(parent, name, 0755) < 0 ||
        fchownat(parent, name, owner_if_new->uid, owner_if_new->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return openat(parent, name, FOLDER_FLAGS);
}

/* Opens the folder that the clean `path` lies in, or returns -1 with errno. With `owner_if_new`,
 * it makes the folders that are missing. */
static int open_parent(int root, const char *path, const struct attrs *owner_if_new) {
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        CLEANUP(freep) char *name = str_dup(str_bytes(path, (size_t)(slash - path)));
        CLEANUP(closep) int parent = fd;
        fd = step_down(parent, name, owner_if_new);
    }
    return fd;
}

/* The archive's owner, by name where this machine has it, as tar does for root. */
static void choose_owner(struct extraction *job, struct stat *status) {
    const struct extract_reader *reader = &job->reader;
    struct attrs owner = ATTRS_ANY, given = reader->options->owner;
    if (reader->is_tar && geteuid() == 0 && !reader->options->ignore_owners) {
        const char *user = reader->lib->entry_uname(reader->entry);
        const char *group = reader->lib->entry_gname(reader->entry);
        struct error unknown;
        attrs_resolve(job->ctx, user && *user ? user : NULL, group && *group ? group : NULL,
                      ATTRS_ANY_MODE, &owner, &unknown);
        owner.uid = owner.uid == ATTRS_ANY_USER ? status->st_uid : owner.uid;
        owner.gid = owner.gid == ATTRS_ANY_GROUP ? status->st_gid : owner.gid;
    }
    /* A set-id bit was meant for the archive's owner, and no other. */
    if (given.uid != ATTRS_ANY_USER ? given.uid != owner.uid : owner.uid == ATTRS_ANY_USER)
        status->st_mode &= ~(mode_t)S_ISUID;
    if (!S_ISDIR(status->st_mode) &&
        (given.gid != ATTRS_ANY_GROUP ? given.gid != owner.gid : owner.gid == ATTRS_ANY_GROUP))
        status->st_mode &= ~(mode_t)S_ISGID;
    status->st_uid = given.uid == ATTRS_ANY_USER ? owner.uid : given.uid;
    status->st_gid = given.gid == ATTRS_ANY_GROUP ? owner.gid : given.gid;
}

/* Zip files from other systems have no modes, and libarchive makes up wide ones. */
static void choose_mode(const struct extract_reader *reader, struct stat *status) {
    mode_t mode = status->st_mode & ALLPERMS;
    if (reader->options->ignore_modes)
        mode = S_ISDIR(status->st_mode) ? ACCESSPERMS : DEFFILEMODE;
    if (reader->options->ignore_modes || !reader->is_tar)
        mode = attrs_masked(mode);
    status->st_mode = (status->st_mode & S_IFMT) | mode;
}

static int dress(int fd, const struct stat *status) {
    const struct timespec times[] = {{0, UTIME_OMIT}, status->st_mtim};
    if (fchown(fd, status->st_uid, status->st_gid) < 0 ||
        fchmod(fd, status->st_mode & ALLPERMS) < 0)
        return -1;
    return futimens(fd, times);
}

static int write_file(const struct extract_reader *reader, int parent, const char *name,
                      const struct stat *status, struct error *err) {
    CLEANUP(closep) int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && reader->lib->read_data_into_fd(reader->archive, fd) != ARCHIVE_OK)
        return extract_reader_failure(reader, err);
    return fd < 0 || dress(fd, status) < 0 ? error_errno(err, "writing it") : 0;
}

static int make_special(const struct extraction *job, int parent, const char *name,
                        const struct stat *status) {
    const struct extract_reader *reader = &job->reader;
    if (reader->hard_link) {
        CLEANUP(closep) int from = open_parent(job->root, reader->hard_link, NULL);
        return from < 0 ? -1 : linkat(from, tree_basename(reader->hard_link), parent, name, 0);
    }
    const char *target = reader->lib->entry_symlink(reader->entry);
    if (S_ISLNK(status->st_mode) ? symlinkat(target ? target : "", parent, name)
                                 : mkfifoat(parent, name, status->st_mode & ACCESSPERMS))
        return -1;
    return fchownat(parent, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW);
}

/* Makes the member under another name and renames it, so what was there is never written to. */
static int place(const struct extraction *job, int parent, const struct stat *status,
                 struct error *err) {
    const struct extract_reader *reader = &job->reader;
    char temporary[32];
    snprintf(temporary, sizeof temporary, ".mangrove-%08" PRIx32, randombytes_random());
    int made = 0;
    if (S_ISREG(status->st_mode) && !reader->hard_link)
        made = write_file(reader, parent, temporary, status, err);
    else if (make_special(job, parent, temporary, status) < 0)
        made = error_errno(err, "making it");
    if (made == 0 && renameat(parent, temporary, parent, tree_basename(reader->member.path)) < 0)
        made = error_errno(err, "putting it in place");
    /* Renaming a hard link onto the same file succeeds and leaves both names. */
    if (made < 0 || reader->hard_link)
        unlinkat(parent, temporary, 0);
    return made;
}

static int extract_member(struct extraction *job, struct error *err) {
    const struct extract_member *member = &job->reader.member;
    struct stat status = member->status;
    choose_mode(&job->reader, &status);
    choose_owner(job, &status);
    CLEANUP(closep) int parent = open_parent(job->root, member->path, &job->reader.options->owner);
    if (parent < 0)
        return error_errno(err, "entering its folder, without following links");
    if (!S_ISDIR(status.st_mode))
        return place(job, parent, &status, err);
    if (mkdirat(parent, tree_basename(member->path), 0700) < 0 && errno != EEXIST)
        return error_errno(err, "making it");
    struct arena *arena = job->ctx->arena;
    job->folders =
        arena_grow(arena, job->folders, job->folder_count, &job->folder_cap, sizeof *job->folders);
    job->folders[job->folder_count++] =
        (struct unfinished_folder){arena_printf(arena, "%s", member->path), status};
    return 0;
}

static int finish_folders(const struct extraction *job, struct error *err) {
    for (size_t i = job->folder_count; i-- > 0;) {
        const struct unfinished_folder *folder = &job->folders[i];
        CLEANUP(closep) int parent = open_parent(job->root, folder->path, NULL);
        CLEANUP(closep)
        int fd = parent < 0 ? -1 : step_down(parent, tree_basename(folder->path), NULL);
        if (fd < 0 || dress(fd, &folder->status) < 0)
            return error_errno(err, "setting the owner and mode of %s", folder->path);
    }
    return 0;
}

int extract_all(struct function_context *ctx, int fd, const struct extract_options *options,
                const char *folder, struct error *err) {
    CLEANUP(closep) int root = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, "entering %s", folder);
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct extraction job = {ctx, .root = root};
    int status = extract_reader_open(&job.reader, fd, options, err);
    while (status >= 0 && (status = extract_reader_next(&job.reader, scratch, err)) > 0) {
        if (*job.reader.member.path && extract_member(&job, err) < 0)
            status = error_wrap(err, "the member %s", job.reader.member.name);
        arena_reset(scratch);
    }
    extract_reader_close(&job.reader);
    return status < 0 ? -1 : finish_folders(&job, err);
}

int extract_set_owner(const char *folder, const char *path, struct attrs owner, struct error *err) {
    CLEANUP(closep) int root = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closep) int parent = root < 0 ? -1 : open_parent(root, path, NULL);
    if (parent < 0 ||
        fchownat(parent, tree_basename(path), owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "setting the owner of %s in %s", path, folder);
    return 0;
}

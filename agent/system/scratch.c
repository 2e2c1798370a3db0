#include "agent/system/scratch.h"

#include "agent/fs/attrs.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void remove_file(void *path) {
    unlink(path);
}

static const char *choose_folder(const char *wanted, uid_t owner) {
    struct stat status;
    if (wanted && stat(wanted, &status) == 0 && (status.st_uid == 0 || status.st_uid == owner) &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)) && access(wanted, W_OK) == 0)
        return wanted;
    const char *configured = getenv("TMPDIR");
    return configured && *configured == '/' ? configured : "/tmp";
}

/* Returns a descriptor. */
static int create(struct function_context *ctx, struct scratch_spec spec, char **path,
                  struct error *err) {
    struct attrs attrs;
    if (attrs_resolve(ctx, spec.owner, NULL, ATTRS_ANY_MODE, &attrs, err) < 0)
        return error_set(err, "there is no user '%s'", spec.owner);
    const char *suffix = spec.suffix ? spec.suffix : "";
    const char *folder = choose_folder(spec.folder, spec.owner ? attrs.uid : geteuid());
    *path = arena_printf(ctx->arena, "%s/.mangrove-XXXXXX%s", folder, suffix);
    int fd = mkostemps(*path, (int)strlen(suffix), O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "making a temporary file in %s", folder);
    arena_defer(ctx->arena, remove_file, *path);
    if (fchown(fd, attrs.uid, attrs.gid) == 0 && fchmod(fd, spec.mode) == 0)
        return fd;
    error_format_errno(err, "handing over %s", *path);
    close(fd);
    return -1;
}

const char *scratch_from_text(struct function_context *ctx, struct scratch_spec spec,
                              struct str text, struct error *err) {
    char *path = NULL;
    CLEANUP(closep) int fd = create(ctx, spec, &path, err);
    return fd < 0 || file_write_all(fd, text, err) < 0 ? NULL : path;
}

const char *scratch_from_source(struct function_context *ctx, struct scratch_spec spec,
                                struct source *source, struct error *err) {
    CLEANUP(closep) int from = source_open(ctx, source, NULL, err);
    return from < 0 ? NULL : scratch_from_fd(ctx, spec, from, err);
}

const char *scratch_from_fd(struct function_context *ctx, struct scratch_spec spec, int from,
                            struct error *err) {
    char *path = NULL;
    CLEANUP(closep) int to = create(ctx, spec, &path, err);
    return to < 0 || file_copy_fd(from, to, err) < 0 ? NULL : path;
}

/* file.*: making, moving and removing files and folders, and setting their owners and modes. */
#include "agent/fs/writer.h"
#include "agent/modules/file/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* One struct serves all: each table names the fields that its function takes. */
struct change_args {
    const char *path, *source, *user, *group;
    int mode;
    int64_t atime, mtime, length;
    bool force, atomic, recurse, remove_existing, rename_only;
};

#define ROW(...) ARG(struct change_args, __VA_ARGS__)
#define PATH_AS(name, doc) ARG_AS(name, struct change_args, path, ARG_TEXT, doc, .required = true)
#define SOURCE_ROW(doc) ARG_AS("src", struct change_args, source, ARG_TEXT, doc, .required = true)
#define USER_ROW ROW(user, ARG_TEXT, "The owner, by name or number.")
#define GROUP_ROW ROW(group, ARG_TEXT, "The group, by name or number.")

static const struct arg_spec chown_spec[] = {
    PATH_ROW(struct change_args), USER_ROW, GROUP_ROW, {0}};
static const struct arg_spec chgrp_spec[] = {PATH_ROW(struct change_args), GROUP_ROW, {0}};

static const struct arg_spec set_mode_spec[] = {
    PATH_ROW(struct change_args),
    ROW(mode, ARG_MODE, "The mode in octal.", .required = true),
    {0},
};

static const struct arg_spec mkdir_spec[] = {
    ARG_AS("dir_path", struct change_args, path, ARG_TEXT, "The folder.", .required = true,
           .alias = "name"),
    USER_ROW,
    GROUP_ROW,
    ROW(mode, ARG_MODE, "The mode of each new folder."),
    {0},
};

static const struct arg_spec makedirs_spec[] = {
    PATH_AS("path", "A file's path, or a folder's with a slash at the end."),
    USER_ROW,
    GROUP_ROW,
    ROW(mode, ARG_MODE, "The mode of each new folder."),
    {0},
};

static const struct arg_spec remove_spec[] = {
    PATH_ROW(struct change_args), ARG_IGNORE("force"), {0}};

static const struct arg_spec rmdir_spec[] = {
    PATH_ROW(struct change_args),
    ARG_REFUSE("recurse"),
    ARG_REFUSE("verbose"),
    ARG_REFUSE("older_than"),
    {0},
};

static const struct arg_spec touch_spec[] = {
    PATH_AS("name", "The path."),
    ROW(atime, ARG_INT, "The time of last access, in seconds since 1970. -1 for now.",
        .fallback = "-1"),
    ROW(mtime, ARG_INT, "The time of last change, likewise.", .fallback = "-1"),
    {0},
};

static const struct arg_spec truncate_spec[] = {
    PATH_ROW(struct change_args),
    ROW(length, ARG_INT, "The size in bytes.", .required = true),
    {0},
};

static const struct arg_spec link_spec[] = {
    SOURCE_ROW("The file."), PATH_AS("path", "Its new name."), {0}};

static const struct arg_spec symlink_spec[] = {
    SOURCE_ROW("What the link points to."),
    PATH_AS("path", "The link."),
    ROW(force, ARG_BOOL, "Replace a file or link that is there."),
    ROW(atomic, ARG_BOOL, "The same as force."),
    {0},
};

static const struct arg_spec rename_spec[] = {
    SOURCE_ROW("The old path."), PATH_AS("dst", "The new path."), {0}};

static const struct arg_spec move_spec[] = {
    SOURCE_ROW("The old path."),
    PATH_AS("dst", "The new path, or a folder to move it into."),
    ARG_AS("disallow_copy_and_unlink", struct change_args, rename_only, ARG_BOOL,
           "Act as file.rename."),
    {0},
};

static const struct arg_spec copy_spec[] = {
    SOURCE_ROW("A file or folder."),
    PATH_AS("dst", "The path of the copy."),
    ROW(recurse, ARG_BOOL, "Allow folders."),
    ROW(remove_existing, ARG_BOOL,
        "Remove a folder that is there first, and do not merge with it."),
    {0},
};

static struct value *true_unless(struct function_context *ctx, int result) {
    return result < 0 ? NULL : value_bool(ctx->arena, true);
}

/* For a system call's `result`. */
static struct value *true_unless_errno(struct function_context *ctx, int result, const char *doing,
                                       const char *path, struct error *err) {
    return true_unless(ctx, result < 0 ? error_errno(err, "%s %s", doing, path) : 0);
}

/* A job has no working folder that its sender could know of. */
static const char *absolute(struct function_context *ctx, const char *given, struct error *err) {
    const char *path = tree_expand_home(ctx->arena, given);
    if (*path == '/')
        return path;
    error_format(err, EINVAL, "'%s' is not an absolute path", given);
    return NULL;
}

static struct value *change_owner(struct function_context *ctx, const struct change_args *args,
                                  bool follow, struct error *err) {
    struct attrs attrs;
    const char *path = PATH_OF(ctx, args);
    if (attrs_resolve(ctx, args->user, args->group, ATTRS_ANY_MODE, &attrs, err) < 0 ||
        attrs_apply(path, attrs, follow && access(path, F_OK) == 0, err) < 0)
        return NULL;
    return value_null(ctx->arena);
}

static struct value *file_chown(struct function_context *ctx, const void *args, struct error *err) {
    return change_owner(ctx, args, true, err);
}

static struct value *file_lchown(struct function_context *ctx, const void *args,
                                 struct error *err) {
    return change_owner(ctx, args, false, err);
}

static struct value *file_set_mode(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct change_args *args = raw;
    if (attrs_apply(PATH_OF(ctx, args), (struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, args->mode},
                    true, err) < 0)
        return NULL;
    return attrs_mode_text(ctx->arena, (mode_t)args->mode);
}

static int make_folders(struct function_context *ctx, const char *path,
                        const struct change_args *args, struct error *err) {
    struct attrs attrs;
    return attrs_resolve(ctx, args->user, args->group, args->mode, &attrs, err) < 0
               ? -1
               : tree_make_folders(path, attrs, err);
}

static struct value *file_mkdir(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    return true_unless(ctx, make_folders(ctx, PATH_OF(ctx, args), args, err));
}

static struct value *file_makedirs(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct change_args *args = raw;
    const char *folder = tree_normalize(ctx->arena, tree_dirname(ctx->arena, PATH_OF(ctx, args)));
    if (tree_is_folder(folder))
        return value_printf(ctx->arena, "Directory '%s' already exists", folder);
    return make_folders(ctx, folder, args, err) < 0 ? NULL : value_null(ctx->arena);
}

static struct value *file_remove(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    const char *path = absolute(ctx, args->path, err);
    if (path && !tree_exists(path))
        return value_bool(ctx->arena, false);
    return path ? true_unless(ctx, tree_remove(path, err)) : NULL;
}

static struct value *file_rmdir(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    const char *path = absolute(ctx, args->path, err);
    int result = path ? rmdir(path) : -1;
    if (path && result < 0 && errno == ENOTEMPTY)
        return value_bool(ctx->arena, false);
    return path ? true_unless_errno(ctx, result, "removing", path, err) : NULL;
}

static struct value *file_touch(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    return true_unless(ctx, tree_touch(PATH_OF(ctx, args), args->atime, args->mtime, err));
}

static struct value *file_truncate(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct change_args *args = raw;
    int result = truncate(PATH_OF(ctx, args), args->length);
    return true_unless_errno(ctx, result, "truncating", args->path, err) ? value_null(ctx->arena)
                                                                         : NULL;
}

static struct value *file_link(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    const char *source = absolute(ctx, args->source, err);
    if (!source)
        return NULL;
    return true_unless(ctx, link(source, PATH_OF(ctx, args)) < 0
                                ? error_errno(err, "linking %s to %s", args->path, source)
                                : 0);
}

static struct value *file_symlink(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct change_args *args = raw;
    const char *path = absolute(ctx, args->path, err);
    if (!path)
        return NULL;
    const char *target = tree_read_link(ctx->arena, path, err);
    if (target && strcmp(target, args->source) == 0)
        return value_bool(ctx->arena, true);
    if (args->force || args->atomic)
        return true_unless(ctx, tree_link(args->source, path, err));
    return true_unless_errno(ctx, symlink(args->source, path), "making the link", path, err);
}

static struct value *file_rename(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    const char *source = absolute(ctx, args->source, err);
    if (!source)
        return NULL;
    return true_unless(ctx, rename(source, PATH_OF(ctx, args)) < 0
                                ? error_errno(err, "renaming %s to %s", source, args->path)
                                : 0);
}

static struct value *file_move(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    if (args->rename_only)
        return file_rename(ctx, args, err);
    const char *source = absolute(ctx, args->source, err), *path = absolute(ctx, args->path, err);
    if (!source || !path)
        return NULL;
    const char *to = path;
    if (tree_is_folder(path) &&
        tree_exists(to = tree_join(ctx->arena, path,
                                   tree_basename(tree_trim_slashes(ctx->arena, source))))) {
        error_format(err, EEXIST, "%s already exists", to);
        return NULL;
    }
    if (tree_move(source, to, err) < 0)
        return NULL;
    struct value *report = value_map(ctx->arena);
    value_set_bool(report, "result", true);
    value_set(report, "comment", value_printf(ctx->arena, "'%s' moved to '%s'", source, path));
    return report;
}

static int copy_folder(struct function_context *ctx, const struct change_args *args,
                       const char *source, const struct stat *status, struct error *err) {
    const char *path = tree_resolve(ctx->arena, PATH_OF(ctx, args));
    const char *from = tree_resolve(ctx->arena, source);
    if (!args->recurse)
        return error_set(err, "%s is a folder, which needs recurse=True", source);
    if (str_starts_with(str_of(tree_join(ctx->arena, from, "")),
                        str_of(tree_join(ctx->arena, path, ""))) &&
        args->remove_existing)
        return error_set(err, "removing %s would remove the source", path);
    if ((args->remove_existing && tree_remove(path, err) < 0) ||
        tree_make_folders(tree_dirname(ctx->arena, path), ATTRS_ANY, err) < 0 ||
        tree_copy(from, path, false, err) < 0)
        return -1;
    return attrs_apply(path, attrs_of(status), true, err);
}

static struct value *file_copy(struct function_context *ctx, const void *raw, struct error *err) {
    const struct change_args *args = raw;
    const char *source = absolute(ctx, args->source, err);
    if (!source)
        return NULL;
    CLEANUP(closep) int fd = open(source, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return true_unless_errno(ctx, -1, "reading", source, err);
    if (S_ISDIR(status.st_mode))
        return true_unless(ctx, copy_folder(ctx, args, source, &status, err));
    struct attrs attrs = attrs_of(&status);
    if (geteuid() != 0) /* Only root can give a file away. */
        attrs = (struct attrs){ATTRS_ANY_USER, ATTRS_ANY_GROUP, attrs.mode & ACCESSPERMS};
    return true_unless(ctx, writer_put_file(PATH_OF(ctx, args), fd, attrs, err));
}

const struct function_def file_change_functions[] = {
    {"file.chgrp", file_chown, chgrp_spec, .doc = "Set a file's group."},
    {"file.chown", file_chown, chown_spec, .doc = "Set a file's owner and group."},
    {"file.copy", file_copy, copy_spec, .doc = "Copy a file or folder, with its owner and mode."},
    {"file.lchown", file_lchown, chown_spec, .doc = "Set the owner and group of a link itself."},
    {"file.link", file_link, link_spec, .doc = "Make a hard link."},
    {"file.makedirs", file_makedirs, makedirs_spec, .doc = "Make the folder that a path lies in."},
    {"file.mkdir", file_mkdir, mkdir_spec,
     .doc = "Make a folder, and any that are missing above it."},
    {"file.move", file_move, move_spec,
     .doc = "Move a file or folder, also to another file system."},
    {"file.remove", file_remove, remove_spec,
     .doc = "Remove a file, or a folder with all that is in it."},
    {"file.rename", file_rename, rename_spec,
     .doc = "Rename a file or folder within a file system."},
    {"file.rmdir", file_rmdir, rmdir_spec, .doc = "Remove a folder if it is empty."},
    {"file.set_mode", file_set_mode, set_mode_spec, .doc = "Set a file's mode."},
    {"file.symlink", file_symlink, symlink_spec, .doc = "Make a symbolic link."},
    {"file.touch", file_touch, touch_spec, .doc = "Make an empty file, or set the times of one."},
    {"file.truncate", file_truncate, truncate_spec, .doc = "Cut or extend a file to a size."},
    {0},
};

/* file.*: names, and what is there under them. */
#include "agent/modules/file/path.h"

#include <glob.h>
#include <unistd.h>

const struct arg_spec path_spec[] = {PATH_ROW(struct path_args), {0}};

static const char *path_in(struct function_context *ctx, const struct path_args *args) {
    return PATH_OF(ctx, args);
}

static struct value *file_basename(struct function_context *ctx, const void *raw,
                                   UNUSED struct error *err) {
    const struct path_args *args = raw;
    return value_text(ctx->arena, tree_basename(args->path));
}

static struct value *file_dirname(struct function_context *ctx, const void *raw,
                                  UNUSED struct error *err) {
    const struct path_args *args = raw;
    return value_text(ctx->arena, tree_dirname(ctx->arena, args->path));
}

static struct value *file_normpath(struct function_context *ctx, const void *raw,
                                   UNUSED struct error *err) {
    const struct path_args *args = raw;
    return value_text(ctx->arena, tree_normalize(ctx->arena, args->path));
}

static struct value *file_pardir(struct function_context *ctx, UNUSED const void *args,
                                 UNUSED struct error *err) {
    return value_text(ctx->arena, "..");
}

struct join_args {
    const char *path;
    struct value *parts;
};

static const struct arg_spec join_spec[] = {
    PATH_ROW(struct join_args),
    ARG(struct join_args, parts, ARG_VARARGS, "What follows it."),
    {0},
};

static struct value *file_join(struct function_context *ctx, const void *raw,
                               UNUSED struct error *err) {
    const struct join_args *args = raw;
    const char *path = args->path;
    for (size_t i = 0; i < args->parts->list.len; i++)
        path =
            tree_join(ctx->arena, path, args_as_str(ctx->arena, args->parts->list.items[i]).data);
    return value_text(ctx->arena, path);
}

static struct value *file_exists(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    struct stat status;
    return value_bool(ctx->arena,
                      stat(path_in(ctx, args), &status) == 0 && S_ISREG(status.st_mode));
}

static struct value *directory_exists(struct function_context *ctx, const void *args,
                                      UNUSED struct error *err) {
    return value_bool(ctx->arena, tree_is_folder(path_in(ctx, args)));
}

static struct value *is_link(struct function_context *ctx, const void *args,
                             UNUSED struct error *err) {
    struct stat status;
    return value_bool(ctx->arena,
                      lstat(path_in(ctx, args), &status) == 0 && S_ISLNK(status.st_mode));
}

static struct value *is_hardlink(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    struct stat status;
    return value_bool(ctx->arena, lstat(path_in(ctx, args), &status) == 0 &&
                                      !S_ISDIR(status.st_mode) && status.st_nlink > 1);
}

struct value *path_glob(struct arena *arena, const char *pattern) {
    struct value *paths = value_list(arena);
    glob_t found;
    if (glob(pattern, GLOB_NOESCAPE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            value_append(paths, value_text(arena, found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static struct value *path_exists_glob(struct function_context *ctx, const void *args,
                                      UNUSED struct error *err) {
    return value_bool(ctx->arena, path_glob(ctx->arena, path_in(ctx, args))->list.len > 0);
}

static struct value *file_readdir(struct function_context *ctx, const void *args,
                                  struct error *err) {
    const struct value *names = tree_names(ctx->arena, path_in(ctx, args), err);
    if (!names)
        return NULL;
    struct value *all = value_list(ctx->arena);
    value_append(all, value_text(ctx->arena, "."));
    value_append(all, value_text(ctx->arena, ".."));
    for (size_t i = 0; i < names->list.len; i++)
        value_append(all, names->list.items[i]);
    return all;
}

struct readlink_args {
    const char *path;
    bool canonicalize;
};

static const struct arg_spec readlink_spec[] = {
    PATH_ROW(struct readlink_args),
    ARG(struct readlink_args, canonicalize, ARG_BOOL,
        "Follow it to the end, and give the full path."),
    {0},
};

static struct value *file_readlink(struct function_context *ctx, const void *raw,
                                   struct error *err) {
    const struct readlink_args *args = raw;
    const char *path = PATH_OF(ctx, args), *target = tree_read_link(ctx->arena, path, err);
    if (!target)
        return NULL;
    if (args->canonicalize)
        target =
            tree_resolve(ctx->arena, tree_join(ctx->arena, tree_dirname(ctx->arena, path), target));
    return value_text(ctx->arena, target);
}

struct access_args {
    const char *path, *mode;
};

static const struct arg_spec access_spec[] = {
    PATH_ROW(struct access_args),
    ARG(struct access_args, mode, ARG_TEXT, "f to exist, r to read, w to write or x to run.",
        .required = true),
    {0},
};

static struct value *file_access(struct function_context *ctx, const void *raw, struct error *err) {
    static const struct {
        const char *name;
        int bit;
    } modes[] = {{"f", F_OK}, {"r", R_OK}, {"w", W_OK}, {"x", X_OK}};
    const struct access_args *args = raw;
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (strcmp(args->mode, modes[i].name) == 0)
            return value_bool(ctx->arena, access(PATH_OF(ctx, args), modes[i].bit) == 0);
    error_format(err, 0, "the mode must be f, r, w or x, not '%s'", args->mode);
    return NULL;
}

const struct function_def file_path_functions[] = {
    {"file.access", file_access, access_spec, .doc = "Say whether the agent may use a path."},
    {"file.basename", file_basename, path_spec, .doc = "Return the last part of a path."},
    {"file.directory_exists", directory_exists, path_spec,
     .doc = "Say whether a path is a folder."},
    {"file.dirname", file_dirname, path_spec, .doc = "Return a path without its last part."},
    {"file.file_exists", file_exists, path_spec, .doc = "Say whether a path is a regular file."},
    {"file.is_hardlink", is_hardlink, path_spec, .doc = "Say whether a file has other names too."},
    {"file.is_link", is_link, path_spec, .doc = "Say whether a path is a symbolic link."},
    {"file.join", file_join, join_spec, .doc = "Join parts into one path."},
    {"file.normpath", file_normpath, path_spec,
     .doc = "Return a path without needless dots and slashes."},
    {"file.pardir", file_pardir, .doc = "Return the name of a parent folder, two dots."},
    {"file.path_exists_glob", path_exists_glob, path_spec,
     .doc = "Say whether a shell pattern matches any path."},
    {"file.readdir", file_readdir, path_spec, .doc = "List the names in a folder."},
    {"file.readlink", file_readlink, readlink_spec,
     .doc = "Return what a symbolic link points to."},
    {0},
};

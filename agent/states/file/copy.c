/* file.copy and file.rename, which work from another path on the same machine. */
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/fs/writer.h"
#include "agent/states/file/common.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct copy_args {
    const char *source;
    bool force, makedirs, preserve, subdir;
    int mode, dir_mode;
    struct ownership ownership;
};

#define ROW(...) ARG(struct copy_args, __VA_ARGS__)

static const struct arg_spec rename_spec[] = {
    ROW(source, ARG_TEXT, "A file or folder on this machine.", .required = true),
    ROW(force, ARG_BOOL, "Replace what is already there."),
    ROW(makedirs, ARG_BOOL, "Make missing parent folders."),
    {0},
};

static const struct arg_spec copy_spec[] = {
    {.type = ARG_GROUP, .group = rename_spec, .struct_size = sizeof(struct copy_args)},
    ROW(preserve, ARG_BOOL, "Keep the source's owner and mode, whatever else is given."),
    ARG_INCLUDE(struct copy_args, ownership, ownership_spec),
    ROW(mode, ARG_MODE, "The mode, if not that of the source."),
    ROW(dir_mode, ARG_MODE, "The mode of the folders that makedirs makes."),
    ROW(subdir, ARG_BOOL, "If the name is a folder, copy into it."),
    {0},
};

struct copying {
    struct function_context *ctx;
    const char *path, *source;
    const char *real_source; /* With links resolved. */
    struct stat status;      /* Of the source. */
    struct wanted wanted;
    bool is_current; /* Only the owner or mode is wrong. */
    size_t members;
};

/* Returns 1 if `path` has the type and, but for a folder, the content of `source`; 0; or -1. */
static int is_same(struct function_context *ctx, const char *source, const struct stat *status,
                   const char *path, struct error *err) {
    struct stat copy;
    if (lstat(path, &copy) < 0 || (copy.st_mode & S_IFMT) != (status->st_mode & S_IFMT))
        return 0;
    if (S_ISLNK(copy.st_mode)) {
        const char *a = tree_read_link(ctx->arena, source, err);
        const char *b = tree_read_link(ctx->arena, path, err);
        return a && b ? strcmp(a, b) == 0 : -1;
    }
    if (!S_ISREG(copy.st_mode) || copy.st_size != status->st_size)
        return !S_ISREG(copy.st_mode);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return error_errno(err, "reading %s", path);
    struct source original;
    if (source_named(ctx, source, NULL, &original, err) < 0)
        return -1;
    return source_matches(ctx, &original, fd, (uint64_t)copy.st_size, err);
}

static int compare_member(void *data, const struct tree_entry *entry, struct error *err) {
    struct copying *copying = data;
    if (!copying->is_current)
        return TREE_SKIP;
    CLEANUP(freep) char *copy = xasprintf("%s/%s", copying->path, entry->relative);
    int same = is_same(copying->ctx, entry->path, &entry->status, copy, err);
    copying->is_current = same > 0;
    copying->members++;
    return same < 0 ? TREE_FAILED : TREE_ENTER;
}

static int count_member(void *count, UNUSED const struct tree_entry *entry,
                        UNUSED struct error *err) {
    ++*(size_t *)count;
    return TREE_ENTER;
}

static int compare(struct copying *copying, struct error *err) {
    int same = is_same(copying->ctx, copying->real_source, &copying->status, copying->path, err);
    copying->is_current = same > 0;
    if (same <= 0 || !S_ISDIR(copying->status.st_mode))
        return same;
    size_t present = 0;
    if (tree_walk(copying->real_source, compare_member, copying, err) < 0 ||
        tree_walk(copying->path, count_member, &present, err) < 0)
        return -1;
    copying->is_current &= present == copying->members;
    return 0;
}

static struct wanted copy_wanted(struct state *state, const struct copy_args *args,
                                 const struct stat *source) {
    struct attrs own = attrs_of(source);
    if (args->preserve)
        return (struct wanted){arena_printf(state->arena, "%u", own.uid),
                               arena_printf(state->arena, "%u", own.gid), .attrs = own};
    struct wanted wanted = wanted_resolve_fully(state, args->ownership, args->mode);
    /* A set-id bit must not pass to another owner. */
    bool same_owner = wanted.attrs.uid == own.uid && wanted.attrs.gid == own.gid;
    if (args->mode == ATTRS_ANY_MODE)
        wanted.attrs.mode =
            own.mode & (same_owner || S_ISDIR(source->st_mode) ? ALLPERMS : ACCESSPERMS);
    return wanted;
}

static int copy_inspect(struct state *state, const void *raw, struct error *err) {
    const struct copy_args *args = raw;
    struct copying *copying = state->plan = arena_alloc(state->arena, sizeof *copying);
    const char *source = tree_expand_home(state->arena, args->source);
    const char *path = file_state_path(state, err);
    if (!path)
        return STATE_FAILED;
    if (args->subdir && tree_is_folder(path))
        path =
            tree_join(state->arena, path, tree_basename(tree_trim_slashes(state->arena, source)));
    *copying = (struct copying){state->ctx, tree_trim_slashes(state->arena, path), source,
                                .real_source = tree_resolve(state->arena, source)};
    if (stat(source, &copying->status) < 0)
        return error_errno(err, "the source %s", source);
    copying->wanted = copy_wanted(state, args, &copying->status);
    struct stat present;
    bool exists = lstat(copying->path, &present) == 0;
    if (exists && !args->force)
        return state_good(state, "%s exists, and is not overwritten without force", path);
    if (exists && compare(copying, err) < 0)
        return STATE_FAILED;
    if (exists && copying->is_current &&
        !wanted_describe(&copying->wanted, &present, state->expected))
        return state_good(state, "%s is already a copy of %s", path, source);
    return state_pending(state, "%s is set to be copied to %s", source, path);
}

static int give_away(void *data, const struct tree_entry *entry, struct error *err) {
    const struct attrs *attrs = data;
    struct attrs owner = {attrs->uid, attrs->gid, ATTRS_ANY_MODE};
    return attrs_apply_at(entry->folder, entry->name, attrs_lacking(owner, &entry->status), false,
                          err);
}

/* The copy is made out of sight, and takes the place of what is there only once it is whole. */
static int copy_folder(struct state *state, struct copying *copying, bool preserve,
                       struct error *err) {
    char *staging =
        arena_printf(state->arena, "%s/.copy.XXXXXX", tree_dirname(state->arena, copying->path));
    if (!mkdtemp(staging))
        return error_errno(err, "copying to %s", copying->path);
    const char *copy = tree_join(state->arena, staging, "copy");
    bool failed = tree_copy(copying->real_source, copy, preserve, err) < 0 ||
                  (!preserve && tree_walk(copy, give_away, &copying->wanted.attrs, err) < 0) ||
                  attrs_apply(copy, copying->wanted.attrs, false, err) < 0 ||
                  tree_replace(copy, copying->path, err) < 0;
    struct error later;
    return tree_remove(staging, failed ? &later : err) < 0 || failed ? -1 : 0;
}

static int copy_file(const struct copying *copying, struct error *err) {
    CLEANUP(closep) int fd = open(copying->source, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return error_errno(err, "reading %s", copying->source);
    struct stat present;
    if (lstat(copying->path, &present) == 0 && S_ISDIR(present.st_mode) &&
        tree_remove(copying->path, err) < 0)
        return -1;
    CLEANUP(writer_close) struct writer writer = {0};
    if (writer_open(&writer, copying->path, false, err) < 0 ||
        writer_add_file(&writer, fd, err) < 0)
        return -1;
    return writer_commit(&writer, copying->wanted.attrs, err);
}

static int copy_apply(struct state *state, const void *raw, struct error *err) {
    const struct copy_args *args = raw;
    struct copying *copying = state->plan;
    struct attrs attrs = copying->wanted.attrs;
    if (wanted_insist(&copying->wanted, err) < 0)
        return STATE_FAILED;
    if (copying->is_current) {
        if (attrs_apply(copying->path, attrs, false, err) < 0)
            return STATE_FAILED;
        state->changes = state->expected;
        return state_good(state, "Set the owner and mode of %s", copying->path);
    }
    struct attrs folder = {attrs.uid, attrs.gid,
                           file_state_folder_mode(args->dir_mode, attrs.mode)};
    if (file_state_parent(state->arena, copying->path, args->makedirs, folder, err) < 0 ||
        (S_ISDIR(copying->status.st_mode) ? copy_folder(state, copying, args->preserve, err)
                                          : copy_file(copying, err)) < 0)
        return STATE_FAILED;
    value_set_text(state->changes, copying->path, copying->source);
    struct stat plain = {
        .st_uid = geteuid(), .st_gid = getegid(), .st_mode = copying->status.st_mode};
    if (!args->preserve)
        wanted_describe(&copying->wanted, &plain, state->changes);
    return state_good(state, "Copied %s to %s", copying->source, copying->path);
}

static int rename_inspect(struct state *state, const void *raw, struct error *err) {
    const struct copy_args *args = raw;
    const char *path = file_state_path(state, err);
    const char *source = tree_expand_home(state->arena, args->source);
    if (!path)
        return STATE_FAILED;
    if (!tree_exists(source))
        return state_good(state, "%s has already been moved", source);
    if (tree_exists(path) && !args->force)
        return state_good(state, "%s exists, and is not overwritten without force", path);
    return state_pending(state, "%s is set to be moved to %s", source, path);
}

static int rename_apply(struct state *state, const void *raw, struct error *err) {
    const struct copy_args *args = raw;
    const char *path = tree_trim_slashes(state->arena, file_state_path(state, err));
    const char *source = tree_expand_home(state->arena, args->source);
    if (file_state_parent(state->arena, path, args->makedirs, ATTRS_ANY, err) < 0 ||
        tree_replace(source, path, err) < 0)
        return STATE_FAILED;
    value_set_text(state->changes, path, source);
    return state_good(state, "Moved %s to %s", source, path);
}

const struct state_def file_copy_states[] = {
    {"file.copy", copy_inspect, copy_apply, .args = copy_spec,
     .doc = "Copy a file or folder on the machine to this name."},
    {"file.rename", rename_inspect, rename_apply, .args = rename_spec,
     .doc = "Move a file or folder to this name."},
    {0},
};

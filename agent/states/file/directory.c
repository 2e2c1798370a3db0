/* file.directory. */
#include "agent/fs/tree.h"
#include "agent/states/file/clean.h"
#include "agent/states/file/common.h"
#include "base/merge.h"

#include <fcntl.h>

struct directory_args {
    struct ownership ownership;
    int mode, dir_mode, file_mode;
    struct value *recurse;
    struct arg_texts exclude_pat;
    int64_t max_depth;
    const char *backupname;
    bool makedirs, clean, follow_symlinks, force, allow_symlink, children_only;
};

#define ROW(...) ARG(struct directory_args, __VA_ARGS__)

static const struct arg_spec directory_spec[] = {
    ARG_INCLUDE(struct directory_args, ownership, ownership_spec),
    ROW(dir_mode, ARG_MODE, "The mode of the folder, and with recurse of those in it."),
    ROW(mode, ARG_MODE, "The same as dir_mode."),
    ROW(file_mode, ARG_MODE, "With recurse, the mode of files. By default that of folders."),
    ROW(makedirs, ARG_BOOL, "Make missing parent folders, with the same owner and mode."),
    ROW(recurse, ARG_LIST,
        "What to keep on all that is inside: user, group, mode. Also ignore_files, ignore_dirs, "
        "and silent for a short report."),
    ROW(max_depth, ARG_INT, "How many levels of folders recurse enters. -1 for all.",
        .fallback = "-1"),
    ROW(children_only, ARG_BOOL, "Leave the owner and mode of the folder itself alone."),
    ROW(follow_symlinks, ARG_BOOL, "Set the owner and mode of what a link points to."),
    ROW(clean, ARG_BOOL, "Remove whatever no required file state puts there."),
    ROW(exclude_pat, ARG_TEXTS, "What clean spares: globs, or regular expressions after E@."),
    ROW(force, ARG_BOOL, "Remove a file or link that is in the way."),
    ROW(backupname, ARG_TEXT, "Move it there instead."),
    ROW(allow_symlink, ARG_BOOL, "Accept a link to a folder.", .fallback = "True"),
    {0},
};

enum recursion {
    USER,
    GROUP,
    MODE,
    IGNORE_FILES,
    IGNORE_DIRS,
    SILENT,
    RECURSION_COUNT
};

struct folder {
    struct state *state;
    const struct directory_args *args;
    const char *path, *backup;
    bool recurse[RECURSION_COUNT];
    struct wanted own, for_folders, for_files;
    bool is_blocked, is_new, is_applying;
    struct strays strays;
};

static int read_recursion(struct folder *folder, struct error *err) {
    static const char *const names[] = {"user",         "group",       "mode",
                                        "ignore_files", "ignore_dirs", "silent"};
    const struct value *given = folder->args->recurse;
    for (size_t i = 0; given && i < given->list.len; i++) {
        size_t kind = 0;
        while (kind < RECURSION_COUNT && !value_is_text(given->list.items[i], names[kind]))
            kind++;
        if (kind < RECURSION_COUNT)
            folder->recurse[kind] = true;
        else if (value_truthy(given->list.items[i]))
            return error_set(
                err,
                "recurse is a list of user, group, mode, ignore_files, ignore_dirs and silent, "
                "without '%s'",
                args_as_str(folder->state->arena, given->list.items[i]).data);
    }
    if (folder->recurse[IGNORE_FILES] && folder->recurse[IGNORE_DIRS])
        return error_set(err, "recurse cannot have both ignore_files and ignore_dirs");
    return 0;
}

static struct wanted inherited(const struct folder *folder, int mode, bool ignored) {
    struct wanted wanted = {.attrs = ATTRS_ANY};
    if (folder->recurse[USER] && !ignored) {
        wanted.user = folder->own.user;
        wanted.attrs.uid = folder->own.attrs.uid;
    }
    if (folder->recurse[GROUP] && !ignored) {
        wanted.group = folder->own.group;
        wanted.attrs.gid = folder->own.attrs.gid;
    }
    if (folder->recurse[MODE] && !ignored)
        wanted.attrs.mode = mode;
    return wanted;
}

/* While inspecting, reports what the entry lacks. While applying, supplies it. */
static int tend(struct folder *folder, const struct tree_entry *entry, struct error *err) {
    struct state *state = folder->state;
    struct stat status;
    bool follow = folder->args->follow_symlinks && S_ISLNK(entry->status.st_mode) &&
                  fstatat(entry->folder, entry->name, &status, 0) == 0;
    if (!follow)
        status = entry->status;
    const struct wanted *wanted = !entry->depth             ? &folder->own
                                  : S_ISDIR(status.st_mode) ? &folder->for_folders
                                                            : &folder->for_files;
    if (!wanted_describe(wanted, &status, NULL))
        return 0;
    if (folder->is_applying) {
        if (attrs_apply_at(entry->folder, entry->name, wanted->attrs, follow, err) < 0)
            return entry->depth ? error_wrap(err, "%s", entry->path) : -1;
        wanted_describe(wanted, &status, state->changes);
    } else if (folder->recurse[SILENT]) {
        value_set_text(state->expected, "recursion", "Changes silenced");
    } else {
        struct value *lacking = value_map(state->arena);
        wanted_describe(wanted, &status, lacking);
        value_set(state->expected, entry->path, lacking);
    }
    return 0;
}

static int tend_member(void *data, const struct tree_entry *entry, struct error *err) {
    struct folder *folder = data;
    int64_t limit = folder->args->max_depth;
    if (S_ISDIR(entry->status.st_mode) && limit >= 0 && entry->depth > limit)
        return TREE_SKIP;
    return tend(folder, entry, err);
}

static int tend_all(struct folder *folder, struct error *err) {
    struct tree_entry top = {.path = folder->path, .folder = AT_FDCWD, .name = folder->path};
    if (lstat(folder->path, &top.status) < 0)
        return error_errno(err, "examining %s", folder->path);
    if (!folder->args->children_only && tend(folder, &top, err) < 0)
        return -1;
    if (!folder->recurse[USER] && !folder->recurse[GROUP] && !folder->recurse[MODE])
        return 0;
    return tree_walk(folder->path, tend_member, folder, err);
}

static struct value *note(struct state *state, const char *key, const char *text) {
    struct value *map = value_map(state->arena);
    value_set_text(map, key, text);
    return map;
}

/* Sets `is_new`, and `is_blocked` if something has to make way. */
static int examine(struct folder *folder, struct error *err) {
    const struct directory_args *args = folder->args;
    struct stat status;
    int found = file_state_examine(folder->path, false, &status, err);
    folder->is_new = found == 0;
    if (found <= 0 || S_ISDIR(status.st_mode))
        return found;
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && args->allow_symlink && !args->force && tree_is_folder(folder->path))
        return 0;
    if (!args->force && !folder->backup)
        return error_set(err,
                         "%s exists and is a %s; force would remove it, and backupname move it",
                         folder->path, is_link ? "symlink" : "file");
    if (!args->force && tree_exists(folder->backup))
        return error_set(err, "the backup %s exists; force would replace it", folder->backup);
    folder->is_new = folder->is_blocked = true;
    if (!folder->backup)
        value_set_text(folder->state->expected, "forced",
                       is_link ? "Symlink would be forcibly replaced"
                               : "File would be forcibly replaced");
    return 0;
}

static int prepare(struct folder *folder, struct error *err) {
    struct state *state = folder->state;
    const struct directory_args *args = folder->args;
    if (args->clean && args->max_depth >= 0)
        return error_set(err, "max_depth cannot be combined with clean");
    if (read_recursion(folder, err) < 0)
        return -1;
    int mode = args->dir_mode != ATTRS_ANY_MODE ? args->dir_mode : args->mode;
    folder->own = wanted_resolve(state, args->ownership, mode);
    folder->for_folders = inherited(folder, mode, folder->recurse[IGNORE_DIRS]);
    folder->for_files =
        inherited(folder, args->file_mode != ATTRS_ANY_MODE ? args->file_mode : mode,
                  folder->recurse[IGNORE_FILES]);
    if (args->backupname)
        folder->backup =
            tree_join(state->arena, tree_dirname(state->arena, folder->path), args->backupname);
    return examine(folder, err);
}

static int directory_inspect(struct state *state, const void *raw, struct error *err) {
    const struct directory_args *args = raw;
    const char *path = file_state_path(state, err);
    if (!path)
        return STATE_FAILED;
    struct folder *folder = state->plan = arena_alloc(state->arena, sizeof *folder);
    *folder = (struct folder){state, args, .path = tree_trim_slashes(state->arena, path)};
    if (prepare(folder, err) < 0 || (!folder->is_new && tend_all(folder, err) < 0))
        return STATE_FAILED;
    if (folder->is_new)
        value_set(state->expected, folder->path, note(state, "directory", "new"));
    else if (args->clean && clean_find(state, tree_normalize(state->arena, path), NULL,
                                       args->exclude_pat, &folder->strays, err) < 0)
        return STATE_FAILED;
    for (size_t i = 0; folder->strays.all && i < folder->strays.all->list.len; i++)
        value_put(state->expected, folder->strays.all->list.items[i],
                  note(state, "removed", "Removed due to clean"));
    if (!state->expected->map.len)
        return state_good(state, "The directory %s is in the correct state", folder->path);
    return state_pending(state, "The directory %s is set to be %s", folder->path,
                         folder->is_new ? "created" : "changed");
}

static int make_folder(struct state *state, const struct folder *folder, struct error *err) {
    const char *path = folder->path;
    struct stat obstacle;
    if (folder->is_blocked && folder->backup) {
        if (tree_replace(path, folder->backup, err) < 0)
            return -1;
    } else if (folder->is_blocked && lstat(path, &obstacle) == 0) {
        if (tree_remove(path, err) < 0)
            return -1;
        value_set_text(state->changes, "forced",
                       S_ISLNK(obstacle.st_mode) ? "Symlink was forcibly replaced"
                                                 : "File was forcibly replaced");
    }
    if (file_state_parent(state->arena, path, folder->args->makedirs, folder->own.attrs, err) < 0 ||
        tree_make_folders(path, folder->own.attrs, err) < 0)
        return -1;
    value_set(state->changes, path, note(state, "directory", "new"));
    return state_good(state, "Created the directory %s", path);
}

static int directory_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct folder *folder = state->plan;
    if (wanted_insist(&folder->own, err) < 0)
        return STATE_FAILED;
    if (folder->is_new)
        return make_folder(state, folder, err);
    folder->is_applying = true;
    if (tend_all(folder, err) < 0 || clean_remove(state, &folder->strays, err) < 0)
        return STATE_FAILED;
    merge_shallow(state->changes, state->expected);
    return state_good(state, "Directory %s updated", folder->path);
}

const struct state_def file_directory_states[] = {
    {"file.directory", directory_inspect, directory_apply, .args = directory_spec,
     .doc = "Keep a folder with the given owner and mode.", .required_for = "clean"},
    {0},
};

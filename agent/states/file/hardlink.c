/* file.hardlink: a second name for a file. */
#include "agent/states/file/common.h"

#include <stdio.h>
#include <unistd.h>

struct hardlink_args {
    const char *target;
    bool force, makedirs;
    struct ownership ownership;
    int dir_mode;
};

static const struct arg_spec hardlink_spec[] = {
    ARG(struct hardlink_args, target, ARG_ABS_PATH, "The file to link to.", .required = true),
    ARG(struct hardlink_args, force, ARG_BOOL, "Replace a file that has no other name."),
    ARG(struct hardlink_args, makedirs, ARG_BOOL,
        "Make missing folders, with this owner and mode."),
    ARG_INCLUDE(struct hardlink_args, ownership, ownership_spec),
    ARG(struct hardlink_args, dir_mode, ARG_MODE, "The mode of those folders."),
    {0},
};

static int hardlink_inspect(struct state *state, const void *raw, struct error *err) {
    const struct hardlink_args *args = raw;
    const char *path = file_state_path(state, err);
    struct stat have, target;
    int found = path ? file_state_examine(path, false, &have, err) : -1;
    int linkable = found < 0 ? -1 : file_state_examine(args->target, false, &target, err);
    if (linkable < 0)
        return STATE_FAILED;
    if ((found && S_ISDIR(have.st_mode)) || (linkable && S_ISDIR(target.st_mode)))
        return error_set(err, "a folder can have no hard link, and cannot be replaced by one");
    if (found && linkable && have.st_dev == target.st_dev && have.st_ino == target.st_ino)
        return state_good(state, "%s is a hard link to %s", path, args->target);
    if (found && have.st_nlink == 1 && !args->force)
        return error_set(err, "%s is a file with no other name; force would replace it", path);
    value_set_text(state->expected, found ? "change" : "new", path);
    return state_pending(state, "%s would be linked to %s", path, args->target);
}

static int hardlink_apply(struct state *state, const void *raw, struct error *err) {
    const struct hardlink_args *args = raw;
    const char *path = file_state_path(state, err);
    struct wanted folders = wanted_resolve(state, args->ownership, args->dir_mode);
    if (!path || wanted_insist(&folders, err) < 0 ||
        file_state_parent(state->arena, path, args->makedirs, folders.attrs, err) < 0)
        return STATE_FAILED;
    /* What is there stays until the link has been made. */
    const char *temporary = arena_printf(state->arena, "%s.%ld.link", path, (long)getpid());
    if (link(args->target, temporary) < 0)
        return error_errno(err, "linking %s to %s", path, args->target);
    if (rename(temporary, path) < 0) {
        error_format_errno(err, "replacing %s", path);
        unlink(temporary);
        return STATE_FAILED;
    }
    value_set_text(state->changes, "new", path);
    return state_good(state, "Linked %s to %s", path, args->target);
}

const struct state_def file_hardlink_states[] = {
    {"file.hardlink", hardlink_inspect, hardlink_apply, hardlink_spec,
     .doc = "Keep a hard link to a file."},
    {0},
};

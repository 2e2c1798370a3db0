/* States about whether a path exists at all. */
#include "agent/fs/tree.h"
#include "agent/states/file/common.h"

#include <unistd.h>

static int absent_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    const char *path = file_state_path(state, err);
    if (!path)
        return STATE_FAILED;
    if (strcmp(tree_normalize(state->arena, path), "/") == 0)
        return error_set(err, "refusing to remove the root directory");
    struct stat status;
    int found = file_state_examine(path, false, &status, err);
    if (found <= 0)
        return found < 0 ? STATE_FAILED : state_good(state, "File %s is not present", path);
    value_set_text(state->expected, "removed", path);
    return state_pending(state, "%s is set for removal", path);
}

static int absent_apply(struct state *state, UNUSED const void *args, struct error *err) {
    const char *path = value_get_text(state->expected, "removed", NULL);
    if (tree_remove(path, err) < 0)
        return STATE_FAILED;
    state->changes = state->expected;
    return state_good(state, "Removed %s", path);
}

static int check_presence(struct state *state, bool wanted, struct error *err) {
    const char *path = tree_expand_home(state->arena, state->name);
    struct stat status;
    int found = file_state_examine(path, true, &status, err);
    if (found < 0)
        return STATE_FAILED;
    const char *finding = found ? "exists" : "does not exist";
    return found == wanted ? state_good(state, "Path %s %s", path, finding)
                           : error_set(err, "the path %s %s", path, finding);
}

static int exists_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    return check_presence(state, true, err);
}

static int missing_inspect(struct state *state, UNUSED const void *args, struct error *err) {
    return check_presence(state, false, err);
}

struct touch_args {
    int64_t atime, mtime;
    bool makedirs;
};

static const struct arg_spec touch_spec[] = {
    ARG(struct touch_args, atime, ARG_INT,
        "The time of last access, in seconds since 1970. -1 for now.", .fallback = "-1"),
    ARG(struct touch_args, mtime, ARG_INT, "The time of last change, likewise.", .fallback = "-1"),
    ARG(struct touch_args, makedirs, ARG_BOOL, "Make missing parent folders."),
    {0},
};

static bool has_times(const struct touch_args *args, const struct stat *status) {
    return (args->atime >= 0 || args->mtime >= 0) &&
           (args->atime < 0 || args->atime == status->st_atime) &&
           (args->mtime < 0 || args->mtime == status->st_mtime);
}

static int touch_inspect(struct state *state, const void *args, struct error *err) {
    const char *path = file_state_path(state, err);
    struct stat status;
    int found = path ? file_state_examine(path, true, &status, err) : -1;
    if (found < 0)
        return STATE_FAILED;
    if (found && has_times(args, &status))
        return state_good(state, "File %s has the right times", path);
    value_set_text(state->expected, found ? "touched" : "new", path);
    return state_pending(state, "File %s is set to be %s", path, found ? "touched" : "created");
}

static int touch_apply(struct state *state, const void *raw, struct error *err) {
    const struct touch_args *args = raw;
    const char *path = file_state_path(state, err);
    if (file_state_parent(state->arena, path, args->makedirs, ATTRS_ANY, err) < 0 ||
        tree_touch(path, args->atime, args->mtime, err) < 0)
        return STATE_FAILED;
    state->changes = state->expected;
    return state_good(state, "Touched %s", path);
}

const struct state_def file_presence_states[] = {
    {"file.absent", absent_inspect, absent_apply,
     .doc = "Remove a file, a link, or a folder with all that is in it."},
    {"file.exists", exists_inspect, .doc = "Fail unless the path exists."},
    {"file.missing", missing_inspect, .doc = "Fail if the path exists."},
    {"file.touch", touch_inspect, touch_apply, .args = touch_spec,
     .doc = "Make an empty file, or set the times of one that exists."},
    {0},
};

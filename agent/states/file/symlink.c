#include "agent/states/file/symlink.h"

#include "agent/fs/tree.h"

/* Whether clearing the way would take the target too, as when name and target are mixed up. */
static bool holds_target(struct arena *arena, const struct link_placement *link) {
    const char *target = tree_join(arena, tree_dirname(arena, link->path), link->target);
    const char *inside = arena_printf(arena, "%s/", tree_resolve(arena, target));
    const char *obstacle = arena_printf(arena, "%s/", tree_resolve(arena, link->path));
    return str_starts_with(str_of(inside), str_of(obstacle));
}

static int inspect_obstacle(struct arena *arena, struct link_placement *link, struct error *err) {
    link->found = LINK_BLOCKED;
    if (!link->backup && holds_target(arena, link))
        return error_set(err, "%s is in the way of the symlink, but is or holds its target %s",
                         link->path, link->target);
    if (link->force)
        return STATE_PENDING;
    if (!link->backup)
        return error_set(err,
                         "a file or directory exists where the symlink %s should be; force "
                         "would remove it, and backupname move it",
                         link->path);
    if (tree_exists(link->backup))
        return error_set(err, "the backup %s exists; force would replace it", link->backup);
    return STATE_PENDING;
}

int link_inspect(struct state *state, struct link_placement *link, struct value *expected,
                 struct error *err) {
    struct arena *arena = state->arena;
    struct stat status;
    int found = file_state_examine(link->path, false, &status, err);
    if (found <= 0) {
        value_set_text(expected, "new", link->path);
        return found < 0 ? STATE_FAILED : STATE_PENDING;
    }
    if (!S_ISLNK(status.st_mode))
        return inspect_obstacle(arena, link, err);
    const char *target = tree_read_link(arena, link->path, err);
    if (!target)
        return STATE_FAILED;
    if (strcmp(tree_normalize(arena, target), tree_normalize(arena, link->target)) != 0) {
        link->found = LINK_ASTRAY;
        value_set_text(expected, "change", link->path);
        return STATE_PENDING;
    }
    link->found = LINK_RIGHT;
    if (!wanted_describe(&link->wanted, &status, NULL))
        return STATE_GOOD;
    value_set(expected, "ownership",
              value_printf(arena, "%s:%s",
                           args_as_str(arena, attrs_user_name(state->ctx, status.st_uid)).data,
                           args_as_str(arena, attrs_group_name(state->ctx, status.st_gid)).data));
    return STATE_PENDING;
}

static int make_link(struct state *state, const struct link_placement *link, struct error *err) {
    if (file_state_parent(state->arena, link->path, link->makedirs, link->wanted.attrs, err) < 0)
        return -1;
    if (link->found == LINK_BLOCKED && link->backup &&
        tree_replace(link->path, link->backup, err) < 0)
        return -1;
    /* Anything but a folder is replaced in one step. */
    if (link->found == LINK_BLOCKED && tree_is_folder(link->path) &&
        tree_remove(link->path, err) < 0)
        return -1;
    return tree_link(link->target, link->path, err);
}

struct value *link_apply(struct state *state, const struct link_placement *link,
                         struct error *err) {
    const struct wanted *wanted = &link->wanted;
    if (wanted_insist(wanted, err) < 0 ||
        (link->found != LINK_RIGHT && make_link(state, link, err) < 0) ||
        attrs_apply(link->path, wanted->attrs, false, err) < 0)
        return NULL;
    struct value *changes = value_map(state->arena);
    if (link->found == LINK_RIGHT)
        value_set(changes, "ownership",
                  value_printf(state->arena, "%s:%s", wanted->user, wanted->group));
    else
        value_set_text(changes, "new", link->path);
    return changes;
}

struct symlink_args {
    const char *target, *backupname;
    bool force, atomic, makedirs, inherit_user_and_group;
    int mode;
    struct ownership ownership;
};

#define ROW(...) ARG(struct symlink_args, __VA_ARGS__)

static const struct arg_spec symlink_spec[] = {
    ROW(target, ARG_TEXT, "What the link points to.", .required = true),
    ROW(force, ARG_BOOL, "Remove a file or folder that is in the way."),
    ROW(backupname, ARG_TEXT, "Move it there instead: an absolute path, or a name beside it."),
    ROW(atomic, ARG_BOOL,
        "Replace a file that is in the way. Links are always replaced atomically."),
    ROW(makedirs, ARG_BOOL, "Make missing parent folders, with the same owner."),
    ROW(mode, ARG_MODE, "The mode of those folders."),
    ARG_INCLUDE(struct symlink_args, ownership, ownership_spec),
    ROW(inherit_user_and_group, ARG_BOOL,
        "By default keep the owner of an existing link, not ours."),
    ARG_REFUSE("disallow_copy_and_unlink"),
    {0},
};

static struct ownership link_ownership(struct state *state, const struct symlink_args *args,
                                       const char *path) {
    struct ownership ownership = args->ownership;
    struct stat status;
    if (!args->inherit_user_and_group || lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return ownership;
    if (!ownership.user && !ownership.owner)
        ownership.user = args_as_str(state->arena, attrs_user_name(state->ctx, status.st_uid)).data;
    if (!ownership.group)
        ownership.group =
            args_as_str(state->arena, attrs_group_name(state->ctx, status.st_gid)).data;
    return ownership;
}

static int symlink_inspect(struct state *state, const void *raw, struct error *err) {
    const struct symlink_args *args = raw;
    const char *path = file_state_path(state, err), *backup = args->backupname;
    if (!path)
        return STATE_FAILED;
    path = tree_trim_slashes(state->arena, path);
    if (backup && *backup != '/' && (!*backup || strchr(backup, '/')))
        return error_set(err, "backupname must be an absolute path or a file name, not '%s'",
                         backup);
    struct link_placement *link = state->plan = arena_alloc(state->arena, sizeof *link);
    *link = (struct link_placement){
        .path = path,
        .target = args->target,
        .wanted = wanted_resolve_fully(state, link_ownership(state, args, path), args->mode),
        .backup = backup ? tree_join(state->arena, tree_dirname(state->arena, path), backup) : NULL,
        .force = args->force || (args->atomic && !backup && !tree_is_folder(path)),
        .makedirs = args->makedirs};
    int verdict = link_inspect(state, link, state->expected, err);
    if (verdict == STATE_PENDING)
        return state_pending(state, "Symlink %s to %s is set to be %s", path, args->target,
                             link->found == LINK_BLOCKED   ? "put in the place of what is there"
                             : link->found == LINK_MISSING ? "created"
                                                           : "changed");
    return verdict < 0 ? STATE_FAILED : state_good(state, "Symlink %s is present", path);
}

static int symlink_apply(struct state *state, UNUSED const void *args, struct error *err) {
    const struct link_placement *link = state->plan;
    struct value *changes = link_apply(state, link, err);
    if (!changes)
        return STATE_FAILED;
    state->changes = changes;
    return state_good(state, "Symlink %s points to %s", link->path, link->target);
}

const struct state_def file_symlink_states[] = {
    {"file.symlink", symlink_inspect, symlink_apply, .args = symlink_spec,
     .doc = "Keep a symbolic link that points to a target."},
    {0},
};

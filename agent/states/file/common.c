#include "agent/states/file/common.h"

#include "agent/fs/tree.h"
#include "agent/guard.h"
#include "agent/system/texts.h"
#include "base/merge.h"
#include "base/process.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

const char *file_state_path(const struct state *state, struct error *err) {
    const char *path = tree_expand_home(state->arena, state->name);
    if (*path == '/')
        return path;
    error_format(err, EINVAL, "'%s' is not an absolute path", state->name);
    return NULL;
}

int file_state_examine(const char *path, bool follow, struct stat *status, struct error *err) {
    if ((follow ? stat : lstat)(path, status) == 0)
        return 1;
    return errno == ENOENT || errno == ENOTDIR ? 0 : error_errno(err, "examining %s", path);
}

struct mode_args {
    int mode;
};

int file_state_mode(struct arena *arena, const char *given, int *mode, bool *keep,
                    struct error *err) {
    static const struct arg_spec spec[] = {ARG(struct mode_args, mode, ARG_MODE, NULL), {0}};
    *keep = given && strcasecmp(given, "keep") == 0;
    *mode = ATTRS_ANY_MODE;
    if (!given || *keep)
        return 0;
    struct value *positional = value_list(arena);
    value_append(positional, value_text(arena, given));
    const struct mode_args *args = args_bind(arena, spec, positional, NULL, NULL, err);
    if (!args)
        return -1;
    *mode = args->mode;
    return 0;
}

const struct arg_spec ownership_spec[] = {
    ARG(struct ownership, user, ARG_TEXT, "The owner, by name or number."),
    ARG(struct ownership, group, ARG_TEXT, "The group, by name or number."),
    ARG(struct ownership, owner, ARG_TEXT, "Taken for `user`, with a warning."),
    {0},
};

struct wanted wanted_resolve(struct state *state, struct ownership ownership, int mode) {
    if (ownership.owner)
        state_warn(state, "'owner' should be written 'user'");
    struct wanted wanted = {
        .user = texts_unless_empty(ownership.user ? ownership.user : ownership.owner),
        .group = texts_unless_empty(ownership.group)};
    struct error err;
    if (attrs_resolve(state->ctx, wanted.user, wanted.group, mode, &wanted.attrs, &err) < 0)
        wanted.problem = arena_printf(state->arena, "%s", err.text);
    return wanted;
}

struct wanted wanted_resolve_fully(struct state *state, struct ownership ownership, int mode) {
    struct wanted wanted = wanted_resolve(state, ownership, mode);
    if (!wanted.user) {
        wanted.attrs.uid = geteuid();
        wanted.user = args_as_str(state->arena, attrs_user_name(state->ctx, geteuid())).data;
    }
    if (!wanted.group) {
        struct error unknown;
        const struct passwd *user = process_find_user(wanted.user, &unknown);
        gid_t gid = wanted.attrs.gid = user ? user->pw_gid : getegid();
        wanted.group = args_as_str(state->arena, attrs_group_name(state->ctx, gid)).data;
    }
    return wanted;
}

static struct value *account_value(struct arena *arena, const char *name) {
    int64_t id;
    return str_to_int(str_of(name), &id) ? value_int(arena, id) : value_text(arena, name);
}

bool wanted_describe(const struct wanted *wanted, const struct stat *status,
                     struct value *changes) {
    bool user = wanted->user && wanted->attrs.uid != status->st_uid;
    bool group = wanted->group && wanted->attrs.gid != status->st_gid;
    bool mode = attrs_lacking(wanted->attrs, status).mode != ATTRS_ANY_MODE;
    if (user && changes)
        value_set(changes, "user", account_value(changes->map.arena, wanted->user));
    if (group && changes)
        value_set(changes, "group", account_value(changes->map.arena, wanted->group));
    if (mode && changes)
        value_set(changes, "mode", attrs_mode_text(changes->map.arena, (mode_t)wanted->attrs.mode));
    return user || group || mode;
}

int wanted_insist(const struct wanted *wanted, struct error *err) {
    return wanted->problem ? error_set(err, "%s", wanted->problem) : 0;
}

int file_state_folder_mode(int dir_mode, int file_mode) {
    if (dir_mode != ATTRS_ANY_MODE || file_mode == ATTRS_ANY_MODE)
        return dir_mode;
    /* Whoever may do anything with the file may enter the folder. */
    int mode = file_mode & ACCESSPERMS;
    return mode | (mode & S_IRWXU ? S_IXUSR : 0) | (mode & S_IRWXG ? S_IXGRP : 0) |
           (mode & S_IRWXO ? S_IXOTH : 0);
}

int file_state_parent(struct arena *arena, const char *path, bool make, struct attrs attrs,
                      struct error *err) {
    const char *folder = tree_dirname(arena, path);
    if (tree_is_folder(folder))
        return 0;
    if (!make)
        return error_set(err, "the parent directory %s is not present; makedirs would make it",
                         folder);
    return tree_make_folders(folder, attrs, err);
}

const struct arg_spec templating_spec[] = {
    ARG(struct templating, context, ARG_MAP, "Variables for the template."),
    ARG(struct templating, defaults, ARG_MAP, "Variables that `context` overrides."),
    {0},
};

void templating_warn_unused(struct state *state, const struct templating *templating,
                            const struct arg_spec *spec) {
    for (size_t i = 0; i < templating->others->map.len; i++) {
        struct str name = args_as_str(state->arena, templating->others->map.entries[i].key);
        if (!guard_takes(name.data))
            state_warn(state, "%s", args_describe_unknown(state->arena, spec, name));
    }
}

const char *templating_engine(struct arena *arena, const struct value *template) {
    return value_truthy(template) ? args_as_str(arena, template).data : NULL;
}

struct value *templating_variables(const struct templating *templating, struct value *variables) {
    if (templating->others)
        merge_shallow(variables, templating->others);
    if (templating->defaults)
        merge_shallow(variables, templating->defaults);
    if (templating->context)
        merge_shallow(variables, templating->context);
    return variables;
}

/* git: repositories and their settings. git.latest has a file of its own. */
#include "agent/system/git.h"

#include "agent/state.h"
#include "base/process.h"

struct repository_args {
    const char *folder, *branch, *template, *separate_git_dir, *shared;
    struct git_access access;
    bool force, bare;
};

#define ACCESS ARG_INCLUDE(struct repository_args, access, git_access_spec)

static const struct arg_spec present_spec[] = {
    ARG_AS("name", struct repository_args, folder, ARG_ABS_PATH, "The folder.", .required = true),
    ARG(struct repository_args, force, ARG_BOOL, "Empty a folder that is not a repository."),
    ARG(struct repository_args, bare, ARG_BOOL, "Without a working tree.", .fallback = "True"),
    ARG(struct repository_args, template, ARG_TEXT, "The folder that git init copies from."),
    ARG(struct repository_args, separate_git_dir, ARG_TEXT, "Where to keep the repository itself."),
    ARG(struct repository_args, shared, ARG_TEXT, "Who shares it, as for git init --shared."),
    ACCESS,
    {0},
};

static const struct arg_spec cloned_spec[] = {
    ARG_AS("target", struct repository_args, folder, ARG_ABS_PATH, "The folder.", .required = true),
    ARG(struct repository_args, branch, ARG_TEXT, "The branch to have checked out."),
    ACCESS,
    {0},
};

static int present_inspect(struct state *state, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    int place = git_survey(state->arena, args->folder, args->bare, err);
    if (place < 0 || place == GIT_REPOSITORY)
        return place < 0 ? -1 : state_good(state, "%s is a repository", args->folder);
    if (place == GIT_OCCUPIED && !args->force)
        return error_set(err, "%s is neither empty nor a repository; set force to empty it",
                         args->folder);
    if (place == GIT_OCCUPIED)
        value_set_bool(state->expected, "forced init", true);
    value_set_text(state->expected, "new", args->folder);
    return state_pending(state, "A repository would be made in %s", args->folder);
}

static void add_setting(struct program *program, const char *option, const char *value) {
    if (value)
        program_add(program, arena_printf(program->ctx->arena, "%s=%s", option, value), NULL);
}

static int present_apply(struct state *state, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    struct git git;
    if (git_open(&git, state->ctx, NULL, NULL, &args->access, err) < 0 ||
        (value_get(state->expected, "forced init") &&
         git_empty_folder(state->arena, args->folder, err) < 0))
        return -1;
    /* YAML has made a number of a mode such as 0660, and git reads it as octal only with its 0. */
    const char *shared = args->shared;
    if (shared && strlen(shared) == 3 && strspn(shared, "01234567") == 3)
        shared = arena_printf(state->arena, "0%s", shared);
    struct program *init = git_program(&git, "init");
    program_add_if(init, args->bare, "--bare");
    add_setting(init, "--template", args->template);
    add_setting(init, "--separate-git-dir", args->separate_git_dir);
    add_setting(init, "--shared", shared);
    program_add(init, "--", args->folder, NULL);
    if (git_finish(init, err) < 0)
        return -1;
    state->changes = state->expected;
    return state_good(state, "Made a repository in %s", args->folder);
}

static int cloned_inspect(struct state *state, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    const char *url = git_redact(state->arena, state->name);
    int place = git_survey(state->arena, args->folder, false, err);
    if (place < 0 || git_check_name(args->branch, "a branch", err) < 0)
        return -1;
    if (place == GIT_OCCUPIED)
        return error_set(err, "%s is neither empty nor a repository", args->folder);
    if (place != GIT_REPOSITORY) {
        value_set(state->expected, "new",
                  value_printf(state->arena, "%s => %s", url, args->folder));
        return state_pending(state, "%s would be cloned to %s", url, args->folder);
    }
    struct git git;
    const char *branch = NULL;
    if (args->branch && (git_open(&git, state->ctx, args->folder, NULL, &args->access, err) < 0 ||
                         !(branch = git_current_branch(&git, err))))
        return -1;
    if (!branch || strcmp(branch, args->branch) == 0)
        return state_good(state, "%s is already cloned", args->folder);
    state_add_change(state->expected, "branch", value_text(state->arena, *branch ? branch : "HEAD"),
                     value_text(state->arena, args->branch));
    return state_pending(state, "The branch would change to %s", args->branch);
}

static int cloned_apply(struct state *state, const void *raw, struct error *err) {
    const struct repository_args *args = raw;
    bool is_new = value_get(state->expected, "new");
    struct git git;
    if (git_open(&git, state->ctx, is_new ? NULL : args->folder, state->name, &args->access, err))
        return -1;
    if (is_new ? git_clone(&git, state->name, args->folder, args->branch, err)
               : git_run(&git, err, "checkout", args->branch, "--", NULL))
        return -1;
    state->changes = state->expected;
    return state_good(state, "%s %s", is_new ? "Cloned to" : "Changed the branch of", args->folder);
}

#define CONFIG(field, kind, ...)                                                                   \
    ARG_ROW(#field, struct git_config_args, field, kind, kind##_FIELD, __VA_ARGS__)

static const struct arg_spec scope_spec[] = {
    CONFIG(repo, ARG_ABS_PATH, "The repository whose settings these are."),
    CONFIG(global, ARG_BOOL, "The user's own settings instead."),
    ARG_INCLUDE(struct git_config_args, access, git_access_spec),
    {0},
};

static const struct arg_spec config_set_spec[] = {
    CONFIG(value, ARG_ANY, "The key's one value."),
    CONFIG(multivar, ARG_TEXTS, "All of its values."),
    {.type = ARG_GROUP, .group = scope_spec},
    {0},
};

static const struct arg_spec config_unset_spec[] = {
    CONFIG(value_regex, ARG_TEXT, "Remove only the values that match this."),
    CONFIG(all, ARG_BOOL, "Allow a key to lose several values."),
    {.type = ARG_GROUP, .group = scope_spec},
    {0},
};

/* An earlier state may yet bring git, the repository or the user. */
static bool can_read_config(struct arena *arena, const struct git_config_args *args) {
    struct error ignored;
    return program_exists("git") &&
           (!args->access.user || process_find_user(args->access.user, &ignored)) &&
           (args->global || git_survey(arena, args->repo, false, &ignored) != GIT_MISSING);
}

static int config_set_inspect(struct state *state, const void *args, struct error *err) {
    struct git *git = state->plan = arena_alloc(state->arena, sizeof *git);
    struct value *wanted = git_config_values(state->arena, args, err);
    if (!wanted || git_config_open(git, state->ctx, args, err) < 0)
        return -1;
    struct value *have = can_read_config(state->arena, args) ? git_config_get(git, state->name, err)
                                                             : value_list(state->arena);
    if (!have)
        return -1;
    if (value_equal(have, wanted))
        return state_good(state, "%s is already set", state->name);
    value_set(state->expected, "old", have->list.len ? have : value_null(state->arena));
    value_set(state->expected, "new", wanted);
    return state_pending(state, "%s would be set", state->name);
}

static int config_set_apply(struct state *state, UNUSED const void *args, struct error *err) {
    if (git_config_set(state->plan, state->name, value_get(state->expected, "new"), err) < 0)
        return -1;
    value_set(state->changes, state->name, state->expected);
    return state_good(state, "Set %s", state->name);
}

static int config_unset_inspect(struct state *state, const void *raw, struct error *err) {
    const struct git_config_args *args = raw;
    struct git *git = state->plan = arena_alloc(state->arena, sizeof *git);
    const char *pattern = arena_printf(state->arena, "^%s$", state->name);
    if (git_config_open(git, state->ctx, args, err) < 0)
        return -1;
    struct value *found = can_read_config(state->arena, args)
                              ? git_config_find(git, pattern, args->value_regex, err)
                              : value_map(state->arena);
    if (!found)
        return -1;
    for (size_t i = 0; !args->all && i < found->map.len; i++)
        if (found->map.entries[i].value->list.len > 1)
            return error_set(err, "%s has several such values; set all to remove them",
                             found->map.entries[i].key->str.data);
    state->expected = found;
    return found->map.len ? state_pending(state, "%zu keys would lose values", found->map.len)
                          : state_good(state, "No matching key is set");
}

static int config_unset_apply(struct state *state, const void *raw, struct error *err) {
    const struct git_config_args *args = raw;
    for (size_t i = 0; i < state->expected->map.len; i++) {
        const struct value_entry *entry = &state->expected->map.entries[i];
        if (git_config_unset(state->plan, entry->key->str.data, args->value_regex, true, err) < 0)
            return -1;
        value_put(state->changes, entry->key, entry->value);
    }
    return state_good(state, "Removed the values");
}

const struct state_def git_states[] = {
    {"git.present", present_inspect, present_apply, present_spec,
     .doc = "Keep a repository in a folder, making an empty one if need be."},
    {"git.cloned", cloned_inspect, cloned_apply, cloned_spec,
     .doc = "Clone the named URL once, and keep a branch checked out. It never fetches."},
    {"git.config_set", config_set_inspect, config_set_apply, config_set_spec,
     .doc = "Keep the named key of git's settings at its value."},
    {"git.config_unset", config_unset_inspect, config_unset_apply, config_unset_spec,
     .doc = "Keep keys out of git's settings. The name is a regular expression."},
    {0},
};

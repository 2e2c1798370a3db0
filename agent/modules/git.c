/* git: asking about repositories, cloning, and settings. */
#include "agent/system/git.h"

struct git_args {
    const char *cwd, *url, *rev;
    struct git_access access;
    struct value *opts;
    bool is_short, force;
};

#define CWD ARG(struct git_args, cwd, ARG_ABS_PATH, "The repository.", .required = true)
#define URL ARG(struct git_args, url, ARG_TEXT, "The remote.", .required = true)
#define ACCESS ARG_INCLUDE(struct git_args, access, git_access_spec)

static const struct arg_spec folder_spec[] = {CWD, ACCESS, {0}};
static const struct arg_spec url_spec[] = {URL, ACCESS, {0}};
static const struct arg_spec clone_spec[] = {CWD, URL, ACCESS, {0}};
static const struct arg_spec revision_spec[] = {
    CWD,
    ARG(struct git_args, rev, ARG_TEXT, "The revision.", .fallback = "HEAD"),
    ARG_AS("short", struct git_args, is_short, ARG_BOOL, "Abbreviate the id."),
    ACCESS,
    {0},
};

static const struct arg_spec checkout_spec[] = {
    CWD,
    ARG(struct git_args, rev, ARG_TEXT, "The branch or revision. Only -b or -B can do without."),
    ARG(struct git_args, force, ARG_BOOL, "Throw away changes that are in the way."),
    ARG(struct git_args, opts, ARG_ANY, "More options for git checkout: a line, or a list."),
    ARG_REFUSE("git_opts"),
    ACCESS,
    {0},
};

static struct value *checkout(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_args *args = raw;
    const struct value *opts = value_truthy(args->opts) ? args->opts : value_list(ctx->arena);
    if (opts->type != VALUE_LIST)
        opts = command_split(ctx->arena, args_as_str(ctx->arena, opts), err);
    struct git git;
    if (!opts || git_check_name(args->rev, "a revision", err) < 0 ||
        git_open(&git, ctx, args->cwd, NULL, &args->access, err) < 0)
        return NULL;
    struct program *program = git_program(&git, "checkout");
    program_add_if(program, args->force, "--force");
    bool makes_branch = false;
    for (size_t i = 0; i < opts->list.len; i++) {
        const char *word = args_as_str(ctx->arena, opts->list.items[i]).data;
        makes_branch |= strcmp(word, "-b") == 0 || strcmp(word, "-B") == 0;
        program_add(program, word, NULL);
    }
    if (!args->rev && !makes_branch) {
        error_format(err, 0, "give `rev`, or else -b or -B in `opts`");
        return NULL;
    }
    program_add_if(program, args->rev, args->rev);
    if (git_finish(program, err) < 0)
        return NULL;
    /* Git tells of the switch on its standard error. */
    const char *said = program->result.out->str.data, *told = program->result.err->str.data;
    return value_printf(ctx->arena, "%s%s%s", told, *said && *told ? "\n" : "", said);
}

static struct value *revision(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_args *args = raw;
    struct git git;
    if (git_check_name(args->rev, "a revision", err) < 0 ||
        git_open(&git, ctx, args->cwd, NULL, &args->access, err) < 0)
        return NULL;
    struct program *program = git_program(&git, "rev-parse");
    program_add(program, args->is_short ? "--short" : "--verify", args->rev, NULL);
    return git_finish(program, err) < 0 ? NULL : program->result.out;
}

static struct value *current_branch(struct function_context *ctx, const void *raw,
                                    struct error *err) {
    const struct git_args *args = raw;
    struct git git;
    const char *branch = git_open(&git, ctx, args->cwd, NULL, &args->access, err) < 0
                             ? NULL
                             : git_current_branch(&git, err);
    return branch ? value_text(ctx->arena, *branch ? branch : "HEAD") : NULL;
}

static struct value *remote_refs(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_args *args = raw;
    struct git git;
    if (git_open(&git, ctx, NULL, args->url, &args->access, err) < 0)
        return NULL;
    return git_remote_refs(&git, args->url, err);
}

static struct value *make_clone(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_args *args = raw;
    struct git git;
    if (git_open(&git, ctx, NULL, args->url, &args->access, err) < 0 ||
        git_clone(&git, args->url, args->cwd, NULL, err) < 0)
        return NULL;
    return value_bool(ctx->arena, true);
}

#define KEY ARG(struct git_config_args, key, ARG_TEXT, "The key.", .required = true)
#define ALL(doc) ARG(struct git_config_args, all, ARG_BOOL, doc, .keyword_only = true)

static const struct arg_spec scope_spec[] = {
    ARG_AS("cwd", struct git_config_args, repo, ARG_ABS_PATH, "The repository."),
    ARG(struct git_config_args, global, ARG_BOOL, "The user's own settings instead.",
        .keyword_only = true),
    ARG_INCLUDE(struct git_config_args, access, git_access_spec),
    {0},
};
#define SCOPE                                                                                      \
    { .type = ARG_GROUP, .group = scope_spec }

static const struct arg_spec get_spec[] = {KEY, SCOPE, ALL("Return a list of every value."), {0}};
static const struct arg_spec set_spec[] = {
    KEY,
    ARG(struct git_config_args, value, ARG_ANY, "Its one value."),
    ARG(struct git_config_args, multivar, ARG_TEXTS, "All of its values."),
    SCOPE,
    {0},
};
static const struct arg_spec unset_spec[] = {
    KEY,
    ARG(struct git_config_args, value_regex, ARG_TEXT, "Remove only values that match this."),
    SCOPE,
    ALL("Allow several values to go."),
    {0},
};

static struct value *config_get(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_config_args *args = raw;
    struct git git;
    struct value *values =
        git_config_open(&git, ctx, args, err) < 0 ? NULL : git_config_get(&git, args->key, err);
    if (!values || !values->list.len)
        return values ? value_null(ctx->arena) : NULL;
    return args->all ? values : values->list.items[values->list.len - 1];
}

static struct value *config_set(struct function_context *ctx, const void *raw, struct error *err) {
    const struct git_config_args *args = raw;
    struct git git;
    struct value *values = git_config_values(ctx->arena, args, err);
    if (!values || git_config_open(&git, ctx, args, err) < 0)
        return NULL;
    return git_config_set(&git, args->key, values, err) < 0 ? NULL : values;
}

static struct value *config_unset(struct function_context *ctx, const void *raw,
                                  struct error *err) {
    const struct git_config_args *args = raw;
    struct git git;
    if (git_config_open(&git, ctx, args, err) < 0 ||
        git_config_unset(&git, args->key, args->value_regex, args->all, err) < 0)
        return NULL;
    return value_bool(ctx->arena, true);
}

const struct function_def git_functions[] = {
    {"git.clone", make_clone, clone_spec, .doc = "Clone a repository into the folder `cwd`."},
    {"git.checkout", checkout, checkout_spec, .doc = "Switch to a branch or a revision."},
    {"git.revision", revision, revision_spec, .doc = "Return the id of a revision."},
    {"git.current_branch", current_branch, folder_spec,
     .doc = "Return the branch that is checked out, or HEAD."},
    {"git.remote_refs", remote_refs, url_spec, .doc = "Return the id of each ref of a remote."},
    {"git.config_get", config_get, get_spec, .doc = "Return a key of git's settings, or None."},
    {"git.config_set", config_set, set_spec, .doc = "Set a key, and return its values."},
    {"git.config_unset", config_unset, unset_spec, .doc = "Remove a key."},
    {0},
};

/* pkg: package repositories. */
#include "agent/system/repo.h"

#define BASEDIR                                                                                    \
    ARG(struct repo_request, basedir, ARG_ABS_PATH, "dnf: the folder of .repo files.",             \
        .fallback = "/etc/yum.repos.d")
#define REPO                                                                                       \
    ARG(struct repo_request, repo, ARG_TEXT, "apt: its line. dnf: its ID.", .required = true)

static const struct arg_spec list_spec[] = {BASEDIR, {0}};
static const struct arg_spec get_spec[] = {REPO, BASEDIR, {0}};
static const struct arg_spec change_spec[] = {
    REPO, {.type = ARG_GROUP, .group = repo_request_spec}, {0}};

static struct value *list_repos(struct function_context *ctx, const void *args, struct error *err) {
    const struct repo_backend *backend = repo_backend(ctx, err);
    return backend ? backend->list(ctx, args, err) : NULL;
}

static struct value *get_repo(struct function_context *ctx, const void *args, struct error *err) {
    const struct repo_backend *backend = repo_backend(ctx, err);
    return backend ? backend->get(ctx, args, err) : NULL;
}

static struct value *mod_repo(struct function_context *ctx, const void *raw, struct error *err) {
    const struct repo_request *args = raw;
    const struct repo_backend *backend = repo_backend(ctx, err);
    struct work *work = work_new(ctx);
    if (!backend || backend->set(work, args, err) < 0 || work_do(work, NULL, err) < 0)
        return NULL;
    /* A PPA has no line to look it up by. */
    struct value *about = backend->get(ctx, args, err), *answer = value_map(ctx->arena);
    value_set(answer, args->repo, about ? about : value_map(ctx->arena));
    return answer;
}

static struct value *del_repo(struct function_context *ctx, const void *raw, struct error *err) {
    const struct repo_request *args = raw;
    const struct repo_backend *backend = repo_backend(ctx, err);
    struct work *work = work_new(ctx);
    if (!backend || backend->remove(work, args, err) < 0)
        return NULL;
    if (!work_is_pending(work))
        work_fail(work, "there is no repository '%s'", args->repo);
    return work_finish(work, value_printf(ctx->arena, "Removed '%s'", args->repo), err);
}

const struct function_def pkg_repo_functions[] = {
    {"pkg.list_repos", list_repos, list_spec, .doc = "Return every package repository."},
    {"pkg.get_repo", get_repo, get_spec, .doc = "Describe a repository, or return {}."},
    {"pkg.mod_repo", mod_repo, change_spec, .doc = "Add or change a repository."},
    {"pkg.del_repo", del_repo, change_spec, .doc = "Remove a repository."},
    {0},
};

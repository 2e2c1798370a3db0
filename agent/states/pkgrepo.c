/* pkgrepo: package repositories. */
#include "agent/ensure.h"
#include "agent/system/repo.h"

static const struct arg_spec request_spec[] = {
    ARG_AS("name", struct repo_request, repo, ARG_TEXT, "apt: its line. dnf: its ID."),
    {.type = ARG_GROUP, .group = repo_request_spec},
    {0},
};

static int managed_inspect(struct state *state, const void *args, struct error *err) {
    struct repo_request *request = arena_alloc(state->arena, sizeof *request);
    *request = *(const struct repo_request *)args;
    const struct repo_backend *backend = repo_backend(state->ctx, err);
    if (!request->humanname)
        request->humanname = request->repo;
    if (backend == &repo_dnf && !request->enabled && !request->disabled)
        request->enabled = value_bool(state->arena, true);
    struct work *work = ensure_begin(state);
    if (!backend || backend->set(work, request, err) < 0)
        return -1;
    work_preview(work, state->expected);
    return ensure_verdict(state, "The package repository");
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    const struct repo_backend *backend = repo_backend(state->ctx, err);
    if (!backend || backend->remove(ensure_begin(state), args, err) < 0)
        return -1;
    return ensure_verdict(state, "The set of package repositories");
}

const struct state_def pkgrepo_states[] = {
    {"pkgrepo.managed", managed_inspect, ensure_apply, request_spec,
     .doc = "Keep a package repository, and for apt its key."},
    {"pkgrepo.absent", absent_inspect, ensure_apply, request_spec,
     .doc = "Keep a package repository away."},
    {0},
};

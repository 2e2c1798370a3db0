/* The fileserver.* runners: what this master's own roots and git remotes hold, as cp.* lists it for
 * agents. Also the others that renew what a master holds. */
#include "agent/function.h"
#include "agent/sources/mirror.h"
#include "conf/sources.h"
#include "ops/runner.h"

struct fileserver_args {
    const char *saltenv;
};

static const struct arg_spec plain_spec[] = {ARG_IGNORE("backend"), {0}};
static const struct arg_spec env_spec[] = {
    ARG(struct fileserver_args, saltenv, ARG_TEXT, "The environment.", .fallback = "base"),
    ARG_IGNORE("backend"),
    {0},
};

static struct value *list(struct runner_call *call, const char *function, const char *saltenv) {
    struct session *session = call->session;
    struct function_context ctx = {
        .conf = session->conf, .grains = value_map(session->arena), .arena = session->arena};
    struct value *keywords = value_map(session->arena);
    if (saltenv)
        value_set_text(keywords, "saltenv", saltenv);
    return function_call(&ctx, str_of(function), NULL, keywords, session->err);
}

static const char *saltenv_of(const struct runner_call *call) {
    return ((const struct fileserver_args *)call->args)->saltenv;
}

static struct value *fileserver_envs(struct runner_call *call) {
    return list(call, "cp.envs", NULL);
}

static struct value *fileserver_file_list(struct runner_call *call) {
    return list(call, "cp.list_master", saltenv_of(call));
}

static struct value *fileserver_dir_list(struct runner_call *call) {
    return list(call, "cp.list_master_dirs", saltenv_of(call));
}

static struct value *fileserver_symlink_list(struct runner_call *call) {
    return list(call, "cp.list_master_symlinks", saltenv_of(call));
}

static struct value *fetch(struct session *session, const struct value *remotes) {
    return mirror_fetch(session->conf, remotes, false, session->err) < 0
               ? NULL
               : value_bool(session->arena, true);
}

static struct value *fileserver_update(struct runner_call *call) {
    struct session *session = call->session;
    return fetch(session, sources_gitfs(session->arena, session->conf->settings));
}

static struct value *git_pillar_update(struct runner_call *call) {
    struct session *session = call->session;
    return fetch(session, sources_git_pillar(session->arena, session->conf->settings, NULL));
}

static struct value *saltutil_sync_modules(struct runner_call *call) {
    return list(call, "saltutil.sync_utils", saltenv_of(call))
               ? list(call, "saltutil.sync_modules", saltenv_of(call))
               : NULL;
}

static struct value *saltutil_sync_all(struct runner_call *call) {
    struct value *report = value_map(call->session->arena);
    static const char *const kinds[] = {"utils", "modules", "states"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *function = arena_printf(call->session->arena, "saltutil.sync_%s", kinds[i]);
        struct value *synced = list(call, function, saltenv_of(call));
        if (!synced)
            return NULL;
        value_set(report, kinds[i], synced);
    }
    return report;
}

const struct runner fileserver_runners[] = {
    {"fileserver.dir_list", fileserver_dir_list, env_spec, CLIENT_STORES,
     "List the folders in this master's own roots."},
    {"fileserver.envs", fileserver_envs, plain_spec, CLIENT_STORES,
     "List the environments in this master's own roots and git remotes."},
    {"fileserver.file_list", fileserver_file_list, env_spec, CLIENT_STORES,
     "List the files in this master's own roots."},
    {"fileserver.symlink_list", fileserver_symlink_list, env_spec, CLIENT_STORES,
     "Return the symbolic links in this master's own roots, with their targets."},
    {"fileserver.update", fileserver_update, plain_spec, CLIENT_STORES,
     "Fetch gitfs_remotes now. In file_roots, every job sees the latest edit in any case."},
    {"git_pillar.update", git_pillar_update, NULL, CLIENT_STORES,
     "Fetch git pillar's remotes now."},
    {"saltutil.sync_all", saltutil_sync_all, env_spec, CLIENT_STORES,
     "Sync _utils, _modules and _states to this master, for pillar and orchestration."},
    {"saltutil.sync_modules", saltutil_sync_modules, env_spec, CLIENT_STORES,
     "Sync _modules to this master, with the _utils that they import."},
    {0},
};

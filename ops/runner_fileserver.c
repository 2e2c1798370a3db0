/* The fileserver.* runners: what this master's own `file_roots` hold, as cp.* lists it for agents.
 */
#include "agent/function.h"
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

static struct value *fileserver_update(struct runner_call *call) {
    return value_bool(call->session->arena, true);
}

const struct runner fileserver_runners[] = {
    {"fileserver.dir_list", fileserver_dir_list, env_spec, CLIENT_STORES,
     "List the folders in this master's own roots."},
    {"fileserver.envs", fileserver_envs, plain_spec, CLIENT_STORES,
     "List the environments in this master's own file_roots."},
    {"fileserver.file_list", fileserver_file_list, env_spec, CLIENT_STORES,
     "List the files in this master's own roots."},
    {"fileserver.symlink_list", fileserver_symlink_list, env_spec, CLIENT_STORES,
     "Return the symbolic links in this master's own roots, with their targets."},
    {"fileserver.update", fileserver_update, plain_spec, CLIENT_STORES,
     "Return True, for scripts that call it. Every job sees the latest edit in any case."},
    {0},
};

/* Runners that answer from the roster and from this master's own pillar. They ask no agent. */
#include "agent/content.h"
#include "base/merge.h"
#include "ops/runner.h"

struct roster_args {
    struct value *tgt, *subset, *extra_grains;
    const char *tgt_type, *minion, *saltenv, *pillarenv;
    bool show_ip;
};

#define ROW(...) ARG(struct roster_args, __VA_ARGS__)

/* A list of {name, up, peer}, with `grains` on request, in order of name. */
static struct value *look_up(struct session *session, const char *tgt_type, struct value *tgt,
                             bool with_grains) {
    struct value *request = master_request(session, "match");
    value_set(request, "tgt", tgt);
    value_set_text(request, "tgt_type", tgt_type);
    const struct value *matched = master_call_one(session, request, VALUE_MAP);
    if (!matched)
        return NULL;
    master_warnings(session, matched);
    request = master_request(session, "agents");
    value_set(request, "names", value_get(matched, "names"));
    value_set_bool(request, "grains", with_grains);
    return master_call(session, request);
}

static const struct arg_spec presence_spec[] = {
    ROW(subset, ARG_LIST, "The only names to consider."),
    ROW(show_ip, ARG_BOOL, "Give the address from which each one's parent sees it."),
    {0},
};

static struct value *list_by_presence(struct runner_call *call, bool up) {
    const struct roster_args *args = call->args;
    struct arena *arena = call->session->arena;
    const struct value *agents = look_up(call->session, args->subset ? "list" : "glob",
                                         args->subset ?: value_text(arena, "*"), false);
    if (!agents)
        return NULL;
    struct value *found = up && args->show_ip ? value_map(arena) : value_list(arena);
    for (size_t i = 0; i < agents->list.len; i++) {
        const struct value *agent = agents->list.items[i];
        if (flag_of(agent, "up") == up && found->type == VALUE_MAP)
            value_put(found, value_get(agent, "name"), value_get(agent, "peer"));
        else if (flag_of(agent, "up") == up)
            value_append(found, value_get(agent, "name"));
    }
    return found;
}

static struct value *manage_present(struct runner_call *call) {
    return list_by_presence(call, true);
}

static struct value *manage_not_present(struct runner_call *call) {
    return list_by_presence(call, false);
}

static const struct arg_spec grains_spec[] = {
    ROW(tgt, ARG_ANY, "The target.", .required = true),
    ROW(tgt_type, ARG_TEXT, "Its type, such as list, grain or relay.", .fallback = "glob"),
    {0},
};

static struct value *cache_grains(struct runner_call *call) {
    const struct roster_args *args = call->args;
    const struct value *agents = look_up(call->session, args->tgt_type, args->tgt, true);
    struct value *grains = agents ? value_map(call->session->arena) : NULL;
    for (size_t i = 0; agents && i < agents->list.len; i++)
        value_put(grains, value_get(agents->list.items[i], "name"),
                  value_get(agents->list.items[i], "grains"));
    return grains;
}

/* A name that is not in the roster has no grains but its id. */
static int read_request(struct runner_call *call, struct pillar_request *request) {
    const struct roster_args *args = call->args;
    struct session *session = call->session;
    struct value *lookup = master_request(session, "agents"), *names = value_list(session->arena);
    value_append(names, value_text(session->arena, args->minion));
    value_set(lookup, "names", names);
    value_set_bool(lookup, "grains", true);
    const struct value *agents = master_call(session, lookup);
    if (!agents)
        return -1;
    master_disconnect(session); /* Templates may need the stores in their turn. */
    const struct value *agent = agents->list.len ? agents->list.items[0] : NULL;
    struct value *grains = value_get(agent, "grains") ?: value_map(session->arena);
    if (!value_get(grains, "id"))
        value_set_text(grains, "id", args->minion);
    if (args->extra_grains)
        merge_shallow(grains, args->extra_grains);
    *request = (struct pillar_request){
        args->minion, grains, args->saltenv,
        args->pillarenv ?: value_get_text(agent, "pillarenv", session->conf->pillarenv)};
    return 0;
}

/* A relay is not shown the pillar that masters above it hold. */
static struct value *unless_held_above(struct session *session, struct value *found) {
    if (found && !found->map.len && session->conf->parent_count)
        session_warn(session, "warning: this shows only what this relay's own pillar_roots hold");
    return found;
}

#define MINION_ROW ROW(minion, ARG_TEXT, "The agent's name.", .fallback = "*")

static const struct arg_spec pillar_spec[] = {
    MINION_ROW,
    ROW(saltenv, ARG_TEXT, "The environment of the states.", .keyword_only = true),
    ROW(pillarenv, ARG_TEXT, "The only environment to take pillar from.", .keyword_only = true),
    ROW(extra_grains, ARG_KEYWORDS, "Grains to lay over the agent's."),
    {0},
};

static struct value *pillar_show_pillar(struct runner_call *call) {
    struct session *session = call->session;
    struct pillar_request request;
    if (read_request(call, &request) < 0)
        return NULL;
    return unless_held_above(
        session, content_compile_pillar(session->arena, session->conf, &request, session->err));
}

static const struct arg_spec top_spec[] = {MINION_ROW, ARG_IGNORE("saltenv"), {0}};

static struct value *pillar_show_top(struct runner_call *call) {
    struct session *session = call->session;
    struct pillar_request request;
    if (read_request(call, &request) < 0)
        return NULL;
    return unless_held_above(
        session, content_pillar_top(session->arena, session->conf, &request, session->err));
}

#define PRESENCE(name, body, doc)                                                                  \
    { name, body, presence_spec, CLIENT_RUNNING_MASTER, doc }

const struct runner roster_runners[] = {
    {"cache.grains", cache_grains, grains_spec, CLIENT_STORES,
     "Return the grains that agents last reported, offline ones included."},
    PRESENCE("manage.alived", manage_present, "Another name for manage.present."),
    PRESENCE("manage.joined", manage_present, "Another name for manage.present."),
    PRESENCE("manage.not_present", manage_not_present, "List the agents that are not connected."),
    PRESENCE("manage.present", manage_present,
             "List the agents that are connected, at every depth, without a job."),
    {"pillar.show_pillar", pillar_show_pillar, pillar_spec, CLIENT_STORES,
     "Compile an agent's pillar from this master's own roots."},
    {"pillar.show_top", pillar_show_top, top_spec, CLIENT_STORES,
     "Show this master's pillar top files, as they render for an agent."},
    {0},
};

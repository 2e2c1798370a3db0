#include "api/resources.h"

#include "api/clients.h"

int root_get(struct api_call *call) {
    struct value *reply = value_map(call->arena);
    value_set_text(reply, "return", "Welcome");
    value_set(reply, "clients", clients_names(call->arena));
    return api_reply(call, reply);
}

int root_post(struct api_call *call) {
    return api_return(call, clients_run(call, call->body, NULL));
}

/* Runs one command, which has `text` under `key` unless that is empty. */
static struct value *run(struct api_call *call, const char *client, const char *fun,
                         const char *key, const char *text) {
    struct value *command = value_map(call->arena);
    value_set_text(command, "fun", fun);
    if (*text)
        value_set_text(command, key, text);
    return clients_run(call, command, client);
}

int minions_get(struct api_call *call) {
    return api_return(call,
                      run(call, "local", "grains.items", "tgt", *call->rest ? call->rest : "*"));
}

int minions_post(struct api_call *call) {
    struct arena *arena = call->arena;
    struct value *started = clients_run(call, call->body, "local_async");
    if (!started)
        return -1;
    struct value *reply = value_map(arena), *links = value_map(arena), *jobs = value_list(arena);
    for (size_t i = 0; i < started->list.len; i++) {
        const char *jid = value_get_text(started->list.items[i], "jid", NULL);
        if (!jid)
            continue;
        struct value *link = value_map(arena);
        value_set(link, "href", value_printf(arena, "/jobs/%s", jid));
        value_append(jobs, link);
    }
    value_set(links, "jobs", jobs);
    value_set(reply, "_links", links);
    call->status = STATUS_ACCEPTED;
    return api_return_with(call, started, reply);
}

int jobs_get(struct api_call *call) {
    return api_return(call, run(call, "runner", "jobs.list_jobs", "", ""));
}

int job_get(struct api_call *call) {
    struct arena *arena = call->arena;
    struct value *info = run(call, "runner", "jobs.list_job", "jid", call->rest);
    if (!info)
        return -1;
    const struct value *results = value_get(info->list.items[0], "Result");
    struct value *reply = value_map(arena), *returns = value_map(arena), *list = value_list(arena);
    for (size_t i = 0; value_is(results, VALUE_MAP) && i < results->map.len; i++) {
        const struct value_entry *entry = &results->map.entries[i];
        value_put(returns, entry->key, value_get(entry->value, "return") ?: value_null(arena));
    }
    value_append(list, returns);
    value_set(reply, "info", info);
    return api_return_with(call, list, reply);
}

int keys_get(struct api_call *call) {
    const struct value *events =
        run(call, "wheel", *call->rest ? "key.finger" : "key.list_all", "match", call->rest);
    return api_return(call, events ? value_traverse(events, STR("0:data:return"), STR(":")) : NULL);
}

int topology_get(struct api_call *call) {
    struct value *request = master_request(&call->session, "topology");
    const char *subtree = value_get_text(call->query, "subtree", NULL);
    const char *state = value_get_text(call->query, "state", NULL);
    int64_t max_agents;
    if (!str_to_int(str_of(value_get_text(call->query, "max_agents", "0")), &max_agents))
        return error_set(&call->err, "max_agents must be a whole number");
    if (state && strcmp(state, "up") != 0 && strcmp(state, "down") != 0)
        return error_set(&call->err, "state must be up or down");
    if (subtree)
        value_set_text(request, "subtree", subtree);
    if (state)
        value_set_text(request, "state", state);
    value_set_int(request, "max_agents", max_agents);
    return api_return(call, master_call(&call->session, request));
}

/* A relay's address ends in a slash, which a path cannot be trusted to keep. */
int topology_node_get(struct api_call *call) {
    struct value *nodes = value_list(call->arena);
    for (int is_relay = 0; is_relay <= 1; is_relay++) {
        struct value *request = master_request(&call->session, "node");
        value_set(request, "address",
                  value_printf(call->arena, "%s%s", call->rest, is_relay ? "/" : ""));
        const struct value *found = master_call(&call->session, request);
        if (!found)
            return -1;
        for (size_t i = 0; i < found->list.len; i++)
            value_append(nodes, found->list.items[i]);
    }
    if (!nodes->list.len)
        return api_refuse(call, STATUS_NOT_FOUND, "no agent or relay has that name");
    return api_return(call, nodes);
}

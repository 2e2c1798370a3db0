#include "api/local_clients.h"

#include "api/command.h"
#include "ops/job.h"

static void list_name(void *names, const struct outcome *outcome) {
    struct value *list = names;
    value_append(list, value_str(list->list.arena, outcome->name));
}

/* It watches only as far as the journal's first rows, which name the targets. */
int local_run_async(struct api_call *call, struct value *command, struct value *returns) {
    struct session *session = &call->session;
    struct value *request = command_to_job(session, command), *started = value_map(call->arena);
    struct value *names = value_list(call->arena);
    CLEANUP(job_free)
    struct job job = {.session = session, .reader = {.visit = list_name, .visitor = names}};
    if (!request || job_publish(&job, request) < 0)
        return -1;
    value_append(returns, started);
    if (!job.jid)
        return 0;
    for (struct client_event event = {0};
         job.reader.targets < job.targets && event.kind != CLIENT_END;)
        if (client_next(session->client, call->arena, &event, &call->err) < 0 ||
            (event.kind == CLIENT_ROW && outcomes_read(&job.reader, event.row, &call->err) < 0))
            return error_wrap(&call->err, "job %s has started", job.jid);
    outcomes_close(&job.reader);
    sort_names(names);
    value_set_text(started, "jid", job.jid);
    value_set(started, "minions", names);
    master_disconnect(session); /* The rest of the watch is left unread. */
    return 0;
}

/* As in Salt, a target with no result has False. */
static struct value *describe(const struct job_results *job, const struct outcome *outcome,
                              bool in_full) {
    if (!outcome->value || !in_full)
        return outcome->value ?: value_bool(job->arena, false);
    struct value *full = value_map(job->arena);
    value_set(full, "ret", outcome->value);
    value_set_int(full, "retcode", outcome->retcode);
    value_set_text(full, "jid", job->jid);
    return full;
}

/* A map from each target to its result, in the order in which they came. */
static struct value *collect(struct api_call *call, const struct value *command) {
    const struct value *request = command_to_job(&call->session, command);
    struct job_results job;
    if (!request || job_collect(&call->session, request, &job) < 0)
        return NULL;
    struct value *results = value_map(call->arena);
    bool in_full = command_flag(call->arena, command, "full_return");
    size_t silent = 0;
    for (const struct outcome *outcome = job.outcomes; job.len && outcome < job.outcomes + job.len;
         outcome++) {
        value_put(results, value_str(call->arena, outcome->name), describe(&job, outcome, in_full));
        silent += !outcome->value;
    }
    if (silent)
        session_warn(&call->session, "%zu of %zu targets gave no result; /jobs/%s says why", silent,
                     job.len, job.jid);
    return results;
}

int local_run(struct api_call *call, struct value *command, struct value *returns) {
    struct value *results = collect(call, command);
    if (results)
        value_append(returns, results);
    return results ? 0 : -1;
}

int local_run_batch(struct api_call *call, struct value *command, struct value *returns) {
    if (!command_field(command, "batch"))
        value_set_text(command, "batch", "10%");
    const struct value *results = collect(call, command);
    for (size_t i = 0; results && i < results->map.len; i++) {
        struct value *one = value_map(call->arena);
        value_put(one, results->map.entries[i].key, results->map.entries[i].value);
        value_append(returns, one);
    }
    return results ? 0 : -1;
}

int local_run_subset(struct api_call *call, struct value *command, struct value *returns) {
    if (!command_field(command, "subset"))
        value_set_int(command, "subset", 3);
    return local_run(call, command, returns);
}

#include "router/access/guard.h"

#include "base/log.h"
#include "proto/jid.h"
#include "router/access/audit.h"
#include "router/requests.h"

#include <stdlib.h>

enum {
    RECENT_JOBS = 4096, /* Far more than can be issued between two commits. */
    MAX_CALLS = 100,    /* As many as an agent takes in one job. */
};

struct owners {
    size_t count;
    struct {
        int64_t jid;
        char *user;
    } ring[RECENT_JOBS];
};

void owners_free(struct owners *owners) {
    for (size_t i = 0; owners && i < owners->count && i < RECENT_JOBS; i++)
        free(owners->ring[i].user);
    free(owners);
}

void guard_note_job(struct request *request, int64_t jid, const struct selection *targets) {
    struct master *master = request->server;
    if (!master->owners)
        master->owners = xcalloc(1, sizeof *master->owners);
    size_t slot = master->owners->count++ % RECENT_JOBS;
    free(master->owners->ring[slot].user);
    master->owners->ring[slot].jid = jid;
    master->owners->ring[slot].user = xstrdup(request->caller->user.name);
    audit_note_job(request, jid, targets);
}

/* The string under `key` in a packed map, or an empty one. */
static struct str packed_text(struct str map, const char *key) {
    struct unpacker in = {.rest = map};
    for (size_t left = unpack_map(&in); left > 0; left--) {
        if (str_is(unpack_str(&in), key))
            return unpack_str(&in);
        unpack_skip(&in);
    }
    return STR("");
}

static bool is_anothers(void *caller, int64_t jid UNUSED, struct str summary) {
    return !str_is(packed_text(summary, "user"), ((struct caller *)caller)->user.name);
}

static bool owns_job(const struct request *request, int64_t jid) {
    const struct master *master = request->server;
    const struct owners *owners = master->owners;
    for (size_t i = 0; owners && i < owners->count && i < RECENT_JOBS; i++) {
        size_t slot = (owners->count - 1 - i) % RECENT_JOBS;
        if (owners->ring[slot].jid == jid)
            return strcmp(owners->ring[slot].user, request->caller->user.name) == 0;
    }
    return job_store_read_summaries(master->job_store, jid, jid, false, is_anothers,
                                    request->caller, &(struct error){0}) > 0;
}

int guard_refuse(const struct request *request, struct error *err) {
    audit_note_refusal(request, err->text);
    log_info("refused a local request: %s", err->text);
    return error_wrap(err, "permission denied");
}

static bool may_call(const struct caller *caller, const char *kind, const char *function) {
    return acl_allows_at_master(caller->acl, kind, &(struct acl_call){.fun = str_of(function)});
}

static int demand(const struct caller *caller, const char *kind, const char *function,
                  struct error *err) {
    return may_call(caller, kind, function)
               ? 0
               : error_set(err, "for this, %s needs the %s function %s", caller->user.name, kind,
                           function);
}

static int demand_key_change(const struct request *request, const struct value *fields,
                             struct error *err) {
    const char *action = value_get_text(fields, "action", "");
    return demand(request->caller, "wheel", arena_printf(request->arena, "key.%.16s", action), err);
}

static const struct value *item_at(const struct value *list, size_t index) {
    return value_is(list, VALUE_LIST) && index < list->list.len ? list->list.items[index] : NULL;
}

static int read_calls(struct request *request, struct error *err) {
    struct caller *caller = request->caller;
    const struct value *fun = value_get(request->fields, "fun");
    const struct value *arg = value_get(request->fields, "arg");
    const struct value *kwarg = value_get(request->fields, "kwarg");
    bool several = value_is(fun, VALUE_LIST);
    caller->call_count = several ? fun->list.len : 1;
    if (!caller->call_count || caller->call_count > MAX_CALLS)
        return error_set(err, "a job has 1 to %d functions", MAX_CALLS);
    caller->calls = arena_array(request->arena, caller->call_count, sizeof *caller->calls);
    for (size_t i = 0; i < caller->call_count; i++) {
        const struct value *name = several ? item_at(fun, i) : fun;
        if (!value_is(name, VALUE_STR))
            return error_set(err, "the job names no function");
        caller->calls[i] = (struct acl_call){name->str, several ? item_at(arg, i) : arg,
                                             several ? item_at(kwarg, i) : kwarg};
    }
    return 0;
}

/* These jobs are salt-key's work at relays, so they are judged as that is here. */
static bool is_about_keys(const struct acl_call *call) {
    return str_is(call->fun, "keys.list") || str_is(call->fun, "keys.change");
}

static int check_call(const struct request *request, const struct acl_call *call,
                      struct error *err) {
    const struct conf *conf = ((const struct master *)request->server)->conf;
    const struct caller *caller = request->caller;
    if (is_about_keys(call) && !caller->acl)
        return 0;
    if (is_about_keys(call))
        return str_is(call->fun, "keys.list") ? demand(caller, "wheel", "key.list_all", err)
                                              : demand_key_change(request, call->kwarg, err);
    if (policy_bars_user(conf, caller->user))
        return error_set(err, "publisher_acl_blacklist bars the user %s", caller->user.name);
    if (policy_bars_function(conf, call->fun))
        return error_set(err, "publisher_acl_blacklist bars %.200s", call->fun.data);
    if (caller->acl && !acl_allows_somewhere(caller->acl, call))
        return error_set(
            err, "%s may not run %.200s%s", caller->user.name, call->fun.data,
            value_truthy(call->arg) || value_truthy(call->kwarg) ? " with these arguments" : "");
    return 0;
}

static int admit_job(struct request *request, struct error *err) {
    if (read_calls(request, err) < 0)
        return -1;
    for (size_t i = 0; i < request->caller->call_count; i++)
        if (check_call(request, &request->caller->calls[i], err) < 0)
            return guard_refuse(request, err);
    return 0;
}

static int check_owner(const struct request *request, const char *runner, struct error *err) {
    int64_t jid;
    if (may_call(request->caller, "runner", runner))
        return 0;
    if (request_jid(request, &jid, err) < 0)
        return -1;
    return owns_job(request, jid) ? 0
                                  : error_set(err, "the history holds no job %s of %s's",
                                              jid_format(jid).text, request->caller->user.name);
}

static int check_permit(struct request *request, enum permit permit, const char *function,
                        struct error *err) {
    struct caller *caller = request->caller;
    switch (permit) {
    case PERMIT_ANYBODY:
        caller->sees_all_jobs = may_call(caller, "runner", "jobs.list_jobs") &&
                                may_call(caller, "runner", "jobs.lookup_jid");
        caller->sees_all_events = may_call(caller, "runner", "state.event");
        return 0;
    case PERMIT_OWNER:
        return check_owner(request, function, err);
    case PERMIT_RUNNER:
        return demand(caller, "runner", function, err);
    case PERMIT_WHEEL:
        return demand(caller, "wheel", function, err);
    case PERMIT_KEY_CHANGE:
        return demand_key_change(request, request->fields, err);
    default:
        return error_set(err, "'%s' is only for root and the master's own user",
                         value_get_text(request->fields, "op", ""));
    }
}

int guard_admit(struct request *request, enum permit permit, const char *function,
                struct error *err) {
    if (permit == PERMIT_JOB) /* The blacklist binds everybody. */
        return admit_job(request, err);
    if (request->caller->acl && check_permit(request, permit, function, err) < 0)
        return guard_refuse(request, err);
    return 0;
}

static size_t count_forbidden(const struct request *request, const struct acl_call *call,
                              struct node *const *nodes, size_t count) {
    CLEANUP(freep) bool *permitted = xcalloc(count + 1, sizeof *permitted);
    acl_judge_nodes(request->caller->acl, call, nodes, count, permitted);
    size_t forbidden = 0;
    for (size_t i = 0; i < count; i++)
        forbidden +=
            is_about_keys(call) ? !address_is_relay(node_address(nodes[i])) : !permitted[i];
    return forbidden;
}

static void drop_forbidden(const struct request *request, struct selection *selection) {
    CLEANUP(freep) bool *permitted = xcalloc(selection->len + 1, sizeof *permitted);
    acl_judge_nodes(request->caller->acl, NULL, selection->nodes, selection->len, permitted);
    size_t kept = 0;
    for (size_t i = 0; i < selection->len; i++)
        if (permitted[i])
            selection->nodes[kept++] = selection->nodes[i];
    selection->len = kept;
    selection->warnings->list.len = 0;
}

/* No refusal names an agent, since the caller may have no right to know of it. */
static int check_targets(struct request *request, const struct selection *selection,
                         struct error *err) {
    const struct caller *caller = request->caller;
    /* Whether a pattern matches can spell out a value, one letter at a time. */
    if (selection->undecided_len &&
        count_forbidden(request, &(struct acl_call){.fun = STR("pillar.items")},
                        selection->undecided, selection->undecided_len))
        return error_set(err,
                         "to target by pillar, %s needs pillar.items on each agent that the "
                         "rest of the target leaves open",
                         caller->user.name);
    for (size_t i = 0; i < caller->call_count; i++) {
        size_t count =
            count_forbidden(request, &caller->calls[i], selection->nodes, selection->len);
        if (count)
            return error_set(err, "%s may not run %.200s on %zu of the %zu targeted",
                             caller->user.name, caller->calls[i].fun.data, count, selection->len);
    }
    return 0;
}

int guard_targets(struct request *request, struct selection *selection, struct error *err) {
    if (!request->caller->acl)
        return 0;
    if (check_targets(request, selection, err) < 0)
        return guard_refuse(request, err);
    if (!request->caller->call_count)
        drop_forbidden(request, selection);
    return 0;
}

const char *guard_cause(const struct request *request) {
    return request->caller && request->caller->acl ? NULL
                                                   : value_get_text(request->fields, "cause", NULL);
}

bool guard_reads_all_jobs(const struct request *request) {
    return !request->caller->acl || may_call(request->caller, "runner", "jobs.lookup_jid");
}

bool guard_owns_job(const struct request *request) {
    int64_t jid;
    return request_jid(request, &jid, &(struct error){0}) == 0 && owns_job(request, jid);
}

bool guard_shows_job(const struct request *request, struct str summary) {
    struct caller *caller = request->caller;
    return !caller->acl || caller->sees_all_jobs || !is_anothers(caller, 0, summary);
}

bool guard_shows_event(struct request *request, struct str event) {
    struct caller *caller = request->caller;
    if (!caller->acl || caller->sees_all_events)
        return true;
    struct str tag = packed_text(event, "tag"), prefix = STR("salt/job/"), id;
    if (!str_starts_with(tag, prefix))
        return str_is(tag, "mangrove/gap");
    struct str rest = str_slice(tag, prefix.len, tag.len);
    int64_t jid;
    if (!str_next_field(&rest, '/', &id) || !jid_parse(id, &jid))
        return false;
    if (!caller->sees_all_jobs && jid != caller->judged_jid)
        caller->owns_judged = owns_job(request, caller->judged_jid = jid);
    return caller->sees_all_jobs || caller->owns_judged;
}

static int dismiss(struct request *request UNUSED, struct error *err) {
    return error_set(err, "the master's permissions have changed; ask again");
}

void guard_dismiss_listeners(struct master *master) {
    for (struct request *request = local_first(master->local); request;
         request = TAILQ_NEXT(request, in_local)) {
        if (request->caller && request->caller->acl &&
            value_is_text(value_get(request->fields, "op"), "listen")) {
            request->step = dismiss;
            request_wake(request);
        }
    }
}

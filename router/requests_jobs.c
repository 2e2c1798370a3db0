/* Resolving targets, and issuing and cancelling jobs. */
#include "router/requests.h"

#include "agent/function.h"
#include "proto/jid.h"
#include "proto/signed.h"
#include "router/content/exchange.h"
#include "router/rollout_request.h"

enum {
    /* An agent is told the target only if that is short. It may be a list of the whole fleet. */
    SHOWN_TARGET_MAX_BYTES = 1024
};

static void wake(void *request) {
    request_wake(request);
}

/* A target that turns on pillar takes an inquiry, after which the request starts again. */
int request_resolve(struct request *request, struct selection *selection, struct error *err) {
    struct master *master = request->server;
    const struct value *pillar = request->state ? inquiry_verdicts(request->state) : NULL;
    if (request->state && !pillar)
        return REPLY_GOES_ON;
    const struct value *expression = value_get(request->fields, "tgt");
    struct match_query query = {.type = value_get_text(request->fields, "tgt_type", "glob"),
                                .expression =
                                    expression ? expression : value_text(request->arena, ""),
                                .delimiter = value_get_text(request->fields, "delimiter", NULL),
                                .nodegroups = master->conf->nodegroups};
    if (select_nodes(&master_enter(master)->roster, &query, pillar, request->arena, selection,
                     err) < 0 ||
        guard_targets(request, selection, err) < 0)
        return -1;
    if (pillar || !selection->undecided_len)
        return 0;
    if (!master->exchange)
        return error_set(err, "a target that uses pillar needs the master to be running");
    request->state = inquiry_start(master->exchange->inquiries, request->arena, &query, selection,
                                   wake, request, err);
    return request->state ? REPLY_GOES_ON : -1;
}

int request_match(struct request *request, struct error *err) {
    struct selection selection;
    int status = request_resolve(request, &selection, err);
    if (status != 0)
        return status;
    selection_sort(&selection);
    CLEANUP(buf_free) struct buf reply = {0};
    pack_map(&reply, 2);
    pack_str(&reply, STR("names"));
    pack_list(&reply, selection.len);
    for (size_t i = 0; i < selection.len; i++)
        pack_str(&reply, node_address(selection.nodes[i]));
    pack_str(&reply, STR("warnings"));
    pack_value(&reply, selection.warnings);
    request_send_packed(request, buf_str(&reply));
    return REPLY_COMPLETE;
}

static void copy_field(struct value *to, const struct request *request, const char *key,
                       struct value *fallback) {
    struct value *value = value_get(request->fields, key);
    value_set(to, key, value ? value : fallback);
}

/* Packs the call that targets get, and the summary that the history keeps. */
static int describe(const struct request *request, const struct job_spec *spec, size_t targets,
                    struct buf *call, struct buf *summary, struct error *err) {
    struct arena *arena = request->arena;
    struct value *job = value_map(arena);
    value_set_text(job, "jid", jid_format(spec->jid).text);
    copy_field(job, request, "fun", value_null(arena));
    copy_field(job, request, "arg", value_list(arena));
    copy_field(job, request, "kwarg", value_map(arena));
    copy_field(job, request, "tgt_type", value_text(arena, "glob"));
    value_set_text(job, "user", request->caller->user.name);
    if (value_truthy(value_get(request->fields, "follow")))
        value_set_bool(job, "follow", true);
    pack_value(call, job);
    if (call->len > CALL_MAX_BYTES - 2 * SHOWN_TARGET_MAX_BYTES)
        return error_set(err, "the job's arguments are larger than the limit of %d MiB",
                         CALL_MAX_BYTES >> 20);

    copy_field(job, request, "tgt", value_null(arena));
    pack_value(summary, job);
    if (summary->len <= call->len + SHOWN_TARGET_MAX_BYTES) {
        call->len = 0;
        buf_add(call, buf_str(summary));
    }
    value_set_int(job, "targets", (int64_t)targets);
    struct value *rollout = rollout_request_copy(arena, request->fields);
    if (rollout->map.len)
        value_set(job, "rollout", rollout);
    if (plan_is_paced(&spec->plan))
        value_set_bool(job, "paced", true);
    summary->len = 0;
    pack_value(summary, job);
    return 0;
}

static int read_spec(const struct request *request, struct selection *selection,
                     struct job_spec *spec, struct error *err) {
    const struct master *master = request->server;
    const struct value *fun = value_get(request->fields, "fun");
    spec->window_ms = value_get_int(request->fields, "timeout_ms", master->conf->timeout_ms);
    if (!value_is(fun, VALUE_STR) && !value_is(fun, VALUE_LIST))
        return error_set(err, "the job names no function");
    if (spec->window_ms <= 0 || spec->window_ms > WINDOW_MAX_MS)
        return error_set(err, "the timeout must be more than 0, and at most 7 days");
    if (rollout_request_read(request->fields, &master->pump->core->self.rng, selection, &spec->plan,
                             err) < 0)
        return -1;
    /* Only a job with grants survives a restart. */
    spec->pure =
        value_is(fun, VALUE_STR) && function_is_pure(fun->str) && !plan_is_rollout(&spec->plan);
    return 0;
}

static int check_store(const struct master *master, struct error *err) {
    const char *problem = db_problem(job_store_db(master->job_store));
    if (problem)
        return error_set(err, "the master takes no jobs while it %s", problem);
    if (master->pump->core->subtree->ledger.stalled)
        return error_set(err,
                         "the master takes no jobs until its disk catches up with the results");
    return 0;
}

int request_publish(struct request *request, struct error *err) {
    struct master *master = request->server;
    struct selection selection;
    struct job_spec spec = {0};
    int status = check_store(master, err) < 0 ? -1 : request_resolve(request, &selection, err);
    if (status != 0)
        return status;
    struct value *reply = value_map(request->arena);
    value_set_int(reply, "matched", (int64_t)selection.len);
    if (read_spec(request, &selection, &spec, err) < 0)
        return -1;
    value_set_int(reply, "targets", (int64_t)selection.len);
    value_set(reply, "warnings", selection.warnings);
    value_set_bool(reply, "pure", spec.pure);
    value_set_bool(reply, "paced", plan_is_paced(&spec.plan));
    if (selection.len == 0) {
        request_send_item(request, reply);
        return REPLY_COMPLETE;
    }

    CLEANUP(buf_free) struct buf call = {0}, summary = {0};
    spec.jid = job_store_next_jid(master->job_store);
    if (describe(request, &spec, selection.len, &call, &summary, err) < 0)
        return -1;
    spec.call = buf_str(&call);
    value_set_text(reply, "jid", jid_format(spec.jid).text);
    job_store_add(master->job_store, &spec, buf_str(&summary));
    guard_note_job(request, spec.jid, &selection);

    struct ledger *ledger = &master_enter(master)->ledger;
    bool watch = value_truthy(value_get(request->fields, "watch"));
    if (watch) {
        request_send_item(request, reply);
        watch_begin(request, spec.jid, spec.pure);
    }
    job_events_issued(master->herald->jobs, spec.jid, buf_str(&summary), guard_cause(request),
                      selection.nodes, selection.len);
    ledger_issue(ledger, &spec, selection.nodes, selection.len);
    if (watch)
        return REPLY_GOES_ON;
    ledger_flush(ledger);
    return request_finish_when_stored(request, job_store_db(master->job_store), reply, err);
}

int request_cancel(struct request *request, struct error *err) {
    struct master *master = request->server;
    int64_t jid;
    if (request_jid(request, &jid, err) < 0)
        return -1;
    struct ledger *ledger = &master_enter(master)->ledger;
    struct value *reply = value_map(request->arena);
    value_set_int(reply, "cancelled", (int64_t)ledger_cancel(ledger, jid));
    ledger_flush(ledger);
    return request_finish_when_stored(request, job_store_db(master->job_store), reply, err);
}

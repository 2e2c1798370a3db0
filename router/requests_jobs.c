/* Resolving targets, and issuing and cancelling jobs. */
#include "router/requests.h"

#include "agent/function.h"
#include "proto/jid.h"
#include "proto/signed.h"
#include "router/content/exchange.h"
#include "topology/select.h"

#include <sys/param.h>

enum {
    /* An agent is told the target only if that is short. It may be a list of the whole fleet. */
    SHOWN_TARGET_MAX_BYTES = 1024
};

static void wake(void *request) {
    request_wake(request);
}

/* A target that turns on pillar takes an inquiry, after which the request starts again. */
static int resolve(struct request *request, struct selection *selection, struct error *err) {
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
    int status = resolve(request, &selection, err);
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
static int describe(const struct request *request, int64_t jid, size_t targets, struct buf *call,
                    struct buf *summary, struct error *err) {
    struct arena *arena = request->arena;
    struct value *job = value_map(arena);
    value_set_text(job, "jid", jid_format(jid).text);
    copy_field(job, request, "fun", value_null(arena));
    copy_field(job, request, "arg", value_list(arena));
    copy_field(job, request, "kwarg", value_map(arena));
    copy_field(job, request, "tgt_type", value_text(arena, "glob"));
    value_set_text(job, "user", request->caller->user.name);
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
    summary->len = 0;
    pack_value(summary, job);
    return 0;
}

static int read_spec(const struct request *request, size_t targets, struct job_spec *spec,
                     struct error *err) {
    const struct master *master = request->server;
    const struct value *fun = value_get(request->fields, "fun");
    int64_t batch = value_get_int(request->fields, "batch", 0);
    int64_t percent = value_get_int(request->fields, "batch_percent", 0);
    spec->window_ms = value_get_int(request->fields, "timeout_ms", master->conf->timeout_ms);
    spec->pure = value_is(fun, VALUE_STR) && function_is_pure(fun->str);
    if (!value_is(fun, VALUE_STR) && !value_is(fun, VALUE_LIST))
        return error_set(err, "the job names no function");
    if (spec->window_ms <= 0 || spec->window_ms > WINDOW_MAX_MS)
        return error_set(err, "the timeout must be more than 0, and at most 7 days");
    if (batch < 0 || percent < 0)
        return error_set(err, "the batch size must be positive");
    spec->batch = percent ? MAX(targets * (size_t)MIN(percent, 100) / 100, 1) : (size_t)batch;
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
    int status = check_store(master, err) < 0 ? -1 : resolve(request, &selection, err);
    if (status != 0)
        return status;
    if (read_spec(request, selection.len, &spec, err) < 0)
        return -1;
    struct value *reply = value_map(request->arena);
    value_set_int(reply, "targets", (int64_t)selection.len);
    value_set(reply, "warnings", selection.warnings);
    value_set_bool(reply, "pure", spec.pure);
    if (selection.len == 0) {
        request_send_item(request, reply);
        return REPLY_COMPLETE;
    }

    CLEANUP(buf_free) struct buf call = {0}, summary = {0};
    spec.jid = job_store_next_jid(master->job_store);
    if (describe(request, spec.jid, selection.len, &call, &summary, err) < 0)
        return -1;
    spec.call = buf_str(&call);
    value_set_text(reply, "jid", jid_format(spec.jid).text);
    job_store_add(master->job_store, &spec, buf_str(&summary));
    guard_note_job(request, spec.jid, &selection);
    if (spec.batch)
        selection_sort(&selection);

    struct ledger *ledger = &master_enter(master)->ledger;
    bool watch = value_truthy(value_get(request->fields, "watch"));
    if (watch) {
        request_send_item(request, reply);
        watch_begin(request, spec.jid, spec.pure);
    }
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
    ledger_cancel(ledger, jid);
    ledger_flush(ledger);
    return request_finish_when_stored(request, job_store_db(master->job_store), NULL, err);
}

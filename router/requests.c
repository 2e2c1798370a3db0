#include "router/requests.h"

#include "proto/jid.h"
#include "router/access/audit.h"
#include "router/history/copier_host.h"
#include "router/link_port.h"

int request_jid(const struct request *request, int64_t *jid, struct error *err) {
    const char *text = value_get_text(request->fields, "jid", "");
    return jid_parse(str_of(text), jid)
               ? 0
               : error_set(err, "'%.64s' is not a job id, which has 20 digits", text);
}

struct finish {
    struct db *db;
    uint64_t ticket;
    const struct value *item;
};

static int finish_if_stored(struct request *request, struct error *err) {
    const struct finish *finish = request->state;
    if (db_committed(finish->db) < finish->ticket)
        return db_problem(finish->db)
                   ? error_set(
                         err,
                         "this is in effect, but a restart would undo it until it is stored: %s",
                         db_problem(finish->db))
                   : REPLY_GOES_ON;
    if (finish->item)
        request_send_item(request, finish->item);
    return REPLY_COMPLETE;
}

int request_finish_when_stored(struct request *request, struct db *db, const struct value *item,
                               struct error *err) {
    struct finish *finish = request->state = arena_alloc(request->arena, sizeof *finish);
    *finish = (struct finish){db, db_hurry(db), item};
    request->step = finish_if_stored;
    return finish_if_stored(request, err);
}

static int request_reload(struct request *request, struct error *err) {
    const struct supervisor *supervisor = &((struct master *)request->server)->supervisor;
    return supervisor->reload(supervisor->data, err);
}

static int request_stats(struct request *request, struct error *err UNUSED) {
    struct master *master = request->server;
    const struct core *core = master->pump->core;
    const struct subtree *subtree = core->subtree;
    struct value *stats = value_map(request->arena);
    value_set_int(stats, "links", (int64_t)subtree->children.count);
    value_set_int(stats, "nodes", (int64_t)subtree->roster.count);
    value_set_int(stats, "waiting_keys", (int64_t)subtree->keyring.waiting);
    value_set_int(stats, "open_jobs", (int64_t)subtree->ledger.by_jid.len);
    value_set_int(stats, "queued_bytes", (int64_t)core->self.pool.held_bytes);
    value_set_int(stats, "refused_messages", (int64_t)core->self.refused);
    value_set_int(stats, "unstored_bytes",
                  (int64_t)db_backlog_bytes(job_store_db(master->job_store)));
    value_set_int(stats, "outbox_depth", children_deepest_outbox(&subtree->children));
    job_meter_describe(&master->meter, request->arena, stats);
    if (master->copier && history_is_shared(master->conf)) {
        value_set_int(stats, "uncopied_jobs", job_store_count_uncopied(master->job_store));
        value_set_int(stats, "copier_stalled_ms", copier_host_stalled_ms(master->copier));
    }
    if (master->link_port)
        value_set_int(stats, "max_links", (int64_t)link_port_max_links(master->link_port));
    const char *problem = db_problem(job_store_db(master->job_store))
                              ?: db_problem(roster_store_db(master->roster_store));
    if (problem)
        value_set_text(stats, "store_problem", problem);
    request_send_item(request, stats);
    return REPLY_COMPLETE;
}

/* An op that states no permit is only for callers who have no limits. */
static const struct op {
    const char *name;
    request_step *step;
    bool needs_network;
    enum permit permit;
    const char *function; /* That the permit speaks of. */
    bool is_audited;      /* Refusals always are, and jobs and runners make records of their own. */
    bool audits_limited;  /* Only for callers with permissions, since others ask so often. */
} ops[] = {
    {"publish", request_publish, true, .permit = PERMIT_JOB},
    {"match", request_match, false, .permit = PERMIT_ANYBODY},
    {"watch", request_watch, true, .permit = PERMIT_OWNER, "jobs.lookup_jid"},
    {"cancel", request_cancel, true, .permit = PERMIT_OWNER, "jobs.cancel", .is_audited = true},
    {"job", request_job, false, .permit = PERMIT_OWNER, "jobs.lookup_jid"},
    {"jobs", request_jobs, false, .permit = PERMIT_ANYBODY},
    {"job_rights", request_job_rights, false, .permit = PERMIT_ANYBODY},
    {"uncopied", request_uncopied, true, .permit = PERMIT_NOBODY},
    {"run", request_run, false, .permit = PERMIT_ANYBODY},
    {"orchestration_began", request_orchestration_began, true, .permit = PERMIT_NOBODY},
    {"orchestration_ended", request_orchestration_ended, true, .permit = PERMIT_NOBODY},
    {"permissions", request_permissions, false, .permit = PERMIT_ANYBODY},
    {"audit", request_audit, false, .permit = PERMIT_RUNNER, "audit.list"},
    {"keys", request_keys, false, .permit = PERMIT_WHEEL, "key.list_all"},
    {"change_keys", request_change_keys, false, .permit = PERMIT_KEY_CHANGE, .is_audited = true},
    {"rotate_key", request_rotate_key, false, .is_audited = true},
    {"release_name", request_release_name, false, .is_audited = true},
    {"topology", request_topology, false, .permit = PERMIT_RUNNER, "manage.status"},
    {"node", request_node, false, .permit = PERMIT_RUNNER, "manage.status"},
    {"locate", request_locate, false, .permit = PERMIT_RUNNER, "manage.status"},
    {"report", request_report, true, .permit = PERMIT_RUNNER, "jobs.lookup_jid"},
    {"inventory", request_inventory, true, .permit = PERMIT_RUNNER, "cache.grains"},
    {"listen", request_listen, true, .permit = PERMIT_ANYBODY},
    {"fire", request_fire, true, .permit = PERMIT_RUNNER, "event.send", .audits_limited = true},
    {"agents", request_agents, false, .permit = PERMIT_RUNNER, "cache.grains"},
    {"files", request_files, true, .permit = PERMIT_NOBODY},
    {"blob", request_blob, true, .permit = PERMIT_NOBODY},
    {"mine_get", request_mine_get, true, .permit = PERMIT_RUNNER, "mine.get"},
    {"reload", request_reload, true, .is_audited = true},
    {"stats", request_stats, false, .permit = PERMIT_RUNNER, "manage.status"},
};

static const struct op *find_op(const struct request *request, struct error *err) {
    const struct value *name = value_get(request->fields, "op");
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (value_is_text(name, ops[i].name))
            return &ops[i];
    error_format(err, 0, "this master knows no request '%.64s'",
                 value_get_text(request->fields, "op", ""));
    return NULL;
}

int requests_dispatch(struct request *request, struct error *err) {
    const struct master *master = request->server;
    int status = caller_identify(request, err);
    if (status != 0)
        return status < 0 ? guard_refuse(request, err) : status;
    const struct op *op = find_op(request, err);
    if (!op || guard_admit(request, op->permit, op->function, err) < 0)
        return -1;
    if (op->needs_network && !master->link_port)
        return error_set(err, "the master is not running");
    if (op->is_audited || (op->audits_limited && request->caller->acl))
        audit_note(request);
    request->step = op->step;
    return op->step(request, err);
}

#include "router/requests.h"

#include "proto/jid.h"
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
    if (master->link_port)
        value_set_int(stats, "max_links", (int64_t)link_port_max_links(master->link_port));
    const char *problem = db_problem(job_store_db(master->job_store))
                              ?: db_problem(roster_store_db(master->roster_store));
    if (problem)
        value_set_text(stats, "store_problem", problem);
    request_send_item(request, stats);
    return REPLY_COMPLETE;
}

static const struct {
    const char *op;
    request_step *step;
    bool needs_network;
} requests[] = {
    {"publish", request_publish, true},
    {"match", request_match, false},
    {"watch", request_watch, true},
    {"cancel", request_cancel, true},
    {"job", request_job, false},
    {"jobs", request_jobs, false},
    {"keys", request_keys, false},
    {"change_keys", request_change_keys, false},
    {"rotate_key", request_rotate_key, false},
    {"release_name", request_release_name, false},
    {"topology", request_topology, false},
    {"node", request_node, false},
    {"listen", request_listen, true},
    {"fire", request_fire, true},
    {"reload", request_reload, true},
    {"stats", request_stats, false},
};

int requests_dispatch(struct request *request, struct error *err) {
    const struct master *master = request->server;
    const char *op = value_get_text(request->fields, "op", "");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (strcmp(op, requests[i].op) != 0)
            continue;
        if (requests[i].needs_network && !master->link_port)
            return error_set(err, "the master is not running");
        return requests[i].step(request, err);
    }
    return error_set(err, "this master knows no request '%.64s'", op);
}

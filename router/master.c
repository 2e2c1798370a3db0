#include "router/master.h"

#include "router/admission.h"
#include "router/content/exchange.h"
#include "router/enrol_port.h"
#include "router/history/copier_host.h"
#include "router/link_port.h"
#include "router/relay_jobs.h"
#include "router/reports/archive.h"
#include "router/requests.h"
#include "router/schedule/errands.h"
#include "router/ssh/deputies.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BACKLOG_MAX_BYTES =
        256 << 20 /* Past this, the ledger takes nothing in until the disk catches up. */
};

static void check_backlog(struct master *master) {
    const struct db *db = job_store_db(master->job_store);
    master->pump->core->subtree->ledger.stalled =
        db_problem(db) || db_backlog_bytes(db) > BACKLOG_MAX_BYTES;
}

static uint64_t on_row(void *data, int64_t jid, int64_t index, struct str row, bool urgent) {
    struct master *master = data;
    uint64_t ticket = job_store_add_row(master->job_store, jid, index, row);
    if (urgent)
        db_hurry(job_store_db(master->job_store));
    check_backlog(master);
    watches_on_row(master, jid, row);
    job_meter_add_row(&master->meter, index, row, master->pump->core->self.wall_us - jid);
    if (master->herald)
        job_events_row(master->herald->jobs, jid, row);
    return ticket;
}

static void on_job_settled(void *master, int64_t jid) {
    watches_on_settled(master, jid);
}

static void on_job_closed(void *data, int64_t jid) {
    struct master *master = data;
    job_store_close(master->job_store, jid);
    if (master->herald)
        job_events_closed(master->herald->jobs, jid);
}

static void on_jobs_committed(void *data) {
    struct master *master = data;
    check_backlog(master);
    ledger_stored(&master_enter(master)->ledger, db_committed(job_store_db(master->job_store)));
    archive_on_jobs_committed(master->archive);
    local_wake_all(master->local);
}

static void on_key_changed(void *data, const struct child *child) {
    struct master *master = data;
    roster_store_save_key(master->roster_store, child);
    herald_key_changed(master->herald, child);
}

static void on_roster_committed(void *data) {
    struct master *master = data;
    master_enter(master);
    roster_store_on_commit(master->roster_store);
    relay_jobs_on_commit(master->relay_jobs);
    local_wake_all(master->local);
}

static void on_settled(void *data) {
    struct master *master = data;
    roster_store_save_changes(master->roster_store);
    if (master->herald)
        presence_review(master->herald->presence);
}

static void on_link_arrived(void *data) {
    enrol_port_link_arrived(((struct master *)data)->enrol_port);
}

static void on_enrolment(void *data, const struct message *request, struct message *verdict) {
    struct master *master = data;
    admission_judge(pump_enter(master->pump), master->conf, link_port_has_room(master->link_port),
                    request, verdict);
    herald_enrolment(master->herald, request->enrol.address, request->enrol.lineage,
                     (enum verdict)verdict->verdict.code);
    if (request->enrol.proofs.len) /* A token may have been spent, and cannot be again. */
        db_hurry(roster_store_db(master->roster_store));
}

void master_free(struct master *master) {
    if (!master)
        return;
    /* The roster is saved as it stands, before our own leaving brings everything down. */
    deputies_free(master->deputies);
    errands_free(master->errands);
    copier_host_free(master->copier);
    local_free(master->local);
    archive_free(master->archive);
    herald_free(master->herald);
    master->herald = NULL;
    exchange_free(master->exchange);
    roster_store_free(master->roster_store);
    enrol_port_free(master->enrol_port);
    uplinks_free(master->uplinks);
    link_port_free(master->link_port);
    job_store_free(master->job_store);
    pump_free(master->pump);
    relay_jobs_free(master->relay_jobs);
    bus_free(master->bus);
    owners_free(master->owners);
    free(master->user);
    free(master);
}

static int open_stores(struct master *master, struct event_base *base, struct error *err) {
    const struct conf *conf = master->conf;
    struct core_host host = {
        .executor = relay_jobs_host(master->relay_jobs),
        .ledger = {master, on_row, on_job_settled, on_job_closed, watches_on_output},
        .data = master,
        .key_changed = on_key_changed,
    };
    if (!(master->pump = pump_open_new(base, conf, host, err)) ||
        !(master->roster_store =
              roster_store_new(master->pump, conf->pki_dir, conf->parent_count == 0,
                               on_roster_committed, master, err)) ||
        !(master->job_store = job_store_new(base, conf->cachedir, on_jobs_committed, master, err)))
        return -1;
    master->pump->settled = on_settled;
    return 0;
}

struct master *master_offline_new(struct event_base *base, const struct conf *conf,
                                  struct error *err) {
    const struct passwd *user = getpwuid(geteuid());
    struct master *master = xmalloc(sizeof *master);
    *master = (struct master){.conf = conf,
                              .user = user ? xstrdup(user->pw_name)
                                           : xasprintf("%u", (unsigned)geteuid()),
                              .local = local_new(base, requests_dispatch, master),
                              .bus = bus_new(base),
                              .relay_jobs = relay_jobs_new(base, master)};
    if (open_stores(master, base, err) == 0)
        return master;
    master_free(master);
    return NULL;
}

static void apply_limits(struct master *master) {
    job_store_set_caps(master->job_store, master->conf->keep_jobs_seconds,
                       master->conf->job_history_max_bytes);
    enrol_port_set_rate(master->enrol_port, master->conf->enrolment_rate);
}

static int go_online(struct master *master, struct error *err) {
    const struct conf *conf = master->conf;
    struct pump *pump = master->pump;
    master->copier = copier_host_new(pump->base, master->job_store);
    copier_host_configure(master->copier, conf);
    if (!(master->link_port = link_port_new(pump, conf->interface, (int)conf->publish_port,
                                            on_link_arrived, master, err)) ||
        !(master->enrol_port = enrol_port_new(pump->base, conf->interface, (int)conf->ret_port,
                                              pump->identity, on_enrolment, master, err)) ||
        !(master->uplinks = uplinks_new(pump, conf, err)) ||
        !(master->archive = archive_new(master, err)) ||
        job_store_resume(master->job_store, pump_enter(pump), err) < 0)
        return -1;
    apply_limits(master);
    master->exchange = exchange_new(pump, conf);
    master->herald = herald_new(master->bus, master->exchange, master->job_store);
    if (local_listen(master->local, conf, err) < 0)
        return -1;
    local_admit_others(master->local, policy_acl(conf));
    master->errands = errands_new(master);
    master->deputies = deputies_new(master);
    deputies_configure(master->deputies);
    return 0;
}

static void *start(struct event_base *base, const struct conf *conf, struct supervisor supervisor,
                   struct error *err) {
    struct master *master = master_offline_new(base, conf, err);
    if (!master)
        return NULL;
    master->supervisor = supervisor;
    if (go_online(master, err) == 0)
        return master;
    master_free(master);
    return NULL;
}

/* Relays report afresh on a new link, which brings in whatever a wider scope now allows. */
static void end_relay_links(struct subtree *subtree) {
    struct session *session;
    TAILQ_FOREACH (session, &subtree->children.all, in_all)
        if (session->link.to_relay)
            children_end(&subtree->children, session, "the parent's rules for relays changed");
}

static void reconfigure(void *self, const struct conf *conf) {
    struct master *master = self;
    const struct conf *before = master->conf;
    master->conf = conf;
    pump_configure(master->pump, conf);
    exchange_configure(master->exchange, conf);
    errands_configure(master->errands);
    deputies_configure(master->deputies);
    herald_configure(master->herald);
    copier_host_configure(master->copier, conf);
    apply_limits(master);
    local_admit_others(master->local, policy_acl(conf));
    if (policy_differs(before, conf))
        guard_dismiss_listeners(master);
    if (!value_equal(before->relay_scopes, conf->relay_scopes) ||
        before->order_masters != conf->order_masters) {
        roster_apply_scopes(&master_enter(master)->roster);
        end_relay_links(master_enter(master));
    }
    uplinks_reconfigure(&master->uplinks, master->pump, before, conf);
}

static void stop(void *master) {
    master_free(master);
}

const struct role role_master = {start, reconfigure, stop};

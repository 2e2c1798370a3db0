/* The storm: when jobs are issued, and what goes wrong. Most faults strike soon after a job is
 * issued, since a quiet mesh has little to lose. Each run uses only some kinds, so that the rare
 * ones are not drowned out. */
#include "topology/tests/sim_private.h"

static int64_t fault_end_us(struct sim *sim) {
    int64_t span_us = sim_span(sim, (sim_one_in(sim, 8) ? 200 : 30) * (int64_t)SECOND);
    return MIN(sim->now_us + span_us, sim->calm_us);
}

/* Either end of one of the host's links upward, or NULL. */
static struct end *pick_end(struct host *host) {
    struct sim *sim = host->sim;
    struct end *end =
        host->dialer_count ? host->dialers[sim_pick(sim, host->dialer_count)].end : NULL;
    return end && sim_one_in(sim, 2) ? end->other : end;
}

static void stall_link(struct host *host) {
    struct end *end = pick_end(host);
    int64_t until_us = fault_end_us(host->sim);
    if (end)
        end->last_arrival_us = MAX(end->last_arrival_us, until_us);
}

static void silence_link(struct host *host) {
    struct end *end = pick_end(host);
    if (!end)
        return;
    end->deaf = true;
    end->other->deaf |= sim_one_in(host->sim, 2);
}

static void break_link(struct host *host) {
    struct end *end = pick_end(host);
    if (end) {
        net_break(end, true);
        net_break(end->other, true);
    }
}

static void cut_off(struct host *host) {
    int64_t until_us = fault_end_us(host->sim);
    host->cut_off_until_us = MAX(host->cut_off_until_us, until_us);
}

static void on_restart(const struct event *event) {
    host_start(event->host);
}

static void restart(struct host *host, bool gracefully) {
    host_stop(host, gracefully);
    host->sim->totals->restarts++;
    sim_after(fault_end_us(host->sim) - host->sim->now_us,
              (struct event){on_restart, .host = host});
}

static void stop(struct host *host) {
    restart(host, true);
}

static void crash(struct host *host) {
    restart(host, false);
}

static void lose_power(struct host *host) {
    crash(host);
    spool_lose_power(host);
}

static void freeze(struct host *host) {
    host->frozen_until_us = fault_end_us(host->sim);
}

static void step_clock(struct host *host) {
    int64_t step_us = sim_span(host->sim, (int64_t)24 * 3600 * SECOND);
    host->wall_offset_us += sim_one_in(host->sim, 2) ? step_us : -step_us;
}

static void stall_disk(struct host *host) {
    int64_t until_us = fault_end_us(host->sim);
    host->disk_stalled_until_us = MAX(host->disk_stalled_until_us, until_us);
}

static void on_disk_mended(const struct event *event) {
    host_enter(event->host)->subtree->ledger.stalled = false;
}

static void fill_disk(struct host *host) {
    if (!host->core->subtree)
        return;
    stall_disk(host);
    host_enter(host)->subtree->ledger.stalled = true;
    sim_after(host->disk_stalled_until_us - host->sim->now_us,
              (struct event){on_disk_mended, .host = host});
}

/* The child is accepted again when it next enrols there. */
static void delete_key(struct host *host) {
    struct subtree *subtree = host_enter(host)->subtree;
    struct child *child = subtree ? TAILQ_FIRST(&subtree->keyring.children) : NULL;
    while (child && TAILQ_NEXT(child, in_keyring) && sim_one_in(host->sim, 2))
        child = TAILQ_NEXT(child, in_keyring);
    if (child)
        keyring_set_state(&subtree->keyring, child, KEY_DELETED);
}

static void cancel_job(struct host *host) {
    if (host->core->subtree)
        ledger_cancel(&host_enter(host)->subtree->ledger, (int64_t)host->sim->job_count);
}

static const struct fault {
    const char *name;
    void (*strike)(struct host *host);
} faults[] = {
    {"a link stalls", stall_link},
    {"a link goes silent", silence_link},
    {"a link breaks", break_link},
    {"a partition cuts it off", cut_off},
    {"it stops", stop},
    {"it crashes", crash},
    {"it loses power", lose_power},
    {"its workers are killed", spool_kill_workers},
    {"it freezes", freeze},
    {"its clock steps", step_clock},
    {"its disk stalls", stall_disk},
    {"its disk fills", fill_disk},
    {"it may delete a key", delete_key},
    {"it may cancel the last job", cancel_job},
    {"its grains change", host_publish_card},
};

static bool is_awake(const struct host *host) {
    return host->core && host->sim->now_us >= host->frozen_until_us;
}

static void on_fault(const struct event *event) {
    const struct fault *fault = event->data;
    if (!is_awake(event->host) || !sim_is_stormy(event->host->sim))
        return;
    sim_trace(event->host, "FAULT: %s", fault->name);
    fault->strike(event->host);
}

static void on_job(const struct event *event) {
    if (is_awake(event->host) && !event->host->core->subtree->ledger.stalled)
        jobs_issue(event->host);
}

static void schedule_around(struct host *issuer, int64_t issue_us, uint64_t kinds) {
    struct sim *sim = issuer->sim;
    for (size_t count = sim_pick(sim, 12); count > 0; count--) {
        size_t kind = sim_pick(sim, COUNT_OF(faults));
        struct host *host =
            sim_one_in(sim, 4) ? issuer : &sim->hosts[sim_pick(sim, sim->host_count)];
        int64_t offset_us = sim_span(sim, 8 * SECOND);
        if (kinds >> kind & 1)
            sim_after(
                issue_us + (sim_one_in(sim, 6) ? -offset_us : offset_us),
                (struct event){on_fault, host, (void *)&faults[kind], .outlives_daemon = true});
    }
}

void faults_schedule(struct sim *sim) {
    static const unsigned tamper_percents[] = {0, 0, 3, 15, 40};
    int64_t storm_us = (sim_one_in(sim, 10) ? 100 : 5 << sim_pick(sim, 3)) * (int64_t)SECOND;
    uint64_t kinds = rng_next(&sim->rng);
    kinds |= rng_next(&sim->rng);
    sim->calm_us = storm_us;
    sim->tamper_percent = tamper_percents[sim_pick(sim, COUNT_OF(tamper_percents))];
    for (size_t count = 1 + sim_pick(sim, MAX_JOBS - 2); count > 0; count--) {
        struct host *issuer =
            &sim->hosts[sim_one_in(sim, 2) ? 0 : sim_pick(sim, sim->master_count)];
        int64_t issue_us = 20 * MS + (int64_t)rng_below(&sim->rng, MIN(storm_us / 2, 10 * SECOND));
        sim_after(issue_us, (struct event){on_job, issuer, .outlives_daemon = true});
        schedule_around(issuer, issue_us, kinds);
    }
}

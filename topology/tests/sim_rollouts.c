/* Draws the plans of rollouts, and holds what really runs and what is stored against them. */
#include "topology/tests/sim_private.h"

static int64_t perhaps(struct sim *sim, uint64_t one_in, int64_t value) {
    return sim_one_in(sim, one_in) ? value : 0;
}

void rollouts_draw_plan(struct sim_job *job) {
    struct sim *sim = job->issuer->sim;
    struct rollout_plan *plan = &job->spec.plan;
    plan->batch = perhaps(sim, 2, 1 + (int64_t)sim_pick(sim, 3));
    plan->per_relay = perhaps(sim, 2, 1 + (int64_t)sim_pick(sim, 2));
    plan->tier = 1 + (int64_t)sim_pick(sim, 3);
    plan->canary = perhaps(sim, 4, 1 + (int64_t)sim_pick(sim, 2));
    plan->queue_ms = perhaps(sim, 3, sim_span(sim, 100 * 1000) + 5000);
    plan->stall_ms = sim_span(sim, 100 * 1000);
    if (plan_is_paced(plan)) {
        plan->stop_at = perhaps(sim, 2, 1 + (int64_t)sim_pick(sim, 2));
        plan->rest_ms = job->in_fair_weather ? 0 : perhaps(sim, 3, sim_span(sim, 5000));
    }
    sim_trace(job->issuer,
              "plans batch %d, %d per relay of tier %d, canary %d, stop at %d, rest %d ms, "
              "stall %d ms, queue %d ms",
              (int)plan->batch, (int)plan->per_relay, (int)plan->tier, (int)plan->canary,
              (int)plan->stop_at, (int)plan->rest_ms, (int)plan->stall_ms, (int)plan->queue_ms);
}

void rollouts_note_sites(struct run *run, const struct node *node) {
    const struct sim_job *job = run->job;
    for (const struct route *route = node->routes; route; route = route->next) {
        const struct host *site = job->issuer;
        struct str path = atom_str(route->path);
        for (size_t hop = 0; hop < path_hops(path) && hop < (size_t)job->spec.plan.tier; hop++)
            site = mesh_find(site->sim, path_hop(path, hop));
        run->sites |= host_bit(site);
    }
}

/* A millisecond is lost to rounding. */
static bool holds_a_place(const struct run *run) {
    bool ran = run->worker == WORKER_FINISHED || run->worker == WORKER_INTERRUPTED;
    return run->worker == WORKER_SPAWNED || run->worker == WORKER_RUNNING ||
           (ran && run->host->sim->now_us < run->ended_us + (run->job->spec.plan.rest_ms - 1) * MS);
}

static int64_t count_places(const struct sim_job *job, unsigned sites) {
    int64_t count = 0;
    for (const struct run *run = job->runs; run < job->runs + MAX_HOSTS; run++)
        count += run->sites & sites && holds_a_place(run);
    return count;
}

void rollouts_check_start(const struct run *run) {
    const struct sim_job *job = run->job;
    const struct rollout_plan *plan = &job->spec.plan;
    int64_t held = count_places(job, ~0U), proven = 0;
    for (const struct run *other = job->runs; other < job->runs + MAX_HOSTS; other++)
        proven += other->worker == WORKER_FINISHED && !other->retcode && !holds_a_place(other);
    jobs_expect(!plan->batch || held < plan->batch, run, "starts beyond its window");
    jobs_expect(proven >= plan->canary || proven + held < plan->canary, run,
                "starts before its canaries have succeeded");
    for (unsigned site = 1; plan->per_relay && site <= run->sites; site <<= 1)
        jobs_expect(!(run->sites & site) || count_places(job, site) < plan->per_relay, run,
                    "starts beyond the limit of a relay");
    run->host->sim->totals->queued_runs += run->queued;
}

static void count_failure(struct sim_job *job) {
    const struct rollout_plan *plan = &job->spec.plan;
    bool stops = ++job->stored_failures == plan->stop_at || job->stored_successes < plan->canary;
    job->issuer->sim->totals->stopped_rollouts += stops && !job->must_stop;
    job->must_stop |= stops;
}

static bool says(const struct journal_entry *entry, const char *words) {
    return entry->kind == JOURNAL_NOT_DELIVERED && str_find(entry->data, str_of(words)) >= 0;
}

void rollouts_check_entry(struct run *run, const struct journal_entry *entry) {
    struct sim_job *job = run->job;
    jobs_expect(entry->kind != JOURNAL_GRANTED || !job->must_stop, run,
                "is granted after its budget is spent, or a canary has failed");
    jobs_expect(job->must_stop || !(says(entry, "failure") || says(entry, "canary")), run,
                "stops within its budget");
    jobs_expect(!plan_is_paced(&job->spec.plan) || !says(entry, "master restarted"), run,
                "is a rollout, and does not survive a restart");
    if (entry->kind == JOURNAL_PENDING) {
        jobs_expect(run->granted == (entry->number == PENDING_STARTED), run,
                    "is stored as queued after its grant, or as started before it");
        run->queued |= !run->granted;
    } else if (entry->kind == JOURNAL_RETURNED && entry->number == 0) {
        job->stored_successes++;
    } else if (entry->kind == JOURNAL_RETURNED || entry->kind == JOURNAL_INTERRUPTED) {
        count_failure(job);
    }
}

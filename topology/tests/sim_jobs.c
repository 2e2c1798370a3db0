/* Issues jobs, and holds what the cores do and store against what really happened. */
#include "topology/tests/sim_private.h"

enum {
    VALUE_MAX_BYTES = PULL_MAX_BYTES + 3 * PART_BYTES,
    /* More than any chain of honest delays in fair weather, and less than any timer of the core. */
    PROMPT_US = 200 * MS,
};

/* Each value is a different slice of the same noise. */
static struct str draw_value(struct sim *sim, bool may_be_large) {
    static const size_t large[] = {PART_BYTES, PART_BYTES + 1, 2 * PART_BYTES, VALUE_MAX_BYTES};
    static char noise[2 * VALUE_MAX_BYTES];
    static struct rng rng;
    for (size_t i = rng.state ? sizeof noise : 0; i < sizeof noise; i++)
        noise[i] = (char)rng_next(&rng);
    size_t len = may_be_large && sim_one_in(sim, 2) ? large[sim_pick(sim, COUNT_OF(large))]
                                                    : (size_t)sim_span(sim, 1200);
    return str_bytes(noise + sim_pick(sim, VALUE_MAX_BYTES), len);
}

static void draw_job(struct sim_job *job) {
    static const int64_t windows_ms[] = {1000, 5000, 5000, 90000};
    struct sim *sim = job->issuer->sim;
    CLEANUP(buf_free) struct buf call = {0};
    pack_int(&call, job->spec.jid);
    job->spec.call = arena_str(sim->arena, buf_str(&call));
    job->spec.pure = sim_one_in(sim, 4);
    job->spec.window_ms = windows_ms[sim_pick(sim, COUNT_OF(windows_ms))];
    if (!job->spec.pure && sim_one_in(sim, 2))
        rollouts_draw_plan(job);
    bool may_be_large = !job->spec.pure && sim_one_in(sim, 20);
    for (size_t i = 0; i < sim->host_count; i++) {
        job->runs[i] = (struct run){job, &sim->hosts[i], .value = draw_value(sim, may_be_large)};
        job->runs[i].retcode = sim_one_in(sim, 4) ? (int64_t)i : 0;
        job->runs[i].duration_us = sim_span(sim, job->in_fair_weather ? 10 * MS : 10 * SECOND);
    }
}

void jobs_issue(struct host *issuer) {
    struct sim *sim = issuer->sim;
    struct core *core = host_enter(issuer);
    struct sim_job *job = &sim->jobs[sim->job_count];
    *job = (struct sim_job){issuer, .spec.jid = (int64_t)sim->job_count + 1,
                            .in_fair_weather = !sim_is_stormy(sim), .wall_us = core->self.wall_us,
                            .last_news_us = sim->now_us};
    struct node *targets[MAX_HOSTS], *node;
    size_t count = 0;
    TAILQ_FOREACH (node, &core->subtree->roster.nodes, in_roster) {
        if (sim_one_in(sim, 4) != address_is_relay(node_address(node)) ||
            (job->in_fair_weather && !node_is_up(node)))
            continue;
        targets[count++] = node;
        job->targets |= host_bit(mesh_find(sim, node_address(node)));
    }
    if (count == 0)
        return;
    draw_job(job);
    sim->job_count++;
    sim->totals->jobs++;
    sim_trace(issuer, "issues job %d (%s, window %d ms) to hosts %#x", (int)job->spec.jid,
              job->spec.pure ? "a read" : "with effects", (int)job->spec.window_ms, job->targets);
    for (size_t i = 0; i < count; i++)
        rollouts_note_sites(&job->runs[mesh_find(sim, node_address(targets[i]))->index],
                            targets[i]);
    store_add_job(job);
    ledger_issue(&core->subtree->ledger, &job->spec, targets, count);
}

struct sim_job *jobs_find(struct sim *sim, struct job_key key) {
    return &sim->jobs[key.jid - 1];
}

void jobs_expect(bool holds, const struct run *run, const char *otherwise) {
    sim_expect(holds, run->host, "job %d %s", (int)run->job->spec.jid, otherwise);
}

void jobs_check_start(const struct run *run, struct str call) {
    const struct sim_job *job = run->job;
    jobs_expect(run->worker == WORKER_NONE, run, "starts twice");
    jobs_expect(job->targets & host_bit(run->host), run, "starts on a host that is not a target");
    jobs_expect(run->host->trusts & host_bit(job->issuer), run,
                "starts, though its issuer is not trusted");
    jobs_expect(!job->spec.pure && str_equal(call, job->spec.call), run,
                "starts as something else");
    jobs_expect(!run->final, run, "starts after it was stored as not delivered");
    jobs_expect(run->granted, run, "starts before its grant is stored");
    rollouts_check_start(run);
}

static void check_piece(struct run *run, struct str piece) {
    size_t end = run->received + piece.len;
    jobs_expect(end <= run->value.len &&
                    str_equal(piece, str_slice(run->value, run->received, end)),
                run, "has a stored result that differs from the real one");
    run->received = end;
}

static void check_outcome(struct run *run, const struct journal_entry *entry) {
    bool never_ran = run->worker == WORKER_NONE || run->worker == WORKER_NOT_STARTED;
    if (entry->kind == JOURNAL_RETURNED) {
        check_piece(run, entry->data);
        jobs_expect(run->received == run->value.len && entry->number == run->retcode, run,
                    "has a stored result that is cut short, or has the wrong code");
        jobs_expect(run->job->spec.pure || run->worker == WORKER_FINISHED, run,
                    "is stored as returned, and has not finished");
    } else if (entry->kind == JOURNAL_NOT_DELIVERED) {
        jobs_expect(never_ran, run, "is stored as not delivered, and it ran");
    } else { /* A worker that dies before it begins may take the proof of that with it. */
        jobs_expect(run->worker == WORKER_INTERRUPTED || run->worker == WORKER_NOT_STARTED, run,
                    "is stored as interrupted, and its worker did not die");
    }
    run->final = true;
    run->outcome = entry->kind;
}

static void check_promptness(const struct run *run, enum journal_kind kind) {
    struct sim_job *job = run->job;
    int64_t now_us = run->host->sim->now_us;
    bool trusted = run->host->trusts & host_bit(job->issuer);
    jobs_expect(now_us - job->last_news_us < PROMPT_US, run, "waits for a timer in a healthy mesh");
    jobs_expect(kind < JOURNAL_PENDING ||
                    kind == (trusted ? JOURNAL_RETURNED : JOURNAL_NOT_DELIVERED) ||
                    (job->must_stop && kind == JOURNAL_NOT_DELIVERED),
                run, "does not return in a healthy mesh");
    job->last_news_us = now_us;
}

static void check_entry(struct run *run, const struct journal_entry *entry) {
    jobs_expect(!run->final, run, "has an entry after its final one");
    jobs_expect(run->job->targets & host_bit(run->host) &&
                    run->listed != (entry->kind == JOURNAL_TARGET),
                run, "does not list its target once, and first");
    run->listed = true;
    if (entry->kind == JOURNAL_GRANTED) {
        jobs_expect(!run->granted, run, "is granted twice");
        run->granted = true;
    } else if (entry->kind == JOURNAL_PART) {
        run->received = entry->number ? run->received : 0;
        jobs_expect(entry->number == (int64_t)run->received, run, "has a part out of order");
        check_piece(run, entry->data);
    } else if (journal_is_final(entry->kind)) {
        check_outcome(run, entry);
    }
    rollouts_check_entry(run, entry);
    if (run->job->in_fair_weather)
        check_promptness(run, entry->kind);
}

void jobs_check_stored(struct sim_job *job, struct str row) {
    static const char *const names[] = {"TARGET",  "GRANTED",  "RUNNING",       "PART",
                                        "PENDING", "RETURNED", "NOT_DELIVERED", "INTERRUPTED"};
    struct sim *sim = job->issuer->sim;
    struct unpacker in = {.rest = row};
    for (struct journal_entry entry; journal_read(&in, &entry);) {
        bool has_reason = entry.kind >= JOURNAL_PENDING && entry.kind != JOURNAL_RETURNED;
        struct run *run = &job->runs[mesh_find(sim, entry.name)->index];
        sim_trace(job->issuer, "stores for job %d: %.*s %s %.*s", (int)job->spec.jid,
                  STR_ARG(entry.name), names[entry.kind],
                  STR_ARG(has_reason ? entry.data : STR("")));
        sim->totals->stored[entry.kind]++;
        jobs_expect(!has_reason || entry.data.len, run, "gives no reason for its silence");
        check_entry(run, &entry);
    }
    sim_expect(!in.failed, job->issuer, "it stores a damaged row");
}

static bool leads_to_target(const struct sim_job *job, const struct host *via,
                            const struct host *target) {
    return target && job->targets & host_bit(target) &&
           (target == via || target->above & host_bit(via));
}

void jobs_check_route(const struct host *from, const struct host *to, const struct message *job) {
    struct unpacker body = {.rest = job->job.body}, addresses = {.rest = job->job.addresses};
    struct job_key key = {.issuer = unpack_int(&body)};
    key.jid = unpack_int(&body);
    const struct sim_job *issued = jobs_find(from->sim, key);
    bool rightly = unpack_more(&addresses) || leads_to_target(issued, to, to);
    while (unpack_more(&addresses))
        rightly &= leads_to_target(issued, to, mesh_find(from->sim, unpack_str(&addresses)));
    sim_expect(rightly, from, "it sends job %d to %s, which does not lead to its targets",
               (int)key.jid, to->address.data);
}

/* A crash may lose a read, or a job of which nothing was stored; such a job never starts. */
static const char *unfinished(const struct run *run) {
    if (run->in_spool)
        return "a job is still in its outbox";
    if (run->listed && !run->final && (!run->job->spec.pure || run->job->in_fair_weather))
        return "it has no final entry for a job";
    if (run->job->in_fair_weather && run->job->targets & host_bit(run->host) && !run->listed)
        return "it is missing from the journal of a job";
    if (run->worker == WORKER_FINISHED && run->outcome != JOURNAL_RETURNED)
        return "its result is lost";
    return NULL;
}

bool jobs_are_stranded(const struct sim *sim) {
    for (const struct sim_job *job = sim->jobs; job < sim->jobs + sim->job_count; job++)
        for (const struct run *run = job->runs; run < job->runs + sim->host_count; run++)
            if (unfinished(run) && !net_reaches(run->host, job->issuer) &&
                !ledger_is_waiting(&job->issuer->core->subtree->ledger, job->spec.jid))
                return true;
    return false;
}

const char *jobs_unfinished(const struct host *host) {
    const struct subtree *subtree = host->core->subtree;
    if (subtree && (!TAILQ_EMPTY(&subtree->ledger.jobs) || subtree->ledger.held_len ||
                    subtree->ledger.pulling))
        return "its ledger is not empty";
    const char *left = NULL;
    for (size_t i = 0; !left && i < host->sim->job_count; i++)
        left = unfinished(&host->sim->jobs[i].runs[host->index]);
    return left;
}

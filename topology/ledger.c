#include "topology/ledger_private.h"

#include "proto/signed.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    ROW_BYTES = 256 << 10,
    HELD_FREELY = 1 << 16,
    HELD_SHARE = 2 * ROSTER_MAX_FEEDS, /* In references to one node. Each held note is one. */
};

static struct str jid_of(const void *job) {
    return str_bytes(&((const struct job *)job)->spec.jid, sizeof(int64_t));
}

static struct str address_of(const void *target) {
    return ((const struct target *)target)->address;
}

void ledger_init(struct ledger *ledger, struct children *children, struct ledger_host host) {
    *ledger = (struct ledger){.self = children->self,
                              .children = children,
                              .host = host,
                              .by_jid.key_of = jid_of,
                              .recheck_ms = NEVER,
                              .wake_ms = NEVER};
    TAILQ_INIT(&ledger->jobs);
    TAILQ_INIT(&ledger->waiting);
}

static void drop_job(struct ledger *ledger, struct job *job) {
    table_remove(&ledger->by_jid, job);
    TAILQ_REMOVE(&ledger->jobs, job, in_ledger);
    table_free(&job->by_address);
    free(job->targets);
    buf_free(&job->message_storage);
    buf_free(&job->row);
    arena_free(job->arena);
}

void ledger_free(struct ledger *ledger) {
    while (!TAILQ_EMPTY(&ledger->jobs)) {
        struct job *job = TAILQ_FIRST(&ledger->jobs);
        for (size_t i = 0; i < job->len; i++)
            free(job->targets[i]->transfer);
        drop_job(ledger, job);
    }
    for (size_t i = 0; i < ledger->held_len; i++)
        node_release(ledger->held[i].to);
    free(ledger->held);
    table_free(&ledger->by_jid);
    buf_free(&ledger->encoded);
    buf_free(&ledger->opened);
}

struct job *ledger_find(const struct ledger *ledger, int64_t jid) {
    return table_find(&ledger->by_jid, str_bytes(&jid, sizeof jid));
}

bool ledger_is_waiting(const struct ledger *ledger, int64_t jid) {
    const struct job *job = ledger_find(ledger, jid);
    return job && !job->settled;
}

static bool target_has_key(const struct target *target, const struct node *node) {
    return memcmp(&target->key_prefix, node->key.bytes, sizeof target->key_prefix) == 0;
}

struct node *ledger_node(const struct ledger *ledger, const struct target *target) {
    struct node *node = roster_find(ledger->children->roster, target->address);
    return node && target_has_key(target, node) ? node : NULL;
}

struct target *ledger_target(struct job *job, const struct node *node) {
    if (node->latest_jid == job->spec.jid)
        return node->latest_target;
    if (job->by_address.len == 0)
        for (size_t i = 0; i < job->len; i++)
            table_add(&job->by_address, job->targets[i]);
    struct target *target = table_find(&job->by_address, node_address(node));
    return target && target_has_key(target, node) ? target : NULL;
}

void ledger_wake_by(struct ledger *ledger, struct job *job, int64_t when_ms) {
    job->wake_ms = MIN(job->wake_ms, when_ms);
    ledger->wake_ms = MIN(ledger->wake_ms, when_ms);
}

void ledger_mark_changed(struct ledger *ledger, struct job *job) {
    if (!job->written_to)
        SLIST_INSERT_HEAD(&ledger->written_to, job, in_written_to);
    job->written_to = true;
}

static void write_row(struct ledger *ledger, struct job *job) {
    uint64_t ticket = ledger->host.write_row(ledger->host.data, job->spec.jid, job->rows++,
                                             buf_str(&job->row), job->row_urgent);
    if (job->row_urgent)
        ledger->written = ticket;
    job->row.len = 0;
    job->row_urgent = false;
}

void ledger_record(struct ledger *ledger, struct job *job, const struct target *target,
                   enum journal_kind kind, int64_t number, struct str data) {
    journal_write(&job->row, &(struct journal_entry){kind, target->address, number, data});
    job->row_urgent |= !job->spec.pure && kind != JOURNAL_TARGET && kind != JOURNAL_RUNNING;
    ledger_mark_changed(ledger, job);
    if (job->row.len >= ROW_BYTES)
        write_row(ledger, job);
}

static enum turn_result result_of(enum journal_kind kind, int64_t retcode) {
    if (kind == JOURNAL_NOT_DELIVERED)
        return TURN_UNUSED;
    return kind == JOURNAL_RETURNED && retcode == 0 ? TURN_SUCCEEDED : TURN_FAILED;
}

static void make_final(const struct ledger *ledger, struct job *job, struct target *target,
                       enum journal_kind kind, int64_t number) {
    bool had_job = target->state >= TARGET_OFFERED;
    if (had_job && job->rollout)
        rollout_end(job->rollout, target->turn, result_of(kind, number), ledger->self->now_ms);
    job->open--;
    job->out -= had_job;
    job->pending -= target->pending;
    job->absent -= target->state == TARGET_ABSENT;
    job->deferred -= target->deferred;
    target->state = TARGET_FINAL;
    target->pending = target->deferred = false;
}

void ledger_conclude(struct ledger *ledger, struct job *job, struct target *target,
                     enum journal_kind kind, int64_t number, struct str data) {
    assert(target->state != TARGET_FINAL && journal_is_final(kind));
    ledger_record(ledger, job, target, kind, number, data);
    ledger_stop_transfer(ledger, target, true);
    make_final(ledger, job, target, kind, number);
}

struct job *ledger_restore(struct ledger *ledger, const struct job_spec *spec) {
    struct arena *arena = arena_new();
    struct job *job = arena_alloc(arena, sizeof *job);
    *job = (struct job){
        .spec = *spec, .arena = arena, .by_address.key_of = address_of, .wake_ms = NEVER};
    job->rollout = plan_is_rollout(&spec->plan) ? rollout_new(arena, &spec->plan) : NULL;
    job->spec.call = STR(""); /* It lives on in the message. */
    struct job_body body = {ledger->self->id, spec->jid, spec->pure, spec->window_ms, spec->call};
    job->message = job_sign(&body, ledger->self->identity, &job->message_storage);
    table_add(&ledger->by_jid, job);
    TAILQ_INSERT_TAIL(&ledger->jobs, job, in_ledger);
    return job;
}

static struct target *add_target(struct job *job, struct str address, const void *key_prefix,
                                 struct str sites) {
    struct target *target = arena_alloc(job->arena, sizeof *target);
    target->address = arena_str(job->arena, address);
    memcpy(&target->key_prefix, key_prefix, sizeof target->key_prefix);
    target->turn = job->rollout ? rollout_add(job->rollout, target, sites) : NULL;
    job->targets = xgrow(job->targets, job->len, &job->cap, sizeof *job->targets);
    job->targets[job->len++] = target;
    job->open++;
    return target;
}

void ledger_issue(struct ledger *ledger, const struct job_spec *spec, struct node *const *targets,
                  size_t count) {
    struct job *job = ledger_restore(ledger, spec);
    CLEANUP(buf_free) struct buf sites = {0};
    for (size_t i = 0; i < count; i++) {
        sites.len = 0;
        plan_add_sites(&sites, &spec->plan, targets[i], ledger->self->address);
        struct target *target =
            add_target(job, node_address(targets[i]), targets[i]->key.bytes, buf_str(&sites));
        ledger_record(ledger, job, target, JOURNAL_TARGET,
                      spec->pure ? 0 : (int64_t)target->key_prefix, buf_str(&sites));
    }
    job->roster_epoch = ledger->children->roster->epoch;
    if (job->rollout)
        ledger_begin_rollout(ledger, job, 0, false);
    for (size_t i = 0; !job->rollout && i < count; i++)
        ledger_offer(ledger, job, job->targets[i], targets[i]);
    children_finish_job(ledger->children, &job->message);
}

size_t ledger_withdraw(struct ledger *ledger, struct job *job, const char *reason) {
    size_t open = job->open;
    for (size_t i = 0; !job->withdrawn && i < job->len; i++)
        if (job->targets[i]->state < TARGET_GRANTED)
            ledger_conclude(ledger, job, job->targets[i], JOURNAL_NOT_DELIVERED, 0, str_of(reason));
    job->withdrawn = true;
    return open - job->open;
}

size_t ledger_cancel(struct ledger *ledger, int64_t jid) {
    struct job *job = ledger_find(ledger, jid);
    return job ? ledger_withdraw(ledger, job, "the job was cancelled") : 0;
}

static bool replay_before_grant(struct job *job, struct target *target,
                                const struct journal_entry *entry) {
    job->deferred -= target->deferred;
    target->deferred = entry->kind == JOURNAL_PENDING && job->rollout;
    job->deferred += target->deferred;
    if (entry->kind != JOURNAL_GRANTED)
        return target->deferred;
    target->state = TARGET_GRANTED;
    target->nonce = entry->number;
    job->out++;
    if (job->rollout)
        rollout_hold(job->rollout, target->turn);
    return true;
}

static bool replay_entry(const struct ledger *ledger, struct job *job,
                         const struct journal_entry *entry) {
    struct target *target = table_find(&job->by_address, entry->name);
    if (entry->kind == JOURNAL_TARGET) {
        if (!target)
            table_add(&job->by_address, add_target(job, entry->name, &entry->number, entry->data));
        return !target;
    }
    if (!target || target->state == TARGET_FINAL)
        return false;
    if (journal_is_final(entry->kind)) {
        make_final(ledger, job, target, entry->kind, entry->number);
    } else if (target->state == TARGET_QUEUED) {
        return replay_before_grant(job, target, entry);
    } else if (entry->kind == JOURNAL_RUNNING || entry->kind == JOURNAL_PENDING) {
        target->running |= entry->kind == JOURNAL_RUNNING;
        job->pending -= target->pending;
        target->pending = entry->kind == JOURNAL_PENDING;
        job->pending += target->pending;
    }
    return true;
}

int ledger_replay(struct ledger *ledger, struct job *job, struct str row, struct error *err) {
    struct unpacker in = {.rest = row};
    for (struct journal_entry entry; journal_read(&in, &entry);)
        if (!replay_entry(ledger, job, &entry))
            unpack_fail(&in);
    job->rows++;
    return in.failed ? error_set(err, "its journal is damaged") : 0;
}

void ledger_resume(struct ledger *ledger, struct job *job, int64_t age_ms) {
    const struct job_spec *spec = &job->spec;
    int64_t now_ms = ledger->self->now_ms;
    age_ms = MAX(age_ms, 0); /* However wrong the clock is, the window opens once more at most. */
    ledger_mark_changed(ledger, job);
    if (!plan_is_paced(&spec->plan) && age_ms >= MAX(spec->window_ms, spec->plan.queue_ms))
        ledger_withdraw(ledger, job, "the master restarted, and the job's window had closed");
    for (size_t i = 0; i < job->len; i++) {
        struct target *target = job->targets[i];
        target->since_ms = target->resend_ms = now_ms;
        if (target->state == TARGET_QUEUED && !job->rollout) {
            target->state = TARGET_OFFERED;
            target->since_ms -= age_ms;
            job->out++;
        }
    }
    if (job->rollout)
        ledger_begin_rollout(ledger, job, age_ms, true);
    ledger_wake_by(ledger, job, now_ms);
}

void ledger_send_when_stored(struct ledger *ledger, struct held_note note) {
    /* A flood behind a slow store costs only its own replies, which are all asked for again. */
    if (ledger->held_len >= HELD_FREELY && note.to->refs > HELD_SHARE)
        return;
    node_hold(note.to);
    ledger->held = xgrow(ledger->held, ledger->held_len, &ledger->held_cap, sizeof *ledger->held);
    ledger->held[ledger->held_len++] = note;
}

static void send_held(struct ledger *ledger, const struct held_note *held) {
    const struct key *pair = roster_pair_key(ledger->children->roster, held->to);
    if (!pair)
        return;
    struct note note = {.type = held->type,
                        .issuer = ledger->self->id,
                        .address = node_address(held->to),
                        .attempt = held->attempt,
                        .jid = held->jid,
                        .number = held->number,
                        .size = held->size};
    ledger->encoded.len = 0;
    note_seal(&ledger->encoded, &note, pair, false);
    children_send_note(ledger->children, held->to, note.type, note.attempt,
                       buf_str(&ledger->encoded));
}

void ledger_stored(struct ledger *ledger, uint64_t ticket) {
    ledger->stored = MAX(ledger->stored, ticket);
    size_t sent = 0;
    for (; sent < ledger->held_ticketed && ledger->held[sent].ticket <= ledger->stored; sent++) {
        send_held(ledger, &ledger->held[sent]);
        node_release(ledger->held[sent].to);
    }
    if (sent == 0)
        return;
    ledger->held_len -= sent;
    ledger->held_ticketed -= sent;
    memmove(ledger->held, ledger->held + sent, ledger->held_len * sizeof *ledger->held);
}

static void flush_job(struct ledger *ledger, struct job *job) {
    int64_t jid = job->spec.jid;
    if (job->rollout)
        ledger_advance(ledger, job);
    if (job->row.len)
        write_row(ledger, job);
    buf_free(&job->row);
    job->written_to = false;

    bool was_settled = job->settled;
    job->settled = job_is_idle(job);
    if (job->settled && !was_settled)
        ledger->host.settled(ledger->host.data, jid);
    if (job->open == 0) {
        drop_job(ledger, job);
        ledger->host.closed(ledger->host.data, jid);
    }
}

void ledger_flush(struct ledger *ledger) {
    while (!SLIST_EMPTY(&ledger->written_to)) {
        struct job *job = SLIST_FIRST(&ledger->written_to);
        SLIST_REMOVE_HEAD(&ledger->written_to, in_written_to);
        flush_job(ledger, job);
    }
    for (; ledger->held_ticketed < ledger->held_len; ledger->held_ticketed++)
        ledger->held[ledger->held_ticketed].ticket = ledger->written;
    ledger_stored(ledger, ledger->stored);
}

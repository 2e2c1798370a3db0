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

static void mark_written_to(struct ledger *ledger, struct job *job) {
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
    mark_written_to(ledger, job);
    if (job->row.len >= ROW_BYTES)
        write_row(ledger, job);
}

static void make_final(struct job *job, struct target *target) {
    job->open--;
    job->out -= target->state != TARGET_QUEUED;
    job->pending -= target->pending;
    target->state = TARGET_FINAL;
    target->pending = false;
}

void ledger_conclude(struct ledger *ledger, struct job *job, struct target *target,
                     enum journal_kind kind, int64_t number, struct str data) {
    assert(target->state != TARGET_FINAL && journal_is_final(kind));
    ledger_record(ledger, job, target, kind, number, data);
    ledger_stop_transfer(ledger, target, true);
    make_final(job, target);
}

struct job *ledger_restore(struct ledger *ledger, const struct job_spec *spec) {
    struct arena *arena = arena_new();
    struct job *job = arena_alloc(arena, sizeof *job);
    *job = (struct job){
        .spec = *spec, .arena = arena, .by_address.key_of = address_of, .wake_ms = NEVER};
    job->spec.call = STR(""); /* It lives on in the message. */
    struct job_body body = {ledger->self->id, spec->jid, spec->pure, spec->window_ms, spec->call};
    job->message = job_sign(&body, ledger->self->identity, &job->message_storage);
    table_add(&ledger->by_jid, job);
    TAILQ_INSERT_TAIL(&ledger->jobs, job, in_ledger);
    return job;
}

static struct target *add_target(struct job *job, struct str address, const void *key_prefix) {
    struct target *target = arena_alloc(job->arena, sizeof *target);
    target->address = arena_str(job->arena, address);
    memcpy(&target->key_prefix, key_prefix, sizeof target->key_prefix);
    job->targets = xgrow(job->targets, job->len, &job->cap, sizeof *job->targets);
    job->targets[job->len++] = target;
    job->open++;
    return target;
}

void ledger_issue(struct ledger *ledger, const struct job_spec *spec, struct node *const *targets,
                  size_t count) {
    struct job *job = ledger_restore(ledger, spec);
    for (size_t i = 0; i < count; i++) {
        struct target *target = add_target(job, node_address(targets[i]), targets[i]->key.bytes);
        ledger_record(ledger, job, target, JOURNAL_TARGET, 0,
                      str_bytes(&target->key_prefix, spec->pure ? 0 : sizeof target->key_prefix));
    }
    job->roster_epoch = ledger->children->roster->epoch;
    for (; !spec->batch && job->next_queued < count; job->next_queued++)
        ledger_offer(ledger, job, job->targets[job->next_queued], targets[job->next_queued]);
    ledger_offer_more(ledger, job);
}

void ledger_cancel(struct ledger *ledger, int64_t jid) {
    struct job *job = ledger_find(ledger, jid);
    for (size_t i = 0; job && i < job->len; i++)
        if (job->targets[i]->state < TARGET_GRANTED)
            ledger_conclude(ledger, job, job->targets[i], JOURNAL_NOT_DELIVERED, 0,
                            STR("the job was cancelled"));
}

static bool replay_entry(struct job *job, const struct journal_entry *entry) {
    struct target *target = table_find(&job->by_address, entry->name);
    if (entry->kind == JOURNAL_TARGET) {
        if (target || entry->data.len != sizeof target->key_prefix)
            return false;
        table_add(&job->by_address, add_target(job, entry->name, entry->data.data));
    } else if (!target || target->state == TARGET_FINAL) {
        return false;
    } else if (entry->kind == JOURNAL_GRANTED) {
        target->state = TARGET_GRANTED;
        target->nonce = entry->number;
        job->out++;
    } else if (entry->kind == JOURNAL_RUNNING || entry->kind == JOURNAL_PENDING) {
        target->running |= entry->kind == JOURNAL_RUNNING;
        job->pending -= target->pending;
        target->pending = entry->kind == JOURNAL_PENDING;
        job->pending += target->pending;
    } else if (journal_is_final(entry->kind)) {
        make_final(job, target);
    }
    return true;
}

int ledger_replay(struct job *job, struct str row, struct error *err) {
    struct unpacker in = {.rest = row};
    for (struct journal_entry entry; journal_read(&in, &entry);)
        if (!replay_entry(job, &entry))
            unpack_fail(&in);
    job->rows++;
    return in.failed ? error_set(err, "its journal is damaged") : 0;
}

void ledger_resume(struct ledger *ledger, struct job *job, int64_t remaining_ms) {
    int64_t now_ms = ledger->self->now_ms;
    mark_written_to(ledger, job);
    for (size_t i = 0; i < job->len; i++) {
        struct target *target = job->targets[i];
        target->since_ms = target->resend_ms = now_ms;
        if (target->state != TARGET_QUEUED)
            continue;
        if (remaining_ms <= 0) {
            ledger_conclude(ledger, job, target, JOURNAL_NOT_DELIVERED, 0,
                            STR("the master restarted, and the job's window had closed"));
        } else if (!job->spec.batch) {
            target->state = TARGET_OFFERED;
            target->since_ms += remaining_ms - job->spec.window_ms;
            job->out++;
        }
    }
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
    if (job->spec.batch)
        ledger_offer_more(ledger, job);
    if (job->row.len)
        write_row(ledger, job);
    buf_free(&job->row);
    job->written_to = false;

    bool was_settled = job->settled;
    job->settled = job->open == job->pending;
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

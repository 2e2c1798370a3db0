/* What the ledger does with each note from a target. */
#include "topology/ledger_private.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_PULLING = 32,
    FIRST_LOOK_MS = 1000,
};

static void reply(struct ledger *ledger, struct node *to, const struct note *note,
                  enum message_type type, int64_t number) {
    ledger_send_when_stored(
        ledger,
        (struct held_note){
            .to = to, .type = type, .jid = note->jid, .number = number, .attempt = note->attempt});
}

/* Asks for more only once what came before is stored, so a slow disk slows the sender. */
static void pull(struct ledger *ledger, struct transfer *transfer) {
    struct target *target = transfer->target;
    struct node *node = ledger_node(ledger, target);
    int64_t wanted = MIN(transfer->size, transfer->received + PULL_MAX_BYTES) - transfer->requested;
    bool worth_asking =
        wanted >= PULL_MAX_BYTES / 4 || transfer->requested + wanted == transfer->size;
    if (!node || wanted <= 0 || !worth_asking)
        return;
    ledger_send_when_stored(ledger, (struct held_note){.to = node,
                                                       .type = MESSAGE_PULL,
                                                       .jid = transfer->job->spec.jid,
                                                       .number = transfer->requested,
                                                       .size = wanted,
                                                       .attempt = transfer->attempt});
    transfer->requested += wanted;
}

static void start_transfers(struct ledger *ledger) {
    while (ledger->pulling < MAX_PULLING && !TAILQ_EMPTY(&ledger->waiting)) {
        struct transfer *transfer = TAILQ_FIRST(&ledger->waiting);
        TAILQ_REMOVE(&ledger->waiting, transfer, in_waiting);
        ledger->pulling++;
        transfer->state = TRANSFER_PULLING;
        transfer->requested = transfer->received;
        transfer->moved_ms = ledger->self->now_ms;
        ledger_wake_by(ledger, transfer->job, ledger->self->now_ms + FIRST_LOOK_MS);
        pull(ledger, transfer);
    }
}

void ledger_stop_transfer(struct ledger *ledger, struct target *target, bool forget) {
    struct transfer *transfer = target->transfer;
    if (!transfer)
        return;
    if (transfer->state == TRANSFER_WAITING)
        TAILQ_REMOVE(&ledger->waiting, transfer, in_waiting);
    ledger->pulling -= transfer->state == TRANSFER_PULLING;
    transfer->state = TRANSFER_STALLED;
    if (forget) {
        free(transfer);
        target->transfer = NULL;
    }
    start_transfers(ledger);
}

static void on_large_result(struct ledger *ledger, struct job *job, struct target *target,
                            const struct note *note) {
    if (!target->transfer) {
        target->transfer = xmalloc(sizeof *target->transfer);
        *target->transfer = (struct transfer){
            .job = job, .target = target, .retcode = note->number, .size = note->size};
    }
    struct transfer *transfer = target->transfer;
    transfer->attempt = note->attempt;
    if (transfer->state == TRANSFER_STALLED) {
        transfer->state = TRANSFER_WAITING;
        TAILQ_INSERT_TAIL(&ledger->waiting, transfer, in_waiting);
        start_transfers(ledger);
    }
}

static void on_part(struct ledger *ledger, struct job *job, struct target *target,
                    const struct note *part) {
    struct transfer *transfer = target->transfer;
    if (!transfer || part->number != transfer->received ||
        (int64_t)part->data.len != MIN(PART_BYTES, transfer->size - transfer->received))
        return;
    transfer->received += (int64_t)part->data.len;
    transfer->requested = MAX(transfer->requested, transfer->received);
    transfer->moved_ms = ledger->self->now_ms;
    target->resend_ms = ledger->self->now_ms + FIRST_LOOK_MS;
    if (transfer->received == transfer->size) {
        ledger_conclude(ledger, job, target, JOURNAL_RETURNED, transfer->retcode, part->data);
        return;
    }
    ledger_record(ledger, job, target, JOURNAL_PART, part->number, part->data);
    if (transfer->state == TRANSFER_PULLING)
        pull(ledger, transfer);
}

/* A rollout that has just been stopped takes its offers back only in the flush. */
static bool may_grant(const struct job *job, const struct target *target, int64_t now_ms) {
    return !job->spec.pure && now_ms < target->since_ms + job->spec.window_ms &&
           (!job->rollout || job->rollout->verdict == ROLLOUT_GOES_ON);
}

static void on_offered(struct ledger *ledger, struct job *job, struct target *target,
                       struct node *from, const struct note *note) {
    int64_t now_ms = ledger->self->now_ms;
    if (note->type == MESSAGE_UNSTARTED && note->number == 0) {
        ledger_conclude(ledger, job, target, JOURNAL_NOT_DELIVERED, 0, note->data);
    } else if (note->type == MESSAGE_ANSWER && job->spec.pure) {
        ledger_conclude(ledger, job, target, JOURNAL_RETURNED, note->number, note->data);
    } else if (note->type == MESSAGE_CLAIM && note->number > 0 && may_grant(job, target, now_ms)) {
        target->state = TARGET_GRANTED;
        target->nonce = note->number;
        target->since_ms = now_ms;
        target->resend_ms = now_ms + MIN(FIRST_LOOK_MS, job->spec.window_ms / 3);
        ledger_wake_by(ledger, job, target->resend_ms);
        ledger_record(ledger, job, target, JOURNAL_GRANTED, target->nonce, STR(""));
        reply(ledger, from, note, MESSAGE_GRANT, target->nonce);
    }
}

static void on_granted(struct ledger *ledger, struct job *job, struct target *target,
                       struct node *from, const struct note *note) {
    target->since_ms = ledger->self->now_ms;
    if (note->type == MESSAGE_CLAIM) {
        reply(ledger, from, note, MESSAGE_GRANT, target->nonce);
    } else if (note->type == MESSAGE_RUNNING && (!target->running || target->pending)) {
        job->pending -= target->pending;
        target->pending = false;
        target->running = true;
        ledger_record(ledger, job, target, JOURNAL_RUNNING, note->number, STR(""));
        ledger_wake_by(ledger, job, ledger->self->now_ms + FIRST_LOOK_MS);
    } else if (note->type == MESSAGE_RESULT && note->size > PART_BYTES) {
        on_large_result(ledger, job, target, note);
    } else if (note->type == MESSAGE_RESULT) {
        ledger_conclude(ledger, job, target, JOURNAL_RETURNED, note->number, note->data);
    } else if (note->type == MESSAGE_OUTPUT && ledger->host.output) {
        ledger->host.output(ledger->host.data, job->spec.jid, target->address, note->data);
    } else if (note->type == MESSAGE_PART) {
        on_part(ledger, job, target, note);
    } else if (note->type == MESSAGE_INTERRUPTED) {
        ledger_conclude(
            ledger, job, target, JOURNAL_INTERRUPTED, 0,
            STR("its process was killed, its machine went down, or its outbox was deleted"));
    } else if (note->type == MESSAGE_UNSTARTED && note->number == target->nonce &&
               !node_clone_route(from)) { /* A clone knows nothing of what its twin started. */
        bool began = target->running && note->size == UNSTARTED_NO_RECORD;
        ledger_conclude(ledger, job, target, began ? JOURNAL_INTERRUPTED : JOURNAL_NOT_DELIVERED, 0,
                        began ? STR("it was running, and has since lost its record of the job")
                              : note->data);
    }
}

void ledger_receive(struct ledger *ledger, struct node *from, const struct message *message) {
    struct note note;
    const struct key *pair = roster_pair_key(ledger->children->roster, from);
    if (!pair || !note_open(message, pair, &ledger->opened, &note)) {
        self_refuse(ledger->self, "a forged %s in the name of %s %.*s", message_name(message->type),
                    ADDRESS_ARG(node_address(from)));
        return;
    }
    if (ledger->stalled)
        return;
    struct job *job = ledger_find(ledger, note.jid);
    struct target *target = job ? ledger_target(job, from) : NULL;
    if (target && target->state == TARGET_OFFERED)
        on_offered(ledger, job, target, from, &note);
    else if (target && target->state == TARGET_GRANTED)
        on_granted(ledger, job, target, from, &note);
    if (target)
        job->last_news_ms = ledger->self->now_ms;

    bool sender_holds_something = note.type != MESSAGE_ANSWER && note.type != MESSAGE_UNSTARTED &&
                                  note.type != MESSAGE_RUNNING && note.type != MESSAGE_OUTPUT;
    if (sender_holds_something && (!target || target->state == TARGET_FINAL))
        reply(ledger, from, &note, MESSAGE_DONE, 0);
}

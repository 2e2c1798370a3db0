/* The ledger's timers: offering a job, repeating what got no answer, and giving up with a reason.
 */
#include "topology/ledger_private.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    FIRST_RESEND_MS = 400,
    FIRST_PROBE_MS = 1000, /* A probe is the grant again, which a target answers with its state. */
    MAX_RESEND_MS = 15 * 1000,
    LULL_MS = 200,          /* While news flows, the silent are more likely queued than lost. */
    UNHEARD_MS = 60 * 1000, /* A path can claim to be up and carry nothing. */
    TRANSFER_STALL_MS = 5000,
    DELETED_KEY_MS = 3600 * 1000, /* A key deleted by mistake may be accepted again. */
    SWEEP_SPACING_MS = 5,
    TARGETS_SERVED_PER_MS = 5,
    TARGETS_SWEPT_PER_MS = 1000,
};

struct reason ledger_describe(const struct ledger *ledger, const struct job *job,
                              const struct node *node) {
    struct reason reason;
    if (!node)
        snprintf(reason.text, sizeof reason.text, "its key was deleted");
    else if (node_is_up(node))
        snprintf(reason.text, sizeof reason.text, "connected, but silent for %g s",
                 (double)job->spec.window_ms / 1000);
    else
        route_describe(reason.text, sizeof reason.text, atom_str(node->routes->path),
                       &node->routes->status, ledger->self->wall_us / 1000 - ledger->self->now_ms);
    return reason;
}

void ledger_give_up(struct ledger *ledger, struct job *job, struct target *target,
                    const struct node *node) {
    struct reason reason = ledger_describe(ledger, job, node);
    bool late = target->state == TARGET_ABSENT && node && node_is_up(node);
    ledger_conclude(ledger, job, target, JOURNAL_NOT_DELIVERED, 0,
                    late ? STR("it came back too late") : str_of(reason.text));
}

int64_t ledger_away_too_long_ms(const struct job *job, const struct node *node) {
    int64_t left_ms = INT64_MIN / 2;
    for (const struct route *route = node ? node->routes : NULL; route; route = route->next)
        if (route->status.state < ROUTE_CONFLICT)
            left_ms = MAX(left_ms, route->status.since_ms);
    return left_ms + job->spec.window_ms;
}

static void sent_to(const struct ledger *ledger, const struct job *job, struct target *target,
                    const struct node *node) {
    /* A large job takes longer to go round, and repeating it would only slow it further. */
    int64_t spread_ms = MIN((int64_t)job->len / TARGETS_SERVED_PER_MS, job->spec.window_ms / 2);
    int64_t first_ms =
        spread_ms + (target->state == TARGET_OFFERED ? FIRST_RESEND_MS : FIRST_PROBE_MS);
    target->epoch = node->epoch;
    target->resend_ms =
        ledger->self->now_ms + MIN(first_ms << MIN(target->attempt, 8), MAX_RESEND_MS + spread_ms);
}

void ledger_offer(struct ledger *ledger, struct job *job, struct target *target,
                  struct node *node) {
    int64_t now_ms = ledger->self->now_ms;
    if (!node || (!node_is_up(node) && now_ms >= ledger_away_too_long_ms(job, node))) {
        ledger_give_up(ledger, job, target, node);
        return;
    }
    target->state = TARGET_OFFERED;
    target->since_ms = now_ms;
    job->out++;
    node->latest_jid = job->spec.jid;
    node->latest_target = target;
    sent_to(ledger, job, target, node);
    children_add_target(ledger->children, &job->message, node, 0);
    ledger_wake_by(ledger, job, MIN(target->resend_ms, now_ms + job->spec.window_ms));
}

static int64_t repeat_due_ms(const struct job *job, const struct target *target) {
    int64_t lull_ms = MIN(job->last_news_ms + LULL_MS, target->since_ms + job->spec.window_ms / 2);
    return MAX(target->resend_ms, lull_ms);
}

/* Repeats the job or the grant if that is due. Returns when to look again. */
static int64_t repeat(struct ledger *ledger, struct job *job, struct target *target,
                      struct node *node) {
    int64_t now_ms = ledger->self->now_ms;
    if (!node || !node_is_up(node))
        return NEVER; /* Until the roster changes. */
    int64_t due_ms = repeat_due_ms(job, target);
    if (target->epoch == node->epoch && now_ms < due_ms)
        return due_ms;
    if (ledger->stalled)
        return now_ms + FIRST_PROBE_MS;
    target->attempt = target->epoch == node->epoch ? target->attempt + 1 : 0;
    sent_to(ledger, job, target, node);
    if (target->state == TARGET_OFFERED)
        children_add_target(ledger->children, &job->message, node, target->attempt);
    else
        ledger_send_when_stored(ledger, (struct held_note){.to = node,
                                                           .type = MESSAGE_GRANT,
                                                           .jid = job->spec.jid,
                                                           .number = target->nonce,
                                                           .attempt = target->attempt});
    return target->resend_ms;
}

static int64_t chase_offered(struct ledger *ledger, struct job *job, struct target *target) {
    int64_t deadline_ms = target->since_ms + job->spec.window_ms;
    int64_t due_ms = repeat_due_ms(job, target);
    /* In a large job that goes well, this spares a lookup for each answer that is still to come. */
    if (job->roster_epoch == ledger->children->roster->epoch &&
        ledger->self->now_ms < MIN(due_ms, deadline_ms))
        return MIN(due_ms, deadline_ms);
    struct node *node = ledger_node(ledger, target);
    if (ledger->self->now_ms >= deadline_ms) {
        if (!job->rollout || !ledger_requeue(ledger, job, target))
            ledger_give_up(ledger, job, target, node);
        return NEVER;
    }
    int64_t repeat_ms = repeat(ledger, job, target, node);
    return MIN(deadline_ms, repeat_ms);
}

static int64_t chase_granted(struct ledger *ledger, struct job *job, struct target *target) {
    struct node *node = ledger_node(ledger, target);
    int64_t now_ms = ledger->self->now_ms, next_ms = NEVER;
    if (!node && now_ms >= target->since_ms + DELETED_KEY_MS) {
        ledger_conclude(ledger, job, target, JOURNAL_INTERRUPTED, 0,
                        STR("its key was deleted before its result came"));
        return NEVER;
    }
    if (!node)
        next_ms = target->since_ms + DELETED_KEY_MS;
    if (target->transfer && target->transfer->state == TRANSFER_PULLING) {
        if (now_ms >= target->transfer->moved_ms + TRANSFER_STALL_MS)
            ledger_stop_transfer(ledger, target, false);
        else
            next_ms = target->transfer->moved_ms + TRANSFER_STALL_MS;
    }
    if (!target->pending) {
        bool up = node && node_is_up(node);
        int64_t lost_ms = up ? target->since_ms + MAX(UNHEARD_MS, job->spec.window_ms)
                             : ledger_away_too_long_ms(job, node);
        if (now_ms < lost_ms) {
            next_ms = MIN(next_ms, lost_ms);
        } else {
            struct reason reason = ledger_describe(ledger, job, node);
            target->pending = true;
            job->pending++;
            ledger_record(ledger, job, target, JOURNAL_PENDING, PENDING_STARTED,
                          up ? STR("connected, but it has stopped answering")
                             : str_of(reason.text));
        }
    }
    int64_t repeat_ms = repeat(ledger, job, target, node);
    return MIN(next_ms, repeat_ms);
}

static int64_t spacing_ms(const struct job *job) {
    return SWEEP_SPACING_MS + (int64_t)(job->len / TARGETS_SWEPT_PER_MS);
}

void ledger_wake_soon_after(struct ledger *ledger, struct job *job, int64_t when_ms) {
    ledger_wake_by(ledger, job, MAX(when_ms, ledger->self->now_ms + spacing_ms(job)));
}

static int64_t chase(struct ledger *ledger, struct job *job, struct target *target) {
    if (target->state == TARGET_ABSENT)
        return ledger_chase_absent(ledger, job, target);
    if (target->state == TARGET_OFFERED)
        return chase_offered(ledger, job, target);
    return target->state == TARGET_GRANTED ? chase_granted(ledger, job, target) : NEVER;
}

static void sweep(struct ledger *ledger, struct job *job) {
    int64_t next_ms = NEVER;
    size_t kept = 0;
    job->wake_ms = NEVER;
    for (size_t i = 0; i < job->len; i++) {
        int64_t due_ms = chase(ledger, job, job->targets[i]);
        next_ms = MIN(next_ms, due_ms);
        if (job->targets[i]->state != TARGET_FINAL)
            job->targets[kept++] = job->targets[i];
    }
    job->len = kept;
    job->roster_epoch = ledger->children->roster->epoch;
    if (job->rollout)
        ledger_mark_changed(ledger, job); /* Its own timers are seen to in the flush. */
    children_finish_job(ledger->children, &job->message);
    ledger_wake_soon_after(ledger, job, next_ms);
}

void ledger_tick(struct ledger *ledger) {
    int64_t now_ms = ledger->self->now_ms;
    uint64_t epoch = ledger->children->roster->epoch;
    if (epoch != ledger->roster_epoch && ledger->recheck_ms == NEVER &&
        !TAILQ_EMPTY(&ledger->jobs)) {
        ledger->recheck_ms = now_ms + SWEEP_SPACING_MS + (int64_t)(ledger->by_jid.len / 100);
        ledger->wake_ms = MIN(ledger->wake_ms, ledger->recheck_ms);
    }
    ledger->roster_epoch = epoch;
    if (now_ms < ledger->wake_ms)
        return;

    bool routes_changed = now_ms >= ledger->recheck_ms;
    if (routes_changed)
        ledger->recheck_ms = NEVER;
    ledger->wake_ms = ledger->recheck_ms;
    struct job *job;
    TAILQ_FOREACH (job, &ledger->jobs, in_ledger) {
        if (routes_changed)
            job->wake_ms = MIN(job->wake_ms, now_ms + spacing_ms(job) - SWEEP_SPACING_MS);
        if (now_ms >= job->wake_ms)
            sweep(ledger, job);
        ledger->wake_ms = MIN(ledger->wake_ms, job->wake_ms);
    }
}

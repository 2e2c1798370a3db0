/* How the ledger carries out a rollout: it offers the job in turn, keeps aside the targets that are
 * away, and stops when the rules say so.
 *
 * Nothing is stored but the journal. A grant takes a target's places and its final entry frees
 * them, and a later grant follows that entry in the same journal. So whatever part of it survives a
 * crash shows every place that may be in use. */
#include "topology/ledger_private.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    /* After a restart every path is down, and children take up to 10 s a tier to try again. */
    REJOIN_MS = 30 * 1000,
    STORE_RECHECK_MS = 1000,
};

static bool is_queue_open(const struct ledger *ledger, const struct job *job) {
    return ledger->self->now_ms < job->queue_ends_ms;
}

/* Whether a target that comes back may still start. It may for as long as others are being served.
 */
static bool takes_latecomers(const struct ledger *ledger, const struct job *job) {
    return is_queue_open(ledger, job) || (plan_is_paced(&job->spec.plan) && !job_is_idle(job));
}

static void line_up(struct job *job, struct target *target) {
    target->state = TARGET_QUEUED;
    job->deferred -= target->deferred;
    target->deferred = false;
    rollout_line_up(job->rollout, target->turn);
}

static void defer(struct ledger *ledger, struct job *job, struct target *target,
                  const struct node *node) {
    struct reason reason = ledger_describe(ledger, job, node);
    target->deferred = true;
    job->deferred++;
    ledger_record(ledger, job, target, JOURNAL_PENDING, PENDING_QUEUED, str_of(reason.text));
}

int64_t ledger_chase_absent(struct ledger *ledger, struct job *job, struct target *target) {
    struct node *node = ledger_node(ledger, target);
    if (!node || !takes_latecomers(ledger, job)) {
        ledger_give_up(ledger, job, target, node);
        return NEVER;
    }
    if (node_is_up(node)) {
        job->absent--;
        line_up(job, target);
        ledger_mark_changed(ledger, job);
        return NEVER;
    }
    int64_t lost_ms = MAX(ledger_away_too_long_ms(job, node), job->rejoin_ms);
    if (!target->deferred && ledger->self->now_ms >= lost_ms)
        defer(ledger, job, target, node);
    return MIN(target->deferred ? NEVER : lost_ms,
               is_queue_open(ledger, job) ? job->queue_ends_ms : NEVER);
}

bool ledger_requeue(struct ledger *ledger, struct job *job, struct target *target) {
    if (!is_queue_open(ledger, job) && !ledger->stalled)
        return false;
    job->out--;
    rollout_end(job->rollout, target->turn, TURN_UNUSED, ledger->self->now_ms);
    line_up(job, target);
    ledger_mark_changed(ledger, job);
    return true;
}

static void take_turn(struct ledger *ledger, struct job *job, struct target *target) {
    if (target->state != TARGET_QUEUED)
        return; /* It was cancelled while it stood in line. */
    struct node *node = ledger_node(ledger, target);
    bool is_late = !plan_is_paced(&job->spec.plan) && !is_queue_open(ledger, job);
    if (node && node_is_up(node) && !is_late) {
        rollout_hold(job->rollout, target->turn);
        ledger_offer(ledger, job, target, node);
        return;
    }
    target->state = TARGET_ABSENT;
    job->absent++;
    ledger_wake_soon_after(ledger, job, ledger_chase_absent(ledger, job, target));
}

/* Whether targets stand in line, and only the return of a pending one could let them on. */
static bool is_stalled(const struct job *job) {
    return job->open > job->out + job->absent && job->out == job->pending &&
           STAILQ_EMPTY(&job->rollout->resting);
}

static void watch_for_stall(struct ledger *ledger, struct job *job) {
    int64_t now_ms = ledger->self->now_ms;
    if (!is_stalled(job))
        job->stall_ends_ms = NEVER;
    else if (job->stall_ends_ms == NEVER)
        job->stall_ends_ms = MAX(now_ms + job->spec.plan.stall_ms, job->queue_ends_ms);
    if (now_ms >= job->stall_ends_ms)
        ledger_withdraw(ledger, job, "the rollout stopped, held up by agents that stayed pending");
    else
        ledger_wake_by(ledger, job, job->stall_ends_ms);
}

static void stop(struct ledger *ledger, struct job *job) {
    char reason[80] = "the rollout stopped when a canary failed";
    int64_t count = job->spec.plan.stop_at;
    if (job->rollout->verdict == ROLLOUT_OVER_BUDGET)
        snprintf(reason, sizeof reason, "the rollout stopped after %" PRId64 " failure%s", count,
                 count == 1 ? "" : "s");
    ledger_withdraw(ledger, job, reason);
}

static void give_up_absent(struct ledger *ledger, struct job *job) {
    for (size_t i = 0; job->absent && i < job->len; i++)
        if (job->targets[i]->state == TARGET_ABSENT)
            ledger_give_up(ledger, job, job->targets[i], ledger_node(ledger, job->targets[i]));
}

void ledger_advance(struct ledger *ledger, struct job *job) {
    if (job->rollout->verdict != ROLLOUT_GOES_ON)
        stop(ledger, job);
    if (job->withdrawn)
        return;
    if (ledger->stalled) { /* No claim would be heard, so each turn would be wasted. */
        job->stall_ends_ms = NEVER;
        ledger_wake_by(ledger, job, ledger->self->now_ms + STORE_RECHECK_MS);
        return;
    }
    ledger_wake_soon_after(ledger, job, rollout_tick(job->rollout, ledger->self->now_ms));
    for (struct turn *turn; (turn = rollout_next(job->rollout, job->pending));)
        take_turn(ledger, job, turn->target);
    children_finish_job(ledger->children, &job->message);
    if (!takes_latecomers(ledger, job))
        give_up_absent(ledger, job);
    watch_for_stall(ledger, job);
}

void ledger_begin_rollout(struct ledger *ledger, struct job *job, int64_t age_ms, bool restarted) {
    int64_t now_ms = ledger->self->now_ms, queue_ms = job->spec.plan.queue_ms;
    job->queue_ends_ms = queue_ms ? now_ms - age_ms + MAX(queue_ms, job->spec.window_ms) : now_ms;
    job->rejoin_ms = restarted ? now_ms + REJOIN_MS : now_ms;
    job->stall_ends_ms = NEVER;
    for (size_t i = 0; i < job->len; i++) {
        struct target *target = job->targets[i];
        if (target->state == TARGET_QUEUED && target->deferred) {
            target->state = TARGET_ABSENT;
            job->absent++;
        } else if (target->state == TARGET_QUEUED) {
            rollout_line_up(job->rollout, target->turn);
        }
    }
}

#include "topology/executor.h"

#include "base/log.h"
#include "proto/jid.h"
#include "proto/signed.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A relay can replay old jobs, and each is claimed until its issuer says no. */
    CLAIMED_MAX_BYTES = 32 << 20,
    CLAIM_OVERHEAD_BYTES = 2048,
    CLAIM_MAX_MS = 60 * 1000,
    FIRST_RETRY_MS = 2000,
    MAX_RETRY_MS = 30 * 1000,
    QUEUE_FULL_RETRY_MS = 200,
};

enum task_state {
    TASK_CLAIMED,
    TASK_RUNNING,
    TASK_FINISHED,
    TASK_INTERRUPTED,
};

struct task {
    struct job_key key;
    TAILQ_ENTRY(task) in_executor;
    enum task_state state;
    int64_t nonce;   /* 0 if the task was adopted. */
    struct buf call; /* While claimed. */
    int64_t attempt, pid, retcode, size;
    int64_t due_ms; /* When the claim lapses, or the outcome is sent again. */
    int64_t retry_ms;
};

static struct str key_of(const void *task) {
    return str_bytes(&((const struct task *)task)->key, sizeof(struct job_key));
}

void executor_init(struct executor *executor, struct parents *parents, struct executor_host host) {
    *executor = (struct executor){.self = parents->self,
                                  .parents = parents,
                                  .host = host,
                                  .by_key.key_of = key_of,
                                  .wake_ms = NEVER};
    TAILQ_INIT(&executor->tasks);
}

static struct task *find(const struct executor *executor, struct job_key key) {
    return table_find(&executor->by_key, str_bytes(&key, sizeof key));
}

static struct task *add(struct executor *executor, struct job_key key, enum task_state state) {
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.key = key, .state = state, .due_ms = NEVER};
    table_add(&executor->by_key, task);
    TAILQ_INSERT_TAIL(&executor->tasks, task, in_executor);
    return task;
}

static void drop_call(struct executor *executor, struct task *task) {
    if (task->state == TASK_CLAIMED)
        executor->claimed_bytes -= task->call.len + CLAIM_OVERHEAD_BYTES;
    buf_free(&task->call);
}

static void drop(struct executor *executor, struct task *task) {
    drop_call(executor, task);
    table_remove(&executor->by_key, task);
    TAILQ_REMOVE(&executor->tasks, task, in_executor);
    free(task);
}

void executor_free(struct executor *executor) {
    for (struct task *task = TAILQ_FIRST(&executor->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, in_executor);
        drop(executor, task);
    }
    table_free(&executor->by_key);
    buf_free(&executor->value);
    buf_free(&executor->encoded);
    buf_free(&executor->opened);
}

static void set_due(struct executor *executor, struct task *task, int64_t within_ms) {
    task->due_ms = executor->self->now_ms + within_ms;
    executor->wake_ms = MIN(executor->wake_ms, task->due_ms);
}

static bool send_note(struct executor *executor, struct ancestor *issuer, struct note note) {
    const struct key *pair = parents_pair_key(executor->parents, issuer);
    if (!pair)
        return false;
    note.issuer = issuer->id;
    note.address = executor->self->address;
    executor->encoded.len = 0;
    note_seal(&executor->encoded, &note, pair, executor->self->policy.trusted_count > 0);
    return parents_send_note(executor->parents, issuer->id, note.type, buf_str(&executor->encoded));
}

static void send_unstarted(struct executor *executor, struct ancestor *issuer, struct note about,
                           const char *reason) {
    about.type = MESSAGE_UNSTARTED;
    about.data = str_bytes(reason, strnlen(reason, REASON_MAX_BYTES));
    send_note(executor, issuer, about);
}

/* A result that is gone makes the task interrupted, or its issuer would wait for ever. */
static bool read_value(struct executor *executor, struct task *task, int64_t offset,
                       struct note *note) {
    struct error err;
    size_t len = (size_t)MIN(task->size - offset, PART_BYTES);
    executor->value.len = 0;
    if (executor->host.read(executor->host.data, task->key, offset, len, &executor->value, &err) <
        0) {
        log_error("reading the result of job %s: %s", jid_format(task->key.jid).text, err.text);
        if (err.code == ENOENT)
            task->state = TASK_INTERRUPTED;
        return false;
    }
    note->data = buf_str(&executor->value);
    return true;
}

/* Tells the issuer how the task stands, and arranges to repeat an outcome. */
static void report(struct executor *executor, struct task *task, struct ancestor *issuer) {
    struct note note = {.jid = task->key.jid, .attempt = task->attempt};
    if (task->state == TASK_CLAIMED || task->state == TASK_RUNNING) {
        note.type = task->state == TASK_CLAIMED ? MESSAGE_CLAIM : MESSAGE_RUNNING;
        note.number = task->state == TASK_CLAIMED ? task->nonce : task->pid;
        if (issuer)
            send_note(executor, issuer, note);
        return;
    }
    task->retry_ms = MIN(MAX(2 * task->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS);
    task->due_ms = NEVER;
    if (!issuer)
        return; /* Until executor_retry_now. */
    note.type = task->state == TASK_FINISHED ? MESSAGE_RESULT : MESSAGE_INTERRUPTED;
    note.number = task->retcode;
    note.size = task->size;
    bool ready = task->state != TASK_FINISHED || task->size > PART_BYTES ||
                 read_value(executor, task, 0, &note);
    set_due(executor, task,
            !ready || send_note(executor, issuer, note) ? task->retry_ms : QUEUE_FULL_RETRY_MS);
}

static void report_unasked(struct executor *executor, struct task *task) {
    report(executor, task, parents_find_trusted(executor->parents, task->key.issuer));
}

static void answer(struct executor *executor, struct ancestor *issuer, struct note note,
                   struct str call) {
    executor->value.len = 0;
    note.type = MESSAGE_ANSWER;
    note.number = executor->host.answer(executor->host.data, call, &executor->value);
    if (executor->value.len > CALL_MAX_BYTES + 1024) {
        executor->value.len = 0;
        pack_str(&executor->value, STR("the answer is larger than the limit of 1 MiB for a read"));
        note.number = 1;
    }
    note.data = buf_str(&executor->value);
    send_note(executor, issuer, note);
}

static struct task *claim(struct executor *executor, const struct job_body *job) {
    struct task *task = add(executor, (struct job_key){job->issuer, job->jid}, TASK_CLAIMED);
    task->nonce = (int64_t)(rng_next(&executor->self->rng) >> 1 | 1);
    buf_add(&task->call, job->call);
    executor->claimed_bytes += task->call.len + CLAIM_OVERHEAD_BYTES;
    set_due(executor, task, MIN(job->window_ms, CLAIM_MAX_MS));
    return task;
}

static bool has_lapsed(const struct executor *executor, const struct task *task) {
    return task->state == TASK_CLAIMED && executor->self->now_ms >= task->due_ms;
}

static struct task *find_live(struct executor *executor, struct job_key key) {
    struct task *task = find(executor, key);
    if (!task || !has_lapsed(executor, task))
        return task;
    drop(executor, task);
    return NULL;
}

static void on_job(struct executor *executor, struct ancestor *issuer,
                   const struct message *message) {
    struct job_body job;
    if (!job_verify(message, &issuer->key, &job)) {
        self_refuse(executor->self, "a job whose signature does not hold");
        return;
    }
    struct note about = {.jid = job.jid, .attempt = message->job.attempt};
    if (!issuer->trusted) {
        self_refuse(executor->self, "job %s from master %s, which is not in trusted_masters",
                    jid_format(job.jid).text, key_fingerprint(&issuer->key).text);
        send_unstarted(executor, issuer, about, "it does not trust this master (trusted_masters)");
        return;
    }
    if (job.pure) {
        answer(executor, issuer, about, job.call);
        return;
    }
    struct task *task = find_live(executor, (struct job_key){job.issuer, job.jid});
    if (!task && executor->claimed_bytes < CLAIMED_MAX_BYTES)
        task = claim(executor, &job);
    if (task) {
        task->attempt = about.attempt;
        report(executor, task, issuer);
    }
}

static void on_grant(struct executor *executor, struct ancestor *issuer, struct task *task,
                     const struct note *grant) {
    struct error err;
    if (!task || (task->state == TASK_CLAIMED && task->nonce != grant->number)) {
        /* A claim with another nonce stays: this grant may be a replay, and its own may yet come.
         */
        struct note about = *grant;
        about.size = UNSTARTED_NO_RECORD;
        send_unstarted(executor, issuer, about, "it stalled or restarted before it could start");
        return;
    }
    if (task->state == TASK_CLAIMED) {
        task->pid =
            executor->host.start(executor->host.data, task->key, buf_str(&task->call), &err);
        if (task->pid < 0) {
            log_warning("cannot start job %s: %s", jid_format(task->key.jid).text, err.text);
            drop(executor, task);
            send_unstarted(executor, issuer, *grant, err.text);
            return;
        }
        drop_call(executor, task);
        task->state = TASK_RUNNING;
        task->due_ms = NEVER;
    }
    report(executor, task, issuer);
}

static void on_pull(struct executor *executor, struct ancestor *issuer, struct task *task,
                    const struct note *pull) {
    if (task->state != TASK_FINISHED || pull->number < 0 || pull->number >= task->size)
        return;
    set_due(executor, task, MAX_RETRY_MS);
    int64_t end = MIN(task->size, pull->number + MIN(pull->size, PULL_MAX_BYTES));
    struct note part = {.type = MESSAGE_PART, .jid = pull->jid, .attempt = pull->attempt};
    for (part.number = pull->number; part.number < end; part.number += PART_BYTES)
        if (!read_value(executor, task, part.number, &part) || !send_note(executor, issuer, part))
            return;
}

static void forget(struct executor *executor, struct task *task) {
    if (task->state != TASK_CLAIMED)
        executor->host.forget(executor->host.data, task->key);
    drop(executor, task);
}

static void on_note(struct executor *executor, struct ancestor *issuer,
                    const struct message *message) {
    struct note note;
    const struct key *pair = issuer->trusted ? parents_pair_key(executor->parents, issuer) : NULL;
    if (!pair || !note_open(message, pair, &executor->opened, &note)) {
        self_refuse(executor->self, "a %s that no trusted master made",
                    message_name(message->type));
        return;
    }
    struct task *task = find_live(executor, (struct job_key){issuer->id, note.jid});
    if (task)
        task->attempt = note.attempt;
    if (note.type == MESSAGE_GRANT)
        on_grant(executor, issuer, task, &note);
    else if (task && note.type == MESSAGE_PULL)
        on_pull(executor, issuer, task, &note);
    else if (task && task->state != TASK_RUNNING)
        forget(executor, task);
}

void executor_receive(struct executor *executor, struct ancestor *issuer,
                      const struct message *order) {
    if (order->type == MESSAGE_JOB)
        on_job(executor, issuer, order);
    else
        on_note(executor, issuer, order);
}

void executor_retry_now(struct executor *executor) {
    struct task *task;
    TAILQ_FOREACH (task, &executor->tasks, in_executor) {
        if (task->state == TASK_FINISHED || task->state == TASK_INTERRUPTED) {
            task->retry_ms = 0;
            set_due(executor, task, 0);
        }
    }
}

void executor_tick(struct executor *executor) {
    if (executor->self->now_ms < executor->wake_ms)
        return;
    executor->wake_ms = NEVER;
    for (struct task *task = TAILQ_FIRST(&executor->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, in_executor);
        if (has_lapsed(executor, task)) {
            drop(executor, task);
        } else if (executor->self->now_ms >= task->due_ms) {
            task->attempt++;
            report_unasked(executor, task);
        } else {
            executor->wake_ms = MIN(executor->wake_ms, task->due_ms);
        }
    }
}

void executor_adopt(struct executor *executor, struct job_key key, int64_t pid) {
    add(executor, key, TASK_RUNNING)->pid = pid;
}

static struct task *running_task(const struct executor *executor, struct job_key key) {
    struct task *task = find(executor, key);
    assert(task && task->state == TASK_RUNNING);
    return task;
}

void executor_output(struct executor *executor, struct job_key key, struct str lines) {
    struct note note = {.type = MESSAGE_OUTPUT,
                        .jid = key.jid,
                        .attempt = running_task(executor, key)->attempt,
                        .data = lines};
    struct ancestor *issuer = parents_find_trusted(executor->parents, key.issuer);
    if (issuer)
        send_note(executor, issuer, note);
}

void executor_finished(struct executor *executor, struct job_key key, int64_t retcode,
                       int64_t size) {
    struct task *task = running_task(executor, key);
    task->state = TASK_FINISHED;
    task->retcode = retcode;
    task->size = size;
    report_unasked(executor, task);
}

void executor_interrupted(struct executor *executor, struct job_key key) {
    struct task *task = running_task(executor, key);
    task->state = TASK_INTERRUPTED;
    report_unasked(executor, task);
}

void executor_unstarted(struct executor *executor, struct job_key key, const char *reason) {
    struct task *task = running_task(executor, key);
    struct ancestor *issuer = parents_find_trusted(executor->parents, key.issuer);
    /* If this is not sent, or is lost, the issuer's next repeat of the grant gets the same news. */
    if (issuer && task->nonce)
        send_unstarted(executor, issuer, (struct note){.jid = key.jid, .number = task->nonce},
                       reason);
    forget(executor, task);
}

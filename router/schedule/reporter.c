#include "router/schedule/reporter.h"

#include "router/timer.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SPREAD_MS = 2000, /* Over which a fleet greets a master that has come back. */
    FIRST_RETRY_MS = 2000,
    MAX_RETRY_MS = 60 * 1000,
};

/* One kind of note, toward one master. */
struct track {
    int64_t sent, held; /* Serials: the last that went, and the last that the master has. */
    int64_t due_ms;     /* Nothing goes before this. */
    int64_t retry_ms;   /* 0 unless an answer is awaited. */
};

struct recipient {
    int64_t id;
    struct track last_run, returns;
};

struct reporter {
    struct pump *pump;
    struct logbook *logbook;
    struct recipient *recipients;
    size_t count;
    struct event *timer;
    struct buf record;
    int64_t ended_us, serial, overdue_s;
};

static struct recipient *find(struct recipient *recipients, size_t count, int64_t id) {
    for (size_t i = 0; i < count; i++)
        if (recipients[i].id == id)
            return &recipients[i];
    return NULL;
}

static void send_note(struct core *core, int64_t id, struct track *track, struct note note) {
    struct ancestor *master = parents_find_trusted(&core->parents, id);
    const struct key *pair = master ? parents_pair_key(&core->parents, master) : NULL;
    CLEANUP(buf_free) struct buf encoded = {0};
    note.issuer = id;
    note.address = core->self.address;
    track->sent = note.jid;
    if (!pair)
        return;
    note_seal(&encoded, &note, pair, core->self.policy.trusted_count > 0);
    parents_send_note(&core->parents, id, note.type, buf_str(&encoded));
}

/* Whether to send now, in which case the repeat is arranged. */
static bool take_turn(struct self *self, struct track *track, int64_t *wake_ms) {
    bool due = self->now_ms >= track->due_ms;
    if (due) {
        track->retry_ms = MIN(MAX(2 * track->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS);
        track->due_ms = self->now_ms + track->retry_ms +
                        (int64_t)rng_below(&self->rng, (uint64_t)track->retry_ms / 2);
    }
    *wake_ms = MIN(*wake_ms, track->due_ms);
    return due;
}

static void send_last_run(struct reporter *reporter, struct core *core, struct recipient *to) {
    send_note(core, to->id, &to->last_run,
              (struct note){MESSAGE_LAST_RUN, .jid = reporter->serial,
                            .number = (core->self.wall_us - reporter->ended_us) / 1000000,
                            .size = reporter->overdue_s, .data = buf_str(&reporter->record)});
}

static void send_return(struct reporter *reporter, struct core *core, struct recipient *to,
                        int64_t serial) {
    struct error err;
    struct note note = {MESSAGE_RETURN, .jid = serial};
    CLEANUP(buf_free) struct buf data = {0};
    if (logbook_read(reporter->logbook, serial, &note.number, &data, &err) < 0) {
        log_error("reading the result of a scheduled job: %s", err.text);
        return;
    }
    note.data = buf_str(&data);
    send_note(core, to->id, &to->returns, note);
}

static void deliver(struct reporter *reporter) {
    struct core *core = pump_enter(reporter->pump);
    int64_t wake_ms = NEVER;
    for (struct recipient *to = reporter->recipients; to < reporter->recipients + reporter->count;
         to++) {
        if (reporter->serial > to->last_run.held && take_turn(&core->self, &to->last_run, &wake_ms))
            send_last_run(reporter, core, to);
        int64_t serial = logbook_next(reporter->logbook, to->returns.held);
        if (serial && take_turn(&core->self, &to->returns, &wake_ms))
            send_return(reporter, core, to, serial);
    }
    if (wake_ms == NEVER)
        event_del(reporter->timer);
    else
        timer_start(reporter->timer, wake_ms - core->self.now_ms + 1);
}

static void on_timer(TIMER_PARAMS) {
    deliver(data);
}

void reporter_wake(struct reporter *reporter) {
    timer_start(reporter->timer, 0);
}

static void resend_last_run(struct reporter *reporter) {
    for (size_t i = 0; i < reporter->count; i++)
        reporter->recipients[i].last_run = (struct track){0};
}

void reporter_set_last_run(struct reporter *reporter, int64_t ended_us, struct str record,
                           int64_t overdue_s) {
    overdue_s = MIN(overdue_s, RESULT_MAX_BYTES); /* A note's size holds eight years. */
    if (ended_us == reporter->ended_us && overdue_s == reporter->overdue_s)
        return;
    reporter->serial = MAX(reporter->serial + 1, ended_us);
    reporter->ended_us = ended_us;
    reporter->overdue_s = overdue_s;
    reporter->record.len = 0;
    buf_add(&reporter->record, record);
    resend_last_run(reporter);
    if (reporter->count)
        deliver(reporter);
}

/* A master that was away is asked afresh, in case it has lost its stores. */
bool reporter_review_masters(struct reporter *reporter) {
    struct core *core = reporter->pump->core;
    CLEANUP(freep) struct recipient *before = reporter->recipients;
    size_t count_before = reporter->count, cap = 0;
    reporter->recipients = NULL;
    reporter->count = 0;
    for (size_t i = 0; i < core->parents.count; i++) {
        const struct parent *parent = core->parents.all[i];
        for (size_t k = 0; k < parent->ancestor_count; k++) {
            int64_t id = parent->ancestors[k].id;
            if (!parent->ancestors[k].trusted || find(reporter->recipients, reporter->count, id))
                continue;
            const struct recipient *known = find(before, count_before, id);
            struct track track = {.due_ms = core->self.now_ms +
                                            (int64_t)rng_below(&core->self.rng, SPREAD_MS)};
            reporter->recipients =
                xgrow(reporter->recipients, reporter->count, &cap, sizeof *known);
            reporter->recipients[reporter->count++] =
                known ? *known : (struct recipient){id, track, track};
        }
    }
    if (reporter->serial || logbook_next(reporter->logbook, 0))
        reporter_wake(reporter);
    return reporter->count > 0;
}

/* A master that holds a serial from our future heard it before the clock was put back. */
void reporter_take(struct reporter *reporter, struct ancestor *issuer,
                   const struct message *answer) {
    struct core *core = reporter->pump->core;
    struct recipient *from = find(reporter->recipients, reporter->count, issuer->id);
    const struct key *pair = from ? parents_pair_key(&core->parents, issuer) : NULL;
    CLEANUP(buf_free) struct buf opened = {0};
    struct note note;
    if (!pair || !note_open(answer, pair, &opened, &note) || note.number < 0 ||
        note.number > INT64_MAX / 2) {
        self_refuse(&core->self, "a %s that is not from a trusted master",
                    message_name(answer->type));
        return;
    }
    struct track *track = note.type == MESSAGE_NOTED ? &from->last_run : &from->returns;
    if (note.jid != track->sent || !track->retry_ms)
        return;
    *track = (struct track){.held = note.number, .due_ms = core->self.now_ms + note.size};
    if (note.type == MESSAGE_RECEIPT) {
        logbook_pass(reporter->logbook, note.number);
    } else if (note.number > reporter->serial) {
        reporter->serial = note.number + 1;
    }
    reporter_wake(reporter);
}

struct reporter *reporter_new(struct pump *pump, struct logbook *logbook) {
    struct reporter *reporter = xmalloc(sizeof *reporter);
    *reporter =
        (struct reporter){pump, logbook, .timer = evtimer_new(pump->base, on_timer, reporter)};
    return reporter;
}

void reporter_free(struct reporter *reporter) {
    if (!reporter)
        return;
    event_free(reporter->timer);
    buf_free(&reporter->record);
    free(reporter->recipients);
    free(reporter);
}

#include "router/events/courier.h"

#include "base/clock.h"
#include "proto/note.h"
#include "router/timer.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    QUEUE_MAX_BYTES = 4 << 20,
    REPEAT_FIRST_MS = 500,
    REPEAT_MAX_MS = 8000,
};

/* One master, and what it is still to be told. */
struct recipient {
    int64_t id;
    bool in_reach, owed_mine;
    int64_t reached_ms; /* When it was last known to be within reach. */
    size_t dropped;     /* Events that it has lost while out of reach. */
    struct buf queue;   /* A serial number and a letter for each event. */
    struct buf batch;   /* Sent, and not yet confirmed. */
    int64_t nonce, turn, attempt, due_ms;
    int64_t batch_through, confirmed_through; /* Serial numbers. */
};

struct courier {
    struct pump *pump;
    struct recipient *recipients;
    size_t len, cap;
    struct buf greeting, mine;
    int64_t serial;
    struct event *timer;
    void (*progress)(void *data);
    void *data;
};

static bool has_unsent(const struct recipient *to) {
    return to->queue.len || to->owed_mine;
}

/* The largest mine and the largest event fit in one batch, so this always makes progress. */
static void fill_batch(const struct courier *courier, struct recipient *to) {
    if (to->owed_mine)
        letter_write(&to->batch, &(struct letter){.data = buf_str(&courier->mine)});
    to->owed_mine = false;
    struct unpacker in = {.rest = buf_str(&to->queue)};
    for (size_t count = 0; unpack_more(&in) && count + 1 < EVENT_BATCH_MAX_LETTERS; count++) {
        struct unpacker ahead = in;
        int64_t serial = unpack_int(&ahead);
        struct str letter = unpack_str(&ahead);
        if (count && to->batch.len + letter.len > CALL_MAX_BYTES)
            break;
        buf_add(&to->batch, letter);
        to->batch_through = serial;
        in = ahead;
    }
    if (unpack_more(&in)) {
        buf_consume(&to->queue, to->queue.len - in.rest.len);
    } else {
        to->batch_through = courier->serial;
        buf_free(&to->queue);
    }
    to->nonce = event_fresh_number();
    to->attempt = to->due_ms = 0;
}

static void send_batch(struct core *core, struct recipient *to) {
    struct ancestor *master = parents_find_trusted(&core->parents, to->id);
    const struct key *pair = master ? parents_pair_key(&core->parents, master) : NULL;
    to->due_ms = core->self.now_ms + MIN(REPEAT_FIRST_MS << MIN(to->attempt, 8), REPEAT_MAX_MS);
    if (!pair)
        return;
    struct note note = {MESSAGE_TELL, to->id,   core->self.address,         to->attempt++,
                        to->nonce,    to->turn, .data = buf_str(&to->batch)};
    CLEANUP(buf_free) struct buf sealed = {0};
    note_seal(&sealed, &note, pair, true);
    parents_send_note(&core->parents, to->id, note.type, buf_str(&sealed));
}

static void on_timer(TIMER_PARAMS) {
    struct courier *courier = data;
    struct core *core = pump_enter(courier->pump);
    int64_t next_ms = NEVER;
    for (struct recipient *to = courier->recipients; to < courier->recipients + courier->len;
         to++) {
        if (to->in_reach && !to->batch.len && has_unsent(to))
            fill_batch(courier, to);
        if (!to->in_reach || !to->batch.len)
            continue;
        if (to->due_ms <= core->self.now_ms)
            send_batch(core, to);
        next_ms = MIN(next_ms, to->due_ms);
    }
    if (next_ms != NEVER)
        timer_start(courier->timer, next_ms - core->self.now_ms);
}

static void note_progress(struct courier *courier) {
    timer_start(courier->timer, 0);
    if (courier->progress)
        courier->progress(courier->data);
}

static struct recipient *find(const struct courier *courier, int64_t id) {
    for (size_t i = 0; i < courier->len; i++)
        if (courier->recipients[i].id == id)
            return &courier->recipients[i];
    return NULL;
}

void courier_take_reply(struct courier *courier, struct ancestor *master,
                        const struct message *heard) {
    struct core *core = courier->pump->core;
    const struct key *pair = parents_pair_key(&core->parents, master);
    CLEANUP(buf_free) struct buf opened = {0};
    struct note note;
    if (!pair || !note_open(heard, pair, &opened, &note)) {
        self_refuse(&core->self, "a HEARD that is not from the master that it names");
        return;
    }
    struct recipient *to = find(courier, master->id);
    bool taken = note.size != 0;
    if (!to || !to->batch.len || note.jid != to->nonce || (!taken && note.number == to->turn))
        return;
    to->turn = note.number;
    to->attempt = to->due_ms = 0;
    if (taken) {
        to->confirmed_through = to->batch_through;
        buf_free(&to->batch);
    }
    note_progress(courier);
}

static void enqueue(struct recipient *to, int64_t serial, struct str letter) {
    pack_int(&to->queue, serial);
    pack_str(&to->queue, letter);
}

static void clear(struct recipient *to) {
    buf_free(&to->queue);
    buf_free(&to->batch);
}

/* With no room left, the master that has been away for longest is forgotten. */
static struct recipient *place_for_another(struct courier *courier) {
    struct recipient *oldest = NULL;
    for (size_t i = 0; courier->len >= ANCESTORS_MAX && i < courier->len; i++) {
        struct recipient *to = &courier->recipients[i];
        if (!to->in_reach && (!oldest || to->reached_ms < oldest->reached_ms))
            oldest = to;
    }
    if (oldest) {
        clear(oldest);
        return oldest;
    }
    courier->recipients =
        xgrow(courier->recipients, courier->len, &courier->cap, sizeof *courier->recipients);
    return &courier->recipients[courier->len++];
}

static void meet(struct courier *courier, int64_t id, int64_t now_ms) {
    struct recipient *to = find(courier, id);
    if (!to) {
        *(to = place_for_another(courier)) = (struct recipient){id, .reached_ms = now_ms};
        if (courier->greeting.len)
            enqueue(to, 0, buf_str(&courier->greeting));
    }
    if (to->in_reach)
        return;
    bool too_old = now_ms - to->reached_ms > EVENT_KEPT_MS && (to->queue.len || to->batch.len);
    if (too_old || to->dropped)
        log_warning("a master was out of reach for too long to be given all events of that time");
    if (too_old)
        clear(to);
    to->in_reach = true;
    to->owed_mine = courier->mine.len > 0;
    to->dropped = 0;
    to->attempt = to->due_ms = 0;
}

void courier_review(struct courier *courier) {
    const struct parents *parents = &courier->pump->core->parents;
    int64_t now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < courier->len; i++) {
        struct recipient *to = &courier->recipients[i];
        if (to->in_reach && !parents_find_trusted(parents, to->id)) {
            to->in_reach = false;
            to->reached_ms = now_ms;
        }
    }
    for (size_t i = 0; i < parents->count; i++)
        for (size_t j = 0; j < parents->all[i]->ancestor_count; j++)
            if (parents_find_trusted(parents, parents->all[i]->ancestors[j].id))
                meet(courier, parents->all[i]->ancestors[j].id, now_ms);
    note_progress(courier);
}

void courier_set_greeting(struct courier *courier, const struct letter *letter) {
    courier->greeting.len = 0;
    letter_write(&courier->greeting, letter);
}

bool courier_reaches_a_master(const struct courier *courier) {
    struct delivery delivery = courier_delivery(courier, 0);
    return delivery.confirmed + delivery.awaited > 0;
}

int64_t courier_post(struct courier *courier, const struct letter *letter, struct error *err) {
    for (size_t i = 0; i < courier->len; i++)
        if (courier->recipients[i].in_reach && courier->recipients[i].queue.len > QUEUE_MAX_BYTES)
            return error_set(err, "%d MiB of events are already waiting for a master",
                             QUEUE_MAX_BYTES >> 20);
    CLEANUP(buf_free) struct buf packed = {0};
    letter_write(&packed, letter);
    courier->serial++;
    for (size_t i = 0; i < courier->len; i++) {
        struct recipient *to = &courier->recipients[i];
        if (to->queue.len > QUEUE_MAX_BYTES)
            to->dropped++;
        else
            enqueue(to, courier->serial, buf_str(&packed));
    }
    timer_start(courier->timer, 0);
    return courier->serial;
}

int64_t courier_set_mine(struct courier *courier, struct str mine) {
    buf_free(&courier->mine);
    buf_add(&courier->mine, mine);
    for (size_t i = 0; i < courier->len; i++)
        courier->recipients[i].owed_mine = true;
    timer_start(courier->timer, 0);
    return ++courier->serial;
}

struct delivery courier_delivery(const struct courier *courier, int64_t serial) {
    struct delivery delivery = {0};
    for (size_t i = 0; i < courier->len; i++) {
        const struct recipient *to = &courier->recipients[i];
        bool done = to->confirmed_through >= serial || (!to->batch.len && !has_unsent(to));
        delivery.confirmed += to->in_reach && done;
        delivery.awaited += to->in_reach && !done;
    }
    return delivery;
}

struct courier *courier_new(struct pump *pump, void (*progress)(void *data), void *data) {
    struct courier *courier = xmalloc(sizeof *courier);
    *courier = (struct courier){pump, .timer = evtimer_new(pump->base, on_timer, courier),
                                .progress = progress, .data = data};
    return courier;
}

void courier_free(struct courier *courier) {
    for (size_t i = 0; i < courier->len; i++)
        clear(&courier->recipients[i]);
    free(courier->recipients);
    buf_free(&courier->greeting);
    buf_free(&courier->mine);
    event_free(courier->timer);
    free(courier);
}

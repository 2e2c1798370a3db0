#include "router/content/asker.h"

#include "base/clock.h"
#include "router/timer.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    REPEAT_FIRST_MS = 1000,
    REPEAT_MAX_MS = 4000,
    LIFE_MAX_MS = 30 * 60 * 1000,
};

struct ask {
    struct ask_id id;
    struct asker *asker;
    LIST_ENTRY(ask) in_asker;
    struct arena *arena;
    struct message message;
    struct event *timer;
    int64_t began_ms, heard_ms, repeat_ms;
    size_t unheard; /* Repeats that drew no word. */
    answer_handler *handler;
    void *data;
};

struct asker {
    const struct site *site;
    struct table by_id;
    LIST_HEAD(, ask) all;
};

static struct str id_of(const void *ask) {
    return ask_id_str(&((const struct ask *)ask)->id);
}

struct asker *asker_new(const struct site *site) {
    struct asker *asker = xmalloc(sizeof *asker);
    *asker = (struct asker){site, .by_id.key_of = id_of};
    return asker;
}

void asker_free(struct asker *asker) {
    table_free(&asker->by_id);
    free(asker);
}

void ask_cancel(struct ask *ask) {
    if (!ask)
        return;
    table_remove(&ask->asker->by_id, ask);
    LIST_REMOVE(ask, in_asker);
    event_free(ask->timer);
    arena_free(ask->arena);
}

static void finish(struct ask *ask, enum setback setback, struct str bytes) {
    answer_handler *handler = ask->handler;
    void *data = ask->data;
    ask_cancel(ask);
    handler(data, setback, bytes);
}

static bool fits(const struct ask *ask) {
    return ask->message.ask.trust.len <= TRUST_MAX_BYTES;
}

static void send_ask(struct ask *ask) {
    site_send_up(ask->asker->site, ask->message.ask.toward, ask->unheard / 2, &ask->message);
    timer_start(ask->timer, ask->repeat_ms);
    ask->repeat_ms = MIN(2 * ask->repeat_ms, REPEAT_MAX_MS);
}

static void on_timer(TIMER_PARAMS) {
    struct ask *ask = data;
    const struct site *site = ask->asker->site;
    int64_t now_ms = clock_monotonic_ms();
    if (!fits(ask)) {
        finish(ask, SETBACK_FAILED, STR("trusted_masters lists too many keys to send"));
    } else if (site_is_cut_off(site)) {
        CLEANUP(freep) char *reason = site_cut_off_text_new(site);
        finish(ask, SETBACK_CUT_OFF, str_of(reason));
    } else if (!site_has_parent_up(site)) {
        ask->heard_ms = now_ms;
        timer_start(ask->timer, site->lost_at_ms - now_ms);
    } else if (now_ms - ask->heard_ms > site_patience_ms(site) ||
               now_ms - ask->began_ms > LIFE_MAX_MS) {
        finish(ask, SETBACK_CUT_OFF, STR("no trusted master answered this request"));
    } else {
        ask->unheard++;
        send_ask(ask);
    }
}

static struct message compose(const struct site *site, struct arena *arena, struct str trust,
                              int64_t toward, const struct value *question) {
    const struct core *core = site->pump->core;
    const struct conf_list *own = &site->conf->trusted_masters;
    CLEANUP(buf_free) struct buf own_trust = {0}, packed = {0};
    trust_pack(&own_trust, own->items, own->len);
    pack_value(&packed, question);
    char *nonce = arena_alloc(arena, CHALLENGE_BYTES);
    randombytes_buf(nonce, CHALLENGE_BYTES);
    return (struct message){.type = MESSAGE_ASK,
                            .ask = {core->self.address, key_str(&site->pump->identity->public_key),
                                    core->parents.card_serial, toward,
                                    str_bytes(nonce, CHALLENGE_BYTES),
                                    arena_str(arena, trust.len ? trust : buf_str(&own_trust)),
                                    arena_str(arena, buf_str(&packed))}};
}

struct ask *asker_ask(struct asker *asker, struct str trust, int64_t toward,
                      const struct value *question, answer_handler *handler, void *data) {
    struct arena *arena = arena_new();
    struct ask *ask = arena_alloc(arena, sizeof *ask);
    *ask = (struct ask){.asker = asker,
                        .arena = arena,
                        .message = compose(asker->site, arena, trust, toward, question),
                        .timer = evtimer_new(asker->site->pump->base, on_timer, ask),
                        .repeat_ms = REPEAT_FIRST_MS,
                        .handler = handler,
                        .data = data};
    ask->began_ms = ask->heard_ms = clock_monotonic_ms();
    CLEANUP(buf_free) struct buf encoded = {0};
    message_encode(&encoded, &ask->message);
    ask->id = ask_id_of(buf_str(&encoded));
    table_add(&asker->by_id, ask);
    LIST_INSERT_HEAD(&asker->all, ask, in_asker);
    if (fits(ask) && site_has_parent_up(asker->site))
        send_ask(ask);
    else
        timer_start(ask->timer, 0);
    return ask;
}

static bool may_answer(struct ask *ask, const struct ancestor *issuer) {
    struct trust trust = trust_unpack(ask->arena, ask->message.ask.trust);
    struct str lineage = buf_str(&issuer->lineage);
    return trust_admits(&trust, lineage) &&
           (!trust.count || pins_check_trusted(ask->asker->site->pump->pins, lineage,
                                               trust.fingerprints, trust.count));
}

void asker_take_supply(struct asker *asker, struct ancestor *issuer, const struct message *supply) {
    struct core *core = asker->site->pump->core;
    const struct key *pair = parents_pair_key(&core->parents, issuer);
    CLEANUP(buf_free) struct buf opened = {0};
    struct note note;
    if (!pair || !note_open(supply, pair, &opened, &note) ||
        note.data.len < sizeof(struct ask_id)) {
        self_refuse(&core->self, "a SUPPLY that is not from the master that it names");
        return;
    }
    /* An answer to no open question is a repeat or a replay, and the two look alike. */
    struct ask *ask = table_find(&asker->by_id, str_slice(note.data, 0, sizeof(struct ask_id)));
    if (ask && !may_answer(ask, issuer))
        self_refuse(&core->self, "files or pillar from a master that is not trusted");
    else if (ask)
        finish(ask,
               note.number == SETBACK_NONE || note.number == SETBACK_CUT_OFF
                   ? (enum setback)note.number
                   : SETBACK_FAILED,
               str_slice(note.data, sizeof(struct ask_id), note.data.len));
}

void asker_take_notice(struct asker *asker, const struct message *notice) {
    struct ask *ask = table_find(&asker->by_id, notice->notice.ask_id);
    if (ask && notice->notice.setback == SETBACK_WAIT) {
        ask->heard_ms = clock_monotonic_ms();
        ask->unheard -= ask->unheard % 2;
    } else if (ask) {
        finish(ask, (enum setback)notice->notice.setback, notice->notice.reason);
    }
}

void asker_retry_now(struct asker *asker) {
    struct ask *ask;
    LIST_FOREACH (ask, &asker->all, in_asker) {
        ask->repeat_ms = REPEAT_FIRST_MS;
        timer_start(ask->timer, 0);
    }
}

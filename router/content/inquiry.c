/* Relays are asked nearest first, whatever their cards say, so that a new top file counts at once.
 * A card decides only for a relay that is down. An agent with several paths is followed along each,
 * and the verdicts must agree, so a relay gains nothing by claiming a path that it does not have.
 */
#include "router/content/inquiry.h"

#include "base/clock.h"
#include "base/merge.h"
#include "proto/note.h"
#include "router/content/cards.h"
#include "router/content/hearing.h"
#include "router/timer.h"

#include <stdlib.h>

enum {
    TARGET_MAX_BYTES = 192 << 10, /* With the names of one batch, it fits a question. */
    REPEAT_MS = 1000,
    SILENCE_MS = 10 * 1000,
    SUBJECT_MS = 1000, /* What a relay gets for each agent, on top of twice `pillar_timeout`. */
};

struct subject {
    struct value *name;
    struct str path, trust;
    size_t hops; /* The relays on its path that have yet to be ruled out. */
};

/* Agents that one master is asked about. */
struct batch {
    struct inquiry *inquiry;
    LIST_ENTRY(batch) in_inquiry;
    struct subject **subjects;
    size_t len, cap;
    struct str relay, trust; /* With no relay, it is for this master or one above. */
    struct hearing *hearing;
    struct ask *ask;
    int64_t nonce, heard_ms, due_ms, attempt;
    struct str query; /* Sealed. */
    struct event *timer;
};

struct inquiry {
    struct inquiries *inquiries;
    struct arena *arena;
    struct value *question, *verdicts;
    /* Batches that can still grow. They are apart since an agent may give any bytes as its list. */
    struct value *unsent_by_relay, *unsent_by_trust;
    struct value *lineages; /* Of relays, by address. */
    LIST_HEAD(, batch) batches;
    struct event *advance;
    bool finished;
    void (*done)(void *data);
    void *data;
};

struct inquiries {
    const struct site *site;
    struct asker *asker;
    struct pillar_pool *pool;
    struct table by_nonce;
};

static struct str nonce_of(const void *batch) {
    return str_bytes(&((const struct batch *)batch)->nonce, sizeof(int64_t));
}

static struct node *find_node(const struct inquiry *inquiry, struct str address) {
    return roster_find(&inquiry->inquiries->site->pump->core->subtree->roster, address);
}

static void close_batch(struct batch *batch) {
    hearing_cancel(batch->hearing);
    ask_cancel(batch->ask);
    if (batch->timer) {
        event_free(batch->timer);
        table_remove(&batch->inquiry->inquiries->by_nonce, batch);
    }
    LIST_REMOVE(batch, in_inquiry);
    event_active(batch->inquiry->advance, EV_TIMEOUT, 0);
}

static void settle(struct inquiry *inquiry, const struct subject *subject, bool known,
                   struct str bytes) {
    const struct value *earlier = value_find(inquiry->verdicts, subject->name);
    struct value *entry = value_map(inquiry->arena);
    value_set_str(entry, known ? "verdicts" : "problem", bytes);
    if (value_get(earlier, "problem"))
        return;
    if (known && earlier && !value_equal(earlier, entry)) {
        entry = value_map(inquiry->arena);
        value_set_text(entry, "problem", "the masters on its different paths disagree");
    }
    value_put(inquiry->verdicts, subject->name, entry);
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct batch *batch = data;
    batch->hearing = NULL;
    batch->ask = NULL;
    struct unpacker in = {.rest = bytes};
    for (size_t i = 0; i < batch->len; i++) {
        bool known = !setback && unpack_int(&in) == SETBACK_NONE;
        struct str outcome = setback ? bytes : unpack_str(&in);
        settle(batch->inquiry, batch->subjects[i], known && !in.failed,
               in.failed ? STR("a master's answer is malformed") : outcome);
    }
    close_batch(batch);
}

static void enlist(struct inquiry *inquiry, struct subject *subject, struct str relay) {
    struct arena *arena = inquiry->arena;
    struct value *unsent = relay.len ? inquiry->unsent_by_relay : inquiry->unsent_by_trust;
    struct str key = relay.len ? relay : subject->trust;
    const struct value *found = value_find_str(unsent, key);
    struct batch *batch = found ? found->object.data : NULL;
    if (!batch || batch->len == HEARING_MAX_AGENTS) {
        batch = arena_alloc(arena, sizeof *batch);
        *batch = (struct batch){inquiry, .relay = relay, .trust = subject->trust};
        LIST_INSERT_HEAD(&inquiry->batches, batch, in_inquiry);
        value_put(unsent, value_str(arena, key), value_object(arena, NULL, batch));
    }
    batch->subjects =
        arena_grow(arena, batch->subjects, batch->len, &batch->cap, sizeof(struct subject *));
    batch->subjects[batch->len++] = subject;
}

static bool trusts(struct inquiry *inquiry, const struct subject *subject,
                   const struct node *relay) {
    if (!subject->trust.len)
        return true;
    if (!value_get(inquiry->lineages, relay->address))
        value_set_str(inquiry->lineages, relay->address, card_lineage(relay));
    struct trust trust = trust_unpack(inquiry->arena, subject->trust);
    return trust_admits(&trust, value_get(inquiry->lineages, relay->address)->str);
}

/* Puts the subject in a batch for the next master that may hold its pillar. */
static void refer(struct inquiry *inquiry, struct subject *subject) {
    while (subject->hops) {
        struct str address = path_hop(subject->path, --subject->hops);
        const struct node *relay = find_node(inquiry, address);
        if (!relay || !trusts(inquiry, subject, relay))
            continue;
        if (node_is_up(relay)) {
            enlist(inquiry, subject, address);
            return;
        }
        if (value_truthy(value_get(card_serves(inquiry->arena, relay), "pillar"))) {
            settle(inquiry, subject, false,
                   str_of(arena_printf(inquiry->arena, "%s %.*s, which compiles it, is down",
                                       ADDRESS_ARG(address))));
            return;
        }
    }
    enlist(inquiry, subject, STR(""));
}

/* With `again`, the same relay is considered once more, since it has gone down. */
static void refer_onward(struct batch *batch, bool again) {
    for (size_t i = 0; i < batch->len; i++) {
        batch->subjects[i]->hops += again;
        refer(batch->inquiry, batch->subjects[i]);
    }
    close_batch(batch);
}

static void on_repeat(TIMER_PARAMS) {
    struct batch *batch = data;
    const struct node *relay = find_node(batch->inquiry, batch->relay);
    if (!relay || !node_is_up(relay)) {
        refer_onward(batch, true);
    } else if (!batch->query.len || clock_monotonic_ms() - batch->heard_ms > SILENCE_MS) {
        on_answer(batch, SETBACK_CUT_OFF,
                  str_of(arena_printf(batch->inquiry->arena, "%s %.*s does not answer",
                                      ADDRESS_ARG(batch->relay))));
    } else if (clock_monotonic_ms() > batch->due_ms) {
        on_answer(batch, SETBACK_FAILED,
                  str_of(arena_printf(batch->inquiry->arena,
                                      "%s %.*s takes longer than pillar_timeout allows",
                                      ADDRESS_ARG(batch->relay))));
    } else {
        children_send_note(&pump_enter(batch->inquiry->inquiries->site->pump)->subtree->children,
                           relay, MESSAGE_QUERY, batch->attempt++, batch->query);
        timer_start(batch->timer, REPEAT_MS);
    }
}

static void query_relay(struct batch *batch, const struct value *question) {
    struct inquiries *inquiries = batch->inquiry->inquiries;
    struct core *core = inquiries->site->pump->core;
    struct node *relay = find_node(batch->inquiry, batch->relay);
    const struct key *pair = relay ? roster_pair_key(&core->subtree->roster, relay) : NULL;
    CLEANUP(buf_free) struct buf packed = {0}, sealed = {0};
    randombytes_buf(&batch->nonce, sizeof batch->nonce);
    pack_value(&packed, question);
    if (pair)
        note_seal(&sealed,
                  &(struct note){MESSAGE_QUERY, core->self.id, batch->relay, .jid = batch->nonce,
                                 .data = buf_str(&packed)},
                  pair, true);
    batch->query = arena_str(batch->inquiry->arena, buf_str(&sealed));
    batch->heard_ms = clock_monotonic_ms();
    batch->due_ms = batch->heard_ms + 2 * inquiries->site->conf->pillar_timeout_ms +
                    (int64_t)batch->len * SUBJECT_MS;
    batch->timer = evtimer_new(inquiries->site->pump->base, on_repeat, batch);
    table_add(&inquiries->by_nonce, batch);
    event_active(batch->timer, EV_TIMEOUT, 0);
}

void inquiries_take_ruling(struct inquiries *inquiries, struct node *relay,
                           const struct message *ruling) {
    struct core *core = inquiries->site->pump->core;
    const struct key *pair = roster_pair_key(&core->subtree->roster, relay);
    CLEANUP(buf_free) struct buf opened = {0};
    struct note note;
    if (!pair || !note_open(ruling, pair, &opened, &note)) {
        self_refuse(&core->self, "a RULING that is not from %s", relay->address);
        return;
    }
    struct batch *batch = table_find(&inquiries->by_nonce, str_bytes(&note.jid, sizeof note.jid));
    if (!batch || !str_equal(batch->relay, node_address(relay)))
        return;
    if (note.number == SETBACK_WAIT)
        batch->heard_ms = clock_monotonic_ms();
    else if (note.number == SETBACK_GONE)
        refer_onward(batch, false);
    else
        on_answer(batch, note.number ? SETBACK_FAILED : SETBACK_NONE, note.data);
}

static void send_batch(struct batch *batch) {
    struct inquiries *inquiries = batch->inquiry->inquiries;
    const struct site *site = inquiries->site;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *question = value_map(arena), *names = value_list(arena);
    merge_shallow(question, batch->inquiry->question);
    for (size_t i = 0; i < batch->len; i++)
        value_append(names, batch->subjects[i]->name);
    value_set(question, "names", names);
    struct trust trust = trust_unpack(arena, batch->trust);
    if (batch->relay.len)
        query_relay(batch, question);
    else if (site_is_top_for(site, &trust) || !trust_admits(&trust, site_lineage(site)) ||
             pillar_is_here(site->conf, NULL))
        batch->hearing =
            hearing_start(site, inquiries->pool, (struct petitioner){.lineage = site_lineage(site)},
                          question, on_answer, batch);
    else
        batch->ask = asker_ask(inquiries->asker, batch->trust, 0, question, on_answer, batch);
}

static void on_advance(TIMER_PARAMS) {
    struct inquiry *inquiry = data;
    struct batch *batch;
    inquiry->unsent_by_relay = value_map(inquiry->arena);
    inquiry->unsent_by_trust = value_map(inquiry->arena);
    LIST_FOREACH (batch, &inquiry->batches, in_inquiry)
        if (!batch->timer && !batch->hearing && !batch->ask)
            send_batch(batch);
    inquiry->finished = LIST_EMPTY(&inquiry->batches);
    if (inquiry->finished)
        inquiry->done(inquiry->data);
}

static void release(void *data) {
    struct inquiry *inquiry = data;
    while (!LIST_EMPTY(&inquiry->batches))
        close_batch(LIST_FIRST(&inquiry->batches));
    event_free(inquiry->advance);
}

static struct value *question_of(struct arena *arena, const struct match_query *query,
                                 struct error *err) {
    struct value *question = value_map(arena);
    value_set_text(question, "want", "verdicts");
    value_set_text(question, "type", query->type);
    value_set(question, "expression", value_copy(arena, query->expression));
    if (query->delimiter)
        value_set_text(question, "delimiter", query->delimiter);
    if (query->nodegroups && !str_starts_with(str_of(query->type), STR("pillar")))
        value_set(question, "nodegroups", value_copy(arena, query->nodegroups));
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, question);
    if (packed.len <= TARGET_MAX_BYTES)
        return question;
    error_set(err, "a target that uses pillar can be at most %d KiB, with the node groups",
              TARGET_MAX_BYTES >> 10);
    return NULL;
}

/* By each path that is up, or else by the best. */
static void add_agent(struct inquiry *inquiry, const struct node *agent) {
    struct arena *arena = inquiry->arena;
    const struct route *route = agent->routes;
    do {
        struct subject *subject = arena_alloc(arena, sizeof *subject);
        struct str path = arena_str(arena, atom_str(route->path));
        *subject = (struct subject){value_str(arena, node_address(agent)), path,
                                    arena_str(arena, card_trust(agent)), path_hops(path)};
        refer(inquiry, subject);
        route = route->next;
    } while (route && route->status.state == ROUTE_UP);
}

struct inquiry *inquiry_start(struct inquiries *inquiries, struct arena *arena,
                              const struct match_query *query, const struct selection *selection,
                              void (*done)(void *data), void *data, struct error *err) {
    struct value *question = question_of(arena, query, err);
    if (!question)
        return NULL;
    struct inquiry *inquiry = arena_alloc(arena, sizeof *inquiry);
    *inquiry = (struct inquiry){
        inquiries,        arena,
        question,         value_map(arena),
        value_map(arena), value_map(arena),
        value_map(arena), .advance = evtimer_new(inquiries->site->pump->base, on_advance, inquiry),
        .done = done,     .data = data};
    arena_defer(arena, release, inquiry);
    for (size_t i = 0; i < selection->undecided_len; i++)
        add_agent(inquiry, selection->undecided[i]);
    event_active(inquiry->advance, EV_TIMEOUT, 0);
    return inquiry;
}

const struct value *inquiry_verdicts(const struct inquiry *inquiry) {
    return inquiry->finished ? inquiry->verdicts : NULL;
}

struct inquiries *inquiries_new(const struct site *site, struct asker *asker,
                                struct pillar_pool *pool) {
    struct inquiries *inquiries = xmalloc(sizeof *inquiries);
    *inquiries = (struct inquiries){site, asker, pool, .by_nonce.key_of = nonce_of};
    return inquiries;
}

void inquiries_free(struct inquiries *inquiries) {
    table_free(&inquiries->by_nonce);
    free(inquiries);
}

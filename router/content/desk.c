#include "router/content/desk.h"

#include "proto/event.h"
#include "proto/note.h"
#include "render/puppet/environment.h"
#include "router/content/cards.h"
#include "router/content/hearing.h"
#include "router/events/mine_store.h"

#include <stdlib.h>

#define EMPTY_PILLAR STR("\x81\xa6pillar\x80") /* {pillar: {}}, packed. */

/* Past these, a question is told to wait, and comes again. */
enum {
    AGENT_MAX_MATTERS = 8,
    MASTER_MAX_MATTERS = 1024,
    MAX_HELD_BYTES = 64 << 20,
    PLAIN_QUESTION_MAX_BYTES = 4096, /* Of one that is not about a target. */
};

enum {
    ASK_COST = 50 /* In messages, toward the rate at which an agent counts as flooding. */
};

/* A question that is being answered. */
struct matter {
    struct ask_id id;
    struct desk *desk;
    LIST_ENTRY(matter) in_desk;
    struct atom *owner;
    struct node *asker;    /* Or NULL, if it is an ancestor's: */
    int64_t issuer, nonce; /* then these name it. */
    struct key pair;
    struct pillar_task *task;
    struct hearing *hearing;
    size_t held_bytes;
    char question[]; /* For a task to borrow. */
};

struct desk {
    const struct site *site;
    struct catalog *catalog;
    struct pillar_pool *pool;
    struct table by_id;
    LIST_HEAD(, matter) matters;
    struct atoms owners; /* The references count each one's matters. */
    size_t held_bytes;
    int64_t replies; /* Varies their paths. */
    bool had_pillar;
    void (*pillar_moved)(void *data);
    void *data;
};

static struct str id_of(const void *matter) {
    return ask_id_str(&((const struct matter *)matter)->id);
}

static bool has_pillar(struct desk *desk, const char *pillarenv) {
    bool is_here = pillar_is_here(desk->site->conf, pillarenv);
    if (is_here != desk->had_pillar)
        desk->pillar_moved(desk->data);
    return desk->had_pillar = is_here;
}

static void drop(struct matter *matter) {
    struct desk *desk = matter->desk;
    table_remove(&desk->by_id, matter);
    LIST_REMOVE(matter, in_desk);
    desk->held_bytes -= matter->held_bytes;
    atom_release(&desk->owners, matter->owner);
    if (matter->asker)
        node_release(matter->asker);
    sodium_memzero(&matter->pair, sizeof matter->pair);
    free(matter);
}

/* NULL if it is open already, or must wait. */
static struct matter *open_matter(struct desk *desk, struct ask_id id, struct str owner,
                                  struct str question, size_t bytes) {
    struct atom *atom = atom_intern(&desk->owners, owner);
    if (table_find(&desk->by_id, ask_id_str(&id)) || desk->held_bytes > MAX_HELD_BYTES ||
        atom->refs > (address_is_relay(owner) ? MASTER_MAX_MATTERS : AGENT_MAX_MATTERS)) {
        atom_release(&desk->owners, atom);
        return NULL;
    }
    struct matter *matter = xmalloc(sizeof *matter + question.len);
    *matter = (struct matter){id, desk, .owner = atom, .held_bytes = sizeof *matter + bytes};
    memcpy(matter->question, question.data, question.len);
    desk->held_bytes += matter->held_bytes;
    table_add(&desk->by_id, matter);
    LIST_INSERT_HEAD(&desk->matters, matter, in_desk);
    return matter;
}

static void send_supply(struct desk *desk, struct node *asker, struct ask_id id,
                        enum setback setback, struct str bytes) {
    struct core *core = pump_enter(desk->site->pump);
    const struct key *pair =
        node_is_up(asker) ? roster_pair_key(&core->subtree->roster, asker) : NULL;
    if (!pair)
        return;
    CLEANUP(buf_free) struct buf data = {0}, sealed = {0};
    if (bytes.len > CALL_MAX_BYTES) {
        setback = SETBACK_FAILED;
        bytes = STR("the answer is too large to send");
    }
    buf_add(&data, ask_id_str(&id));
    buf_add(&data, bytes);
    struct note note = {MESSAGE_SUPPLY,  core->self.id,     node_address(asker),
                        desk->replies++, .number = setback, .data = buf_str(&data)};
    note_seal(&sealed, &note, pair, true);
    children_send_note(&core->subtree->children, asker, note.type, note.attempt, buf_str(&sealed));
}

static void send_ruling(const struct desk *desk, int64_t issuer, const struct key *pair,
                        int64_t nonce, enum setback setback, struct str bytes) {
    struct core *core = pump_enter(desk->site->pump);
    struct note note = {MESSAGE_RULING,    issuer,       core->self.address, .jid = nonce,
                        .number = setback, .data = bytes};
    CLEANUP(buf_free) struct buf sealed = {0};
    note_seal(&sealed, &note, pair, true);
    parents_send_note(&core->parents, issuer, note.type, buf_str(&sealed));
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct matter *matter = data;
    if (matter->asker)
        send_supply(matter->desk, matter->asker, matter->id, setback, bytes);
    else
        send_ruling(matter->desk, matter->issuer, &matter->pair, matter->nonce, setback, bytes);
    drop(matter);
}

/* One ASK, while it is being looked at. */
struct visit {
    struct desk *desk;
    struct session *session;
    const struct message *ask;
    struct ask_id id;
    struct node *asker;
    const struct value *question;
    bool is_top;
};

static void send_notice(const struct visit *visit, enum setback setback, const char *reason) {
    children_send(&visit->desk->site->pump->core->subtree->children, visit->session,
                  &(struct message){.type = MESSAGE_NOTICE,
                                    .notice = {visit->ask->ask.address, ask_id_str(&visit->id),
                                               setback, site_short_reason(str_of(reason))}});
}

static void pass_up(const struct visit *visit) {
    const struct site *site = visit->desk->site;
    if (site->conf->parent_count == 0) {
        send_notice(visit, SETBACK_CUT_OFF, "no master in trusted_masters has it, up to the top");
    } else if (site_is_cut_off(site)) {
        CLEANUP(freep) char *reason = site_cut_off_text_new(site);
        send_notice(visit, SETBACK_CUT_OFF, reason);
    } else if (!site_has_parent_up(site)) {
        send_notice(visit, SETBACK_WAIT, "");
    } else {
        site_send_up(site, visit->ask->ask.toward, (size_t)visit->desk->replies++, visit->ask);
    }
}

static struct matter *take_on(const struct visit *visit, struct str question) {
    struct matter *matter = open_matter(visit->desk, visit->id, node_address(visit->asker),
                                        question, visit->ask->raw.len);
    if (matter)
        matter->asker = node_hold(visit->asker);
    else
        send_notice(visit, SETBACK_WAIT, "");
    return matter;
}

static void see_to_files(const struct visit *visit) {
    struct matter *matter = take_on(visit, STR(""));
    if (matter)
        catalog_ask(visit->desk->catalog, str_of(value_get_text(visit->question, "env", "")),
                    visit->ask->ask.trust, visit->ask->ask.toward, on_answer, matter);
}

static void see_to_pillar(const struct visit *visit) {
    struct desk *desk = visit->desk;
    struct str question = visit->ask->ask.question;
    bool is_here = has_pillar(desk, value_get_text(visit->question, "pillarenv", NULL));
    struct matter *matter;
    if (!is_here && !visit->is_top)
        pass_up(visit);
    else if (!is_here)
        send_supply(desk, visit->asker, visit->id, SETBACK_NONE, EMPTY_PILLAR);
    else if (visit->asker->serial < visit->ask->ask.serial) /* Its grains are on their way. */
        send_notice(visit, SETBACK_WAIT, "");
    else if ((matter = take_on(visit, question)))
        matter->task =
            pillar_pool_submit(desk->pool, PILLAR_FOR_AGENT, visit->asker,
                               str_bytes(matter->question, question.len), on_answer, matter);
}

/* The top takes it in any case, and then says that nobody has the environment. */
static void see_to_catalog(const struct visit *visit, struct arena *arena) {
    struct str question = visit->ask->ask.question;
    struct matter *matter;
    if (!visit->is_top &&
        !puppet_environment_folder(arena, visit->desk->site->conf->settings,
                                   value_get_text(visit->question, "environment", "")))
        pass_up(visit);
    else if ((matter = take_on(visit, question)))
        matter->task =
            pillar_pool_submit(visit->desk->pool, PILLAR_FOR_AGENT, visit->asker,
                               str_bytes(matter->question, question.len), on_answer, matter);
}

static void see_to_verdicts(const struct visit *visit) {
    struct desk *desk = visit->desk;
    struct petitioner petitioner = {card_lineage(visit->asker), node_address(visit->asker)};
    struct matter *matter;
    if (!visit->is_top && !has_pillar(desk, NULL))
        pass_up(visit);
    else if ((matter = take_on(visit, STR(""))))
        matter->hearing =
            hearing_start(desk->site, desk->pool, petitioner, visit->question, on_answer, matter);
}

static void see_to_mine(const struct visit *visit) {
    const struct site *site = visit->desk->site;
    const struct node *agent = address_is_relay(visit->ask->ask.address) ? NULL : visit->asker;
    CLEANUP(buf_free) struct buf page = {0};
    struct error err;
    if (!visit->is_top)
        pass_up(visit);
    else if (mine_store_is_busy(site->mine) || visit->asker->serial < visit->ask->ask.serial)
        send_notice(visit, SETBACK_WAIT, "");
    else if (mine_store_answer(site->mine, agent, visit->question, site->conf->nodegroups, &page,
                               &err) < 0)
        send_supply(visit->desk, visit->asker, visit->id, SETBACK_FAILED, str_of(err.text));
    else
        send_supply(visit->desk, visit->asker, visit->id, SETBACK_NONE, buf_str(&page));
}

static void see_to(struct visit *visit, struct arena *arena) {
    const struct message *ask = visit->ask;
    bool from_relay = address_is_relay(ask->ask.address);
    struct error ignored;
    if (from_relay || ask->ask.question.len <= MINE_QUESTION_MAX_BYTES)
        visit->question = unpack_value(arena, ask->ask.question, &ignored);
    const struct value *want = value_get(visit->question, "want");
    if (!from_relay && ask->ask.question.len > PLAIN_QUESTION_MAX_BYTES &&
        !value_is_text(want, "mine") && !value_is_text(want, "catalog"))
        want = NULL;
    if (value_is_text(want, "mine") && visit->desk->site->mine)
        see_to_mine(visit);
    else if (value_is_text(want, "files") &&
             strlen(value_get_text(visit->question, "env", "")) <= NAME_MAX_BYTES)
        see_to_files(visit);
    else if (value_is_text(want, "pillar") && !from_relay)
        see_to_pillar(visit);
    else if (value_is_text(want, "catalog") && !from_relay)
        see_to_catalog(visit, arena);
    else if (value_is_text(want, "verdicts") && from_relay)
        see_to_verdicts(visit);
    else
        send_notice(visit, SETBACK_FAILED, "a master does not understand the request");
}

void desk_take_ask(struct desk *desk, struct session *session, const struct message *ask) {
    const struct site *site = desk->site;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct trust trust = trust_unpack(arena, ask->ask.trust);
    session->rate_count += ASK_COST;
    struct visit visit = {desk,
                          session,
                          ask,
                          ask_id_of(ask->raw),
                          roster_find(&site->pump->core->subtree->roster, ask->ask.address),
                          .is_top = site_is_top_for(site, &trust)};
    if (!visit.asker || !node_is_behind(visit.asker, &session->child->branch) ||
        !str_equal(key_str(&visit.asker->key), ask->ask.key))
        send_notice(&visit, SETBACK_FAILED,
                    arena_printf(arena,
                                 "master %s does not know this name by this key: it is in "
                                 "conflict, or outside its relay's scope",
                                 site->conf->id));
    else if (trust_admits(&trust, site_lineage(site)))
        see_to(&visit, arena);
    else
        pass_up(&visit);
}

void desk_take_query(struct desk *desk, struct ancestor *issuer, const struct message *query) {
    struct core *core = desk->site->pump->core;
    const struct key *pair = parents_pair_key(&core->parents, issuer);
    CLEANUP(buf_free) struct buf opened = {0};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error ignored;
    struct note note;
    struct matter *matter;
    if (!pair || !note_open(query, pair, &opened, &note)) {
        self_refuse(&core->self, "a QUERY that is not from the master that it names");
    } else if (!has_pillar(desk, NULL)) {
        send_ruling(desk, issuer->id, pair, note.jid, SETBACK_GONE, STR(""));
    } else if (!(matter = open_matter(desk, ask_id_of(query->note.body), STR("/"), STR(""),
                                      note.data.len))) {
        send_ruling(desk, issuer->id, pair, note.jid, SETBACK_WAIT, STR(""));
    } else {
        matter->issuer = issuer->id;
        matter->nonce = note.jid;
        matter->pair = *pair;
        matter->hearing = hearing_start(
            desk->site, desk->pool, (struct petitioner){.lineage = buf_str(&issuer->lineage)},
            unpack_value(arena, note.data, &ignored), on_answer, matter);
    }
}

struct desk *desk_new(const struct site *site, struct catalog *catalog, struct pillar_pool *pool,
                      void (*pillar_moved)(void *data), void *data) {
    struct desk *desk = xmalloc(sizeof *desk);
    *desk = (struct desk){
        site, catalog, pool, .by_id.key_of = id_of, .pillar_moved = pillar_moved, .data = data};
    atoms_init(&desk->owners);
    return desk;
}

void desk_free(struct desk *desk) {
    for (struct matter *matter = LIST_FIRST(&desk->matters), *next; matter; matter = next) {
        next = LIST_NEXT(matter, in_desk);
        pillar_task_cancel(matter->task);
        hearing_cancel(matter->hearing);
        drop(matter);
    }
    table_free(&desk->by_id);
    atoms_free(&desk->owners);
    free(desk);
}

#include "router/content/hearing.h"

#include "base/merge.h"
#include "router/content/cards.h"
#include "router/timer.h"

#include <sys/param.h>

struct matter {
    struct hearing *hearing;
    struct pillar_task *task;
    enum setback setback;
    struct str outcome;
};

struct hearing {
    struct arena *arena;
    struct matter *matters;
    size_t len, open;
    struct event *closed;
    answer_handler *handler;
    void *data;
};

void hearing_cancel(struct hearing *hearing) {
    if (!hearing)
        return;
    for (size_t i = 0; i < hearing->len; i++)
        pillar_task_cancel(hearing->matters[i].task);
    event_free(hearing->closed);
    arena_free(hearing->arena);
}

static void on_closed(TIMER_PARAMS) {
    struct hearing ended = *(struct hearing *)data;
    CLEANUP(buf_free) struct buf answer = {0};
    for (size_t i = 0; i < ended.len; i++) {
        pack_int(&answer, ended.matters[i].setback);
        pack_str(&answer, ended.matters[i].outcome);
    }
    hearing_cancel(data);
    ended.handler(ended.data, SETBACK_NONE, buf_str(&answer));
}

static void count_down(struct hearing *hearing) {
    if (--hearing->open == 0)
        event_active(hearing->closed, EV_TIMEOUT, 0);
}

static void on_judged(void *data, enum setback setback, struct str bytes) {
    struct matter *matter = data;
    matter->task = NULL;
    matter->setback = setback;
    matter->outcome = arena_str(matter->hearing->arena, setback ? site_short_reason(bytes) : bytes);
    count_down(matter->hearing);
}

static bool passes(const struct route *route, struct str relay) {
    for (size_t hop = 0; hop < path_hops(atom_str(route->path)); hop++)
        if (str_equal(path_hop(atom_str(route->path), hop), relay))
            return true;
    return false;
}

/* Any relay can claim a path to an agent, but none can take away the real one. */
static bool is_only_below(const struct node *agent, struct str relay) {
    for (const struct route *route = agent->routes; route; route = route->next)
        if (!passes(route, relay))
            return false;
    return true;
}

/* NULL if there is none. */
static const char *objection(struct arena *arena, const struct node *agent,
                             struct petitioner petitioner) {
    if (!agent || address_is_relay(node_address(agent)) || !agent->serial)
        return "the master that compiles it has never had the agent's grains";
    struct trust trust = trust_unpack(arena, card_trust(agent));
    if (!trust_admits(&trust, petitioner.lineage))
        return "the agent does not trust this master";
    if (!trust.count && petitioner.address.len && !is_only_below(agent, petitioner.address))
        return "the agent has a path around this relay, and does not name it in trusted_masters";
    return NULL;
}

/* Each worker gets the question, and has no use for a thousand names. */
static struct str pack_without_names(struct arena *arena, const struct value *question) {
    struct value *rest = value_map(arena);
    merge_shallow(rest, question);
    value_set_text(rest, "want", "verdicts");
    value_remove(rest, value_text(arena, "names"));
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, rest);
    return arena_str(arena, buf_str(&packed));
}

struct hearing *hearing_start(const struct site *site, struct pillar_pool *pool,
                              struct petitioner petitioner, const struct value *question,
                              answer_handler *handler, void *data) {
    const struct value *names = value_get(question, "names");
    size_t len = value_is(names, VALUE_LIST) ? MIN(names->list.len, HEARING_MAX_AGENTS) : 0;
    struct arena *arena = arena_new();
    struct hearing *hearing = arena_alloc(arena, sizeof *hearing);
    *hearing = (struct hearing){arena,   arena_array(arena, len, sizeof *hearing->matters), len,
                                len + 1, evtimer_new(site->pump->base, on_closed, hearing), handler,
                                data};
    struct str packed = len ? pack_without_names(arena, question) : STR("");
    for (size_t i = 0; i < len; i++) {
        struct matter *matter = &hearing->matters[i];
        const struct value *name = names->list.items[i];
        struct node *agent = name->type == VALUE_STR
                                 ? roster_find(&site->pump->core->subtree->roster, name->str)
                                 : NULL;
        const char *refusal = objection(arena, agent, petitioner);
        matter->hearing = hearing;
        if (refusal)
            on_judged(matter, SETBACK_FAILED, str_of(refusal));
        else
            matter->task =
                pillar_pool_submit(pool, PILLAR_FOR_TARGET, agent, packed, on_judged, matter);
    }
    count_down(hearing);
    return hearing;
}

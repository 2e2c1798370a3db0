/* Everything above a simulated relay does its real work: each agent has its own key, signed card
 * and pair key, and each note its own MAC. What is saved is the agents' own share: a job's
 * signature is checked once for the relay, and a read that needs no grains is run once. */
#include "agent/function.h"
#include "bench/swarm/swarm.h"
#include "proto/signed.h"
#include "router/timer.h"

#include <stdlib.h>

enum {
    BORN_PER_TURN = 20
};

struct agent {
    struct identity *identity;
    int64_t issuer; /* Whom `pair` is shared with. */
    struct key pair;
};

struct relay {
    struct swarm *swarm;
    struct pump *pump;
    struct branch branch;
    struct event *timer;
    struct agent *agents; /* By the rank of their nodes, less one. */
    size_t first_number, born, total;
    struct buf value, encoded, opened;
};

static const struct key *pair_key(struct agent *agent, const struct ancestor *issuer) {
    if (agent->issuer != issuer->id &&
        identity_pair_key(agent->identity, &issuer->key, &agent->pair))
        agent->issuer = issuer->id;
    return &agent->pair;
}

static void send_note(struct relay *relay, const struct node *node, const struct ancestor *issuer,
                      struct note note) {
    note.issuer = issuer->id;
    note.address = node_address(node);
    relay->encoded.len = 0;
    note_seal(&relay->encoded, &note, pair_key(&relay->agents[node->rank - 1], issuer), false);
    parents_send_note(&relay->pump->core->parents, issuer->id, note.type, buf_str(&relay->encoded));
}

/* One in a hundred fails, and one in ten changes something. */
static void report_state_run(struct relay *relay, const struct node *node,
                             const struct ancestor *issuer) {
    size_t number = relay->first_number + (size_t)node->rank - 1;
    struct value *record = value_map(relay->swarm->scratch);
    value_set_text(record, "fun", "state.apply");
    value_set_int(record, "total", 200);
    value_set_int(record, "failed", number % 100 == 0);
    value_set_int(record, "changed", number % 10 == 0);
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, record);
    send_note(relay, node, issuer,
              (struct note){MESSAGE_LAST_RUN, .jid = 1, .data = buf_str(&packed)});
}

static void bear(struct relay *relay, struct core *core, const struct ancestor *top) {
    struct arena *arena = relay->swarm->scratch;
    struct agent *agent = &relay->agents[relay->born];
    size_t number = relay->first_number + relay->born++;
    struct str name = str_of(arena_printf(arena, "%s%zu", relay->swarm->prefix, number));
    agent->identity = likeness_identity_new();
    pair_key(agent, top);

    unsigned char signature[SIGNATURE_BYTES];
    struct error err;
    relay->value.len = 0;
    pack_value(&relay->value, likeness_grains(relay->swarm, name.data, number, arena));
    struct card card = {
        .serial = 1, .version = STR(MANGROVE_VERSION), .grains = buf_str(&relay->value)};
    card_sign(&card, name, agent->identity, signature);
    struct route_record route = {
        .peer = str_of(
            arena_printf(arena, "10.%zu.%zu.%zu", number >> 16, number >> 8 & 0xff, number & 0xff)),
        .status = {.since_ms = core->self.now_ms, .instance = 1, .rtt_us = 1}};
    struct roster *roster = &core->subtree->roster;
    struct node *node =
        roster_set_routes(roster, &relay->branch, name, &agent->identity->public_key, &route, 1);
    if (node && roster_set_card(roster, node, &card, false, &err) < 0)
        log_error("%s", err.text);
    if (node)
        report_state_run(relay, node, top);
    arena_reset(arena);
}

/* Agents come a few at a time, and only as fast as the link takes them. */
static void on_timer(TIMER_PARAMS) {
    struct relay *relay = data;
    struct core *core = pump_enter(relay->pump);
    const struct parent *parent = core->parents.count ? core->parents.all[0] : NULL;
    bool ready = parent && parent_is_up(parent) && roster_feed_is_empty(&parent->feed);
    for (int turn = 0; ready && turn < BORN_PER_TURN && relay->born < relay->total; turn++)
        bear(relay, core, &parent->ancestors[parent->ancestor_count - 1]);
    if (relay->born < relay->total)
        timer_start(relay->timer, ready ? 0 : 50);
}

static void run_read(struct relay *relay, const struct value *grains, struct str call,
                     struct note *answer) {
    struct swarm *swarm = relay->swarm;
    struct function_result result = function_run_read(swarm->conf, grains, swarm->scratch, call);
    relay->value.len = 0;
    pack_value(&relay->value, result.value);
    answer->number = result.retcode;
    answer->data = buf_str(&relay->value);
    arena_reset(swarm->scratch);
}

static void on_job(struct relay *relay, struct ancestor *issuer, const struct message *message) {
    struct core *core = relay->pump->core;
    struct swarm *swarm = relay->swarm;
    struct job_body job;
    if (!job_verify(message, &issuer->key, &job))
        return;
    struct note note = {
        .type = job.pure ? MESSAGE_ANSWER : MESSAGE_CLAIM, .jid = job.jid, .number = job.jid};
    bool needs_grains = job.pure && str_find(job.call, STR("grains.")) >= 0;
    if (job.pure)
        run_read(relay, swarm->grains, job.call, &note);
    for (struct unpacker in = {.rest = message->job.addresses}; unpack_more(&in);) {
        const struct node *node = roster_find(&core->subtree->roster, unpack_str(&in));
        if (node && needs_grains)
            run_read(relay,
                     likeness_grains(swarm, node->address,
                                     relay->first_number + (size_t)node->rank - 1, swarm->scratch),
                     job.call, &note);
        if (node)
            send_note(relay, node, issuer, note);
    }
}

static void on_order(void *data, struct ancestor *issuer, const struct message *order) {
    struct relay *relay = data;
    if (order->type == MESSAGE_JOB) {
        on_job(relay, issuer, order);
        return;
    }
    const struct node *node = roster_find(&relay->pump->core->subtree->roster, order->note.address);
    struct note note;
    if (node && order->type == MESSAGE_GRANT &&
        note_open(order, pair_key(&relay->agents[node->rank - 1], issuer), &relay->opened, &note))
        send_note(
            relay, node, issuer,
            (struct note){.type = MESSAGE_RESULT, .jid = note.jid, .size = 1, .data = PACKED_TRUE});
}

void __real_core_from_parent(struct core *core, struct parent *parent, struct str frame);
void __wrap_core_from_parent(struct core *core, struct parent *parent, struct str frame);

void __wrap_core_from_parent(struct core *core, struct parent *parent, struct str frame) {
    if (core->subtree)
        parents_receive(&core->parents, parent, frame, on_order, core->host.data);
    else
        __real_core_from_parent(core, parent, frame);
}

int simulated_start(struct swarm *swarm, size_t relays, size_t agents, struct error *err) {
    struct arena *arena = arena_new();
    for (size_t i = 0; i < relays; i++) {
        struct relay *relay = arena_alloc(arena, sizeof *relay);
        *relay = (struct relay){.swarm = swarm,
                                .timer = evtimer_new(swarm->base, on_timer, relay),
                                .first_number = agents * i / relays,
                                .total = agents * (i + 1) / relays - agents * i / relays};
        relay->agents = arena_array(arena, relay->total, sizeof *relay->agents);
        const char *name = arena_printf(arena, "%sedge%zu", swarm->prefix, i);
        if (!(relay->pump =
                  likeness_join(swarm, name, CONF_MASTER, (struct core_host){.data = relay}, err)))
            return -1;
        pump_publish_card(relay->pump, NULL);
        timer_start(relay->timer, 0);
    }
    return 0;
}

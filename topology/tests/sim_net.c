/* Connections that behave like TCP: frames arrive whole and in order, or from some point on not at
 * all. As with libzmq, a parent may learn that a child is gone only when a send fails. */
#include "topology/tests/sim_private.h"

static bool is_cut_off(const struct host *host) {
    return host->sim->now_us < host->cut_off_until_us;
}

/* What is sent across a partition is sent again until it heals. */
static void send_to(struct end *to, event_handler *handle, struct str bytes) {
    struct sim *sim = to->host->sim;
    if (to->life != to->host->life)
        return;
    int64_t leaves_us =
        MAX(sim->now_us, MAX(to->host->cut_off_until_us, to->other->host->cut_off_until_us));
    int64_t jitter_us = sim_is_stormy(sim) && sim_one_in(sim, 20) ? sim_span(sim, SECOND) : 0;
    to->last_arrival_us = MAX(to->last_arrival_us, leaves_us + to->delay_us + jitter_us);
    sim_after(to->last_arrival_us - sim->now_us,
              (struct event){handle, to->host, to, .bytes = bytes});
}

static void on_frame(const struct event *event) {
    struct end *end = event->data;
    if (end->closed || end->deaf)
        return;
    struct core *core = host_enter(end->host);
    if (!end->dialer && !end->session)
        end->session =
            children_open(&core->subtree->children, &end->other->host->identity->link_public,
                          "192.0.2.1", &end->transport);
    if (end->dialer)
        core_from_parent(core, end->parent, event->bytes);
    else
        core_from_child(core, end->session, event->bytes);
}

static void on_reset(const struct event *event) {
    struct end *end = event->data;
    end->reset = !end->deaf;
    if (end->reset && end->parent)
        parents_end(&host_enter(end->host)->parents, end->parent, "the connection closed");
}

static bool send_frame(struct transport *transport, struct str frame) {
    struct end *end = (struct end *)transport;
    if (!end->closed && !end->reset)
        send_to(end->other, on_frame, arena_str(end->host->sim->arena, frame));
    return !end->reset;
}

static void on_dial(const struct event *event);

static void dial_soon(struct dialer *dialer, int64_t within_us) {
    dialer->end = NULL;
    sim_after(10 * MS + sim_span(dialer->host->sim, within_us),
              (struct event){on_dial, dialer->host, .data = dialer});
}

void net_break(struct end *end, bool tell_the_other) {
    if (!end->closed && tell_the_other)
        send_to(end->other, on_reset, STR(""));
    end->closed = true;
}

static void on_closed(struct transport *transport, const char *reason) {
    struct end *end = (struct end *)transport;
    sim_trace(end->host, "closes its link with %s: %s", end->other->host->address.data, reason);
    sim_expect(!strstr(reason, "cut off") && !strstr(reason, "queue is full"), end->host,
               "it ends its link with an honest peer: %s", reason);
    net_break(end, end->dialer || sim_one_in(end->host->sim, 2));
    end->session = NULL;
    end->parent = NULL;
    if (end->dialer)
        dial_soon(end->dialer, 2 * SECOND);
}

static void connect_to(struct dialer *dialer, struct host *parent) {
    struct host *child = dialer->host;
    struct end *ends = arena_array(child->sim->arena, 2, sizeof *ends);
    for (int i = 0; i < 2; i++) {
        struct host *host = i ? parent : child;
        ends[i] = (struct end){{send_frame, on_closed}, host, &ends[!i], .life = host->life};
        ends[i].delay_us = sim_span(child->sim, 2 * MS);
    }
    sim_trace(child, "connects to %s", parent->address.data);
    ends->dialer = dialer;
    dialer->end = ends;
    ends->parent =
        parents_open(&host_enter(child)->parents, lineage_of(parent->identity), &ends->transport);
}

/* Every master accepts any key that enrols. */
static void on_dial(const struct event *event) {
    struct dialer *dialer = event->data;
    struct host *child = dialer->host,
                *parent = dialer->candidates[dialer->tries++ % dialer->count];
    if (!parent->core || is_cut_off(child) || is_cut_off(parent) ||
        child->sim->now_us < parent->frozen_until_us) {
        dial_soon(dialer, 10 * SECOND);
        return;
    }
    keyring_enrol(&host_enter(parent)->subtree->keyring, child->address,
                  lineage_of(child->identity), KEY_ACCEPTED, 0);
    connect_to(dialer, parent);
}

void net_start(struct host *host) {
    for (size_t i = 0; i < host->dialer_count; i++)
        dial_soon(&host->dialers[i], 100 * MS);
}

static bool is_clear(const struct end *end) {
    return !end->closed && !end->deaf && !end->reset && end->life == end->host->life &&
           end->last_arrival_us <= end->host->sim->now_us + end->delay_us;
}

bool net_is_sound(const struct end *end) {
    return end && is_clear(end) && is_clear(end->other) && parent_is_up(end->parent) &&
           end->other->session && end->other->session->child;
}

bool net_reaches(const struct host *host, const struct host *master) {
    for (size_t i = 0; i < host->dialer_count; i++)
        if (net_is_sound(host->dialers[i].end) &&
            net_reaches(host->dialers[i].end->other->host, master))
            return true;
    return host == master;
}

void net_join_all_parents(struct host *host) {
    struct dialer *first = host->dialers, was = *first;
    if (was.count < 2 || !was.end)
        return;
    first->candidates[0] = was.end->other->host;
    first->count = 1;
    for (size_t i = 0; i < was.count; i++) {
        if (was.candidates[i] == first->candidates[0])
            continue;
        struct dialer *dialer = &host->dialers[host->dialer_count++];
        *dialer = (struct dialer){host, {was.candidates[i]}, .count = 1};
        dial_soon(dialer, SECOND);
    }
}

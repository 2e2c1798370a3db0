/* A daemon's life. As in router/pump.c, several inputs may reach the core before it settles. */
#include "topology/tests/sim_private.h"

static void on_timer(const struct event *event) {
    if (event->host->timer_us > event->at_us)
        return;
    event->host->timer_us = NEVER;
    host_enter(event->host);
}

static void on_settle(const struct event *event) {
    struct host *host = event->host;
    host->settling = false;
    int64_t wake_ms = core_settle(host->core);
    int64_t wake_us = wake_ms == NEVER ? NEVER : wake_ms * MS - host->monotonic_offset_us;
    if (wake_us < host->timer_us) {
        host->timer_us = wake_us;
        sim_after(wake_us - host->sim->now_us, (struct event){on_timer, .host = host});
    }
    if (host->core->subtree)
        store_save_roster(host);
}

struct core *host_enter(struct host *host) {
    struct sim *sim = host->sim;
    core_set_time(host->core, sim->now_us + host->monotonic_offset_us,
                  sim->now_us + host->wall_offset_us);
    if (!host->settling)
        sim_after(sim_span(sim, 200), (struct event){on_settle, .host = host});
    host->settling = true;
    return host->core;
}

void host_publish_card(struct host *host) {
    CLEANUP(buf_free) struct buf grains = {0};
    pack_map(&grains, 1);
    pack_str(&grains, STR("serial"));
    pack_int(&grains, ++host->card_serial);
    parents_set_card(&host_enter(host)->parents, host->card_serial, STR("1"), buf_str(&grains));
}

static bool is_current(void *data UNUSED, struct str lineage UNUSED) {
    return true;
}

void host_start(struct host *host) {
    struct sim *sim = host->sim;
    struct core_host hooks = {.executor = spool_hooks(host), .trust.is_current = is_current};
    sim_trace(host, "starts");
    store_attach(host, &hooks);
    host->monotonic_offset_us = sim_span(sim, (int64_t)1000 * SECOND) - sim->now_us;
    host->timer_us = NEVER;
    host->core = core_new(host->identity, host->address, host->policy, hooks, rng_next(&sim->rng));
    if (host_enter(host)->subtree)
        store_load(host);
    spool_adopt(host);
    host_publish_card(host);
    net_start(host);
}

void host_stop(struct host *host, bool gracefully) {
    struct core *core = host->core;
    if (core->subtree) {
        store_close(host, gracefully);
        struct session *session;
        TAILQ_FOREACH (session, &core->subtree->children.all, in_all)
            if (!gracefully)
                net_break((struct end *)session->link.transport, sim_one_in(host->sim, 2));
    }
    for (size_t i = 0; i < host->dialer_count && !gracefully; i++)
        if (host->dialers[i].end)
            net_break(host->dialers[i].end, sim_one_in(host->sim, 2));
    core_free(core);
    host->core = NULL;
    host->life++;
    host->settling = false;
    host->frozen_until_us = 0;
}

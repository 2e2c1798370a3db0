/* Random meshes. A host may take any earlier master as a parent, which gives diamonds at any tier,
 * shortcuts past a tier, and subtrees that several tops share. */
#include "topology/tests/sim_private.h"

static const int64_t DAY_US = (int64_t)24 * 3600 * SECOND;

static void choose_parents(struct host *host, size_t masters) {
    struct sim *sim = host->sim;
    bool fails_over = sim_one_in(sim, 3);
    unsigned chosen = 0;
    for (size_t tries = 1 + sim_pick(sim, MAX_UPLINKS); tries > 0; tries--) {
        struct host *parent =
            &sim->hosts[sim_one_in(sim, 3) ? masters - 1 : sim_pick(sim, masters)];
        if (chosen & host_bit(parent))
            continue;
        host->dialer_count += !fails_over || !chosen;
        chosen |= host_bit(parent);
        host->above |= host_bit(parent) | parent->above;
        struct dialer *dialer = &host->dialers[host->dialer_count - 1];
        dialer->host = host;
        dialer->candidates[dialer->count++] = parent;
        sim_trace(host, "has parent %s%s", parent->address.data, fails_over ? " (failover)" : "");
    }
}

static void choose_trust(struct host *host) {
    struct sim *sim = host->sim;
    const char **fingerprints = arena_array(sim->arena, MAX_HOSTS, sizeof *fingerprints);
    bool is_wary = sim_one_in(sim, 3);
    host->policy.trusted_masters = fingerprints;
    for (const struct host *master = sim->hosts; is_wary && master < host; master++) {
        if (!(host->above & host_bit(master)) || (host->trusts && sim_one_in(sim, 2)))
            continue;
        host->trusts |= host_bit(master);
        fingerprints[host->policy.trusted_count++] =
            arena_printf(sim->arena, "%s", key_fingerprint(&master->identity->public_key).text);
        sim_trace(host, "trusts %s", master->address.data);
    }
    if (!host->trusts)
        host->trusts = host->above;
}

void mesh_draw(struct sim *sim) {
    size_t tops = 1 + sim_pick(sim, 2);
    sim->master_count = tops + sim_pick(sim, 5);
    sim->host_count = sim->master_count + 1 + sim_pick(sim, 5);
    for (size_t i = 0; i < sim->host_count; i++) {
        struct host *host = &sim->hosts[i];
        bool is_master = i < sim->master_count;
        const char *role = i < tops ? "top" : "relay";
        host->sim = sim;
        host->index = i;
        host->address = str_of(is_master ? arena_printf(sim->arena, "%s%zu/", role, i)
                                         : arena_printf(sim->arena, "agent%zu", i));
        host->identity = test_identity(i);
        host->policy.heartbeat_ms = 2000 << sim_pick(sim, 3);
        host->wall_offset_us = 20000 * DAY_US + (int64_t)rng_below(&sim->rng, DAY_US);
        if (i >= tops) {
            choose_parents(host, MIN(i, sim->master_count));
            choose_trust(host);
            /* Some master holds its key from the start, though it may never connect there. */
            sim->hosts[sim_pick(sim, MIN(i, sim->master_count))].saved_keys[i] = true;
        }
    }
}

struct host *mesh_find(struct sim *sim, struct str address) {
    for (size_t i = 0; i < sim->host_count; i++)
        if (str_equal(sim->hosts[i].address, address))
            return &sim->hosts[i];
    return NULL;
}

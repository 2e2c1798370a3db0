/* mangrove-swarm: many agents in one process, for sizing masters and relays.
 * Its agents answer reads for real. A job with effects is claimed and granted, and then returns
 * True without running. A simulated agent also reports a made-up state run to the top. */
#pragma once
#include "router/pump.h"

#define PACKED_TRUE STR("\xc3")

struct swarm {
    struct event_base *base;
    const struct conf *conf;    /* An agent's, which names the parent. */
    const struct value *grains; /* This machine's. */
    const char *prefix;
    struct arena *scratch;
};

/* likeness.c */
/* This machine's grains, with everything that tells machines apart made the agent's own. The value
 * shares parts with the swarm's. */
struct value *likeness_grains(const struct swarm *swarm, const char *name, size_t number,
                              struct arena *arena);
struct identity *likeness_identity_new(void);
/* A node with a fresh key, that starts to join the swarm's parent. It lasts as long as the process.
 */
struct pump *likeness_join(const struct swarm *swarm, const char *name, enum conf_kind kind,
                           struct core_host host, struct error *err);

/* linked.c: agents with the real agent's logic, each on a link of its own. */
int linked_start(struct swarm *swarm, size_t agents, struct error *err);
/* simulated.c: relays with real links, whose agents are only keys and grains in memory. */
int simulated_start(struct swarm *swarm, size_t relays, size_t agents, struct error *err);

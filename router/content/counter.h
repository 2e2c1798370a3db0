/* An agent's local socket, where its jobs and salt-call get files and pillar. docs/local-api.md
 * lists the requests. */
#pragma once
#include "router/content/exchange.h"
#include "router/local.h"
#include "router/uplinks.h"

struct counter_host {
    void *data;
    struct uplinks **uplinks;
    /* Collects and publishes the grains, then has counter_grains_published called from the loop. */
    void (*refresh_grains)(void *data);
    /* Optional. The id of the master that issued a running job, or 0. */
    int64_t (*issuer_of)(void *data, int64_t jid);
    /* Optional. Answers the op `schedule`. Without it, the reply is empty. */
    int (*schedule)(void *data, struct request *request, struct error *err);
};

struct counter;

/* The caller holds the node's lock. `conf` is borrowed until the next is given. */
struct counter *counter_new(struct pump *pump, const struct conf *conf, struct counter_host host,
                            struct error *err);
void counter_free(struct counter *counter); /* NULL is a no-op. */
void counter_configure(struct counter *counter, const struct conf *conf);
/* Signs a card with these grains, and what masters must know to find the agent's pillar. */
void counter_publish_card(struct counter *counter, const struct value *grains);
/* Asks for the agent's pillar, as asker_ask does, without keeping it. */
struct ask *counter_ask_pillar(struct counter *counter, answer_handler *handler, void *data);
void counter_grains_published(struct counter *counter);
/* If no parent is up, fails whatever waits for one now, and until one comes. */
void counter_stop_waiting(struct counter *counter);

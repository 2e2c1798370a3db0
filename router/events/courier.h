/* Carries a node's events, and its mine, to every master above it that it trusts.
 *
 * Each master has its own queue, and gets one sealed batch at a time until it confirms that. A
 * master that is out of reach gets its queue when it returns. Queues are in memory alone. */
#pragma once
#include "proto/event.h"
#include "router/pump.h"

struct courier;

/* `progress` may be NULL. It is called when a master confirms something, comes or goes. */
RETURNS_NONNULL struct courier *courier_new(struct pump *pump, void (*progress)(void *data),
                                            void *data);
void courier_free(struct courier *courier);
/* Call whenever the ancestors change. */
void courier_review(struct courier *courier);
void courier_take_reply(struct courier *courier, struct ancestor *master,
                        const struct message *heard);

/* Has this be the first event for each master that is met from now on. */
void courier_set_greeting(struct courier *courier, const struct letter *letter);
bool courier_reaches_a_master(const struct courier *courier);
/* Queues an event for the masters met so far, and returns its serial number. Fails if the queue of
 * one that is within reach is full. */
int64_t courier_post(struct courier *courier, const struct letter *letter, struct error *err);
/* Replaces the packed mine, which is sent now and whenever a master comes within reach. Returns a
 * serial number. */
int64_t courier_set_mine(struct courier *courier, struct str mine);

struct delivery {
    size_t confirmed, awaited; /* Of the masters within reach. */
};

struct delivery courier_delivery(const struct courier *courier, int64_t serial);

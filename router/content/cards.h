/* What nodes say about files and pillar in their signed cards. An agent adds to its grains the
 * settings that decide whose pillar it gets, where it has them. A relay, which has no grains, says
 * what it serves. */
#pragma once
#include "conf/conf.h"
#include "proto/ask.h"
#include "topology/roster.h"

/* The map for an agent's card. It shares the values of `grains`. */
RETURNS_NONNULL struct value *card_of_agent(struct arena *arena, const struct conf *conf,
                                            const struct value *grains);
/* Turns that map back into the grains, and returns the agent's `pillarenv` or NULL. */
const char *card_take_settings(struct value *card);
/* An agent's trust list. */
struct str card_trust(const struct node *agent);

/* Whether its grains say that it is a host which its parent reaches by SSH. */
bool card_is_ssh(const struct node *agent);

/* `serves` is {files: a list of environments, pillar: a boolean}. */
RETURNS_NONNULL struct value *card_of_relay(struct arena *arena, struct value *serves,
                                            struct str lineage);
/* NULL if the relay has not said. */
struct value *card_serves(struct arena *arena, const struct node *relay);
/* A valid lineage that ends at the relay's key: the one on its card, or else that key alone. */
struct str card_lineage(const struct node *relay);

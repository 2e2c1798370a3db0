/* Resolves a target against the roster. */
#pragma once
#include "topology/match.h"
#include "topology/roster.h"

struct selection {
    struct node **nodes; /* Each once. Valid until the roster next changes. */
    size_t len, cap;
    struct value
        *warnings; /* Sentences about conflicts, clones and listed names that are unknown. */
    struct node **undecided; /* Left out, since it turns on their pillar. */
    size_t undecided_len, undecided_cap;
};

/* Besides the matcher's types, `address` takes a list of addresses, and `relays` means all of them.
 * O(1) for each name that is spelt out, and otherwise O(roster). `pillar` may be NULL, or maps an
 * agent's name to {verdicts} as matcher_judge_pillar gives them, or to {problem}. */
int select_nodes(struct roster *roster, const struct match_query *query, const struct value *pillar,
                 struct arena *arena, struct selection *selection, struct error *err);
/* Tries one agent, for a matcher that does not use pillar. */
bool select_matches(struct matcher *matcher, const struct node *node);
void selection_sort(struct selection *selection);

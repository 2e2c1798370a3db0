/* The ordered plan: what a front end compiles to, and the runner carries out. It holds steps, the
 * relations between them and the order of their turns, and none of any front end's syntax. */
#pragma once
#include "base/error.h"
#include "base/value.h"

/* What a step asks of others. Its links are followed in this order. */
enum plan_relation {
    PLAN_REQUIRE,       /* None of them failed. */
    PLAN_REQUIRE_ANY,   /* One of them did not. */
    PLAN_WATCH,         /* As PLAN_REQUIRE, and the step reacts if one changed. */
    PLAN_WATCH_ANY,     /* As PLAN_REQUIRE_ANY, likewise. */
    PLAN_PREREQ,        /* The step goes first, and only if one of them is about to change. */
    PLAN_ONFAIL,        /* One of them failed. */
    PLAN_ONFAIL_ANY,    /* The same. */
    PLAN_ONFAIL_ALL,    /* All of them failed. */
    PLAN_ONCHANGES,     /* One of them changed, and none failed. */
    PLAN_ONCHANGES_ANY, /* One of them changed. */
    PLAN_PREREQUIRED,   /* The other end of PLAN_PREREQ. Added by plan_order. */
    PLAN_RELATION_COUNT,
};

/* Steps that are named together. Links share a group, so that a thousand steps that each wait for
 * the same thousand cost two thousand edges and not a million. */
struct plan_group {
    size_t *steps;
    size_t len, cap;
    size_t number; /* From 1, once a link or a listener uses it. */
};

struct plan_link {
    enum plan_relation relation;
    const struct plan_group *group;
};

struct plan_step {
    const char *module, *function, *id, *name;
    const char *origin, *env; /* The unit that declared it, and its environment. May be NULL. */
    struct value *arguments;  /* A map, with those that the runner takes for itself. */
    const char *defect;       /* If not NULL, the step fails for this reason. */
    struct plan_link *links;
    size_t link_count, link_cap;
    bool
        is_foreseen; /* It cannot run until a PLAN_PREREQ has had its preview. Set by plan_order. */
};

/* If one of `causes` changed, then all of `listeners` react, once each, at the end of the run. */
struct plan_listening {
    const struct plan_group *listeners, *causes;
};

struct plan_turn {
    size_t step;
    bool is_preview; /* A dry run, to answer a PLAN_PREREQ. */
};

/* Set `arena` and zero the rest. */
struct plan {
    struct arena *arena;
    struct plan_step *steps; /* In the order wanted where links do not say otherwise. */
    size_t len, cap;
    const struct plan_group **groups; /* By their number, less one. */
    size_t group_count, group_cap;
    struct plan_listening *listenings;
    size_t listening_count, listening_cap;
    struct plan_turn *turns;
    size_t turn_count;
};

void plan_add_step(struct plan *plan, const struct plan_step *step);
void plan_group_add(struct arena *arena, struct plan_group *group, size_t step);
void plan_link(struct plan *plan, size_t step, enum plan_relation relation,
               struct plan_group *group);
void plan_listen(struct plan *plan, struct plan_group *listeners, struct plan_group *causes);
/* Fills in the turns: of every step, or only of those with the id `only` and what they need. Fails
 * on a cycle, with its path. Linear in steps, links and groups' members, with no recursion. */
int plan_order(struct plan *plan, const char *only, struct error *err);

/* The SLS front end: adds a step for each map in the list `low`, as high_to_low gives it. */
void plan_add_low(struct plan *plan, const struct value *low);

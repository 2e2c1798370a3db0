/* The master's `topology` reply as a tree, filtered, and the ways to show it. */
#pragma once
#include "cli/command.h"

/* Clocks that differ by this much are pointed out. */
#define TREE_SKEW_SECONDS 2

struct tree_filter {
    bool subtree;      /* The reply is for a subtree, whose relays become the roots. */
    int64_t depth;     /* Hops below a root. Negative for no limit. */
    const char *state; /* "up", "down" or NULL. */
};

/* This master, or one path to a relay. */
struct place {
    struct value *item; /* As docs/local-api.md describes it. */
    const char *name;
    struct place *parent; /* NULL for a root. */
    struct place **children;
    size_t child_count, child_cap;
    size_t relays_below; /* Places at any depth below it. */
    int64_t depth;
    bool troubled; /* Here or below, something is down or needs a look. */
    bool hidden;   /* By the filter. It is then in no list of children. */
};

struct tree {
    struct arena *arena;
    struct place *places; /* Parents first. */
    size_t len;
    int64_t agents; /* Below the roots. */
};

/* Linear in the reply. The tree borrows `items`, and drops the agents that lie too deep. */
struct tree tree_build(struct arena *arena, const struct value *items,
                       const struct tree_filter *filter);

/* These take a place's item or an agent's. */
/* "down"; "up" or a relay's health; or, for a working path that jobs do not take, "standby". In a
 * conflict that is "unused", since the losing key stands in for nothing. */
const char *tree_state(const struct value *node);
/* What else needs a look, in words: a conflict, a clone or a skewed clock. A list of strings. */
struct value *tree_notes(struct arena *arena, const struct value *node);
/* Its name, marked if it is reached by SSH. */
const char *tree_label(struct arena *arena, const struct value *node);
bool tree_is_troubled(const struct value *node);

/* "0.25 ms" or "1.2 s". */
const char *tree_format_span(struct arena *arena, int64_t span_us);
/* "now", "never", or an age such as "40s" or "3d", from `up` and `last_seen`. */
const char *tree_format_seen(struct arena *arena, const struct value *node, int64_t now_s);

struct tree_style {
    size_t columns;
    size_t max_relays;  /* Listed below one place, troubled ones first. */
    bool fold_settled;  /* Leaves out what lies below a relay that is all well, or down. */
    bool only_troubled; /* Lists no agent that is well. */
    int64_t now_s;
};

void tree_draw(struct output *out, const struct tree *tree, const struct tree_style *style);
/* For Graphviz. A node with several paths is drawn once, with an edge for each parent. */
void tree_write_dot(struct output *out, const struct tree *tree, const struct tree_style *style);

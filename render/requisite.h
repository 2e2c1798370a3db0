/* Requisites as SLS files write them: their keywords, and the states that a reference names. */
#pragma once
#include "base/value.h"
#include "render/plan.h"

struct requisite {
    const char *name;
    enum plan_relation relation; /* PLAN_RELATION_COUNT for those that only the compiler heeds. */
    const char *reverses;        /* For an `_in` form, the keyword that it adds to its target. */
    bool not_inherited;          /* By `use`. */
};

/* NULL if `key` is an ordinary argument. */
const struct requisite *requisite_named(const struct value *key);

/* `- pkg: nginx`, `- sls: web.*`, or a bare `- nginx`, whose kind is "id". */
struct reference {
    const char *kind, *pattern;
};

struct references {
    struct reference *items;
    size_t len, cap;
    bool malformed;
};

/* Reads what a requisite's keyword holds. References that are left blank are dropped. */
struct references references_read(struct arena *arena, const struct value *given);

/* Finds numbered states by reference. Build it, then ask. */
struct state_index;

RETURNS_NONNULL struct state_index *state_index_new(struct arena *arena);
/* Makes `state` answer to `- kind: name`. Borrows the texts. */
void state_index_add(struct state_index *index, const char *kind, const char *name, size_t state);
/* The states that answer to the reference, in rising order. The same reference gives the same
 * group. A glob costs O(log n), plus the names that share what comes before its first wildcard. */
RETURNS_NONNULL struct plan_group *state_index_find(struct state_index *index,
                                                    struct reference reference);

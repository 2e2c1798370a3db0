/* Sorts a job's results into groups of equal ones, keeping one copy of each. */
#pragma once
#include "base/table.h"
#include "base/value.h"

struct fold_group {
    struct str packed;   /* What its members have in common. */
    struct value *value; /* The same, with its keys in order. */
    bool failed;
    struct str *names;
    size_t len, cap;
    struct str hosts; /* The names as ranges. Set by fold_finish. */
};

struct fold;

/* It lives in `arena`, like all that it gives. */
struct fold *fold_new(struct arena *arena);
/* Copies what it needs. Results are equal whatever the order of their keys, and states' results
 * whatever their timings and process ids, which are dropped. O(size of `value`). */
void fold_add(struct fold *fold, struct str name, const struct value *value, bool failed);
/* The groups, largest first and then by name. */
struct fold_group *const *fold_finish(struct fold *fold, size_t *count);

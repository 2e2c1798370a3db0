/* Keeps a recursive walk over a value finite. A template can put a list inside itself, or share one
 * so often that a few lines describe more than any memory holds. */
#pragma once
#include "base/value.h"

#define WALK_MAX_CONTAINERS ((size_t)1 << 26)

/* Starts zeroed. */
struct walk {
    const struct value *open[VALUE_MAX_DEPTH];
    int depth;
    size_t entered;
};

/* False if `container` is too deep, inside itself, or one too many. Else call walk_leave later. */
static inline bool walk_enter(struct walk *walk, const struct value *container) {
    if (walk->depth == VALUE_MAX_DEPTH || walk->entered == WALK_MAX_CONTAINERS)
        return false;
    for (int i = 0; i < walk->depth; i++)
        if (walk->open[i] == container)
            return false;
    walk->open[walk->depth++] = container;
    walk->entered++;
    return true;
}

static inline void walk_leave(struct walk *walk) {
    walk->depth--;
}

/* Picks the known name that a mistyped one most likely meant. */
#pragma once
#include "base/arena.h"

struct nearest {
    struct str given; /* Set this; zero the rest. */
    const char *best;
    size_t distance;
};

/* `candidate` is borrowed. */
void nearest_offer(struct nearest *nearest, const char *candidate);
/* " Did you mean 'name'?", or "" if nothing came close. */
const char *nearest_hint(const struct nearest *nearest, struct arena *arena);

/* Pairs up the equal members of two sequences, in order, for a diff. */
#pragma once
#include "base/arena.h"

/* Equal members have equal symbols. */
struct align_sequence {
    const int32_t *symbols;
    int32_t len;
};

/* For each member of `a`, the index of its partner in `b`, or -1. Symbols lie below `symbol_count`.
 * Memory is linear, and time O(n log n). */
RETURNS_NONNULL const int32_t *align(struct arena *arena, struct align_sequence a,
                                     struct align_sequence b, int32_t symbol_count);

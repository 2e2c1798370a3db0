/* Laying one map over another, as Salt does for pillar, grains and defaults. The first argument is
 * changed in place, and then shares values with the second. */
#pragma once
#include "base/value.h"

/* Python's dict.update. */
void merge_shallow(struct value *map, const struct value *addition);
/* Where both hold a map, those are merged in turn, down to VALUE_MAX_DEPTH. Where both hold a list
 * and `merge_lists` is set, they are joined as by merge_union. Otherwise `addition` wins. */
void merge_deep(struct value *map, const struct value *addition, bool merge_lists);
/* A new list: the items of `list`, then those of `addition` that `list` lacks. */
RETURNS_NONNULL struct value *merge_union(struct arena *arena, const struct value *list,
                                          const struct value *addition);

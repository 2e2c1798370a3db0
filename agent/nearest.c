#include "agent/nearest.h"

void nearest_offer(struct nearest *nearest, const char *candidate) {
    struct str given = nearest->given, name = str_of(candidate);
    size_t limit = given.len < 3 ? 1 : given.len < 9 ? 2 : 3;
    if (name.len > given.len + limit || given.len > name.len + limit)
        return;
    size_t distance = str_distance(given, name);
    if (distance <= limit && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

const char *nearest_hint(const struct nearest *nearest, struct arena *arena) {
    return nearest->best ? arena_printf(arena, " Did you mean '%s'?", nearest->best) : "";
}

#include "agent/schedule/civil.h"

#include <time.h>

static int64_t offset_at(int64_t instant) {
    struct tm parts = {0};
    localtime_r(&(time_t){instant}, &parts);
    return parts.tm_gmtoff;
}

int64_t civil_of(int64_t instant) {
    return instant + offset_at(instant);
}

int64_t civil_next_shift(int64_t from, int64_t to) {
    int64_t offset = offset_at(from);
    if (offset_at(to) == offset)
        return TIME_NEVER;
    while (to - from > 1) {
        int64_t middle = from + (to - from) / 2;
        *(offset_at(middle) == offset ? &from : &to) = middle;
    }
    return to;
}

int64_t civil_instant(int64_t civil) {
    int64_t before = civil - offset_at(civil - DAY_S), after = civil - offset_at(civil + DAY_S);
    int64_t shift = civil_next_shift(civil - DAY_S, civil + DAY_S);
    if (before < shift)
        return before;
    return after > shift ? after : shift;
}

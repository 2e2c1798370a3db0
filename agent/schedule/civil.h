/* Local time as a number: the seconds since 1970 that a clock on the wall shows. Every day has
 * 86,400 of them, so calendars are plain arithmetic, and daylight saving is dealt with only here.
 */
#pragma once
#include <stdint.h>

#define TIME_NEVER INT64_MAX

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    WEEK_S = 7 * DAY_S,
};

int64_t civil_of(int64_t instant);
/* The first instant at which the wall shows `civil` or later. So a time that is repeated comes only
 * once, and one that is skipped comes with the jump. */
int64_t civil_instant(int64_t civil);
/* The first instant after `from` with another offset from UTC, if there is one up to `to`; else
 * TIME_NEVER. The two are at most a few days apart. */
int64_t civil_next_shift(int64_t from, int64_t to);

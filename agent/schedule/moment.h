/* A time as a schedule names one: "5:00pm" is daily, "Monday 17:00" weekly, and with a date it
 * comes once. It is local, unless a date's time ends in Z or an offset. */
#pragma once
#include "agent/schedule/civil.h"
#include "base/error.h"
#include "base/value.h"

struct moment {
    int64_t period; /* DAY_S or WEEK_S; 0 if it comes once. */
    int64_t at;     /* Local seconds into the period; or the instant. */
};

/* `format` is for strptime, or NULL for the usual forms. */
int moment_parse(const struct value *text, const char *format, struct moment *moment,
                 struct error *err);
/* The first instant after `after`, or TIME_NEVER. */
int64_t moment_next(const struct moment *moment, int64_t after);
/* Negative, zero or positive as `instant` is before, at or past the moment, within its period. */
int64_t moment_compare(const struct moment *moment, int64_t instant);

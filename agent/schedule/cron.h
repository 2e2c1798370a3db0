/* Cron expressions: five fields, an optional sixth for seconds, or a word such as @daily. */
#pragma once
#include "agent/schedule/civil.h"
#include "base/error.h"
#include "base/str.h"

enum cron_field {
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY, /* Bit 0 stands for the month's last. */
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_SECOND,
    CRON_FIELDS,
};

struct cron {
    uint64_t sets[CRON_FIELDS]; /* A bit for each value. */
    bool starred[CRON_FIELDS];
};

/* Also fails for a date that never comes, such as 30 February. */
int cron_parse(struct str text, struct cron *cron, struct error *err);
/* The first instant after `after` that matches in local time. Across a change of daylight saving,
 * an expression that names its hours runs once for each, and one with a star there keeps its pace.
 */
int64_t cron_next(const struct cron *cron, int64_t after);

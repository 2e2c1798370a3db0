/* A user's crontab, read and written through the `crontab` program, in the layout that Salt uses:
 * the user's own lines, a marker, and then variables, timed jobs and @jobs. */
#pragma once
#include "agent/system/work.h"

#define CRONTAB_FIELDS 5

struct cron_job {
    const char *user, *cmd, *comment, *special;
    const char *when[CRONTAB_FIELDS]; /* From the minute to the day of the week. */
    struct value *identifier;         /* NULL or None for none. */
    bool commented;
};

#define CRON_FIELD(name, index, ...)                                                               \
    ARG_AS(name, struct cron_job, when[index], ARG_TEXT,                                           \
           "As in a crontab. `random` or LOW:HIGH picks a value once.", __VA_ARGS__)
#define CRON_FIELDS(...)                                                                           \
    CRON_FIELD("minute", 0, __VA_ARGS__), CRON_FIELD("hour", 1, __VA_ARGS__),                      \
        CRON_FIELD("daymonth", 2, __VA_ARGS__), CRON_FIELD("month", 3, __VA_ARGS__),               \
        CRON_FIELD("dayweek", 4, __VA_ARGS__)
#define CRON_REMARKS                                                                               \
    ARG(struct cron_job, commented, ARG_BOOL, "Keep the job, but switched off."),                  \
        ARG(struct cron_job, comment, ARG_TEXT, "A comment above the job.")

enum crontab_change {
    CRONTAB_SAME,
    CRONTAB_NEW,
    CRONTAB_UPDATED,
    CRONTAB_REMOVED,
};

/* The text, which is empty if the user has no crontab. NULL on failure. */
const char *crontab_read(struct function_context *ctx, const char *user, struct error *err);
void crontab_write(struct work *work, const char *user, const char *text);
/* {pre, crons, special, env}, each a list. */
RETURNS_NONNULL struct value *crontab_parse(struct arena *arena, const char *text);

/* These add the work, if any, and return a crontab_change or -1. A job is known by its identifier,
 * or by its command if the one in the crontab has none. */
int crontab_set_job(struct work *work, const struct cron_job *job, struct error *err);
/* Looks among the @jobs if `special`. Whatever `job` says of the time must match. */
int crontab_remove_job(struct work *work, const struct cron_job *job, bool special,
                       struct error *err);
/* A NULL `value` removes the variable. */
int crontab_set_env(struct work *work, const char *user, const char *name, const char *value,
                    struct error *err);

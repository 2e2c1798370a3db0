#include "agent/schedule/moment.h"

#include <time.h>

enum {
    FIRST_WEEKDAY = 4 /* 1970 began on a Thursday. */
};

static const char *const dates[] = {"%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d", "%b %d, %Y",
                                    "%b %d %Y", "%d %b %Y", NULL};
static const char *const clocks[] = {"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M", NULL};

/* Takes the first of `formats` that fits from `*text`, and what parts it from the next. */
static bool take(const char **text, const char *const *formats, struct tm *parts) {
    for (; *formats; formats++) {
        struct tm tried = *parts;
        const char *rest = strptime(*text, *formats, &tried);
        if (rest) {
            *parts = tried;
            *text = rest + strspn(rest, " ,T");
            return true;
        }
    }
    return false;
}

static bool set_date(struct moment *moment, struct tm parts, bool zoned) {
    int64_t offset = parts.tm_gmtoff;
    int day = parts.tm_mday;
    int64_t civil = timegm(&parts);
    *moment = (struct moment){0, zoned ? civil - offset : civil_instant(civil)};
    return parts.tm_mday == day; /* timegm accepts 30 February. */
}

static bool read_usual(const char *text, struct moment *moment) {
    struct tm parts = {0};
    bool weekly = take(&text, (const char *[]){"%a", NULL}, &parts);
    bool dated = take(&text, dates, &parts), timed = take(&text, clocks, &parts);
    bool zoned = dated && take(&text, (const char *[]){"%z", "UTC", NULL}, &parts);
    if (*text || !(weekly || dated || timed))
        return false;
    if (dated)
        return set_date(moment, parts, zoned);
    int64_t day = weekly ? (parts.tm_wday + 7 - FIRST_WEEKDAY) % 7 : 0;
    *moment = (struct moment){weekly ? WEEK_S : DAY_S,
                              ((day * 24 + parts.tm_hour) * 60 + parts.tm_min) * 60 + parts.tm_sec};
    return true;
}

int moment_parse(const struct value *text, const char *format, struct moment *moment,
                 struct error *err) {
    if (!value_is(text, VALUE_STR))
        return error_set(err, "a time is needed, not %s; put one such as 17:00 in quotes",
                         text ? value_type_name(text) : "nothing");
    const char *rest = text->str.data;
    struct tm parts = {.tm_mday = 1};
    if (!format ? read_usual(rest, moment)
                : take(&rest, (const char *[]){format, NULL}, &parts) && !*rest &&
                      set_date(moment, parts, strstr(format, "%z")))
        return 0;
    return error_set(err, "'%.100s' is no time that can be read; write %s", text->str.data,
                     format ?: "5:00pm, Monday 17:00 or 2030-01-31T17:00:00");
}

int64_t moment_next(const struct moment *moment, int64_t after) {
    if (!moment->period)
        return moment->at > after ? moment->at : TIME_NEVER;
    int64_t civil = civil_of(after) / moment->period * moment->period + moment->at;
    while (civil_instant(civil) <= after)
        civil += moment->period;
    return civil_instant(civil);
}

int64_t moment_compare(const struct moment *moment, int64_t instant) {
    return (moment->period ? civil_of(instant) % moment->period : instant) - moment->at;
}

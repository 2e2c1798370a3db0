#include "agent/schedule/cron.h"

#include "agent/system/texts.h"

#include <strings.h>
#include <sys/param.h>
#include <time.h>

enum {
    NAME_BYTES = 3,
    SEARCH_DAYS = 41 * 366, /* 29 February falls on each weekday within this. */
};

static const struct field {
    const char *what;
    int64_t min, max;
    const char *names;
} fields[CRON_FIELDS] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, 7, "sunmontuewedthufrisat"},
    {"second", 0, 59, ""},
};

static const char *const words[][2] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool read_value(const struct field *field, struct str text, int64_t *value) {
    for (size_t i = 0; text.len == NAME_BYTES && field->names[i * NAME_BYTES]; i++) {
        *value = field->min + (int64_t)i;
        if (strncasecmp(text.data, field->names + i * NAME_BYTES, NAME_BYTES) == 0)
            return true;
    }
    return str_to_int(text, value) && *value >= field->min && *value <= field->max;
}

/* Cuts `*text` at `separator`, and gives what followed. False if there is none. */
static bool split(struct str *text, struct str separator, struct str *tail) {
    ptrdiff_t at = str_find(*text, separator);
    if (at >= 0) {
        *tail = str_slice(*text, (size_t)at + 1, text->len);
        text->len = (size_t)at;
    }
    return at >= 0;
}

/* A star, a value or a range, with an optional step. A range may wrap round, as fri-mon does. */
static bool add_term(const struct field *field, struct str term, uint64_t *set) {
    int64_t first = field->min, last = field->max, step = 1;
    struct str tail = {0};
    bool stepped = split(&term, STR("/"), &tail);
    if (stepped && (!str_to_int(tail, &step) || step < 1 || step > 60))
        return false;
    if (!str_is(term, "*") && !str_is(term, "?")) {
        bool ranged = split(&term, STR("-"), &tail);
        if (!read_value(field, term, &first) || (ranged && !read_value(field, tail, &last)))
            return false;
        last = ranged || stepped ? last : first;
    }
    int64_t period = field == &fields[CRON_WEEKDAY] ? 7 : field->max - field->min + 1;
    for (int64_t value = first; value <= (last < first ? last + period : last); value += step)
        *set |= UINT64_C(1) << (field->min + (value - field->min) % period);
    return true;
}

static int read_field(struct cron *cron, enum cron_field index, struct str text,
                      struct error *err) {
    const struct field *field = &fields[index];
    cron->starred[index] = text.data[0] == '*' || text.data[0] == '?';
    cron->sets[index] = 0;
    for (struct str term; str_next_field(&text, ',', &term);) {
        if (index == CRON_DAY && (str_is(term, "L") || str_is(term, "l")))
            cron->sets[index] |= 1;
        else if (!add_term(field, term, &cron->sets[index]))
            return error_set(err, "'%.*s' is no %s; those go from %d to %d", STR_ARG(term),
                             field->what, (int)field->min, (int)field->max);
    }
    return 0;
}

static bool has(const struct cron *cron, enum cron_field index, int64_t value) {
    return cron->sets[index] >> value & 1;
}

/* As in every cron, a day and a weekday that are both given are alternatives. */
static bool matches_day(const struct cron *cron, int64_t midnight) {
    struct tm today, tomorrow;
    gmtime_r(&(time_t){midnight}, &today);
    gmtime_r(&(time_t){midnight + DAY_S}, &tomorrow);
    bool day =
        has(cron, CRON_DAY, today.tm_mday) || (has(cron, CRON_DAY, 0) && tomorrow.tm_mday == 1);
    bool weekday = has(cron, CRON_WEEKDAY, today.tm_wday);
    return has(cron, CRON_MONTH, today.tm_mon + 1) &&
           (cron->starred[CRON_DAY] || cron->starred[CRON_WEEKDAY] ? day && weekday
                                                                   : day || weekday);
}

/* The first second of a day from `second` on that matches, or DAY_S. */
static int64_t next_in_day(const struct cron *cron, int64_t second) {
    while (second < DAY_S) {
        if (!has(cron, CRON_HOUR, second / HOUR_S))
            second += HOUR_S - second % HOUR_S;
        else if (!has(cron, CRON_MINUTE, second / 60 % 60))
            second += 60 - second % 60;
        else if (!has(cron, CRON_SECOND, second % 60))
            second++;
        else
            break;
    }
    return second;
}

static int64_t next_civil(const struct cron *cron, int64_t after) {
    int64_t from = MAX(after + 1, 0), midnight = from - from % DAY_S;
    for (int days = 0; days < SEARCH_DAYS; days++, midnight += DAY_S) {
        int64_t second =
            matches_day(cron, midnight) ? next_in_day(cron, MAX(from - midnight, 0)) : DAY_S;
        if (second < DAY_S)
            return midnight + second;
    }
    return TIME_NEVER;
}

int cron_parse(struct str text, struct cron *cron, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is(str_trim(text), words[i][0]))
            text = str_of(words[i][1]);
    *cron = (struct cron){.sets[CRON_SECOND] = 1};
    enum cron_field count = 0;
    for (struct str word; count < CRON_FIELDS && texts_next_word(&text, &word); count++)
        if (read_field(cron, count, word, err) < 0)
            return -1;
    if (count < CRON_SECOND || str_trim(text).len)
        return error_set(err, "it needs five fields: minute, hour, day, month and weekday");
    return next_civil(cron, 0) == TIME_NEVER ? error_set(err, "no date matches it") : 0;
}

static int64_t next_at_named_hours(const struct cron *cron, int64_t after) {
    for (int64_t civil = civil_of(after); (civil = next_civil(cron, civil)) != TIME_NEVER;)
        if (civil_instant(civil) > after)
            return civil_instant(civil);
    return TIME_NEVER;
}

/* Goes a day at a time, each at one offset from UTC. */
static int64_t next_at_pace(const struct cron *cron, int64_t after) {
    for (;;) {
        int64_t offset = civil_of(after + 1) - (after + 1);
        int64_t civil = next_civil(cron, after + offset);
        if (civil == TIME_NEVER)
            return TIME_NEVER;
        int64_t end = MIN(civil_next_shift(after + 1, after + DAY_S) - 1, after + DAY_S);
        if (civil - offset <= end)
            return civil - offset;
        after = MAX(end, civil - offset - 2 * (int64_t)DAY_S);
    }
}

int64_t cron_next(const struct cron *cron, int64_t after) {
    return cron->starred[CRON_HOUR] ? next_at_pace(cron, after) : next_at_named_hours(cron, after);
}

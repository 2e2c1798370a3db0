#include "ops/job_summary.h"

#include "ops/history/lookup.h"

#include <ctype.h>
#include <fnmatch.h>
#include <time.h>

enum {
    MICROSECONDS = 1000000
};

/* Salt lists the keywords as a last argument, with a mark. */
static struct value *join_arguments(struct arena *arena, const struct value *positional,
                                    const struct value *keywords) {
    struct value *all = value_list(arena);
    struct items items = items_of(positional);
    for (size_t i = 0; i < items.len; i++)
        value_append(all, items.at[i]);
    if (value_is(keywords, VALUE_MAP) && keywords->map.len) {
        struct value *marked = value_copy(arena, keywords);
        value_set_bool(marked, "__kwarg__", true);
        value_append(all, marked);
    }
    return all;
}

static struct value *describe_arguments(struct arena *arena, const struct value *summary) {
    const struct value *arg = value_get(summary, "arg"), *kwarg = value_get(summary, "kwarg");
    if (!value_is(value_get(summary, "fun"), VALUE_LIST))
        return join_arguments(arena, arg, kwarg);
    struct value *lists = value_list(arena);
    struct items args = items_of(arg), kwargs = items_of(kwarg);
    for (size_t i = 0; i < args.len; i++)
        value_append(lists,
                     join_arguments(arena, args.at[i], i < kwargs.len ? kwargs.at[i] : NULL));
    return lists;
}

/* A scheduled run gets its id when it arrives, which may be long after it started. */
static struct value *describe_start(struct arena *arena, const char *jid,
                                    const struct value *summary) {
    int64_t time_us;
    char text[64];
    if (!history_parse_jid(jid, &time_us))
        return value_text(arena, "");
    time_us = value_get_int(summary, "started_us", time_us);
    time_t seconds = time_us / MICROSECONDS;
    strftime(text, sizeof text, "%Y, %b %d %H:%M:%S", gmtime_r(&seconds, &(struct tm){0}));
    return value_printf(arena, "%s.%06d", text, (int)(time_us % MICROSECONDS));
}

struct value *job_summary_describe(struct arena *arena, const char *jid,
                                   const struct value *summary) {
    struct value *job = value_map(arena);
    value_set(job, "Function", value_get(summary, "fun") ?: value_text(arena, "unknown-function"));
    value_set(job, "Arguments", describe_arguments(arena, summary));
    value_set(job, "Target", value_get(summary, "tgt") ?: value_text(arena, "unknown-target"));
    value_set_text(job, "Target-type", value_get_text(summary, "tgt_type", "list"));
    value_set_text(job, "User", value_get_text(summary, "user", "root"));
    value_set(job, "StartTime", describe_start(arena, jid, summary));
    if (value_get(summary, "metadata"))
        value_set(job, "Metadata", value_get(summary, "metadata"));
    return job;
}

struct value *job_search_globs(struct arena *arena, const char *const *texts, size_t count) {
    struct value *globs = count ? value_list(arena) : NULL;
    for (size_t i = 0; i < count; i++)
        for (struct str rest = str_of(texts[i]), glob; str_next_field(&rest, ',', &glob);)
            value_append(globs, value_str(arena, str_trim(glob)));
    return globs;
}

/* Returns what follows the first of `formats` that fits, or NULL. */
static const char *read_first(const char *text, const char *const *formats, struct tm *parts) {
    for (; *formats; formats++) {
        struct tm tried = *parts;
        const char *rest = strptime(text, *formats, &tried);
        if (rest) {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

int job_search_time(const char *text, int64_t *time_us, struct error *err) {
    static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y, %b %d", "%b %d, %Y",
                                        "%b %d %Y", "%d %b %Y", "%Y %b %d",  NULL};
    static const char *const clocks[] = {" %H:%M:%S", " %H:%M", "T%H:%M:%S", "T%H:%M", "", NULL};
    struct tm parts = {0};
    int64_t fraction_us = 0;
    const char *rest = read_first(text, dates, &parts);
    if (rest && *(rest = read_first(rest, clocks, &parts)) == '.')
        for (int64_t unit = MICROSECONDS / 10; isdigit((unsigned char)*++rest); unit /= 10)
            fraction_us += (*rest - '0') * unit;
    if (!rest || (*rest && strcmp(rest, "Z") != 0))
        return error_set(err, "'%s' is no time that can be read; write 2030-01-31 12:00:00", text);
    *time_us = (int64_t)timegm(&parts) * MICROSECONDS + fraction_us;
    return 0;
}

/* `subject` is a string, or a list of which any one may match. */
static bool any_matches(const struct value *globs, const struct value *subject) {
    if (!globs)
        return true;
    struct items members = items_of(subject);
    for (size_t i = 0; i < members.len; i++)
        if (any_matches(globs, members.at[i]))
            return true;
    for (size_t i = 0; value_is(subject, VALUE_STR) && i < globs->list.len; i++)
        if (fnmatch(globs->list.items[i]->str.data, subject->str.data, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

bool job_search_matches(const struct job_search *search, const struct value *summary) {
    int64_t time_us;
    return history_parse_jid(value_get_text(summary, "jid", ""), &time_us) &&
           time_us >= search->from_us && time_us <= search->until_us &&
           any_matches(search->functions, value_get(summary, "fun")) &&
           any_matches(search->targets, value_get(summary, "tgt"));
}

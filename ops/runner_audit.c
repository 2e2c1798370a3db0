/* audit.list, which reads the master's record of who asked for what. */
#include "base/glob.h"
#include "base/merge.h"
#include "ops/job_summary.h"
#include "ops/runner.h"

#include <time.h>

struct audit_args {
    const char *user, *function, *start_time, *end_time;
    struct value *refused;
    int64_t limit;
};

#define ROW(...) ARG(struct audit_args, __VA_ARGS__, .keyword_only = true)

static const struct arg_spec list_spec[] = {
    ROW(user, ARG_TEXT, "A glob that the user's name matches.", .fallback = "*"),
    ROW(function, ARG_TEXT, "A glob that the function matches, or else the op.", .fallback = "*"),
    ROW(refused, ARG_ANY, "True for only the refusals, or False for none of them."),
    ROW(start_time, ARG_TEXT, "The earliest time, in UTC: 2030-01-31 12:00."),
    ROW(end_time, ARG_TEXT, "The latest time."),
    ROW(limit, ARG_INT, "How many of the latest to show, or 0 for all.", .fallback = "100"),
    {0},
};

struct search {
    const struct audit_args *args;
    int64_t from_us, until_us;
    struct value *found; /* Newest first. */
};

static bool names_function(const char *glob, const struct value *fun) {
    struct items several = items_of(fun);
    for (size_t i = 0; i < several.len; i++)
        if (names_function(glob, several.at[i]))
            return true;
    return strcmp(glob, "*") == 0 ||
           (value_is(fun, VALUE_STR) && glob_matches(glob, fun->str.data));
}

static bool is_wanted(const struct search *search, const struct value *record) {
    const struct audit_args *args = search->args;
    int64_t time_us = value_get_int(record, "time_us", 0);
    return time_us >= search->from_us && time_us <= search->until_us &&
           (!args->refused || args_as_bool(args->refused) == flag_of(record, "refused")) &&
           glob_matches(args->user, value_get_text(record, "user", "")) &&
           names_function(args->function, value_get(record, "fun") ?: value_get(record, "op"));
}

static struct value *describe(struct arena *arena, const struct value *record) {
    time_t seconds = value_get_int(record, "time_us", 0) / 1000000;
    char text[64];
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    struct value *shown = value_map(arena);
    value_set_text(shown, "time", text);
    merge_shallow(shown, value_copy(arena, record));
    value_remove(shown, value_text(arena, "time_us"));
    return shown;
}

static bool is_full(const struct search *search) {
    return search->args->limit > 0 && (int64_t)search->found->list.len >= search->args->limit;
}

/* Returns 1 if there may be more, after moving the request on to the next page. */
static int read_page(struct session *session, struct value *request, struct search *search) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const struct value *page = client_call(session->client, scratch, request, session->err);
    if (!page)
        return -1;
    for (size_t i = 0; i < page->list.len && !is_full(search); i++) {
        struct items pair = items_of(page->list.items[i]);
        if (pair.len != 2 || pair.at[0]->type != VALUE_INT || pair.at[1]->type != VALUE_MAP)
            return error_set(session->err, "a record is damaged");
        value_set_int(request, "before", pair.at[0]->integer);
        if (is_wanted(search, pair.at[1]))
            value_append(search->found, describe(session->arena, pair.at[1]));
    }
    return page->list.len && !is_full(search);
}

static struct value *audit_list(struct runner_call *call) {
    const struct audit_args *args = call->args;
    struct session *session = call->session;
    struct search search = {args, 0, INT64_MAX, value_list(session->arena)};
    if ((args->start_time &&
         job_search_time(args->start_time, &search.from_us, session->err) < 0) ||
        (args->end_time && job_search_time(args->end_time, &search.until_us, session->err) < 0))
        return NULL;
    struct value *request = master_request(session, "audit"), *records = value_list(session->arena);
    int status;
    while ((status = read_page(session, request, &search)) > 0)
        continue;
    for (size_t i = search.found->list.len; i > 0; i--)
        value_append(records, search.found->list.items[i - 1]);
    return status < 0 ? NULL : records;
}

const struct runner audit_runners[] = {
    {"audit.list", audit_list, list_spec, CLIENT_STORES,
     "List who ran what and where, and what was refused, oldest first."},
    {0},
};

#include "ops/history/lookup.h"

#include "base/clock.h"
#include "ops/history/postgres.h"
#include "proto/jid.h"
#include "router/history/copier_host.h"

#include <errno.h>
#include <stdlib.h>

/* $2 is the one user whose jobs may be seen, unless $3 says that all may. */
#define IS_VISIBLE "(load->>'user' = $2 OR $3)"

static const char read_load[] = "SELECT load FROM jids WHERE jid = $1 AND " IS_VISIBLE;
static const char read_loads[] =
    "SELECT (load - 'minions' - 'unreturned') || jsonb_build_object('jid', jid) FROM jids"
    " WHERE jid >= $1 AND NOT load ? 'same_as' AND " IS_VISIBLE;
/* Rows that Salt wrote may lack a retcode. */
static const char read_results[] =
    "SELECT json_build_object('id', id, 'return', return, 'retcode', coalesce(full_ret->'retcode',"
    "  to_jsonb((lower(success) <> 'true')::int))) FROM salt_returns WHERE jid = $1";

bool history_parse_jid(const char *jid, int64_t *time_us) {
    return jid_parse(str_bytes(jid, strcspn(jid, "_")), time_us);
}

static const struct value *ask_rights(struct session *session, const char *jid) {
    struct value *request = master_request(session, "job_rights");
    value_set_text(request, "jid", jid);
    return master_call_one(session, request, VALUE_MAP);
}

/* Until the first job is copied, there are no tables. */
static struct value *select_visible(struct session *session, struct postgres *pg,
                                    const char *statement, const char *jid,
                                    const struct value *rights, const char *all) {
    struct value *rows =
        postgres_run(pg, session->arena, session->err, statement, jid,
                     value_get_text(rights, "user", ""), flag_of(rights, all) ? "true" : "false");
    return rows || session->err->code != ENOENT ? rows : value_list(session->arena);
}

static void add_outcome(struct job_results *job, struct value *seen, struct outcome outcome) {
    if (value_find_str(seen, outcome.name))
        return;
    value_set_bool(seen, outcome.name.data, true);
    job->outcomes = arena_grow(job->arena, job->outcomes, job->len, &job->cap, sizeof outcome);
    job->outcomes[job->len++] = outcome;
}

static struct outcome describe_silence(const struct job_results *job, struct str name) {
    const struct value *fate = value_find_str(value_get(job->summary, "unreturned"), name);
    if (!fate)
        return (struct outcome){name, JOURNAL_PENDING,
                                .reason = STR("the shared history has no result from it yet")};
    return (struct outcome){name,
                            flag_of(fate, "started") ? JOURNAL_INTERRUPTED : JOURNAL_NOT_DELIVERED,
                            .reason = str_of(value_get_text(fate, "reason", ""))};
}

static void add_outcomes(struct job_results *job, struct items rows) {
    struct value *seen = value_map(job->arena);
    for (size_t i = 0; i < rows.len; i++)
        add_outcome(job, seen,
                    (struct outcome){str_of(value_get_text(rows.at[i], "id", "")), JOURNAL_RETURNED,
                                     value_get(rows.at[i], "return"),
                                     .retcode = value_get_int(rows.at[i], "retcode", 0)});
    struct items targets = items_of(value_get(job->summary, "minions"));
    for (size_t i = 0; i < targets.len; i++)
        if (value_is(targets.at[i], VALUE_STR))
            add_outcome(job, seen, describe_silence(job, targets.at[i]->str));
}

static int load_shared(struct session *session, const struct value *rights,
                       struct job_results *job) {
    CLEANUP(postgres_freep) struct postgres *pg = postgres_new(session->conf, session->err);
    const struct value *rows =
        pg ? select_visible(session, pg, read_load, job->jid, rights, "reads_all") : NULL;
    if (rows && rows->list.len) {
        job->summary = rows->list.items[0];
        rows = postgres_run(pg, session->arena, session->err, read_results,
                            value_get_text(job->summary, "same_as", job->jid));
    }
    if (!rows)
        return error_wrap(session->err, "looking for job %s in the shared history", job->jid);
    add_outcomes(job, items_of(rows));
    return 0;
}

int history_load_job(struct session *session, const char *jid, struct job_results *results) {
    if (!history_is_shared(session->conf))
        return job_load(session, jid, results);
    *results = (struct job_results){.arena = session->arena, .jid = jid};
    const struct value *rights = ask_rights(session, jid);
    if (!rights)
        return -1;
    bool may_ask = flag_of(rights, "reads_all") || flag_of(rights, "owns");
    bool may_be_here = !strchr(jid, '_');
    if (may_ask && may_be_here && job_load(session, jid, results) < 0)
        return -1;
    if (!results->summary && load_shared(session, rights, results) < 0)
        return -1;
    /* The master then refuses, and records that it did. */
    return results->summary || may_ask || !may_be_here ? 0 : job_load(session, jid, results);
}

static const char *jid_of(const struct value *summary) {
    return value_get_text(summary, "jid", "");
}

static int compare_jids(const void *a, const void *b) {
    return strcmp(jid_of(*(struct value *const *)a), jid_of(*(struct value *const *)b));
}

/* A scheduled run has another id at each master. */
static const char *identity_of(const struct value *summary) {
    return value_get_text(summary, "run", jid_of(summary));
}

static void merge_into(struct value *summaries, struct items shared) {
    struct value *known = value_map(summaries->list.arena);
    for (size_t i = 0; i < summaries->list.len; i++)
        value_set_bool(known, identity_of(summaries->list.items[i]), true);
    for (size_t i = 0; i < shared.len; i++)
        if (!value_get(known, identity_of(shared.at[i])))
            value_append(summaries, shared.at[i]);
    if (summaries->list.len > 1)
        qsort(summaries->list.items, summaries->list.len, sizeof *summaries->list.items,
              compare_jids);
}

struct value *history_list_jobs(struct session *session, int64_t from_us) {
    const struct conf *conf = session->conf;
    struct value *summaries = master_call(session, master_request(session, "jobs"));
    if (!summaries || !history_is_shared(conf))
        return summaries;
    const struct value *rights = ask_rights(session, "");
    if (!rights)
        return NULL;
    if (!from_us && conf->keep_jobs_seconds)
        from_us = clock_wall_us() - conf->keep_jobs_seconds * 1000000;
    struct jid_text first = jid_format(from_us > 0 ? from_us : 0);
    CLEANUP(postgres_freep) struct postgres *pg = postgres_new(conf, session->err);
    const struct value *shared =
        pg ? select_visible(session, pg, read_loads, first.text, rights, "lists_all") : NULL;
    if (!shared)
        session_warn(session, "listing only this master's own jobs: %s", session->err->text);
    merge_into(summaries, items_of(shared));
    return summaries;
}

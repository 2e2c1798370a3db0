/* Jobs for the topology page: the latest ones, and one job boiled down to counts for each relay and
 * groups of equal results. */
#include "api/page.h"

#include "base/repr.h"
#include "ops/fold.h"
#include "ops/outcomes.h"

#include <sys/param.h>

enum {
    MAX_JOBS = 200,
    MAX_GROUPS = 50,
    MAX_NAMED_TARGETS = 200, /* A larger job is told only in counts. */
    BRIEF_BYTES = 300,
    HOSTS_BYTES = 2000,
    RESULT_BYTES = 128 << 10, /* Of one group. */
    RESULTS_BYTES = 1 << 20,  /* Of all. */
};

enum stage {
    STAGE_SUCCEEDED,
    STAGE_FAILED,
    STAGE_LOST,
    STAGE_RUNNING,
    STAGE_WAITING,
    STAGES,
};

static const char *const stage_names[STAGES] = {"succeeded", "failed", "lost", "running",
                                                "waiting"};

static struct value *cut_to(struct arena *arena, struct str text, size_t max_bytes) {
    if (text.len <= max_bytes)
        return value_str(arena, text);
    while (max_bytes && (text.data[max_bytes] & 0xC0) == 0x80)
        max_bytes--;
    return value_printf(arena, "%.*s…", (int)max_bytes, text.data);
}

/* A list's items, or a map's as KEY=VALUE, parted by spaces as on a command line. */
static void add_words(struct buf *out, const struct value *value) {
    if (!value)
        return;
    size_t count = value_is(value, VALUE_MAP) ? value->map.len : items_of(value).len;
    if (value_is(value, VALUE_STR))
        buf_add(out, value->str);
    for (size_t i = 0; i < count && out->len <= BRIEF_BYTES; i++) {
        buf_add_text(out, out->len ? " " : "");
        if (value->type == VALUE_MAP) {
            repr_add_str(out, value->map.entries[i].key);
            buf_add_char(out, '=');
        }
        repr_add_str(out,
                     value->type == VALUE_MAP ? value->map.entries[i].value : value->list.items[i]);
    }
}

static struct value *words_of(struct arena *arena, const struct value *first,
                              const struct value *second) {
    CLEANUP(buf_free) struct buf words = {0};
    add_words(&words, first);
    add_words(&words, second);
    return cut_to(arena, buf_str(&words), BRIEF_BYTES);
}

static struct value *brief_of(struct arena *arena, const struct value *summary) {
    static const char *const texts[] = {"jid", "fun", "tgt", "tgt_type", "user"};
    struct value *brief = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        value_set(brief, texts[i], words_of(arena, value_get(summary, texts[i]), NULL));
    value_set(brief, "arguments",
              words_of(arena, value_get(summary, "arg"), value_get(summary, "kwarg")));
    value_set_int(brief, "targets", value_get_int(summary, "targets", 0));
    return brief;
}

/* The newest of the jobs that `request` lists, newest first. The history may be far longer, so the
 * briefs are made in two arenas by turns, of which the older is emptied whenever one is full. */
static struct value *latest_briefs(struct session *session, const struct value *request) {
    CLEANUP(arena_freep) struct arena *even = arena_new(), *odd = arena_new();
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct value *ring[MAX_JOBS];
    size_t count = 0;
    if (client_send(session->client, request, session->err) < 0)
        return NULL;
    for (struct client_event event;; count++, arena_reset(scratch)) {
        if (client_next(session->client, scratch, &event, session->err) < 0)
            return NULL;
        if (event.kind != CLIENT_ITEM)
            break;
        struct arena *arena = count / MAX_JOBS % 2 ? odd : even;
        if (count % MAX_JOBS == 0)
            arena_reset(arena);
        ring[count % MAX_JOBS] = brief_of(arena, event.value);
    }
    struct value *briefs = value_list(session->arena);
    while (count && briefs->list.len < MAX_JOBS)
        value_append(briefs, value_copy(session->arena, ring[--count % MAX_JOBS]));
    return briefs;
}

int page_jobs_get(struct api_call *call) {
    struct value *request = master_request(&call->session, "jobs");
    if (value_get(call->query, "after"))
        value_set(request, "after", value_get(call->query, "after"));
    struct value *jobs = latest_briefs(&call->session, request);
    request = master_request(&call->session, "jobs");
    value_set_bool(request, "open", true);
    struct value *open = jobs ? latest_briefs(&call->session, request) : NULL;
    if (!open)
        return -1;
    for (size_t i = 0; i < open->list.len; i++)
        open->list.items[i] = value_get(open->list.items[i], "jid");
    struct value *reply = value_map(call->arena);
    value_set(reply, "jobs", jobs);
    value_set(reply, "open", open);
    return api_reply(call, reply);
}

struct progress {
    struct arena *arena;
    const char *jid;
    struct value *summary;
    struct value *names[STAGES]; /* A list for each. */
    struct fold *fold;
};

static enum stage stage_of(const struct outcome *outcome) {
    if (outcome->kind == JOURNAL_RETURNED)
        return outcome->retcode ? STAGE_FAILED : STAGE_SUCCEEDED;
    if (journal_is_final(outcome->kind))
        return STAGE_LOST;
    return outcome->kind == JOURNAL_TARGET || outcome->queued ? STAGE_WAITING : STAGE_RUNNING;
}

static void take_outcome(void *visitor, const struct outcome *outcome) {
    struct progress *progress = visitor;
    enum stage stage = stage_of(outcome);
    value_append(progress->names[stage], value_str(progress->arena, outcome->name));
    if (journal_is_final(outcome->kind))
        fold_add(progress->fold, outcome->name,
                 outcome->value ?: outcome_describe(progress->arena, outcome, progress->jid, false),
                 stage != STAGE_SUCCEEDED);
}

/* Unlike job_load, this keeps only one copy of equal results. */
static int read_progress(struct session *session, struct progress *progress) {
    CLEANUP(outcomes_free)
    struct outcome_reader reader = {.visit = take_outcome, .visitor = progress};
    struct value *request = master_request(session, "job");
    value_set_text(request, "jid", progress->jid);
    if (client_send(session->client, request, session->err) < 0)
        return -1;
    for (struct client_event event = {0}; event.kind != CLIENT_END;) {
        if (client_next(session->client, session->arena, &event, session->err) < 0 ||
            (event.kind == CLIENT_ROW && outcomes_read(&reader, event.row, session->err) < 0))
            return -1;
        if (event.kind == CLIENT_ITEM)
            progress->summary = event.value;
    }
    outcomes_close(&reader);
    return 0;
}

static struct value *tally_new(struct arena *arena) {
    struct value *tally = value_map(arena);
    for (size_t stage = 0; stage < STAGES; stage++)
        value_set_int(tally, stage_names[stage], 0);
    return tally;
}

/* Counts each target at the parent that it has now. */
static int count_by_path(struct session *session, const struct progress *progress,
                         struct value *paths) {
    for (size_t stage = 0; stage < STAGES; stage++) {
        const struct value *found = page_locate(session, items_of(progress->names[stage]));
        if (!found)
            return -1;
        for (size_t i = 0; i < found->list.len; i++) {
            struct items where = items_of(found->list.items[i]);
            if (!where.len)
                continue;
            if (!value_find(paths, where.at[0]))
                value_put(paths, where.at[0], tally_new(session->arena));
            value_get(value_find(paths, where.at[0]), stage_names[stage])->integer++;
        }
    }
    return 0;
}

static void add_stages(struct value *reply, const struct progress *progress) {
    struct value *tally = value_map(progress->arena), *stages = value_map(progress->arena);
    bool are_few = value_get_int(progress->summary, "targets", 0) <= MAX_NAMED_TARGETS;
    for (size_t stage = 0; stage < STAGES; stage++) {
        struct items names = items_of(progress->names[stage]);
        value_set_int(tally, stage_names[stage], (int64_t)names.len);
        for (size_t i = 0; are_few && i < names.len; i++)
            value_put(stages, names.at[i], value_text(progress->arena, stage_names[stage]));
    }
    value_set(reply, "tally", tally);
    value_set(reply, "stages", stages);
}

static struct value *describe_group(struct arena *arena, const struct fold_group *group) {
    struct value *item = value_map(arena), *value = group->value;
    if (group->packed.len > RESULT_BYTES) {
        CLEANUP(buf_free) struct buf text = {0};
        repr_add_str(&text, value);
        value = cut_to(arena, buf_str(&text), RESULT_BYTES);
        value_set_bool(item, "is_cut", true);
    }
    value_set_int(item, "count", (int64_t)group->len);
    value_set(item, "hosts", cut_to(arena, group->hosts, HOSTS_BYTES));
    value_set_bool(item, "failed", group->failed);
    value_set(item, "value", value);
    return item;
}

/* Failures come first, so that a rare one is not what gets left out. */
static void add_groups(struct value *reply, const struct progress *progress) {
    size_t count, bytes = 0;
    struct fold_group *const *groups = fold_finish(progress->fold, &count);
    struct value *shown = value_list(progress->arena);
    for (int failed = 1; failed >= 0; failed--) {
        for (size_t i = 0; i < count && shown->list.len < MAX_GROUPS && bytes < RESULTS_BYTES;
             i++) {
            if (groups[i]->failed != failed)
                continue;
            value_append(shown, describe_group(progress->arena, groups[i]));
            bytes += MIN(groups[i]->packed.len, (size_t)RESULT_BYTES);
        }
    }
    value_set(reply, "groups", shown);
    value_set_int(reply, "groups_omitted", (int64_t)(count - shown->list.len));
}

int page_job_get(struct api_call *call) {
    struct progress progress = {.arena = call->arena,
                                .jid = value_get_text(call->query, "jid", ""),
                                .fold = fold_new(call->arena)};
    for (size_t stage = 0; stage < STAGES; stage++)
        progress.names[stage] = value_list(call->arena);
    if (read_progress(&call->session, &progress) < 0)
        return -1;
    if (!progress.summary)
        return api_refuse(call, STATUS_NOT_FOUND, "the history holds no job %s", progress.jid);
    struct value *reply = value_map(call->arena), *paths = value_map(call->arena);
    /* One who may not see the tree may still see the job. */
    if (value_get(call->query, "paths") && count_by_path(&call->session, &progress, paths) < 0 &&
        !api_was_denied(call))
        return -1;
    value_set(reply, "summary", brief_of(call->arena, progress.summary));
    value_set(reply, "paths", paths);
    add_stages(reply, &progress);
    add_groups(reply, &progress);
    return api_reply(call, reply);
}

#include "router/events/job_events.h"

#include "proto/event.h"
#include "proto/jid.h"
#include "router/schedule/scheduler.h"

#include <stdlib.h>

/* A large result, of which the parts so far. */
struct partial {
    LIST_ENTRY(partial) in_job;
    struct buf bytes;
    char name[];
};

struct open_job {
    int64_t jid;
    LIST_ENTRY(open_job) in_events;
    char *cause;
    struct buf summary;
    LIST_HEAD(, partial) partials;
};

struct job_events {
    struct bus *bus;
    struct job_store *store;
    struct table by_jid;
    LIST_HEAD(, open_job) jobs;
};

static struct str jid_of(const void *job) {
    return str_bytes(&((const struct open_job *)job)->jid, sizeof(int64_t));
}

static struct open_job *find(const struct job_events *events, int64_t jid) {
    return table_find(&events->by_jid, str_bytes(&jid, sizeof jid));
}

static bool remember(void *data, int64_t jid, struct str summary) {
    struct job_events *events = data;
    struct open_job *job = xcalloc(1, sizeof *job);
    job->jid = jid;
    buf_add(&job->summary, summary);
    table_add(&events->by_jid, job);
    LIST_INSERT_HEAD(&events->jobs, job, in_events);
    return false;
}

static void drop_partial(struct partial *partial) {
    LIST_REMOVE(partial, in_job);
    buf_free(&partial->bytes);
    free(partial);
}

static void forget(struct job_events *events, struct open_job *job) {
    for (struct partial *partial = LIST_FIRST(&job->partials), *next; partial; partial = next) {
        next = LIST_NEXT(partial, in_job);
        drop_partial(partial);
    }
    table_remove(&events->by_jid, job);
    LIST_REMOVE(job, in_events);
    buf_free(&job->summary);
    free(job->cause);
    free(job);
}

/* Salt has one list, whose last item holds the keywords. */
static struct value *arguments_of(struct arena *arena, const struct value *summary) {
    struct value *arg = value_get(summary, "arg"), *kwarg = value_get(summary, "kwarg");
    if (!value_is(arg, VALUE_LIST))
        arg = value_list(arena);
    if (value_is(kwarg, VALUE_MAP) && kwarg->map.len) {
        value_set_bool(kwarg, "__kwarg__", true);
        value_append(arg, kwarg);
    }
    return arg;
}

static const struct value *summary_of(struct arena *arena, const struct open_job *job) {
    struct error ignored;
    return unpack_value(arena, buf_str(&job->summary), &ignored);
}

static void publish(const struct job_events *events, const struct open_job *job, const char *tag,
                    const struct value *data) {
    CLEANUP(buf_free) struct buf packed = {0};
    event_pack_data(&packed, data);
    bus_publish(events->bus, &(struct bus_event){tag, "master", job->cause, buf_str(&packed)});
}

void job_events_issued(struct job_events *events, int64_t jid, struct str summary,
                       const char *cause, struct node *const *targets, size_t count) {
    static const char *const copied[] = {"jid", "tgt_type", "tgt", "user", "fun"};
    remember(events, jid, summary);
    struct open_job *job = find(events, jid);
    job->cause = cause ? xstrdup(cause) : NULL;
    if (!bus_wants_under(events->bus, "salt/job/"))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *described = summary_of(arena, job);
    struct value *data = value_map(arena), *names = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        value_set(data, copied[i], value_get(described, copied[i]) ?: value_null(arena));
    for (size_t i = 0; i < count; i++)
        value_append(names, value_str(arena, node_address(targets[i])));
    value_set(data, "arg", arguments_of(arena, described));
    value_set(data, "minions", names);
    value_set(data, "missing", value_list(arena));
    publish(events, job, arena_printf(arena, "salt/job/%s/new", jid_format(jid).text), data);
}

static struct partial *partial_of(const struct open_job *job, struct str name) {
    struct partial *partial;
    LIST_FOREACH (partial, &job->partials, in_job)
        if (str_is(name, partial->name))
            break;
    return partial;
}

/* Keeps a part only if it continues a result that may still fit. */
static void take_part(struct open_job *job, const struct journal_entry *entry) {
    struct partial *partial = partial_of(job, entry->name);
    if (!partial && entry->number == 0) {
        partial = xcalloc(1, sizeof *partial + entry->name.len + 1);
        memcpy(partial->name, entry->name.data, entry->name.len);
        LIST_INSERT_HEAD(&job->partials, partial, in_job);
    }
    if (!partial)
        return;
    if (entry->number == 0)
        partial->bytes.len = 0;
    if ((size_t)entry->number == partial->bytes.len &&
        partial->bytes.len < JOB_EVENT_RETURN_MAX_BYTES)
        buf_add(&partial->bytes, entry->data);
    else
        drop_partial(partial);
}

static struct value *value_of(struct arena *arena, struct partial *partial,
                              const struct journal_entry *entry) {
    struct error ignored;
    if (partial)
        buf_add(&partial->bytes, entry->data);
    return unpack_value(arena, partial ? buf_str(&partial->bytes) : entry->data, &ignored);
}

/* What all the results of one row have in common. */
struct returns {
    const struct job_events *events;
    struct open_job *job;
    struct jid_text jid;
    struct value *fun, *arguments;
    const char *schedule; /* The name of the scheduled job that this is a run of, or NULL. */
    struct arena *scratch;
};

static void fire_return(const struct returns *row, struct partial *partial,
                        const struct journal_entry *entry) {
    struct arena *arena = row->scratch;
    const char *tag =
        arena_printf(arena, "salt/job/%s/ret/%.*s", row->jid.text, STR_ARG(entry->name));
    if (!bus_wants(row->events->bus, tag))
        return;
    struct value *data = value_map(arena), *value = value_of(arena, partial, entry);
    value_set_text(data, "cmd", "_return");
    value_set_str(data, "id", entry->name);
    value_set_bool(data, "success", entry->number == 0);
    value_set(data, "return", value ?: value_text(arena, "VALUE_TRIMMED"));
    value_set_int(data, "retcode", entry->number);
    value_set_text(data, "jid", row->jid.text);
    value_set(data, "fun", row->fun);
    value_set(data, "fun_args", row->arguments);
    if (row->schedule)
        value_set_text(data, "schedule", row->schedule);
    publish(row->events, row->job, tag, data);
}

void job_events_row(struct job_events *events, int64_t jid, struct str row) {
    struct error ignored;
    if (!bus_wants_under(events->bus, "salt/job/"))
        return;
    if (!find(events, jid)) /* It was issued before a restart. */
        job_store_read_summaries(events->store, jid, jid, false, remember, events, &ignored);
    struct open_job *job = find(events, jid);
    if (!job)
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const struct value *summary = summary_of(arena, job);
    const char *user = value_get_text(summary, "user", "");
    bool is_scheduled = str_starts_with(str_of(user), STR(SCHEDULE_USER));
    struct returns returns = {events,
                              job,
                              jid_format(jid),
                              value_get(summary, "fun") ?: value_null(arena),
                              arguments_of(arena, summary),
                              is_scheduled ? user + strlen(SCHEDULE_USER) : NULL,
                              scratch};
    struct journal_entry entry;
    for (struct unpacker in = {.rest = row}; journal_read(&in, &entry); arena_reset(scratch)) {
        struct partial *partial = journal_is_final(entry.kind) ? partial_of(job, entry.name) : NULL;
        if (entry.kind == JOURNAL_PART)
            take_part(job, &entry);
        if (entry.kind == JOURNAL_RETURNED)
            fire_return(&returns, partial, &entry);
        if (partial)
            drop_partial(partial);
    }
}

void job_events_closed(struct job_events *events, int64_t jid) {
    struct open_job *job = find(events, jid);
    if (job)
        forget(events, job);
}

void job_events_recorded(struct job_events *events, int64_t jid, struct str summary,
                         struct str row) {
    remember(events, jid, summary);
    job_events_row(events, jid, row);
    job_events_closed(events, jid);
}

const char *job_events_cause(const struct job_events *events, int64_t jid) {
    const struct open_job *job = find(events, jid);
    return job ? job->cause : NULL;
}

struct job_events *job_events_new(struct bus *bus, struct job_store *store) {
    struct job_events *events = xmalloc(sizeof *events);
    *events = (struct job_events){bus, store, .by_jid.key_of = jid_of};
    return events;
}

void job_events_free(struct job_events *events) {
    for (struct open_job *job = LIST_FIRST(&events->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, in_events);
        forget(events, job);
    }
    table_free(&events->by_jid);
    free(events);
}

#include "router/reports/history.h"

#include "base/clock.h"
#include "proto/jid.h"
#include "router/schedule/scheduler.h"

static struct value *field_of(const struct value *call, const char *key, struct value *fallback) {
    struct value *value = value_get(call, key);
    return value_is(value, fallback->type) ? value : fallback;
}

/* The id, the target and the user are this master's word, whatever the call says. */
static struct value *describe(struct arena *arena, int64_t jid, struct str address,
                              const struct value *call) {
    const char *name = value_get_text(call, "schedule", "");
    struct value *job = value_map(arena), *metadata = value_get(call, "metadata");
    value_set_text(job, "jid", jid_format(jid).text);
    value_set(job, "fun", value_printf(arena, "%.255s", value_get_text(call, "fun", "")));
    value_set(job, "arg", field_of(call, "arg", value_list(arena)));
    value_set(job, "kwarg", field_of(call, "kwarg", value_map(arena)));
    value_set_str(job, "tgt", address);
    value_set_text(job, "tgt_type", "glob");
    value_set(job, "user", value_printf(arena, SCHEDULE_USER "%.255s", name));
    value_set_int(job, "targets", 1);
    if (metadata)
        value_set(job, "metadata", metadata);
    return job;
}

uint64_t history_add(struct master *master, struct str address, int64_t serial,
                     const struct value *call, int64_t age_us, int64_t retcode, struct str value) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf summary = {0}, row = {0};
    /* Only a job with effects is stored as open, and this one is over. */
    struct job_spec spec = {.jid = job_store_next_jid(master->job_store), .pure = true};
    struct value *job = describe(arena, spec.jid, address, call);
    value_set_int(job, "started_us", clock_wall_us() - age_us);
    value_set(job, "run", value_printf(arena, "%lld %.*s", (long long)serial, STR_ARG(address)));
    pack_value(&summary, job);
    journal_write(&row, &(struct journal_entry){JOURNAL_TARGET, .name = address});
    journal_write(&row, &(struct journal_entry){value.len ? JOURNAL_RETURNED : JOURNAL_INTERRUPTED,
                                                address, retcode,
                                                value.len ? value : STR("its worker died")});
    job_store_add(master->job_store, &spec, buf_str(&summary));
    job_events_recorded(master->herald->jobs, spec.jid, buf_str(&summary), buf_str(&row));
    return job_store_add_row(master->job_store, spec.jid, 0, buf_str(&row));
}

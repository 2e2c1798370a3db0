/* An orchestration runs in its caller's process, which tells the master of its start and its end.
 * In the history it is a closed job with one target, whose result comes in a second row. */
#include "router/requests.h"

#include "proto/event.h"
#include "proto/jid.h"

#define FUN "runner.state.orchestrate"

enum {
    RESULT_ROW = 1
};

static struct value *field_of(const struct request *request, const char *key) {
    return value_get(request->fields, key) ?: value_null(request->arena);
}

/* Salt's `fun_args` is a list, whose last item holds the keywords. */
static struct value *event_data(const struct request *request, int64_t jid) {
    struct value *data = value_map(request->arena), *arguments = value_list(request->arena);
    value_append(arguments, field_of(request, "mods"));
    value_append(arguments, field_of(request, "kwarg"));
    value_set_text(data, "fun", FUN);
    value_set(data, "fun_args", arguments);
    value_set_text(data, "jid", jid_format(jid).text);
    value_set_text(data, "user", request->caller->user.name);
    return data;
}

static void fire(const struct request *request, const char *stage, const struct value *data) {
    const char *tag =
        arena_printf(request->arena, "salt/run/%s/%s", value_get_text(data, "jid", ""), stage);
    CLEANUP(buf_free) struct buf packed = {0};
    event_pack_data(&packed, data);
    bus_publish(((struct master *)request->server)->bus,
                &(struct bus_event){tag, "master", guard_cause(request), buf_str(&packed)});
}

static struct value *summary_of(const struct request *request, int64_t jid) {
    struct value *summary = value_map(request->arena);
    value_set_text(summary, "jid", jid_format(jid).text);
    value_set_text(summary, "fun", FUN);
    value_set(summary, "arg", value_list(request->arena));
    value_append(value_get(summary, "arg"), field_of(request, "mods"));
    value_set(summary, "kwarg", field_of(request, "kwarg"));
    value_set(summary, "tgt", field_of(request, "name"));
    value_set_text(summary, "tgt_type", "glob");
    value_set_text(summary, "user", request->caller->user.name);
    value_set_int(summary, "targets", 1);
    return summary;
}

static int read_name(const struct request *request, struct str *name, struct error *err) {
    *name = str_of(value_get_text(request->fields, "name", ""));
    return name_valid(*name) && value_is(value_get(request->fields, "kwarg"), VALUE_MAP)
               ? 0
               : error_set(err, "an orchestration needs a name, and a map as its kwarg");
}

int request_orchestration_began(struct request *request, struct error *err) {
    struct job_store *store = ((struct master *)request->server)->job_store;
    struct str name;
    if (read_name(request, &name, err) < 0)
        return -1;
    struct job_spec spec = {.jid = job_store_next_jid(store), .pure = true}; /* Never open. */
    const struct value *summary = summary_of(request, spec.jid);
    CLEANUP(buf_free) struct buf packed = {0}, row = {0};
    pack_value(&packed, summary);
    journal_write(&row, &(struct journal_entry){JOURNAL_TARGET, .name = name});
    journal_write(&row, &(struct journal_entry){JOURNAL_PENDING, name, PENDING_STARTED,
                                                STR("it is still running, or was cut short")});
    job_store_add(store, &spec, buf_str(&packed));
    job_store_add_row(store, spec.jid, 0, buf_str(&row));
    fire(request, "new", event_data(request, spec.jid));
    return request_finish_when_stored(request, job_store_db(store), summary, err);
}

static bool is_another_kind(void *arena, int64_t jid UNUSED, struct str summary) {
    return !value_is_text(value_get(unpack_value(arena, summary, &(struct error){0}), "fun"), FUN);
}

static bool keep_index(void *last, int64_t index, struct str row UNUSED) {
    *(int64_t *)last = index;
    return true;
}

/* False too for one that has been purged meanwhile. */
static bool awaits_result(const struct request *request, struct job_store *store, int64_t jid) {
    struct error ignored;
    int64_t last_row = -1;
    return job_store_read_summaries(store, jid, jid, false, is_another_kind, request->arena,
                                    &ignored) > 0 &&
           job_store_read_rows(store, jid, 0, keep_index, &last_row, &ignored) == 0 &&
           last_row == RESULT_ROW - 1;
}

int request_orchestration_ended(struct request *request, struct error *err) {
    struct job_store *store = ((struct master *)request->server)->job_store;
    struct str name;
    int64_t jid, retcode = value_get_int(request->fields, "retcode", 1);
    if (read_name(request, &name, err) < 0 || request_jid(request, &jid, err) < 0)
        return -1;
    CLEANUP(buf_free) struct buf result = {0}, row = {0};
    pack_value(&result, field_of(request, "return"));
    journal_write(&row, &(struct journal_entry){JOURNAL_RETURNED, name, retcode, buf_str(&result)});
    if (awaits_result(request, store, jid))
        job_store_add_row(store, jid, RESULT_ROW, buf_str(&row));
    struct value *data = event_data(request, jid);
    value_set_bool(data, "success", retcode == 0);
    value_set(data, "return",
              result.len > JOB_EVENT_RETURN_MAX_BYTES ? value_text(request->arena, "VALUE_TRIMMED")
                                                      : field_of(request, "return"));
    fire(request, "ret", data);
    return request_finish_when_stored(request, job_store_db(store), NULL, err);
}

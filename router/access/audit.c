#include "router/access/audit.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/repr.h"
#include "proto/jid.h"
#include "router/access/caller.h"
#include "router/master.h"

#include <sys/param.h>

enum {
    FIELD_MAX_BYTES = 1024,
    MAX_NAMES = 100,
    PAGE_RECORDS = 1000,
    REFUSALS_SHARE = 4, /* They get a quarter of the room, so that they push out nothing else. */
    UNSTORED_MAX_BYTES = 64 << 20,
};

/* Whatever its op, these fields of a request are kept. */
static const char *const kept_fields[] = {"op",       "kind", "fun",    "arg",  "kwarg",   "tgt",
                                          "tgt_type", "jid",  "action", "keys", "address", "tag"};

static struct value *shortened(struct arena *arena, struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    pack_value(&text, value);
    if (text.len <= FIELD_MAX_BYTES)
        return value;
    text.len = 0;
    repr_add(&text, value);
    size_t len = MIN(text.len, FIELD_MAX_BYTES);
    while (len < text.len && (text.data[len] & 0xC0) == 0x80) /* Inside a character. */
        len--;
    return value_printf(arena, "%.*s...", (int)len, text.data);
}

static struct value *describe(const struct request *request) {
    struct arena *arena = request->arena;
    struct value *record = value_map(arena);
    value_set_int(record, "time_us", clock_wall_us());
    value_set_text(record, "user", request->caller->user.name);
    value_set_int(record, "uid", request->uid);
    for (size_t i = 0; i < COUNT_OF(kept_fields); i++) {
        struct value *field = value_get(request->fields, kept_fields[i]);
        if (value_truthy(field))
            value_set(record, kept_fields[i], shortened(arena, field));
    }
    return record;
}

static void store(const struct request *request, const struct value *record) {
    const struct master *master = request->server;
    const struct db *db = job_store_db(master->job_store);
    if (db_problem(db) && db_backlog_bytes(db) > UNSTORED_MAX_BYTES) {
        log_error("a request by %s is left out of the audit record, as the master %s",
                  request->caller->user.name, db_problem(db));
        return;
    }
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, record);
    bool refused = value_get(record, "refused");
    int64_t room = value_get_int(master->conf->settings, "audit_max_bytes", 0);
    job_store_add_audit(master->job_store, refused, buf_str(&packed),
                        refused ? room / REFUSALS_SHARE : room - room / REFUSALS_SHARE);
}

void audit_note(const struct request *request) {
    store(request, describe(request));
}

void audit_note_job(const struct request *request, int64_t jid, const struct selection *targets) {
    struct value *record = describe(request), *names = value_list(request->arena);
    for (size_t i = 0; i < MIN(targets->len, MAX_NAMES); i++)
        value_append(names, value_str(request->arena, node_address(targets->nodes[i])));
    value_set_text(record, "jid", jid_format(jid).text);
    value_set_int(record, "targets", (int64_t)targets->len);
    value_set(record, "names", names);
    store(request, record);
}

void audit_note_refusal(const struct request *request, const char *reason) {
    struct value *record = describe(request);
    value_set_text(record, "refused", reason);
    store(request, record);
}

struct page {
    struct request *request;
    uint64_t ticket;
    int sent;
};

static bool send_record(void *data, int64_t id, struct str record) {
    struct page *page = data;
    CLEANUP(buf_free) struct buf item = {0};
    pack_list(&item, 2);
    pack_int(&item, id);
    buf_add(&item, record);
    request_send_packed(page->request, buf_str(&item));
    return ++page->sent < PAGE_RECORDS && request_has_room(page->request);
}

int request_audit(struct request *request, struct error *err) {
    struct job_store *store = ((struct master *)request->server)->job_store;
    struct db *db = job_store_db(store);
    struct page *page = request->state;
    if (!page) {
        page = request->state = arena_alloc(request->arena, sizeof *page);
        *page = (struct page){request, .ticket = db_hurry(db)};
    }
    if (db_committed(db) < page->ticket && !db_problem(db))
        return REPLY_GOES_ON;
    int64_t before = value_get_int(request->fields, "before", INT64_MAX);
    return job_store_read_audit(store, before, send_record, page, err) < 0 ? -1 : REPLY_COMPLETE;
}

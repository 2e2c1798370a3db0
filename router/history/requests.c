/* What the copier and the readers of the shared history ask of their master. */
#include "router/requests.h"

#include "proto/jid.h"
#include "router/history/copier_host.h"

enum {
    PAGE_JOBS = 256
};

struct page {
    struct request *request;
    uint64_t ticket; /* Of the removal of what is done. */
    bool is_progress;
    int count;
};

static bool send_job(void *data, int64_t jid, int64_t last_row) {
    struct page *page = data;
    struct value *item = value_map(page->request->arena);
    value_set_text(item, "jid", jid_format(jid).text);
    value_set_int(item, "last_row", last_row);
    request_send_item(page->request, item);
    return ++page->count < PAGE_JOBS;
}

/* Each commit wakes this. */
static int send_page(struct request *request, struct error *err) {
    const struct master *master = request->server;
    struct page *page = request->state;
    if (db_committed(job_store_db(master->job_store)) < page->ticket)
        return REPLY_GOES_ON;
    if (job_store_read_uncopied(master->job_store, send_job, page, err) < 0)
        return -1;
    if (page->is_progress || !page->count || !copier_host_stalled_ms(master->copier))
        copier_host_note_progress(master->copier, !page->count);
    return page->count ? REPLY_COMPLETE : REPLY_GOES_ON;
}

int request_uncopied(struct request *request, struct error *err) {
    const struct master *master = request->server;
    const struct value *done = value_get(request->fields, "done");
    struct page *page = request->state = arena_alloc(request->arena, sizeof *page);
    *page = (struct page){request, .is_progress = value_truthy(done)};
    for (size_t i = 0; value_is(done, VALUE_LIST) && i < done->list.len; i++) {
        int64_t jid;
        if (!jid_parse(str_of(value_get_text(done->list.items[i], "jid", "")), &jid))
            return error_set(err, "'done' takes the items of an earlier reply");
        job_store_note_copied(master->job_store, jid,
                              value_get_int(done->list.items[i], "last_row", -1));
    }
    page->ticket = db_hurry(job_store_db(master->job_store));
    request->step = send_page;
    return send_page(request, err);
}

int request_job_rights(struct request *request, struct error *err UNUSED) {
    const struct caller *caller = request->caller;
    struct value *rights = value_map(request->arena);
    value_set_text(rights, "user", caller->user.name);
    value_set_bool(rights, "lists_all", !caller->acl || caller->sees_all_jobs);
    value_set_bool(rights, "reads_all", guard_reads_all_jobs(request));
    value_set_bool(rights, "owns", guard_owns_job(request));
    request_send_item(request, rights);
    return REPLY_COMPLETE;
}

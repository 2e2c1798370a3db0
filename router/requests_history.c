/* Watching jobs and looking them up. A watch is only a position in the job's journal, so a reader
 * that is slow costs the master nothing: it reads from the store when it has room. */
#include "router/requests.h"

#include "proto/jid.h"

struct watch {
    int64_t jid, next_row;
    bool direct;
    bool settled; /* Its last row is among the writes up to `ticket`. */
    uint64_t ticket;
    bool has_gap;
    struct request *request;
};

static struct job_store *store_of(const struct request *request) {
    return ((const struct master *)request->server)->job_store;
}

static bool send_row(void *data, int64_t index, struct str row) {
    struct watch *watch = data;
    watch->has_gap = index != watch->next_row++;
    if (!watch->has_gap)
        request_send_row(watch->request, row);
    return !watch->has_gap && request_has_room(watch->request);
}

static bool stop_at_first(void *data UNUSED, int64_t jid UNUSED, struct str summary UNUSED) {
    return false;
}

static int step_watch(struct request *request, struct error *err) {
    struct watch *watch = request->state;
    struct job_store *store = store_of(request);
    const struct db *db = job_store_db(store);
    if (watch->direct)
        return watch->settled ? REPLY_COMPLETE : REPLY_GOES_ON;
    if (!request_has_room(request))
        return REPLY_GOES_ON;
    int stopped = job_store_read_rows(store, watch->jid, watch->next_row, send_row, watch, err);
    if (stopped < 0)
        return -1;
    if (!watch->has_gap && !stopped && (!watch->settled || db_committed(db) < watch->ticket))
        return db_problem(db)
                   ? error_set(err, "the master %s; results wait at the agents until it can",
                               db_problem(db))
                   : REPLY_GOES_ON;
    if (!watch->has_gap && stopped)
        return REPLY_GOES_ON;
    int kept = watch->has_gap ? 0
                              : job_store_read_summaries(store, watch->jid, watch->jid, false,
                                                         stop_at_first, NULL, err);
    if (kept == 0)
        return error_set(err, "job %s is not in the history, or has been purged from it",
                         jid_format(watch->jid).text);
    return kept < 0 ? -1 : REPLY_COMPLETE;
}

void watch_begin(struct request *request, int64_t jid, bool direct) {
    struct watch *watch = request->state = arena_alloc(request->arena, sizeof *watch);
    *watch = (struct watch){.jid = jid, .direct = direct, .request = request};
    request->step = step_watch;
}

static struct watch *watch_of(const struct request *request, int64_t jid) {
    struct watch *watch = request->step == step_watch ? request->state : NULL;
    return watch && watch->jid == jid ? watch : NULL;
}

void watches_on_row(struct master *master, int64_t jid, struct str row) {
    for (struct request *request = local_first(master->local); request;
         request = TAILQ_NEXT(request, in_local)) {
        struct watch *watch = watch_of(request, jid);
        if (watch && (watch->direct &= request_has_room(request)))
            send_row(watch, watch->next_row, row);
    }
}

void watches_on_output(void *master, int64_t jid, struct str address, struct str lines) {
    CLEANUP(buf_free) struct buf item = {0};
    pack_map(&item, 2);
    pack_str(&item, STR("name"));
    pack_str(&item, address);
    pack_str(&item, STR("lines"));
    pack_str(&item, lines);
    for (struct request *request = local_first(((struct master *)master)->local); request;
         request = TAILQ_NEXT(request, in_local))
        if (watch_of(request, jid) && value_truthy(value_get(request->fields, "follow")) &&
            request_has_room(request))
            request_send_packed(request, buf_str(&item));
}

static void settle(struct watch *watch) {
    watch->settled = true;
    if (!watch->direct)
        watch->ticket = db_hurry(job_store_db(store_of(watch->request)));
}

void watches_on_settled(struct master *master, int64_t jid) {
    for (struct request *request = local_first(master->local); request;
         request = TAILQ_NEXT(request, in_local)) {
        struct watch *watch = watch_of(request, jid);
        if (watch && !watch->settled) {
            settle(watch);
            request_wake(request);
        }
    }
}

int request_watch(struct request *request, struct error *err) {
    int64_t jid;
    if (request_jid(request, &jid, err) < 0)
        return -1;
    watch_begin(request, jid, false);
    struct watch *watch = request->state;
    watch->next_row = value_get_int(request->fields, "from_row", 0);
    if (!ledger_is_waiting(&master_enter(request->server)->ledger, jid))
        settle(watch);
    return step_watch(request, err);
}

/* The summaries from one id to another, as the store stands once `ticket` is in it. */
struct listing {
    int64_t next_jid, last_jid;
    uint64_t ticket;
    bool only_open, with_rows;
    struct request *request;
};

static bool send_summary(void *data, int64_t jid, struct str summary) {
    struct listing *listing = data;
    if (listing->with_rows || guard_shows_job(listing->request, summary))
        request_send_packed(listing->request, summary);
    listing->next_jid = jid + 1;
    return listing->with_rows || request_has_room(listing->request);
}

static int step_listing(struct request *request, struct error *err) {
    struct listing *listing = request->state;
    struct job_store *store = store_of(request);
    const struct db *db = job_store_db(store);
    if ((db_committed(db) < listing->ticket && !db_problem(db)) || !request_has_room(request))
        return REPLY_GOES_ON;
    int status = job_store_read_summaries(store, listing->next_jid, listing->last_jid,
                                          listing->only_open, send_summary, listing, err);
    if (status != 0)
        return status < 0 ? -1 : REPLY_GOES_ON;
    if (!listing->with_rows || listing->next_jid == listing->last_jid)
        return REPLY_COMPLETE;
    watch_begin(request, listing->last_jid, false);
    struct watch *watch = request->state;
    watch->settled = true;
    watch->next_row = value_get_int(request->fields, "from_row", 0);
    return step_watch(request, err);
}

static int begin_listing(struct request *request, struct listing wanted, struct error *err) {
    struct listing *listing = request->state = arena_alloc(request->arena, sizeof *listing);
    *listing = wanted;
    listing->request = request;
    if (!value_truthy(value_get(request->fields, "as_stored")))
        listing->ticket = db_hurry(job_store_db(store_of(request)));
    request->step = step_listing;
    return step_listing(request, err);
}

int request_job(struct request *request, struct error *err) {
    int64_t jid;
    if (request_jid(request, &jid, err) < 0)
        return -1;
    return begin_listing(
        request, (struct listing){.next_jid = jid, .last_jid = jid, .with_rows = true}, err);
}

int request_jobs(struct request *request, struct error *err) {
    bool only_open = value_truthy(value_get(request->fields, "open"));
    const char *after = value_get_text(request->fields, "after", NULL);
    int64_t jid = -1;
    if (after && !jid_parse(str_of(after), &jid))
        return error_set(err, "after must be a job id, which has 20 digits");
    return begin_listing(
        request,
        (struct listing){.next_jid = jid + 1, .last_jid = INT64_MAX, .only_open = only_open}, err);
}

#include "router/job_store.h"

#include "base/clock.h"
#include "base/log.h"
#include "proto/jid.h"
#include "router/timer.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define FILE_NAME "mangrove-jobs.db"

enum {
    PURGE_CHECK_MS = 1000,
    PURGE_STEP_JOBS = 2000,
    PURGE_STEP_BYTES = 64 << 20,
    JOB_OVERHEAD_BYTES = 64,
    JID_SKIP_US = 1000 * 1000,
};

enum statement {
    ADD_JOB,
    OPEN_JOB,
    CLOSE_JOB,
    ADD_ROW,
    PURGE_JOBS,
    PURGE_ROWS,
    LAST_JID,
    OPEN_JOBS,
    SUMMARIES,
    OPEN_SUMMARIES,
    ROWS,
    BYTES_USED,
    OLDEST_CLOSED,
    SET_MARK,
    MARK,
    MARKS,
    DROP_MARK,
    ADD_AUDIT,
    TRIM_AUDIT,
    AUDIT,
    AUDIT_BYTES,
    MARK_UNCOPIED,
    MARK_COPIED,
    PURGE_UNCOPIED,
    UNCOPIED,
    COUNT_UNCOPIED,
};

#define IS_CLOSED "jid NOT IN (SELECT jid FROM open_jobs)"
#define IS_COPIED "jid NOT IN (SELECT jid FROM uncopied)"
/* An audit record's position is the sum of the sizes of those of its kind, up to its own. */
#define AUDIT_EDGE(extreme) "(SELECT " extreme "(position) FROM audit WHERE refused = ?1)"

static const char *const statements[] = {
    [ADD_AUDIT] = "INSERT INTO audit VALUES (NULL, ?1, ifnull(" AUDIT_EDGE("max") ", 0) + ?2, ?3)",
    [TRIM_AUDIT] =
        "DELETE FROM audit WHERE refused = ?1 AND position <= " AUDIT_EDGE("max") " - ?2",
    [AUDIT] = "SELECT id, record FROM audit WHERE id < ? ORDER BY id DESC",
    [AUDIT_BYTES] = "SELECT " AUDIT_EDGE("max") " - " AUDIT_EDGE("min"),
    [SET_MARK] = "INSERT OR REPLACE INTO marks VALUES (?, ?, ?)",
    [MARK] = "SELECT serial FROM marks WHERE address = ? AND key = ?",
    [MARKS] = "SELECT address, key FROM marks",
    [DROP_MARK] = "DELETE FROM marks WHERE address = ? AND key = ?",
    [ADD_JOB] = "INSERT INTO jobs VALUES (?, zstd(?))",
    [OPEN_JOB] = "INSERT INTO open_jobs VALUES (?, ?, ?, ?)",
    [CLOSE_JOB] = "DELETE FROM open_jobs WHERE jid = ?",
    [ADD_ROW] = "INSERT INTO journal VALUES (?, ?, zstd(?))",
    [PURGE_JOBS] = "DELETE FROM jobs WHERE jid <= ? AND " IS_CLOSED " AND " IS_COPIED,
    [PURGE_ROWS] = "DELETE FROM journal WHERE jid <= ? AND " IS_CLOSED " AND " IS_COPIED,
    [PURGE_UNCOPIED] = "DELETE FROM uncopied WHERE jid <= ? AND " IS_CLOSED,
    [MARK_UNCOPIED] = "INSERT OR REPLACE INTO uncopied VALUES (?, ?)",
    [MARK_COPIED] = "DELETE FROM uncopied WHERE jid = ? AND last_row = ?",
    [UNCOPIED] = "SELECT jid, last_row FROM uncopied ORDER BY jid",
    [COUNT_UNCOPIED] = "SELECT count(*) FROM uncopied",
    [LAST_JID] = "SELECT max(jid) FROM jobs",
    [OPEN_JOBS] = "SELECT jid, call, window_ms, plan FROM open_jobs ORDER BY jid",
    [SUMMARIES] = "SELECT jid, unzstd(summary) FROM jobs WHERE jid BETWEEN ? AND ? ORDER BY jid",
    [OPEN_SUMMARIES] = "SELECT jid, unzstd(summary) FROM open_jobs CROSS JOIN jobs USING (jid)"
                       " WHERE open_jobs.jid BETWEEN ? AND ? ORDER BY open_jobs.jid",
    [ROWS] = "SELECT row, unzstd(entries) FROM journal WHERE jid = ? AND row >= ? ORDER BY row",
    [BYTES_USED] = "SELECT (page_count - freelist_count) * page_size"
                   " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    [OLDEST_CLOSED] =
        "SELECT jid, length(summary) +"
        " (SELECT total(length(entries)) FROM journal WHERE jid = jobs.jid), " IS_COPIED
        " FROM jobs WHERE " IS_CLOSED " ORDER BY jid",
};

static const struct db_spec db_spec = {
    .version = 1,
    .schema = "CREATE TABLE jobs (jid INTEGER PRIMARY KEY, summary BLOB);"
              "CREATE TABLE audit (id INTEGER PRIMARY KEY, refused INTEGER, position INTEGER,"
              "                    record BLOB);"
              "CREATE INDEX audit_by_position ON audit (refused, position);"
              "CREATE TABLE marks (address BLOB PRIMARY KEY, key BLOB, serial) WITHOUT ROWID;"
              "CREATE TABLE open_jobs (jid INTEGER PRIMARY KEY, call BLOB, window_ms INTEGER,"
              "                        plan BLOB);"
              "CREATE TABLE uncopied (jid INTEGER PRIMARY KEY, last_row INTEGER);"
              "CREATE TABLE journal (jid INTEGER, row INTEGER, entries BLOB, UNIQUE (jid, row))",
    .statements = statements,
    .statement_count = COUNT_OF(statements),
};

struct job_store {
    struct db *db;
    struct event *purge_timer;
    uint64_t purge_ticket;
    int64_t last_jid, keep_seconds, max_bytes, unchecked_bytes;
    bool shared;
};

struct db *job_store_db(const struct job_store *store) {
    return store->db;
}

void job_store_set_caps(struct job_store *store, int64_t keep_seconds, int64_t max_bytes) {
    store->keep_seconds = keep_seconds;
    store->max_bytes = max_bytes;
}

int64_t job_store_next_jid(struct job_store *store) {
    int64_t now_us = clock_wall_us();
    return store->last_jid = MAX(store->last_jid + 1, now_us);
}

uint64_t job_store_add(struct job_store *store, const struct job_spec *spec, struct str summary) {
    if (!spec->pure) {
        CLEANUP(buf_free) struct buf plan = {0};
        plan_write(&plan, &spec->plan);
        db_write(store->db, OPEN_JOB, "ibib", spec->jid, spec->call, spec->window_ms,
                 buf_str(&plan));
    }
    return db_write(store->db, ADD_JOB, "ib", spec->jid, summary);
}

uint64_t job_store_add_row(struct job_store *store, int64_t jid, int64_t index, struct str row) {
    /* So that a burst cannot carry the history far past its cap before the next check. */
    if ((store->unchecked_bytes += (int64_t)row.len) > store->max_bytes / 4) {
        store->unchecked_bytes = 0;
        timer_start(store->purge_timer, 0);
    }
    if (store->shared)
        db_write(store->db, MARK_UNCOPIED, "ii", jid, index);
    return db_write(store->db, ADD_ROW, "iib", jid, index, row);
}

void job_store_close(struct job_store *store, int64_t jid) {
    db_write(store->db, CLOSE_JOB, "i", jid);
}

static int visit_all(struct db_query *rows, job_store_visitor *visit, void *data,
                     struct error *err) {
    while (db_next(rows))
        if (!visit(data, db_int(rows, 0), db_bytes(rows, 1)))
            return 1;
    return db_query_check(rows, err);
}

int job_store_read_summaries(struct job_store *store, int64_t first, int64_t last, bool only_open,
                             job_store_visitor *visit, void *data, struct error *err) {
    DB_QUERY(rows, store->db, only_open ? OPEN_SUMMARIES : SUMMARIES, "ii", first, last);
    return visit_all(&rows, visit, data, err);
}

int job_store_read_rows(struct job_store *store, int64_t jid, int64_t first,
                        job_store_visitor *visit, void *data, struct error *err) {
    DB_QUERY(rows, store->db, ROWS, "ii", jid, first);
    return visit_all(&rows, visit, data, err);
}

void job_store_add_audit(struct job_store *store, bool refused, struct str record,
                         int64_t max_bytes) {
    db_write(store->db, ADD_AUDIT, "iib", (int64_t)refused,
             (int64_t)record.len + JOB_OVERHEAD_BYTES, record);
    db_write(store->db, TRIM_AUDIT, "ii", (int64_t)refused, max_bytes);
}

int job_store_read_audit(struct job_store *store, int64_t before, job_store_visitor *visit,
                         void *data, struct error *err) {
    DB_QUERY(rows, store->db, AUDIT, "i", before);
    return visit_all(&rows, visit, data, err);
}

static int64_t audit_bytes(struct job_store *store, bool refused) {
    DB_QUERY(rows, store->db, AUDIT_BYTES, "i", (int64_t)refused);
    return db_next(&rows) ? db_int(&rows, 0) : 0;
}

void job_store_set_mark(struct job_store *store, struct str address, const struct key *key,
                        int64_t serial) {
    db_write(store->db, SET_MARK, "bbi", address, key_str(key), serial);
}

int64_t job_store_read_mark(struct job_store *store, struct str address, const struct key *key) {
    DB_QUERY(rows, store->db, MARK, "bb", address, key_str(key));
    return db_next(&rows) ? db_int(&rows, 0) : db_query_check(&rows, &(struct error){0});
}

void job_store_prune_marks(struct job_store *store, const struct roster *roster) {
    DB_QUERY(rows, store->db, MARKS, "");
    while (db_next(&rows))
        if (!roster_find_holder(roster, db_bytes(&rows, 0), db_bytes(&rows, 1)))
            db_write(store->db, DROP_MARK, "bb", db_bytes(&rows, 0), db_bytes(&rows, 1));
}

static int64_t read_number(struct job_store *store, enum statement statement) {
    DB_QUERY(rows, store->db, statement, "");
    return db_next(&rows) ? db_int(&rows, 0) : 0;
}

void job_store_share(struct job_store *store, bool shared) {
    store->shared = shared;
}

void job_store_note_copied(struct job_store *store, int64_t jid, int64_t last_row) {
    db_write(store->db, MARK_COPIED, "ii", jid, last_row);
}

int job_store_read_uncopied(struct job_store *store,
                            bool (*visit)(void *data, int64_t jid, int64_t last_row), void *data,
                            struct error *err) {
    DB_QUERY(rows, store->db, UNCOPIED, "");
    while (db_next(&rows))
        if (!visit(data, db_int(&rows, 0), db_int(&rows, 1)))
            return 1;
    return db_query_check(&rows, err);
}

int64_t job_store_count_uncopied(struct job_store *store) {
    return read_number(store, COUNT_UNCOPIED);
}

/* The last id of the next step's worth of jobs to purge, or 0. The newest job stays, if only so
 * that ids keep rising after a restart. */
static int64_t purge_cutoff(struct job_store *store, bool *takes_uncopied) {
    int64_t allowed = store->max_bytes + audit_bytes(store, false) + audit_bytes(store, true);
    int64_t excess = read_number(store, BYTES_USED) - allowed;
    int64_t expired = store->keep_seconds ? clock_wall_us() - store->keep_seconds * 1000000 : 0;
    int64_t cutoff = 0, bytes = 0, newest = read_number(store, LAST_JID);
    DB_QUERY(rows, store->db, OLDEST_CLOSED, "");
    for (int count = 0; count < PURGE_STEP_JOBS && bytes < PURGE_STEP_BYTES && db_next(&rows);
         count++) {
        int64_t jid = db_int(&rows, 0);
        if (jid == newest || (jid > expired && bytes >= excess))
            break;
        bool is_copied = db_int(&rows, 2);
        if (!is_copied && store->shared && bytes >= excess - store->max_bytes)
            break;
        *takes_uncopied |= !is_copied;
        cutoff = jid;
        bytes += db_int(&rows, 1) + JOB_OVERHEAD_BYTES;
    }
    return cutoff;
}

static void on_purge_timer(TIMER_PARAMS) {
    struct job_store *store = data;
    bool busy = db_committed(store->db) < store->purge_ticket;
    bool takes_uncopied = false;
    int64_t cutoff = busy ? 0 : purge_cutoff(store, &takes_uncopied);
    if (takes_uncopied && store->shared)
        log_error("the job store is twice job_history_max_bytes: dropping jobs up to %s, which the "
                  "shared history lacks",
                  jid_format(cutoff).text);
    if (takes_uncopied)
        db_write(store->db, PURGE_UNCOPIED, "i", cutoff);
    if (cutoff) {
        db_write(store->db, PURGE_ROWS, "i", cutoff);
        store->purge_ticket = db_write(store->db, PURGE_JOBS, "i", cutoff);
    }
    timer_start(store->purge_timer, cutoff || busy ? PURGE_CHECK_MS / 5 : PURGE_CHECK_MS);
}

static int resume_job(struct job_store *store, struct core *core, const struct job_spec *spec,
                      struct error *err) {
    struct ledger *ledger = &core->subtree->ledger;
    struct job *job = ledger_restore(ledger, spec);
    DB_QUERY(rows, store->db, ROWS, "ii", spec->jid, (int64_t)0);
    while (db_next(&rows))
        if (ledger_replay(ledger, job, db_bytes(&rows, 1), err) < 0)
            return -1;
    if (db_query_check(&rows, err) < 0)
        return -1;
    ledger_resume(ledger, job, (core->self.wall_us - spec->jid) / 1000);
    return 0;
}

int job_store_resume(struct job_store *store, struct core *core, struct error *err) {
    DB_QUERY(rows, store->db, OPEN_JOBS, "");
    while (db_next(&rows)) {
        struct job_spec spec = {
            .jid = db_int(&rows, 0), .call = db_bytes(&rows, 1), .window_ms = db_int(&rows, 2)};
        if (!plan_read(db_bytes(&rows, 3), &spec.plan))
            return error_set(err, "the plan of job %s is damaged", jid_format(spec.jid).text);
        if (resume_job(store, core, &spec, err) < 0)
            return error_wrap(err, "resuming job %s", jid_format(spec.jid).text);
    }
    timer_start(store->purge_timer, PURGE_CHECK_MS);
    return db_query_check(&rows, err);
}

struct job_store *job_store_new(struct event_base *base, const char *cachedir,
                                void (*progress)(void *data), void *data, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/" FILE_NAME, cachedir);
    struct db *db = db_new(base, path, &db_spec, progress, data, err);
    if (!db)
        return NULL;
    struct job_store *store = xmalloc(sizeof *store);
    *store = (struct job_store){.db = db, .purge_timer = evtimer_new(base, on_purge_timer, store)};
    /* While the clock is behind, ids count up by one. A crash may have lost the latest few, and an
     * agent may still hold a claim on one of those. */
    store->last_jid = read_number(store, LAST_JID) + randombytes_uniform(JID_SKIP_US);
    return store;
}

int job_store_forget_open(const char *cachedir, struct error *err) {
    CLEANUP(freep) char *path = xasprintf("%s/" FILE_NAME, cachedir);
    return access(path, F_OK) < 0 ? 0 : db_run_on(path, "DELETE FROM open_jobs", err);
}

void job_store_free(struct job_store *store) {
    if (!store)
        return;
    event_free(store->purge_timer);
    db_free(store->db);
    free(store);
}

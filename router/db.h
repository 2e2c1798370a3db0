/* One SQLite store. Writes are queued, and a thread commits all that has gathered in one durable
 * transaction, so the loop never waits for the disk and a busy master syncs no more often than an
 * idle one. A commit that fails is tried again until it holds: nothing queued is ever dropped.
 *
 * SQL may call zstd(blob) and unzstd(blob). Parameters follow a string with a letter for each:
 * `i` for an int64_t, `b` for a struct str. */
#pragma once
#include "base/error.h"
#include "base/str.h"

#include <event2/event.h>
#include <sqlite3.h>

struct db_spec {
    int version;
    const char *schema;            /* Run on a new file. */
    const char *const *statements; /* Named by their index below. */
    size_t statement_count;
};

struct db;

/* `progress` is called from the loop after each commit, whether it held or failed. */
struct db *db_new(struct event_base *base, const char *path, const struct db_spec *spec,
                  void (*progress)(void *data), void *data, struct error *err);
/* Commits what is queued, if it can. NULL is a no-op. */
void db_free(struct db *db);

/* Copies the store at `path` as it is at one moment, though another process may be writing to it.
 */
int db_snapshot(const char *path, const char *copy, struct error *err);
/* Runs one statement on a store that is not open. A row is a complaint, unless it says "ok". */
int db_run_on(const char *path, const char *statement, struct error *err);

/* Queues a write, to be committed within a tenth of a second or so. Returns its ticket. */
uint64_t db_write(struct db *db, int statement, const char *types, ...);
/* Has all that is queued committed as soon as may be. Returns the latest ticket. */
uint64_t db_hurry(struct db *db);
/* Every ticket up to this one is on disk. */
uint64_t db_committed(const struct db *db);
size_t db_backlog_bytes(const struct db *db);
/* Why commits are failing, or NULL. */
const char *db_problem(const struct db *db);

/* Starts a query of what has been committed. Declare it with DB_QUERY, which ends it. Blobs passed
 * in must last as long. */
struct db_query {
    sqlite3_stmt *statement;
    int status;
};
#define DB_QUERY(name, ...) CLEANUP(db_query_end) struct db_query name = db_query(__VA_ARGS__)
struct db_query db_query(struct db *db, int statement, const char *types, ...);
void db_query_end(struct db_query *query);
/* False after the last row, and on failure, which db_query_check then reports. */
bool db_next(struct db_query *query);
int db_query_check(const struct db_query *query, struct error *err);
int64_t db_int(const struct db_query *query, int column);
struct str db_bytes(const struct db_query *query, int column); /* Until the next row. */

#include "router/db.h"

#include "base/library.h"
#include "base/log.h"
#include "base/pack.h"
#include "router/background.h"
#include "router/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <zstd.h>

enum {
    LEISURE_MS = 100,
    LEISURE_BYTES = 1 << 20,
    RETRY_MS = 1000,
    BLOB_MAX_BYTES = 256 << 20,
};

// clang-format off
#define SQLITE_FUNCTIONS(X) \
    X(bind_blob64) X(bind_int64) X(bind_text) X(busy_timeout) X(close) X(column_blob) \
    X(column_bytes) X(column_int64) X(create_function) X(errcode) X(errmsg) X(errstr) X(exec) \
    X(finalize) X(open_v2) X(prepare_v3) X(reset) X(result_blob64) X(result_error) \
    X(result_error_nomem) X(step) X(user_data) X(value_blob) X(value_bytes)
// clang-format on

/* Only masters need SQLite, and linking it would add a fifth to the start of every job's worker. */
static struct {
#define MEMBER(name) __typeof__(sqlite3_##name) *(name);
    SQLITE_FUNCTIONS(MEMBER)
} sql;

struct connection {
    sqlite3 *handle;
    const struct db_spec *spec;
    sqlite3_stmt **statements; /* Prepared on first use. */
    ZSTD_CCtx *deflater;
    ZSTD_DCtx *inflater;
};

struct db {
    char *path;
    struct connection reader;
    void (*progress)(void *data);
    void *data;
    struct buf queued;
    uint64_t last_ticket, wanted_ticket, batch_ticket, committed_ticket;
    bool failing;
    struct error problem;
    struct event *start, *leisure, *finished;

    /* The thread owns the rest from a post of `work` until it clears `busy`. */
    pthread_t thread;
    bool has_thread, handed_over;
    sem_t work;
    atomic_bool busy;
    int finished_fd;
    struct connection writer;
    struct buf batch;
    int batch_status;
    struct error batch_error;
};

static void sql_zstd(sqlite3_context *context, int argc UNUSED, sqlite3_value **argv) {
    struct connection *connection = sql.user_data(context);
    const void *plain = sql.value_blob(argv[0]);
    size_t len = (size_t)sql.value_bytes(argv[0]), room = ZSTD_compressBound(len);
    void *packed = xmalloc(room);
    size_t size = ZSTD_compressCCtx(connection->deflater, packed, room, plain, len, 1);
    if (ZSTD_isError(size)) {
        free(packed);
        sql.result_error_nomem(context);
    } else {
        sql.result_blob64(context, packed, size, free);
    }
}

static void sql_unzstd(sqlite3_context *context, int argc UNUSED, sqlite3_value **argv) {
    struct connection *connection = sql.user_data(context);
    const void *packed = sql.value_blob(argv[0]);
    size_t len = (size_t)sql.value_bytes(argv[0]);
    unsigned long long size = ZSTD_getFrameContentSize(packed, len);
    void *plain = size <= BLOB_MAX_BYTES ? xmalloc(size) : NULL;
    if (plain && ZSTD_decompressDCtx(connection->inflater, plain, size, packed, len) == size) {
        sql.result_blob64(context, plain, size, free);
    } else {
        free(plain);
        sql.result_error(context, "a compressed record is damaged", -1);
    }
}

static int failed(sqlite3 *handle, struct error *err) {
    return error_set(err, "%s", sql.errmsg(handle));
}

static int execute(sqlite3 *handle, const char *text, struct error *err) {
    return sql.exec(handle, text, NULL, NULL, NULL) == SQLITE_OK ? 0 : failed(handle, err);
}

static int connection_open(struct connection *connection, const char *path,
                           const struct db_spec *spec, struct error *err) {
    *connection =
        (struct connection){.spec = spec,
                            .statements = xcalloc(spec->statement_count, sizeof(sqlite3_stmt *)),
                            .deflater = ZSTD_createCCtx(),
                            .inflater = ZSTD_createDCtx()};
    sqlite3 **handle = &connection->handle;
    if (sql.open_v2(path, handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK ||
        sql.busy_timeout(*handle, 5000) != SQLITE_OK ||
        sql.create_function(*handle, "zstd", 1, SQLITE_UTF8, connection, sql_zstd, NULL, NULL) !=
            SQLITE_OK ||
        sql.create_function(*handle, "unzstd", 1, SQLITE_UTF8, connection, sql_unzstd, NULL,
                            NULL) != SQLITE_OK)
        return failed(*handle, err);
    /* Reading the schema opens every file now, while there are descriptors to be had. */
    return execute(*handle, "PRAGMA temp_store = MEMORY; SELECT count(*) FROM sqlite_master", err);
}

static void connection_close(struct connection *connection) {
    for (size_t i = 0; connection->statements && i < connection->spec->statement_count; i++)
        sql.finalize(connection->statements[i]);
    free(connection->statements);
    sql.close(connection->handle);
    ZSTD_freeCCtx(connection->deflater);
    ZSTD_freeDCtx(connection->inflater);
}

/* NULL on failure. */
static sqlite3_stmt *prepared(struct connection *connection, int64_t index) {
    sqlite3_stmt **statement = &connection->statements[index];
    if (!*statement)
        sql.prepare_v3(connection->handle, connection->spec->statements[index], -1,
                       SQLITE_PREPARE_PERSISTENT, statement, NULL);
    return *statement;
}

static void bind_bytes(sqlite3_stmt *statement, int position, struct str bytes) {
    sql.bind_blob64(statement, position, bytes.len ? bytes.data : "", bytes.len, SQLITE_STATIC);
}

static int run_queued_write(struct connection *writer, struct unpacker *in, struct error *err) {
    sqlite3_stmt *statement = prepared(writer, unpack_int(in));
    if (!statement)
        return failed(writer->handle, err);
    struct str types = unpack_str(in);
    for (int i = 0; i < (int)types.len; i++) {
        if (types.data[i] == 'i')
            sql.bind_int64(statement, i + 1, unpack_int(in));
        else
            bind_bytes(statement, i + 1, unpack_str(in));
    }
    int status = sql.step(statement) == SQLITE_DONE ? 0 : failed(writer->handle, err);
    sql.reset(statement);
    return status;
}

static int commit(struct connection *writer, struct str batch, struct error *err) {
    int status = execute(writer->handle, "BEGIN IMMEDIATE", err);
    for (struct unpacker in = {.rest = batch}; status == 0 && unpack_more(&in);)
        status = run_queued_write(writer, &in, err);
    if (status == 0 && execute(writer->handle, "COMMIT", err) == 0)
        return 0;
    sql.exec(writer->handle, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

static void *write_batches(void *data) {
    struct db *db = data;
    for (;;) {
        if (sem_wait(&db->work) < 0)
            continue;
        if (!atomic_load(&db->busy))
            return NULL;
        db->batch_status = commit(&db->writer, buf_str(&db->batch), &db->batch_error);
        atomic_store(&db->busy, false);
        eventfd_write(db->finished_fd, 1);
    }
}

static void on_start(TIMER_PARAMS) {
    struct db *db = data;
    if (db->handed_over || db->wanted_ticket <= db->committed_ticket)
        return;
    if (!db->failing) { /* Otherwise the same batch goes again. */
        db->batch = db->queued;
        db->batch_ticket = db->last_ticket;
        db->queued = (struct buf){0};
    }
    db->handed_over = true;
    atomic_store(&db->busy, true);
    sem_post(&db->work);
}

static void on_finished(evutil_socket_t fd, short what UNUSED, void *data) {
    struct db *db = data;
    if (eventfd_read(fd, &(eventfd_t){0}) < 0 || atomic_load(&db->busy))
        return;
    db->handed_over = false;
    if (db->batch_status < 0) {
        error_set(&db->problem, "cannot write to %s: %s", db->path, db->batch_error.text);
        if (!db->failing)
            log_error("%s; trying again every second", db->problem.text);
        timer_start(db->start, RETRY_MS);
    } else {
        if (db->failing)
            log_warning("writing to %s works again", db->path);
        db->committed_ticket = db->batch_ticket;
        buf_free(&db->batch);
        event_active(db->start, EV_TIMEOUT, 0);
    }
    db->failing = db->batch_status < 0;
    db->progress(db->data);
}

uint64_t db_hurry(struct db *db) {
    db->wanted_ticket = db->last_ticket;
    if (!db->failing)
        event_active(db->start, EV_TIMEOUT, 0);
    return db->last_ticket;
}

static void on_leisure(TIMER_PARAMS) {
    db_hurry(data);
}

uint64_t db_write(struct db *db, int statement, const char *types, ...) {
    va_list args;
    va_start(args, types);
    pack_int(&db->queued, statement);
    pack_str(&db->queued, str_of(types));
    for (; *types; types++) {
        if (*types == 'i')
            pack_int(&db->queued, va_arg(args, int64_t));
        else
            pack_str(&db->queued, va_arg(args, struct str));
    }
    va_end(args);
    db->last_ticket++;
    if (db->queued.len >= LEISURE_BYTES)
        db_hurry(db);
    else if (!evtimer_pending(db->leisure, NULL))
        timer_start(db->leisure, LEISURE_MS);
    return db->last_ticket;
}

uint64_t db_committed(const struct db *db) {
    return db->committed_ticket;
}

size_t db_backlog_bytes(const struct db *db) {
    return db->queued.len + db->batch.len;
}

const char *db_problem(const struct db *db) {
    return db->failing ? db->problem.text : NULL;
}

struct db_query db_query(struct db *db, int statement, const char *types, ...) {
    struct db_query query = {prepared(&db->reader, statement), SQLITE_ROW};
    if (!query.statement)
        query.status = sql.errcode(db->reader.handle);
    va_list args;
    va_start(args, types);
    for (int i = 0; query.statement && types[i]; i++) {
        if (types[i] == 'i')
            sql.bind_int64(query.statement, i + 1, va_arg(args, int64_t));
        else
            bind_bytes(query.statement, i + 1, va_arg(args, struct str));
    }
    va_end(args);
    return query;
}

void db_query_end(struct db_query *query) {
    sql.reset(query->statement);
}

bool db_next(struct db_query *query) {
    if (query->status == SQLITE_ROW)
        query->status = sql.step(query->statement);
    return query->status == SQLITE_ROW;
}

int db_query_check(const struct db_query *query, struct error *err) {
    if (query->status == SQLITE_ROW || query->status == SQLITE_DONE)
        return 0;
    return error_set(err, "reading the store: %s", sql.errstr(query->status));
}

int64_t db_int(const struct db_query *query, int column) {
    return sql.column_int64(query->statement, column);
}

struct str db_bytes(const struct db_query *query, int column) {
    const char *data = sql.column_blob(query->statement, column);
    return data ? str_bytes(data, (size_t)sql.column_bytes(query->statement, column)) : STR("");
}

static int on_version(void *version, int columns UNUSED, char **values, char **names UNUSED) {
    return !str_to_int(str_of(values[0]), version);
}

static int prepare_schema(sqlite3 *handle, const struct db_spec *spec, struct error *err) {
    int64_t version = 0;
    if (sql.exec(handle, "PRAGMA user_version", on_version, &version, NULL) != SQLITE_OK)
        return failed(handle, err);
    if (version > spec->version)
        return error_set(err, "its format is version %d, and this release reads up to %d",
                         (int)version, spec->version);
    if (execute(handle,
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = "
                "16777216",
                err) < 0)
        return -1;
    CLEANUP(freep)
    char *create =
        xasprintf("BEGIN; %s; PRAGMA user_version = %d; COMMIT", spec->schema, spec->version);
    return version == 0 ? execute(handle, create, err) : 0;
}

static int start(struct db *db, struct event_base *base, const struct db_spec *spec,
                 struct error *err) {
    /* SQLite would make the file readable by all, and gives its other files this one's mode. */
    int fd = open(db->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || (db->finished_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
        return error_set(err, "%s", strerror(errno));
    closep(&fd);
    db->finished = event_new(base, db->finished_fd, EV_READ | EV_PERSIST, on_finished, db);
    event_add(db->finished, NULL);
    if (connection_open(&db->writer, db->path, spec, err) < 0 ||
        prepare_schema(db->writer.handle, spec, err) < 0 ||
        connection_open(&db->reader, db->path, spec, err) < 0 ||
        background_thread(&db->thread, write_batches, db, err) < 0)
        return -1;
    db->has_thread = true;
    return 0;
}

static int load_sqlite(struct error *err) {
    return library_load("libsqlite3.so.0", "sqlite3_", SQLITE_FUNCTIONS(LIBRARY_NAME), &sql, err);
}

/* Runs one statement on a store that is no part of this process. A row must say "ok". */
static int run_once(const char *path, const char *text, const char *argument, struct error *err) {
    const struct db_spec spec = {.statements = &text, .statement_count = 1};
    struct connection connection;
    if (load_sqlite(err) < 0)
        return -1;
    int status = connection_open(&connection, path, &spec, err);
    struct db_query query = {status == 0 ? prepared(&connection, 0) : NULL, SQLITE_ROW};
    if (query.statement && argument)
        sql.bind_text(query.statement, 1, argument, -1, SQLITE_STATIC);
    if (query.statement && db_next(&query) && !str_is(db_bytes(&query, 0), "ok"))
        status = error_set(err, "it is damaged: %.*s", STR_ARG(db_bytes(&query, 0)));
    else if (status == 0 && (!query.statement || db_query_check(&query, err) < 0))
        status = failed(connection.handle, err);
    connection_close(&connection);
    return status < 0 ? error_wrap(err, "reading %s", path) : 0;
}

int db_snapshot(const char *path, const char *copy, struct error *err) {
    /* SQLite accepts an empty file, and would itself make one that all can read. */
    CLEANUP(closep) int fd = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "making %s", copy)
                  : run_once(path, "VACUUM INTO ?", copy, err);
}

int db_run_on(const char *path, const char *statement, struct error *err) {
    return run_once(path, statement, NULL, err);
}

struct db *db_new(struct event_base *base, const char *path, const struct db_spec *spec,
                  void (*progress)(void *data), void *data, struct error *err) {
    if (load_sqlite(err) < 0)
        return NULL;
    struct db *db = xmalloc(sizeof *db);
    *db = (struct db){.path = xstrdup(path),
                      .progress = progress,
                      .data = data,
                      .start = evtimer_new(base, on_start, db),
                      .leisure = evtimer_new(base, on_leisure, db),
                      .finished_fd = -1};
    sem_init(&db->work, 0, 0);
    if (start(db, base, spec, err) == 0)
        return db;
    error_wrap(err, "opening %s", path);
    db_free(db);
    return NULL;
}

static void commit_the_rest(struct db *db) {
    sem_post(&db->work);
    pthread_join(db->thread, NULL);
    if (db->batch_status == 0)
        db->batch.len = 0;
    buf_add(&db->batch, buf_str(&db->queued));
    if (db->batch.len && commit(&db->writer, buf_str(&db->batch), &db->batch_error) < 0)
        log_error("cannot write to %s: %s", db->path, db->batch_error.text);
}

void db_free(struct db *db) {
    if (!db)
        return;
    if (db->has_thread)
        commit_the_rest(db);
    connection_close(&db->reader);
    connection_close(&db->writer);
    if (db->finished)
        event_free(db->finished);
    event_free(db->start);
    event_free(db->leisure);
    closep(&db->finished_fd);
    sem_destroy(&db->work);
    buf_free(&db->queued);
    buf_free(&db->batch);
    free(db->path);
    free(db);
}

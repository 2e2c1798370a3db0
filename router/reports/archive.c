/* A state run is answered at once, since its agent sends it again whenever this master has been
 * away. A result is answered once it is stored, along with its serial, which keeps out repeats. */
#include "router/reports/archive.h"

#include "router/reports/history.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BACKLOG_MAX_BYTES = 64 << 20,
    SPARE_FILES = 1024,
    /* After each result an agent pauses. So a fleet sends 500 a second, and an agent 64 KB. */
    PAUSE_MS_PER_NODE = 2,
    BYTES_PER_MS = 64,
};

#define AGE_MAX_S ((int64_t)100 * 366 * 86400)

enum statement {
    PUT_RUN,
    PUT_RECORD,
    DROP_RUN,
    DROP_RECORD,
    RUNS,
    RECORD,
};

static const char *const statements[] = {
    [PUT_RUN] = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_RECORD] = "INSERT OR REPLACE INTO records VALUES (?, ?)",
    [DROP_RUN] = "DELETE FROM runs WHERE address = ?",
    [DROP_RECORD] = "DELETE FROM records WHERE address = ?",
    [RUNS] = "SELECT * FROM runs",
    [RECORD] = "SELECT record FROM records WHERE address = ?",
};

static const struct db_spec db_spec = {
    .version = 1,
    .schema = "CREATE TABLE runs (address BLOB PRIMARY KEY, key BLOB, serial, ended, overdue_s,"
              "                   total, changed, failed, pending, test, broken) WITHOUT ROWID;"
              "CREATE TABLE records (address BLOB PRIMARY KEY, record BLOB)",
    .statements = statements,
    .statement_count = COUNT_OF(statements),
};

/* All that is held for one agent. */
struct file {
    SLIST_ENTRY(file) in_all;
    STAILQ_ENTRY(file) in_waiting;
    struct key key;
    struct run_digest run;
    int64_t run_serial;    /* 0 if there is no run. */
    int64_t return_serial; /* The last that was taken; -1 until the store has been asked. */
    uint64_t ticket;       /* Of that result, while its receipt waits; else 0. */
    int64_t next_return_ms;
    char address[];
};

struct archive {
    struct master *master;
    struct pump *pump;
    struct job_store *jobs;
    struct db *db;
    struct table by_address;
    SLIST_HEAD(, file) all;
    STAILQ_HEAD(, file) waiting;
    struct arena *scratch;
    struct buf opened, encoded;
};

static struct str address_of(const void *file) {
    return str_of(((const struct file *)file)->address);
}

static struct roster *roster_of(const struct archive *archive) {
    return &archive->pump->core->subtree->roster;
}

static struct node *owner_of(const struct archive *archive, const struct file *file) {
    return roster_find_holder(roster_of(archive), address_of(file), key_str(&file->key));
}

static void drop_stored(struct archive *archive, struct str address) {
    db_write(archive->db, DROP_RUN, "b", address);
    db_write(archive->db, DROP_RECORD, "b", address);
}

/* Drops the files of agents that are gone, once they are as many as the rest. */
static void sweep(struct archive *archive) {
    if (archive->by_address.len < 2 * roster_of(archive)->count + SPARE_FILES)
        return;
    for (struct file **link = &SLIST_FIRST(&archive->all), *file; (file = *link);) {
        if (file->ticket || owner_of(archive, file)) {
            link = &SLIST_NEXT(file, in_all);
            continue;
        }
        *link = SLIST_NEXT(file, in_all);
        drop_stored(archive, address_of(file));
        table_remove(&archive->by_address, file);
        free(file);
    }
    job_store_prune_marks(archive->jobs, roster_of(archive));
}

/* NULL while the name's last holder has a result on its way to the store. */
static struct file *file_of(struct archive *archive, const struct node *agent) {
    struct file *file = table_find(&archive->by_address, node_address(agent));
    if (file && key_equal(&file->key, &agent->key))
        return file;
    if (file && file->ticket)
        return NULL;
    if (!file) {
        sweep(archive);
        file = xcalloc(1, sizeof *file + agent->address_len + 1);
        memcpy(file->address, agent->address, agent->address_len);
        SLIST_INSERT_HEAD(&archive->all, file, in_all);
        table_add(&archive->by_address, file);
    }
    file->key = agent->key;
    file->run_serial = file->next_return_ms = 0;
    file->return_serial = -1;
    return file;
}

static void answer(struct archive *archive, struct node *agent, struct note note) {
    struct core *core = pump_enter(archive->pump);
    const struct key *pair = roster_pair_key(&core->subtree->roster, agent);
    if (!pair)
        return;
    note.issuer = core->self.id;
    note.address = node_address(agent);
    archive->encoded.len = 0;
    note_seal(&archive->encoded, &note, pair, false);
    children_send_note(&core->subtree->children, agent, note.type, note.attempt,
                       buf_str(&archive->encoded));
}

static int32_t count_in(const struct value *record, const char *key) {
    int64_t count = value_get_int(record, key, 0);
    return (int32_t)MIN(MAX(count, 0), INT32_MAX);
}

static void save_run(struct archive *archive, const struct file *file) {
    const struct run_digest *run = &file->run;
    db_write(archive->db, PUT_RUN, "bbiiiiiiiii", address_of(file), key_str(&file->key),
             file->run_serial, run->ended, (int64_t)run->overdue_s, (int64_t)run->total,
             (int64_t)run->changed, (int64_t)run->failed, (int64_t)run->pending, (int64_t)run->test,
             (int64_t)run->broken);
}

static bool take_last_run(struct archive *archive, struct node *agent, struct file *file,
                          const struct note *note) {
    struct error ignored;
    if (db_backlog_bytes(archive->db) > BACKLOG_MAX_BYTES)
        return true;
    if (note->jid > file->run_serial) {
        const struct value *record = unpack_value(archive->scratch, note->data, &ignored);
        if (!value_is(record, VALUE_MAP))
            return false;
        int64_t now = archive->pump->core->self.wall_us / 1000000;
        file->run_serial = note->jid;
        file->run = (struct run_digest){now - MIN(MAX(note->number, 0), AGE_MAX_S),
                                        (int32_t)note->size,
                                        count_in(record, "total"),
                                        count_in(record, "changed"),
                                        count_in(record, "failed"),
                                        count_in(record, "pending"),
                                        value_truthy(value_get(record, "test")),
                                        value_get(record, "error") != NULL};
        save_run(archive, file);
        db_write(archive->db, PUT_RECORD, "bb", address_of(file), note->data);
    } else if (note->jid == file->run_serial && note->size != file->run.overdue_s) {
        file->run.overdue_s = (int32_t)note->size;
        save_run(archive, file);
    }
    answer(archive, agent,
           (struct note){MESSAGE_NOTED, .attempt = note->attempt, .jid = note->jid,
                         .number = file->run_serial});
    return true;
}

static void send_receipt(struct archive *archive, struct node *agent, const struct file *file,
                         int64_t serial, int64_t attempt) {
    int64_t pause_ms = file->next_return_ms - pump_enter(archive->pump)->self.now_ms;
    answer(archive, agent,
           (struct note){MESSAGE_RECEIPT, .attempt = attempt, .jid = serial,
                         .number = file->return_serial, .size = MAX(pause_ms, 0)});
}

static bool take_return(struct archive *archive, struct node *agent, struct file *file,
                        const struct note *note) {
    const struct core *core = archive->pump->core;
    struct error ignored;
    if (file->return_serial < 0)
        file->return_serial = job_store_read_mark(archive->jobs, address_of(file), &file->key);
    if (file->ticket || file->return_serial < 0 || core->subtree->ledger.stalled)
        return true;
    if (note->jid <= file->return_serial || core->self.now_ms < file->next_return_ms) {
        send_receipt(archive, agent, file, note->jid, note->attempt);
        return true;
    }
    struct unpacker in = {.rest = note->data};
    int64_t age_us = unpack_int(&in);
    const struct value *call = unpack_value(archive->scratch, unpack_skip(&in), &ignored);
    struct str value = unpack_more(&in) ? unpack_skip(&in) : STR("");
    if (!unpack_done(&in) || !value_is(call, VALUE_MAP))
        return false;
    file->return_serial = note->jid;
    file->next_return_ms = core->self.now_ms + (int64_t)(note->data.len / BYTES_PER_MS) +
                           PAUSE_MS_PER_NODE * (int64_t)roster_of(archive)->count;
    job_store_set_mark(archive->jobs, address_of(file), &file->key, note->jid);
    file->ticket = history_add(archive->master, address_of(file), note->jid, call,
                               MIN(MAX(age_us, 0), core->self.wall_us), note->number, value);
    STAILQ_INSERT_TAIL(&archive->waiting, file, in_waiting);
    return true;
}

void archive_on_jobs_committed(struct archive *archive) {
    for (struct file *file; archive && (file = STAILQ_FIRST(&archive->waiting)) &&
                            file->ticket <= db_committed(job_store_db(archive->jobs));) {
        STAILQ_REMOVE_HEAD(&archive->waiting, in_waiting);
        file->ticket = 0;
        struct node *agent = owner_of(archive, file);
        if (agent)
            send_receipt(archive, agent, file, file->return_serial, 0);
    }
}

static void on_note(void *data, struct session *session UNUSED, struct node *agent,
                    const struct message *message) {
    struct archive *archive = data;
    const struct key *pair = roster_pair_key(roster_of(archive), agent);
    struct note note;
    bool sound = pair && !address_is_relay(node_address(agent)) &&
                 note_open(message, pair, &archive->opened, &note) && note.jid > 0;
    struct file *file = sound ? file_of(archive, agent) : NULL;
    if (file)
        sound = (note.type == MESSAGE_RETURN ? take_return : take_last_run)(archive, agent, file,
                                                                            &note);
    if (!sound)
        self_refuse(&archive->pump->core->self, "a %s from %s that is forged or malformed",
                    message_name(message->type), agent->address);
    arena_reset(archive->scratch);
}

static void ignore_order(void *data UNUSED, struct ancestor *issuer UNUSED,
                         const struct message *order UNUSED) {
}

static void ignore_ancestors(void *data UNUSED) {
}

const struct run_digest *archive_last_run(const struct archive *archive, const struct node *agent) {
    const struct file *file = table_find(&archive->by_address, node_address(agent));
    return file && file->run_serial && key_equal(&file->key, &agent->key) ? &file->run : NULL;
}

struct value *archive_read_record(struct archive *archive, const struct node *agent,
                                  struct arena *arena) {
    struct error ignored;
    DB_QUERY(rows, archive->db, RECORD, "b", node_address(agent));
    return db_next(&rows) ? unpack_value(arena, db_bytes(&rows, 0), &ignored) : NULL;
}

struct db *archive_db(const struct archive *archive) {
    return archive->db;
}

static int load(struct archive *archive, struct error *err) {
    job_store_prune_marks(archive->jobs, roster_of(archive));
    DB_QUERY(rows, archive->db, RUNS, "");
    while (db_next(&rows)) {
        const struct node *agent =
            roster_find_holder(roster_of(archive), db_bytes(&rows, 0), db_bytes(&rows, 1));
        if (!agent) {
            drop_stored(archive, db_bytes(&rows, 0));
            continue;
        }
        struct file *file = file_of(archive, agent);
        file->run_serial = db_int(&rows, 2);
        file->run = (struct run_digest){db_int(&rows, 3),          (int32_t)db_int(&rows, 4),
                                        (int32_t)db_int(&rows, 5), (int32_t)db_int(&rows, 6),
                                        (int32_t)db_int(&rows, 7), (int32_t)db_int(&rows, 8),
                                        db_int(&rows, 9),          db_int(&rows, 10)};
    }
    return db_query_check(&rows, err);
}

static void on_committed(void *master) {
    local_wake_all(((struct master *)master)->local);
}

struct archive *archive_new(struct master *master, struct error *err) {
    struct pump *pump = master->pump;
    CLEANUP(freep) char *path = xasprintf("%s/mangrove-reports.db", master->conf->cachedir);
    struct archive *archive = xmalloc(sizeof *archive);
    *archive = (struct archive){master,
                                pump,
                                master->job_store,
                                db_new(pump->base, path, &db_spec, on_committed, master, err),
                                .by_address.key_of = address_of,
                                .scratch = arena_new()};
    STAILQ_INIT(&archive->waiting);
    pump->core->self.reports =
        (struct content_host){archive, on_note, ignore_order, ignore_ancestors};
    if (archive->db && load(archive, err) == 0)
        return archive;
    archive_free(archive);
    return NULL;
}

void archive_free(struct archive *archive) {
    if (!archive)
        return;
    archive->pump->core->self.reports = (struct content_host){0};
    db_free(archive->db);
    for (struct file *file = SLIST_FIRST(&archive->all), *next; file; file = next) {
        next = SLIST_NEXT(file, in_all);
        free(file);
    }
    table_free(&archive->by_address);
    arena_free(archive->scratch);
    buf_free(&archive->opened);
    buf_free(&archive->encoded);
    free(archive);
}

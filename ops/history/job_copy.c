#include "ops/history/job_copy.h"

#include "ops/job_summary.h"

enum {
    BATCH_BYTES = 1 << 20,
    /* Of JSON. Past this, a list of small numbers is more than jsonb can hold. */
    VALUE_MAX_BYTES = 30 << 20,
};

static const char create_tables[] =
    "DO $$ BEGIN"
    "  PERFORM pg_advisory_xact_lock(hashtext('mangrove tables'));"
    "  IF to_regclass('jids') IS NULL THEN"
    "    CREATE TABLE jids (jid varchar(255) PRIMARY KEY, load jsonb NOT NULL);"
    "  END IF;"
    "  IF to_regclass('salt_returns') IS NULL THEN"
    "    CREATE TABLE salt_returns (fun varchar(50) NOT NULL, jid varchar(255) NOT NULL,"
    "      return jsonb NOT NULL, id varchar(255) NOT NULL, success varchar(10) NOT NULL,"
    "      full_ret jsonb NOT NULL, alter_time timestamptz DEFAULT now());"
    "    CREATE INDEX idx_salt_returns_id ON salt_returns (id);"
    "    CREATE INDEX idx_salt_returns_jid ON salt_returns (jid);"
    "    CREATE INDEX idx_salt_returns_fun ON salt_returns (fun);"
    "  END IF;"
    "  IF to_regclass('mangrove_runs') IS NULL THEN"
    "    CREATE TABLE mangrove_runs (run text PRIMARY KEY, jid varchar(255) NOT NULL);"
    "  END IF;"
    "END $$";

/* Locks the row, and says whether it was copied to before. No row if it is another master's. */
static const char claim_job[] =
    "INSERT INTO jids (jid, load) VALUES ($1, $2) ON CONFLICT (jid) DO UPDATE SET jid = jids.jid"
    " WHERE jids.load->'master_id' = excluded.load->'master_id'"
    " RETURNING to_json(load ? 'minions')";

/* Gives the id under which a scheduled run was first copied. Masters get the same runs in different
 * orders, and without the lock would deadlock over them. */
static const char claim_run[] =
    "INSERT INTO mangrove_runs SELECT $1, $2 FROM pg_advisory_xact_lock(hashtext('mangrove runs'))"
    " ON CONFLICT (run) DO UPDATE SET jid = mangrove_runs.jid RETURNING to_json(jid)";

static const char add_results[] =
    "INSERT INTO salt_returns (fun, jid, return, id, success, full_ret, alter_time)"
    " SELECT left(ret->>'fun', 50), $1, ret->'return', left(ret->>'id', 255), ret->>'success',"
    "   ret, now() FROM jsonb_array_elements($2) AS ret";

/* One call of job_copy_advance. */
struct pass {
    struct job_copy *copy;
    struct session *session;
    struct postgres *pg;
    bool failed; /* A visitor cannot say so itself. */
};

#define RUN(pass, ...)                                                                             \
    postgres_run((pass)->pg, (pass)->session->arena, (pass)->session->err, __VA_ARGS__)

int job_copy_prepare(struct postgres *pg, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    /* A copier that was cut off must not keep its locks from the next. */
    return postgres_run(pg, arena, err, "SET idle_in_transaction_session_timeout = '120s'") &&
                   postgres_run(pg, arena, err, create_tables)
               ? 0
               : -1;
}

/* Appends `map`. If that is too large, a note takes the place of its member `bulky`. */
static void add_within_limit(struct buf *out, struct value *map, const char *bulky,
                             const char *master) {
    size_t start = out->len;
    postgres_add_json(out, map);
    if (out->len - start <= VALUE_MAX_BYTES)
        return;
    out->len = start;
    value_set(
        map, bulky,
        value_printf(map->map.arena, "Too large for the shared history: look it up on %s", master));
    postgres_add_json(out, map);
}

static const struct value *write_load(struct pass *pass, const char *statement) {
    CLEANUP(buf_free) struct buf json = {0};
    add_within_limit(&json, pass->copy->load, "tgt", pass->session->conf->id);
    return RUN(pass, statement, pass->copy->key, buf_text(&json));
}

static struct value *load_of(struct arena *arena, const struct value *summary, const char *master) {
    struct value *load = value_copy(arena, summary);
    value_set(load, "arg", value_get(job_summary_describe(arena, "", load), "Arguments"));
    value_remove(load, value_text(arena, "kwarg"));
    value_set_text(load, "master_id", master);
    return load;
}

static int note_stored(struct pass *pass) {
    struct job_copy *copy = pass->copy;
    const struct value *names =
        RUN(pass, "SELECT to_json(id) FROM salt_returns WHERE jid = $1", copy->key);
    for (size_t i = 0; names && i < names->list.len; i++)
        value_set_bool(copy->stored, names->list.items[i]->str.data, true);
    return names ? 0 : -1;
}

/* Each master above an agent gets its scheduled runs, and one copy of the result is enough. */
static int note_first_copy(struct pass *pass, const char *run) {
    struct job_copy *copy = pass->copy;
    struct items rows = items_of(RUN(pass, claim_run, run, copy->key));
    if (rows.len && !value_is_text(rows.at[0], copy->key))
        value_set(copy->load, "same_as", value_copy(copy->arena, rows.at[0]));
    return rows.len ? 0 : -1;
}

static int claim(struct pass *pass, const struct value *summary) {
    struct job_copy *copy = pass->copy;
    const char *master = pass->session->conf->id;
    if (copy->load)
        return RUN(pass, "SELECT 1 FROM jids WHERE jid = $1 FOR UPDATE", copy->key) ? 0 : -1;
    copy->load = load_of(copy->arena, summary, master);
    const struct value *rows = write_load(pass, claim_job);
    if (rows && !rows->list.len) { /* Another master issued a job in the same microsecond. */
        copy->key = arena_printf(copy->arena, "%s_%.200s", copy->jid, master);
        rows = write_load(pass, claim_job);
    }
    const char *run = value_get_text(summary, "run", NULL);
    if (!rows || (run && note_first_copy(pass, run) < 0))
        return -1;
    value_set(copy->load, "minions", copy->minions);
    value_set(copy->load, "unreturned", copy->unreturned);
    return rows->list.len && value_truthy(rows->list.items[0]) ? note_stored(pass) : 0;
}

static void flush_results(struct pass *pass) {
    struct buf *batch = &pass->copy->batch;
    if (batch->len && !pass->failed) {
        buf_add_char(batch, ']');
        pass->failed = !RUN(pass, add_results, pass->copy->key, buf_text(batch));
    }
    buf_free(batch);
}

static void add_result(struct pass *pass, const struct outcome *outcome) {
    struct job_copy *copy = pass->copy;
    struct value *ret = value_map(copy->reader.scratch);
    value_set_text(ret, "jid", copy->key);
    value_set_str(ret, "id", outcome->name);
    value_set(ret, "fun", value_get(copy->load, "fun"));
    value_set(ret, "fun_args", value_get(copy->load, "arg"));
    value_set(ret, "return", outcome->value);
    value_set_int(ret, "retcode", outcome->retcode);
    value_set_bool(ret, "success", !outcome->retcode);
    buf_add_char(&copy->batch, copy->batch.len ? ',' : '[');
    add_within_limit(&copy->batch, ret, "return", pass->session->conf->id);
    if (copy->batch.len >= BATCH_BYTES)
        flush_results(pass);
}

static void take_outcome(void *visitor, const struct outcome *outcome) {
    struct pass *pass = visitor;
    struct job_copy *copy = pass->copy;
    if (!outcome->value) {
        struct value *fate = value_map(copy->arena);
        value_set_bool(fate, "started", outcome->kind == JOURNAL_INTERRUPTED);
        value_set_str(fate, "reason", outcome->reason);
        value_put(copy->unreturned, value_str(copy->arena, outcome->name), fate);
        copy->load_changed = true;
    } else if (!value_find_str(copy->stored, outcome->name) && !value_get(copy->load, "same_as")) {
        add_result(pass, outcome);
    }
}

static int take_row(struct pass *pass, struct str row) {
    struct job_copy *copy = pass->copy;
    struct journal_entry entry;
    for (struct unpacker in = {.rest = row};
         journal_read(&in, &entry) && entry.kind == JOURNAL_TARGET; copy->load_changed = true)
        value_append(copy->minions, value_str(copy->arena, entry.name));
    return outcomes_read(&copy->reader, row, pass->session->err) < 0 || pass->failed ? -1 : 0;
}

static int read_news(struct pass *pass) {
    struct session *session = pass->session;
    struct value *request = master_request(session, "job");
    value_set_text(request, "jid", pass->copy->jid);
    value_set_int(request, "from_row", pass->copy->reader.rows);
    value_set_bool(request, "as_stored", true);
    int status = client_send(session->client, request, session->err);
    for (struct client_event event;
         status == 0 && client_next(session->client, session->arena, &event, session->err) == 0;) {
        if (event.kind == CLIENT_END)
            return 0;
        status = event.kind == CLIENT_ITEM ? claim(pass, event.value) : take_row(pass, event.row);
    }
    return -1;
}

int job_copy_advance(struct job_copy *copy, struct session *session, struct postgres *pg) {
    struct pass pass = {copy, session, pg, .failed = false};
    copy->reader.visitor = &pass;
    copy->load_changed = false;
    pass.failed = read_news(&pass) < 0;
    copy->reader.visitor = NULL;
    flush_results(&pass);
    if (pass.failed ||
        (copy->load_changed && !write_load(&pass, "UPDATE jids SET load = $2 WHERE jid = $1")))
        return error_wrap(session->err, "job %s", copy->jid);
    return 0;
}

bool job_copy_is_complete(const struct job_copy *copy) {
    return copy->reader.settled >= copy->reader.targets;
}

struct job_copy *job_copy_new(const char *jid) {
    struct arena *arena = arena_new();
    struct job_copy *copy = arena_alloc(arena, sizeof *copy);
    *copy = (struct job_copy){.arena = arena,
                              .jid = arena_printf(arena, "%s", jid),
                              .reader.visit = take_outcome,
                              .stored = value_map(arena),
                              .minions = value_list(arena),
                              .unreturned = value_map(arena)};
    copy->key = copy->jid;
    return copy;
}

void job_copy_free(struct job_copy *copy) {
    outcomes_free(&copy->reader);
    buf_free(&copy->batch);
    arena_free(copy->arena);
}

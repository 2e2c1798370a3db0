#include "router/events/mine_store.h"

#include "base/clock.h"
#include "proto/event.h"
#include "router/events/allowance.h"
#include "topology/select.h"

#include <stdlib.h>

enum {
    BACKLOG_MAX_BYTES = 64 << 20,
    PAGE_FULL_BYTES = 448 << 10, /* The largest value still fits after this. */
    PAGE_MAX_US = 20 * 1000,
    BURST_US = 200 * 1000,
};

enum {
    SQL_FORGET,
    SQL_FORGET_KEY,
    SQL_PUT,
    SQL_SCAN,
};

static const char *const statements[] = {
    [SQL_FORGET] = "DELETE FROM mine WHERE agent = ?",
    [SQL_FORGET_KEY] = "DELETE FROM mine WHERE agent = ? AND key = ?",
    [SQL_PUT] = "INSERT OR REPLACE INTO mine VALUES (?, ?, ?, ?, ?)",
    [SQL_SCAN] = ("SELECT agent, key, allowed, value FROM mine"
                  " WHERE name = ? AND agent >= ? AND agent <= ? ORDER BY agent"),
};

static const struct db_spec spec = {
    .version = 1,
    .schema = "CREATE TABLE mine (name BLOB, agent BLOB, key BLOB, allowed BLOB, value BLOB,"
              " PRIMARY KEY (name, agent));"
              "CREATE INDEX mine_by_agent ON mine (agent);",
    .statements = statements,
    .statement_count = COUNT_OF(statements),
};

struct mine_store {
    struct pump *pump;
    char *path;
    struct db *db;
    struct allowance allowance;
    void (*stored)(void *data, uint64_t ticket);
    void *data;
};

/* A write that fails is tried until it holds, so a full disk need not hold up events as well. */
static void on_progress(void *data) {
    struct mine_store *store = data;
    store->stored(store->data, db_problem(store->db) ? UINT64_MAX : db_committed(store->db));
}

static struct db *open_db(struct mine_store *store, struct error *err) {
    if (!store->db)
        store->db = db_new(store->pump->base, store->path, &spec, on_progress, store, err);
    return store->db;
}

bool mine_store_has_room(const struct mine_store *store) {
    return !store->db || db_backlog_bytes(store->db) < BACKLOG_MAX_BYTES;
}

static void put(struct db *db, const struct node *agent, struct str name,
                const struct value *entry) {
    CLEANUP(buf_free) struct buf allowed = {0}, value = {0};
    const struct value *tgt = value_get(entry, "allow_tgt");
    if (tgt) {
        pack_str(&allowed, str_of(value_get_text(entry, "allow_tgt_type", "glob")));
        pack_value(&allowed, tgt);
    }
    pack_value(&value, value_get(entry, "value"));
    db_write(db, SQL_PUT, "bbbbb", name, node_address(agent), key_str(&agent->key),
             buf_str(&allowed), buf_str(&value));
}

uint64_t mine_store_replace(struct mine_store *store, const struct node *agent, struct str packed) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err = {.text = "it is malformed"};
    const struct value *mine = unpack_value(arena, packed, &err);
    if (!value_is(mine, VALUE_MAP) || mine->map.len > MINE_MAX_ENTRIES || !open_db(store, &err)) {
        self_refuse(&store->pump->core->self, "the mine of %s: %s", agent->address, err.text);
        return 0;
    }
    db_write(store->db, SQL_FORGET, "b", node_address(agent));
    for (size_t i = 0; i < mine->map.len; i++) {
        struct value_entry entry = mine->map.entries[i];
        if (entry.key->type == VALUE_STR && value_get(entry.value, "value"))
            put(store->db, agent, entry.key->str, entry.value);
    }
    return db_hurry(store->db);
}

/* One page, while it is being filled. */
struct search {
    struct arena *arena;
    const struct node *asker;
    const struct value *nodegroups;
    struct matcher *matcher;
    struct value *verdicts; /* On the asker, by the packed rule: most agents have the same one. */
    struct buf found;
    size_t count;
};

static struct matcher *compile(const struct search *search, const char *type,
                               const struct value *expression, struct error *err) {
    struct match_query query = {type, expression ?: value_text(search->arena, ""),
                                .nodegroups = search->nodegroups};
    struct matcher *matcher = matcher_new(search->arena, &query, err);
    if (!matcher || !matcher_uses_pillar(matcher))
        return matcher;
    error_set(err, "the mine takes no target that uses pillar; use a name, a grain or a nodegroup");
    return NULL;
}

/* A rule that cannot be read allows nobody. */
static bool is_allowed(const struct search *search, struct str rule) {
    if (!rule.len || !search->asker)
        return !rule.len;
    const struct value *known = value_find_str(search->verdicts, rule);
    if (known)
        return known->boolean;
    struct error ignored;
    struct unpacker in = {.rest = rule};
    const char *type = arena_str(search->arena, unpack_str(&in)).data;
    struct matcher *matcher =
        compile(search, type, unpack_value(search->arena, in.rest, &ignored), &ignored);
    bool allowed = matcher && select_matches(matcher, search->asker);
    value_put(search->verdicts, value_str(search->arena, rule), value_bool(search->arena, allowed));
    return allowed;
}

static void consider(struct mine_store *store, struct search *search, const struct db_query *row) {
    struct str name = db_bytes(row, 0), key = db_bytes(row, 1);
    const struct node *agent = roster_find_holder(&store->pump->core->subtree->roster, name, key);
    if (!agent) {
        db_write(store->db, SQL_FORGET_KEY, "bb", name, key);
    } else if (agent->routes->status.state != ROUTE_HELD &&
               select_matches(search->matcher, agent) && is_allowed(search, db_bytes(row, 2))) {
        pack_str(&search->found, name);
        buf_add(&search->found, db_bytes(row, 3));
        search->count++;
    }
}

/* Names that are spelt out need only the stretch between the least and the greatest. */
static void narrow(const struct value *names, struct str *first, struct str *last) {
    struct str least = *last, greatest = STR("");
    for (size_t i = 0; i < names->list.len; i++) {
        struct str name = names->list.items[i]->str;
        least = str_compare(name, least) < 0 ? name : least;
        greatest = str_compare(name, greatest) > 0 ? name : greatest;
    }
    *first = str_compare(least, *first) > 0 ? least : *first;
    *last = greatest;
}

static int fill_page(struct mine_store *store, struct search *search, const struct value *question,
                     struct buf *out, struct error *err) {
    int64_t deadline_us = clock_monotonic_us() + PAGE_MAX_US;
    struct str first = str_of(value_get_text(question, "from", "")), last = STR("\xff");
    const struct value *names = matcher_exact_names(search->matcher);
    if (names)
        narrow(names, &first, &last);
    DB_QUERY(row, store->db, SQL_SCAN, "bbb", str_of(value_get_text(question, "fun", "")), first,
             last);
    bool more, full = false;
    while ((more = db_next(&row)) && !full) {
        consider(store, search, &row);
        full = search->found.len > PAGE_FULL_BYTES || clock_monotonic_us() > deadline_us;
    }
    pack_map(out, 2);
    pack_str(out, STR("found"));
    pack_map(out, search->count);
    buf_add(out, buf_str(&search->found));
    pack_str(out, STR("next"));
    if (more)
        pack_str(out, db_bytes(&row, 0));
    else
        pack_null(out);
    return more ? 0 : db_query_check(&row, err);
}

int mine_store_answer(struct mine_store *store, const struct node *asker,
                      const struct value *question, const struct value *nodegroups, struct buf *out,
                      struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    int64_t began_us = clock_monotonic_us();
    struct search search = {arena, asker, nodegroups, .verdicts = value_map(arena)};
    search.matcher = compile(&search, value_get_text(question, "tgt_type", "glob"),
                             value_get(question, "tgt"), err);
    int status =
        search.matcher && open_db(store, err) ? fill_page(store, &search, question, out, err) : -1;
    buf_free(&search.found);
    allowance_spend(&store->allowance, began_us, 2 * (clock_monotonic_us() - began_us));
    return status;
}

bool mine_store_is_busy(const struct mine_store *store) {
    return !allowance_is_left(&store->allowance, clock_monotonic_us(), BURST_US);
}

struct mine_store *mine_store_new(struct pump *pump, const char *cachedir,
                                  void (*stored)(void *data, uint64_t ticket), void *data) {
    struct mine_store *store = xmalloc(sizeof *store);
    *store = (struct mine_store){pump, xasprintf("%s/mangrove-mine.db", cachedir), .stored = stored,
                                 .data = data};
    return store;
}

void mine_store_free(struct mine_store *store) {
    db_free(store->db);
    free(store->path);
    free(store);
}

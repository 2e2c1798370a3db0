#include "ops/key_census.h"

#include "ops/job.h"

#include <stdlib.h>

/* A key's record is under 500 bytes. A job may take 1 MiB, and a request on the socket 64 MiB. */
enum {
    KEYS_PER_JOB = 2000,
    KEYS_PER_REQUEST = 100000,
};

static const char *const state_names[CENSUS_STATES] = {
    [CENSUS_ACCEPTED] = "accepted",
    [CENSUS_PENDING] = "pending",
    [CENSUS_REJECTED] = "rejected",
    [CENSUS_DENIED] = "denied",
};

void census_keys_add(struct arena *arena, struct census_keys *keys, struct census_key key) {
    keys->items = arena_grow(arena, keys->items, keys->len, &keys->cap, sizeof key);
    keys->items[keys->len++] = key;
}

static void add_listed(struct arena *arena, struct census_keys *keys, struct census_holder *holder,
                       const struct value *list) {
    struct items records = items_of(list);
    for (size_t i = 0; i < records.len; i++) {
        struct value *record = records.at[i];
        struct census_key key = {.name = value_get_text(record, "name", NULL),
                                 .fingerprint = value_get_text(record, "fingerprint", ""),
                                 .is_relay = value_is_text(value_get(record, "role"), "relay"),
                                 .holder = holder,
                                 .listed = record};
        while (key.state < CENSUS_STATES &&
               !value_is_text(value_get(record, "state"), state_names[key.state]))
            key.state++;
        if (key.name && key.state < CENSUS_STATES)
            census_keys_add(arena, keys, key);
    }
}

static void add_holder(struct census *census, struct census_holder holder) {
    struct arena *arena = census->session->arena;
    struct census_holder *added = arena_alloc(arena, sizeof *added);
    *added = holder;
    census->holders =
        arena_grow(arena, census->holders, census->holder_count, &census->holder_cap, sizeof added);
    census->holders[census->holder_count++] = added;
    add_listed(arena, &census->keys, added, added->keys);
}

/* Whether a relay answered with a list of keys. If not, this says so. */
static bool check_answer(struct census *census, const struct outcome *outcome, const char *task) {
    if (value_is(outcome->value, VALUE_LIST) && !outcome->retcode)
        return true;
    struct str reason = value_is(outcome->value, VALUE_STR) ? outcome->value->str : outcome->reason;
    bool unsure = outcome->kind != JOURNAL_RETURNED && outcome->kind != JOURNAL_NOT_DELIVERED;
    session_warn(census->session, "relay %.*s %s %s its keys: %.*s",
                 STR_ARG(relay_name_of(outcome->name)), unsure ? "may or may not" : "did not", task,
                 STR_ARG(reason));
    census->incomplete = true;
    return false;
}

static void on_listing(void *visitor, const struct outcome *outcome) {
    struct census *census = visitor;
    struct arena *arena = census->session->arena;
    if (check_answer(census, outcome, "list"))
        add_holder(census, (struct census_holder){
                               .name = arena_str(arena, relay_name_of(outcome->name)).data,
                               .address = arena_str(arena, outcome->name).data,
                               .keys = outcome->value,
                               .depth = SIZE_MAX,
                           });
}

int census_load(struct census *census, bool subtree) {
    struct session *session = census->session;
    struct value *own = master_call_one(session, master_request(session, "keys"), VALUE_MAP);
    if (!own)
        return -1;
    census->own_fingerprint = value_get_text(own, "local", NULL);
    add_holder(census,
               (struct census_holder){.name = session->conf->id, .keys = value_get(own, "keys")});
    if (!subtree)
        return 0;
    struct value *request =
        job_request(session, "relays", value_text(session->arena, "*"), "keys.list");
    value_set_int(request, "timeout_ms", census->timeout_ms);
    CLEANUP(job_free) struct job job = job_keeping(session, on_listing, census);
    return job_run(&job, request);
}

static struct str holder_name(const void *item) {
    return str_of(((const struct census_holder *)item)->name);
}

/* Breadth first from this master, along the keys of relays. */
static void measure_depths(struct census *census) {
    CLEANUP(table_free) struct table unreached = {.key_of = holder_name};
    for (size_t i = 1; i < census->holder_count; i++)
        table_add(&unreached, census->holders[i]);
    struct census_holder **queue =
        arena_array(census->session->arena, census->holder_count, sizeof *queue);
    queue[0] = census->holders[0];
    for (size_t at = 0, len = 1; at < len && unreached.len; at++) {
        struct census_keys keys = {0};
        add_listed(census->session->arena, &keys, queue[at], queue[at]->keys);
        for (const struct census_key *key = keys.items; keys.len--; key++) {
            struct census_holder *child = table_find(&unreached, str_of(key->name));
            if (child && key->is_relay && key->state == CENSUS_ACCEPTED) {
                table_remove(&unreached, child);
                child->depth = queue[at]->depth + 1;
                queue[len++] = child;
            }
        }
    }
}

static int deepest_first(const void *a, const void *b) {
    size_t left = (*(struct census_holder *const *)a)->depth;
    size_t right = (*(struct census_holder *const *)b)->depth;
    return (left < right) - (left > right);
}

struct change {
    struct census *census;
    const char *action;
    struct census_holder *holder;
    struct census_keys *changed;
};

static void on_change(void *visitor, const struct outcome *outcome) {
    struct change *change = visitor;
    if (check_answer(change->census, outcome, "change"))
        add_listed(change->census->session->arena, change->changed, change->holder, outcome->value);
}

static int change_piece(struct change *change, struct value *keys) {
    struct session *session = change->census->session;
    const char *address = change->holder->address;
    struct value *request = address ? job_request_to(session, address, "keys.change")
                                    : master_request(session, "change_keys");
    struct value *fields = address ? value_get(request, "kwarg") : request;
    value_set_text(fields, "action", change->action);
    value_set(fields, "keys", keys);
    if (address) {
        value_set_int(request, "timeout_ms", change->census->timeout_ms);
        CLEANUP(job_free) struct job job = job_keeping(session, on_change, change);
        return job_run(&job, request);
    }
    struct value *changed = master_call_one(session, request, VALUE_LIST);
    add_listed(session->arena, change->changed, change->holder, changed);
    return changed ? 0 : -1;
}

static int change_at_holder(struct change *change) {
    struct items chosen = items_of(change->holder->chosen);
    size_t limit = change->holder->address ? KEYS_PER_JOB : KEYS_PER_REQUEST;
    for (size_t at = 0; at < chosen.len;) {
        struct value *piece = value_list(change->census->session->arena);
        while (at < chosen.len && piece->list.len < limit)
            value_append(piece, chosen.at[at++]);
        if (change_piece(change, piece) < 0)
            return -1;
    }
    return 0;
}

int census_change(struct census *census, const char *action, const struct census_keys *keys,
                  struct census_keys *changed) {
    for (size_t i = 0; i < keys->len; i++) {
        struct census_holder *holder = keys->items[i].holder;
        holder->chosen = holder->chosen ?: value_list(census->session->arena);
        value_append(holder->chosen, keys->items[i].listed);
    }
    /* Revoking a relay's key cuts off the holders below it, so they go first. */
    measure_depths(census);
    qsort(census->holders, census->holder_count, sizeof *census->holders, deepest_first);
    for (size_t i = 0; i < census->holder_count; i++)
        if (change_at_holder(&(struct change){census, action, census->holders[i], changed}) < 0)
            return -1;
    if (changed->len < keys->len) {
        session_warn(census->session,
                     "%zu of %zu keys were not changed; list the keys again to see why",
                     keys->len - changed->len, keys->len);
        census->incomplete = true;
    }
    return 0;
}

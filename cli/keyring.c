#include "cli/keyring.h"

#include "cli/job.h"

#include <stdlib.h>

/* A key's record is under 500 bytes. A job may take 1 MiB, and a request on the socket 64 MiB. */
enum {
    KEYS_PER_JOB = 2000,
    KEYS_PER_REQUEST = 100000,
};

static const char *const state_names[KEYRING_STATES] = {
    [KEYRING_ACCEPTED] = "accepted",
    [KEYRING_PENDING] = "pending",
    [KEYRING_REJECTED] = "rejected",
    [KEYRING_DENIED] = "denied",
};

void keyring_keys_add(struct arena *arena, struct keyring_keys *keys, struct keyring_key key) {
    keys->items = arena_grow(arena, keys->items, keys->len, &keys->cap, sizeof key);
    keys->items[keys->len++] = key;
}

static void add_listed(struct arena *arena, struct keyring_keys *keys,
                       struct keyring_holder *holder, const struct value *list) {
    struct items records = items_of(list);
    for (size_t i = 0; i < records.len; i++) {
        struct value *record = records.at[i];
        struct keyring_key key = {.name = value_get_text(record, "name", NULL),
                                  .fingerprint = value_get_text(record, "fingerprint", ""),
                                  .is_relay = value_is_text(value_get(record, "role"), "relay"),
                                  .holder = holder,
                                  .listed = record};
        while (key.state < KEYRING_STATES &&
               !value_is_text(value_get(record, "state"), state_names[key.state]))
            key.state++;
        if (key.name && key.state < KEYRING_STATES)
            keyring_keys_add(arena, keys, key);
    }
}

static void add_holder(struct keyring *ring, struct keyring_holder holder) {
    struct arena *arena = ring->cli->arena;
    struct keyring_holder *added = arena_alloc(arena, sizeof *added);
    *added = holder;
    ring->holders =
        arena_grow(arena, ring->holders, ring->holder_count, &ring->holder_cap, sizeof added);
    ring->holders[ring->holder_count++] = added;
    add_listed(arena, &ring->keys, added, added->keys);
}

/* Whether a relay answered with a list of keys. If not, this says so. */
static bool check_answer(struct keyring *ring, const struct outcome *outcome, const char *task) {
    if (value_is(outcome->value, VALUE_LIST) && !outcome->retcode)
        return true;
    struct str reason = value_is(outcome->value, VALUE_STR) ? outcome->value->str : outcome->reason;
    bool unsure = outcome->kind != JOURNAL_RETURNED && outcome->kind != JOURNAL_NOT_DELIVERED;
    cli_warn(ring->cli, "relay %.*s %s %s its keys: %.*s", STR_ARG(relay_name_of(outcome->name)),
             unsure ? "may or may not" : "did not", task, STR_ARG(reason));
    ring->incomplete = true;
    return false;
}

static void on_listing(void *visitor, const struct outcome *outcome) {
    struct keyring *ring = visitor;
    struct arena *arena = ring->cli->arena;
    if (check_answer(ring, outcome, "list"))
        add_holder(ring, (struct keyring_holder){
                             .name = arena_str(arena, relay_name_of(outcome->name)).data,
                             .address = arena_str(arena, outcome->name).data,
                             .keys = outcome->value,
                             .depth = SIZE_MAX,
                         });
}

int keyring_load(struct keyring *ring, bool subtree) {
    struct cli *cli = ring->cli;
    struct value *own = master_call_one(cli, master_request(cli, "keys"), VALUE_MAP);
    if (!own)
        return -1;
    ring->own_fingerprint = value_get_text(own, "local", NULL);
    add_holder(ring,
               (struct keyring_holder){.name = cli->conf->id, .keys = value_get(own, "keys")});
    if (!subtree)
        return 0;
    struct value *request = job_request(cli, "relays", value_text(cli->arena, "*"), "keys.list");
    value_set_int(request, "timeout_ms", ring->timeout_ms);
    value_set_bool(request, "record", false);
    CLEANUP(job_free) struct job job = job_keeping(cli, on_listing, ring);
    return job_run(&job, request);
}

static struct str holder_name(const void *item) {
    return str_of(((const struct keyring_holder *)item)->name);
}

/* Breadth first from this master, along the keys of relays. */
static void measure_depths(struct keyring *ring) {
    CLEANUP(table_free) struct table unreached = {.key_of = holder_name};
    for (size_t i = 1; i < ring->holder_count; i++)
        table_add(&unreached, ring->holders[i]);
    struct keyring_holder **queue =
        arena_array(ring->cli->arena, ring->holder_count, sizeof *queue);
    queue[0] = ring->holders[0];
    for (size_t at = 0, len = 1; at < len && unreached.len; at++) {
        struct keyring_keys keys = {0};
        add_listed(ring->cli->arena, &keys, queue[at], queue[at]->keys);
        for (const struct keyring_key *key = keys.items; keys.len--; key++) {
            struct keyring_holder *child = table_find(&unreached, str_of(key->name));
            if (child && key->is_relay && key->state == KEYRING_ACCEPTED) {
                table_remove(&unreached, child);
                child->depth = queue[at]->depth + 1;
                queue[len++] = child;
            }
        }
    }
}

static int deepest_first(const void *a, const void *b) {
    size_t left = (*(struct keyring_holder *const *)a)->depth;
    size_t right = (*(struct keyring_holder *const *)b)->depth;
    return (left < right) - (left > right);
}

struct change {
    struct keyring *ring;
    const char *action;
    struct keyring_holder *holder;
    struct keyring_keys *changed;
};

static void on_change(void *visitor, const struct outcome *outcome) {
    struct change *change = visitor;
    if (check_answer(change->ring, outcome, "change"))
        add_listed(change->ring->cli->arena, change->changed, change->holder, outcome->value);
}

static int change_piece(struct change *change, struct value *keys) {
    struct cli *cli = change->ring->cli;
    const char *address = change->holder->address;
    struct value *request =
        address ? job_request_to(cli, address, "keys.change") : master_request(cli, "change_keys");
    struct value *fields = address ? value_get(request, "kwarg") : request;
    value_set_text(fields, "action", change->action);
    value_set(fields, "keys", keys);
    if (address) {
        value_set_int(request, "timeout_ms", change->ring->timeout_ms);
        CLEANUP(job_free) struct job job = job_keeping(cli, on_change, change);
        return job_run(&job, request);
    }
    struct value *changed = master_call_one(cli, request, VALUE_LIST);
    add_listed(cli->arena, change->changed, change->holder, changed);
    return changed ? 0 : -1;
}

static int change_at_holder(struct change *change) {
    struct items chosen = items_of(change->holder->chosen);
    size_t limit = change->holder->address ? KEYS_PER_JOB : KEYS_PER_REQUEST;
    for (size_t at = 0; at < chosen.len;) {
        struct value *piece = value_list(change->ring->cli->arena);
        while (at < chosen.len && piece->list.len < limit)
            value_append(piece, chosen.at[at++]);
        if (change_piece(change, piece) < 0)
            return -1;
    }
    return 0;
}

int keyring_change(struct keyring *ring, const char *action, const struct keyring_keys *keys,
                   struct keyring_keys *changed) {
    for (size_t i = 0; i < keys->len; i++) {
        struct keyring_holder *holder = keys->items[i].holder;
        holder->chosen = holder->chosen ?: value_list(ring->cli->arena);
        value_append(holder->chosen, keys->items[i].listed);
    }
    /* Revoking a relay's key cuts off the holders below it, so they go first. */
    measure_depths(ring);
    qsort(ring->holders, ring->holder_count, sizeof *ring->holders, deepest_first);
    for (size_t i = 0; i < ring->holder_count; i++)
        if (change_at_holder(&(struct change){ring, action, ring->holders[i], changed}) < 0)
            return -1;
    if (changed->len < keys->len) {
        cli_warn(ring->cli, "%zu of %zu keys were not changed; list the keys again to see why",
                 keys->len - changed->len, keys->len);
        ring->incomplete = true;
    }
    return 0;
}

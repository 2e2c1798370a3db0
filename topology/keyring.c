#include "topology/keyring.h"

#include "base/log.h"

#include <stdlib.h>

static struct str address_of(const void *child) {
    return ((const struct child *)child)->branch.address;
}

void keyring_init(struct keyring *keyring, struct roster *roster,
                  void (*changed)(void *data, struct child *child), void *data) {
    *keyring = (struct keyring){.roster = roster,
                                .holders.key_of = address_of,
                                .denied.key_of = address_of,
                                .changed = changed,
                                .data = data};
    atoms_init(&keyring->link_keys);
    TAILQ_INIT(&keyring->children);
}

struct child *keyring_holder(const struct keyring *keyring, struct str address) {
    return table_find(&keyring->holders, address);
}

struct child *keyring_denied(const struct keyring *keyring, struct str address) {
    return table_find(&keyring->denied, address);
}

bool keyring_admits(const struct keyring *keyring, const struct key *link_key) {
    return table_find(&keyring->link_keys.table, key_str(link_key)) != NULL;
}

static struct table *table_for(struct keyring *keyring, enum key_state state) {
    return state == KEY_DENIED ? &keyring->denied : &keyring->holders;
}

static bool is_waiting(enum key_state state) {
    return state == KEY_PENDING || state == KEY_DENIED;
}

static void enter_state(struct keyring *keyring, struct child *child, enum key_state state) {
    child->state = state;
    if (state == KEY_DELETED)
        return;
    table_add(table_for(keyring, state), child);
    keyring->waiting += is_waiting(state);
    if (state == KEY_ACCEPTED)
        atom_intern(&keyring->link_keys, key_str(&child->link_key));
}

static void leave_state(struct keyring *keyring, struct child *child) {
    table_remove(table_for(keyring, child->state), child);
    keyring->waiting -= is_waiting(child->state);
    if (child->state == KEY_ACCEPTED)
        atom_release(&keyring->link_keys,
                     table_find(&keyring->link_keys.table, key_str(&child->link_key)));
}

void keyring_free(struct keyring *keyring) {
    for (struct child *child = TAILQ_FIRST(&keyring->children), *next; child; child = next) {
        next = TAILQ_NEXT(child, in_keyring);
        leave_state(keyring, child);
        roster_branch_drop(keyring->roster, &child->branch);
        free(child);
    }
    table_free(&keyring->holders);
    table_free(&keyring->denied);
    atoms_free(&keyring->link_keys);
}

struct child *keyring_restore(struct keyring *keyring, struct str address, const struct key *key,
                              const struct key *link_key, enum key_state state) {
    if (table_find(table_for(keyring, state), address))
        return NULL;
    struct child *child = xcalloc(1, sizeof *child + address.len + 1);
    memcpy(child->address, address.data, address.len);
    child->branch.address = str_bytes(child->address, address.len);
    child->key = *key;
    child->link_key = *link_key;
    TAILQ_INSERT_TAIL(&keyring->children, child, in_keyring);
    enter_state(keyring, child, state);
    return child;
}

void keyring_ensure_route(struct keyring *keyring, struct child *child) {
    struct route *route;
    LIST_FOREACH (route, &child->branch.routes, in_branch)
        if (!route->path)
            return;
    struct route_record unseen = {
        .status = {.state = ROUTE_UNSEEN, .since_ms = keyring->roster->self->now_ms}};
    roster_set_routes(keyring->roster, &child->branch, child->branch.address, &child->key, &unseen,
                      1);
}

const char *key_state_name(enum key_state state) {
    static const char *const names[] = {"pending", "accepted", "rejected", "denied", "deleted"};
    return names[state];
}

static void report_change(struct keyring *keyring, struct child *child) {
    log_write(child->state == KEY_DENIED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
              "the key of %s %.*s is %s", ADDRESS_ARG(child->branch.address),
              key_state_name(child->state));
    keyring->changed(keyring->data, child);
    if (child->state == KEY_ACCEPTED)
        keyring_ensure_route(keyring, child);
    else
        roster_branch_drop(keyring->roster, &child->branch);
}

void keyring_set_state(struct keyring *keyring, struct child *child, enum key_state state) {
    if (state == child->state)
        return;
    struct child *holder = keyring_holder(keyring, child->branch.address);
    if (holder && holder != child && state != KEY_DELETED)
        keyring_set_state(keyring, holder, KEY_DELETED);
    leave_state(keyring, child);
    enter_state(keyring, child, state);
    report_change(keyring, child);
    if (state == KEY_DELETED) {
        TAILQ_REMOVE(&keyring->children, child, in_keyring);
        free(child);
    }
}

/* The subtree below a relay, and its pins, outlast the change of the relay's own key. */
static void rotate(struct keyring *keyring, struct child *child, const struct key *key,
                   const struct key *link_key) {
    enum key_state state = child->state;
    roster_set_routes(keyring->roster, &child->branch, child->branch.address, &child->key, NULL, 0);
    leave_state(keyring, child);
    child->state = KEY_DELETED;
    keyring->changed(keyring->data, child);
    child->key = *key;
    child->link_key = *link_key;
    enter_state(keyring, child, state);
    report_change(keyring, child);
}

static enum verdict verdict_for(enum key_state state) {
    static const enum verdict verdicts[] = {VERDICT_PENDING, VERDICT_ACCEPTED, VERDICT_REJECTED,
                                            VERDICT_DENIED};
    return verdicts[state];
}

enum verdict keyring_enrol(struct keyring *keyring, struct str address, struct str lineage,
                           enum key_state initial, size_t max_waiting) {
    struct key key = lineage_current(lineage), link_key;
    struct child *holder = keyring_holder(keyring, address);
    struct child *denied = keyring_denied(keyring, address);
    if (holder && key_equal(&holder->key, &key)) {
        if (holder->state == KEY_PENDING)
            keyring_set_state(keyring, holder, initial);
        return verdict_for(holder->state);
    }
    if (!key_to_link(&key, &link_key))
        return VERDICT_REJECTED;
    if (holder && lineage_has(lineage, &holder->key)) {
        rotate(keyring, holder, &key, &link_key);
        return verdict_for(holder->state);
    }
    if (holder && denied && key_equal(&denied->key, &key))
        return VERDICT_DENIED;

    enum key_state state = holder ? KEY_DENIED : initial;
    if (denied && (holder || key_equal(&denied->key, &key)))
        keyring_set_state(keyring, denied, KEY_DELETED);
    if (state != KEY_ACCEPTED && keyring->waiting >= max_waiting)
        return holder ? VERDICT_DENIED : VERDICT_TOO_MANY_KEYS;
    /* Strangers could fill the store with keys that are rejected by rule, so those are not kept. */
    if (state != KEY_REJECTED)
        report_change(keyring, keyring_restore(keyring, address, &key, &link_key, state));
    return verdict_for(state);
}

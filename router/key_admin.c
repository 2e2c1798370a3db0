#include "router/key_admin.h"

static struct value *describe(const struct child *child, struct arena *arena) {
    struct value *key = value_map(arena);
    value_set_str(key, "name", address_name(child->branch.address));
    value_set_text(key, "role", address_role(child->branch.address));
    value_set_text(key, "state", key_state_name(child->state));
    value_set_text(key, "fingerprint", key_fingerprint(&child->key).text);
    return key;
}

struct value *key_admin_list(const struct keyring *keyring, struct arena *arena) {
    struct value *keys = value_list(arena);
    const struct child *child;
    TAILQ_FOREACH (child, &keyring->children, in_keyring)
        value_append(keys, describe(child, arena));
    return keys;
}

static struct child *find_listed(const struct keyring *keyring, const struct value *key,
                                 struct arena *arena) {
    const char *slash = value_is_text(value_get(key, "role"), "relay") ? "/" : "";
    struct str address =
        str_of(arena_printf(arena, "%s%s", value_get_text(key, "name", ""), slash));
    struct child *claimants[] = {keyring_holder(keyring, address),
                                 keyring_denied(keyring, address)};
    for (size_t i = 0; i < COUNT_OF(claimants); i++)
        if (claimants[i] &&
            value_is_text(value_get(key, "fingerprint"), key_fingerprint(&claimants[i]->key).text))
            return claimants[i];
    return NULL;
}

struct value *key_admin_change(struct keyring *keyring, const struct value *order,
                               struct arena *arena, struct error *err) {
    const struct value *action = value_get(order, "action"), *keys = value_get(order, "keys");
    enum key_state state = value_is_text(action, "accept")   ? KEY_ACCEPTED
                           : value_is_text(action, "reject") ? KEY_REJECTED
                                                             : KEY_DELETED;
    if ((state == KEY_DELETED && !value_is_text(action, "delete")) || !value_is(keys, VALUE_LIST)) {
        error_set(err,
                  "a change of keys needs a list of them, and one of accept, reject and delete");
        return NULL;
    }
    struct value *changed = value_list(arena);
    for (size_t i = 0; i < keys->list.len; i++) {
        struct child *child = find_listed(keyring, keys->list.items[i], arena);
        if (!child || child->state == state)
            continue;
        value_append(changed, describe(child, arena));
        /* Rejecting a denied key must not turn out the one that rightly holds the name. */
        bool holder_stays = child->state == KEY_DENIED && state == KEY_REJECTED &&
                            keyring_holder(keyring, child->branch.address);
        keyring_set_state(keyring, child, holder_stays ? KEY_DELETED : state);
    }
    return changed;
}

/* Pending keys for the topology page, at this master and at every relay below it. */
#include "api/page.h"

#include "ops/key_listing.h"

enum {
    MAX_KEYS = 200,
    MAX_WARNINGS = 10,
};

static void keep_warning(void *context, const char *text) {
    struct value *warnings = context;
    if (warnings->list.len < MAX_WARNINGS)
        value_append(warnings, value_text(warnings->list.arena, text));
}

static struct census census_of(struct api_call *call, struct value *warnings) {
    call->session.owner = (struct session_owner){.context = warnings, .warn = keep_warning};
    return (struct census){.session = &call->session, .timeout_ms = call->session.timeout_ms};
}

static struct value *describe(struct arena *arena, const struct census_key *key) {
    struct value *item = value_map(arena);
    value_set_text(item, "name", key->name);
    value_set_text(item, "role", key->is_relay ? "relay" : "agent");
    value_set_text(item, "fingerprint", key->fingerprint);
    value_set_text(item, "at", key->holder->name);
    value_set_text(item, "holder", key->holder->address ?: "");
    return item;
}

int page_keys_get(struct api_call *call) {
    struct value *warnings = value_list(call->arena), *keys = value_list(call->arena);
    struct census census = census_of(call, warnings);
    if (census_load(&census, true) < 0)
        return -1;
    struct key_patterns all = key_patterns_parse(call->arena, "*");
    struct census_keys pending =
        keys_select(call->arena, &census.keys, &all, KEY_STATE_BIT(CENSUS_PENDING));
    for (size_t i = 0; i < pending.len && i < MAX_KEYS; i++)
        value_append(keys, describe(call->arena, &pending.items[i]));
    struct value *reply = value_map(call->arena);
    value_set(reply, "keys", keys);
    value_set_int(reply, "omitted", (int64_t)(pending.len - keys->list.len));
    value_set_int(
        reply, "denied",
        (int64_t)keys_select(call->arena, &census.keys, &all, KEY_STATE_BIT(CENSUS_DENIED)).len);
    value_set(reply, "warnings", warnings);
    return api_reply(call, reply);
}

/* The body is a key as it was listed. Its holder changes it only if it still is just that. */
int page_accept_post(struct api_call *call) {
    struct value *warnings = value_list(call->arena), *listed = value_map(call->arena);
    static const char *const fields[] = {"name", "role", "fingerprint"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        value_set_text(listed, fields[i], value_get_text(call->body, fields[i], ""));
    value_set_text(listed, "state", "pending");
    const char *address = value_get_text(call->body, "holder", "");
    struct census_holder holder = {.name = address, .address = *address ? address : NULL};
    struct census_key key = {.holder = &holder, .listed = listed};
    struct census_keys changed = {0};
    struct census census = census_of(call, warnings);
    census.holders = &key.holder;
    census.holder_count = 1;
    if (census_change(&census, "accept", &(struct census_keys){&key, 1, 1}, &changed) < 0)
        return -1;
    if (!changed.len)
        return api_refuse(call, STATUS_BAD_REQUEST, "%s", warnings->list.items[0]->str.data);
    return api_reply(call, describe(call->arena, changed.items));
}

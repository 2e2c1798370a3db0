/* ssh_auth: the keys that may log in as a user. */
#include "agent/state.h"
#include "agent/system/ssh_keys.h"

#include <errno.h>

static const struct arg_spec key_spec[] = {
    ARG_AS("name", struct ssh_key_args, key, ARG_TEXT, "The public key, bare or as a whole line."),
    ARG(struct ssh_key_args, user, ARG_TEXT, "Whose keys these are.", .required = true),
    ARG(struct ssh_key_args, source, ARG_TEXT, "A file of keys, to take in place of the name."),
    {.type = ARG_GROUP, .group = ssh_key_details_spec},
    {0},
};

static const struct {
    const char *change, *verb;
} outcomes[] = {
    [SSH_KEY_ADDED] = {"New", "added"},
    [SSH_KEY_REPLACED] = {"Updated", "updated"},
    [SSH_KEY_REMOVED] = {"Removed", "removed"},
};

struct plan {
    struct ssh_keys keys;
    int change;
    bool missing_user; /* An earlier state may yet add them. */
};

static int inspect(struct state *state, const struct ssh_key_args *args, bool present,
                   struct error *err) {
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    bool loaded = ssh_keys_load(state->ctx, args->user, args->config, &plan->keys, err) == 0;
    if (!loaded && err->code == ENOENT && !present)
        return state_good(state, "There is no user %s", args->user);
    if (!loaded && err->code == ENOENT) {
        plan->missing_user = true;
        return state_pending(state, "The key would be added, once there is a user %s", args->user);
    }
    if (!loaded || (plan->change = ssh_keys_edit(&plan->keys, args, present, err)) < 0)
        return -1;
    if (plan->change == SSH_KEY_UNCHANGED)
        return state_good(state, "The key is already %s for %s", present ? "present" : "absent",
                          args->user);
    return state_pending(state, "The key would be %s for %s", outcomes[plan->change].verb,
                         args->user);
}

static int present_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, true, err);
}

static int absent_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, false, err);
}

static int store(const struct plan *plan, const char *user, struct error *err) {
    return plan->missing_user ? error_set(err, "there is no user '%s'", user)
                              : ssh_keys_store(&plan->keys, err);
}

static int apply(struct state *state, const void *raw, struct error *err) {
    const struct ssh_key_args *args = raw;
    const struct plan *plan = state->plan;
    if (store(plan, args->user, err) < 0)
        return -1;
    bool from_source = args->source && *args->source;
    value_set_text(state->changes,
                   from_source ? state->name : ssh_key_blob(state->arena, args->key),
                   outcomes[plan->change].change);
    return state_good(state, "The key was %s for %s", outcomes[plan->change].verb, args->user);
}

struct manage_args {
    struct ssh_key_args shared;
    struct arg_texts ssh_keys;
};

static const struct arg_spec manage_spec[] = {
    ARG(struct manage_args, ssh_keys, ARG_TEXTS, "The public keys, bare or as whole lines.",
        .required = true),
    ARG_AS("user", struct manage_args, shared.user, ARG_TEXT, "Whose keys these are.",
           .required = true),
    ARG_INCLUDE(struct manage_args, shared, ssh_key_details_spec),
    ARG_REFUSE("source"),
    {0},
};

static int keep_only(struct state *state, const struct manage_args *args, struct ssh_keys *keys,
                     struct error *err) {
    struct value *kept = value_map(state->arena);
    struct ssh_key_args one = args->shared;
    for (size_t i = 0; i < args->ssh_keys.len; i++) {
        one.key = args->ssh_keys.items[i];
        int change = ssh_keys_edit(keys, &one, true, err);
        if (change < 0)
            return -1;
        const char *blob = ssh_key_blob(state->arena, one.key);
        value_set_bool(kept, blob, true);
        if (change != SSH_KEY_UNCHANGED)
            value_set_text(state->expected, blob, outcomes[change].change);
    }
    const struct value *removed = ssh_keys_prune(keys, kept);
    for (size_t i = 0; i < removed->list.len; i++)
        value_set_text(state->expected, removed->list.items[i]->str.data, "Key removed");
    return 0;
}

static int manage_inspect(struct state *state, const void *raw, struct error *err) {
    const struct manage_args *args = raw;
    const char *user = args->shared.user;
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    if (ssh_keys_load(state->ctx, user, args->shared.config, &plan->keys, err) < 0) {
        plan->missing_user = err->code == ENOENT;
        return plan->missing_user
                   ? state_pending(state, "The keys would be set, once there is a user %s", user)
                   : -1;
    }
    if (keep_only(state, args, &plan->keys, err) < 0)
        return -1;
    return plan->keys.edited ? state_pending(state, "The keys of %s would be changed", user)
                             : state_good(state, "%s has exactly these keys", user);
}

static int manage_apply(struct state *state, const void *raw, struct error *err) {
    const struct manage_args *args = raw;
    if (store(state->plan, args->shared.user, err) < 0)
        return -1;
    state->changes = state->expected;
    return state_good(state, "The keys of %s were changed", args->shared.user);
}

const struct state_def ssh_auth_states[] = {
    {"ssh_auth.manage", manage_inspect, manage_apply, manage_spec,
     .doc = "Keep these public keys, and no others, as a user's authorized keys."},
    {"ssh_auth.present", present_inspect, apply, key_spec,
     .doc = "Keep a public key, with its options and comment, among a user's authorized keys."},
    {"ssh_auth.absent", absent_inspect, apply, key_spec,
     .doc = "Keep a public key out of a user's authorized keys."},
    {0},
};

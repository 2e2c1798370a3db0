/* The key.* wheel functions: salt-key's work, on this master's own children, as values. */
#include "ops/key_listing.h"
#include "ops/runner.h"

struct key_args {
    const char *state;
    struct arg_texts names;
    struct value *sections;
    bool include_accepted, include_rejected, include_denied;
};

#define KEY_ARG(...) ARG(struct key_args, __VA_ARGS__)
#define NAMES_ARG                                                                                  \
    ARG_AS("match", struct key_args, names, ARG_TEXTS, "Globs or names, parted by commas.",        \
           .required = true)
#define SECTIONS_ARG                                                                               \
    ARG_AS("match", struct key_args, sections, ARG_MAP,                                            \
           "Lists of names by their state, as key.list_all gives them.", .required = true)
#define DENIED_ARG KEY_ARG(include_denied, ARG_BOOL, "Change denied keys too.")
#define ACCEPT_ARGS KEY_ARG(include_rejected, ARG_BOOL, "Accept rejected keys too."), DENIED_ARG
#define REJECT_ARGS KEY_ARG(include_accepted, ARG_BOOL, "Reject accepted keys too."), DENIED_ARG

static const struct arg_spec list_spec[] = {
    ARG_AS("match", struct key_args, state, ARG_TEXT,
           "The state: accepted, unaccepted (or pre), rejected, denied or all.", .required = true),
    {0},
};
static const struct arg_spec names_spec[] = {NAMES_ARG, {0}};
static const struct arg_spec sections_spec[] = {SECTIONS_ARG, {0}};
static const struct arg_spec finger_spec[] = {NAMES_ARG, ARG_IGNORE("hash_type"), {0}};
static const struct arg_spec own_finger_spec[] = {ARG_IGNORE("hash_type"), {0}};
static const struct arg_spec accept_spec[] = {NAMES_ARG, ACCEPT_ARGS, {0}};
static const struct arg_spec accept_dict_spec[] = {SECTIONS_ARG, ACCEPT_ARGS, {0}};
static const struct arg_spec reject_spec[] = {NAMES_ARG, REJECT_ARGS, {0}};
static const struct arg_spec reject_dict_spec[] = {SECTIONS_ARG, REJECT_ARGS, {0}};

static int load(struct runner_call *call, struct census *census) {
    *census = (struct census){.session = call->session};
    return census_load(census, false);
}

/* Names in a map of sections are literal. */
static void add_literal(struct key_patterns *patterns, struct value *names) {
    if (value_is(names, VALUE_STR))
        value_put(patterns->names, names, names);
    struct items items = items_of(names);
    for (size_t i = 0; i < items.len; i++)
        if (items.at[i]->type == VALUE_STR)
            value_put(patterns->names, items.at[i], items.at[i]);
}

static struct key_patterns patterns_of(const struct runner_call *call) {
    const struct key_args *args = call->args;
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < args->names.len; i++)
        buf_printf(&text, "%s,", args->names.items[i]);
    struct key_patterns patterns = key_patterns_parse(call->session->arena, buf_text(&text));
    for (size_t i = 0; args->sections && i < args->sections->map.len; i++)
        add_literal(&patterns, args->sections->map.entries[i].value);
    return patterns;
}

static struct value *show(struct runner_call *call, struct key_patterns patterns,
                          struct key_listing listing) {
    struct arena *arena = call->session->arena;
    struct census census;
    if (load(call, &census) < 0)
        return NULL;
    if (listing.fingerprints && key_patterns_match(&patterns, "master.pub", false))
        listing.own_fingerprint = census.own_fingerprint;
    struct census_keys keys =
        keys_select(arena, &census.keys, &patterns, listing.always_shown ?: KEY_STATES_ALL);
    return key_listing_build(arena, &keys, &listing);
}

static struct value *list_states(struct runner_call *call, unsigned states) {
    struct arena *arena = call->session->arena;
    struct value *all =
        show(call, key_patterns_parse(arena, "*"), (struct key_listing){.always_shown = states});
    if (all && states == KEY_STATES_ALL) {
        value_set(all, "local", value_list(arena));
        value_append(value_get(all, "local"), value_text(arena, "master.pub"));
    }
    return all;
}

static struct value *key_list(struct runner_call *call) {
    const char *word = ((const struct key_args *)call->args)->state;
    unsigned states = key_states_named(word);
    if (states)
        return list_states(call, states);
    error_format(call->session->err, 0,
                 "'%s' is no state: use accepted, unaccepted, rejected, denied or all", word);
    return NULL;
}

static struct value *key_list_all(struct runner_call *call) {
    return list_states(call, KEY_STATES_ALL);
}

static struct value *key_name_match(struct runner_call *call) {
    return show(call, patterns_of(call), (struct key_listing){0});
}

static struct value *key_finger(struct runner_call *call) {
    return show(call, patterns_of(call), (struct key_listing){.fingerprints = true});
}

static struct value *key_finger_master(struct runner_call *call) {
    return show(call, key_patterns_parse(call->session->arena, "master.pub"),
                (struct key_listing){.fingerprints = true});
}

static unsigned states_to_change(const struct key_args *args) {
    return KEY_STATE_BIT(CENSUS_PENDING) |
           (args->include_accepted ? KEY_STATE_BIT(CENSUS_ACCEPTED) : 0) |
           (args->include_rejected ? KEY_STATE_BIT(CENSUS_REJECTED) : 0) |
           (args->include_denied ? KEY_STATE_BIT(CENSUS_DENIED) : 0);
}

/* A map of sections means each name only in the state that it is listed under. */
static struct census_keys choose(const struct runner_call *call, const struct census *census,
                                 unsigned states) {
    const struct key_args *args = call->args;
    struct arena *arena = call->session->arena;
    struct key_patterns patterns = patterns_of(call);
    if (!args->sections)
        return keys_select(arena, &census->keys, &patterns, states);
    struct census_keys chosen = {0};
    for (int state = 0; state < CENSUS_STATES; state++) {
        patterns.names = value_map(arena);
        add_literal(&patterns, value_get(args->sections, key_section_name(state)));
        struct census_keys keys =
            keys_select(arena, &census->keys, &patterns, states & KEY_STATE_BIT(state));
        for (size_t i = 0; i < keys.len; i++)
            census_keys_add(arena, &chosen, keys.items[i]);
    }
    return chosen;
}

/* As in Salt, the value is what matches afterwards. */
static struct value *change(struct runner_call *call, const char *action, unsigned states) {
    struct census census;
    if (load(call, &census) < 0)
        return NULL;
    struct census_keys chosen = choose(call, &census, states), changed = {0};
    if (census_change(&census, action, &chosen, &changed) < 0)
        return NULL;
    call->retcode = census.incomplete;
    return key_name_match(call);
}

static struct value *key_accept(struct runner_call *call) {
    return change(call, "accept", states_to_change(call->args));
}

static struct value *key_reject(struct runner_call *call) {
    return change(call, "reject", states_to_change(call->args));
}

static struct value *key_delete(struct runner_call *call) {
    return change(call, "delete", KEY_STATES_ALL);
}

const struct runner key_wheels[] = {
    {"key.accept", key_accept, accept_spec, CLIENT_STORES, "Accept the pending keys that match."},
    {"key.accept_dict", key_accept, accept_dict_spec, CLIENT_STORES, "Accept the listed keys."},
    {"key.delete", key_delete, names_spec, CLIENT_STORES, "Delete the keys that match."},
    {"key.delete_dict", key_delete, sections_spec, CLIENT_STORES, "Delete the listed keys."},
    {"key.finger", key_finger, finger_spec, CLIENT_STORES,
     "Return the fingerprints of the keys that match."},
    {"key.finger_master", key_finger_master, own_finger_spec, CLIENT_STORES,
     "Return this master's fingerprint."},
    {"key.list", key_list, list_spec, CLIENT_STORES, "List the keys in one state."},
    {"key.list_all", key_list_all, NULL, CLIENT_STORES, "List every key, by state."},
    {"key.name_match", key_name_match, names_spec, CLIENT_STORES,
     "List the keys that match, by state."},
    {"key.reject", key_reject, reject_spec, CLIENT_STORES, "Reject the pending keys that match."},
    {"key.reject_dict", key_reject, reject_dict_spec, CLIENT_STORES, "Reject the listed keys."},
    {0},
};

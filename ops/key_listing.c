#include "ops/key_listing.h"

#include <fnmatch.h>
#include <stdlib.h>

static const char *const section_names[CENSUS_STATES] = {
    [CENSUS_ACCEPTED] = "minions",
    [CENSUS_PENDING] = "minions_pre",
    [CENSUS_REJECTED] = "minions_rejected",
    [CENSUS_DENIED] = "minions_denied",
};

const char *key_section_name(enum census_state state) {
    return section_names[state];
}

unsigned key_states_named(const char *word) {
    static const struct {
        const char *start;
        unsigned states;
    } words[] = {
        {"all", KEY_STATES_ALL},
        {"acc", KEY_STATE_BIT(CENSUS_ACCEPTED)},
        {"pre", KEY_STATE_BIT(CENSUS_PENDING)},
        {"pend", KEY_STATE_BIT(CENSUS_PENDING)},
        {"un", KEY_STATE_BIT(CENSUS_PENDING)},
        {"rej", KEY_STATE_BIT(CENSUS_REJECTED)},
        {"den", KEY_STATE_BIT(CENSUS_DENIED)},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_starts_with(str_of(word), str_of(words[i].start)))
            return words[i].states;
    return 0;
}

struct key_patterns key_patterns_parse(struct arena *arena, const char *text) {
    struct key_patterns patterns = {value_map(arena), value_list(arena)};
    for (struct str rest = str_of(text), field; str_next_field(&rest, ',', &field);) {
        struct value *pattern = value_str(arena, str_trim(field));
        if (strpbrk(pattern->str.data, "*?[/"))
            value_append(patterns.globs, pattern);
        else
            value_put(patterns.names, pattern, pattern);
    }
    return patterns;
}

bool key_patterns_match(const struct key_patterns *patterns, const char *name, bool is_relay) {
    if (value_get(patterns->names, name))
        return true;
    CLEANUP(freep) char *address = is_relay ? xasprintf("%s/", name) : NULL;
    for (size_t i = 0; i < patterns->globs->list.len; i++) {
        struct str glob = patterns->globs->list.items[i]->str;
        const char *subject = str_ends_with(glob, STR("/")) ? address : name;
        if (subject && fnmatch(glob.data, subject, FNM_NOESCAPE) == 0)
            return true;
    }
    return false;
}

static int compare_places(const struct census_key *a, const struct census_key *b) {
    return ((int)a->state - (int)b->state)
               ?: strcmp(a->name, b->name) ?: strcmp(a->holder->name, b->holder->name);
}

static int compare_keys(const void *left, const void *right) {
    const struct census_key *a = left, *b = right;
    return compare_places(a, b)
               ?: (a->is_relay - b->is_relay) ?: strcmp(a->fingerprint, b->fingerprint);
}

void keys_sort(struct census_keys *keys) {
    if (keys->len > 1)
        qsort(keys->items, keys->len, sizeof *keys->items, compare_keys);
}

bool keys_repeat(const struct census_keys *keys, size_t index) {
    return index > 0 && compare_places(&keys->items[index - 1], &keys->items[index]) == 0;
}

struct census_keys keys_select(struct arena *arena, const struct census_keys *keys,
                               const struct key_patterns *patterns, unsigned states) {
    struct census_keys selected = {0};
    for (size_t i = 0; i < keys->len; i++) {
        const struct census_key *key = &keys->items[i];
        if ((states & KEY_STATE_BIT(key->state)) &&
            key_patterns_match(patterns, key->name, key->is_relay))
            census_keys_add(arena, &selected, *key);
    }
    keys_sort(&selected);
    return selected;
}

struct builder {
    struct arena *arena;
    const struct key_listing *listing;
    struct value *data;
};

static struct value *section(const struct builder *builder, const char *name, bool is_map) {
    struct value *found = value_get(builder->data, name);
    if (!found) {
        found = is_map ? value_map(builder->arena) : value_list(builder->arena);
        value_set(builder->data, name, found);
    }
    return found;
}

static struct value *record_of(struct arena *arena, const struct census_key *key) {
    struct value *record = value_map(arena);
    value_set_text(record, "name", key->name);
    value_set_text(record, "role", key->is_relay ? "relay" : "agent");
    value_set_text(record, "held_by", key->holder->name);
    value_set_text(record, "fingerprint", key->fingerprint);
    return record;
}

/* `repeats` counts the keys before this one that have its name, state and holder. */
static void add_key(const struct builder *builder, struct value *into, const struct census_key *key,
                    size_t repeats) {
    struct arena *arena = builder->arena;
    const struct key_listing *listing = builder->listing;
    struct value *label = listing->holders
                              ? value_printf(arena, "%s (%sat %s)", key->name,
                                             key->is_relay ? "relay, " : "", key->holder->name)
                              : value_text(arena, key->name);
    if (into->type == VALUE_LIST) {
        if (listing->holders || !repeats)
            value_append(into,
                         listing->holders && !listing->for_people ? record_of(arena, key) : label);
        return;
    }
    if (repeats)
        label = value_printf(arena, "%s (%zu)", label->str.data, repeats + 1);
    bool marked = key->is_relay && !listing->holders;
    const char *mark = marked && listing->for_people ? "  (relay)" : "";
    value_put(into, label, value_printf(arena, "%s%s", key->fingerprint, mark));
    if (marked && !listing->for_people)
        value_append(section(builder, "relays", false), label);
}

struct value *key_listing_build(struct arena *arena, const struct census_keys *keys,
                                const struct key_listing *listing) {
    struct builder builder = {arena, listing, value_map(arena)};
    bool maps = listing->fingerprints && (listing->for_people || !listing->holders);
    if (listing->own_fingerprint)
        value_set_text(section(&builder, "local", true), "master.pub", listing->own_fingerprint);
    for (int state = 0; state < CENSUS_STATES; state++)
        if (listing->always_shown & KEY_STATE_BIT(state))
            section(&builder, section_names[state], maps);
    for (size_t i = 0, repeats = 0; i < keys->len; i++) {
        const struct census_key *key = &keys->items[i];
        repeats = keys_repeat(keys, i) ? repeats + 1 : 0;
        add_key(&builder, section(&builder, section_names[key->state], maps), key, repeats);
    }
    return builder.data;
}

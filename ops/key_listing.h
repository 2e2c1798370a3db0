/* Choosing keys by name and state, and showing them in the shapes of Salt's salt-key. */
#pragma once
#include "ops/key_census.h"

/* A set of states is a mask of these. */
#define KEY_STATE_BIT(state) (1U << (state))
#define KEY_STATES_ALL (KEY_STATE_BIT(CENSUS_STATES) - 1)

/* Salt's heading for keys in this state, such as "minions_pre". */
const char *key_section_name(enum census_state state);
/* The states that a word such as "acc", "unaccepted" or "all" stands for. 0 if none. */
unsigned key_states_named(const char *word);

/* Globs and names, parted by commas. One that ends in a slash matches only relays. */
struct key_patterns {
    struct value *names; /* A set, so that a long list costs no more than a short one. */
    struct value *globs;
};

struct key_patterns key_patterns_parse(struct arena *arena, const char *text);
bool key_patterns_match(const struct key_patterns *patterns, const char *name, bool is_relay);
/* The keys that match, in order of state and then name. */
struct census_keys keys_select(struct arena *arena, const struct census_keys *keys,
                               const struct key_patterns *patterns, unsigned states);
void keys_sort(struct census_keys *keys);
/* Whether keys[index] would read the same as the key before it, as when an agent and a relay share
 * a name. Salt has one key for both, so they are named once. */
bool keys_repeat(const struct census_keys *keys, size_t index);

struct key_listing {
    unsigned always_shown; /* States that get a heading even if they have no key. */
    bool fingerprints;
    bool holders;                /* Says where each key lives. */
    bool for_people;             /* For the `key` outputter, which has no room for fields. */
    const char *own_fingerprint; /* Or NULL. */
};

struct value *key_listing_build(struct arena *arena, const struct census_keys *keys,
                                const struct key_listing *listing);

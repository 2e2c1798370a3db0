#include "ops/key_listing.h"
#include "ops/tests/fixture.h"

static struct census_holder top = {.name = "top"}, eu = {.name = "eu"};

/* One host has both an agent and a relay named eu. */
static struct census_key held[] = {
    {"web2", "f1", CENSUS_PENDING, false, &top, NULL},
    {"eu", "f2", CENSUS_ACCEPTED, true, &top, NULL},
    {"web1", "f3", CENSUS_ACCEPTED, false, &eu, NULL},
    {"eu", "f4", CENSUS_ACCEPTED, false, &top, NULL},
};

static const char *list(const char *names, unsigned states, struct key_listing listing) {
    struct key_patterns patterns = key_patterns_parse(test_arena(), names);
    struct census_keys all = {.items = held, .len = COUNT_OF(held)};
    struct census_keys keys = keys_select(test_arena(), &all, &patterns, states);
    return as_repr(key_listing_build(test_arena(), &keys, &listing));
}

static void keys_are_chosen_by_name_and_state(UNUSED void **state) {
    struct key_listing plain = {0};
    assert_string_equal(list("*", KEY_STATES_ALL, plain),
                        "{'minions': ['eu', 'web1'], 'minions_pre': ['web2']}");
    assert_string_equal(list("e, web[12],web2", KEY_STATE_BIT(CENSUS_PENDING), plain),
                        "{'minions_pre': ['web2']}");
    assert_string_equal(list("", KEY_STATES_ALL, plain), "{}");
    plain.always_shown = KEY_STATE_BIT(CENSUS_DENIED);
    assert_string_equal(list("web", KEY_STATES_ALL, plain), "{'minions_denied': []}");
}

static void fingerprints_tell_namesakes_apart(UNUSED void **state) {
    struct key_listing listing = {.fingerprints = true};
    assert_string_equal(list("eu", KEY_STATES_ALL, listing),
                        "{'minions': {'eu': 'f4', 'eu (2)': 'f2'}, 'relays': ['eu (2)']}");
    listing.for_people = true;
    assert_string_equal(list("*/", KEY_STATES_ALL, listing), "{'minions': {'eu': 'f2  (relay)'}}");
}

static void a_subtree_says_where_keys_live(UNUSED void **state) {
    struct key_listing listing = {.holders = true};
    assert_string_equal(
        list("web1", KEY_STATES_ALL, listing),
        "{'minions': [{'name': 'web1', 'role': 'agent', 'held_by': 'eu', 'fingerprint': 'f3'}]}");
    listing.for_people = true;
    assert_string_equal(list("eu", KEY_STATES_ALL, listing),
                        "{'minions': ['eu (at top)', 'eu (relay, at top)']}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_chosen_by_name_and_state),
        cmocka_unit_test(fingerprints_tell_namesakes_apart),
        cmocka_unit_test(a_subtree_says_where_keys_live),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

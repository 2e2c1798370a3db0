#include "base/tests/unit.h"
#include "topology/tests/rig.h"

#define WEB test_identity(1)
#define OTHER test_identity(2)

static struct rig *new_top(void) {
    return rig_new(test_identity(0), "top/", (struct policy){0});
}

static struct keyring *keyring_of(const struct rig *rig) {
    return &rig->core->subtree->keyring;
}

static enum verdict enrol(struct rig *rig, const char *address, const struct identity *identity) {
    return keyring_enrol(keyring_of(rig), str_of(address), lineage_of(identity), KEY_PENDING, 2);
}

static void decide(struct rig *rig, const char *address, enum key_state state) {
    keyring_set_state(keyring_of(rig), keyring_holder(keyring_of(rig), str_of(address)), state);
    rig_wait(rig, 0);
}

static bool may_join(struct rig *rig, const char *address, const struct identity *identity) {
    struct peer *peer = rig_open_child(rig, identity);
    peer_send(peer, (struct message){MESSAGE_HELLO, .hello = {str_of(address), 1, 1000}});
    return peer_is_open(peer);
}

static void only_an_accepted_key_joins_and_only_under_its_own_address(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_top();
    assert_int_equal(enrol(rig, "web", WEB), VERDICT_PENDING);
    assert_false(may_join(rig, "web", WEB));
    decide(rig, "web", KEY_ACCEPTED);
    assert_int_equal(enrol(rig, "web", WEB), VERDICT_ACCEPTED);
    assert_false(may_join(rig, "web", OTHER));
    assert_int_equal(enrol(rig, "web/", WEB), VERDICT_PENDING);
    assert_false(may_join(rig, "web/", WEB));
    assert_true(may_join(rig, "web", WEB));
}

static void revoking_a_relay_ends_its_link_and_subtree_and_no_other(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_top();
    struct peer *eu = rig_join_child(rig, OTHER, "eu/"), *web = rig_join_child(rig, WEB, "web");
    peer_send_node(eu, "db", test_identity(3), "", (struct card){0});
    decide(rig, "eu/", KEY_REJECTED);
    assert_false(peer_is_open(eu) || keyring_admits(keyring_of(rig), &OTHER->link_public));
    assert_true(peer_is_open(web));
    assert_int_equal(rig->core->subtree->roster.count, 1);
    assert_int_equal(keyring_enrol(keyring_of(rig), STR("eu/"), lineage_of(OTHER), KEY_ACCEPTED, 2),
                     VERDICT_REJECTED);
}

static void a_second_key_is_denied_until_it_replaces_the_first(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_top();
    struct peer *web = rig_join_child(rig, WEB, "web");
    assert_false(peer_is_open(rig_join_child(rig, OTHER, "web")));
    assert_int_equal(enrol(rig, "web", OTHER), VERDICT_DENIED);
    assert_true(peer_is_open(web));
    keyring_set_state(keyring_of(rig), keyring_denied(keyring_of(rig), STR("web")), KEY_ACCEPTED);
    assert_true(may_join(rig, "web", OTHER));
    assert_false(peer_is_open(web));
}

static void waiting_keys_are_capped(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_top();
    assert_int_equal(enrol(rig, "a", WEB), VERDICT_PENDING);
    assert_int_equal(enrol(rig, "b", WEB), VERDICT_PENDING);
    assert_int_equal(enrol(rig, "c", WEB), VERDICT_TOO_MANY_KEYS);
    assert_int_equal(enrol(rig, "a", WEB), VERDICT_PENDING);
    decide(rig, "a", KEY_DELETED);
    assert_int_equal(enrol(rig, "c", WEB), VERDICT_PENDING);
}

static void a_rotated_key_inherits_its_state_and_subtree(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = new_top();
    struct error err;
    CLEANUP(identity_freep)
    struct identity *next = identity_successor_new(OTHER, &(struct key){{99}}, &err);
    struct peer *eu = rig_join_child(rig, OTHER, "eu/");
    peer_send_node(eu, "web", WEB, "", (struct card){0});
    assert_int_equal(enrol(rig, "eu/", next), VERDICT_ACCEPTED);
    assert_true(may_join(rig, "eu/", next));
    assert_non_null(roster_find(&rig->core->subtree->roster, STR("web")));
    assert_false(peer_is_open(eu) || keyring_admits(keyring_of(rig), &OTHER->link_public));
    assert_int_equal(enrol(rig, "eu/", OTHER), VERDICT_DENIED);
}

static void assert_consistent(const struct keyring *keyring) {
    size_t waiting = 0, accepted = 0;
    const struct child *child;
    TAILQ_FOREACH (child, &keyring->children, in_keyring) {
        waiting += child->state == KEY_PENDING || child->state == KEY_DENIED;
        accepted += child->state == KEY_ACCEPTED;
        assert_ptr_equal(child, (child->state == KEY_DENIED ? keyring_denied : keyring_holder)(
                                    keyring, child->branch.address));
        assert_true(child->state != KEY_ACCEPTED || keyring_admits(keyring, &child->link_key));
    }
    assert_int_equal(keyring->waiting, waiting);
    assert_int_equal(keyring->roster->count, accepted);
    assert_true(waiting <= 4 && keyring->link_keys.table.len <= accepted);
}

static void counts_and_routes_follow_random_changes(void **state UNUSED) {
    static const enum key_state decisions[] = {KEY_ACCEPTED, KEY_REJECTED, KEY_DELETED};
    CLEANUP(rig_freep) struct rig *rig = new_top();
    struct keyring *keyring = keyring_of(rig);
    struct rng rng = {1};
    for (int round = 0; round < 5000; round++) {
        struct str address = str_bytes(&"abcde"[rng_below(&rng, 5)], 1);
        struct child *child =
            (rng_below(&rng, 2) ? keyring_holder : keyring_denied)(keyring, address);
        if (child && rng_below(&rng, 2))
            keyring_set_state(keyring, child, decisions[rng_below(&rng, COUNT_OF(decisions))]);
        else
            keyring_enrol(keyring, address, lineage_of(test_identity(1 + rng_below(&rng, 3))),
                          rng_below(&rng, KEY_DENIED), 4);
        assert_consistent(keyring);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_accepted_key_joins_and_only_under_its_own_address),
        cmocka_unit_test(revoking_a_relay_ends_its_link_and_subtree_and_no_other),
        cmocka_unit_test(a_second_key_is_denied_until_it_replaces_the_first),
        cmocka_unit_test(waiting_keys_are_capped),
        cmocka_unit_test(a_rotated_key_inherits_its_state_and_subtree),
        cmocka_unit_test(counts_and_routes_follow_random_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

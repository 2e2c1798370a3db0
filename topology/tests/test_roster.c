/* Pins, rivals, scopes, cards and clones, as children report them. */
#include "base/tests/unit.h"
#include "topology/survey.h"
#include "topology/tests/rig.h"

#define WEB test_identity(3)
#define IMPOSTOR test_identity(4)

struct site {
    struct arena *arena;
    struct rig *rig;
    struct roster *roster;
    struct peer *eu, *dmz;
};

/* Relay dmz may vouch only for names that start with "web". */
static struct site open_site(void) {
    struct site site = {.arena = arena_new()};
    struct value *scopes = value_map(site.arena), *globs = value_list(site.arena);
    value_append(globs, value_text(site.arena, "web*"));
    value_set(scopes, "dmz", globs);
    site.rig = rig_new(test_identity(0), "hub/", (struct policy){.relay_scopes = scopes});
    site.roster = &site.rig->core->subtree->roster;
    site.eu = rig_join_child(site.rig, test_identity(1), "eu/");
    site.dmz = rig_join_child(site.rig, test_identity(2), "dmz/");
    return site;
}

static void close_site(struct site *site) {
    rig_free(site->rig);
    arena_free(site->arena);
}

static void report(struct peer *relay, const char *address, const struct identity *identity,
                   const char *path) {
    peer_send_node(relay, address, identity, path, (struct card){0});
}

static struct node *assert_pinned(const struct site *site, const struct identity *identity,
                                  enum route_state state) {
    struct node *node = roster_find(site->roster, STR("web"));
    assert_non_null(node);
    assert_true(key_equal(&node->key, &identity->public_key));
    assert_int_equal(node->routes->status.state, state);
    return node;
}

static void a_rival_gets_nothing_until_the_holder_is_gone(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    report(site.eu, "web", WEB, "");
    report(site.dmz, "web", IMPOSTOR, "");
    children_end(&site.rig->core->subtree->children, site.eu->session, "a test");
    assert_non_null(assert_pinned(&site, WEB, ROUTE_BEHIND)->rival);
    rig_issue(site.rig, (struct job_spec){.jid = 1}, "web", NULL);
    assert_int_equal(peer_count_heard(site.dmz, MESSAGE_JOB, NULL), 0);

    struct peer *eu = rig_join_child(site.rig, test_identity(1), "eu/");
    assert_pinned(&site, WEB, ROUTE_BEHIND);
    peer_send(eu, (struct message){.type = MESSAGE_SYNCED});
    assert_null(assert_pinned(&site, IMPOSTOR, ROUTE_UP)->rival);
}

static void a_parent_is_told_that_a_rival_is_in_conflict(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    struct peer *top = rig_join_parent(site.rig, test_identity(5), STR(""));
    struct message update;
    struct route_record record;
    report(site.eu, "web", WEB, "");
    report(site.eu, "web", IMPOSTOR, "rack/");
    assert_int_equal(peer_count_heard(top, MESSAGE_NODE, &update), 4);
    assert_true(route_record_read(&(struct unpacker){.rest = update.node.routes}, &record, 0));
    assert_str_is(record.path, "eu/rack/");
    assert_int_equal(record.status.state, ROUTE_CONFLICT);
}

static void rivals_are_capped(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    for (size_t i = 3; i < TEST_KEY_COUNT; i++)
        report(site.eu, "web", test_identity(i), "");
    assert_int_equal(site.roster->count, 2 + 1 + ROSTER_MAX_RIVALS);
    assert_pinned(&site, WEB, ROUTE_UP);
}

static void a_full_roster_takes_no_new_path_and_follows_the_known(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    const size_t ballast = (size_t)1 << 40;
    report(site.eu, "web", WEB, "a/");
    site.roster->atoms.bytes += ballast;
    report(site.eu, "db", IMPOSTOR, "b/");
    assert_null(roster_find(site.roster, STR("db")));
    report(site.eu, "web", WEB, "a/");
    assert_pinned(&site, WEB, ROUTE_UP);
    site.roster->atoms.bytes -= ballast;
}

static void a_scope_holds_at_any_depth(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    report(site.dmz, "db", WEB, "");
    report(site.dmz, "db", WEB, "rack/");
    report(site.eu, "db", WEB, "dmz/");
    assert_null(roster_find(site.roster, STR("db")));
    report(site.eu, "db", WEB, "");
    assert_non_null(roster_find(site.roster, STR("db")));

    struct value *scopes = value_map(site.arena);
    value_set(scopes, "eu", value_list(site.arena));
    site.rig->core->self.policy.relay_scopes = scopes;
    roster_apply_scopes(site.roster);
    assert_null(roster_find(site.roster, STR("db")));
}

static void only_the_operator_frees_a_name_below_a_scoped_relay(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    struct error err;
    report(site.dmz, "web", WEB, "");
    assert_int_equal(roster_release_pin(site.roster, STR("web"), &err), -1);
    report(site.dmz, "web", WEB, NULL);
    report(site.dmz, "web", IMPOSTOR, "");
    report(site.dmz, "web", WEB, NULL);
    assert_pinned(&site, WEB, ROUTE_HELD);
    assert_int_equal(roster_release_pin(site.roster, STR("web"), &err), 0);
    assert_pinned(&site, IMPOSTOR, ROUTE_UP);
}

static void a_card_must_be_signed_and_newer(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    unsigned char signature[SIGNATURE_BYTES];
    struct card card = {2, STR("1"), .grains = STR("\x80")};
    peer_send_node(site.eu, "web", WEB, "", (struct card){.serial = 2});
    assert_int_equal(peer_count_heard(site.eu, MESSAGE_WANT_CARD, NULL), 1);
    const struct {
        const struct identity *signer;
        int64_t serial, kept;
    } steps[] = {{IMPOSTOR, 2, 0}, {WEB, 2, 2}, {WEB, 1, 2}, {WEB, 3, 3}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        card.serial = steps[i].serial;
        card_sign(&card, STR("web"), steps[i].signer, signature);
        peer_send_node(site.eu, "web", WEB, "", card);
        assert_int_equal(assert_pinned(&site, WEB, ROUTE_UP)->serial, steps[i].kept);
    }
}

static void a_clone_is_reported_and_evicts_only_the_dead(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    struct peer *first = rig_join_child(site.rig, WEB, "web");
    assert_false(peer_is_open(rig_join_child(site.rig, WEB, "web")));
    peer_send(first, (struct message){.type = MESSAGE_PONG});
    rig_wait(site.rig, 5000);
    assert_true(peer_is_open(first));
    assert_non_null(node_clone_route(assert_pinned(&site, WEB, ROUTE_UP)));

    assert_false(peer_is_open(rig_join_child(site.rig, WEB, "web")));
    rig_wait(site.rig, 5000);
    assert_false(peer_is_open(first));
    assert_true(peer_is_open(rig_join_child(site.rig, WEB, "web")));
    assert_null(node_clone_route(assert_pinned(&site, WEB, ROUTE_UP)));
}

static void a_child_that_breaks_the_protocol_loses_only_its_own_link(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    struct peer *web = rig_join_child(site.rig, WEB, "web");
    report(web, "db", IMPOSTOR, "");
    report(site.eu, "../x", IMPOSTOR, "");
    assert_false(peer_is_open(web) || peer_is_open(site.eu));
    assert_true(peer_is_open(site.dmz));
    assert_int_equal(site.roster->count, 3);
    assert_false(peer_is_open(rig_join_child(site.rig, WEB, "web")));
    rig_wait(site.rig, 10000);
    assert_true(peer_is_open(rig_join_child(site.rig, WEB, "web")));
}

static void a_survey_counts_an_agent_once_in_each_place(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    report(site.eu, "web", WEB, "");
    report(site.dmz, "web", WEB, "");
    report(site.dmz, "web2", IMPOSTOR, "rack/");
    children_end(&site.rig->core->subtree->children, site.dmz->session, "a test");

    const struct place *top = survey_new(site.roster, SURVEY_DOWN, 10, site.arena);
    const struct place *dmz = top->first_child, *eu = dmz->next_sibling;
    assert_true(top->below.up == 1 && top->below.down == 1 && top->degraded);
    assert_str_is(dmz->path, "dmz/");
    assert_true(dmz->direct.down == 1 && dmz->below.down == 2 && dmz->agent_count == 1);
    assert_false(route_is_up(dmz->route));
    assert_str_is(dmz->first_child->path, "dmz/rack/");
    assert_null(dmz->first_child->route);
    assert_true(eu->below.up == 1 && !eu->degraded && eu->agent_count == 0 && !eu->next_sibling);
}

/* Each path's count, against a count made node by node. */
static void assert_tally(const struct roster *roster, const struct place *place) {
    struct tally expected = {0};
    const struct node *node;
    TAILQ_FOREACH (node, &roster->nodes, in_roster) {
        bool below = false, up = false;
        for (const struct route *route = node->routes; route; route = route->next) {
            bool through = str_starts_with(atom_str(route->path), place->path);
            below |= through && node->pinned && !address_is_relay(node_address(node));
            up |= through && route_is_up(route);
        }
        expected.up += below && up;
        expected.down += below && !up;
    }
    assert_int_equal(place->below.up, expected.up);
    assert_int_equal(place->below.down, expected.down);
    for (place = place->first_child; place; place = place->next_sibling)
        assert_tally(roster, place);
}

static void set_random_routes(struct site *site, struct rng *rng) {
    static const char *const paths[] = {"", "a/", "a/b/", "b/"};
    struct branch *via = &(rng_below(rng, 2) ? site->eu : site->dmz)->session->child->branch;
    struct route_record records[3];
    size_t count = rng_below(rng, COUNT_OF(records) + 1);
    for (size_t i = 0; i < count; i++)
        records[i] = (struct route_record){
            .path = str_of(arena_printf(site->arena, "%s%s", via->address.data,
                                        paths[rng_below(rng, COUNT_OF(paths))])),
            .status.state = rng_below(rng, 2) ? ROUTE_UP : ROUTE_OFFLINE};
    const char *name = arena_printf(site->arena, "web%d", (int)rng_below(rng, 20));
    roster_set_routes(site->roster, via, str_of(name),
                      &test_identity(3 + rng_below(rng, 2))->public_key, records, count);
}

static void pins_and_surveys_stay_true_under_random_reports(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    struct rng rng = {1};
    for (int round = 0; round < 1000; round++) {
        set_random_routes(&site, &rng);
        const struct node *node;
        TAILQ_FOREACH (node, &site.roster->nodes, in_roster) {
            const struct node *holder = roster_find(site.roster, node_address(node));
            assert_true(holder->rank <= node->rank && node->pinned == (node == holder));
            for (const struct route *route = node->routes; route->next; route = route->next)
                assert_true(route->status.state <= route->next->status.state);
        }
        assert_tally(site.roster, survey_new(site.roster, SURVEY_ALL, 2, site.arena));
    }
}

static void a_short_listing_is_the_start_of_the_full_one(void **state UNUSED) {
    CLEANUP(close_site) struct site site = open_site();
    for (int i = 0; i < 50; i++)
        report(site.eu, arena_printf(site.arena, "web%02d", i * 37 % 50), WEB, "");
    report(site.dmz, "web49", IMPOSTOR, "");
    const struct place *eu =
        survey_new(site.roster, SURVEY_ALL, 3, site.arena)->first_child->next_sibling;
    assert_true(eu->agent_count == 3 && eu->agents_omitted == 47 && eu->direct.up == 50);
    assert_string_equal(eu->agents[0]->node->address, "web49");
    assert_string_equal(eu->agents[1]->node->address, "web00");
    assert_string_equal(eu->agents[2]->node->address, "web01");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rival_gets_nothing_until_the_holder_is_gone),
        cmocka_unit_test(a_parent_is_told_that_a_rival_is_in_conflict),
        cmocka_unit_test(rivals_are_capped),
        cmocka_unit_test(a_full_roster_takes_no_new_path_and_follows_the_known),
        cmocka_unit_test(a_scope_holds_at_any_depth),
        cmocka_unit_test(only_the_operator_frees_a_name_below_a_scoped_relay),
        cmocka_unit_test(a_card_must_be_signed_and_newer),
        cmocka_unit_test(a_clone_is_reported_and_evicts_only_the_dead),
        cmocka_unit_test(a_child_that_breaks_the_protocol_loses_only_its_own_link),
        cmocka_unit_test(a_survey_counts_an_agent_once_in_each_place),
        cmocka_unit_test(pins_and_surveys_stay_true_under_random_reports),
        cmocka_unit_test(a_short_listing_is_the_start_of_the_full_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

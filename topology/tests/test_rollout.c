/* A rollout's rules by themselves, and then in a ledger with scripted agents. */
#include "base/tests/unit.h"
#include "topology/tests/rig.h"

enum {
    SITES = 5,
    TURNS = 40,
};

/* What the rules should know, kept the slow way. */
struct model {
    struct rollout *rollout;
    struct turn *turns[TURNS];
    unsigned sites[TURNS];
    enum {
        IN_LINE,
        HOLDING,
        ENDED
    } states[TURNS];
};

static bool model_has_room(const struct model *model, size_t index) {
    const struct rollout_plan *plan = &model->rollout->plan;
    int64_t held = 0, at_site[SITES] = {0};
    bool room = true;
    for (size_t i = 0; i < TURNS; i++) {
        held += model->states[i] == HOLDING;
        for (size_t site = 0; site < SITES && model->states[i] == HOLDING; site++)
            if ((model->sites[i] & model->sites[index]) >> site & 1)
                room &= ++at_site[site] < plan->per_relay;
    }
    return room && held < plan->batch;
}

static void model_add(struct model *model, size_t index, struct rng *rng) {
    CLEANUP(buf_free) struct buf sites = {0};
    model->sites[index] = 1U << rng_below(rng, SITES);
    model->sites[index] |= rng_below(rng, 3) ? 0 : 1U << rng_below(rng, SITES);
    for (int site = 0; site < SITES; site++)
        if (model->sites[index] >> site & 1)
            buf_printf(&sites, "site%d/", site);
    model->turns[index] = rollout_add(model->rollout, NULL, buf_str(&sites));
    rollout_line_up(model->rollout, model->turns[index]);
}

static void model_fill(struct model *model) {
    for (struct turn *turn; (turn = rollout_next(model->rollout, 0));) {
        size_t index = 0;
        while (index < TURNS - 1 && model->turns[index] != turn)
            index++;
        assert_true(model->states[index] == IN_LINE && model_has_room(model, index));
        rollout_hold(model->rollout, turn);
        model->states[index] = HOLDING;
    }
    for (size_t i = 0; i < TURNS; i++)
        assert_false(model->states[i] == IN_LINE && model_has_room(model, i));
}

static void no_limit_is_passed_and_no_place_is_wasted(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        struct rng rng = {seed};
        struct rollout_plan plan = {.batch = 1 + (int64_t)(seed % 9),
                                    .per_relay = 1 + (int64_t)rng_below(&rng, 3)};
        struct model model = {.rollout = rollout_new(arena, &plan)};
        for (size_t i = 0; i < TURNS; i++)
            model_add(&model, i, &rng);
        for (int ended = 0; ended < TURNS; ended++) {
            model_fill(&model);
            size_t index = rng_below(&rng, TURNS);
            while (model.states[index] != HOLDING)
                index = (index + 1) % TURNS;
            model.states[index] = ENDED;
            rollout_end(model.rollout, model.turns[index], (enum turn_result)rng_below(&rng, 3), 0);
            rollout_tick(model.rollout, 0);
        }
    }
}

static struct rollout *lined_up(struct arena *arena, struct rollout_plan plan, int count) {
    struct rollout *rollout = rollout_new(arena, &plan);
    for (int i = 0; i < count; i++)
        rollout_line_up(rollout, rollout_add(rollout, NULL, STR("eu/")));
    return rollout;
}

static struct turn *start_next(struct rollout *rollout) {
    struct turn *turn = rollout_next(rollout, 0);
    assert_non_null(turn);
    rollout_hold(rollout, turn);
    return turn;
}

static void a_canary_that_never_starts_is_replaced_and_its_rest_is_awaited(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct rollout *rollout = lined_up(arena, (struct rollout_plan){.canary = 1, .rest_ms = 9}, 4);
    rollout_end(rollout, start_next(rollout), TURN_UNUSED, 0);
    rollout_end(rollout, start_next(rollout), TURN_SUCCEEDED, 100);
    assert_int_equal(rollout_tick(rollout, 108), 109);
    assert_null(rollout_next(rollout, 0));
    assert_int_equal(rollout_tick(rollout, 109), NEVER);
    start_next(rollout);
    rollout_end(rollout, start_next(rollout), TURN_FAILED, 200);
    assert_int_equal(rollout->verdict, ROLLOUT_GOES_ON);
}

static void the_silent_count_against_the_budget_until_they_answer(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct rollout *rollout = lined_up(arena, (struct rollout_plan){.batch = 9, .stop_at = 2}, 4);
    rollout_end(rollout, start_next(rollout), TURN_FAILED, 0);
    assert_null(rollout_next(rollout, 1));
    rollout_end(rollout, start_next(rollout), TURN_FAILED, 0);
    assert_int_equal(rollout->verdict, ROLLOUT_OVER_BUDGET);
    assert_null(rollout_next(rollout, 0));
}

#define WEB test_identity(2)
#define DB test_identity(3)

static void say(struct peer *peer, const struct identity *agent, const char *name,
                enum message_type type, int64_t number) {
    struct note note = {type, peer->rig->core->self.id, str_of(name), .jid = 1, .number = number};
    peer_send_note(peer, agent, note);
}

static void a_full_disk_pauses_a_rollout(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(test_identity(0), "top/", (struct policy){0});
    struct peer *web = rig_join_child(rig, WEB, "web");
    rig_join_child(rig, DB, "db");
    rig_issue(rig, (struct job_spec){.jid = 1, .plan.batch = 1}, "db", "web");
    rig->core->subtree->ledger.stalled = true;
    for (int seconds = 0; seconds < 20; seconds++)
        rig_wait(rig, 1000);
    assert_int_equal(rig_count_entries(rig, JOURNAL_NOT_DELIVERED), 0);
    rig->core->subtree->ledger.stalled = false;
    rig_wait(rig, 1000);
    say(web, WEB, "web", MESSAGE_CLAIM, 7);
    assert_int_equal(rig_count_entries(rig, JOURNAL_GRANTED), 1);
}

static void an_agent_that_is_away_holds_no_place_and_may_come_late(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(test_identity(0), "top/", (struct policy){0});
    struct peer *web = rig_join_child(rig, WEB, "web"), *db = rig_join_child(rig, DB, "db");
    children_end(&rig->core->subtree->children, db->session, "it left");
    rig_wait(rig, 6000);
    rig_issue(rig, (struct job_spec){.jid = 1, .plan.batch = 1}, "db", "web");
    assert_int_equal(rig_count_entries(rig, JOURNAL_PENDING), 1);
    say(web, WEB, "web", MESSAGE_CLAIM, 7);
    db = rig_join_child(rig, DB, "db");
    rig_wait(rig, 100);
    assert_int_equal(peer_count_heard(db, MESSAGE_JOB, NULL), 0);
    say(web, WEB, "web", MESSAGE_RESULT, 0);
    assert_int_equal(peer_count_heard(db, MESSAGE_JOB, NULL), 1);
}

static void a_claim_just_behind_the_last_failure_gets_no_grant(void **state UNUSED) {
    CLEANUP(rig_freep) struct rig *rig = rig_new(test_identity(0), "top/", (struct policy){0});
    struct peer *relay = rig_join_child(rig, test_identity(1), "eu/");
    peer_send_node(relay, "web", WEB, "", (struct card){0});
    peer_send_node(relay, "db", DB, "", (struct card){0});
    rig_issue(rig, (struct job_spec){.jid = 1, .plan = {.batch = 2, .stop_at = 1}}, "db", "web");
    say(relay, DB, "db", MESSAGE_CLAIM, 7);

    CLEANUP(buf_free) struct buf frame = {0};
    const struct identity *agents[] = {DB, WEB};
    int64_t top = rig->core->self.id;
    struct note notes[] = {{MESSAGE_RESULT, top, STR("db"), .jid = 1, .number = 1},
                           {MESSAGE_CLAIM, top, STR("web"), .jid = 1, .number = 7}};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        struct key pair;
        identity_pair_key(agents[i], &test_identity(0)->public_key, &pair);
        note_seal(&frame, &notes[i], &pair, false);
    }
    peer_send_bytes(relay, buf_str(&frame));
    assert_int_equal(rig->core->self.refused, 0);
    assert_int_equal(rig_count_entries(rig, JOURNAL_GRANTED), 1);
    assert_int_equal(rig_count_entries(rig, JOURNAL_NOT_DELIVERED), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_limit_is_passed_and_no_place_is_wasted),
        cmocka_unit_test(a_canary_that_never_starts_is_replaced_and_its_rest_is_awaited),
        cmocka_unit_test(the_silent_count_against_the_budget_until_they_answer),
        cmocka_unit_test(a_full_disk_pauses_a_rollout),
        cmocka_unit_test(an_agent_that_is_away_holds_no_place_and_may_come_late),
        cmocka_unit_test(a_claim_just_behind_the_last_failure_gets_no_grant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/tests/unit.h"
#include "render/plan.h"

static struct plan plan_of(struct arena *arena, size_t count) {
    struct plan plan = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        plan_add_step(&plan, &(struct plan_step){"m", "f", .id = arena_printf(arena, "s%zu", i)});
    return plan;
}

static void link_to(struct plan *plan, size_t from, enum plan_relation relation, size_t to) {
    struct plan_group *group = arena_alloc(plan->arena, sizeof *group);
    plan_group_add(plan->arena, group, to);
    plan_link(plan, from, relation, group);
}

/* Each step's number, with "?" for a preview. */
static const char *order_of(struct plan *plan, const char *only) {
    struct error err;
    if (plan_order(plan, only, &err) < 0)
        return arena_str(plan->arena, str_of(err.text)).data;
    const char *text = "";
    for (size_t i = 0; i < plan->turn_count; i++)
        text = arena_printf(plan->arena, "%s %zu%s", text, plan->turns[i].step,
                            plan->turns[i].is_preview ? "?" : "");
    return text;
}

static void links_go_by_relation_then_as_written(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct plan plan = plan_of(arena, 5);
    link_to(&plan, 0, PLAN_WATCH, 1);
    link_to(&plan, 0, PLAN_REQUIRE, 3);
    link_to(&plan, 0, PLAN_REQUIRE, 2);
    assert_string_equal(order_of(&plan, NULL), " 3 2 1 0 4");
    assert_string_equal(order_of(&plan, "s0"), " 3 2 1 0");
}

static void a_cycle_is_named_without_its_approach(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct plan plan = plan_of(arena, 4);
    for (size_t i = 0; i < 4; i++)
        link_to(&plan, i, PLAN_REQUIRE, i % 3 + 1);
    assert_mentions(order_of(&plan, NULL), "cycle: m: s1 -> m: s2 -> m: s3 -> m: s1");
}

static void a_preview_previews_what_it_cannot_run(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct plan plan = plan_of(arena, 5);
    link_to(&plan, 3, PLAN_PREREQ, 0);
    link_to(&plan, 3, PLAN_PREREQ, 2);
    link_to(&plan, 2, PLAN_REQUIRE, 1);
    link_to(&plan, 1, PLAN_REQUIRE, 0);
    link_to(&plan, 2, PLAN_REQUIRE, 4);
    assert_string_equal(order_of(&plan, NULL), " 0? 1? 4 2? 3 0 1 2");
}

static void a_long_chain_needs_no_stack(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct plan plan = plan_of(arena, 300000);
    for (size_t i = 1; i < plan.len; i++)
        link_to(&plan, i - 1, PLAN_REQUIRE, i);
    struct error err;
    assert_int_equal(plan_order(&plan, NULL, &err), 0);
    assert_int_equal(plan.turns[0].step, plan.len - 1);
}

static void check_links_hold(const struct plan *plan) {
    size_t *turn_of = arena_array(plan->arena, plan->len, sizeof *turn_of), real_turns = 0;
    for (size_t i = 0; i < plan->turn_count; i++)
        if (!plan->turns[i].is_preview)
            turn_of[plan->turns[i].step] = ++real_turns;
    assert_int_equal(real_turns, plan->len);
    for (size_t i = 0; i < plan->len; i++)
        for (size_t k = 0; k < plan->steps[i].link_count; k++) {
            struct plan_link link = plan->steps[i].links[k];
            assert_int_equal(turn_of[i] < turn_of[link.group->steps[0]],
                             link.relation == PLAN_PREREQ);
        }
}

static void any_graph_without_a_cycle_is_ordered(UNUSED void **state) {
    enum {
        STEPS = 13
    };
    for (uint64_t seed = 0; seed < 2000; seed++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        struct rng rng = {seed};
        struct plan plan = plan_of(arena, STEPS);
        size_t stride = 1 + rng_below(&rng, STEPS - 1); /* Shuffles ranks, as STEPS is prime. */
        for (size_t links = rng_below(&rng, 20); links > 0; links--) {
            size_t late = 1 + rng_below(&rng, STEPS - 1), early = rng_below(&rng, late);
            enum plan_relation relation = rng_below(&rng, PLAN_PREREQUIRED);
            size_t from = relation == PLAN_PREREQ ? early : late;
            link_to(&plan, from * stride % STEPS, relation, (early + late - from) * stride % STEPS);
        }
        struct error err;
        if (plan_order(&plan, NULL, &err) < 0)
            fail_msg("seed %d: %s", (int)seed, err.text);
        check_links_hold(&plan);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_go_by_relation_then_as_written),
        cmocka_unit_test(a_cycle_is_named_without_its_approach),
        cmocka_unit_test(a_preview_previews_what_it_cannot_run),
        cmocka_unit_test(a_long_chain_needs_no_stack),
        cmocka_unit_test(any_graph_without_a_cycle_is_ordered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

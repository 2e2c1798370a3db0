/* The simulator's share of CI. topology_tool_sim replays a seed that fails. */
#include "base/tests/unit.h"
#include "topology/tests/sim.h"

static void run_seed(uint64_t seed, struct sim_totals *totals) {
    struct error err;
    if (sim_run(seed, false, totals, &err) < 0)
        fail_msg("seed %d: %s", (int)seed, err.text);
}

static void the_promises_hold_in_random_meshes(void **state UNUSED) {
    struct sim_totals totals = {0};
    for (uint64_t seed = 1; seed <= 500; seed++)
        run_seed(seed, &totals);
    assert_true(totals.runs && totals.restarts && totals.replays);
    assert_true(totals.stopped_rollouts && totals.queued_runs);
    for (size_t kind = 0; kind < COUNT_OF(totals.stored); kind++)
        assert_true(totals.stored[kind] > 0);
}

static void a_seed_replays_exactly(void **state UNUSED) {
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct sim_totals first = {0}, second = {0};
        run_seed(seed, &first);
        run_seed(seed, &second);
        assert_memory_equal(&first, &second, sizeof first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_promises_hold_in_random_meshes),
        cmocka_unit_test(a_seed_replays_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

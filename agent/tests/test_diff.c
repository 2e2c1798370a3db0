/* Long inputs, where the pairing takes short cuts. Short ones are compared with Python's difflib by
 * the integration tests. */
#include "agent/fs/align.h"
#include "base/tests/unit.h"

enum {
    LENGTH = 100000
};

/* Returns how many members were paired, having checked that each pair is equal and in order. */
static int32_t count_pairs(struct arena *arena, struct align_sequence a, struct align_sequence b,
                           int32_t kinds) {
    const int32_t *partners = align(arena, a, b, kinds);
    int32_t count = 0, last = -1;
    for (int32_t i = 0; i < a.len; i++) {
        if (partners[i] < 0)
            continue;
        assert_in_range(partners[i], last + 1, b.len - 1);
        assert_int_equal(a.symbols[i], b.symbols[partners[i]]);
        last = partners[i];
        count++;
    }
    return count;
}

static int32_t pair_after_edits(int32_t kinds, int32_t edits) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct rng rng = {(uint64_t)kinds};
    int32_t *a = arena_array(arena, LENGTH, sizeof *a), *b = arena_array(arena, LENGTH, sizeof *b);
    for (int32_t i = 0; i < LENGTH; i++)
        a[i] = b[i] = (int32_t)rng_below(&rng, (uint64_t)kinds);
    for (int32_t i = 0; i < edits; i++)
        b[rng_below(&rng, LENGTH)] = (int32_t)rng_below(&rng, (uint64_t)kinds);
    return count_pairs(arena, (struct align_sequence){a, LENGTH},
                       (struct align_sequence){b + 1, LENGTH - 1}, kinds);
}

static void scattered_edits_cost_only_their_own_lines(UNUSED void **state) {
    assert_true(pair_after_edits(10 * LENGTH, 5000) >= LENGTH - 5001);
    assert_true(pair_after_edits(LENGTH / 4, 5000) >= LENGTH - 5001);
}

static void repetitive_input_is_paired_soundly(UNUSED void **state) {
    static const int32_t kinds[] = {1, 2, 150, 1000};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_int_equal(pair_after_edits(kinds[i], 0), LENGTH - 1);
        assert_true(pair_after_edits(kinds[i], 5000) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_edits_cost_only_their_own_lines),
        cmocka_unit_test(repetitive_input_is_paired_soundly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

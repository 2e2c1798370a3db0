/* Arenas, tables and maps. */
#include "base/tests/unit.h"

#include "base/json.h"
#include "base/table.h"

static struct str key_of(const void *item) {
    return str_of(item);
}

static void tables_and_maps_agree_with_an_array(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(table_free) struct table table = {.key_of = key_of};
    struct value *map = value_map(arena);
    char *present[200] = {0};
    struct rng rng = {1};
    for (int step = 0; step < 5000; step++) {
        size_t i = rng_below(&rng, COUNT_OF(present));
        char *name = arena_printf(arena, "n%zu", i);
        assert_ptr_equal(table_find(&table, str_of(name)), present[i]);
        assert_int_equal(value_get_int(map, name, -1), present[i] ? (int64_t)i : -1);
        if (present[i]) {
            table_remove(&table, present[i]);
            value_remove(map, value_text(arena, name));
        } else {
            table_add(&table, name);
            value_set_int(map, name, (int64_t)i);
        }
        present[i] = present[i] ? NULL : name;
    }
}

static void equal_numbers_are_one_key(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *map = value_map(arena);
    for (int i = 0; i < 100; i++) {
        value_put(map, value_int(arena, i), map);
        assert_non_null(value_find(map, value_float(arena, i)));
        assert_non_null(value_find(map, value_bool(arena, false)));
    }
}

static void paths_lead_through_lists(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const struct value *root = json_parse(arena, STR("{\"a\": [5, {\"b\": 6}, 7]}"), &err);
    assert_int_equal(value_traverse(root, STR("a:b"), STR(":"))->integer, 6);
    assert_int_equal(value_traverse(root, STR("a:-1"), STR(":"))->integer, 7);
    assert_null(value_traverse(root, STR("a:3:x"), STR(":")));
}

static void count(void *calls) {
    ++*(int *)calls;
}

static void a_reset_arena_gives_zeroed_memory(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct rng rng = {2};
    int calls = 0;
    for (int round = 1; round <= 20; round++) {
        for (int i = 0; i < 20; i++) {
            size_t size = 1 + rng_below(&rng, (uint64_t)1 << i);
            char *memory = arena_alloc(arena, size);
            assert_int_equal((uintptr_t)memory % 8 | memory[0] | memory[size - 1], 0);
            memset(memory, 1, size);
        }
        arena_defer(arena, count, &calls);
        arena_reset(arena);
        assert_int_equal(calls, round);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_and_maps_agree_with_an_array),
        cmocka_unit_test(equal_numbers_are_one_key),
        cmocka_unit_test(paths_lead_through_lists),
        cmocka_unit_test(a_reset_arena_gives_zeroed_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

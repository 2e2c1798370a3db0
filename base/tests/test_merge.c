#include "base/json.h"
#include "base/merge.h"
#include "base/tests/unit.h"

static void check_deep(const char *lower, const char *upper, bool merge_lists, const char *wanted) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf text = {0};
    struct error err;
    struct value *map = json_parse(arena, str_of(lower), &err);
    merge_deep(map, json_parse(arena, str_of(upper), &err), merge_lists);
    json_add(&text, map, NULL);
    assert_string_equal(buf_text(&text), wanted);
}

static void maps_merge_and_the_rest_is_replaced(UNUSED void **state) {
    check_deep("{\"a\": {\"x\": 1, \"y\": 1}, \"b\": {}, \"l\": [1]}",
               "{\"l\": [2], \"b\": null, \"a\": {\"y\": 2}}", false,
               "{\"a\": {\"x\": 1, \"y\": 2}, \"b\": null, \"l\": [2]}");
}

static void lists_gain_only_what_they_lack(UNUSED void **state) {
    check_deep("{\"l\": [1, {\"a\": 1}]}", "{\"l\": [{\"a\": 1}, {\"a\": 2}, 1, 3]}", true,
               "{\"l\": [1, {\"a\": 1}, {\"a\": 2}, 3]}");
}

static void maps_that_hold_themselves_end_the_merge(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *map = value_map(arena), *other = value_map(arena);
    value_set(map, "self", map);
    value_set(other, "self", other);
    value_set_int(other, "n", 1);
    merge_deep(map, other, false);
    assert_int_equal(value_get_int(map, "n", 0), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_merge_and_the_rest_is_replaced),
        cmocka_unit_test(lists_gain_only_what_they_lack),
        cmocka_unit_test(maps_that_hold_themselves_end_the_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

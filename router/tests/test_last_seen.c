#include "base/tests/unit.h"
#include "router/content/last_seen.h"
#include "router/tests/scratch.h"

static void environments_that_children_name_are_kept_up_to_a_limit(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct pump pump = {.base = event_base_new()};
    struct site site = {&pump, .conf = scratch_conf(CONF_MASTER, "id: hub\n")};
    scratch_write("var/cache/salt/master/present", "");
    struct last_seen *seen = last_seen_new(&site);
    for (int i = 0; i <= 300; i++) {
        struct value *listing = value_map(arena);
        value_set_int(listing, arena_printf(arena, "e%d", i % 300), 1 + i);
        last_seen_update(seen, STR(""), listing, false);
    }
    const struct value *kept = last_seen_get(seen, STR(""));
    assert_int_equal(kept->map.len, 256);
    assert_int_equal(value_get_int(kept, "e0", 0), 301);
    event_base_dispatch(pump.base); /* Until it is saved. */
    last_seen_free(seen);
    event_base_free(pump.base);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(environments_that_children_name_are_kept_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

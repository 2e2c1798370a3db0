#include "base/hostrange.h"
#include "base/tests/unit.h"

static struct value *expanded(struct arena *arena, struct str text) {
    struct error err;
    struct value *names = value_list(arena);
    assert_int_equal(hostrange_expand(names, text, &err), 0);
    return names;
}

static const char *folded(struct arena *arena, const struct value *names) {
    CLEANUP(buf_free) struct buf text = {0};
    struct str *all = arena_array(arena, names->list.len, sizeof *all);
    for (size_t i = 0; i < names->list.len; i++)
        all[i] = names->list.items[i]->str;
    hostrange_fold(&text, all, names->list.len);
    return arena_str(arena, buf_str(&text)).data;
}

static void names_fold(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"", ""},
        {"web2 web1 db", "db,web[1-2]"},
        {"web099 web100 web101 web103", "web[099-101,103]"},
        {"n8 n9 n10 n n09", "n,n[8-9,09-10]"},
        {"r1-n01 r1-n02 r2-n01 r2-n02", "r[1-2]-n[01-02]"},
        {"w1.dc1 w2.dc1 w3.dc2 w4.dc2", "w[1-2].dc1,w[3-4].dc2"},
        {"x1234567890123456789 x1234567890123456790", "x1234567890123456789,x1234567890123456790"},
    };
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(folded(arena, expanded(arena, str_of(cases[i][0]))), cases[i][1]);
}

static void folding_loses_and_invents_no_name(UNUSED void **state) {
    for (uint64_t seed = 1; seed <= 200; seed++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        struct rng rng = {seed};
        struct value *set = value_map(arena), *names = value_list(arena);
        for (uint64_t left = rng_below(&rng, 150); left > 0; left--) {
            int width = (int)rng_below(&rng, 3), number = (int)rng_below(&rng, 14);
            int site = (int)rng_below(&rng, 4);
            struct value *name = site ? value_printf(arena, "w%0*d.d%d", width, number, site)
                                      : value_printf(arena, "%0*d", width, number);
            if (!value_find(set, name))
                value_append(names, name);
            value_put(set, name, name);
        }
        const struct value *again = expanded(arena, str_of(folded(arena, names)));
        for (size_t i = 0; i < again->list.len; i++)
            assert_non_null(value_remove(set, again->list.items[i]));
        assert_int_equal(set->map.len, 0);
    }
}

static void too_many_names_are_refused(UNUSED void **state) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct str deep = STR("[1,2][1,2][1,2][1,2][1,2][1,2][1,2][1,2][1,2]");
    assert_int_equal(hostrange_expand(value_list(arena), deep, &err), -1);
    assert_int_equal(hostrange_expand(value_list(arena), STR("[0-999999999999]"), &err), -1);
    assert_mentions(err.text, "more than 2000000 names");
}

static void classes_of_characters_stay_so(UNUSED void **state) {
    static const char *const classes[] = {"w[1-5]", "w[12]", "w[1,3]", "w[a-z]", "w[1-35-7]", "w["};
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        assert_int_equal(hostrange_use_in(str_of(classes[i])), HOSTRANGE_UNUSED);
    assert_int_equal(hostrange_use_in(STR("r[1-2]w[01-20]")), HOSTRANGE_NAMES);
    assert_int_equal(hostrange_use_in(STR("[ab]w[01-20]")), HOSTRANGE_PATTERN);
}

static void ranges_match_whole_numbers(UNUSED void **state) {
    assert_true(hostrange_matches(STR("web[1-35]*"), STR("web35.dc1")));
    assert_false(hostrange_matches(STR("web[1-35]*"), STR("web350.dc1")));
    assert_false(hostrange_matches(STR("web[1-35]*"), STR("web01")));
    assert_true(hostrange_matches(STR("*[01-20].dc[1-2]"), STR("r05-web07.dc2")));
    assert_false(hostrange_matches(STR("*[01-20].dc[1-2]"), STR("r05-web21.dc2")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_fold),
        cmocka_unit_test(folding_loses_and_invents_no_name),
        cmocka_unit_test(too_many_names_are_refused),
        cmocka_unit_test(classes_of_characters_stay_so),
        cmocka_unit_test(ranges_match_whole_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

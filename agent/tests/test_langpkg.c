/* Which versions meet which conditions, and which package a wish names. */
#include "agent/system/langpkg/langpkg.h"
#include "base/tests/unit.h"

static void test_conditions(UNUSED void **state) {
    static const struct {
        const char *conditions, *meeting, *failing;
        bool npm_ranges;
    } cases[] = {
        {"==1.2", "1.2.0", "1.2.1", false},        {"1.2", "1.2+cpu", "1.2.post1", false},
        {">= 1.9, < 2", "1.10", "2.0", false},     {"==1.2.*", "1.2.9", "1.20", false},
        {"!=1.2.*", "1.3", "1.2.1", false},        {"~=1.4", "1.9", "2.0", false},
        {"~> 1.4.2", "1.4.9", "1.5", false},       {"~> 1", "1.9", "2", false},
        {">=1.0", "1.0.post1", "1.0rc1", false},   {">1.0a2", "1.0a10", "1.0.dev5", false},
        {"<=1.0", "1.0", "1.0.1", false},          {"^1.2.3", "1.9.0", "1.2.2", true},
        {"^0.2.3", "0.2.9", "0.3.0", true},        {"~1.2", "1.2.7", "1.3.0", true},
        {"1.x || >=3 <4", "3.5.0", "2.0.0", true}, {"1.2", "1.2.5", "1.3.0", true},
        {"v1.0.0", "1.0.0", "1.0.0-beta.1", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!langpkg_meets(cases[i].meeting, cases[i].conditions, cases[i].npm_ranges) ||
            langpkg_meets(cases[i].failing, cases[i].conditions, cases[i].npm_ranges))
            fail_msg("%s", cases[i].conditions);
    assert_true(langpkg_meets("1.0", "", false));
    assert_false(langpkg_meets("1.0.0", "latest", true));
    assert_false(langpkg_meets("1.0.0", ">= ||", true));
}

static void test_wishes(UNUSED void **state) {
    static const struct {
        const struct langpkg_manager *manager;
        const char *text, *name, *conditions;
    } cases[] = {
        {&langpkg_pip, "a-b[x,y] >= 1, <2", "a-b", ">= 1, <2"},
        {&langpkg_pip, "/w/a_b-1.0-py3-none-any.whl", "a_b", "1.0"},
        {&langpkg_pip, "git+https://host.test/r.git@v1#egg=a", "a", ""},
        {&langpkg_pip, "a @ https://host.test/a.zip", "a", ""},
        {&langpkg_pip, "https://host.test/a.zip", NULL, NULL},
        {&langpkg_npm, "@scope/a@^1", "@scope/a", "^1"},
        {&langpkg_npm, "a", "a", ""},
        {&langpkg_npm, "git://host.test/a", NULL, NULL},
        {&langpkg_gem, "/g/a-b-1.2-x86_64-linux.gem", "a-b", "1.2"},
    };
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct langpkg_wish wish =
            cases[i].manager->wish(arena, cases[i].text, &(struct langpkg_options){0});
        assert_int_equal(!wish.name, !cases[i].name);
        if (wish.name) {
            assert_string_equal(wish.name, cases[i].name);
            assert_string_equal(wish.conditions, cases[i].conditions);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_conditions),
        cmocka_unit_test(test_wishes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

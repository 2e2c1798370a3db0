/* Regular expressions. The expected texts are what Python's re.sub gives. */
#include "base/tests/unit.h"

#include "base/regex.h"

static void replacing_follows_python(void **state UNUSED) {
    static const char *const cases[][4] = {
        {"x*", "abxd", "-", "-a-b--d-"},
        {"(?P<k>\\w+)=(\\d)?", "é= b=1", "\\2\\g<k>\\t\\.", "é\t\\. 1b\t\\."},
        {"a\\Z", "a\n", "-", "a\n"},
        {"(?m)^", "a\n", ">", ">a\n>"},
        {"a{,2}b", "aaab", "\\101", "aA"},
        {"(?a)\\w", "éa", "-", "é-"},
        {"(?x) a # [ \n \\u00e9", "aé", "-", "-"},
        {"[[:a:]]", ":] a", "-", "- a"},
        {"^k=.*$", "k=caf\xe9", "k=1", "k=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf out = {0};
        struct error err;
        struct regex *regex = regex_compile(arena, str_of(cases[i][0]), 0, &err);
        assert_non_null(regex);
        assert_true(regex_replace(regex, str_of(cases[i][1]), str_of(cases[i][2]), 0, &out, &err) >=
                    0);
        assert_string_equal(buf_text(&out), cases[i][3]);
    }
}

static void modes_anchor_and_groups_have_names(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct regex *regex =
        regex_compile(arena, STR("(a)|(?P<two>ab)"), regex_flag_named(STR("ignorecase")), &err);
    assert_int_equal(regex_find(regex, STR("xA"), REGEX_SEARCH, &err), 1);
    assert_int_equal(regex_find(regex, STR("xA"), REGEX_MATCH, &err), 0);
    assert_int_equal(regex_find(regex, STR("AB"), REGEX_FULLMATCH, &err), 1);
    assert_null(regex_group(regex, 1).data);
    assert_str_is(regex_group(regex, 2), "AB");
    assert_string_equal(regex_group_name(regex, 2), "two");
}

static void mistakes_and_runaway_searches_fail(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    assert_null(regex_compile(arena, STR("[a\\"), 0, &err));
    assert_mentions(err.text, "[a\\");
    struct regex *regex = regex_compile(arena, STR("(a+)+$"), 0, &err);
    assert_int_equal(regex_replace(regex, STR("a"), STR("\\2"), 0, &out, &err), -1);
    assert_int_equal(
        regex_find(regex, STR("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"), REGEX_SEARCH, &err),
        -1);
    assert_mentions(err.text, "stopped");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replacing_follows_python),
        cmocka_unit_test(modes_anchor_and_groups_have_names),
        cmocka_unit_test(mistakes_and_runaway_searches_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

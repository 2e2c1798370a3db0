#include "cli/arguments.h"
#include "ops/tests/fixture.h"

#define WORDS(...) ((struct words){(char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__}))})

static void words_that_read_as_values_are_typed(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"42", "42"},       {"-2.50", "-2.5"}, {"0755", "755"},        {"on", "True"},
        {"No", "False"},    {"None", "None"},  {"null", "None"},       {"'8'", "'8'"},
        {"''", "''"},       {" x ", "'x'"},    {"[x, 2]", "['x', 2]"}, {"{p: [q]}", "{'p': ['q']}"},
        {"['#']", "['#']"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(as_repr(argument_type(test_arena(), cases[i][0])), cases[i][1]);
}

static void other_words_stay_as_they_are(UNUSED void **state) {
    static const char *const words[] = {
        "",
        "  ",
        "---",
        "20_24",
        "echo note: done",
        "- x",
        "ls # all",
        "#",
        "|",
        ">",
        "!",
        "echo a: b # c",
        "&x",
        "*.conf",
        "{{ a }}",
        "[ -e f ] && x",
        "a\nb",
        "1\t",
        "\xff\xfe",
        "%s",
        "\"a\" b",
        "20300131120000123456",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!value_is_text(argument_type(test_arena(), words[i]), words[i]))
            fail_msg("'%s' became %s", words[i], as_repr(argument_type(test_arena(), words[i])));
}

static void keywords_are_told_from_text(UNUSED void **state) {
    struct arguments parsed = arguments_parse(
        test_arena(),
        WORDS("n=1", "x==y", "a b=c", "1a=2", "é-k.z=", "A=1\necho $A", "raw=[1]", "n=2"),
        from_yaml("[raw]"));
    assert_string_equal(as_repr(parsed.positional), "['x==y', 'a b=c', '1a=2', 'A=1\\necho $A']");
    assert_string_equal(as_repr(parsed.keywords), "{'n': 2, 'é-k.z': '', 'raw': '[1]'}");
}

static const char *share(struct words words, const char *separator, size_t count) {
    static struct error err;
    const struct words *shares = arguments_share(test_arena(), words, separator, count, &err);
    if (!shares)
        return err.text;
    struct value *lists = value_list(test_arena());
    for (size_t i = 0; i < count; i++)
        value_append(lists, arguments_parse(test_arena(), shares[i], NULL).positional);
    return as_repr(lists);
}

static void words_are_shared_among_functions(UNUSED void **state) {
    assert_string_equal(share(WORDS(",hi"), ",", 2), "[[], ['hi']]");
    assert_string_equal(share(WORDS("a", "b,c,", "d"), ",", 3), "[['a', 'b'], ['c'], ['d']]");
    assert_string_equal(share(WORDS("a,b", ",", ""), ",", 2), "[['a,b'], ['']]");
    assert_string_equal(share(WORDS("a,b::c"), "::", 2), "[['a,b'], ['c']]");
    assert_mentions(share(WORDS("a"), ",", 2), "need 2 lists");
    assert_mentions(share(WORDS("a,b,c"), ",", 2), "not 3");
    assert_mentions(share(WORDS("a"), "", 2), "cannot be empty");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_that_read_as_values_are_typed),
        cmocka_unit_test(other_words_stay_as_they_are),
        cmocka_unit_test(keywords_are_told_from_text),
        cmocka_unit_test(words_are_shared_among_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

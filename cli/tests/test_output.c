#include "base/utf8.h"
#include "cli/output.h"
#include "ops/tests/fixture.h"

static const char *print_with(struct output out, const char *form, struct value *data) {
    output_print(&out, outputter_find(form), data, false);
    const char *text = arena_str(test_arena(), buf_str(&out.text)).data;
    buf_free(&out.text);
    return text;
}

static const char *print(const char *form, const char *yaml) {
    return print_with((struct output){0}, form, from_yaml(yaml));
}

static void nested_sorts_and_indents(UNUSED void **state) {
    assert_string_equal(print("nested", "{h: {z: [1, [x], {k: ~}, \"a\\r\\nb\"], e: '', A: 0.5}}"),
                        "h:\n"
                        "    ----------\n"
                        "    A:\n"
                        "        0.5\n"
                        "    e:\n"
                        "    z:\n"
                        "        - 1\n"
                        "        |_\n"
                        "          - x\n"
                        "        |_\n"
                        "          ----------\n"
                        "          k:\n"
                        "              None\n"
                        "        - a\n"
                        "          b\n");
    assert_string_equal(print("nested", "{}"), "");
}

static void each_form_has_its_shape(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"json", "{\n    \"b\": \"x\\ny\",\n    \"a\": [\n        true\n    ]\n}\n"},
        {"yaml", "b: 'x\n\n  y'\na:\n- true\n"},
        {"txt", "b: x\nb: y\na: [True]\n"},
        {"raw", "{'b': 'x\\ny', 'a': [True]}\n"},
        {"pprint", "{'a': [True], 'b': 'x\\ny'}\n"},
        {"newline_values_only", "x\ny\nTrue\n"},
        {"doc", "a:\n\n    - True\n\nb:\n\n    x\n    y\n"},
        {"key", "a:\n    - True\nb:\n    x\n    y\n"},
        {"quiet", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(print(cases[i][0], "{b: \"x\\ny\", a: [true]}"), cases[i][1]);
}

static void yaml_sorts_what_nobody_wrote(UNUSED void **state) {
    struct value *data = value_map(test_arena());
    value_set(data, "z", from_yaml("{b: 1, a: 2}"));
    value_set_int(data, "m", 3);
    assert_string_equal(print_with((struct output){0}, "yaml", data), "m: 3\nz:\n  b: 1\n  a: 2\n");
}

static void pprint_breaks_what_is_too_wide(UNUSED void **state) {
    const char *word = arena_printf(test_arena(), "w%039d", 0);
    assert_string_equal(
        print("pprint", arena_printf(test_arena(), "{k: [%s, %s], a: 1}", word, word)),
        arena_printf(test_arena(), "{'a': 1,\n 'k': ['%s',\n       '%s']}\n", word, word));
}

static void options_and_colour_apply(UNUSED void **state) {
    struct value *data = from_yaml("{a: [1]}");
    struct output flat = {.options.indent = {true, -1}};
    assert_string_equal(print_with(flat, "json", data), "{\"a\": [1]}\n");
    assert_string_equal(print_with(flat, "yaml", data), "{a: [1]}\n");
    struct output chosen = {.chosen = outputter_find("txt")};
    assert_string_equal(print_with(chosen, "json", data), "a: [1]\n");
    assert_mentions(print_with((struct output){.color = true}, "nested", data),
                    "\033[0;36ma\033[0;0m:\n");
    struct error err;
    assert_int_equal(output_check(&(struct output_options){.format = "jsno"}, &err), -1);
    assert_mentions(err.text, "nested, json");
}

static void keys_are_listed_under_headings(UNUSED void **state) {
    assert_string_equal(print("key", "{minions_pre: [b], minions: [], local: {master.pub: 'a:b'}}"),
                        "Local Keys:\nmaster.pub:  a:b\nAccepted Keys:\nUnaccepted Keys:\nb\n");
}

static struct value *hostile_value(struct rng *rng, int depth) {
    static const char *const pieces[] = {"\033[2J",      "\r", "\n", "\a", "\xc2\x9b", "\x9b",
                                         "\xe2\x80\xae", "\b", "é",  "x",  "\x7f"};
    struct arena *arena = test_arena();
    uint64_t kind = depth ? rng_below(rng, 3) : 0;
    if (kind == 0)
        return value_printf(arena, "%s%s", pieces[rng_below(rng, COUNT_OF(pieces))],
                            pieces[rng_below(rng, COUNT_OF(pieces))]);
    struct value *value = kind == 1 ? value_list(arena) : value_map(arena);
    for (uint64_t left = rng_below(rng, 4); left; left--)
        if (kind == 1)
            value_append(value, hostile_value(rng, depth - 1));
        else
            value_put(value, hostile_value(rng, 0), hostile_value(rng, depth - 1));
    return value;
}

static void no_form_lets_a_control_through(UNUSED void **state) {
    static const char *const forms[] = {
        "nested", "json", "yaml", "txt", "raw", "pprint", "newline_values_only", "key", "doc"};
    struct rng rng = {1};
    for (int round = 0; round < 2000; round++) {
        struct value *data = hostile_value(&rng, 3);
        if (round % 2) {
            struct value *listing = value_map(test_arena());
            value_set(listing, "minions", data);
            data = listing;
        }
        const char *form = forms[rng_below(&rng, COUNT_OF(forms))];
        for (struct str rest = str_of(print_with((struct output){0}, form, data)); rest.len;) {
            int32_t c = utf8_next(&rest);
            if (c == UTF8_INVALID || (utf8_is_control(c) && c != '\n'))
                fail_msg("%s printed %d for %s", form, c, as_repr(data));
        }
    }
}

static void a_result_cannot_pose_as_another_agent(UNUSED void **state) {
    const char *data = "{\"a\\nb\": \"x\\rdb1: True\"}";
    assert_string_equal(print("txt", data), "a\\x0ab: x\na\\x0ab: db1: True\n");
    assert_string_equal(print("nested", data), "a\\x0ab:\n    x\n    db1: True\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_sorts_and_indents),
        cmocka_unit_test(each_form_has_its_shape),
        cmocka_unit_test(yaml_sorts_what_nobody_wrote),
        cmocka_unit_test(pprint_breaks_what_is_too_wide),
        cmocka_unit_test(options_and_colour_apply),
        cmocka_unit_test(keys_are_listed_under_headings),
        cmocka_unit_test(no_form_lets_a_control_through),
        cmocka_unit_test(a_result_cannot_pose_as_another_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

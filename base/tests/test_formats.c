/* Values as repr, JSON and MessagePack. */
#include "base/tests/unit.h"

#include "base/json.h"
#include "base/pack.h"
#include "base/repr.h"
#include "base/tests/samples.h"

static void assert_json(const struct value *value, struct json_style style, const char *expected) {
    CLEANUP(buf_free) struct buf out = {0};
    json_add(&out, value, &style);
    assert_string_equal(buf_text(&out), expected);
}

static void floats_print_as_in_python(void **state UNUSED) {
    static const struct {
        double real;
        const char *text;
    } cases[] = {
        {0.1, "0.1"},
        {-0.0, "-0.0"},
        {1e15, "1000000000000000.0"},
        {1e16, "1e+16"},
        {1e-4, "0.0001"},
        {1.5e-5, "1.5e-05"},
        {5e-324, "5e-324"},
        {0x1p-44, "5.684341886080802e-14"},
        {0.1 + 0.2, "0.30000000000000004"},
        {-INFINITY, "-inf"},
        {NAN, "nan"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buf_free) struct buf out = {0};
        repr_add_float(&out, cases[i].real);
        assert_string_equal(buf_text(&out), cases[i].text);
    }
}

static void repr_quotes_as_python_does(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    struct value *value =
        json_parse(arena, STR("[\"it's\", \"'\\\"\\n\\u001bé\", {\"a\": [null]}, true]"), &err);
    value_get(value->list.items[2], "a")->is_tuple = true;
    value_append(value, value_text(arena, "\xff"));
    repr_add_str(&out, value);
    assert_string_equal(buf_text(&out),
                        "[\"it's\", '\\'\"\\n\\x1bé', {'a': (None,)}, True, '\\xff']");
}

static void json_has_pythons_layout(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value *value = json_parse(arena, STR("\xef\xbb\xbf{\"z\":[1,{}],\"a\":\"😀\"}"), &err);
    assert_json(value, (struct json_style){0}, "{\"z\": [1, {}], \"a\": \"😀\"}");
    assert_json(value,
                (struct json_style){.compact = true, .sort_keys = true, .ensure_ascii = true},
                "{\"a\":\"\\ud83d\\ude00\",\"z\":[1,{}]}");
    assert_json(value_get(value, "z"),
                (struct json_style){.multiline = true, .indent = 2, .depth = 1},
                "[\n    1,\n    {}\n  ]");
}

static void json_is_valid_whatever_the_value(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *map = value_map(arena);
    value_put(map, value_bool(arena, true), value_float(arena, NAN));
    value_put(map, value_int(arena, 80), value_text(arena, "\xff\x7f\xc2\x9b"));
    assert_json(map, (struct json_style){0},
                "{\"true\": null, \"80\": \"\xef\xbf\xbd\\u007f\\u009b\"}");
}

static void a_list_inside_itself_ends(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    struct value *list = value_list(arena);
    value_append(list, list);
    value_append(list, list);
    assert_json(list, (struct json_style){0}, "[null, null]");
    assert_json(value_copy(arena, list), (struct json_style){0}, "[null, null]");
    pack_value(&out, list);
    assert_json(unpack_value(arena, buf_str(&out), &err), (struct json_style){0}, "[null, null]");
}

static void readers_refuse_deep_nesting(void **state UNUSED) {
    for (size_t depth = VALUE_MAX_DEPTH; depth <= VALUE_MAX_DEPTH + 1; depth++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf out = {0};
        struct error err;
        buf_repeat(&out, '[', depth);
        buf_repeat(&out, ']', depth);
        assert_int_equal(json_parse(arena, buf_str(&out), &err) != NULL, depth == VALUE_MAX_DEPTH);
        out.len = 0;
        for (size_t i = 1; i <= depth; i++)
            pack_list(&out, i < depth);
        assert_int_equal(unpack_value(arena, buf_str(&out), &err) != NULL,
                         depth == VALUE_MAX_DEPTH);
    }
}

static void random_values_survive_json_and_packing(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 2000; seed++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf out = {0};
        struct error err;
        struct rng rng = {seed};
        const struct value *value = sample_value(arena, &rng, 3);
        json_add(&out, value,
                 &(struct json_style){
                     .multiline = seed & 1, .sort_keys = seed & 2, .ensure_ascii = seed & 4});
        assert_true(value_equal(value, json_parse(arena, buf_str(&out), &err)));
        out.len = 0;
        pack_value(&out, value);
        assert_true(value_equal(value, unpack_value(arena, buf_str(&out), &err)));
        assert_int_equal(unpack_skip(&(struct unpacker){.rest = buf_str(&out)}).len, out.len);
        assert_null(unpack_value(arena, str_bytes(out.data, rng_below(&rng, out.len)), &err));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_as_in_python),
        cmocka_unit_test(repr_quotes_as_python_does),
        cmocka_unit_test(json_has_pythons_layout),
        cmocka_unit_test(json_is_valid_whatever_the_value),
        cmocka_unit_test(a_list_inside_itself_ends),
        cmocka_unit_test(readers_refuse_deep_nesting),
        cmocka_unit_test(random_values_survive_json_and_packing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

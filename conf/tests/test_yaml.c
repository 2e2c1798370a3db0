/* Reading and writing Salt's YAML. */
#include "base/tests/unit.h"

#include "base/repr.h"
#include "base/tests/samples.h"
#include "conf/yaml.h"

/* `expected` is the value's repr, or the start of the error. */
static void assert_reads(const char *text, const char *expected) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    const struct value *value = yaml_load(arena, str_of(text), "f", NULL, &err);
    if (value)
        repr_add(&out, value);
    else
        buf_printf(&out, "%.*s", (int)strlen(expected), err.text);
    assert_string_equal(buf_text(&out), expected);
}

static void scalars_follow_salt(void **state UNUSED) {
    assert_reads("[0755, 098, 0xff, -0b11, 1_0, 1:30, 1:60, 1:30.5, 2e3, 2.e+3, .5, -.inf]",
                 "[755, '098', 255, -3, 10, 90, '1:60', 90.5, '2e3', 2000.0, 0.5, -inf]");
    assert_reads("[on, No, y, ~, 'off', 2001-02-03, 99999999999999999999]",
                 "[True, False, 'y', None, 'off', '2001-02-03', '99999999999999999999']");
    assert_reads("[!!str 1, !!int '09', !!float 2, !!binary aGk=]", "['1', 9, 2.0, 'hi']");
    assert_reads("# nothing\n", "None");
}

static void merges_may_overlap(void **state UNUSED) {
    assert_reads("- &a {x: 1, y: 1}\n- {y: 3, <<: [*a, {x: 2, z: 2}], '<<': 4}",
                 "[{'x': 1, 'y': 1}, {'x': 1, 'z': 2, 'y': 3, '<<': 4}]");
}

static void files_read_as_people_save_them(void **state UNUSED) {
    assert_reads("\xef\xbb\xbfk: |\r\n  é\r\nl: 1\r\n", "{'k': 'é\\n', 'l': 1}");
    assert_reads("{\n\t\"k\":\"\\ud83d\\ude00\\/\"\n}", "{'k': '😀/'}");
}

static void errors_give_their_place(void **state UNUSED) {
    assert_reads("a: 1\nb: 2\na: 3", "f:3:1: duplicate key 'a', first on line 1");
    assert_reads("a: b: c", "f:1:5: mapping values");
    assert_reads("a: 1\nb: \x01", "f:2:4: control");
    assert_reads("a: !!python/name:os.system", "f:1:4: the tag !!python/name:os.system");
    assert_reads("a: {{ b }}", "f:1:5: a mapping cannot be a key");
    assert_reads("&a [*a]", "f:1:5: no complete &a");
    assert_reads("a: 1\n---\nb: 2", "f:2:1: a second document");
}

static void aliases_and_nesting_are_bounded(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    for (int i = 0; i < 40; i++)
        buf_printf(&out, i ? "- &a [*a, *a]\n" : "- &a x\n");
    assert_null(yaml_load(arena, buf_str(&out), NULL, NULL, &err));
    assert_mentions(err.text, "aliases expand");
    out.len = 0;
    for (int i = 0; i <= VALUE_MAX_DEPTH; i++)
        buf_printf(&out, i ? "- &a [*a]\n" : "- &a x\n");
    struct yaml_position at;
    assert_null(yaml_load(arena, buf_str(&out), NULL, &at, &err));
    assert_int_equal(at.line, VALUE_MAX_DEPTH + 1);
    out.len = 0;
    buf_repeat(&out, '[', 1000000);
    assert_reads(buf_text(&out), "f:1:201: this nests deeper");
}

static void layout_is_that_of_pyyaml(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    struct value *value =
        yaml_load(arena, STR("{z: ['no', 1.0e+20], a: {k: '2001-02-03'}}"), NULL, NULL, &err);
    yaml_add(&out, value, NULL);
    yaml_add(&out, value, &(struct yaml_style){.layout = YAML_LAYOUT_MIXED, .sort_keys = true});
    yaml_add(&out, value_text(arena, "\x1b\xff"), NULL);
    assert_string_equal(buf_text(&out), "z:\n- 'no'\n- 1.0e+20\na:\n  k: '2001-02-03'\n"
                                        "a: {k: '2001-02-03'}\nz: ['no', 1.0e+20]\n"
                                        "\"\\e\\\\xff\"\n");
}

static void random_values_survive(void **state UNUSED) {
    for (uint64_t seed = 0; seed < 3000; seed++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        CLEANUP(buf_free) struct buf out = {0};
        struct error err;
        const struct value *value = sample_value(arena, &(struct rng){seed}, 3);
        yaml_add(&out, value,
                 &(struct yaml_style){
                     .layout = seed % 3, .allow_unicode = seed & 1, .quote = seed & 2 ? '"' : 0});
        if (!value_equal(value, yaml_load(arena, buf_str(&out), NULL, NULL, &err)))
            fail_msg("seed %d: %s", (int)seed, buf_text(&out));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_follow_salt),
        cmocka_unit_test(merges_may_overlap),
        cmocka_unit_test(files_read_as_people_save_them),
        cmocka_unit_test(errors_give_their_place),
        cmocka_unit_test(aliases_and_nesting_are_bounded),
        cmocka_unit_test(layout_is_that_of_pyyaml),
        cmocka_unit_test(random_values_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "agent/tests/node.h"

struct inner {
    int mode;
    struct arg_texts words;
};

struct sample {
    const char *name;
    int64_t count;
    struct inner inner;
    bool flag;
    struct value *map;
};

static const struct arg_spec inner_spec[] = {
    ARG(struct inner, mode, ARG_MODE, ""),
    ARG(struct inner, words, ARG_TEXTS, "", .keyword_only = true),
    {0},
};

static const struct arg_spec sample_spec[] = {
    ARG_IGNORE("unused"),
    ARG(struct sample, name, ARG_TEXT, "", .required = true, .alias = "title"),
    ARG(struct sample, count, ARG_INT, "", .fallback = "7"),
    ARG_INCLUDE(struct sample, inner, inner_spec),
    ARG(struct sample, flag, ARG_BOOL, "", .fallback = "True"),
    ARG(struct sample, map, ARG_MAP, "", .keyword_only = true),
    ARG_REFUSE("lacking"),
    {0},
};

static const struct sample *bind_sample(struct node *node, const char *positional,
                                        const char *keywords, struct error *err) {
    return args_bind(node->arena, sample_spec, node_yaml(node, positional),
                     node_yaml(node, keywords), NULL, err);
}

static void absent_arguments_take_their_fallbacks(void **state) {
    struct error err;
    const struct sample *a =
        bind_sample(*state, "[]", "{title: 5, count: null, unused: 1, __pub_jid: x}", &err);
    assert_non_null(a);
    assert_string_equal(a->name, "5");
    assert_int_equal(a->count, 7);
    assert_int_equal(a->inner.mode, -1);
    assert_true(a->flag);
    assert_null(a->map);
}

static void positions_run_through_groups(void **state) {
    struct error err;
    const struct sample *a = bind_sample(*state, "[n, '12', 0640, 'False']",
                                         "{words: w, map: [{a: 1}, {b: 2}], lacking: false}", &err);
    assert_non_null(a);
    assert_int_equal(a->count, 12);
    assert_int_equal(a->inner.mode, 0640);
    assert_false(a->flag);
    assert_int_equal(a->inner.words.len, 1);
    assert_repr(*state, a->map, "{'a': 1, 'b': 2}");
}

static void errors_name_the_argument(void **state) {
    static const char *const cases[][3] = {
        {"[]", "{}", "'name' is missing"},
        {"[n]", "{title: m}", "'name' is given twice"},
        {"[n]", "{cuont: 1}", "'cuont'. Did you mean 'count'?"},
        {"[n, 1.5]", "{}", "'count' must be a whole number"},
        {"[n, 1, '0999']", "{}", "'mode' must be an octal mode"},
        {"[n, 1, 17777]", "{}", "'mode' must be an octal mode"},
        {"[\"a\\0b\"]", "{}", "'name' must be text"},
        {"[n]", "{words: [[]]}", "'words' must be"},
        {"[n]", "{map: [1]}", "'map' must be a map"},
        {"[n]", "{lacking: x}", "'lacking' is not supported"},
        {"[n, 1, 1, 1, 1]", "{}", "at most 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_null(bind_sample(*state, cases[i][0], cases[i][1], &err));
        assert_mentions(err.text, cases[i][2]);
    }
}

static void unknown_keywords_can_be_warnings(void **state) {
    struct node *node = *state;
    struct error err;
    struct value *warnings = value_list(node->arena);
    assert_non_null(args_bind(node->arena, sample_spec, NULL, node_yaml(node, "{name: n, mdoe: 1}"),
                              warnings, &err));
    assert_int_equal(warnings->list.len, 1);
    assert_mentions(warnings->list.items[0]->str.data, "'mode'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NODE_TEST(absent_arguments_take_their_fallbacks),
        NODE_TEST(positions_run_through_groups),
        NODE_TEST(errors_name_the_argument),
        NODE_TEST(unknown_keywords_can_be_warnings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

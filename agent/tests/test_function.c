#include "agent/command.h"
#include "agent/tests/node.h"

static void every_row_is_documented_and_unique(void **state) {
    struct node *node = *state;
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || strcmp(all[i - 1]->name, all[i]->name) < 0);
        assert_ptr_equal(function_find(str_of(all[i]->name)), all[i]);
        assert_true(str_ends_with(str_of(all[i]->doc), STR(".")));
        struct arg_rows rows = args_rows(node->arena, all[i]->args);
        for (size_t j = 0; j < rows.len; j++)
            assert_true(rows.items[j].doc || rows.items[j].type >= ARG_IGNORED);
    }
    assert_true(function_is_pure(STR("test.ping")));
    assert_false(function_is_pure(STR("cmd.run")));
    assert_false(function_is_pure(STR("test.ping\0")));
}

static void calls_return_salts_shapes(void **state) {
    static const struct {
        const char *call, *value;
        int retcode;
    } cases[] = {
        {"{fun: test.false, arg: null}", "False", 0},
        {"{fun: test.retcode, arg: [9]}", "True", 9},
        {"{fun: test.echo, arg: [{result: false}]}", "{'result': False}", 1},
        {"{fun: test.echo, arg: [{success: 0}]}", "{'success': 0}", 1},
        {"{fun: test.arg, arg: [1, {__kwarg__: true, a: 2}]}", "{'args': [1], 'kwargs': {'a': 2}}",
         0},
        {"{fun: test.arg_repr, arg: [a]}", "{'args': \"('a',)\", 'kwargs': '{}'}", 0},
        {"{fun: [test.retcode, test.echo], arg: [[3], []], kwarg: [{}, {text: x}]}",
         "{'test.retcode': True, 'test.echo': 'x'}", 3},
        {"{fun: sys.list_modules, arg: ['tes*', key]}", "['key', 'test']", 0},
        {"{fun: sys.list_functions, arg: [test.ping]}", "['test.ping']", 0},
        {"{fun: sys.argspec, arg: [test.retcode]}",
         "{'test.retcode': {'args': ['code'], 'defaults': [42], 'varargs': None, 'kwargs': None}}",
         0},
        {"{fun: test.cross_test, arg: [cmd.run, ['echo a | b']]}", "'a | b'", 0},
        {"{fun: test.cross_test, arg: [cmd.shell, ['echo a | tr a b']]}", "'b'", 0},
        {"{fun: grains.filter_by, arg: [{'from-*': {a: {b: 1}}, all: {a: {c: 2}, d: 3}}, rack],"
         " kwarg: {base: all, merge: {a: {b: 4}}}}",
         "{'a': {'c': 2, 'b': 4}, 'd': 3}", 0},
        {"{fun: grains.filter_by, arg: [{x: 1, default: 2}, absent]}", "2", 0},
        {"{fun: grains.filter_by, arg: [{x: 1}, absent]}", "None", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct function_result result = node_call(*state, cases[i].call);
        assert_repr(*state, result.value, cases[i].value);
        assert_int_equal(result.retcode, cases[i].retcode);
    }
}

static void failures_are_told_apart(void **state) {
    static const struct {
        const char *call, *text;
        enum function_outcome outcome;
    } cases[] = {
        {"{fun: test.pnig}", "Did you mean 'test.ping'?", FUNCTION_UNKNOWN},
        {"{fun: test.echo}", "'text' is missing", FUNCTION_BAD_ARGUMENTS},
        {"{fun: test.ping, arg: 1}", "a list of arguments", FUNCTION_BAD_ARGUMENTS},
        {"[]", "a function's name", FUNCTION_BAD_ARGUMENTS},
        {"{fun: test.exception, arg: [boom]}", "test.exception: boom", FUNCTION_FAILED},
        {"{fun: test.collatz, arg: [0]}", "positive", FUNCTION_FAILED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct function_result result = node_call(*state, cases[i].call);
        assert_int_equal(result.outcome, cases[i].outcome);
        assert_int_equal(result.retcode, 1);
        assert_mentions(result.value->str.data, cases[i].text);
    }
}

static struct value *random_value(struct arena *arena, struct rng *rng, int depth) {
    static const char *const texts[] = {"",  "*",    ":",       "os",        "ipv4:0",
                                        "[", "\xff", "default", "delimiter", "test.ping"};
    static const int64_t numbers[] = {0, 1, -1, 27, 92, 93, INT64_MAX, INT64_MIN};
    uint64_t kind = rng_below(rng, depth ? 6 : 4);
    if (kind == 0)
        return rng_below(rng, 2) ? value_null(arena) : value_float(arena, 1e300);
    if (kind == 1)
        return value_int(arena, numbers[rng_below(rng, COUNT_OF(numbers))]);
    if (kind < 4)
        return value_text(arena, texts[rng_below(rng, COUNT_OF(texts))]);
    struct value *container = kind == 4 ? value_list(arena) : value_map(arena);
    for (uint64_t left = rng_below(rng, 4); left > 0; left--) {
        struct value *item = random_value(arena, rng, depth - 1);
        if (kind == 4)
            value_append(container, item);
        else
            value_put(container, random_value(arena, rng, 0), item);
    }
    return container;
}

static void pure_functions_take_any_call_and_change_nothing(void **state) {
    struct node *node = *state;
    const struct value *grains_before = value_copy(node->arena, node->grains);
    struct rng rng = {1};
    size_t count;
    const struct function_def *const *all = function_list(&count);
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    for (size_t i = 0; i < 300 * count; i++) {
        if (!all[i % count]->pure)
            continue;
        struct value *call = value_map(arena), *args = value_list(arena);
        for (uint64_t left = rng_below(&rng, 4); left > 0; left--)
            value_append(args, random_value(arena, &rng, 2));
        value_set_text(call, "fun", all[i % count]->name);
        value_set(call, "arg", args);
        static const char *const fields[] = {"fun", "arg", "kwarg", "jid", "tgt", "user"};
        value_set(call, fields[rng_below(&rng, COUNT_OF(fields))], random_value(arena, &rng, 2));
        struct function_result result = function_run_call(node->conf, node->grains, arena, call);
        assert_non_null(result.value);
        assert_true(result.outcome == FUNCTION_RETURNED || result.retcode != 0);
        assert_false(result.grains_changed);
        arena_reset(arena);
    }
    assert_true(value_equal(node->grains, grains_before));
}

static void a_large_default_cannot_be_multiplied(void **state) {
    struct node *node = *state;
    struct value *call = node_yaml(node, "{fun: grains.item, arg: [], kwarg: {}}");
    value_set(value_get(call, "kwarg"), "default", value_printf(node->arena, "%1000000d", 0));
    for (int i = 0; i < 10000; i++)
        value_append(value_get(call, "arg"), value_int(node->arena, i));
    assert_int_equal(function_run_call(node->conf, node->grains, node->arena, call).outcome,
                     FUNCTION_FAILED);
}

static void lines_split_as_in_a_shell(void **state) {
    struct node *node = *state;
    struct error err;
    struct str line = STR(" a\\ b 'c \\d'\"e\\\"\\f\" '' $x ");
    assert_repr(node, command_split(node->arena, line, &err),
                "['a b', 'c \\\\de\"\\\\f', '', '$x']");
    assert_null(command_split(node->arena, STR("a 'b"), &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NODE_TEST(every_row_is_documented_and_unique),
        NODE_TEST(calls_return_salts_shapes),
        NODE_TEST(failures_are_told_apart),
        NODE_TEST(pure_functions_take_any_call_and_change_nothing),
        NODE_TEST(a_large_default_cannot_be_multiplied),
        NODE_TEST(lines_split_as_in_a_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

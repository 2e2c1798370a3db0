#include "base/tests/unit.h"
#include "conf/yaml.h"
#include "router/access/acl.h"

static struct arena *arena;
static struct error err;

static struct value *parse(const char *text) {
    arena = arena ?: arena_new();
    struct value *value = yaml_load(arena, str_of(text), "test", NULL, &err);
    assert_non_null(value);
    return value;
}

static struct acl *compile(const char *text) {
    const struct value *permissions = parse(text);
    return acl_new(arena, permissions, NULL, &err);
}

static bool at_master(const char *permissions, const char *kind, const char *fun) {
    return acl_allows_at_master(compile(permissions), kind, &(struct acl_call){.fun = str_of(fun)});
}

static void runners_are_granted_by_kind_or_by_module(UNUSED void **state) {
    assert_true(at_master("['@runner']", "runner", "manage.up"));
    assert_true(at_master("['@runners']", "runner", "manage.up"));
    assert_true(at_master("['@jobs']", "runner", "jobs.active"));
    assert_true(at_master("['@manage': [up]]", "runner", "manage.up"));
    assert_true(at_master("['@wheel': 'key.list.*']", "wheel", "key.list_all"));
    assert_false(at_master("['@runner']", "wheel", "key.accept"));
    assert_false(at_master("['@job']", "runner", "jobs.active"));
    assert_false(at_master("['@manage': [up]]", "runner", "manage.upgrade"));
    assert_false(at_master("['@runner': []]", "runner", "manage.up"));
    assert_false(at_master("['.*', '*': ['.*']]", "runner", "manage.up"));
    assert_false(acl_allows_somewhere(compile("['@runner', '@test']"),
                                      &(struct acl_call){.fun = STR("test.arg")}));
}

static void a_malformed_entry_is_an_error(UNUSED void **state) {
    static const char *const bad[] = {
        "[7]",
        "['(']",
        "[[test.ping]]",
        "[{web: [a], db: [b]}]",
        "[web: null]",
        "['@runner': null]",
        "['web and': [a]]",
        "['I@role:web': [a]]",
        "['web[1-35]': [a]]",
        "['* and not db[01-10]*': [a]]",
        "[web: [cmd.run: null]]",
        "[web: [cmd.run: [ls]]]",
        "[web: [cmd.run: {args: ls}]]",
        "[web: [cmd.run: {kwarg: {a: b}}]]",
        "[web: [cmd.run: {args: [[ls]]}]]",
        "[web: [cmd.run: {exact: 'yes'}]]",
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (compile(bad[i]))
            fail_msg("%s was taken", bad[i]);
}

static void nothing_added_to_a_granted_call_is_granted(UNUSED void **state) {
    const struct acl *acl = compile("['*': ['a|cmd.run': {args: ['ls|id'], exact: true}]]");
    struct rng rng = {1};
    for (int round = 0; round < 2000; round++) {
        CLEANUP(arena_freep) struct arena *scratch = arena_new();
        CLEANUP(buf_free) struct buf fun = {0}, word = {0};
        struct value *arg = value_list(scratch);
        size_t place = rng_below(&rng, 5);
        char extra = (char)rng_below(&rng, 256);
        buf_repeat(&fun, extra, place == 0);
        buf_add_text(&fun, "cmd.run");
        buf_repeat(&fun, extra, place == 1);
        buf_repeat(&word, extra, place == 2);
        buf_add_text(&word, "ls");
        buf_repeat(&word, extra, place == 3);
        value_append(arg, value_str(scratch, buf_str(&word)));
        struct acl_call call = {buf_str(&fun), arg, NULL};
        assert_int_equal(acl_allows_somewhere(acl, &call), place == 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runners_are_granted_by_kind_or_by_module),
        cmocka_unit_test(a_malformed_entry_is_an_error),
        cmocka_unit_test(nothing_added_to_a_granted_call_is_granted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

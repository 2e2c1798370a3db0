#include "ops/job_summary.h"
#include "ops/tests/fixture.h"

static const char summary[] = "{jid: '20300131120000250000', fun: cmd.run, arg: [ls], user: ann,"
                              " kwarg: {cwd: /}, tgt: [web1, db1], tgt_type: list}";

static void a_summary_takes_salts_shape(UNUSED void **state) {
    assert_string_equal(
        as_repr(job_summary_describe(test_arena(), "20300131120000250000", from_yaml(summary))),
        "{'Function': 'cmd.run', 'Arguments': ['ls', {'cwd': '/', '__kwarg__': True}], "
        "'Target': ['web1', 'db1'], 'Target-type': 'list', 'User': 'ann', "
        "'StartTime': '2030, Jan 31 12:00:00.250000'}");
}

static bool found(const char *function, const char *target, const char *from, const char *until) {
    struct error err;
    struct job_search search = {job_search_globs(test_arena(), &function, function != NULL),
                                job_search_globs(test_arena(), &target, target != NULL), 0, 0};
    assert_int_equal(job_search_time(from, &search.from_us, &err), 0);
    assert_int_equal(job_search_time(until, &search.until_us, &err), 0);
    return job_search_matches(&search, from_yaml(summary));
}

static void a_search_needs_every_condition(UNUSED void **state) {
    assert_true(found(NULL, NULL, "2030-01-31", "Feb 1 2030"));
    assert_true(found("test.*, cmd.*", "db*", "2030, Jan 31 12:00:00.25", "2030-01-31T12:00:01Z"));
    assert_false(found("cmd", NULL, "2030-01-31", "2030/02/01"));
    assert_false(found(NULL, "web2", "2030-01-31", "1 February 2030"));
    assert_false(found(NULL, NULL, "2030-01-31 12:00:00.250001", "2031-01-01"));
    assert_false(found(NULL, NULL, "2030-01-01", "2030-01-31 12:00"));
}

static void a_bad_time_is_refused(UNUSED void **state) {
    static const char *const texts[] = {"", "soon", "2030-13-01", "2030-01-31 25:00",
                                        "2030-01-31x"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(job_search_time(texts[i], &(int64_t){0}, &(struct error){0}), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_summary_takes_salts_shape),
        cmocka_unit_test(a_search_needs_every_condition),
        cmocka_unit_test(a_bad_time_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

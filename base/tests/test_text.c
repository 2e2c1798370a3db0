/* Strings, UTF-8, errors, files and the log. */
#include "base/tests/unit.h"

#include "base/file.h"
#include "base/log.h"
#include "base/tests/samples.h"
#include "base/utf8.h"

#include <errno.h>
#include <sys/stat.h>

static void integers_are_read_to_their_limits(void **state UNUSED) {
    int64_t number;
    assert_true(str_to_int(STR("-9223372036854775808"), &number) && number == INT64_MIN);
    assert_false(str_to_int(STR("9223372036854775808"), &number));
    assert_false(str_to_int(STR("-"), &number));
    assert_false(str_to_int(STR("1 "), &number));
}

static void strings_are_split_and_compared(void **state UNUSED) {
    struct str rest = str_trim(STR(" a,,b,\r\n")), field;
    static const char *const fields[] = {"a", "", "b"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        assert_true(str_next_field(&rest, ',', &field));
        assert_str_is(field, fields[i]);
    }
    assert_false(str_next_field(&rest, ',', &field));
    assert_int_equal(str_distance(STR("kitten"), STR("sitting")), 3);
}

static void every_code_point_but_surrogates_survives(void **state UNUSED) {
    CLEANUP(buf_free) struct buf out = {0};
    for (int32_t c = 0; c <= 0x10ffff; c++, out.len = 0) {
        utf8_add(&out, c);
        struct str text = buf_str(&out);
        assert_int_equal(utf8_next(&text), c >= 0xd800 && c <= 0xdfff ? UTF8_INVALID : c);
    }
    assert_false(utf8_valid(STR("\xc0\x80")));
    assert_false(utf8_valid(STR("\xff")));
    assert_false(utf8_valid(STR("\xe2\x80")));
}

static void a_long_error_keeps_its_cause(void **state UNUSED) {
    struct error err;
    error_set_code(&err, EIO, "the cause");
    error_wrap(&err, "start%5000s", "");
    assert_true(str_starts_with(str_of(err.text), STR("start")) &&
                str_ends_with(str_of(err.text), STR(": the cause")));
    assert_int_equal(err.code, EIO);
}

static void files_are_replaced_and_read_within_a_limit(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    const char *path = arena_printf(arena, "%s/a/b/file", sample_folder(arena));
    assert_int_equal(file_make_parents(path, 0700, &err), 0);
    assert_int_equal(file_replace(path, STR("four"), 0640, &err), 0);
    struct stat info;
    assert_true(stat(path, &info) == 0 && (info.st_mode & 0777) == 0640);
    assert_int_equal(file_read(path, 4, &out, &err), 0);
    assert_string_equal(buf_text(&out), "four");
    assert_true(file_read(path, 3, &out, &err) < 0 && err.code == EFBIG);
    assert_true(file_make_folder(path, 0700, &err) < 0 && err.code == ENOTDIR);
}

static void a_log_message_stays_one_line(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf out = {0};
    struct error err;
    const char *path = arena_printf(arena, "%s/logs/log", sample_folder(arena));
    assert_int_equal(log_to_file(path, LOG_LEVEL_INFO, &err), 0);
    log_info("a\nb\x1b\xff");
    log_debug("hidden");
    assert_int_equal(file_read(path, 1000, &out, &err), 0);
    assert_true(str_ends_with(buf_str(&out), STR("[INFO   ] a\\x0ab\\x1b\\xff\n")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_read_to_their_limits),
        cmocka_unit_test(strings_are_split_and_compared),
        cmocka_unit_test(every_code_point_but_surrogates_survives),
        cmocka_unit_test(a_long_error_keeps_its_cause),
        cmocka_unit_test(files_are_replaced_and_read_within_a_limit),
        cmocka_unit_test(a_log_message_stays_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

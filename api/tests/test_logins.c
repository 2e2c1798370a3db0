#include "api/password_file.h"
#include "api/throttle.h"
#include "api/tokens.h"
#include "base/tests/unit.h"
#include "conf/yaml.h"

static int check(const char *keys, const char *text, const char *password, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const char *section = arena_printf(arena, "{^filename: users, %s}", keys);
    struct password_file file;
    if (password_file_describe(yaml_load(arena, str_of(section), NULL, NULL, err), &file, err) < 0)
        return -1;
    return password_file_check(&file, str_of(text), "ann", password, err);
}

static void each_form_of_file_takes_only_the_right_password(void **state UNUSED) {
    static const char *const cases[][2] = {
        {"", "\xef\xbb\xbf"
             "ann:secret\r\n"},
        {"", "# ann:other\n\nanna:other\nshort\nann:secret\nann:other"},
        {"^field_separator: '|', ^username_field: '2', ^password_field: 3", "7|ann|secret"},
        {"^hashtype: md5", "ann:5EBE2294ECD0E0F08EAB7690D2A6EE69"},
        {"^filetype: htpasswd", "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="},
        {"^filetype: htpasswd", "ann:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"},
        {"^filetype: htdigest, ^realm: ops", "ann:dev:0\nann:ops:b310772a458c24fc1da418c034a04422"},
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(check(cases[i][0], cases[i][1], "secret", &err), 1);
        assert_int_equal(check(cases[i][0], cases[i][1], "other", &err), 0);
        assert_int_equal(check(cases[i][0], cases[i][1], "secre", &err), 0);
    }
    assert_int_equal(check("", "ann:", "", &err), 0);
}

static void what_cannot_be_checked_is_explained(void **state UNUSED) {
    struct error err;
    assert_int_equal(check("^filetype: htpasswd", "\nann:$apr1$a$b", "secret", &err), -1);
    assert_mentions(err.text, "users:2: its hash is of an unknown kind");
    assert_int_equal(check("^filetype: htdigest", "", "secret", &err), -1);
    assert_mentions(err.text, "^realm");
    assert_int_equal(check("^password_field: 1", "ann", "ann", &err), -1);
    assert_mentions(err.text, "must differ");
}

static void failures_bar_one_user_at_one_address_for_a_while(void **state UNUSED) {
    CLEANUP(throttle_free) struct throttle throttle = {0};
    for (int i = 0; i < THROTTLE_PER_USER; i++) {
        assert_int_equal(throttle_wait_ms(&throttle, "192.0.2.1", "ann", 5), 0);
        throttle_note_failure(&throttle, "192.0.2.1", "ann", 5);
    }
    assert_int_equal(throttle_wait_ms(&throttle, "192.0.2.1", "ann", 5), THROTTLE_PAUSE_MS);
    assert_int_equal(throttle_wait_ms(&throttle, "192.0.2.1", "ann", 5 + THROTTLE_PAUSE_MS), 0);
    assert_int_equal(throttle_wait_ms(&throttle, "192.0.2.1", "bob", 5), 0);
    assert_int_equal(throttle_wait_ms(&throttle, "192.0.2.2", "ann", 5), 0);
}

static void many_names_from_one_network_bar_it(void **state UNUSED) {
    CLEANUP(throttle_free) struct throttle throttle = {0};
    for (int i = 0; i < THROTTLE_MAX_RECORDS + 10; i++) {
        CLEANUP(freep) char *address = xasprintf("2001:db8::%x", i % 1000);
        CLEANUP(freep) char *user = xasprintf("user%d", i);
        throttle_note_failure(&throttle, address, user, 0);
    }
    assert_true(throttle_wait_ms(&throttle, "2001:db8::ffff", "ann", 0) > 0);
    assert_int_equal(throttle_wait_ms(&throttle, "2001:db8:1::1", "ann", 0), 0);
    assert_int_equal(throttle.records.len, THROTTLE_MAX_RECORDS);
}

static const char *issue(struct arena *arena, const char *user, int64_t lifetime_ms) {
    struct login login = {user, "file", value_list(arena), .lifetime_ms = lifetime_ms};
    tokens_issue(arena, &login);
    return login.token;
}

static void endless_logins_push_out_only_their_own_tokens(void **state UNUSED) {
    enum {
        DAY_MS = 24 * 3600 * 1000
    };
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    assert_false(tokens_hold(issue(arena, "ann", 0)));
    const char *anns = issue(arena, "ann", DAY_MS), *bobs = issue(arena, "bob", DAY_MS);
    for (int i = 0; i < TOKENS_MAX; i++)
        issue(arena, "bob", DAY_MS);
    assert_false(tokens_hold(bobs));
    assert_true(tokens_hold(anns));
    tokens_revoke(anns);
    assert_false(tokens_hold(anns));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_file_takes_only_the_right_password),
        cmocka_unit_test(what_cannot_be_checked_is_explained),
        cmocka_unit_test(failures_bar_one_user_at_one_address_for_a_while),
        cmocka_unit_test(many_names_from_one_network_bar_it),
        cmocka_unit_test(endless_logins_push_out_only_their_own_tokens),
    };
    return sodium_init() < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}

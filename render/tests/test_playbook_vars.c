/* Which variables a host's facts may set. */
#include "base/tests/unit.h"
#include "render/playbook/vars.h"

static void a_host_gives_its_keys_but_not_whether_they_are_checked(void **state UNUSED) {
    assert_false(vars_is_reserved(STR("ansible_ssh_host_key_ed25519_public")));
    assert_true(vars_is_reserved(STR("ansible_ssh_host_key_checking")));
    assert_true(vars_is_reserved(STR("ansible_host_key_checking")));
    assert_true(vars_is_reserved(STR("ansible_ssh_common_args")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_gives_its_keys_but_not_whether_they_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

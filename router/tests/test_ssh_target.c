/* What reaches ssh and the host's shell, from a roster's entry. */
#include "base/process.h"
#include "base/tests/unit.h"
#include "conf/yaml.h"
#include "router/ssh/roster_file.h"

static void any_word_survives_the_login_shell(void **state UNUSED) {
    static const char alphabet[] = "'\"\\!$`;&|<>(){}*?~# \t\n-=a\xc3\xa9";
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf expected = {0};
    struct rng rng = {1};
    const char *words[300] = {"printf", "%s/"};
    for (size_t i = 2; i + 1 < COUNT_OF(words); i++) {
        size_t len = rng_below(&rng, 12);
        char *word = arena_alloc(arena, len + 1);
        while (len-- > 0)
            word[len] = alphabet[rng_below(&rng, sizeof alphabet - 1)];
        buf_printf(&expected, "%s/", words[i] = word);
    }
    const char *argv[] = {"/bin/sh", "-c",
                          ssh_command_text(arena, &(struct ssh_target){0}, NULL, words), NULL};
    CLEANUP(process_result_free) struct process_result result = {0};
    struct error err;
    assert_int_equal(process_run(&(struct process_spec){.argv = argv}, &result, &err), 0);
    assert_string_equal(buf_text(&result.out), buf_text(&expected));
}

static void secrets_stay_out_of_the_arguments(void **state UNUSED) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    const struct value *entry =
        yaml_load(arena, STR("{passwd: hush1, priv_passwd: hush2, sudo: true, port: '2222'}"), NULL,
                  NULL, &err);
    struct ssh_target target;
    struct ssh_command command;
    assert_int_equal(roster_file_target(arena, "web", entry, &target, &err), 0);
    const char *text = ssh_command_text(arena, &target, "prompt", (const char *[]){"true", NULL});
    assert_int_equal(ssh_command_build(arena, &target, text, &command, &err), 0);
    CLEANUP(buf_free) struct buf line = {0};
    for (const char **word = command.argv; *word; word++)
        buf_printf(&line, "%s ", *word);
    assert_mentions(buf_text(&line), " -p 2222 ");
    assert_mentions(buf_text(&line), " -- web ");
    assert_null(strstr(buf_text(&line), "hush"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_word_survives_the_login_shell),
        cmocka_unit_test(secrets_stay_out_of_the_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

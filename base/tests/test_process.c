#include "base/process.h"
#include "base/tests/unit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESULT(name) CLEANUP(process_result_free) struct process_result name

static struct process_result shell(const char *line, struct process_spec spec) {
    spec.argv = (const char *[]){"sh", "-c", line, NULL};
    struct process_result result = {0};
    struct error err;
    if (process_run(&spec, &result, &err) < 0)
        fail_msg("%s", err.text);
    return result;
}

static pid_t printed_pid(struct process_result *result) {
    pid_t pid = (pid_t)strtol(buf_text(&result->out), NULL, 10);
    assert_true(pid > 0);
    return pid;
}

static void outputs_come_apart_or_merged(UNUSED void **state) {
    const char *line = "echo a; echo b >&2; exit 3";
    RESULT(apart) = shell(line, (struct process_spec){0});
    assert_string_equal(buf_text(&apart.out), "a\n");
    assert_string_equal(buf_text(&apart.err), "b\n");
    assert_int_equal(apart.status, 3);
    RESULT(merged) = shell(line, (struct process_spec){.merge_output = true});
    assert_string_equal(buf_text(&merged.out), "a\nb\n");
}

static void the_setting_is_as_asked(UNUSED void **state) {
    RESULT(result) = shell(
        "echo $A $HOME; pwd; umask",
        (struct process_spec){
            .env = (const char *[]){"A=b", NULL}, .cwd = "/dev", .set_umask = true, .umask = 027});
    assert_string_equal(buf_text(&result.out), "b\n/dev\n0027\n");
}

static void nothing_of_ours_is_inherited(UNUSED void **state) {
    CLEANUP(closep) int fd = dup2(STDERR_FILENO, 9);
    assert_int_equal(fd, 9);
    signal(SIGUSR1, SIG_IGN);
    RESULT(result) = shell("test -e /dev/fd/9 || kill -USR1 $$", (struct process_spec){0});
    assert_int_equal(result.status, -SIGUSR1);
}

static void large_input_and_output_do_not_deadlock(UNUSED void **state) {
    CLEANUP(buf_free) struct buf input = {0};
    buf_repeat(&input, 'x', 5 << 20);
    RESULT(whole) = shell("cat", (struct process_spec){.input = buf_str(&input)});
    assert_true(str_equal(buf_str(&whole.out), buf_str(&input)) && !whole.truncated);
    RESULT(cut) = shell("cat", (struct process_spec){.input = buf_str(&input), .max_bytes = 10});
    assert_true(cut.out.len == 10 && cut.truncated && cut.status == 0);
}

static void a_timeout_ends_the_whole_group(UNUSED void **state) {
    RESULT(result) = shell("sleep 600 & sleep 600", (struct process_spec){.timeout_ms = 200});
    assert_true(result.timed_out);
    for (int status; wait(&status) > 0;)
        assert_int_equal(WTERMSIG(status), SIGKILL);
}

static void a_child_left_behind_is_not_waited_for(UNUSED void **state) {
    RESULT(result) = shell("sleep 600 & echo $!", (struct process_spec){0});
    pid_t child = printed_pid(&result);
    assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void an_interrupt_reaches_the_program(UNUSED void **state) {
    pid_t caller = fork();
    if (caller == 0) {
        signal(SIGINT, SIG_DFL);
        RESULT(result) = shell("kill -INT $PPID; exec sleep 600", (struct process_spec){0});
        _exit(result.status);
    }
    int interrupted = 0;
    for (int status; wait(&status) > 0;)
        interrupted += WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    assert_int_equal(interrupted, 2);
}

static void another_user_has_only_their_groups(UNUSED void **state) {
    if (geteuid() != 0)
        skip();
    RESULT(result) =
        shell("id -u; id -G > /dev/stderr", (struct process_spec){.user = "nobody", .cwd = "/"});
    assert_string_equal(buf_text(&result.out), "65534\n");
    assert_string_equal(buf_text(&result.err), "65534\n");
}

static void a_failed_start_names_its_cause(UNUSED void **state) {
    const char *ok[] = {"true", NULL};
    const struct process_spec specs[] = {
        {.argv = (const char *[]){"absent-program", NULL}},
        {.argv = (const char *[]){"/absent/program", NULL}},
        {ok, .cwd = "/absent"},
        {ok, .user = "absent-user"},
        {ok, .group = "absent-group"},
    };
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        RESULT(result) = {0};
        struct error err;
        assert_int_equal(process_run(&specs[i], &result, &err), -1);
        assert_mentions(err.text, "absent");
        assert_int_equal(err.code, i < 3 ? ENOENT : 0);
    }
}

int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* So that whatever a program leaves behind is ours to see. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_come_apart_or_merged),
        cmocka_unit_test(the_setting_is_as_asked),
        cmocka_unit_test(nothing_of_ours_is_inherited),
        cmocka_unit_test(large_input_and_output_do_not_deadlock),
        cmocka_unit_test(a_timeout_ends_the_whole_group),
        cmocka_unit_test(a_child_left_behind_is_not_waited_for),
        cmocka_unit_test(an_interrupt_reaches_the_program),
        cmocka_unit_test(another_user_has_only_their_groups),
        cmocka_unit_test(a_failed_start_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Real workers: this program is its own `mangrove worker`. */
#include "agent/spool_file.h"
#include "agent/tests/node.h"
#include "agent/worker.h"
#include "base/clock.h"
#include "base/pack.h"
#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTBOX "var/cache/salt/minion/mangrove-outbox"
#define JOB_FILE OUTBOX "/0000000000000002-0000000000000001"
#define UNTIL(condition)                                                                           \
    for (int64_t end_ms = clock_monotonic_ms() + 60000; !(condition); poll(NULL, 0, 1))            \
    assert_true(clock_monotonic_ms() < end_ms)

static const struct spool_key key = {.issuer = 1, .jid = 2};
static struct error err;

static void release_spool(void *spool) {
    spool_free(spool);
}

static struct spool *open_spool(struct node *node) {
    struct spool *spool = spool_new(node->conf->cachedir, &err);
    assert_non_null(spool);
    arena_defer(node->arena, release_spool, spool);
    return spool;
}

static pid_t start(struct node *node, struct spool *spool, const char *yaml) {
    CLEANUP(buf_free) struct buf call = {0};
    pack_value(&call, node_yaml(node, yaml));
    return spool_start(spool, key, buf_str(&call), node->conf, node->grains, -1, &err);
}

static pid_t start_command(struct node *node, struct spool *spool, const char *command) {
    return start(node, spool,
                 arena_printf(node->arena, "{fun: cmd.run, jid: '2', arg: [\"%s\", %s]}", command,
                              node->folder));
}

static struct spool_status status_of(struct spool *spool) {
    struct spool_status status;
    assert_return_code(spool_status(spool, key, &status, &err), 0);
    return status;
}

static int wait_for(pid_t pid) {
    int status;
    assert_true(pid > 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static struct value *result_of(struct node *node, struct spool *spool) {
    struct spool_status status = status_of(spool);
    assert_int_equal(status.state, SPOOL_FINISHED);
    CLEANUP(buf_free) struct buf packed = {0};
    size_t len = (size_t)status.result_bytes;
    assert_return_code(spool_read(spool, key, 0, len / 2, &packed, &err), 0);
    assert_return_code(spool_read(spool, key, (int64_t)len / 2, len - len / 2, &packed, &err), 0);
    assert_int_equal(spool_read(spool, key, 1, len, &packed, &err), -1);
    struct value *value = unpack_value(node->arena, buf_str(&packed), &err);
    assert_non_null(value);
    return value;
}

static bool exists(struct node *node, const char *path) {
    return access(node_path(node, path), F_OK) == 0;
}

static void count_job(void *count, struct spool_key found) {
    assert_memory_equal(&found, &key, sizeof key);
    ++*(int *)count;
}

static int count_jobs(struct spool *spool) {
    int count = 0;
    assert_return_code(spool_scan(spool, count_job, &count, &err), 0);
    return count;
}

static void a_result_waits_for_any_later_daemon(void **state) {
    struct node *node = *state;
    assert_int_equal(wait_for(start_command(node, open_spool(node), "echo hi; exit 3")), 0);
    struct spool *later = open_spool(node);
    assert_int_equal(start(node, later, "{fun: test.ping}"), -1);
    assert_int_equal(err.code, EEXIST);
    assert_int_equal(count_jobs(later), 1);
    assert_repr(node, result_of(node, later), "'hi'");
    assert_int_equal(status_of(later).retcode, 3);
    struct stat file, folder;
    assert_return_code(stat(node_path(node, JOB_FILE), &file), 0);
    assert_return_code(stat(node_path(node, OUTBOX), &folder), 0);
    assert_int_equal((file.st_mode | folder.st_mode) & 077, 0);
    spool_remove(later, key);
    assert_int_equal(count_jobs(later), 0);
}

static void a_change_of_grains_is_flagged(void **state) {
    struct spool *spool = open_spool(*state);
    wait_for(start(*state, spool, "{fun: grains.setval, arg: [a, 1]}"));
    assert_true(status_of(spool).grains_changed);
}

static void a_cleared_cache_is_made_again(void **state) {
    struct spool *spool = open_spool(*state);
    assert_return_code(rmdir(node_path(*state, OUTBOX "/running")), 0);
    assert_return_code(rmdir(node_path(*state, OUTBOX)), 0);
    wait_for(start(*state, spool, "{fun: test.ping}"));
    assert_repr(*state, result_of(*state, spool), "True");
}

static void a_killed_worker_is_interrupted_though_its_child_lives(void **state) {
    struct node *node = *state;
    struct spool *spool = open_spool(node);
    pid_t worker = start_command(node, spool, "echo $$ > new; mv new pid; exec sleep 600");
    assert_true(worker > 0);
    UNTIL(exists(node, "pid"));
    assert_int_equal(status_of(spool).state, SPOOL_RUNNING);
    assert_int_equal(status_of(spool).pid, worker);
    kill(worker, SIGKILL);
    wait_for(worker);
    enum spool_state after = status_of(spool).state;
    pid_t child = (pid_t)strtol(node_read(node, "pid"), NULL, 10);
    assert_true(child > 0);
    kill(child, SIGKILL);
    wait_for(child);
    assert_int_equal(after, SPOOL_INTERRUPTED);
}

static void kill_job_reaches_the_whole_session(void **state) {
    struct node *node = *state;
    struct spool *spool = open_spool(node);
    pid_t worker = start_command(node, spool, "sleep 600 & sleep 600 & touch ready; wait");
    const struct value *job = node_call(node, "{fun: saltutil.find_job, arg: [2]}").value;
    assert_int_equal(value_get_int(job, "pid", 0), worker);
    assert_repr(node, value_get(job, "fun"), "'cmd.run'");
    assert_repr(node, node_call(node, "{fun: saltutil.kill_job, arg: [3]}").value, "''");
    UNTIL(exists(node, "ready"));
    assert_mentions(node_repr(node, node_call(node, "{fun: saltutil.kill_job, arg: [2]}").value),
                    "sent");
    UNTIL(waitpid(-1, NULL, WNOHANG) < 0);
    assert_repr(node, node_call(node, "{fun: saltutil.running}").value, "[]");
    assert_int_equal(status_of(spool).state, SPOOL_INTERRUPTED);
}

static void a_start_that_is_not_durable_is_taken_back(void **state) {
    struct spool *spool = open_spool(*state);
    int fd = open(node_path(*state, JOB_FILE), O_RDWR | O_CREAT, 0600);
    assert_int_equal(status_of(spool).state, SPOOL_NOT_STARTED);
    assert_return_code(spool_file_begin(fd, STR("\x80"), &err), 0);
    assert_int_equal(status_of(spool).state, SPOOL_RUNNING);
    struct spool_head head;
    assert_int_equal(spool_file_mark_started(fd, -1, &head, &err), -1);
    close(fd);
    assert_int_equal(status_of(spool).state, SPOOL_NOT_STARTED);
}

static void damage_never_passes_for_a_result_or_for_no_start(void **state) {
    struct spool *spool = open_spool(*state);
    wait_for(start(*state, spool, "{fun: test.version}"));
    CLEANUP(closep) int fd = open(node_path(*state, JOB_FILE), O_RDWR);
    off_t size = lseek(fd, 0, SEEK_END), result_at = size - status_of(spool).result_bytes;
    for (off_t at = 0; at < size; at = at + 1 == sizeof(struct spool_head) ? result_at : at + 1) {
        char byte = 0;
        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(char){byte ^ 1}, 1, at), 1);
        assert_int_equal(status_of(spool).state, SPOOL_INTERRUPTED);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    assert_int_equal(status_of(spool).state, SPOOL_FINISHED);
    while (--size >= (off_t)sizeof(struct spool_head)) {
        assert_return_code(ftruncate(fd, size), 0);
        assert_int_equal(status_of(spool).state, SPOOL_INTERRUPTED);
    }
}

static void a_result_waits_for_room(void **state) {
    struct node *node = *state;
    struct spool *spool = open_spool(node);
    pid_t worker = start_command(node, spool, "until [ -e go ]; do sleep 0.01; done; seq 100000");
    struct rlimit room;
    assert_return_code(getrlimit(RLIMIT_FSIZE, &room), 0);
    assert_return_code(prlimit(worker, RLIMIT_FSIZE, &(struct rlimit){9999, room.rlim_max}, NULL),
                       0);
    node_write(node, "go", "");
    const char *log = "var/log/salt/minion";
    UNTIL(exists(node, log) && strstr(node_read(node, log), "cannot be stored"));
    assert_int_equal(status_of(spool).state, SPOOL_RUNNING);
    assert_return_code(prlimit(worker, RLIMIT_FSIZE, &room, NULL), 0);
    wait_for(worker);
    assert_true(str_ends_with(result_of(node, spool)->str, STR("\n99999\n100000")));
}

static void a_result_over_the_limit_is_cut_and_fails(void **state) {
    struct node *node = *state;
    struct spool *spool = open_spool(node);
    wait_for(start_command(node, spool, "yes \xe2\x82\xac | head -n 1000000"));
    struct str text = result_of(node, spool)->str;
    assert_in_range(status_of(spool).result_bytes, 1999990, 2000000);
    assert_int_equal(status_of(spool).retcode, 1);
    assert_mentions(text.data + text.len - 100, "result_max_bytes");
    assert_true(utf8_valid(text));
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "worker") == 0)
        return worker_main(NULL, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* So that whatever a job leaves behind is ours to see. */
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_result_waits_for_any_later_daemon),
        NODE_TEST(a_change_of_grains_is_flagged),
        NODE_TEST(a_cleared_cache_is_made_again),
        NODE_TEST(a_killed_worker_is_interrupted_though_its_child_lives),
        NODE_TEST(kill_job_reaches_the_whole_session),
        NODE_TEST(a_start_that_is_not_durable_is_taken_back),
        NODE_TEST(damage_never_passes_for_a_result_or_for_no_start),
        NODE_TEST(a_result_waits_for_room),
        NODE_TEST(a_result_over_the_limit_is_cut_and_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A playbook's host by SSH. One connection carries a kept worker for each user that tasks run as.
 * Sessions block, so each task has a thread. */
#include "agent/command.h"
#include "ops/playbook/connection.h"
#include "router/ssh/session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 8,              /* By default, sshd allows a connection 10 sessions. */
    SOCKET_FOLDER_MAX_BYTES = 64, /* Its path has 107, and ssh first binds a longer name. */
};

struct ssh_connection {
    struct connection base;
    struct arena *arena, *task_arena;
    struct ssh_target target;
    struct value *sessions; /* By `become_user`, which is "" for none. The oldest is first. */
    int done_fd;
    bool is_running;
    atomic_bool has_one_owner; /* The task has ended, or the caller has let go of it. */
    pthread_t thread;
    struct value *request, *result;
    struct error err;
};

static void end_oldest_session(struct ssh_connection *ssh) {
    ssh_session_free(value_remove(ssh->sessions, ssh->sessions->map.entries[0].key)->object.data);
}

static void destroy(struct ssh_connection *ssh) {
    while (ssh->sessions->map.len)
        end_oldest_session(ssh);
    closep(&ssh->done_fd);
    arena_free(ssh->task_arena);
    arena_free(ssh->arena);
}

static const char *take_text(struct value *request, const char *key) {
    const struct value *text = value_remove(request, value_text(request->map.arena, key));
    return value_is(text, VALUE_STR) ? text->str.data : NULL;
}

/* The worker is already the right user, so the request no longer names one. */
static struct ssh_session *session_for(struct ssh_connection *ssh) {
    struct ssh_target target = ssh->target;
    target.sudo_user = take_text(ssh->request, "become_user");
    target.sudo_password = take_text(ssh->request, "become_password");
    const char *user = target.sudo_user ?: "";
    const struct value *kept = value_get(ssh->sessions, user);
    if (kept)
        return kept->object.data;
    if (ssh->sessions->map.len == MAX_WORKERS)
        end_oldest_session(ssh);
    struct ssh_session *session = ssh_session_new(&target, NULL, &ssh->err);
    if (session)
        value_set(ssh->sessions, user, value_object(ssh->arena, NULL, session));
    return session;
}

static void *run_task(void *data) {
    struct ssh_connection *ssh = data;
    sigset_t all; /* They are the caller's, and SIGPIPE is nobody's. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    bool becomes = value_get_text(ssh->request, "become_user", NULL);
    struct ssh_session *session = session_for(ssh);
    ssh->result =
        session ? ssh_session_task(session, ssh->task_arena, ssh->request, &ssh->err) : NULL;
    if (!session && becomes && ssh->err.code == EPERM) { /* The host itself was reached. */
        ssh->result = value_map(ssh->task_arena);
        value_set_bool(ssh->result, "changed", false);
        value_set_bool(ssh->result, "failed", true);
        value_set_text(ssh->result, "msg", ssh->err.text);
    }
    eventfd_write(ssh->done_fd, 1);
    if (atomic_exchange(&ssh->has_one_owner, true))
        destroy(ssh);
    return NULL;
}

static int start(struct connection *connection, const struct value *request, struct error *err) {
    struct ssh_connection *ssh = (struct ssh_connection *)connection;
    ssh->request = value_copy(ssh->task_arena, request);
    ssh->has_one_owner = false;
    int code = pthread_create(&ssh->thread, NULL, run_task, ssh);
    ssh->is_running = code == 0;
    return code ? error_set_code(err, code, "starting a thread: %s", strerror(code)) : 0;
}

static size_t waits_for(struct connection *connection, struct pollfd fds[CONNECTION_MAX_FDS]) {
    fds[0] = (struct pollfd){((struct ssh_connection *)connection)->done_fd, .events = POLLIN};
    return 1;
}

static int advance(struct connection *connection, struct arena *arena, struct value **result,
                   struct error *err) {
    struct ssh_connection *ssh = (struct ssh_connection *)connection;
    eventfd_t count;
    if (eventfd_read(ssh->done_fd, &count) < 0)
        return 0;
    pthread_join(ssh->thread, NULL);
    ssh->is_running = false;
    if (!ssh->result)
        return error_set(err, "over SSH: %s", ssh->err.text);
    *result = value_copy(arena, ssh->result);
    arena_reset(ssh->task_arena);
    return 1;
}

static void release(struct connection *connection) {
    struct ssh_connection *ssh = (struct ssh_connection *)connection;
    if (ssh->is_running)
        pthread_detach(ssh->thread);
    if (!ssh->is_running || atomic_exchange(&ssh->has_one_owner, true))
        destroy(ssh);
}

static const char *copy_of(struct arena *arena, const char *text) {
    return text ? arena_str(arena, str_of(text)).data : NULL;
}

/* ssh removes it, however we end. With no fit place for one, each worker has its own connection. */
static const char *private_socket(struct arena *arena) {
    const char *home = getenv("HOME") ?: "", *folder = arena_printf(arena, "%s/.mangrove", home);
    struct stat info;
    if (*home != '/' || strlen(folder) > SOCKET_FOLDER_MAX_BYTES || strpbrk(home, "%$") ||
        (mkdir(folder, 0700) < 0 && errno != EEXIST) || lstat(folder, &info) < 0 ||
        info.st_uid != geteuid() || (info.st_mode & (S_IFMT | 0777)) != (S_IFDIR | 0700))
        return NULL;
    return arena_printf(arena, "%s/ssh-%08x%08x", folder, randombytes_random(),
                        randombytes_random());
}

static int set_up(struct ssh_connection *ssh, const struct connection_target *given,
                  struct error *err) {
    struct arena *arena = ssh->arena;
    struct ssh_target *target = &ssh->target;
    *target = (struct ssh_target){
        .name = copy_of(arena, given->name),
        .host = copy_of(arena, given->address),
        .user = copy_of(arena, given->user),
        .port = given->port,
        .key_file = copy_of(arena, given->private_key_file),
        .password = copy_of(arena, given->password),
        .ignores_host_keys = given->skips_host_key_check,
        .timeout_s = given->timeout_s,
        .shared_socket = private_socket(arena),
        .arguments = command_split(arena, str_of(given->ssh_args ?: ""), err),
    };
    if (!target->arguments)
        return error_wrap(err, "the arguments for ssh");
    ssh->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return ssh->done_fd < 0 ? error_errno(err, "preparing a connection") : 0;
}

struct connection *connection_ssh_new(const struct connection_target *target, struct error *err) {
    static const struct connection_kind kind = {start, waits_for, advance, release};
    struct arena *arena = arena_new();
    struct ssh_connection *ssh = arena_alloc(arena, sizeof *ssh);
    *ssh = (struct ssh_connection){
        {&kind}, arena, arena_new(), .sessions = value_map(arena), .done_fd = -1};
    if (set_up(ssh, target, err) == 0)
        return &ssh->base;
    destroy(ssh);
    return NULL;
}

#include "router/ssh/deputy.h"

#include "base/digest.h"
#include "base/pack.h"
#include "router/local_wire.h"
#include "router/minion.h"
#include "router/premises.h"
#include "router/ssh/roster_file.h"
#include "router/ssh/session.h"
#include "router/timer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LOCK_WAIT_MS = 10000,
    RETRY_FIRST_MS = 500,
    RETRY_MAX_MS = 30000,
    SILENT_HEARTBEATS = 3, /* As for a link. */
};

static void close_folder(void *fd) {
    closep(fd);
}

/* A socket's path must be short, so it goes by way of a descriptor. Its name follows the entry, so
 * that a connection which jobs still hold open is not used once the roster has changed. */
static const char *shared_socket(struct arena *arena, const struct conf *conf, struct error *err) {
    CLEANUP(buf_free) struct buf entry = {0};
    char hash[DIGEST_HEX_SIZE];
    pack_value(&entry, value_get(conf->settings, DEPUTY_ENTRY));
    if (digest_str(DIGEST_SHA256, buf_str(&entry), hash, err) < 0)
        return NULL;
    int *fd = arena_alloc(arena, sizeof *fd);
    if ((*fd = open(conf->sock_dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0) {
        error_errno(err, "opening %s", conf->sock_dir);
        return NULL;
    }
    arena_defer(arena, close_folder, fd);
    return arena_printf(arena, "/proc/%d/fd/%d/ssh-%.8s", (int)getpid(), *fd, hash);
}

static void end_session(void *session) {
    ssh_session_free(session);
}

/* The session ends with `arena`. */
static struct ssh_session *open_session(struct arena *arena, const struct conf *conf,
                                        const struct value *grains, struct error *err) {
    struct ssh_target target;
    if (roster_file_target(arena, conf->id, value_get(conf->settings, DEPUTY_ENTRY), &target, err) <
            0 ||
        !(target.shared_socket = shared_socket(arena, conf, err)))
        return NULL;
    struct ssh_session *session = ssh_session_new(&target, grains, err);
    if (session)
        arena_defer(arena, end_session, session);
    return session;
}

/* These read the spool, which is here. */
static bool is_about_jobs(const struct value *call) {
    const struct value *fun = value_get(call, "fun");
    return value_is_text(fun, "saltutil.running") || value_is_text(fun, "saltutil.find_job") ||
           value_is_text(fun, "saltutil.is_running");
}

static int open_detour(struct arena *arena, const struct conf *conf, const struct value *grains,
                       const struct value *call, void **way, struct error *err) {
    if (!value_get(conf->settings, DEPUTY_ENTRY) || is_about_jobs(call))
        return 0;
    signal(SIGPIPE, SIG_IGN);
    *way = open_session(arena, conf, grains, err);
    return *way ? 0 : error_wrap(err, "reaching %s", conf->id);
}

static int run_detour(void *way, struct arena *arena, const struct conf *conf,
                      const struct value *call, const struct content_source *source,
                      struct function_result *result, struct error *err) {
    return ssh_session_run(way, arena, call, source, conf, result, err);
}

const struct worker_detour deputy_detour = {open_detour, run_detour};

static struct value *collect_grains(struct arena *arena, const struct conf *conf,
                                    struct error *err) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const struct ssh_session *session = open_session(scratch, conf, NULL, err);
    return session ? value_copy(arena, ssh_session_grains(session)) : NULL;
}

/* The log is the master's, which may have been rotated since. It works on without one. */
static void open_log(const struct conf *conf) {
    log_to_file(conf->log_file, conf->log_level_logfile, &(struct error){0});
}

static void log_down(const struct conf *conf, const char *reason) {
    open_log(conf);
    log_warning("the SSH host %s is down: %s", conf->id, reason);
}

static _Noreturn void leave(const struct conf *conf, const char *reason) {
    log_down(conf, reason);
    _exit(1);
}

/* The loop waits with us. It serves this host alone, whose link is as silent as the host is. */
static struct function_result forward_read(void *session, const struct conf *conf,
                                           const struct value *grains, struct arena *arena,
                                           struct str call) {
    struct function_result result;
    struct error err;
    if (is_about_jobs(unpack_value(arena, call, &err)))
        return function_run_read(conf, grains, arena, call);
    if (ssh_session_read(session, arena, call, grains,
                         SILENT_HEARTBEATS * conf->heartbeat_interval_ms, &result, &err) < 0)
        leave(conf, err.text);
    return result;
}

static void on_session_ended(TIMER_PARAMS) {
    leave(data, "its connection ended");
}

static struct ssh_session *wait_for_host(struct arena *arena, const struct conf *conf) {
    struct error err, logged = {0};
    for (int pause_ms = RETRY_FIRST_MS;; pause_ms = MIN(2 * pause_ms, RETRY_MAX_MS)) {
        struct ssh_session *session = open_session(arena, conf, NULL, &err);
        if (session)
            return session;
        if (strcmp(err.text, logged.text) != 0)
            log_down(conf, err.text);
        logged = err;
        arena_reset(arena);
        poll(NULL, 0, pause_ms / 2 + (int)randombytes_uniform((uint32_t)pause_ms / 2));
    }
}

static int serve(const struct conf *conf, struct error *err) {
    CLEANUP(closep) int lock = premises_lock(conf, LOCK_WAIT_MS, err);
    if (lock < 0)
        return -1;
    struct event_base *base = event_base_new();
    if (!base)
        return error_errno(err, "starting the event loop");
    struct ssh_session *session = wait_for_host(arena_new(), conf);
    struct minion_machine machine = {session, ssh_session_grains(session), collect_grains,
                                     forward_read};
    if (!minion_start_for(base, conf, machine, err))
        return -1;
    event_base_once(base, ssh_session_fd(session), EV_READ, on_session_ended, (void *)conf, NULL);
    log_info("the SSH host %s is up", conf->id);
    event_base_dispatch(base);
    return error_set(err, "the event loop failed");
}

int deputy_main(void) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct error err;
    struct value **items =
        fcntl(DEPUTY_FD, F_SETFD, FD_CLOEXEC) < 0 ? NULL : local_receive_order(DEPUTY_FD, arena, 2);
    CLEANUP(conf_freep)
    struct conf *conf =
        items ? conf_from_settings(CONF_MINION, items[0]->str.data, items[1], &err) : NULL;
    if (!conf || !local_end_with_master(DEPUTY_FD)) {
        log_error("'mangrove ssh-deputy' is for a master to start");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, "mangrove-ssh");
    open_log(conf);
    serve(conf, &err);
    leave(conf, err.text);
}

#include "router/daemon.h"

#include "base/file.h"
#include "base/open_files.h"
#include "router/access/policy.h"
#include "router/format_mark.h"
#include "router/libzmq.h"
#include "router/premises.h"
#include "router/readiness.h"
#include "router/role.h"
#include "router/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_WAIT_MS = 3000, /* For a predecessor that has just been told to stop. */
    MAX_DESCRIPTORS = 1 << 20,
};

struct daemon {
    struct daemon_options options;
    struct arena *arena;
    const struct role *role;
    void *running;
    struct conf *conf, *next_conf;
    bool restart;
    const char *pid_file; /* Once written. */
    int lock, exit_code;
    struct event_base *base;
    struct event *change, *signals[3];
};

static const struct role *roles[DAEMON_API + 1] = {
    [DAEMON_MASTER] = &role_master, [DAEMON_SYNDIC] = &role_syndic, [DAEMON_MINION] = &role_minion};

void daemon_provide_api(const struct role *role) {
    roles[DAEMON_API] = role;
}

static enum log_level level_of(const char *option, enum log_level configured) {
    enum log_level level;
    return option && log_level_parse(option, &level) ? level : configured;
}

/* The options for logging go into the conf, so that workers follow them too. */
static struct conf *load_conf(const struct daemon *daemon, struct error *err) {
    const struct daemon_options *options = &daemon->options;
    struct conf *conf = conf_load(options->kind == DAEMON_MINION ? CONF_MINION : CONF_MASTER,
                                  options->config_dir, err);
    if (!conf || policy_check(conf, err) < 0) {
        conf_free(conf);
        return NULL;
    }
    if (options->log_file)
        conf->log_file = options->log_file;
    else if (options->kind == DAEMON_SYNDIC)
        conf->log_file = conf->syndic_log_file;
    else if (options->kind == DAEMON_API)
        conf->log_file = value_get_text(conf->settings, "api_logfile", NULL);
    conf->log_level = level_of(options->log_level, conf->log_level);
    if (options->detach) /* There is no console for it to apply to. */
        conf->log_level_logfile = level_of(options->log_level, conf->log_level_logfile);
    conf->log_level_logfile = level_of(options->log_file_level, conf->log_level_logfile);
    return conf;
}

static int open_logs(const struct daemon *daemon, struct error *err) {
    log_to_console(daemon->conf->log_level);
    return log_to_file(daemon->conf->log_file, daemon->conf->log_level_logfile, err);
}

static bool same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static int reload(void *data, struct error *err) {
    struct daemon *daemon = data;
    const struct conf *now = daemon->conf;
    struct conf *next = load_conf(daemon, err);
    if (!next)
        return -1;
    if (!same_text(now->pki_dir, next->pki_dir) || !same_text(now->cachedir, next->cachedir) ||
        !same_text(now->sock_dir, next->sock_dir) || !same_text(now->user, next->user)) {
        conf_free(next);
        return error_set(err, "a change of user or of folders needs a restart");
    }
    conf_free(daemon->next_conf);
    daemon->next_conf = next;
    daemon->restart |= !same_text(now->id, next->id) ||
                       !same_text(now->interface, next->interface) ||
                       now->publish_port != next->publish_port || now->ret_port != next->ret_port;
    timer_start(daemon->change, 0);
    return 0;
}

static void restart(void *data) {
    struct daemon *daemon = data;
    daemon->restart = true;
    timer_start(daemon->change, 0);
}

static int start_role(struct daemon *daemon, struct error *err) {
    daemon->running = daemon->role->start(daemon->base, daemon->conf,
                                          (struct supervisor){daemon, reload, restart}, err);
    return daemon->running ? 0 : -1;
}

static void stop_role(struct daemon *daemon) {
    if (daemon->running)
        daemon->role->stop(daemon->running);
    daemon->running = NULL;
    libzmq_shut_down();
}

static void on_change(TIMER_PARAMS) {
    struct daemon *daemon = data;
    struct error err;
    if (daemon->restart)
        stop_role(daemon);
    daemon->restart = false;
    if (daemon->next_conf) {
        if (daemon->running)
            daemon->role->reconfigure(daemon->running, daemon->next_conf);
        conf_free(daemon->conf);
        daemon->conf = daemon->next_conf;
        daemon->next_conf = NULL;
        if (open_logs(daemon, &err) < 0)
            log_error("%s", err.text);
        log_info("reloaded the config");
    }
    if (!daemon->running && start_role(daemon, &err) < 0) {
        log_error("%s", err.text);
        daemon->exit_code = 1;
        event_base_loopbreak(daemon->base);
    }
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *data) {
    struct daemon *daemon = data;
    struct error err;
    if (number != SIGHUP) {
        event_base_loopbreak(daemon->base);
    } else if (reload(daemon, &err) < 0) {
        open_logs(daemon, &(struct error){0}); /* It may have been rotated all the same. */
        log_error("keeping the config as it was: %s", err.text);
    }
}

/* The parent leaves when the child writes to the descriptor returned, or dies. */
static int detach(struct error *err) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return error_errno(err, "going into the background");
    if (child > 0) {
        char ready;
        close(ends[1]);
        _exit(read(ends[0], &ready, 1) == 1 ? 0 : 1);
    }
    close(ends[0]);
    setsid();
    return ends[1];
}

static void announce_ready(int parent) {
    struct error ignored;
    CLEANUP(closep) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    file_write_all(parent, STR("!"), &ignored);
    close(parent);
}

static int write_pid_file(struct daemon *daemon, const char *path, struct error *err) {
    if (file_make_parents(path, 0755, err) < 0)
        return -1;
    CLEANUP(closep)
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_errno(err, "writing %s", path);
    daemon->pid_file = arena_str(daemon->arena, str_of(path)).data;
    if (dprintf(fd, "%d\n", (int)getpid()) < 0) /* A full disk need not stop us. */
        log_warning("writing %s: %s", path, strerror(errno));
    return 0;
}

/* Salt knows nothing of our lock, and we would take over its pid file, its log and its folders. */
static int refuse_beside_salt(const char *pid_file, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0}, command = {0};
    struct error ignored;
    int64_t pid;
    if (file_read(pid_file, 64, &text, &ignored) < 0 || !str_to_int(str_trim(buf_str(&text)), &pid))
        return 0;
    CLEANUP(freep) char *path = xasprintf("/proc/%d/cmdline", (int)pid);
    if (file_read(path, 1 << 16, &command, &ignored) < 0 || !strstr(buf_text(&command), "python") ||
        str_find(buf_str(&command), STR("salt-")) < 0)
        return 0;
    return error_set(err,
                     "Salt is running with the same paths (%s names process %d): stop it, or give "
                     "Mangrove its own config in /etc/mangrove",
                     pid_file, (int)pid);
}

/* The programs that workers run, such as git and ssh, look for their files in $HOME. */
static int become_user(const struct daemon *daemon, struct error *err) {
    const struct conf *conf = daemon->conf;
    const char *name = daemon->options.user ?: conf->user ?: daemon->options.default_user;
    if (premises_become(conf, name, conf->log_file, err) < 0)
        return -1;
    const struct passwd *user = name ? getpwnam(name) : NULL;
    if (user) {
        setenv("HOME", user->pw_dir, 1);
        setenv("USER", name, 1);
        setenv("LOGNAME", name, 1);
    }
    return 0;
}

/* The pid file comes after the lock, so that a predecessor has finished with it. */
static int settle_in(struct daemon *daemon, struct error *err) {
    const struct daemon_options *options = &daemon->options;
    const struct conf *conf = daemon->conf;
    bool is_node = options->kind == DAEMON_MASTER || options->kind == DAEMON_MINION;
    const char *pid_file = is_node ? conf->pidfile : conf->syndic_pidfile;
    if (options->kind == DAEMON_API)
        pid_file = value_get_text(conf->settings, "api_pidfile", NULL);
    if (refuse_beside_salt(pid_file, err) < 0 ||
        (is_node && (daemon->lock = premises_lock(conf, LOCK_WAIT_MS, err)) < 0) ||
        write_pid_file(daemon, options->pid_file ? options->pid_file : pid_file, err) < 0 ||
        become_user(daemon, err) < 0)
        return -1;
    if (is_node) {
        format_mark_set(conf->pki_dir);
        format_mark_set(conf->cachedir);
    }
    return open_logs(daemon, err);
}

static int start(struct daemon *daemon, struct error *err) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    if (!(daemon->conf = load_conf(daemon, err)))
        return -1;
    int parent = daemon->options.detach ? detach(err) : -1; /* On failure, open until we exit. */
    if (daemon->options.detach && parent < 0)
        return -1;
    CLEANUP(closep) int manager = readiness_open();
    signal(SIGPIPE, SIG_IGN);
    umask(umask(0) | 022);
    if (daemon->options.kind != DAEMON_MINION) /* An agent's jobs would inherit it. */
        open_files_allow(MAX_DESCRIPTORS);
    if (!(daemon->base = event_base_new()))
        return error_errno(err, "starting the event loop");
    daemon->change = evtimer_new(daemon->base, on_change, daemon);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        event_add(daemon->signals[i] = evsignal_new(daemon->base, numbers[i], on_signal, daemon),
                  NULL);
    if (settle_in(daemon, err) < 0 || start_role(daemon, err) < 0)
        return -1;
    if (daemon->options.detach)
        announce_ready(parent);
    readiness_announce(manager);
    return 0;
}

static void finish(struct daemon *daemon) {
    if (daemon->lock >= 0)
        premises_leaving(daemon->lock);
    stop_role(daemon);
    if (daemon->pid_file)
        unlink(daemon->pid_file);
    closep(&daemon->lock);
    if (daemon->base) {
        for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
            event_free(daemon->signals[i]);
        event_free(daemon->change);
        event_base_loop(daemon->base, EVLOOP_NONBLOCK); /* libevent frees streams in the loop. */
        event_base_free(daemon->base);
    }
    conf_free(daemon->conf);
    conf_free(daemon->next_conf);
    arena_free(daemon->arena);
}

int daemon_run(const struct daemon_options *options) {
    struct daemon daemon = {
        .options = *options, .arena = arena_new(), .role = roles[options->kind], .lock = -1};
    struct error err;
    if (start(&daemon, &err) == 0) {
        log_info("%s is running, with Mangrove " MANGROVE_VERSION, daemon.conf->id);
        event_base_dispatch(daemon.base);
        log_info("stopping");
    } else {
        log_error("%s", err.text);
        daemon.exit_code = 1;
    }
    finish(&daemon);
    return daemon.exit_code;
}

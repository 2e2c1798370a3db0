#include "base/process.h"

#include "base/bundle.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REPORT_FD = 3, /* After the standard three: where the child says why it could not start. */
    CHILD_FDS = 4,
    READ_BYTES = 64 << 10,
    /* How long output may trail the program's end, as that of `command > >(tee log)` does. */
    LINGER_MS = 100,
    EXIT_POLL_MS = 10,
};

/* Everything that the child needs, prepared beforehand, as it may not allocate. */
struct launch {
    const struct process_spec *spec;
    const char *const *argv;
    char *program;
    bool changes_identity;
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
    int child_fds[CHILD_FDS], our_fds[CHILD_FDS];
};

enum step {
    STEP_DESCRIPTORS,
    STEP_IDENTITY,
    STEP_FOLDER,
    STEP_EXEC,
};

struct report {
    enum step step;
    int code;
};

static void close_all(int fds[CHILD_FDS]) {
    for (int i = 0; i < CHILD_FDS; i++) {
        closep(&fds[i]);
        fds[i] = -1;
    }
}

static void launch_free(struct launch *launch) {
    free(launch->program);
    free(launch->groups);
    close_all(launch->child_fds);
    close_all(launch->our_fds);
}

static bool is_executable(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

char *process_which_new(const char *name, const char *search_path) {
    if (strchr(name, '/'))
        return is_executable(name) ? xstrdup(name) : NULL;
    if (!search_path)
        search_path = getenv("PATH");
    struct str rest = str_of(search_path ? search_path : PROCESS_DEFAULT_PATH), folder;
    while (str_next_field(&rest, ':', &folder)) {
        char *path = xasprintf("%.*s/%s", STR_ARG(folder), name);
        if (folder.len && is_executable(path))
            return path;
        free(path);
    }
    return NULL;
}

static int find_program(struct launch *launch, struct error *err) {
    const char *name = launch->argv[0];
    const char *search_path = launch->spec->env ? PROCESS_DEFAULT_PATH : NULL;
    for (const char *const *entry = launch->spec->env; entry && *entry; entry++)
        if (strncmp(*entry, "PATH=", 5) == 0)
            search_path = *entry + 5;
    /* A path may be relative to the child's folder, so only the child can check it. */
    launch->program = strchr(name, '/') ? xstrdup(name) : process_which_new(name, search_path);
    return launch->program ? 0 : error_set_code(err, ENOENT, "there is no program '%s'", name);
}

static bool parse_id(const char *text, id_t *id) {
    int64_t number;
    if (!str_to_int(str_of(text), &number) || number < 0 || number >= UINT32_MAX)
        return false;
    *id = (id_t)number;
    return true;
}

const struct passwd *process_find_user(const char *user, struct error *err) {
    const struct passwd *found = getpwnam(user);
    id_t uid;
    if (!found && parse_id(user, &uid))
        found = getpwuid(uid);
    if (!found)
        error_set(err, "there is no user '%s'", user);
    return found;
}

static int find_identity(struct launch *launch, struct error *err) {
    const struct process_spec *spec = launch->spec;
    launch->uid = geteuid();
    launch->gid = getegid();
    if (spec->user) {
        const struct passwd *user = process_find_user(spec->user, err);
        if (!user)
            return -1;
        launch->uid = user->pw_uid;
        launch->gid = user->pw_gid;
        /* Only root can set groups, and anyone else can only stay who they are. */
        if (geteuid() == 0) {
            CLEANUP(freep) char *name = xstrdup(user->pw_name);
            launch->group_count = NGROUPS_MAX;
            launch->groups = xcalloc(NGROUPS_MAX, sizeof *launch->groups);
            if (getgrouplist(name, launch->gid, launch->groups, &launch->group_count) < 0)
                return error_set(err, "the user '%s' is in too many groups", name);
        }
    }
    const struct group *group = spec->group ? getgrnam(spec->group) : NULL;
    if (group)
        launch->gid = group->gr_gid;
    else if (spec->group && !parse_id(spec->group, &launch->gid))
        return error_set(err, "there is no group '%s'", spec->group);
    launch->changes_identity = spec->user || spec->group;
    return 0;
}

static int open_pipe(struct launch *launch, int fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    launch->our_fds[fd] = ends[0];
    launch->child_fds[fd] = ends[1];
    /* Another user can open /dev/stderr only if the pipe is theirs. */
    return launch->groups ? fchown(ends[1], launch->uid, launch->gid) : 0;
}

/* Input is a file in memory, which can neither fill up nor break as a pipe can. */
static int open_streams(struct launch *launch, struct error *err) {
    const struct process_spec *spec = launch->spec;
    int *fds = launch->child_fds;
    fds[0] = spec->input.len ? memfd_create("stdin", MFD_CLOEXEC)
                             : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fds[0] < 0 || file_write_all(fds[0], spec->input, err) < 0 ||
        lseek(fds[0], 0, SEEK_SET) < 0 || open_pipe(launch, REPORT_FD) < 0)
        return -1;
    if (spec->background)
        fds[1] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    else if (open_pipe(launch, 1) < 0)
        return -1;
    if (!spec->background && !spec->merge_output)
        return open_pipe(launch, 2);
    return fds[2] = fcntl(fds[1], F_DUPFD_CLOEXEC, 0);
}

static _Noreturn void child_fail(int report_fd, enum step step) {
    struct report report = {step, errno};
    _exit(write(report_fd, &report, sizeof report) < 0 ? 126 : 127);
}

static void child_take_descriptors(const struct launch *launch) {
    int moved[CHILD_FDS]; /* Out of the way first: any of them may have a number below 4. */
    for (int i = 0; i < CHILD_FDS; i++)
        if ((moved[i] = fcntl(launch->child_fds[i], F_DUPFD, CHILD_FDS)) < 0)
            child_fail(launch->child_fds[REPORT_FD], STEP_DESCRIPTORS);
    for (int i = 0; i < CHILD_FDS; i++)
        if (dup3(moved[i], i, i == REPORT_FD ? O_CLOEXEC : 0) < 0)
            child_fail(moved[REPORT_FD], STEP_DESCRIPTORS);
    /* Outside the foreground group, a prompt on the terminal would stop the program for good. */
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    closefrom(CHILD_FDS);
}

/* May share our memory, so it makes system calls and nothing else. */
static _Noreturn __attribute__((noinline)) void child_run(const struct launch *launch) {
    const struct process_spec *spec = launch->spec;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (spec->background)
        setsid();
    else
        setpgid(0, 0);
    child_take_descriptors(launch);
    if (launch->groups && setgroups((size_t)launch->group_count, launch->groups) < 0)
        child_fail(REPORT_FD, STEP_IDENTITY);
    if (launch->changes_identity && (setgid(launch->gid) < 0 || setuid(launch->uid) < 0))
        child_fail(REPORT_FD, STEP_IDENTITY);
    if (spec->cwd && chdir(spec->cwd) < 0)
        child_fail(REPORT_FD, STEP_FOLDER);
    if (spec->set_umask)
        umask(spec->umask);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->program, (char *const *)launch->argv,
           spec->env ? (char *const *)spec->env : environ);
    child_fail(REPORT_FD, STEP_EXEC);
}

/* posix_spawn can set no user, umask or terminal. Another user's process must not share our
 * memory, so that case pays for a fork. */
static __attribute__((noinline)) pid_t fork_child(const struct launch *launch) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* No handler of ours may run in the child. */
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = launch->changes_identity ? fork() : vfork();
    if (pid == 0)
        child_run(launch);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static pid_t start(struct launch *launch, struct error *err) {
    const struct process_spec *spec = launch->spec;
    pid_t pid = open_streams(launch, err) < 0 ? -1 : fork_child(launch);
    if (pid < 0)
        return error_errno(err, "starting %s", launch->program);
    close_all(launch->child_fds);
    struct report report;
    if (TEMP_FAILURE_RETRY(read(launch->our_fds[REPORT_FD], &report, sizeof report)) <= 0)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    errno = report.code;
    if (report.step == STEP_IDENTITY)
        return error_errno(err, "becoming user %u and group %u", launch->uid, launch->gid);
    if (report.step == STEP_FOLDER)
        return error_errno(err, "entering the folder %s", spec->cwd);
    return error_errno(err, "starting %s", launch->program);
}

/* Holds back the terminal's signals that would end us, so that the child can get them first. */
static void hold_terminal_signals(sigset_t *held, sigset_t *before) {
    static const int numbers[] = {SIGINT, SIGQUIT, SIGHUP};
    sigemptyset(held);
    pthread_sigmask(SIG_BLOCK, NULL, before);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (action.sa_handler == SIG_DFL && !sigismember(before, numbers[i]))
            sigaddset(held, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, held, NULL);
}

static void pass_on_signal(int signal_fd, pid_t group, const sigset_t *held) {
    struct signalfd_siginfo info;
    if (read(signal_fd, &info, sizeof info) < 0)
        return;
    kill(-group, (int)info.ssi_signo);
    pthread_sigmask(SIG_UNBLOCK, held, NULL);
    raise((int)info.ssi_signo);
}

static void read_output(const struct process_spec *spec, struct pollfd *pipes, int stream,
                        struct process_result *result) {
    size_t max_bytes = spec->max_bytes ? spec->max_bytes : PROCESS_DEFAULT_MAX_BYTES;
    struct buf *out = stream ? &result->err : &result->out;
    char *room = buf_reserve(out, READ_BYTES);
    ssize_t got = read(pipes[stream].fd, room, out->cap - out->len - 1);
    if (got == 0 || (got < 0 && errno != EINTR))
        pipes[stream].fd = -1;
    if (got > 0 && spec->tap)
        spec->tap(stream, str_bytes(room, (size_t)got));
    out->len += got > 0 ? (size_t)got : 0;
    if (out->len > max_bytes) {
        out->len = max_bytes;
        result->truncated = true;
    }
}

/* 1 once the child is reaped, 0 while it runs. */
static int reap(struct process_result *result, struct error *err) {
    int status;
    pid_t reaped = waitpid(result->pid, &status, WNOHANG);
    if (reaped <= 0)
        return reaped < 0 ? error_errno(err, "waiting for process %d", result->pid) : 0;
    result->status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    return 1;
}

static int collect(const struct launch *launch, const sigset_t *held, struct process_result *result,
                   struct error *err) {
    const struct process_spec *spec = launch->spec;
    CLEANUP(closep) int exit_fd = (int)syscall(SYS_pidfd_open, result->pid, 0);
    CLEANUP(closep) int signal_fd = signalfd(-1, held, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd fds[] = {{launch->our_fds[1], POLLIN, 0},
                           {launch->our_fds[2], POLLIN, 0},
                           {exit_fd, POLLIN, 0},
                           {signal_fd, POLLIN, 0}};
    int64_t deadline_ms = spec->timeout_ms ? clock_monotonic_ms() + spec->timeout_ms : INT64_MAX;
    int ended = 0;
    while (!ended || fds[0].fd >= 0 || fds[1].fd >= 0) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        /* The program is running by now, so a lack of descriptors must not lose track of it. */
        int64_t most_ms = exit_fd < 0 ? EXIT_POLL_MS : INT_MAX;
        if (poll(fds, COUNT_OF(fds), left_ms < 0 ? 0 : left_ms < most_ms ? left_ms : most_ms) < 0)
            continue;
        for (int i = 0; i < 2; i++)
            if (fds[i].revents)
                read_output(spec, fds, i, result);
        if (fds[3].revents)
            pass_on_signal(signal_fd, result->pid, held);
        if (!ended && (ended = reap(result, err))) {
            fds[2].fd = -1;
            deadline_ms = clock_monotonic_ms() + LINGER_MS;
        } else if (left_ms <= 0 && ended) {
            break;
        } else if (left_ms <= 0) {
            kill(-result->pid, SIGKILL);
            kill(result->pid, SIGKILL); /* It may have left its group. */
            result->timed_out = true;
            deadline_ms = INT64_MAX;
        }
    }
    for (int i = 0; spec->tap && i < 2; i++)
        spec->tap(i, STR(""));
    return ended < 0 ? -1 : 0;
}

int process_run(const struct process_spec *spec, struct process_result *result, struct error *err) {
    CLEANUP(freep) const char **bundled = bundle_command_new(spec->argv);
    CLEANUP(launch_free)
    struct launch launch = {spec, bundled ?: spec->argv, .child_fds = {-1, -1, -1, -1},
                            .our_fds = {-1, -1, -1, -1}};
    if (find_identity(&launch, err) < 0 || find_program(&launch, err) < 0)
        return -1;
    sigset_t held, before;
    hold_terminal_signals(&held, &before);
    int outcome = (result->pid = start(&launch, err)) < 0 ? -1 : 0;
    if (outcome == 0 && !spec->background)
        outcome = collect(&launch, &held, result, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return outcome;
}

void process_result_free(struct process_result *result) {
    buf_free(&result->out);
    buf_free(&result->err);
}

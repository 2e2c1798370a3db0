#include "router/ssh/launch.h"

#include "agent/spawn.h"
#include "base/file.h"
#include "router/ssh/kit.h"
#include "router/timer.h"

#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define WANTS_PASSWORD "mangrove:password:"
#define WANTS_FILE "mangrove:file"
#define IS_STARTING "mangrove:starting"

enum {
    SAID_MAX_BYTES = 1 << 20, /* Of what a login prints. */
    QUOTED_MAX_BYTES = 1500,
};

/* For any POSIX shell, and on one line for csh's sake. Its arguments are the worker's hash, its
 * `uname -sm`, the chosen folder, a name for the upload, and whether to upload anyway.
 *
 * `place` accepts a folder that is ours alone, is no link, and lies below none that another user
 * could rename. We send a file only when it asks, so `head` cannot read past one, and an upload
 * gets its name only once the line that ends it has come. */
// clang-format off
static const char script[] =
    "exec 2>&1; me=$(id -u); "
    "fail() { echo \"$*\"; exit 1; }; "
    "place() { "
        "mkdir -m 700 \"$1\" 2>/dev/null; "
        "cd -P \"$1\" 2>/dev/null && [ \"${PWD##*/}\" = \"${1##*/}\" ] || return; "
        "set -- $(ls -ldn .); "
        "case $1:$3 in drwx--[-S]---*:\"$me\") ;; *) return 1;; esac; "
        "above=$PWD; "
        "while [ -n \"$above\" ]; do "
            "above=${above%/*}; set -- $(ls -ldn \"$above/\"); "
            "case $3 in 0|\"$me\") ;; *) return 1;; esac; "
            "case $1 in d????[-]??[-]*|d????????[tT]*) ;; *) return 1;; esac; "
        "done; pwd; }; "
    "upload() { "
        "umask 077; mkdir -p \"$1/locale/C.utf8\" || return; "
        "while echo " WANTS_FILE " && read -r size name; do "
            "[ -n \"$name\" ] || { chmod 700 \"$1/mangrove-ld\"; return; }; "
            "head -c \"$size\" >\"$1/$name\" || return; "
        "done; return 1; }; "
    "if [ -n \"$3\" ]; then "
        "(umask 022; mkdir -p \"$3\"); tried=$3/mangrove-$me; top=$(place \"$tried\"); "
    "else "
        "tried=\"$HOME/.mangrove or /var/tmp/.mangrove-$me\"; "
        "top=$(place \"$HOME/.mangrove\" || place \"/var/tmp/.mangrove-$me\"); "
    "fi || fail \"$tried cannot be made, or other users could change it\"; "
    "kit=$top/worker-$1; "
    "[ -z \"$5\" ] || rm -rf \"$kit\"; "
    "[ -d \"$kit\" ] || ( "
        "[ \"$(uname -sm)\" = \"$2\" ] || fail \"the host is $(uname -sm), and the worker is for $2\"; "
        "cd \"$top\" || exit; "
        "find worker-* upload-* -prune -mtime +30 -exec rm -rf {} + 2>/dev/null; "
        "upload \"upload-$4\" && { [ -d \"$kit\" ] || mv \"upload-$4\" \"$kit\"; }; "
        "rm -rf \"upload-$4\" \"$kit/upload-$4\"; "
        "[ -d \"$kit\" ] || fail \"the worker could not be stored in $top\" "
    ") || exit; "
    "[ -x \"$kit/mangrove-ld\" ] || fail \"no program may run from $top; choose another folder\"; "
    "echo " IS_STARTING "; "
    "exec \"$kit/mangrove-ld\" --library-path \"$kit\" \"$kit/mangrove\" ssh-worker \"$kit\"";
// clang-format on

static const char *remote_text(struct arena *arena, const struct ssh_target *target,
                               const struct kit *kit) {
    struct utsname system;
    uname(&system);
    const char *words[] = {"/bin/sh",
                           "-c",
                           script,
                           "sh",
                           kit->hash,
                           arena_printf(arena, "%s %s", system.sysname, system.machine),
                           target->folder ?: "",
                           arena_printf(arena, "%08x", randombytes_random()),
                           target->renews_worker ? "renew" : "",
                           NULL};
    return ssh_command_text(arena, target, WANTS_PASSWORD, words);
}

static int spawn(struct launch *launch, const struct ssh_command *command, struct error *err) {
    int ends[2];
    if ((launch->errors_fd = memfd_create("ssh", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "starting ssh");
    launch->fd = ends[0];
    posix_spawnattr_t attributes;
    spawn_attributes_init(&attributes, 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, launch->errors_fd, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, SPAWN_FIRST_FD);
    int code = posix_spawnp(&launch->pid, command->argv[0], &actions, &attributes,
                            (char *const *)command->argv, (char *const *)command->env);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    return code ? error_set_code(err, code, "starting ssh: %s", strerror(code)) : 0;
}

void launch_limit_silence(const struct launch *launch, int64_t ms) {
    struct timeval span = timer_span(ms);
    setsockopt(launch->fd, SOL_SOCKET, SO_RCVTIMEO, &span, sizeof span);
    setsockopt(launch->fd, SOL_SOCKET, SO_SNDTIMEO, &span, sizeof span);
}

/* Sets the error to the end of `said` and of ssh's own words, on one line. */
static int quote(const struct launch *launch, struct str said, struct error *err) {
    char own[QUOTED_MAX_BYTES];
    off_t size = lseek(launch->errors_fd, 0, SEEK_END), from = size - (off_t)sizeof own;
    ssize_t len = pread(launch->errors_fd, own, sizeof own, from > 0 ? from : 0);
    struct str parts[] = {
        str_bytes(own, len > 0 ? (size_t)len : 0),
        str_slice(said, said.len > sizeof own ? said.len - sizeof own : 0, said.len)};
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (struct str line; str_next_field(&parts[i], '\n', &line);)
            if ((line = str_trim(line)).len && line.data[0] != '@') /* Those frame a warning. */
                buf_printf(&text, "%s%.*s", text.len ? " " : "", STR_ARG(line));
    if (err->code == EAGAIN)
        return error_set_code(err, ETIMEDOUT, "the host did not answer in time%s%s",
                              text.len ? ": " : "", buf_text(&text));
    return text.len ? error_set_code(err, said.len ? EPERM : ECONNRESET, "%s", buf_text(&text))
                    : -1;
}

int launch_explain(const struct launch *launch, struct error *err) {
    return quote(launch, STR(""), err);
}

static int send_file(struct launch *launch, const struct kit *kit, size_t index,
                     struct error *err) {
    launch->uploaded = true;
    if (index >= kit->len)
        return index == kit->len ? file_write_all(launch->fd, STR("\n"), err)
                                 : error_set(err, "the host asks for too many files");
    struct kit_file file = kit->files[index];
    CLEANUP(freep) char *line = xasprintf("%zu %s\n", file.content.len, file.name);
    return file_write_all(launch->fd, str_of(line), err) < 0
               ? -1
               : file_write_all(launch->fd, file.content, err);
}

static int send_password(const struct launch *launch, const char *password, struct error *err) {
    CLEANUP(freep) char *line = xasprintf("%s\n", password);
    return file_write_all(launch->fd, str_of(line), err);
}

/* Byte by byte, so that a sign is seen wherever it stands. */
static int hear(const struct launch *launch, struct buf *said, struct error *err) {
    char byte;
    ssize_t len = TEMP_FAILURE_RETRY(read(launch->fd, &byte, 1));
    if (len < 0)
        return error_errno(err, "reading from ssh");
    if (len == 0 || said->len == SAID_MAX_BYTES)
        return error_set(err, "the host's shell did not start the worker");
    buf_add_char(said, byte);
    return 0;
}

static bool take_sign(struct buf *said, const char *sign) {
    if (!str_ends_with(buf_str(said), str_of(sign)))
        return false;
    said->len = 0;
    return true;
}

static int converse(struct launch *launch, const struct kit *kit, const char *password,
                    struct error *err) {
    CLEANUP(buf_free) struct buf said = {0};
    size_t sent = 0;
    int status = 0;
    while (status == 0 && (status = hear(launch, &said, err)) == 0) {
        if (take_sign(&said, IS_STARTING "\n"))
            return 0;
        if (take_sign(&said, WANTS_FILE "\n")) {
            /* A host that stops reading has said why, and that is still to be heard. */
            if (send_file(launch, kit, sent++, err) < 0 && err->code != EPIPE)
                status = -1;
        } else if (take_sign(&said, WANTS_PASSWORD)) {
            if (!password)
                return error_set_code(err, EPERM, "sudo refused the password");
            status = send_password(launch, password, err);
            password = NULL;
        }
    }
    return quote(launch, buf_str(&said), err);
}

int launch_start(struct launch *launch, struct arena *arena, const struct ssh_target *target,
                 struct error *err) {
    *launch = LAUNCH_NONE;
    const struct kit *kit = kit_of_worker(err);
    struct ssh_command command;
    if (!kit ||
        ssh_command_build(arena, target, remote_text(arena, target, kit), &command, err) < 0 ||
        spawn(launch, &command, err) < 0)
        return -1;
    /* A little longer than ssh itself waits, since it can say more about why. */
    launch_limit_silence(launch, 1000 * (target->timeout_s ?: SSH_DEFAULT_TIMEOUT_S) + 2000);
    return converse(launch, kit, target->sudo_password, err);
}

void launch_end(struct launch *launch) {
    closep(&launch->fd);
    closep(&launch->errors_fd);
    /* A daemon's loop may have reaped it, and the number then be another's. */
    if (launch->pid > 0 && waitpid(launch->pid, NULL, WNOHANG) == 0) {
        kill(launch->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
    }
    *launch = LAUNCH_NONE;
}

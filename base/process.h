/* Runs a program and collects what it prints. The child inherits no descriptors, signal handlers,
 * signal mask or terminal, and leads its own process group; a Ctrl-C that ends us is passed on to
 * it. Starting it costs a vfork, or a fork if it changes user or group. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

#include <pwd.h>
#include <sys/types.h>

#define PROCESS_DEFAULT_MAX_BYTES ((size_t)256 << 20)
#define PROCESS_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Only `argv` is needed. */
struct process_spec {
    const char *const *argv; /* argv[0] is looked for in the PATH of `env`. */
    const char *const *env;  /* "NAME=value", ending with NULL. NULL for our own. */
    const char *cwd;         /* Entered as the new user. */
    const char *user;        /* A name or a number. It brings its groups, but no variables. */
    const char *group;       /* Replaces the primary group. */
    bool set_umask;
    mode_t umask;
    struct str input;   /* Standard input. */
    bool merge_output;  /* Standard error goes to `out` too. */
    bool background;    /* Return once it has started in a new session, with no output. */
    size_t max_bytes;   /* Kept of each output; the rest is read and dropped. 0 for the default. */
    int64_t timeout_ms; /* Then the whole process group is killed. 0 for none. */
    /* Gets output (0) and errors (1) as they come, and at the end no bytes for each. */
    void (*tap)(int stream, struct str bytes);
};

struct process_result {
    pid_t pid;
    int status; /* The exit code, or minus the signal that ended it. */
    bool timed_out, truncated;
    struct buf out, err;
};

/* Fails only if the program could not be started; the code is ENOENT if it or `cwd` is missing.
 * Returns when the program itself has ended, even if it left children that hold its output open.
 * `result` must be zeroed. */
int process_run(const struct process_spec *spec, struct process_result *result, struct error *err);
void process_result_free(struct process_result *result); /* Suits CLEANUP. */

/* The executable file that `name` means under `search_path` (NULL for our own PATH), or NULL. */
char *process_which_new(const char *name, const char *search_path);
/* By name, or else by number. Valid until the next lookup of a user, so not for threads. */
const struct passwd *process_find_user(const char *user, struct error *err);

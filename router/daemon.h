/* The life of a daemon process: its pid file, user, log and signals. */
#pragma once
#include "base/log.h"

enum daemon_kind {
    DAEMON_MASTER, /* A top, or a whole relay if `syndic_master` is set. */
    DAEMON_SYNDIC, /* Has the master beside it re-read `syndic_master`, and idles. */
    DAEMON_MINION,
    DAEMON_API,
};

/* Strings are NULL where the config decides. */
struct daemon_options {
    enum daemon_kind kind;
    const char *config_dir;
    const char *pid_file, *log_file, *user;
    const char *default_user; /* For a config that names no user. */
    const char *log_level, *log_file_level;
    bool detach; /* Return to the caller once the daemon is ready, or has failed to start. */
};

struct role;
/* Says what DAEMON_API runs, which belongs to a higher layer. */
void daemon_provide_api(const struct role *role);
/* Runs until SIGTERM or SIGINT, reports its own errors, and returns the exit code. */
int daemon_run(const struct daemon_options *options);

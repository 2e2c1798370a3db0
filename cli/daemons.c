/* salt-master, salt-syndic, salt-minion and salt-api: their flags. The router does the rest. */
#include "cli/commands.h"
#include "router/daemon.h"

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct daemon_options, __VA_ARGS__)
static const struct option_spec daemon_specs[] = {
    ROW('d', "daemon", OPTION_FLAG, detach, NULL,
        "Go on in the background. The command returns once the daemon is ready."),
    ROW('u', "user", OPTION_TEXT, user, "NAME", "Run as this user."),
    ROW(0, "default-user", OPTION_TEXT, default_user, "NAME",
        "Run as this user, unless the config names one."),
    ROW(0, "pid-file", OPTION_TEXT, pid_file, "FILE", "Keep the process id in FILE."),
    {0},
};

static int run_daemon(const struct cli *cli, enum daemon_kind kind) {
    struct daemon_options options = *(const struct daemon_options *)cli->options;
    options.kind = kind;
    options.config_dir = cli->general.config_dir;
    options.log_level = cli->general.log_level;
    options.log_file = cli->general.log_file;
    options.log_file_level = cli->general.log_file_level;
    return daemon_run(&options);
}

static int run_master(struct cli *cli) {
    return run_daemon(cli, DAEMON_MASTER);
}

static int run_syndic(struct cli *cli) {
    return run_daemon(cli, DAEMON_SYNDIC);
}

static int run_minion(struct cli *cli) {
    return run_daemon(cli, DAEMON_MINION);
}

static int run_api(struct cli *cli) {
    return run_daemon(cli, DAEMON_API);
}

#define DAEMON(name_, run_, summary_)                                                              \
    {                                                                                              \
        .name = (name_), .salt_name = "salt-" name_, .summary = (summary_),                        \
        .options = daemon_specs, .options_size = sizeof(struct daemon_options), .run = (run_)      \
    }

const struct command command_master =
    DAEMON("master", run_master, "Serve as a master; with `syndic_master`, as a relay.");
const struct command command_syndic =
    DAEMON("syndic", run_syndic, "Have the master here join its `syndic_master`.");
const struct command command_minion = DAEMON("minion", run_minion, "Serve as an agent.");
const struct command command_api = DAEMON("api", run_api, "Serve the HTTP API of the master here.");

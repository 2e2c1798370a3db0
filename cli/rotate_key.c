/* mangrove rotate-key. */
#include "base/clock.h"
#include "cli/commands.h"
#include "ops/session.h"

#include <unistd.h>

enum {
    RESTART_WAIT_MS = 60 * 1000,
    RESTART_POLL_US = 10 * 1000,
};

struct rotate_options {
    bool yes;
};

static const struct option_spec rotate_specs[] = {
    OPTION('y', "yes", OPTION_FLAG, struct rotate_options, yes, NULL, "Ask no question."),
    {0},
};

/* The master restarts to take up its key, and the operator's next command must find it serving. */
static int wait_for_key(struct cli *cli, const char *fingerprint) {
    for (int64_t end_ms = clock_monotonic_ms() + RESTART_WAIT_MS; clock_monotonic_ms() < end_ms;
         usleep(RESTART_POLL_US)) {
        if (master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
            continue;
        const struct value *keys =
            master_call_one(&cli->session, master_request(&cli->session, "keys"), VALUE_MAP);
        if (value_is_text(value_get(keys, "local"), fingerprint))
            return 0;
    }
    return error_set(&cli->err, "the master has not come back with its new key; see its log");
}

static int run_rotate_key(struct cli *cli) {
    const struct rotate_options *options = cli->options;
    if (cli_start(cli, CONF_MASTER) < 0 || master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    if (!options->yes) {
        output_say(&cli->out,
                   "The key of master %s is going to be replaced. The old key signs the new one,\n"
                   "so the nodes that trust it follow by themselves.\n",
                   cli->conf->id);
        if (!cli_confirm(cli, false))
            return EXIT_FAILED;
    }
    const struct value *reply =
        master_call_one(&cli->session, master_request(&cli->session, "rotate_key"), VALUE_MAP);
    if (!reply)
        return -1;
    const char *fingerprint = value_get_text(reply, "fingerprint", "");
    output_say(&cli->out, "The new fingerprint is:\n%s\n", fingerprint);
    return wait_for_key(cli, fingerprint);
}

const struct command command_rotate_key = {
    .name = "rotate-key",
    .summary = "Replace this master's key with a new one.",
    .options = rotate_specs,
    .options_size = sizeof(struct rotate_options),
    .run = run_rotate_key,
};

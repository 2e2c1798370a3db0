/* mangrove rotate-key. */
#include "cli/commands.h"
#include "cli/master.h"

struct rotate_options {
    bool yes;
};

static const struct option_spec rotate_specs[] = {
    OPTION('y', "yes", OPTION_FLAG, struct rotate_options, yes, NULL, "Ask no question."),
    {0},
};

static int run_rotate_key(struct cli *cli) {
    const struct rotate_options *options = cli->options;
    if (cli_start(cli, CONF_MASTER) < 0 || master_connect(cli, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    if (!options->yes) {
        output_say(&cli->out,
                   "The key of master %s is going to be replaced. The old key signs the new one,\n"
                   "so the nodes that trust it follow by themselves.\n",
                   cli->conf->id);
        if (!cli_confirm(cli, false))
            return EXIT_FAILED;
    }
    const struct value *reply = master_call_one(cli, master_request(cli, "rotate_key"), VALUE_MAP);
    if (!reply)
        return -1;
    output_say(&cli->out, "The new fingerprint is:\n%s\n",
               value_get_text(reply, "fingerprint", ""));
    return 0;
}

const struct command command_rotate_key = {
    .name = "rotate-key",
    .summary = "Replace this master's key with a new one.",
    .options = rotate_specs,
    .options_size = sizeof(struct rotate_options),
    .run = run_rotate_key,
};

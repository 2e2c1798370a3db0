/* mangrove backup and mangrove restore. */
#include "router/backup.h"

#include "base/clock.h"
#include "cli/commands.h"
#include "proto/jid.h"

static const char *start(struct cli *cli) {
    if (cli->operands.len != 1 || !*cli->operands.items[0]) {
        cli_misuse(cli, "name one folder");
        return NULL;
    }
    struct str folder = str_of(cli->operands.items[0]);
    while (folder.len > 1 && str_ends_with(folder, STR("/")))
        folder.len--;
    return cli_start(cli, CONF_MASTER) < 0 ? NULL : arena_str(cli->arena, folder).data;
}

static int run_backup(struct cli *cli) {
    const char *folder = start(cli);
    if (!folder || backup_write(cli->conf, folder, &cli->err) < 0)
        return -1;
    output_say(&cli->out, "%s now holds this master's secret key. Keep it as safe as root.\n",
               folder);
    return 0;
}

static int run_restore(struct cli *cli) {
    const char *folder = start(cli);
    const char *aside = arena_printf(cli->arena, "replaced-%s", jid_format(clock_wall_us()).text);
    if (!folder || backup_restore(cli->conf, folder, aside, &cli->err) < 0)
        return -1;
    output_say(&cli->out,
               "Restored. Any files that were replaced are in %s, below\n%s and %s.\n"
               "Keys that were deleted after the backup are accepted again: check salt-key -L.\n",
               aside, cli->conf->pki_dir, cli->conf->cachedir);
    return 0;
}

const struct command command_backup = {
    .name = "backup",
    .operands = "FOLDER",
    .summary = "Copy this master's keys and stores, while it runs.",
    .options = (const struct option_spec[]){{0}},
    .run = run_backup,
};

const struct command command_restore = {
    .name = "restore",
    .operands = "FOLDER",
    .summary = "Put a backup in place of this master's keys and stores.",
    .options = (const struct option_spec[]){{0}},
    .run = run_restore,
};

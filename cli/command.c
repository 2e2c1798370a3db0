#include "cli/command.h"

#include "base/utf8.h"
#include "conf/setting.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct general_options, __VA_ARGS__)
static const struct option_spec general_specs[] = {
    ROW('c', "config-dir", OPTION_TEXT, config_dir, "FOLDER",
        "Read the config from FOLDER. The default is $SALT_CONFIG_DIR, else /etc/mangrove if that "
        "exists, else /etc/salt."),
    ROW('l', "log-level", OPTION_TEXT, log_level, "LEVEL",
        "How much to log on standard error: quiet, error, warning, info or debug."),
    ROW(0, "log-file", OPTION_TEXT, log_file, "FILE", "Log to FILE as well."),
    ROW(0, "log-file-level", OPTION_TEXT, log_file_level, "LEVEL", "How much to log in that file."),
    ROW('h', "help", OPTION_FLAG, help, NULL, "Show this help."),
    ROW('V', "version", OPTION_FLAG, version, NULL, "Show the version."),
    {0},
};

static void complain(struct cli *cli, const char *label, struct str words, const char *keep) {
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, words, keep);
    output_flush(&cli->out);
    output_clear_status(&cli->out);
    fprintf(stderr, "%s: %s%s\n", cli->program, label, buf_text(&harmless));
}

void cli_warn(struct cli *cli, const char *format, ...) {
    CLEANUP(buf_free) struct buf words = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&words, format, args);
    va_end(args);
    complain(cli, "", buf_str(&words), "");
}

/* An errno value is positive, so a negative code is free to carry an exit code. */
int cli_fail_with(struct cli *cli, int exit_code) {
    cli->err.code = -exit_code;
    return -1;
}

int exit_code_of(int64_t retcode) {
    return retcode >= 0 && retcode <= UINT8_MAX ? (int)retcode : EXIT_FAILED;
}

bool cli_confirm(struct cli *cli, bool by_default) {
    output_say(&cli->out, "Proceed? [%s] ", by_default ? "n/Y" : "N/y");
    output_flush(&cli->out);
    CLEANUP(freep) char *line = NULL;
    size_t size = 0;
    if (getline(&line, &size, stdin) < 0) {
        output_say(&cli->out, "\n");
        cli_warn(cli, "no answer came, so nothing was changed; -y answers yes");
        return false;
    }
    struct str answer = str_trim(str_of(line));
    return answer.len ? answer.data[0] == 'y' || answer.data[0] == 'Y' : by_default;
}

static enum log_level level_or(const char *name, enum log_level fallback) {
    enum log_level level;
    return name && log_level_parse(name, &level) ? level : fallback;
}

static void show_warning(void *cli, const char *text) {
    cli_warn(cli, "%s", text);
}

static void flush_output(void *cli) {
    output_flush(&((struct cli *)cli)->out);
}

bool cli_is_configured(struct cli *cli, enum conf_kind kind) {
    const char *path =
        arena_printf(cli->arena, "%s/%s", cli->general.config_dir, setting_file_name(kind));
    return access(path, F_OK) == 0 || access(arena_printf(cli->arena, "%s.d", path), F_OK) == 0;
}

int cli_start(struct cli *cli, enum conf_kind kind) {
    const struct general_options *general = &cli->general;
    if (output_check(&cli->out.options, &cli->err) < 0)
        return cli_fail_with(cli, EXIT_USAGE);
    log_to_console(level_or(general->log_level, LOG_LEVEL_WARNING));
    cli->conf = (kind == CONF_MASTER ? conf_load_readable : conf_load)(kind, general->config_dir,
                                                                       &cli->err);
    if (!cli->conf)
        return -1;
    cli->session = session_of(cli->arena, cli->conf, &cli->err);
    cli->session.sudo_user = getenv("SUDO_USER");
    cli->session.owner = (struct session_owner){
        .context = cli, .warn = show_warning, .idle = flush_output, .lends_signals = true};
    log_to_console(level_or(general->log_level, cli->conf->log_level));
    enum log_level file_level = level_or(general->log_file_level, cli->conf->log_level_logfile);
    if (general->log_file && log_to_file(general->log_file, file_level, &cli->err) < 0)
        return -1;
    return output_open(&cli->out, cli->conf->settings, &cli->err);
}

static int check_level(struct cli *cli, const char *name) {
    enum log_level level;
    if (name && !log_level_parse(name, &level))
        return cli_misuse(cli, "'%s' is no log level: use quiet, error, warning, info or debug",
                          name);
    return 0;
}

const char *cli_config_dir(const struct cli *cli) {
    const char *from_environment = getenv("SALT_CONFIG_DIR");
    if (cli->general.config_dir || (from_environment && *from_environment))
        return cli->general.config_dir ?: from_environment;
    return access("/etc/mangrove", F_OK) == 0 ? "/etc/mangrove" : "/etc/salt";
}

static int run(struct cli *cli) {
    struct general_options *general = &cli->general;
    if (!cli->command->operands && cli->operands.len)
        return cli_misuse(cli, "unexpected argument '%s'", cli->operands.items[0]);
    if (check_level(cli, general->log_level) < 0 || check_level(cli, general->log_file_level) < 0)
        return -1;
    general->config_dir = cli_config_dir(cli);
    return cli->command->run(cli);
}

static const char *usage_line(const struct cli *cli) {
    const char *operands = cli->command->operands;
    return arena_printf(cli->arena, "Usage: %s [options]%s%s\n", cli->program, operands ? " " : "",
                        operands ?: "");
}

struct option_groups cli_option_groups(struct cli *cli) {
    const struct command *command = cli->command;
    void *options = arena_alloc(cli->arena, command->options_size);
    cli->options = options;
    return (struct option_groups){{{"Options", command->options, options},
                                   {"General", general_specs, &cli->general},
                                   {"Output", output_option_specs, &cli->out.options}},
                                  command->prints_results ? 3 : 2};
}

static int parse_and_run(struct cli *cli, struct words argv) {
    const struct command *command = cli->command;
    struct option_groups groups = cli_option_groups(cli);
    if (options_parse(cli->arena, groups.items, groups.len, argv, &cli->operands, &cli->err) < 0)
        return cli_fail_with(cli, EXIT_USAGE);
    if (cli->general.help) {
        output_say(&cli->out, "%s\n%s\n", usage_line(cli), command->summary);
        options_add_help(&cli->out.text, groups.items, groups.len);
    } else if (cli->general.version) {
        output_say(&cli->out, "%s " MANGROVE_VERSION " (Mangrove)\n", cli->program);
    } else {
        return run(cli);
    }
    return 0;
}

static int report(struct cli *cli) {
    complain(cli, "error: ", str_of(cli->err.text), "\t\n");
    if (cli->err.code == -EXIT_USAGE)
        fprintf(stderr, "%sSee '%s --help'.\n", usage_line(cli), cli->program);
    return cli->err.code < 0 ? -cli->err.code : EXIT_FAILED;
}

int command_main(const struct command *command, const char *program, struct words argv) {
    /* It comes first, since the arena closes its session as it is freed. */
    struct cli cli = {.command = command, .program = program, .out.fd = STDOUT_FILENO};
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    cli.arena = arena;
    int exit_code = parse_and_run(&cli, argv);
    if (exit_code < 0)
        exit_code = report(&cli);
    if (output_close(&cli.out, &cli.err) < 0)
        exit_code = report(&cli);
    conf_free(cli.conf);
    return exit_code;
}

/* What every command shares: its options, config, output, and the one place that reports errors. */
#pragma once
#include "cli/output.h"
#include "ops/session.h"

/* Salt's exit codes. */
enum {
    EXIT_FAILED = 1,
    EXIT_NO_MATCH = 2,
    EXIT_BAD_COMPOUND = 42,
    EXIT_USAGE = 64,
    EXIT_NO_FUNCTION = 255,
};

struct general_options {
    const char *config_dir, *log_level, *log_file, *log_file_level;
    bool help, version;
};

/* One run of a command. */
struct cli {
    const struct command *command;
    const char *program; /* As the user named it: "salt-key" or "mangrove key". */
    struct arena *arena;
    struct general_options general;
    const void *options; /* The command's own. */
    struct words operands;
    struct output out;
    struct conf *conf;      /* Set by cli_start. */
    struct session session; /* Likewise, though it is not yet connected. */
    struct error err;
};

struct command {
    const char *name;
    const char *salt_name; /* The program that it stands in for, or NULL. */
    const char *operands;  /* For the usage line. NULL if it takes none. */
    const char *summary;
    const struct option_spec *options;
    size_t options_size;
    bool prints_results; /* It takes --out and its kin. */
    /* Returns the exit code, or -1 with `cli->err` set. */
    int (*run)(struct cli *cli);
};

/* Parses `argv`, runs the command, reports its error, and returns the exit code. */
int command_main(const struct command *command, const char *program, struct words argv);

struct option_groups {
    struct option_group items[3];
    size_t len;
};

/* Every option of `cli->command`. Parsing with them fills `cli`. */
struct option_groups cli_option_groups(struct cli *cli);
const char *cli_config_dir(const struct cli *cli);

/* A job's return code as an exit code. One that does not fit in a byte still means failure. */
int exit_code_of(int64_t retcode);

/* Whether the config folder holds that file, or its ".d" folder. */
bool cli_is_configured(struct cli *cli, enum conf_kind kind);
/* Loads the config, and opens the log and the output. */
int cli_start(struct cli *cli, enum conf_kind kind);
/* One line on standard error, after whatever was printed so far. */
void cli_warn(struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);
/* Sets the error to one of usage, and is -1. */
#define cli_misuse(cli, ...) error_set_code(&(cli)->err, -EXIT_USAGE, __VA_ARGS__)
/* Makes the error that is already set end the command with `exit_code`, and returns -1. */
int cli_fail_with(struct cli *cli, int exit_code);
/* Asks whether to proceed. An empty line means `by_default`; the end of the input means no. */
bool cli_confirm(struct cli *cli, bool by_default);

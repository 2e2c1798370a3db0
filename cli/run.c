/* salt-run: finds a runner, binds its arguments and prints what it returns. */
#include "cli/arguments.h"
#include "cli/commands.h"
#include "ops/runner.h"

struct run_options {
    bool doc;
    struct option_number timeout_ms;
    struct value *untyped;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct run_options, __VA_ARGS__)
static const struct option_spec run_specs[] = {
    ROW('d', "doc", OPTION_FLAG, doc, NULL,
        "Show the manual of each runner whose name starts with RUNNER.", .alias = "documentation"),
    ROW('t', "timeout", OPTION_SECONDS, timeout_ms, "SECONDS", "How long an agent has to answer."),
    ROW(0, "no-parse", OPTION_LIST, untyped, "NAMES", "Pass these keywords on as text."),
    {0},
};

static int print_manuals(struct cli *cli, const char *prefix) {
    struct value *manuals = runner_manuals(cli->arena, RUNNER_PLAIN, prefix);
    if (!manuals->map.len)
        return error_set(&cli->err, "no runner's name starts with '%s'", prefix);
    output_print(&cli->out, outputter_find("doc"), manuals, false);
    return 0;
}

static int call_runner(struct cli *cli, const char *name) {
    const struct run_options *options = cli->options;
    struct arguments given =
        arguments_parse(cli->arena, words_after(cli->operands, 1), options->untyped);
    struct runner_call call = {.session = &cli->session};
    struct value *result =
        runner_invoke(&call, RUNNER_PLAIN, name, given.positional, given.keywords);
    if (!result)
        return -1;
    if (!call.has_printed)
        output_print(&cli->out, outputter_find(call.outputter), result, false);
    return exit_code_of(call.retcode);
}

static int run_run(struct cli *cli) {
    const struct run_options *options = cli->options;
    if (options->doc && cli->operands.len > 1)
        return cli_misuse(cli, "--doc takes one name at most");
    if (cli_start(cli, CONF_MASTER) < 0)
        return -1;
    if (options->doc || !cli->operands.len)
        return print_manuals(cli, cli->operands.len ? cli->operands.items[0] : "");
    if (options->timeout_ms.value)
        cli->session.timeout_ms = options->timeout_ms.value;
    return call_runner(cli, cli->operands.items[0]);
}

const struct command command_runner = {
    .name = "run",
    .salt_name = "salt-run",
    .operands = "RUNNER [ARGUMENT...]",
    .summary = "Look up jobs, see which agents are up, and orchestrate.",
    .options = run_specs,
    .options_size = sizeof(struct run_options),
    .prints_results = true,
    .run = run_run,
};

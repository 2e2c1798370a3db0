/* salt-run: finds a runner, binds its arguments and prints what it returns. */
#include "agent/nearest.h"
#include "agent/reference.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/runner.h"

static const struct runner *const modules[] = {fileserver_runners, jobs_runners, manage_runners};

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
    struct value *manuals = value_map(cli->arena);
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        for (const struct runner *runner = modules[i]; runner->name; runner++)
            if (str_starts_with(str_of(runner->name), str_of(prefix)))
                value_set(manuals, runner->name,
                          reference_text(cli->arena, runner->doc, runner->args));
    if (!manuals->map.len)
        return error_set(&cli->err, "no runner's name starts with '%s'", prefix);
    output_print(&cli->out, outputter_find("doc"), manuals, false);
    return 0;
}

static const struct runner *find_runner(struct cli *cli, const char *name) {
    struct nearest nearest = {.given = str_of(name)};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        for (const struct runner *runner = modules[i]; runner->name; runner++) {
            if (strcmp(runner->name, name) == 0)
                return runner;
            nearest_offer(&nearest, runner->name);
        }
    }
    error_format(&cli->err, 0, "'%s' is not available.%s -d lists the runners.", name,
                 nearest_hint(&nearest, cli->arena));
    return NULL;
}

static int call_runner(struct cli *cli, const struct runner *runner) {
    const struct run_options *options = cli->options;
    struct arguments given =
        arguments_parse(cli->arena, words_after(cli->operands, 1), options->untyped);
    struct runner_call call = {.cli = cli};
    call.args =
        args_bind(cli->arena, runner->args, given.positional, given.keywords, NULL, &cli->err);
    struct value *result = NULL;
    if (!call.args || master_connect(cli, runner->reach) < 0 || !(result = runner->run(&call)))
        return error_wrap(&cli->err, "%s", runner->name);
    output_print(&cli->out, call.form, result, false);
    return 0;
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
        cli->conf->timeout_ms = options->timeout_ms.value;
    const struct runner *runner = find_runner(cli, cli->operands.items[0]);
    return runner ? call_runner(cli, runner) : -1;
}

const struct command command_runner = {
    .name = "run",
    .salt_name = "salt-run",
    .operands = "RUNNER [ARGUMENT...]",
    .summary = "Look up jobs, and see which agents are up.",
    .options = run_specs,
    .options_size = sizeof(struct run_options),
    .prints_results = true,
    .run = run_run,
};

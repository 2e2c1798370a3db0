/* salt: turns a command line into a job for the master. */
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/exec_report.h"
#include "cli/exec_rollout.h"
#include "cli/target_options.h"

struct exec_options {
    struct target_options target;
    struct rollout_options rollout;
    const char *separator, *watch, *rerun, *only;
    struct value *untyped;
    bool async, preview, doc;
    struct report_options report;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct exec_options, __VA_ARGS__)
static const struct option_spec exec_specs[] = {
    TARGET_OPTIONS(struct exec_options),
    ROW(0, "preview-target", OPTION_FLAG, preview, NULL, "List the matches, and run nothing."),
    ROLLOUT_OPTIONS(struct exec_options),
    ROW(0, "watch", OPTION_TEXT, watch, "JID",
        "Run nothing, but print that job's results so far, and then as they come."),
    ROW(0, "rerun", OPTION_TEXT, rerun, "JID",
        "Run that job again, by the same plan, where it failed or was not delivered."),
    ROW(0, "only", OPTION_TEXT, only, "WHICH", "Narrow --rerun to the failed, or to the missed."),
    ROW(0, "follow", OPTION_FLAG, report.follow, NULL,
        "Show commands' output on standard error, as they print it."),
    ROW(0, "no-progress", OPTION_FLAG, report.no_progress, NULL,
        "Show no progress line, even at a terminal."),
    ROW('p', "progress", OPTION_UNFLAG, report.no_progress, NULL, "Show it: the default."),
    ROW(0, "async", OPTION_FLAG, async, NULL, "Print the job's id, and wait for nothing."),
    ROW('s', "static", OPTION_FLAG, report.gather, NULL,
        "Print all results at the end, as one value in order of name."),
    ROW(0, "summary", OPTION_FLAG, report.summary, NULL, "End with counts of the outcomes."),
    ROW('v', "verbose", OPTION_FLAG, report.verbose, NULL,
        "Show the job's id, and name agents in the summary."),
    ROW(0, "show-jid", OPTION_FLAG, report.show_jid, NULL, "Show the job's id."),
    ROW(0, "hide-timeout", OPTION_FLAG, report.hide_silent, NULL,
        "Leave out the agents that did not return. They still fail the command."),
    ROW(0, "show-timeout", OPTION_UNFLAG, report.hide_silent, NULL, "Name them: the default."),
    ROW('d', "doc", OPTION_FLAG, doc, NULL, "Show the manual of FUNCTION, or of all functions.",
        .alias = "documentation"),
    ROW(0, "args-separator", OPTION_TEXT, separator, "TEXT",
        "What parts the arguments of several functions, in place of a comma."),
    ROW(0, "no-parse", OPTION_LIST, untyped, "NAMES", "Pass these keywords on as text."),
    {0},
};

static int set_functions(struct cli *cli, struct value *request, struct value *names,
                         struct words words) {
    const struct exec_options *options = cli->options;
    const struct words *shares =
        arguments_share(cli->arena, words, options->separator ?: ",", names->list.len, &cli->err);
    if (!shares)
        return cli_fail_with(cli, EXIT_BAD_COMPOUND);
    value_set(request, "kwarg", value_list(cli->arena));
    for (size_t i = 0; i < names->list.len; i++) {
        struct arguments arguments = arguments_parse(cli->arena, shares[i], options->untyped);
        value_append(value_get(request, "arg"), arguments.positional);
        value_append(value_get(request, "kwarg"), arguments.keywords);
    }
    value_set(request, "fun", names);
    return 0;
}

static int set_call(struct cli *cli, struct value *request) {
    const struct exec_options *options = cli->options;
    struct words words = words_after(cli->operands, cli->operands.len > 0);
    if (!options->doc) {
        const char *name = words.items[0];
        words = words_after(words, 1);
        if (strchr(name, ','))
            return set_functions(cli, request, arguments_split(cli->arena, name, ","), words);
        value_set_text(request, "fun", name);
    }
    struct arguments arguments = arguments_parse(cli->arena, words, options->untyped);
    value_set(request, "arg", arguments.positional);
    value_set(request, "kwarg", arguments.keywords);
    return 0;
}

static int preview(struct cli *cli, const struct value *job) {
    static const char *const fields[] = {"tgt", "tgt_type", "delimiter"};
    struct value *request = master_request(&cli->session, "match");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (value_get(job, fields[i]))
            value_set(request, fields[i], value_get(job, fields[i]));
    if (master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    struct value *reply = master_call_one(&cli->session, request, VALUE_MAP);
    if (!reply)
        return -1;
    master_warnings(&cli->session, reply);
    struct value *names = value_get(reply, "names");
    if (!items_of(names).len)
        return target_report_no_match(cli, value_list(cli->arena));
    sort_names(names);
    output_print(&cli->out, NULL, names, false);
    return 0;
}

static int publish(struct cli *cli, struct value *request) {
    const struct exec_options *options = cli->options;
    value_set_bool(request, "watch", !options->async);
    CLEANUP(job_free) struct job job = {.session = &cli->session};
    if (options->report.follow)
        value_set_bool(request, "follow", true);
    if (rollout_options_apply(cli, &options->rollout, request) < 0 ||
        master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0 || job_publish(&job, request) < 0)
        return -1;
    if (!job.jid)
        return target_report_no_match(cli, value_map(cli->arena));
    int exit_code = 0;
    if (options->async)
        output_say(&cli->out, "Executed command with job ID: %s\n", job.jid);
    else
        exit_code = report_job(cli, &job, value_get(request, "fun"), &options->report);
    return exit_code ?: (target_lacks_listed_name(&job, request) ? EXIT_FAILED : 0);
}

static int watch(struct cli *cli) {
    const struct exec_options *options = cli->options;
    struct value *plan = value_map(cli->arena), *summary;
    if (rollout_options_apply(cli, &options->rollout, plan) < 0)
        return -1;
    if (plan->map.len || options->async || options->preview)
        return cli_misuse(cli, "--watch starts no job, and cannot change the plan of one");
    CLEANUP(job_free) struct job job = {.session = &cli->session};
    if (job_attach(&job, options->watch, &summary) < 0)
        return -1;
    if (options->report.follow && !flag_of(summary, "follow"))
        cli_warn(cli, "job %s was started without --follow, so it has no live output", job.jid);
    return report_job(cli, &job, value_get(summary, "fun"), &options->report);
}

static int rerun(struct cli *cli) {
    const struct exec_options *options = cli->options;
    struct value *request = rerun_request(cli, options->rerun, options->only);
    if (!request)
        return -1;
    if (items_of(value_get(request, "tgt")).len)
        return options->preview ? preview(cli, request) : publish(cli, request);
    output_print(&cli->out, NULL, value_map(cli->arena), false);
    cli_warn(cli, "job %s has no agent to try again, so no job was sent", options->rerun);
    return 0;
}

static int run_on_stored_job(struct cli *cli) {
    const struct exec_options *options = cli->options;
    if (cli->operands.len || options->target.type || (options->watch && options->rerun))
        return cli_misuse(cli, "--%s takes a job's id, and no other job, target or function",
                          options->watch ? "watch" : "rerun");
    if (cli_start(cli, CONF_MASTER) < 0 || master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    cli->session.timeout_ms = options->target.timeout_ms.value ?: cli->session.timeout_ms;
    return options->watch ? watch(cli) : rerun(cli);
}

static int run_exec(struct cli *cli) {
    const struct exec_options *options = cli->options;
    const char *only = options->only;
    if (only && (!options->rerun || (strcmp(only, "failed") != 0 && strcmp(only, "missed") != 0)))
        return cli_misuse(cli, "--only goes with --rerun, and takes 'failed' or 'missed'");
    if (options->watch || options->rerun)
        return run_on_stored_job(cli);
    size_t needed = options->doc ? 0 : (options->preview ? 1 : 2);
    if (cli->operands.len < needed)
        return cli_misuse(cli, "name %s", needed == 1 ? "a target" : "a target and a function");
    if (cli_start(cli, CONF_MASTER) < 0)
        return -1;
    const char *target = cli->operands.len ? cli->operands.items[0] : "*";
    struct value *request = target_request(cli, &options->target, target, "sys.doc");
    if (options->preview)
        return preview(cli, request);
    return set_call(cli, request) < 0 ? -1 : publish(cli, request);
}

const struct command command_exec = {
    .name = "exec",
    .salt_name = "salt",
    .operands = "TARGET FUNCTION [ARGUMENT...]",
    .summary = "Run a function on the agents that match a target.",
    .options = exec_specs,
    .options_size = sizeof(struct exec_options),
    .prints_results = true,
    .run = run_exec,
};

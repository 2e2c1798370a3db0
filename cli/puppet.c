/* puppet apply, puppet agent and puppet cert: Puppet's options, log lines and exit codes. */
#include "agent/grains.h"
#include "base/file.h"
#include "cli/commands.h"
#include "ops/session.h"
#include "router/content/remote.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_CHANGED = 2,
    EXIT_RESOURCE_FAILED = 4,
    MANIFEST_MAX_BYTES = 64 << 20,
    DEFAULT_INTERVAL_S = 30 * 60,
};

struct puppet_options {
    const char *code, *modulepath, *hiera_config, *certname, *environment;
    struct option_number interval_ms;
    bool noop, detailed, test, once, all, subtree, ignored;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct puppet_options, __VA_ARGS__)
static const struct option_spec puppet_specs[] = {
    ROW('e', "execute", OPTION_TEXT, code, "CODE", "apply: this, in place of a file."),
    ROW(0, "modulepath", OPTION_TEXT, modulepath, "FOLDERS",
        "apply: where modules are, parted by colons."),
    ROW(0, "hiera_config", OPTION_TEXT, hiera_config, "FILE", "apply: the global hiera.yaml."),
    ROW(0, "certname", OPTION_TEXT, certname, "NAME", "apply: the name that chooses a node block."),
    ROW('E', "environment", OPTION_TEXT, environment, "NAME", "The default is production."),
    ROW(0, "noop", OPTION_FLAG, noop, NULL, "Say what would change, and change nothing."),
    ROW(0, "detailed-exitcodes", OPTION_FLAG, detailed, NULL,
        "Exit with 2 after changes, 4 after failures, and 6 after both."),
    ROW('t', "test", OPTION_FLAG, test, NULL,
        "Run once, with detailed exit codes, and never from an old catalog."),
    ROW('o', "onetime", OPTION_FLAG, once, NULL, "agent: run once."),
    ROW(0, "runinterval", OPTION_SECONDS, interval_ms, "DURATION",
        "agent: how often to run from now on. The default is 30m."),
    ROW('a', "all", OPTION_FLAG, all, NULL, "cert: list accepted keys too, or sign all."),
    ROW(0, "subtree", OPTION_FLAG, subtree, NULL, "cert: behind relays too."),
    ROW('v', "verbose", OPTION_FLAG, ignored, NULL, "Has no effect.", .alias = "no-daemonize"),
    {0},
};

static void set_if_given(struct value *keywords, const char *name, const char *text) {
    if (text)
        value_set_text(keywords, name, text);
}

static struct value *call(struct cli *cli, const char *function, struct value *keywords) {
    struct value *request = value_map(cli->arena), *grains;
    if ((!cli->conf && cli_start(cli, CONF_MINION) < 0) ||
        !(grains = grains_collect(cli->arena, cli->conf, &cli->err)))
        return NULL;
    value_set_text(request, "fun", function);
    value_set(request, "kwarg", keywords);
    struct function_result result = function_run_from(remote_for_call(cli->arena, cli->conf),
                                                      cli->conf, grains, cli->arena, request);
    struct items problems = items_of(result.value);
    if (result.outcome == FUNCTION_RETURNED && !problems.len)
        return result.value;
    error_format(&cli->err, 0, "%s", (problems.len ? problems.at[0] : result.value)->str.data);
    return NULL;
}

static void log_lines(struct cli *cli, const char *level, const char *subject, const char *text) {
    for (struct str rest = str_of(text), line; output_next_line(&rest, &line);) {
        if (strcmp(level, "Notice") == 0)
            output_say(&cli->out, "Notice: %s%.*s\n", subject, STR_ARG(line));
        else
            cli_warn(cli, "%s: %s%.*s", level, subject, STR_ARG(line));
    }
}

/* Returns the resource's part of a detailed exit code. */
static int log_resource(struct cli *cli, const struct value *result) {
    const struct value *verdict = value_get(result, "result");
    bool is_catalog = value_get_int(result, "__run_num__", 0) < 0;
    const char *subject =
        is_catalog ? "" : arena_printf(cli->arena, "%s: ", value_get_text(result, "__id__", ""));
    bool failed = value_is(verdict, VALUE_BOOL) && !verdict->boolean,
         changed = flag_of(result, "changes");
    struct items warnings = items_of(value_get(result, "warnings"));
    for (size_t i = 0; i < warnings.len; i++)
        log_lines(cli, "Warning", subject, warnings.at[i]->str.data);
    if (failed || changed || is_catalog)
        log_lines(cli, failed ? "Error" : "Notice", subject, value_get_text(result, "comment", ""));
    return (failed ? EXIT_RESOURCE_FAILED : 0) |
           (changed && value_is(verdict, VALUE_BOOL) ? EXIT_CHANGED : 0);
}

static int run_once(struct cli *cli, const char *function, struct value *keywords) {
    const struct puppet_options *options = cli->options;
    set_if_given(keywords, "environment", options->environment);
    value_set_bool(keywords, "noop", options->noop);
    const struct value *results = call(cli, function, keywords);
    int code = 0;
    if (!results)
        return -1;
    for (int pass = 0; pass < 2; pass++) /* What the compiler said goes first. */
        for (size_t i = 0; i < results->map.len; i++)
            if ((value_get_int(results->map.entries[i].value, "__run_num__", 0) >= 0) == pass)
                code |= log_resource(cli, results->map.entries[i].value);
    output_say(&cli->out, "Notice: Applied catalog%s\n", options->noop ? " (noop)" : "");
    return options->detailed || options->test ? code : 0;
}

static int run_apply(struct cli *cli) {
    const struct puppet_options *options = cli->options;
    struct value *keywords = value_map(cli->arena);
    CLEANUP(buf_free) struct buf input = {0};
    if (cli->operands.len > (options->code ? 1 : 2))
        return cli_misuse(cli, "name one manifest, or give -e");
    if (cli->operands.len == 2)
        value_set_text(keywords, "manifest", cli->operands.items[1]);
    else if (!options->code &&
             file_read_fd(STDIN_FILENO, MANIFEST_MAX_BYTES, &input, &cli->err) < 0)
        return -1;
    else
        value_set_text(keywords, "code", options->code ?: buf_text(&input));
    set_if_given(keywords, "modulepath", options->modulepath);
    set_if_given(keywords, "hiera_config", options->hiera_config);
    set_if_given(keywords, "certname", options->certname);
    return run_once(cli, "puppet.apply", keywords);
}

static int schedule_runs(struct cli *cli) {
    const struct puppet_options *options = cli->options;
    int64_t seconds =
        options->interval_ms.given ? options->interval_ms.value / 1000 : DEFAULT_INTERVAL_S;
    struct value *keywords = value_map(cli->arena), *own = value_map(cli->arena);
    set_if_given(own, "environment", options->environment);
    value_set_bool(own, "noop", options->noop);
    value_set_text(keywords, "name", "puppet");
    value_set_text(keywords, "function", "puppet.run");
    value_set_int(keywords, "seconds", seconds);
    value_set(keywords, "job_kwargs", own);
    value_set_bool(keywords, "run_on_start", true);
    const struct value *jobs, *reply = NULL;
    struct value *listing = value_map(cli->arena);
    value_set_bool(listing, "return_yaml", false);
    if ((jobs = call(cli, "schedule.list", listing)))
        reply = call(cli, value_get(jobs, "puppet") ? "schedule.modify" : "schedule.add", keywords);
    if (!flag_of(reply, "result"))
        return reply ? error_set(&cli->err, "%s", value_get_text(reply, "comment", "")) : -1;
    output_say(&cli->out, "Notice: salt-minion runs puppet.run every %lld s\n", (long long)seconds);
    return 0;
}

static int run_agent(struct cli *cli) {
    const struct puppet_options *options = cli->options;
    struct value *keywords = value_map(cli->arena);
    if (cli->operands.len > 1 || options->code || options->certname || options->modulepath)
        return cli_misuse(
            cli, "an agent's name and master are set in its config, and its code is the master's");
    value_set_bool(keywords, "use_cached", !options->test);
    return options->test || options->once ? run_once(cli, "puppet.run", keywords)
                                          : schedule_runs(cli);
}

/* There is one store of keys, so this is salt-key. */
static int run_cert(struct cli *cli) {
    const struct puppet_options *options = cli->options;
    const char *action = cli->operands.len > 1 ? cli->operands.items[1] : "";
    bool lists = strcmp(action, "list") == 0, signs = strcmp(action, "sign") == 0;
    if ((!lists && !signs && strcmp(action, "clean") != 0) ||
        cli->operands.len != (lists || (signs && options->all) ? 2 : 3))
        return cli_misuse(cli, "say cert list, cert sign NAME, cert sign --all or cert clean NAME");
    const char *request = lists ? (options->all ? "--list-all" : "--list=unaccepted")
                          : cli->operands.len == 2
                              ? "--accept-all"
                              : arena_printf(cli->arena, "--%s=%s", signs ? "accept" : "delete",
                                             cli->operands.items[2]);
    char *words[] = {"salt-key",
                     "--yes",
                     arena_printf(cli->arena, "--config-dir=%s", cli->general.config_dir),
                     arena_printf(cli->arena, "%s", request),
                     "--subtree",
                     NULL};
    return command_main(&command_key, "puppet cert", (struct words){words, 4 + options->subtree});
}

static int run_puppet(struct cli *cli) {
    const char *action = cli->operands.len ? cli->operands.items[0] : "";
    if (strcmp(action, "apply") == 0)
        return run_apply(cli);
    if (strcmp(action, "agent") == 0)
        return run_agent(cli);
    return strcmp(action, "cert") == 0 ? run_cert(cli)
                                       : cli_misuse(cli, "say apply, agent or cert");
}

const struct command command_puppet = {
    .name = "puppet",
    .salt_name = "puppet",
    .operands = "apply [MANIFEST] | agent | cert ACTION [NAME]",
    .summary = "Apply Puppet manifests, here or from a master.",
    .options = puppet_specs,
    .options_size = sizeof(struct puppet_options),
    .run = run_puppet,
};

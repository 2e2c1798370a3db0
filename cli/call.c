/* salt-call: runs one function in this process. Only files and pillar may need a master. */
#include "agent/function.h"
#include "agent/grains.h"
#include "base/clock.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "proto/jid.h"
#include "router/client.h"
#include "router/content/remote.h"

#include <stdlib.h>

struct call_options {
    bool local, grains, doc, retcode_passthrough;
    const char *id, *file_root, *pillar_root;
    struct value *untyped;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct call_options, __VA_ARGS__)
static const struct option_spec call_specs[] = {
    ROW(0, "local", OPTION_FLAG, local, NULL, "Use no master, as with `file_client: local`."),
    ROW('g', "grains", OPTION_FLAG, grains, NULL, "Show this machine's grains."),
    ROW('d', "doc", OPTION_FLAG, doc, NULL,
        "Show the manual of each function whose name starts with FUNCTION.",
        .alias = "documentation"),
    ROW(0, "id", OPTION_TEXT, id, "NAME", "Run as the agent of this name."),
    ROW(0, "file-root", OPTION_TEXT, file_root, "FOLDER", "Take states and files from FOLDER."),
    ROW(0, "pillar-root", OPTION_TEXT, pillar_root, "FOLDER", "Take pillar from FOLDER."),
    ROW(0, "retcode-passthrough", OPTION_FLAG, retcode_passthrough, NULL,
        "Exit with the function's own return code, in place of 1 for any failure."),
    ROW(0, "no-parse", OPTION_LIST, untyped, "NAMES", "Pass these keywords on as text."),
    {0},
};

static int set_root(struct cli *cli, struct value *settings, const char *key, const char *folder) {
    if (!folder)
        return 0;
    CLEANUP(freep) char *current = folder[0] == '/' ? NULL : realpath(".", NULL);
    if (folder[0] != '/' && !current)
        return error_errno(&cli->err, "finding the current folder");
    struct value *roots = value_map(cli->arena), *base = value_list(cli->arena);
    value_append(base, current ? value_printf(cli->arena, "%s/%s", current, folder)
                               : value_text(cli->arena, folder));
    value_set(roots, "base", base);
    value_set(settings, key, roots);
    return 0;
}

/* Functions and templates see the options as settings. */
static int override_settings(struct cli *cli) {
    const struct call_options *options = cli->options;
    struct value *settings = value_copy(cli->arena, cli->conf->settings);
    if (options->local)
        value_set_text(settings, "file_client", "local");
    if (options->id)
        value_set_text(settings, "id", options->id);
    if (set_root(cli, settings, "file_roots", options->file_root) < 0 ||
        set_root(cli, settings, "pillar_roots", options->pillar_root) < 0)
        return -1;
    struct conf *conf = conf_from_settings(CONF_MINION, cli->conf->folder, settings, &cli->err);
    if (!conf)
        return -1;
    conf_free(cli->conf);
    cli->conf = conf;
    cli->out.settings = conf->settings;
    return 0;
}

static struct value *describe_call(struct cli *cli) {
    const struct call_options *options = cli->options;
    struct value *call = value_map(cli->arena);
    const char *name = cli->operands.len ? cli->operands.items[0] : "";
    struct arguments arguments = {value_list(cli->arena), value_map(cli->arena)};
    if (options->doc)
        value_append(arguments.positional, value_printf(cli->arena, "%s*", name));
    else
        arguments = arguments_parse(cli->arena, words_after(cli->operands, 1), options->untyped);
    value_set_text(call, "fun", options->doc ? "sys.doc" : name);
    value_set(call, "arg", arguments.positional);
    value_set(call, "kwarg", arguments.keywords);
    value_set_text(call, "jid", jid_format(clock_wall_us()).text);
    value_set_text(call, "tgt", "salt-call");
    return call;
}

static void print_local(struct cli *cli, const struct outputter *form, struct value *value,
                        bool failed) {
    struct value *data = value_map(cli->arena);
    value_set(data, "local", value);
    output_print(&cli->out, form, data, failed);
}

static int print_docs(struct cli *cli, struct value *docs) {
    if (cli->operands.len && !value_truthy(docs))
        return error_set(&cli->err, "no function's name starts with '%s'", cli->operands.items[0]);
    output_print(&cli->out, outputter_find("doc"), docs, false);
    return 0;
}

/* If an agent runs beside us. A reply is not awaited, so one that is stuck holds nothing up. */
static void tell_agent_of_grains(struct cli *cli) {
    struct error ignored;
    CLEANUP(client_freep)
    struct client *agent = client_new(cli->conf, CLIENT_RUNNING_MASTER, &ignored);
    struct value *request = value_map(cli->arena);
    value_set_text(request, "op", "refresh_grains");
    if (agent)
        client_send(agent, request, &ignored);
}

static int run_function(struct cli *cli, const struct value *grains) {
    const struct call_options *options = cli->options;
    struct value *call = describe_call(cli);
    struct function_result result = function_run_from(remote_for_call(cli->arena, cli->conf),
                                                      cli->conf, grains, cli->arena, call);
    if (result.grains_changed)
        tell_agent_of_grains(cli);
    if (result.outcome != FUNCTION_RETURNED) {
        const char *text = result.value->str.data, label[] = "ERROR: "; /* We add our own. */
        error_format(&cli->err, 0, "%s",
                     text +
                         (str_starts_with(result.value->str, str_of(label)) ? strlen(label) : 0));
        return cli_fail_with(cli,
                             result.outcome == FUNCTION_UNKNOWN ? EXIT_NO_FUNCTION : EXIT_FAILED);
    }
    if (options->doc)
        return print_docs(cli, result.value);
    print_local(cli, outputter_for_function(value_get(call, "fun")), result.value,
                result.retcode != 0);
    return options->retcode_passthrough ? exit_code_of(result.retcode) : result.retcode != 0;
}

static int run_call(struct cli *cli) {
    const struct call_options *options = cli->options;
    if (options->grains && cli->operands.len)
        return cli_misuse(cli, "--grains takes no function");
    if (options->doc && cli->operands.len > 1)
        return cli_misuse(cli, "--doc takes one name at most");
    if (!options->grains && !options->doc && !cli->operands.len)
        return cli_misuse(cli, "name a function, or give --grains or --doc");
    if (cli_start(cli, CONF_MINION) < 0 || override_settings(cli) < 0)
        return -1;
    struct value *grains = grains_collect(cli->arena, cli->conf, &cli->err);
    if (!grains)
        return -1;
    if (!options->grains)
        return run_function(cli, grains);
    print_local(cli, NULL, grains, false);
    return 0;
}

const struct command command_call = {
    .name = "call",
    .salt_name = "salt-call",
    .operands = "FUNCTION [ARGUMENT...]",
    .summary = "Run a function on this machine.",
    .options = call_specs,
    .options_size = sizeof(struct call_options),
    .prints_results = true,
    .run = run_call,
};

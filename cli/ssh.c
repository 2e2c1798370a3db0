/* salt-ssh: runs a call on the hosts of the roster file that match a target. */
#include "base/clock.h"
#include "base/pack.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/target_options.h"
#include "conf/setting.h"
#include "ops/ssh_job.h"
#include "proto/jid.h"
#include "router/ssh/roster_file.h"
#include "topology/match.h"

#include <unistd.h>

enum {
    EXIT_SOME_FAILED = 20, /* Salt's, for this command. */
};

struct ssh_options {
    struct target_options target;
    const char *roster, *roster_file, *user, *key_file, *passphrase, *password;
    struct value *ssh_options, *untyped;
    struct option_number max_procs, timeout_ms;
    bool raw, gather, verbose, wipe, renew, asks_password;
    bool sudo, ignore_host_keys, no_host_keys, identities_only;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct ssh_options, __VA_ARGS__)
#define KIND(...) TARGET_KIND(struct ssh_options, __VA_ARGS__)
static const struct option_spec ssh_specs[] = {
    KIND('L', "list", "list", "a list of names, and not a glob."),
    KIND('E', "pcre", "pcre", "a regular expression for the start of a name."),
    KIND('G', "grain", "grain", "a grain that the roster gives, and a glob."),
    KIND('N', "nodegroup", "nodegroup", "one of `ssh_list_nodegroups` or `nodegroups`."),
    KIND('C', "compound", "compound", "an expression of those."),
    ROW('r', "raw-shell", OPTION_FLAG, raw, NULL,
        "Have the host's shell run the words after TARGET, and upload nothing.", .alias = "raw"),
    ROW(0, "roster", OPTION_TEXT, roster, "KIND", "The kind of roster. There is only flat."),
    ROW(0, "roster-file", OPTION_TEXT, roster_file, "FILE", "Take the hosts from FILE."),
    ROW(0, "user", OPTION_TEXT, user, "NAME", "Log in as this user, unless the roster says."),
    ROW(0, "priv", OPTION_TEXT, key_file, "FILE", "The private key, unless the roster says."),
    ROW(0, "priv-passwd", OPTION_TEXT, passphrase, "TEXT", "That key's passphrase."),
    ROW(0, "passwd", OPTION_TEXT, password, "TEXT", "The password, for logging in and for sudo."),
    ROW(0, "askpass", OPTION_FLAG, asks_password, NULL, "Ask for that password."),
    ROW(0, "sudo", OPTION_FLAG, sudo, NULL, "Run through sudo, unless the roster says."),
    ROW('i', "ignore-host-keys", OPTION_FLAG, ignore_host_keys, NULL,
        "Accept a host key that is unknown or has changed."),
    ROW(0, "no-host-keys", OPTION_FLAG, no_host_keys, NULL, "The same, and remember no key."),
    ROW(0, "identities-only", OPTION_FLAG, identities_only, NULL, "Offer no other key."),
    ROW(0, "ssh-option", OPTION_TEXTS, ssh_options, "OPTION", "Give ssh this with -o."),
    ROW(0, "timeout", OPTION_SECONDS, timeout_ms, "SECONDS", "How long connecting may take."),
    ROW(0, "max-procs", OPTION_INT, max_procs, "N", "Work on at most N hosts at a time."),
    ROW('t', "regen-thin", OPTION_FLAG, renew, NULL,
        "Upload the worker even to hosts that have it.", .alias = "refresh"),
    ROW('w', "wipe", OPTION_FLAG, wipe, NULL, "Remove the worker and its files afterwards."),
    ROW('s', "static", OPTION_FLAG, gather, NULL,
        "Print all results at the end, as one value in order of name."),
    ROW('v', "verbose", OPTION_FLAG, verbose, NULL, "Show the job's id."),
    ROW(0, "no-parse", OPTION_LIST, untyped, "NAMES", "Pass these keywords on as text."),
    {0},
};

struct tally {
    struct cli *cli;
    const struct outputter *form;
    struct value *gathered; /* With --static. */
    size_t failed;
};

/* The options, as fields of a roster's entry. */
static struct value *defaults_of(struct cli *cli) {
    const struct ssh_options *options = cli->options;
    const char *password = options->asks_password ? getpass("SSH password: ") : options->password;
    const char *texts[][2] = {{"user", options->user},
                              {"priv", options->key_file},
                              {"priv_passwd", options->passphrase},
                              {"passwd", password}};
    const char *flags[] = {options->sudo ? "sudo" : NULL,
                           options->ignore_host_keys ? "ignore_host_keys" : NULL,
                           options->no_host_keys ? "no_host_keys" : NULL,
                           options->identities_only ? "identities_only" : NULL};
    struct value *defaults = value_map(cli->arena);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i][1])
            value_set_text(defaults, texts[i][0], texts[i][1]);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i])
            value_set_bool(defaults, flags[i], true);
    if (options->ssh_options)
        value_set(defaults, "ssh_options", options->ssh_options);
    if (options->timeout_ms.value)
        value_set_int(defaults, "timeout", (options->timeout_ms.value + 999) / 1000);
    return defaults;
}

static struct value *load_roster(struct cli *cli) {
    const struct ssh_options *options = cli->options;
    const char *path = options->roster_file;
    return roster_file_load(cli->arena, cli->conf, path ? setting_absolute(cli->arena, path) : NULL,
                            defaults_of(cli), &cli->err);
}

/* Until a host is reached, its only grains are those in the roster. */
static struct str find_grain(void *data, enum match_source source, struct str key) {
    const struct value *entry = data, *grains = value_get(entry, "grains");
    const struct value *grain = str_is(key, "*") ? grains : value_find_str(grains, key);
    CLEANUP(buf_free) struct buf packed = {0};
    if (grain && source == MATCH_GRAINS)
        pack_value(&packed, grain);
    return arena_str(entry->map.arena, buf_str(&packed));
}

static struct matcher *matcher_of(struct cli *cli) {
    const struct ssh_options *options = cli->options;
    struct match_query query = {options->target.type ?: "glob",
                                value_text(cli->arena, cli->operands.items[0]),
                                .nodegroups = cli->conf->nodegroups, .ranges = true};
    const struct value *list =
        value_find(value_get(cli->conf->settings, "ssh_list_nodegroups"), query.expression);
    if (list && strcmp(query.type, "nodegroup") == 0)
        query = (struct match_query){"list", .expression = list};
    struct matcher *matcher = matcher_new(cli->arena, &query, &cli->err);
    if (!matcher || !matcher_uses_pillar(matcher))
        return matcher;
    error_set(&cli->err, "hosts of the roster cannot be chosen by pillar");
    return NULL;
}

/* `*lacks_name` says that a listed name is not in the roster. */
static struct value *choose_hosts(struct cli *cli, bool *lacks_name) {
    struct matcher *matcher = matcher_of(cli);
    const struct value *all = matcher ? load_roster(cli) : NULL;
    if (!all)
        return NULL;
    struct value *chosen = value_map(cli->arena);
    for (size_t i = 0; i < all->map.len; i++) {
        struct value_entry host = all->map.entries[i];
        if (matcher_test(matcher,
                         &(struct match_subject){host.key->str, host.value, .lookup = find_grain}))
            value_put(chosen, host.key, host.value);
    }
    struct items names = items_of(matcher_exact_names(matcher));
    for (size_t i = 0; chosen->map.len && i < names.len; i++) {
        if (!value_find(all, names.at[i])) {
            cli_warn(cli, "the roster has no host '%s'", names.at[i]->str.data);
            *lacks_name = true;
        }
    }
    return chosen;
}

static struct value *describe_call(struct cli *cli) {
    const struct ssh_options *options = cli->options;
    struct arguments arguments =
        arguments_parse(cli->arena, words_after(cli->operands, 2), options->untyped);
    struct value *call = value_map(cli->arena);
    value_set_text(call, "fun", cli->operands.items[1]);
    value_set(call, "arg", arguments.positional);
    value_set(call, "kwarg", arguments.keywords);
    value_set_text(call, "jid", jid_format(clock_wall_us()).text);
    value_set_text(call, "tgt", cli->operands.items[0]);
    value_set_text(call, "tgt_type", options->target.type ?: "glob");
    return call;
}

static const char *raw_command(struct cli *cli) {
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 1; i < cli->operands.len; i++)
        buf_printf(&text, "%s%s", i > 1 ? " " : "", cli->operands.items[i]);
    return arena_str(cli->arena, buf_str(&text)).data;
}

static void on_result(void *visitor, const char *name, struct value *value, bool failed) {
    struct tally *tally = visitor;
    struct cli *cli = tally->cli;
    tally->failed += failed;
    if (tally->gathered) {
        value_set(tally->gathered, name, value_copy(cli->arena, value));
        return;
    }
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *data = value_map(arena);
    value_set(data, name, value);
    output_print(&cli->out, tally->form, data, failed);
    output_flush(&cli->out);
}

static int run_on(struct cli *cli, const struct value *hosts) {
    const struct ssh_options *options = cli->options;
    const struct value *settings = cli->conf->settings, *call = describe_call(cli);
    struct tally tally = {cli, options->raw ? NULL : outputter_for_function(value_get(call, "fun")),
                          .gathered = options->gather ? value_map(cli->arena) : NULL};
    struct ssh_job job = {
        .hosts = hosts,
        .call = call,
        .raw_command = options->raw ? raw_command(cli) : NULL,
        .width = (size_t)(options->max_procs.value ?: value_get_int(settings, "ssh_max_procs", 1)),
        .renews_worker = options->renew,
        .wipes = options->wipe || flag_of(settings, "ssh_wipe"),
        .visit = on_result,
        .visitor = &tally,
    };
    if (options->verbose)
        output_say(&cli->out, "Executing job with jid %s\n%s\n\n", value_get_text(call, "jid", ""),
                   "-------------------------------------------");
    if (ssh_job_run(&cli->session, &job) < 0)
        return -1;
    if (tally.gathered) {
        value_sort_keys(tally.gathered);
        output_print(&cli->out, tally.form, tally.gathered, false);
    }
    output_finish(&cli->out);
    if (tally.failed)
        cli_warn(cli, "of %zu targeted, %zu failed or could not be reached", hosts->map.len,
                 tally.failed);
    return tally.failed ? EXIT_SOME_FAILED : 0;
}

static int run_ssh(struct cli *cli) {
    const struct ssh_options *options = cli->options;
    if (cli->operands.len < 2)
        return cli_misuse(cli, "name a target and a %s", options->raw ? "command" : "function");
    if (options->roster && strcmp(options->roster, "flat") != 0)
        return cli_misuse(cli, "there is no roster '%s', only 'flat'", options->roster);
    if (options->max_procs.given && options->max_procs.value < 1)
        return cli_misuse(cli, "--max-procs takes a count of 1 or more");
    bool lacks_name = false;
    const struct value *hosts =
        cli_start(cli, CONF_MASTER) < 0 ? NULL : choose_hosts(cli, &lacks_name);
    if (!hosts)
        return -1;
    if (!hosts->map.len)
        return target_report_no_match(cli, value_map(cli->arena));
    return run_on(cli, hosts) ?: (lacks_name ? EXIT_SOME_FAILED : 0);
}

const struct command command_ssh = {
    .name = "ssh",
    .salt_name = "salt-ssh",
    .operands = "TARGET FUNCTION [ARGUMENT...]",
    .summary = "Run a function on hosts that have no agent, over SSH.",
    .options = ssh_specs,
    .options_size = sizeof(struct ssh_options),
    .prints_results = true,
    .run = run_ssh,
};

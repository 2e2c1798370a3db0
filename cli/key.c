/* salt-key. Its listings, prompts and confirmations are Salt's, because scripts read them. */
#include "cli/commands.h"
#include "ops/key_listing.h"

enum action {
    LIST,
    FINGER,
    ACCEPT,
    REJECT,
    DELETE,
    RELEASE,
    ACTIONS
};

struct key_options {
    const char *some[ACTIONS];
    bool all[ACTIONS];
    bool include[CENSUS_STATES], include_all;
    bool yes, quiet, subtree;
    struct option_number timeout_ms;
};

#define ROW(letter, name, kind, ...) OPTION(letter, name, kind, struct key_options, __VA_ARGS__)
static const struct option_spec key_specs[] = {
    ROW('l', "list", OPTION_TEXT, some[LIST], "STATE",
        "List the keys in one state: accepted, unaccepted (or pre), rejected, denied or all."),
    ROW('L', "list-all", OPTION_FLAG, all[LIST], NULL, "List every key: the default."),
    ROW('a', "accept", OPTION_TEXT, some[ACCEPT], "NAMES",
        "Accept pending keys. NAMES are globs or names, parted by commas. One that ends in a slash "
        "matches only relays."),
    ROW('A', "accept-all", OPTION_FLAG, all[ACCEPT], NULL, "Accept every pending key."),
    ROW('r', "reject", OPTION_TEXT, some[REJECT], "NAMES", "Reject pending keys."),
    ROW('R', "reject-all", OPTION_FLAG, all[REJECT], NULL, "Reject every pending key."),
    ROW('d', "delete", OPTION_TEXT, some[DELETE], "NAMES", "Delete keys, in any state."),
    ROW('D', "delete-all", OPTION_FLAG, all[DELETE], NULL, "Delete every key."),
    ROW('f', "finger", OPTION_TEXT, some[FINGER], "NAMES", "Show fingerprints."),
    ROW('F', "finger-all", OPTION_FLAG, all[FINGER], NULL,
        "Show every fingerprint, this master's included."),
    ROW(0, "release", OPTION_TEXT, some[RELEASE], "NAME",
        "Free a name that is still pinned to a deleted key below a scoped relay."),
    ROW(0, "include-accepted", OPTION_FLAG, include[CENSUS_ACCEPTED], NULL,
        "Reject accepted keys too."),
    ROW(0, "include-rejected", OPTION_FLAG, include[CENSUS_REJECTED], NULL,
        "Accept rejected keys too."),
    ROW(0, "include-denied", OPTION_FLAG, include[CENSUS_DENIED], NULL,
        "Accept or reject denied keys too."),
    ROW(0, "include-all", OPTION_FLAG, include_all, NULL,
        "The same as --include-accepted --include-rejected."),
    ROW(0, "subtree", OPTION_FLAG, subtree, NULL,
        "Act on the keys at every relay below this master as well."),
    ROW('t', "timeout", OPTION_SECONDS, timeout_ms, "SECONDS", "How long a relay has to answer."),
    ROW('y', "yes", OPTION_FLAG, yes, NULL, "Ask no question."),
    ROW('q', "quiet", OPTION_FLAG, quiet, NULL, "Say nothing of changes, unless to ask."),
    {0},
};

static const struct verb {
    const char *name, *done;
    enum census_state result; /* A key that is in this state already is left alone. */
} verbs[ACTIONS] = {
    [ACCEPT] = {"accept", "accepted", CENSUS_ACCEPTED},
    [REJECT] = {"reject", "rejected", CENSUS_REJECTED},
    [DELETE] = {"delete", "deleted", CENSUS_STATES},
};

static const char *const state_words[CENSUS_STATES] = {
    [CENSUS_ACCEPTED] = "accepted",
    [CENSUS_PENDING] = "unaccepted",
    [CENSUS_REJECTED] = "rejected",
    [CENSUS_DENIED] = "denied",
};

/* What the options ask for. */
struct task {
    enum action action;
    const char *names;
    unsigned states;
};

static unsigned states_to_change(const struct key_options *options, const struct verb *verb) {
    unsigned states = KEY_STATE_BIT(CENSUS_PENDING);
    for (int state = 0; state < CENSUS_STATES; state++)
        if (options->include[state] || (options->include_all && state != CENSUS_DENIED))
            states |= KEY_STATE_BIT(state);
    return states & ~KEY_STATE_BIT(verb->result);
}

static int read_task(struct cli *cli, struct task *task) {
    const struct key_options *options = cli->options;
    *task = (struct task){LIST, "*", KEY_STATES_ALL};
    int given = 0;
    for (int action = 0; action < ACTIONS; action++) {
        given += (options->some[action] != NULL) + options->all[action];
        if (options->some[action] || options->all[action])
            task->action = (enum action)action;
    }
    if (given > 1)
        return cli_misuse(cli, "give one action at a time");
    if (task->action != LIST)
        task->names = options->some[task->action] ?: "*";
    else if (options->some[LIST] && !(task->states = key_states_named(options->some[LIST])))
        return cli_misuse(cli,
                          "--list takes accepted, unaccepted, rejected, denied or all, not '%s'",
                          options->some[LIST]);
    if (task->action == ACCEPT || task->action == REJECT)
        task->states = states_to_change(options, &verbs[task->action]);
    return 0;
}

static void print_keys(struct cli *cli, const struct census_keys *keys,
                       struct key_listing listing) {
    const struct key_options *options = cli->options;
    const struct outputter *form = outputter_find("key");
    listing.holders = options->subtree;
    listing.for_people = !cli->out.chosen || cli->out.chosen == form;
    output_print(&cli->out, form, key_listing_build(cli->arena, keys, &listing), false);
}

static void say_no_match(struct cli *cli, const struct task *task) {
    CLEANUP(buf_free) struct buf states = {0};
    if (task->action != DELETE)
        buf_add_text(&states, "unaccepted ");
    for (int state = 0; states.len && state < CENSUS_STATES; state++)
        if (state != CENSUS_PENDING && (task->states & KEY_STATE_BIT(state)))
            buf_printf(&states, "or %s ", state_words[state]);
    output_say(&cli->out, "The key glob '%s' does not match any %skeys.\n", task->names,
               buf_text(&states));
}

/* Salt's listing has no place for the role, which is part of what gets accepted. */
static void point_out_relays(struct cli *cli, const struct census_keys *keys) {
    for (size_t i = 0; i < keys->len; i++)
        if (keys->items[i].is_relay)
            cli_warn(cli, "note: %s joins as a relay, which may bring agents of its own",
                     keys->items[i].name);
}

static bool announce(struct cli *cli, const struct task *task, const struct census_keys *keys) {
    const struct key_options *options = cli->options;
    if (options->yes && options->quiet)
        return true;
    output_say(&cli->out, "The following keys are going to be %s:\n", verbs[task->action].done);
    print_keys(cli, keys, (struct key_listing){0});
    if (task->action == ACCEPT && !options->subtree)
        point_out_relays(cli, keys);
    return options->yes || cli_confirm(cli, task->action != DELETE);
}

static int change(struct cli *cli, struct census *census, const struct task *task,
                  const struct census_keys *keys) {
    const struct key_options *options = cli->options;
    if (!keys->len && !options->quiet)
        say_no_match(cli, task);
    if (!keys->len || !announce(cli, task, keys))
        return 0;
    struct census_keys changed = {0};
    int result = census_change(census, verbs[task->action].name, keys, &changed);
    keys_sort(&changed);
    for (size_t i = 0; i < changed.len && !options->quiet; i++)
        if (!keys_repeat(&changed, i))
            output_say(&cli->out, "Key for minion %s %s%s%s.\n", changed.items[i].name,
                       verbs[task->action].done, options->subtree ? " at " : "",
                       options->subtree ? changed.items[i].holder->name : "");
    return result;
}

static int act(struct cli *cli, struct census *census, const struct task *task) {
    struct key_patterns patterns = key_patterns_parse(cli->arena, task->names);
    struct census_keys keys = keys_select(cli->arena, &census->keys, &patterns, task->states);
    if (task->action == LIST) {
        print_keys(cli, &keys, (struct key_listing){.always_shown = task->states});
    } else if (task->action == FINGER) {
        bool own = key_patterns_match(&patterns, "master.pub", false);
        print_keys(cli, &keys,
                   (struct key_listing){.fingerprints = true,
                                        .own_fingerprint = own ? census->own_fingerprint : NULL});
    } else if (change(cli, census, task, &keys) < 0) {
        return -1;
    }
    return census->incomplete ? EXIT_FAILED : 0;
}

static int release(struct cli *cli, const char *address) {
    const struct key_options *options = cli->options;
    if (!options->yes) {
        output_say(&cli->out, "The next key that claims the name %s is going to get it.\n",
                   address);
        if (!cli_confirm(cli, false))
            return 0;
    }
    struct value *request = master_request(&cli->session, "release_name");
    value_set_text(request, "address", address);
    if (!master_call(&cli->session, request))
        return -1;
    if (!options->quiet)
        output_say(&cli->out, "The name %s is released.\n", address);
    return 0;
}

static int run_key(struct cli *cli) {
    const struct key_options *options = cli->options;
    struct task task;
    if (read_task(cli, &task) < 0 || cli_start(cli, CONF_MASTER) < 0 ||
        master_connect(&cli->session, options->subtree ? CLIENT_RUNNING_MASTER : CLIENT_STORES) < 0)
        return -1;
    if (task.action == RELEASE)
        return release(cli, task.names);
    struct census census = {.session = &cli->session,
                            .timeout_ms = options->timeout_ms.value ?: cli->conf->timeout_ms};
    return census_load(&census, options->subtree) < 0 ? -1 : act(cli, &census, &task);
}

const struct command command_key = {
    .name = "key",
    .salt_name = "salt-key",
    .summary = "List, accept, reject and delete children's keys.",
    .options = key_specs,
    .options_size = sizeof(struct key_options),
    .prints_results = true,
    .run = run_key,
};

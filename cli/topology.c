/* mangrove topology: the live tree, from the master's roster and with no job. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/tree.h"

/* How much is drawn unless the options say. */
enum {
    SMALL_FLEET_AGENTS = 60, /* Up to here, every agent. */
    SMALL_FLEET_RELAYS = 60, /* Up to here, every relay. */
    AGENTS_PER_RELAY = 5,
    RELAYS_PER_RELAY = 10,
    ALL = -1,
    UNSET = -2,
};

struct topology_options {
    const char *subtree, *state, *depth, *agents, *relays;
};

#define ROW(name, operand, help)                                                                   \
    OPTION(0, #name, OPTION_TEXT, struct topology_options, name, operand, help)
static const struct option_spec topology_specs[] = {
    ROW(subtree, "RELAY", "Show only this relay and what lies below it."),
    ROW(depth, "N", "Show nodes at most N hops down."),
    ROW(state, "up|down", "Show only agents in this state, and the relays that lead to them."),
    ROW(agents, "N|all",
        "List up to N agents below each relay, troubled ones first. By default a small fleet lists "
        "all, and a large one its troubled few."),
    ROW(relays, "N|all",
        "The same for the relays below each relay, in the drawn tree. Besides the forms below, "
        "--out takes tree, the default, and dot."),
    {0},
};

struct view {
    struct tree_filter filter;
    int64_t agents, relays;
    /* NULL if the reply goes to an outputter. */
    void (*draw)(struct output *out, const struct tree *tree, const struct tree_style *style);
};

static int read_limit(struct cli *cli, const char *name, const char *text, int64_t *limit) {
    *limit = text ? ALL : UNSET;
    if (text && strcmp(text, "all") != 0 && (!str_to_int(str_of(text), limit) || *limit < 0))
        return cli_misuse(cli, "--%s takes a count or 'all', not '%s'", name, text);
    return 0;
}

static int read_view(struct cli *cli, struct view *view) {
    const struct topology_options *options = cli->options;
    const char *format = cli->out.options.format ?: "tree", *state = options->state;
    *view = (struct view){.filter = {.subtree = options->subtree, .state = state}};
    if (state && strcmp(state, "up") != 0 && strcmp(state, "down") != 0)
        return cli_misuse(cli, "--state takes up or down, not '%s'", state);
    if (strcmp(format, "tree") == 0 || strcmp(format, "dot") == 0) {
        view->draw = strcmp(format, "dot") == 0 ? tree_write_dot : tree_draw;
        cli->out.options.format = NULL;
    }
    if (read_limit(cli, "depth", options->depth, &view->filter.depth) < 0 ||
        read_limit(cli, "agents", options->agents, &view->agents) < 0)
        return -1;
    return read_limit(cli, "relays", options->relays, &view->relays);
}

static int fetch(struct cli *cli, const struct view *view, int64_t max_agents, struct tree *tree) {
    const struct topology_options *options = cli->options;
    struct value *request = master_request(&cli->session, "topology");
    if (options->subtree)
        value_set_str(request, "subtree", relay_name_of(str_of(options->subtree)));
    if (options->state)
        value_set_text(request, "state", options->state);
    value_set_int(request, "max_agents", max_agents);
    const struct value *items = master_call(&cli->session, request);
    if (!items)
        return -1;
    *tree = tree_build(cli->arena, items, &view->filter);
    if (tree->len)
        return 0;
    error_format(&cli->err, 0, "no relay named '%s' lies below this master",
                 options->subtree ?: "");
    return cli_fail_with(cli, EXIT_NO_MATCH);
}

static int print_data(struct cli *cli, const struct view *view) {
    struct tree tree;
    if (fetch(cli, view, view->agents == UNSET ? ALL : view->agents, &tree) < 0)
        return -1;
    struct value *items = value_list(cli->arena);
    for (size_t i = 0; i < tree.len; i++)
        if (!tree.places[i].hidden)
            value_append(items, tree.places[i].item);
    output_print(&cli->out, NULL, items, false);
    return 0;
}

static size_t count_shown(const struct tree *tree) {
    size_t count = 0;
    for (size_t i = 0; i < tree->len; i++)
        count += !tree->places[i].hidden;
    return count;
}

static int print_drawing(struct cli *cli, const struct view *view) {
    struct tree tree;
    bool own_choice = view->agents == UNSET;
    if (fetch(cli, view, own_choice ? AGENTS_PER_RELAY : view->agents, &tree) < 0)
        return -1;
    bool few_agents = tree.agents <= SMALL_FLEET_AGENTS;
    if (own_choice && few_agents && fetch(cli, view, ALL, &tree) < 0)
        return -1;
    bool folds =
        view->relays == UNSET && view->agents != ALL && count_shown(&tree) > SMALL_FLEET_RELAYS + 1;
    struct tree_style style = {
        .columns = output_columns(&cli->out),
        .max_relays =
            view->relays >= 0 ? (size_t)view->relays : (folds ? RELAYS_PER_RELAY : SIZE_MAX),
        .fold_settled = folds && own_choice && view->filter.depth == UNSET,
        .only_troubled = own_choice && !few_agents && !view->filter.state,
        .now_s = clock_wall_us() / 1000000,
    };
    view->draw(&cli->out, &tree, &style);
    return 0;
}

static int run_topology(struct cli *cli) {
    struct view view;
    if (read_view(cli, &view) < 0 || cli_start(cli, CONF_MASTER) < 0 ||
        master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return -1;
    return view.draw ? print_drawing(cli, &view) : print_data(cli, &view);
}

const struct command command_topology = {
    .name = "topology",
    .summary = "Show the tree of relays and agents, and its health.",
    .options = topology_specs,
    .options_size = sizeof(struct topology_options),
    .prints_results = true,
    .run = run_topology,
};

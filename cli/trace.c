/* mangrove trace: every path to a node, and a ping to each hop on the one in use. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/tree.h"
#include "ops/job.h"

enum {
    PINGS_PER_HOP = 3,
    SHORT_FINGERPRINT = 23,
};

struct trace_options {
    struct option_number timeout_ms;
};

static const struct option_spec trace_specs[] = {
    OPTION('t', "timeout", OPTION_SECONDS, struct trace_options, timeout_ms, "SECONDS",
           "How long a hop has to answer."),
    {0},
};

struct trace {
    struct cli *cli;
    const char *address;
    bool draws;          /* Else the findings go to an outputter at the end. */
    struct value *hops;  /* {address, time_us}, or {address, problem} where the path stops. */
    const char *problem; /* With the latest ping. */
};

static void show_route(const struct trace *trace, const struct value *route, bool pinned) {
    struct cli *cli = trace->cli;
    const char *state = flag_of(route, "in_use") ? "in use" : (pinned ? "standby" : "unused");
    output_say(&cli->out, "  %-8s %s", flag_of(route, "up") ? state : "down", cli->conf->id);
    for (struct str rest = str_of(value_get_text(route, "path", "")), relay;
         str_next_field(&rest, '/', &relay);)
        output_say(&cli->out, " > %.*s/", STR_ARG(relay));
    output_say(&cli->out, " > %s\n", trace->address);
    static const char *const details[][2] = {
        {"peer", "from "}, {"clone_peer", "clone: its key is also used from "}, {"problem", ""}};
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        const char *detail = value_get_text(route, details[i][0], "");
        if (*detail)
            output_say(&cli->out, "%11s%s%s\n", "", details[i][1], detail);
    }
}

static void show_node(const struct trace *trace, const struct value *node) {
    output_say(&trace->cli->out, "%s: %s, version %s, key %.*s...\n", trace->address,
               value_get_text(node, "role", ""), value_get_text(node, "version", "unknown"),
               SHORT_FINGERPRINT, value_get_text(node, "fingerprint", ""));
    if (!flag_of(node, "pinned"))
        output_say(&trace->cli->out, "  conflict: another key holds the name; this gets no job\n");
    struct items routes = items_of(value_get(node, "routes"));
    for (size_t i = 0; i < routes.len; i++)
        show_route(trace, routes.at[i], flag_of(node, "pinned"));
    output_say(&trace->cli->out, "\n");
}

/* With no path in use, the first is tried, to find where it stops. */
static const char *path_to_try(const struct value *node) {
    struct items routes = items_of(value_get(node, "routes"));
    for (size_t i = 0; i < routes.len; i++)
        if (flag_of(routes.at[i], "in_use"))
            return value_get_text(routes.at[i], "path", "");
    return routes.len ? value_get_text(routes.at[0], "path", "") : "";
}

static void on_answer(void *visitor, const struct outcome *outcome) {
    struct trace *trace = visitor;
    trace->problem = outcome->value ? NULL : arena_str(trace->cli->arena, outcome->reason).data;
}

/* Sets `trace->problem` if there is no answer. */
static int ping(struct trace *trace, const char *address, int64_t *time_us) {
    struct cli *cli = trace->cli;
    const struct trace_options *options = cli->options;
    struct value *request = job_request_to(&cli->session, address, "test.ping");
    if (options->timeout_ms.value)
        value_set_int(request, "timeout_ms", options->timeout_ms.value);
    trace->problem = "this master knows of no such node";
    CLEANUP(job_free) struct job job = job_keeping(&cli->session, on_answer, trace);
    job.hides_warnings = true; /* The paths show them, and once is enough. */
    int64_t start_us = clock_monotonic_us();
    int result = job_run(&job, request);
    *time_us = clock_monotonic_us() - start_us;
    return result;
}

static void show_hop(const struct trace *trace, const char *address, int64_t time_us) {
    struct cli *cli = trace->cli;
    size_t number = trace->hops->list.len;
    int64_t before_us =
        number > 1 ? value_get_int(trace->hops->list.items[number - 2], "time_us", 0) : 0;
    if (number == 1)
        output_say(&cli->out, "%3s  %10s  %8s  %s\n", "HOP", "ROUND TRIP", "ADDED", "NAME");
    if (trace->problem)
        output_say(&cli->out, "%3zu  %10s  %8s  %s\n", number, "no answer", "", address);
    else
        output_say(
            &cli->out, "%3zu  %10s  %8s  %s\n", number, tree_format_span(cli->arena, time_us),
            tree_format_span(cli->arena, time_us > before_us ? time_us - before_us : 0), address);
}

static int try_hop(struct trace *trace, const char *address) {
    int64_t best_us = INT64_MAX;
    for (int i = 0; i < PINGS_PER_HOP && !trace->problem; i++) {
        int64_t time_us;
        if (ping(trace, address, &time_us) < 0)
            return -1;
        best_us = time_us < best_us ? time_us : best_us;
    }
    struct value *hop = value_map(trace->cli->arena);
    value_set_text(hop, "address", address);
    if (trace->problem)
        value_set_text(hop, "problem", trace->problem);
    else
        value_set_int(hop, "time_us", best_us);
    value_append(trace->hops, hop);
    if (trace->draws)
        show_hop(trace, address, best_us);
    if (trace->problem)
        return error_set(&trace->cli->err, "the path stops at %s: %s", address, trace->problem);
    return 0;
}

static int try_path(struct trace *trace, const char *path) {
    for (struct str rest = str_of(path), relay; str_next_field(&rest, '/', &relay);)
        if (try_hop(trace, arena_printf(trace->cli->arena, "%.*s/", STR_ARG(relay))) < 0)
            return -1;
    return try_hop(trace, trace->address);
}

static struct value *find_nodes(struct trace *trace) {
    struct value *request = master_request(&trace->cli->session, "node");
    value_set_text(request, "address", trace->address);
    struct value *nodes = master_call(&trace->cli->session, request);
    if (!nodes || nodes->list.len || str_ends_with(str_of(trace->address), STR("/")))
        return nodes;
    trace->address = arena_printf(trace->cli->arena, "%s/", trace->address); /* A relay, then? */
    return find_nodes(trace);
}

static int run_trace(struct cli *cli) {
    if (cli->operands.len != 1)
        return cli_misuse(cli, "name one agent, or one relay");
    struct trace trace = {cli, cli->operands.items[0], !cli->out.options.format,
                          value_list(cli->arena), NULL};
    struct value *nodes;
    if (cli_start(cli, CONF_MASTER) < 0 ||
        master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0 || !(nodes = find_nodes(&trace)))
        return -1;
    if (!nodes->list.len) {
        error_format(&cli->err, 0, "no agent or relay named '%s' lies below this master",
                     cli->operands.items[0]);
        return cli_fail_with(cli, EXIT_NO_MATCH);
    }
    for (size_t i = 0; trace.draws && i < nodes->list.len; i++)
        show_node(&trace, nodes->list.items[i]);
    int result = try_path(&trace, path_to_try(nodes->list.items[0]));
    if (!trace.draws) {
        struct value *findings = value_map(cli->arena);
        value_set(findings, "nodes", nodes);
        value_set(findings, "hops", trace.hops);
        output_print(&cli->out, NULL, findings, result < 0);
    }
    return result;
}

const struct command command_trace = {
    .name = "trace",
    .operands = "AGENT",
    .summary = "Show the paths to an agent, and time each hop.",
    .options = trace_specs,
    .options_size = sizeof(struct trace_options),
    .prints_results = true,
    .run = run_trace,
};

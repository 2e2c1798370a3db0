/* mangrove report: each agent's last state run, as the master has it, with no job. */
#include "cli/commands.h"
#include "cli/sheet.h"
#include "cli/target_options.h"
#include "proto/address.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    NAME_LINES = 3, /* For each kind of trouble, unless --detail is given. */
    COMMENT_LINES = 4,
};

struct report_options {
    struct target_options target;
    const char *overdue;
    bool detail, all;
};

#define ROW(name, kind, ...) OPTION(0, #name, kind, struct report_options, name, __VA_ARGS__)
static const struct option_spec report_specs[] = {
    ROW(detail, OPTION_FLAG, NULL, "Show the run of each troubled agent, with its notable states."),
    ROW(all, OPTION_FLAG, NULL, "List the agents that are fine too."),
    ROW(overdue, OPTION_TEXT, "DURATION",
        "Count a run as overdue at this age, such as 90m, 2h or 1d. By default it is so once its "
        "agent's schedule has missed two."),
    TARGET_KINDS(struct report_options),
    {0},
};

/* In the order of the table's columns. */
static const struct status {
    const char *name, *heading;
    enum color color;
} statuses[] = {
    {"ok", "OK", COLOR_GREEN},
    {"changed", "CHANGED", COLOR_CYAN},
    {"drifted", "DRIFTED", COLOR_YELLOW},
    {"failed", "FAILED", COLOR_RED},
    {"overdue", "OVERDUE", COLOR_YELLOW},
    {"never", "NEVER", COLOR_YELLOW},
};

static const struct unit {
    char letter;
    int64_t seconds;
} units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

static int read_overdue(struct cli *cli, const char *text, int64_t *seconds) {
    struct str number = str_of(text);
    int64_t scale = 1;
    for (size_t i = 0; i < COUNT_OF(units) && number.len == strlen(text); i++) {
        if (number.len && text[number.len - 1] == units[i].letter) {
            scale = units[i].seconds;
            number.len--;
        }
    }
    if (!str_to_int(number, seconds) || *seconds <= 0 || *seconds > INT32_MAX)
        return cli_misuse(cli, "--overdue takes a time such as 90m, 2h or 1d, not '%s'", text);
    *seconds *= scale;
    return 0;
}

static void add_age(struct buf *text, int64_t seconds) {
    const struct unit *unit = units;
    while (unit->seconds > 1 && seconds < 2 * unit->seconds)
        unit++;
    buf_printf(text, "%lld%c ago", (long long)(MAX(seconds, 0) / unit->seconds), unit->letter);
}

static struct str label_of(struct arena *arena, struct str path, const char *master) {
    if (!path.len)
        return str_of(master);
    size_t hops = path_hops(path);
    struct str name = path_hop(path, hops - 1);
    return str_of(arena_printf(arena, "%*s%.*s", (int)MIN(hops, 8) * 2, "", STR_ARG(name)));
}

static void print_places(struct cli *cli, const struct value *head) {
    struct sheet sheet = {cli->arena, .columns = COUNT_OF(statuses) + 3};
    struct items places = items_of(value_get(head, "relays"));
    sheet_add_text(&sheet, STR("BELOW"));
    sheet_add_number_heading(&sheet, "AGENTS");
    sheet_add_number_heading(&sheet, "DOWN");
    for (size_t k = 0; k < COUNT_OF(statuses); k++)
        sheet_add_number_heading(&sheet, statuses[k].heading);
    for (size_t i = 0; i < places.len; i++) {
        const struct value *place = places.at[i];
        sheet_add_text(&sheet, label_of(cli->arena, str_of(value_get_text(place, "path", "")),
                                        value_get_text(head, "master", "")));
        sheet_add_number(&sheet, value_get_int(place, "agents", 0), COLOR_NONE);
        sheet_add_number(&sheet, value_get_int(place, "down", 0), COLOR_RED);
        for (size_t k = 0; k < COUNT_OF(statuses); k++)
            sheet_add_number(&sheet, value_get_int(place, statuses[k].name, 0), statuses[k].color);
    }
    sheet_print(&sheet, &cli->out);
}

/* Adds `before` and a field's text, unless that is empty. */
static void add_field(struct output *out, const char *before, const struct value *map,
                      const char *key) {
    const char *text = value_get_text(map, key, "");
    if (*text) {
        buf_add_text(&out->text, before);
        output_add_text(out, str_of(text));
    }
}

static void print_comment(struct output *out, const char *comment) {
    struct str rest = str_of(comment), line;
    for (int i = 0; i < COMMENT_LINES && output_next_line(&rest, &line); i++) {
        buf_repeat(&out->text, ' ', strlen("    changed  "));
        output_add_text(out, line);
        buf_add_char(&out->text, '\n');
    }
}

static void print_states(struct output *out, const struct value *agent) {
    const struct value *run = value_get(agent, "run");
    struct items states = items_of(value_get(run, "states"));
    print_comment(out, value_get_text(run, "error", ""));
    for (size_t i = 0; i < states.len; i++) {
        bool failed = value_is_text(value_get(states.at[i], "outcome"), "failed");
        add_field(out, "    ", states.at[i], "outcome");
        add_field(out, failed ? "   " : "  ", states.at[i], "function");
        add_field(out, " ", states.at[i], "id");
        add_field(out, ", in ", states.at[i], "sls");
        buf_add_char(&out->text, '\n');
        print_comment(out, failed ? value_get_text(states.at[i], "comment", "") : "");
    }
    int64_t more = value_get_int(agent, "failed", 0) + value_get_int(agent, "pending", 0) +
                   value_get_int(agent, "changed", 0) - (int64_t)states.len;
    if (more > 0)
        buf_printf(&out->text, "    and %lld more\n", (long long)more);
}

static void print_run(struct output *out, const struct value *agent, int64_t now) {
    const struct value *run = value_get(agent, "run");
    add_field(out, "  ", agent, "name");
    buf_add_text(&out->text, flag_of(agent, "up") ? ": " : " (down): ");
    add_age(&out->text, now - value_get_int(agent, "ended", 0));
    add_field(out, ", ", run, "fun");
    add_field(out, " ", run, "mods");
    buf_add_text(&out->text, flag_of(agent, "test") ? " test=True" : "");
    add_field(out, ", by ", run, "user");
    buf_add_char(&out->text, '\n');
    print_states(out, agent);
}

static void print_status(struct cli *cli, const struct status *status, struct items agents,
                         int64_t now) {
    const struct report_options *options = cli->options;
    struct output *out = &cli->out;
    struct value *names = value_list(cli->arena), *members = value_list(cli->arena);
    for (size_t i = 0; i < agents.len; i++) {
        if (value_is_text(value_get(agents.at[i], "status"), status->name)) {
            value_append(members, agents.at[i]);
            value_append(names, value_get(agents.at[i], "name"));
        }
    }
    if (!names->list.len)
        return;
    buf_add_char(&out->text, '\n');
    output_color(out, status->color);
    buf_printf(&out->text, "%s (%zu)", status->name, names->list.len);
    output_color(out, COLOR_NONE);
    buf_add_char(&out->text, '\n');
    if (options->detail && value_get(members->list.items[0], "ended"))
        for (size_t i = 0; i < members->list.len; i++)
            print_run(out, members->list.items[i], now);
    else if (!sheet_print_names(out, names, 2,
                                options->detail || options->all ? SIZE_MAX : NAME_LINES))
        buf_add_text(&out->text, "  and more, which --all lists\n");
}

static void print_data(struct cli *cli, struct value *head, struct items agents) {
    struct value *list = value_list(cli->arena);
    for (size_t i = 0; i < agents.len; i++)
        value_append(list, agents.at[i]);
    value_remove(head, value_text(cli->arena, "warnings"));
    value_set(head, "agents", list);
    output_print(&cli->out, NULL, head, false);
}

static int run_report(struct cli *cli) {
    const struct report_options *options = cli->options;
    bool as_table = sheet_is_wanted(&cli->out);
    int64_t overdue_s = 0;
    if (options->overdue && read_overdue(cli, options->overdue, &overdue_s) < 0)
        return -1;
    struct value *request = target_query(cli, &options->target, "report");
    if (!request)
        return -1;
    value_set_int(request, "overdue_s", overdue_s);
    value_set_bool(request, "detail", options->detail);
    value_set_text(request, "agents", options->all || !as_table ? "all" : "troubled");
    struct items items = items_of(master_call(&cli->session, request));
    if (!items.len)
        return -1;
    struct value *head = items.at[0];
    struct items agents = {items.at + 1, items.len - 1},
                 places = items_of(value_get(head, "relays"));
    master_warnings(&cli->session, head);
    if (as_table)
        print_places(cli, head);
    else
        print_data(cli, head, agents);
    for (size_t k = 0; as_table && k < COUNT_OF(statuses); k++)
        print_status(cli, &statuses[k], agents, value_get_int(head, "now", 0));
    if (!cli->operands.len || (places.len && value_get_int(places.at[0], "agents", 0)))
        return 0;
    cli_warn(cli, "no agent matches the target");
    return EXIT_NO_MATCH;
}

const struct command command_report = {
    .name = "report",
    .operands = "[TARGET]",
    .summary = "Show how each agent's last state run went.",
    .options = report_specs,
    .options_size = sizeof(struct report_options),
    .prints_results = true,
    .run = run_report,
};

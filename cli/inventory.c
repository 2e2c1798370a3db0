/* mangrove inventory: agents counted by their grains, from the master's roster and with no job. */
#include "agent/args.h"
#include "cli/commands.h"
#include "cli/sheet.h"
#include "cli/target_options.h"

#include <stdlib.h>

struct inventory_options {
    struct target_options target;
    struct value *by;
    bool names;
};

#define ROW(name, kind, ...) OPTION(0, #name, kind, struct inventory_options, name, __VA_ARGS__)
static const struct option_spec inventory_specs[] = {
    ROW(by, OPTION_LIST, "GRAINS",
        "Count by these grains, such as role,ip4_interfaces:eth0. The default is os,osrelease."),
    ROW(names, OPTION_FLAG, NULL, "List the agents of each group too."),
    TARGET_KINDS(struct inventory_options),
    {0},
};

struct group {
    struct value *item;
    int64_t count;
    struct str order; /* Its values as text. */
};

/* The largest come first. */
static int compare_groups(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : str_compare(a->order, b->order);
}

static struct group *sort_groups(struct arena *arena, struct items items) {
    struct group *groups = arena_array(arena, items.len + 1, sizeof *groups);
    for (size_t i = 0; i < items.len; i++)
        groups[i] = (struct group){items.at[i], value_get_int(items.at[i], "count", 0),
                                   args_as_str(arena, value_get(items.at[i], "values"))};
    qsort(groups, items.len, sizeof *groups, compare_groups);
    return groups;
}

static void print_data(struct cli *cli, const struct value *head, struct items grains,
                       const struct group *groups) {
    struct value *data = value_map(cli->arena), *list = value_list(cli->arena);
    value_set(data, "agents", value_get(head, "agents"));
    value_set(data, "down", value_get(head, "down"));
    value_set(data, "groups", list);
    for (const struct group *group = groups; group->item; group++) {
        struct items values = items_of(value_get(group->item, "values"));
        struct value *named = value_map(cli->arena);
        for (size_t i = 0; i < values.len && i < grains.len; i++)
            value_put(named, grains.at[i], values.at[i]);
        value_set(group->item, "values", named);
        value_append(list, group->item);
    }
    output_print(&cli->out, NULL, data, false);
}

static void print_table(struct cli *cli, const struct value *head, struct items grains,
                        const struct group *groups) {
    struct sheet sheet = {cli->arena, .columns = grains.len + 2};
    sheet_add_number_heading(&sheet, "AGENTS");
    sheet_add_number_heading(&sheet, "DOWN");
    for (size_t i = 0; i < grains.len; i++)
        sheet_add_text(&sheet, grains.at[i]->str);
    for (const struct group *group = groups; group->item; group++) {
        struct items values = items_of(value_get(group->item, "values"));
        sheet_add_number(&sheet, group->count, COLOR_NONE);
        sheet_add_number(&sheet, value_get_int(group->item, "down", 0), COLOR_RED);
        for (size_t i = 0; i < grains.len; i++)
            sheet_add_text(&sheet, i >= values.len || values.at[i]->type == VALUE_NULL
                                       ? STR("(none)")
                                       : args_as_str(cli->arena, values.at[i]));
    }
    sheet_print_row(&sheet, 0, &cli->out);
    for (size_t i = 0; groups[i].item; i++) {
        const struct value *names = value_get(groups[i].item, "names");
        sheet_print_row(&sheet, i + 1, &cli->out);
        if (names)
            sheet_print_names(&cli->out, names, strlen("AGENTS  DOWN    "), SIZE_MAX);
    }
    long long agents = value_get_int(head, "agents", 0);
    buf_printf(&cli->out.text, "\n%lld agent%s, %lld down\n", agents, agents == 1 ? "" : "s",
               (long long)value_get_int(head, "down", 0));
}

static int run_inventory(struct cli *cli) {
    const struct inventory_options *options = cli->options;
    bool as_table = sheet_is_wanted(&cli->out);
    struct value *grains = options->by;
    if (!grains) {
        value_append(grains = value_list(cli->arena), value_text(cli->arena, "os"));
        value_append(grains, value_text(cli->arena, "osrelease"));
    }
    struct value *request = target_query(cli, &options->target, "inventory");
    if (!request)
        return -1;
    value_set(request, "grains", grains);
    value_set_bool(request, "names", options->names);
    struct items items = items_of(master_call(&cli->session, request));
    if (!items.len)
        return -1;
    master_warnings(&cli->session, items.at[0]);
    const struct group *groups =
        sort_groups(cli->arena, (struct items){items.at + 1, items.len - 1});
    (as_table ? print_table : print_data)(cli, items.at[0], items_of(grains), groups);
    if (groups->item || !cli->operands.len)
        return 0;
    cli_warn(cli, "no agent matches the target%s", options->by ? "" : "; grains go after --by");
    return EXIT_NO_MATCH;
}

const struct command command_inventory = {
    .name = "inventory",
    .operands = "[TARGET]",
    .summary = "Count and list agents by their grains.",
    .options = inventory_specs,
    .options_size = sizeof(struct inventory_options),
    .prints_results = true,
    .run = run_inventory,
};

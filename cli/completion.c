#include "cli/completion.h"

#include "agent/command.h"
#include "agent/function.h"
#include "base/glob.h"
#include "cli/commands.h"
#include "ops/runner.h"

#include <ctype.h>
#include <stdio.h>

struct completion {
    struct cli cli;
    const char *typed; /* The word so far. */
    const char *lead;  /* What comes before it in the same word, such as "--out=". */
};

static void offer(const struct completion *completion, const char *word) {
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        if (!isalnum(*at) && !strchr("._-+=@", *at))
            return;
    if (str_starts_with(str_of(word), str_of(completion->typed)))
        printf("%s%s\n", completion->lead, word);
}

static struct value *ask_master(struct cli *cli, const char *op, const char *target) {
    if (!(cli->conf = conf_load_readable(CONF_MASTER, cli_config_dir(cli), &cli->err)))
        return NULL;
    cli->session = session_of(cli->arena, cli->conf, &cli->err);
    struct value *request = master_request(&cli->session, op);
    if (target)
        value_set_text(request, "tgt", target);
    if (master_connect(&cli->session, CLIENT_RUNNING_MASTER) < 0)
        return NULL;
    return master_call_one(&cli->session, request, VALUE_MAP);
}

static void offer_agents(struct completion *completion) {
    const char *comma = strrchr(completion->typed, ',');
    struct arena *arena = completion->cli.arena;
    if (comma) {
        completion->lead = arena_printf(arena, "%s%.*s", completion->lead,
                                        (int)(comma + 1 - completion->typed), completion->typed);
        completion->typed = comma + 1;
    }
    const char *target = arena_printf(arena, "%s*", completion->typed);
    struct items names =
        items_of(value_get(ask_master(&completion->cli, "match", target), "names"));
    for (size_t i = 0; i < names.len; i++)
        offer(completion, names.at[i]->str.data);
}

static void offer_keys(struct completion *completion, bool only_pending) {
    struct items keys = items_of(value_get(ask_master(&completion->cli, "keys", NULL), "keys"));
    for (size_t i = 0; i < keys.len; i++)
        if (!only_pending || value_is_text(value_get(keys.at[i], "state"), "pending"))
            offer(completion, value_get_text(keys.at[i], "name", ""));
}

static void offer_keywords(const struct completion *completion, const struct arg_spec *spec) {
    struct arena *arena = completion->cli.arena;
    struct arg_rows rows = args_rows(arena, spec);
    for (size_t i = 0; i < rows.len; i++)
        if (rows.items[i].type < ARG_VARARGS)
            offer(completion, arena_printf(arena, "%s=", rows.items[i].name));
}

/* `call` is the function and its arguments, as far as they have been typed. */
static void offer_function(const struct completion *completion, struct words call) {
    size_t count;
    const struct function_def *const *all = function_list(&count);
    for (size_t i = 0; i < count; i++) {
        if (!call.len)
            offer(completion, all[i]->name);
        else if (*completion->typed && strcmp(all[i]->name, call.items[0]) == 0)
            offer_keywords(completion, all[i]->args);
    }
}

static void offer_runners(const struct completion *completion) {
    const struct value *all = runner_manuals(completion->cli.arena, RUNNER_PLAIN, "");
    for (size_t i = 0; i < all->map.len; i++)
        offer(completion, all->map.entries[i].key->str.data);
}

static void offer_operand(struct completion *completion) {
    const struct command *command = completion->cli.command;
    struct words given = completion->cli.operands;
    bool has_target = command->operands &&
                      (strstr(command->operands, "TARGET") || strstr(command->operands, "AGENT"));
    if (has_target && !given.len)
        offer_agents(completion);
    else if (command == &command_exec || command == &command_call)
        offer_function(completion, words_after(given, has_target));
    else if (command == &command_runner && !given.len)
        offer_runners(completion);
}

static void offer_value(struct completion *completion, const struct option_spec *option) {
    if (strcmp(option->name, "out") == 0) {
        for (const struct outputter *form = outputters; form->name; form++)
            offer(completion, form->name);
    } else if (completion->cli.command == &command_key && strcmp(option->operand, "NAMES") == 0) {
        offer_keys(completion, option->letter == 'a' || option->letter == 'r');
    }
}

static const struct option_spec *option_taking_value(struct option_groups groups, struct str word) {
    for (size_t i = 0; i < groups.len; i++)
        for (const struct option_spec *spec = groups.items[i].specs; spec->name; spec++)
            if ((word.len == 2 && word.data[0] == '-' && word.data[1] == spec->letter) ||
                (str_starts_with(word, STR("--")) &&
                 str_is(str_slice(word, 2, word.len), spec->name)))
                return spec->operand ? spec : NULL;
    return NULL;
}

static void offer_options(const struct completion *completion, struct option_groups groups) {
    for (size_t i = 0; i < groups.len; i++)
        for (const struct option_spec *spec = groups.items[i].specs; spec->name; spec++)
            offer(completion, arena_printf(completion->cli.arena, "--%s%s", spec->name,
                                           spec->operand ? "=" : ""));
}

/* `before` starts with the command's name. */
static void complete_in_command(struct completion *completion, struct words before) {
    struct cli *cli = &completion->cli;
    struct option_groups groups = cli_option_groups(cli);
    const char *typed = completion->typed;
    size_t name_len = strcspn(typed, "=");
    const struct option_spec *option =
        option_taking_value(groups, str_of(before.items[before.len - 1]));
    before.len -= option != NULL;
    if (!option && typed[name_len] &&
        (option = option_taking_value(groups, str_bytes(typed, name_len)))) {
        completion->lead = arena_str(cli->arena, str_bytes(typed, name_len + 1)).data;
        completion->typed += name_len + 1;
    }
    if (options_parse(cli->arena, groups.items, groups.len, before, &cli->operands, &cli->err) < 0)
        return;
    if (option)
        offer_value(completion, option);
    else if (typed[0] == '-')
        offer_options(completion, groups);
    else
        offer_operand(completion);
}

/* A mark at the end stands for the cursor, so that an empty last word is not lost. The word may lie
 * in quotes that have yet to be closed. */
static struct words split_line(struct arena *arena, const char *line, const char **typed) {
    static const char *const endings[] = {"_", "_'", "_\""};
    struct error ignored;
    const struct value *list = NULL;
    for (size_t i = 0; !list && i < COUNT_OF(endings); i++)
        list =
            command_split(arena, str_of(arena_printf(arena, "%s%s", line, endings[i])), &ignored);
    struct items all = items_of(list);
    if (!all.len)
        return (struct words){0};
    struct words words = {arena_array(arena, all.len, sizeof(char *)), all.len - 1};
    for (size_t i = 0; i < words.len; i++)
        words.items[i] = arena_printf(arena, "%s", all.at[i]->str.data);
    struct str last = all.at[words.len]->str;
    *typed = arena_str(arena, str_slice(last, 0, last.len - 1)).data;
    return words;
}

int completion_main(const char *line) {
    struct completion completion = {.lead = ""}; /* Its session must outlast the arena. */
    CLEANUP(arena_freep) struct arena *arena = completion.cli.arena = arena_new();
    struct cli *cli = &completion.cli;
    log_to_console(LOG_LEVEL_QUIET);
    struct words before = split_line(arena, line, &completion.typed);
    if (!before.len)
        return 0;
    if (!(cli->command = commands_find(basename(before.items[0]), true)) && before.len > 1) {
        before = words_after(before, 1);
        cli->command = commands_find(before.items[0], false);
    } else if (!cli->command) {
        for (const struct command *const *command = commands; *command; command++)
            offer(&completion, (*command)->name);
    }
    if (cli->command)
        complete_in_command(&completion, before);
    conf_free(cli->conf);
    return 0;
}

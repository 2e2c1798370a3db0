/* ansible-playbook and ansible. */
#include "cli/commands.h"

#include "base/json.h"
#include "base/merge.h"
#include "cli/playbook_setup.h"
#include "ops/playbook/review.h"
#include "render/playbook/words.h"

#include <stdlib.h>

static const struct option_spec playbook_specs[] = {
    PLAYBOOK_SHARED_OPTIONS,
    PLAYBOOK_OPTION('t', "tags", OPTION_LIST, tags, "TAGS",
                    "Run only the tasks with one of these."),
    PLAYBOOK_OPTION(0, "skip-tags", OPTION_LIST, skip_tags, "TAGS",
                    "Leave out those with one of these."),
    PLAYBOOK_OPTION(0, "start-at-task", OPTION_TEXT, start_at, "NAME",
                    "Leave out the tasks before this one."),
    PLAYBOOK_OPTION(0, "force-handlers", OPTION_FLAG, force_handlers, NULL,
                    "Run handlers also on hosts that have failed."),
    PLAYBOOK_OPTION(0, "list-tasks", OPTION_FLAG, list_tasks, NULL, "Only list the tasks."),
    PLAYBOOK_OPTION(0, "list-tags", OPTION_FLAG, list_tags, NULL, "Only list the tags."),
    PLAYBOOK_OPTION(0, "syntax-check", OPTION_FLAG, syntax_check, NULL, "Only read the playbooks."),
    {0},
};

static const struct option_spec ad_hoc_specs[] = {
    PLAYBOOK_OPTION('m', "module-name", OPTION_TEXT, module, "MODULE",
                    "What to run, if not 'command'."),
    PLAYBOOK_OPTION('a', "args", OPTION_TEXT, arguments, "ARGUMENTS",
                    "Its key=value pairs or JSON, or a command line."),
    PLAYBOOK_OPTION('o', "one-line", OPTION_FLAG, one_line, NULL, "Show each result on one line."),
    PLAYBOOK_OPTION('B', "background", OPTION_INT, background, "SECONDS",
                    "End the task after this long."),
    PLAYBOOK_OPTION('P', "poll", OPTION_INT, poll, "SECONDS", "With -B, 0 only starts the task."),
    PLAYBOOK_OPTION(0, "playbook-dir", OPTION_TEXT, playbook_dir, "FOLDER",
                    "Where group_vars, roles and files are."),
    PLAYBOOK_SHARED_OPTIONS,
    {0},
};

struct listing {
    struct playbook_output *output;
    struct playbook_run *run;
    struct value *tags;
};

static const char *joined_tags(struct arena *arena, struct value *tags) {
    CLEANUP(buf_free) struct buf text = {0};
    value_sort_keys(tags);
    for (size_t i = 0; i < tags->map.len; i++)
        buf_printf(&text, "%s%s", i ? ", " : "", tags->map.entries[i].key->str.data);
    return arena_str(arena, buf_str(&text)).data;
}

static int list_task(void *data, struct task *task) {
    const struct listing *listing = data;
    struct cli *cli = listing->output->cli;
    if (!playbook_task_is_wanted(listing->run, task))
        return 0;
    struct value *tags = playbook_task_tags(listing->run, cli->arena, task);
    merge_shallow(listing->tags, tags);
    if (((const struct playbook_options *)cli->options)->list_tasks)
        playbook_output_say(listing->output, COLOR_NONE, "      %s\tTAGS: [%s]\n",
                            playbook_task_name(listing->run, cli->arena, task, NULL),
                            joined_tags(cli->arena, tags));
    return 0;
}

static int list_hosts(struct playbook_output *output, struct playbook_run *run,
                      const struct play *play, int indent) {
    struct host_list hosts = {0};
    if (playbook_run_hosts(run, play, &hosts, &output->cli->err) < 0)
        return -1;
    playbook_output_say(output, COLOR_NONE, "%*shosts (%zu):\n", indent, "", hosts.len);
    for (size_t i = 0; i < hosts.len; i++)
        playbook_output_say(output, COLOR_NONE, "%*s%s\n", indent + 2, "", hosts.items[i]->name);
    return 0;
}

static int list_play(struct playbook_output *output, struct playbook_run *run,
                     const struct play *play, size_t number) {
    struct arena *arena = output->cli->arena;
    const struct playbook_options *o = output->cli->options;
    const struct value *pattern = value_get(play->root->keywords, "hosts");
    struct listing listing = {output, run, playbook_task_tags(run, arena, play->root)};
    playbook_output_say(output, COLOR_NONE, "\n  play #%zu (%s): %s\tTAGS: [%s]\n", number,
                        words_as_text(arena, pattern), playbook_play_name(run, play),
                        joined_tags(arena, listing.tags));
    if (o->list_hosts) {
        playbook_output_say(output, COLOR_NONE, "    pattern: %s\n",
                            words_as_text(arena, value_as_list(arena, pattern)));
        if (list_hosts(output, run, play, 4) < 0)
            return -1;
    }
    if (o->list_tasks)
        playbook_output_say(output, COLOR_NONE, "    tasks:\n");
    for (size_t i = 0; i < PLAY_SECTIONS; i++)
        task_list_visit(play->sections[i], list_task, &listing);
    if (o->list_tags)
        playbook_output_say(output, COLOR_NONE, "      TASK TAGS: [%s]\n",
                            joined_tags(arena, listing.tags));
    return 0;
}

static int list_playbook(struct playbook_output *output, struct playbook_run *run, const char *path,
                         struct play_list plays) {
    const struct playbook_options *o = output->cli->options;
    playbook_output_say(output, COLOR_NONE, "\nplaybook: %s\n", path);
    for (size_t i = 0; (o->list_hosts || o->list_tasks || o->list_tags) && i < plays.len; i++)
        if (list_play(output, run, plays.items[i], i + 1) < 0)
            return -1;
    return 0;
}

/* Reads them all, and refuses whatever they lack, before any is run. */
static int load_playbooks(struct cli *cli, struct project *project, struct play_list *playbooks) {
    for (size_t i = 0; i < cli->operands.len; i++) {
        if (playbook_load(project, cli->operands.items[i], &playbooks[i], &cli->err) < 0)
            return -1;
        for (size_t j = 0; j < playbooks[i].len; j++)
            if (review_play(project, playbooks[i].items[j], NULL, NULL, &cli->err) < 0)
                return -1;
    }
    return review_refuse(project, 0, &cli->err);
}

static void release_output(struct playbook_output *output) {
    free(output->heading);
}

static int run_playbooks(struct cli *cli) {
    const struct playbook_options *o = cli->options;
    if (!cli->operands.len)
        return cli_misuse(cli, "name a playbook");
    CLEANUP(release_output) struct playbook_output output = {.cli = cli};
    struct project *project;
    struct playbook_run *run = playbook_setup(&output, &project);
    struct play_list *playbooks = arena_array(cli->arena, cli->operands.len, sizeof *playbooks);
    if (!run || load_playbooks(cli, project, playbooks) < 0)
        return -1;
    bool only_lists = o->list_hosts || o->list_tasks || o->list_tags || o->syntax_check;
    int code = 0;
    for (size_t i = 0; code >= 0 && i < cli->operands.len; i++) {
        code = only_lists ? list_playbook(&output, run, cli->operands.items[i], playbooks[i])
                          : playbook_run_plays(run, playbooks[i], &cli->err);
        if (code >= 0 && !only_lists)
            playbook_output_recap(&output, playbook_run_tallies(run));
    }
    return code;
}

static struct value *ad_hoc_play(struct cli *cli) {
    const struct playbook_options *o = cli->options;
    struct arena *arena = cli->arena;
    struct value *play = value_map(arena), *task = value_map(arena), *tasks = value_list(arena);
    struct error no_json;
    struct value *args = o->arguments ? json_parse(arena, str_of(o->arguments), &no_json) : NULL;
    value_set(task, o->module ?: "command",
              value_is(args, VALUE_MAP) ? args : value_text(arena, o->arguments ?: ""));
    if (o->background.given)
        value_set_int(task, "async", o->background.value);
    if (o->poll.given)
        value_set_int(task, "poll", o->poll.value);
    value_append(tasks, task);
    value_set_text(play, "hosts", cli->operands.items[0]);
    value_set_bool(play, "gather_facts", false);
    value_set(play, "tasks", tasks);
    play->line = task->line = task->map.entries[0].key->line = 1;
    return play;
}

static int run_ad_hoc(struct cli *cli) {
    const struct playbook_options *o = cli->options;
    if (cli->operands.len != 1)
        return cli_misuse(cli, "give one pattern of hosts");
    if (!o->module && !o->arguments && !o->list_hosts)
        return error_set_code(&cli->err, -PLAYBOOK_EXIT_BAD_OPTIONS,
                              "give a command with -a, or a module with -m");
    struct playbook_output output = {cli, .is_ad_hoc = true};
    struct project *project;
    struct playbook_run *run = playbook_setup(&output, &project);
    if (!run)
        return -1;
    project->folder = path_under(cli->arena, NULL, o->playbook_dir ?: "");
    struct play *play = play_read(project, NULL, "command line", ad_hoc_play(cli), &cli->err);
    if (!play)
        return -1;
    if (review_refuse(project, 0, &cli->err) < 0)
        return cli_fail_with(cli, PLAYBOOK_EXIT_FAILED);
    return o->list_hosts ? list_hosts(&output, run, play, 2)
                         : playbook_run_plays(run, (struct play_list){&play, 1, 1}, &cli->err);
}

const struct command command_playbook = {
    .name = "playbook",
    .salt_name = "ansible-playbook",
    .operands = "PLAYBOOK...",
    .summary = "Run Ansible playbooks.",
    .options = playbook_specs,
    .options_size = sizeof(struct playbook_options),
    .run = run_playbooks,
};

const struct command command_task = {
    .name = "task",
    .salt_name = "ansible",
    .operands = "PATTERN",
    .summary = "Run one Ansible module on the hosts of an inventory.",
    .options = ad_hoc_specs,
    .options_size = sizeof(struct playbook_options),
    .run = run_ad_hoc,
};

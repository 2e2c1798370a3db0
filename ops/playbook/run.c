/* Plays, one after another: their hosts, batches and sections. */
#include "ops/playbook/runner.h"

#include "ops/playbook/links.h"
#include "render/playbook/words.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

static void release_arena(void *arena) {
    arena_free(arena);
}

static struct value *list_or(struct arena *arena, const struct value *list, const char *word) {
    return value_as_list(arena, list ?: word ? value_text(arena, word) : NULL);
}

struct playbook_run *playbook_run_new(struct project *project, const struct run_options *options,
                                      const struct run_watcher *watcher) {
    struct arena *arena = project->arena;
    struct playbook_run *run = arena_alloc(arena, sizeof *run);
    *run = (struct playbook_run){project, *options, *watcher, .tallies = value_map(arena),
                                 .listing = arena_new()};
    arena_defer(arena, release_arena, run->listing);
    run->links = links_new(run);
    struct value *vars = project->run_vars;
    value_set_bool(vars, "ansible_check_mode", options->check);
    value_set_bool(vars, "ansible_diff_mode", project->settings.diff);
    value_set_int(vars, "ansible_verbosity", options->verbosity);
    value_set(vars, "ansible_run_tags", list_or(arena, options->tags, "all"));
    value_set(vars, "ansible_skip_tags", list_or(arena, options->skip_tags, NULL));
    /* Roles test for the version whose behaviour they need. */
    value_set(vars, "ansible_version",
              words_literal(arena, STR("{'full': '2.14.0', 'string': '2.14.0', 'major': 2, "
                                       "'minor': 14, 'revision': 0}")));
    return run;
}

struct host_state *state_of(struct playbook_run *run, struct inventory_host *host) {
    if (!host->state) {
        struct arena *arena = run->project->arena;
        struct host_state *state = host->state = arena_alloc(arena, sizeof *state);
        value_set(run->tallies, host->name, value_object(arena, NULL, &state->tally));
    }
    return host->state;
}

struct value *playbook_run_tallies(struct playbook_run *run) {
    struct value *counted = value_map(run->project->arena);
    for (size_t i = 0; i < run->tallies->map.len; i++) {
        const struct value_entry *entry = &run->tallies->map.entries[i];
        if (memcmp(entry->value->object.data, &(struct host_tally){0}, sizeof(struct host_tally)) !=
            0)
            value_put(counted, entry->key, entry->value);
    }
    value_sort_keys(counted);
    return counted;
}

struct host_list hosts_active(struct playbook_run *run, struct arena *arena,
                              struct host_list hosts) {
    struct host_list active = {0};
    for (size_t i = 0; i < hosts.len; i++) {
        const struct host_state *state = state_of(run, hosts.items[i]);
        if (!state->failed && !state->unreachable && !state->ended)
            host_list_add(arena, &active, hosts.items[i]);
    }
    return active;
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(struct inventory_host *const *)a)->name,
                  (*(struct inventory_host *const *)b)->name);
}

static void put_in_order(struct host_list hosts, const char *order) {
    bool shuffles = strcmp(order, "shuffle") == 0,
         reverses = str_starts_with(str_of(order), STR("reverse"));
    if (hosts.len && strstr(order, "sorted"))
        qsort(hosts.items, hosts.len, sizeof *hosts.items, by_name);
    for (size_t i = 0; i < (shuffles ? hosts.len : reverses ? hosts.len / 2 : 0); i++) {
        size_t other =
            shuffles ? i + randombytes_uniform((uint32_t)(hosts.len - i)) : hosts.len - 1 - i;
        struct inventory_host *host = hosts.items[i];
        hosts.items[i] = hosts.items[other];
        hosts.items[other] = host;
    }
}

int playbook_run_hosts(struct playbook_run *run, const struct play *play, struct host_list *hosts,
                       struct error *err) {
    struct project *project = run->project;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct vars vars = {project, arena, .task = play->root};
    struct value *given = NULL, *order = NULL, *unmatched = value_list(arena);
    if (keyword_value(&vars, "hosts", &given, err) < 0 ||
        keyword_value(&vars, "order", &order, err) < 0)
        return error_wrap(err, "%s:%u", play->root->file, play->root->line);
    CLEANUP(buf_free) struct buf pattern = {0};
    given = value_as_list(arena, given);
    for (size_t i = 0; i < given->list.len; i++)
        buf_printf(&pattern, "%s,", words_as_text(arena, given->list.items[i]));
    struct host_list all = {0};
    if (inventory_select(project->inventory, arena, buf_str(&pattern), &all, unmatched, err) < 0)
        return -1;
    for (size_t i = 0; i < unmatched->list.len; i++)
        project_warn(project, "no host or group matches '%s'", unmatched->list.items[i]->str.data);
    for (size_t i = 0; i < all.len; i++)
        if (!run->options.limit || value_get(run->options.limit, all.items[i]->name))
            host_list_add(project->arena, hosts, all.items[i]);
    put_in_order(*hosts, order ? words_as_text(arena, order) : "");
    return 0;
}

static int ask_for_vars(struct playbook_run *run, struct vars *vars) {
    struct arena *arena = run->project->arena;
    struct value *prompts = NULL;
    if (keyword_value(vars, "vars_prompt", &prompts, run->err) < 0)
        return -1;
    prompts = value_as_list(arena, prompts);
    for (size_t i = 0; i < prompts->list.len; i++) {
        const struct value *prompt = prompts->list.items[i];
        const char *name = value_get_text(prompt, "name", NULL);
        if (!name || value_get(prompt, "encrypt"))
            return error_set(run->err,
                             "vars_prompt needs a 'name', and 'encrypt' is not supported");
        if (value_get(run->project->extra_vars, name))
            continue;
        const char *typed =
            run->watcher.ask(run->watcher.data, value_get_text(prompt, "prompt", name),
                             words_boolean(value_get(prompt, "private")) == 0);
        struct value *answer =
            typed && *typed ? value_text(arena, typed) : value_get(prompt, "default");
        if (!answer && !typed)
            return error_set(run->err, "there is no terminal to ask for '%s': give it with -e",
                             name);
        value_set(run->play->vars, name, vars_as_data(arena, answer ?: value_text(arena, "")));
    }
    return 0;
}

static int gather_facts(struct playbook_run *run, struct vars *vars) {
    struct arena *arena = run->project->arena;
    const char *policy = run->project->settings.gathering;
    const struct task *root = run->play->root;
    bool gathers = strcmp(policy, "explicit") != 0;
    if (keyword_flag(vars, "gather_facts", &gathers, run->err) < 0)
        return -1;
    struct host_list due = {0};
    for (size_t i = 0; gathers && i < run->batch.len; i++)
        if (strcmp(policy, "smart") != 0 || !state_of(run, run->batch.items[i])->has_facts)
            host_list_add(arena, &due, run->batch.items[i]);
    struct value *keywords = value_map(arena), *args = value_map(arena);
    value_set_text(keywords, "name", "Gathering Facts");
    if (!value_truthy(value_get(root->keywords, "tags")))
        value_set_text(keywords, "tags", "always");
    if (value_get(root->keywords, "gather_subset"))
        value_set(args, "gather_subset", value_get(root->keywords, "gather_subset"));
    struct task *task = run->gathering = arena_alloc(arena, sizeof *task);
    *task = (struct task){root,
                          run->play,
                          .file = root->file,
                          .line = root->line,
                          .keywords = keywords,
                          .action = "gather_facts",
                          .args = args};
    return walk_tasks(run, (struct task_list){&task, 1, 1}, due);
}

static int run_batch(struct playbook_run *run, struct vars *vars, const char *name) {
    bool forces = run->project->settings.force_handlers;
    run_tell(run, NEWS_PLAY, name);
    run->play_ended = false;
    run->failures++;
    if (keyword_flag(vars, "force_handlers", &forces, run->err) < 0 || gather_facts(run, vars) < 0)
        return -1;
    for (size_t i = 0; i < PLAY_SECTIONS; i++)
        if (walk_tasks(run, run->play->sections[i], run->batch) < 0 ||
            walk_handlers(run, run->batch, forces) < 0)
            return -1;
    size_t lost = 0;
    for (size_t i = 0; i < run->batch.len; i++) {
        const struct host_state *state = state_of(run, run->batch.items[i]);
        lost += state->failed || state->unreachable;
    }
    run->aborted |= lost == run->batch.len;
    return 0;
}

static int batch_size(const struct value *sizes, size_t turn, size_t total, size_t *size,
                      struct error *err) {
    double number = 0;
    const struct value *given =
        sizes->list.len ? sizes->list.items[MIN(turn, sizes->list.len - 1)] : NULL;
    if (given && number_of(given, "serial", &number, err) < 0)
        return -1;
    if (value_is(given, VALUE_STR) && str_ends_with(given->str, STR("%")))
        number = MAX(number * (double)total / 100, 1);
    *size = number >= 1 ? (size_t)number : total;
    return 0;
}

/* Reads every host's variables now, so that a bad file stops the play before it starts. */
static int enter_play(struct playbook_run *run, struct host_list matched) {
    struct project *project = run->project;
    for (size_t i = 0; i < matched.len; i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        struct host_state *state = state_of(run, matched.items[i]);
        struct vars vars = {project, arena, matched.items[i], .task = run->play->root};
        *state = (struct host_state){state->tally, state->failed, state->unreachable,
                                     .has_facts = state->has_facts, .place = i};
        if (vars_prepare(&vars, run->err) < 0)
            return -1;
    }
    struct value *roles = value_list(project->arena);
    for (size_t i = 0; i < run->play->role_names->map.len; i++)
        value_append(roles, run->play->role_names->map.entries[i].key);
    value_set(project->run_vars, "role_names", roles);
    value_set(project->run_vars, "ansible_role_names", roles);
    value_set(project->run_vars, "ansible_play_role_names", roles);
    value_set(project->run_vars, "ansible_play_hosts_all",
              host_list_names(project->arena, matched));
    run->hosts = hosts_active(run, project->arena, matched);
    run->batches_ended = false;
    return 0;
}

static int run_play(struct playbook_run *run, struct play *play) {
    struct project *project = run->project;
    struct vars vars = {project, project->arena, .task = play->root};
    struct host_list matched = {0};
    struct value *serial = NULL;
    run->play = play;
    project->folder = play->folder;
    inventory_use_playbook_folder(project->inventory, play->folder);
    if (ask_for_vars(run, &vars) < 0 || playbook_run_hosts(run, play, &matched, run->err) < 0 ||
        enter_play(run, matched) < 0 || keyword_value(&vars, "serial", &serial, run->err) < 0)
        return -1;
    const char *name = playbook_play_name(run, play);
    value_set_text(project->run_vars, "ansible_play_name", name);
    if (!run->hosts.len)
        run_tell(run, NEWS_PLAY, name);
    if (!matched.len)
        run_tell(run, NEWS_NO_HOSTS, "");
    serial = value_as_list(project->arena, serial);
    for (size_t done = 0, turn = 0, size;
         done < run->hosts.len && !run->aborted && !run->batches_ended; done += size, turn++) {
        if (batch_size(serial, turn, run->hosts.len, &size, run->err) < 0)
            return error_wrap(run->err, "%s:%u", play->root->file, play->root->line);
        size = MIN(size, run->hosts.len - done);
        run->batch = (struct host_list){run->hosts.items + done, size, size};
        if (run_batch(run, &vars, name) < 0)
            return -1;
    }
    return 0;
}

int playbook_run_plays(struct playbook_run *run, struct play_list plays, struct error *err) {
    run->err = err;
    for (size_t i = 0; i < plays.len && !run->aborted; i++)
        if (run_play(run, plays.items[i]) < 0)
            return -1;
    if (run->options.start_at)
        project_warn(run->project, "no task is named '%s'", run->options.start_at);
    int code = 0;
    for (size_t i = 0; i < run->tallies->map.len; i++) {
        const struct host_state *state = run->tallies->map.entries[i].value->object.data;
        code = MAX(code, state->unreachable ? PLAYBOOK_EXIT_UNREACHABLE
                         : state->failed    ? PLAYBOOK_EXIT_FAILED
                                            : 0);
    }
    return code;
}

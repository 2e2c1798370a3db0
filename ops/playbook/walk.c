/* The way through a play's tree. Each node gets the hosts that reach it, and a host that fails is
 * passed over from there on, until a rescue takes it up. */
#include "ops/playbook/action.h"

#include "base/glob.h"
#include "ops/playbook/links.h"
#include "ops/playbook/review.h"
#include "render/playbook/words.h"

#include <stdlib.h>

enum {
    MAX_HANDLER_ROUNDS = 100,
};

static int walk_node(struct playbook_run *run, const struct task *node, struct host_list hosts);

int walk_tasks(struct playbook_run *run, struct task_list tasks, struct host_list hosts) {
    for (size_t i = 0; i < tasks.len && !run->play_ended; i++)
        if (walk_node(run, tasks.items[i], hosts) < 0)
            return -1;
    return 0;
}

/* Lets the hosts that have failed go on, and returns them. */
static struct host_list pardon(struct playbook_run *run, struct arena *arena,
                               struct host_list hosts) {
    struct host_list failed = {0};
    for (size_t i = 0; i < hosts.len; i++) {
        struct host_state *state = state_of(run, hosts.items[i]);
        if (state->failed)
            host_list_add(arena, &failed, hosts.items[i]);
        state->failed = false;
    }
    run->failures += failed.len;
    return failed;
}

static void condemn(struct playbook_run *run, struct host_list hosts) {
    for (size_t i = 0; i < hosts.len; i++)
        state_of(run, hosts.items[i])->failed = true;
    run->failures += hosts.len;
}

static int walk_block(struct playbook_run *run, struct arena *arena, const struct task *block,
                      struct host_list hosts) {
    run->rescuers += block->rescue.len > 0;
    int result = walk_tasks(run, block->body, hosts);
    run->rescuers -= block->rescue.len > 0;
    if (result == 0 && block->rescue.len)
        result = walk_tasks(run, block->rescue, pardon(run, arena, hosts));
    if (result < 0 || !block->always.len)
        return result;
    struct host_list failed = pardon(run, arena, hosts);
    result = walk_tasks(run, block->always, hosts);
    condemn(run, failed);
    return result;
}

static int64_t tasks_run(const struct host_state *state) {
    return state->tally.ok + state->tally.failed + state->tally.rescued;
}

/* A role counts as done on a host once any of its tasks has run there. */
static int walk_role(struct playbook_run *run, struct arena *arena, const struct task *node,
                     struct host_list hosts) {
    const struct play_role *role = node->role;
    struct host_list due = {0};
    int64_t *before = arena_array(arena, hosts.len, sizeof *before);
    for (size_t i = 0; i < hosts.len; i++) {
        const struct host_state *state = state_of(run, hosts.items[i]);
        if (!role->repeats && value_get(state->roles_done, role->identity))
            continue;
        before[due.len] = tasks_run(state);
        host_list_add(arena, &due, hosts.items[i]);
    }
    int result = walk_tasks(run, node->body, due);
    for (size_t i = 0; i < due.len; i++) {
        struct host_state *state = state_of(run, due.items[i]);
        if (tasks_run(state) == before[i])
            continue;
        state->roles_done = state->roles_done ?: value_map(run->project->arena);
        value_set_bool(state->roles_done, role->identity, true);
    }
    return result;
}

static void report_on(struct playbook_run *run, const struct task *task,
                      const struct inventory_host *host, const struct value *result) {
    run->watcher.report(
        run->watcher.data,
        &(struct task_report){task, host->name, .status = step_status(result), result});
}

static void fail_on(struct playbook_run *run, struct arena *arena, const struct task *task,
                    struct inventory_host *host, const struct error *err) {
    const struct value *result = step_failure(arena, err->text);
    report_on(run, task, host, result);
    flight_fail(run, task, host, result);
}

static void tell_included(struct playbook_run *run, const struct task *node,
                          const struct inclusion *inclusion) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, "%s for ", node->file);
    for (size_t i = 0; i < inclusion->hosts.len; i++) {
        buf_printf(&text, "%s%s", i ? ", " : "", inclusion->hosts.items[i]->name);
        state_of(run, inclusion->hosts.items[i])->tally.ok++;
    }
    if (inclusion->label)
        buf_printf(&text, " => (item=%s)", inclusion->label);
    run_tell(run, NEWS_INCLUDED, buf_text(&text));
}

/* Gives the node, or NULL if the hosts have failed for want of it. */
static struct task *load_inclusion(struct playbook_run *run, struct arena *arena,
                                   const struct task *include, const struct inclusion *inclusion) {
    struct project *project = run->project;
    struct error err;
    size_t first_lack = project->lack_count;
    struct task *node =
        task_include(project, include, value_copy(project->arena, inclusion->args), &err);
    if (!node || review_refuse(project, first_lack, &err) < 0) {
        for (size_t i = 0; i < inclusion->hosts.len; i++)
            if (!state_of(run, inclusion->hosts.items[i])->failed)
                fail_on(run, arena, include, inclusion->hosts.items[i], &err);
        return NULL;
    }
    node->loop_vars =
        inclusion->loop_vars ? value_copy(project->arena, inclusion->loop_vars) : NULL;
    node->loop_vars_are_foreign = inclusion->is_foreign;
    if (node->role == include->role)
        tell_included(run, node, inclusion);
    return node;
}

static int by_place_in_play(const void *a, const void *b) {
    const struct host_state *left = (*(struct inventory_host *const *)a)->state;
    const struct host_state *right = (*(struct inventory_host *const *)b)->state;
    return (left->place > right->place) - (left->place < right->place);
}

/* All are read before any is run. */
static int walk_inclusions(struct playbook_run *run, const struct task *include,
                           const struct inclusions *all) {
    struct task_list nodes = {0};
    struct value *wanted = value_list(all->arena);
    for (size_t i = 0; i < all->by_item->list.len; i++) {
        const struct value *alike = all->by_item->list.items[i];
        for (size_t j = 0; j < alike->map.len; j++) {
            struct inclusion *inclusion = alike->map.entries[j].value->object.data;
            qsort(inclusion->hosts.items, inclusion->hosts.len, sizeof *inclusion->hosts.items,
                  by_place_in_play);
            task_list_add(all->arena, &nodes, load_inclusion(run, all->arena, include, inclusion));
            value_append(wanted, alike->map.entries[j].value);
        }
    }
    for (size_t i = 0; i < nodes.len && !run->play_ended; i++) {
        const struct inclusion *inclusion = wanted->list.items[i]->object.data;
        if (nodes.items[i] && walk_node(run, nodes.items[i], inclusion->hosts) < 0)
            return -1;
    }
    return 0;
}

static void apply_meta(struct playbook_run *run, const char *word, struct inventory_host *host) {
    struct host_state *state = state_of(run, host);
    if (strcmp(word, "end_host") == 0) {
        state->ended = true;
        run->failures++;
    } else if (strcmp(word, "clear_facts") == 0) {
        host->facts = NULL;
        state->has_facts = false;
    } else if (strcmp(word, "reset_connection") == 0) {
        links_reset(run->links);
    } else if (words_include("end_play end_batch", str_of(word))) {
        run->play_ended = true;
        run->batches_ended = strcmp(word, "end_play") == 0;
    }
}

/* They take part again from the next play on. */
static void clear_errors(struct playbook_run *run) {
    for (size_t i = 0; i < run->hosts.len; i++) {
        struct host_state *state = state_of(run, run->hosts.items[i]);
        state->ended |= state->failed || state->unreachable;
        state->failed = state->unreachable = false;
    }
}

static int walk_meta(struct playbook_run *run, struct arena *arena, const struct task *task,
                     struct host_list hosts) {
    const char *word = value_get_text(task->args, WORDS_RAW, "");
    bool for_all = words_include("end_play end_batch clear_host_errors", str_of(word));
    struct host_list due = {0};
    for (size_t i = 0; i < (for_all ? 1 : hosts.len); i++) {
        struct vars vars = {run->project, arena, hosts.items[i], .task = task};
        struct error err;
        int holds = words_include(META_WORDS, str_of(word))
                        ? keyword_conditions(&vars, &err)
                        : error_set(&err, "the meta '%s' is not supported", word);
        struct value *result = value_map(arena);
        value_set_bool(result, "skipped", true);
        if (holds < 0)
            fail_on(run, arena, task, hosts.items[i], &err);
        else if (!holds)
            report_on(run, task, hosts.items[i], result);
        else
            host_list_add(arena, &due, hosts.items[i]);
    }
    for (size_t i = 0; i < due.len; i++)
        apply_meta(run, word, due.items[i]);
    if (due.len && strcmp(word, "clear_host_errors") == 0)
        clear_errors(run);
    return strcmp(word, "flush_handlers") == 0 ? walk_handlers(run, due, false) : 0;
}

/* Brings the lists of the hosts that are still in the play up to date. */
static void list_hosts_left(struct playbook_run *run, struct arena *arena) {
    if (run->listed_at == run->failures)
        return;
    run->listed_at = run->failures;
    struct project *project = run->project;
    struct value *batch = host_list_names(project->arena, hosts_active(run, arena, run->batch));
    value_set(project->run_vars, "ansible_play_batch", batch);
    value_set(project->run_vars, "play_hosts", batch);
    arena_reset(run->listing);
    value_set(project->run_vars, "ansible_play_hosts",
              host_list_names(run->listing, hosts_active(run, arena, run->hosts)));
}

/* Fails the whole batch if the play allows no more failures. */
static int enforce_limits(struct playbook_run *run, struct vars *vars) {
    bool is_fatal = run->project->settings.any_errors_fatal;
    double allowed_percent = 100;
    if (keyword_flag(vars, "any_errors_fatal", &is_fatal, run->err) < 0 ||
        keyword_number(vars, "max_fail_percentage", &allowed_percent, run->err) < 0)
        return -1;
    size_t failed = 0;
    for (size_t i = 0; i < run->batch.len; i++) {
        const struct host_state *state = state_of(run, run->batch.items[i]);
        failed += state->unreachable || (state->failed && !run->rescuers);
    }
    if (!is_fatal && 100.0 * (double)failed <= allowed_percent * (double)run->batch.len)
        return 0;
    condemn(run, hosts_active(run, vars->arena, run->batch));
    if (!run->rescuers && !run->aborted)
        run_tell(run, NEWS_NO_HOSTS_LEFT, "");
    run->aborted |= !run->rescuers;
    return 0;
}

static bool has_started(struct playbook_run *run, const struct task *task, const char *name) {
    const char *wanted = run->options.start_at;
    if (!wanted || task == run->gathering)
        return true;
    if (!glob_matches(wanted, name) &&
        !glob_matches(wanted, value_get_text(task->keywords, "name", "")))
        return false;
    run->options.start_at = NULL;
    return true;
}

static int walk_action(struct playbook_run *run, struct arena *arena, const struct task *task,
                       struct host_list hosts) {
    list_hosts_left(run, arena);
    const char *name = playbook_task_name(run, arena, task, hosts.items[0]);
    if ((!task->is_handler && !playbook_task_is_wanted(run, task)) || !has_started(run, task, name))
        return 0;
    run_tell(run, task->is_handler ? NEWS_HANDLER : NEWS_TASK, name);
    if (strcmp(task->action, "meta") == 0)
        return walk_meta(run, arena, task, hosts);
    struct vars vars = {run->project, arena, hosts.items[0], .task = task};
    struct inclusions inclusions = {value_list(arena), arena};
    const struct action *action = action_find(task->action);
    bool once = false;
    size_t failures = run->failures;
    if (keyword_flag(&vars, "run_once", &once, run->err) < 0)
        return error_wrap(run->err, "%s:%u", task->file, task->line);
    if (flight_run(run, task, hosts, once || (action && action->runs_once), &inclusions) < 0 ||
        (run->failures != failures && enforce_limits(run, &vars) < 0))
        return -1;
    return walk_inclusions(run, task, &inclusions);
}

static int walk_node(struct playbook_run *run, const struct task *node, struct host_list hosts) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    hosts = hosts_active(run, arena, hosts);
    if (!hosts.len)
        return 0;
    if (node->action)
        return walk_action(run, arena, node, hosts);
    return (node->role != node->parent->role ? walk_role : walk_block)(run, arena, node, hosts);
}

static bool is_named(struct playbook_run *run, struct arena *arena, const struct task *handler,
                     struct inventory_host *host, const char *name) {
    if (!value_get(handler->keywords, "name"))
        return false;
    const char *full = playbook_task_name(run, arena, handler, host);
    return strcmp(full, name) == 0 ||
           (handler->role && strcmp(full + strlen(handler->role->name) + strlen(" : "), name) == 0);
}

static bool listens_to(struct arena *arena, const struct task *handler, const char *name) {
    const struct value *topics = value_as_list(arena, value_get(handler->keywords, "listen"));
    for (size_t i = 0; i < topics->list.len; i++)
        if (value_is_text(topics->list.items[i], name))
            return true;
    return false;
}

/* Of handlers with one name the last counts, and so does the last use of a role's listener. */
int walk_notify(struct playbook_run *run, struct inventory_host *host, const char *name) {
    struct arena *lasting = run->project->arena;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct host_state *state = state_of(run, host);
    struct value *heard = value_map(arena);
    bool named = false;
    state->notified = state->notified ?: value_map(lasting);
    for (size_t i = run->play->handlers.len; i--;) {
        const struct task *handler = run->play->handlers.items[i];
        bool answers = !named && (named = is_named(run, arena, handler, host, name));
        if (!answers && !listens_to(arena, handler, name))
            continue;
        const char *place = arena_printf(arena, "%s:%u", handler->file, handler->line);
        if (!value_get(heard, place))
            value_put(state->notified, value_int(lasting, (int64_t)i), value_bool(lasting, true));
        value_set_bool(heard, place, true);
    }
    if (heard->map.len)
        return 0;
    if (run->project->settings.error_on_missing_handler)
        return error_set(run->err, "no handler is named '%s', or listens to that", name);
    project_warn(run->project, "no handler is named '%s', or listens to that", name);
    return 0;
}

/* 1 if any handler ran. */
static int run_notified(struct playbook_run *run, struct host_list hosts, bool even_failed) {
    int ran = 0;
    for (size_t i = 0; i < run->play->handlers.len && !run->play_ended; i++) {
        CLEANUP(arena_freep) struct arena *arena = arena_new();
        const struct value *place = value_int(arena, (int64_t)i);
        struct host_list due = {0};
        for (size_t j = 0; j < hosts.len; j++) {
            struct value *notified = state_of(run, hosts.items[j])->notified;
            if (notified && value_remove(notified, place))
                host_list_add(arena, &due, hosts.items[j]);
        }
        struct host_list failed = even_failed ? pardon(run, arena, due) : (struct host_list){0};
        if (due.len && walk_node(run, run->play->handlers.items[i], due) < 0)
            return -1;
        condemn(run, failed);
        ran |= due.len > 0;
    }
    return ran;
}

int walk_handlers(struct playbook_run *run, struct host_list hosts, bool even_failed) {
    if (run->flushing)
        return error_set(run->err, "a handler cannot flush handlers");
    run->flushing = true;
    int ran = 1;
    for (int round = 0; ran > 0 && round < MAX_HANDLER_ROUNDS; round++)
        ran = run_notified(run, hosts, even_failed);
    run->flushing = false;
    return ran > 0 ? error_set(run->err, "handlers notify each other without end") : ran;
}

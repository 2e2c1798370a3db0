#include "ops/playbook/step.h"

#include "base/clock.h"
#include "base/merge.h"
#include "ops/playbook/action.h"
#include "render/playbook/words.h"

enum phase {
    PHASE_ITEM,
    PHASE_TRY,
    PHASE_ACT,
};

struct value *step_failure(struct arena *arena, const char *message) {
    struct value *result = value_map(arena);
    value_set_bool(result, "changed", false);
    value_set_bool(result, "failed", true);
    value_set_text(result, "msg", message);
    return result;
}

static struct value *failure_here(struct step *step, const struct error *err) {
    return step_failure(step->arena, arena_printf(step->arena, "%s:%u: %s", step->task->file,
                                                  step->task->line, err->text));
}

static struct value *skipped(struct arena *arena, const char *key, const char *reason) {
    struct value *result = value_map(arena);
    value_set_bool(result, "changed", false);
    value_set_bool(result, "skipped", true);
    value_set_text(result, key, reason);
    return result;
}

static struct value *condition_unmet(struct arena *arena) {
    return skipped(arena, "skip_reason", "Conditional result was False");
}

enum task_status step_status(const struct value *result) {
    return flag_of(result, "unreachable") ? STATUS_UNREACHABLE
           : flag_of(result, "failed")    ? STATUS_FAILED
           : flag_of(result, "skipped")   ? STATUS_SKIPPED
           : flag_of(result, "changed")   ? STATUS_CHANGED
                                          : STATUS_OK;
}

void step_report(struct step *step, const struct value *result, bool is_item, bool is_ignored) {
    struct task_report report = {
        step->task,
        step->host->name,
        step->delegate ? step->delegate->name : NULL,
        step_status(result),
        result,
        .item = !is_item            ? NULL
                : step->vars.no_log ? "None"
                                    : step->label,
        .had_items = !is_item && step->items && step->items->list.len,
        .is_ignored = is_ignored,
        .is_for_show = step->action && step->action->is_for_show && !step->vars.no_log &&
                       !flag_of(step->args, "quiet"),
        .shows_diff = step->diff,
    };
    if (step->vars.no_log) {
        struct value *censored = value_map(step->arena);
        value_set_text(censored, "censored", "the task has no_log, so its result is not shown");
        value_set_bool(censored, "changed", flag_of(result, "changed"));
        report.result = censored;
    }
    step->run->watcher.report(step->run->watcher.data, &report);
}

static void set_local(struct step *step, const char *name, struct value *value, bool is_foreign) {
    value_remove(step->vars.foreign_locals, value_text(step->arena, name));
    value_set(is_foreign ? step->vars.foreign_locals : step->vars.locals, name, value);
}

static const struct value *loop_control(const struct step *step, const char *name) {
    return value_get(value_get(step->task->keywords, "loop_control"), name);
}

/* A name that is undefined is one more that is not found. */
static struct value *expand_candidates(struct step *step, const struct value *raw,
                                       struct error *err) {
    struct value *whole = vars_expand(&step->vars, raw, err);
    if (whole || !step->run->project->saw_undefined || raw->type == VALUE_STR)
        return whole;
    bool is_map = raw->type == VALUE_MAP;
    whole = is_map ? value_map(step->arena) : value_list(step->arena);
    for (size_t i = 0; i < (is_map ? raw->map.len : raw->list.len); i++) {
        struct value *part =
            expand_candidates(step, is_map ? raw->map.entries[i].value : raw->list.items[i], err);
        if (part && is_map)
            value_put(whole, raw->map.entries[i].key, part);
        else if (part)
            value_append(whole, part);
    }
    return whole;
}

static struct value *find_items(struct step *step, struct error *err) {
    const struct task *task = step->task;
    struct project *project = step->run->project;
    project->saw_foreign = false;
    struct value *items = task->loop_lookup && strcmp(task->loop_lookup, "first_found") == 0
                              ? expand_candidates(step, task->loop, err)
                              : vars_expand(&step->vars, task->loop, err);
    if (items && task->loop_lookup)
        items = vars_query(&step->vars, task->loop_lookup, value_as_list(step->arena, items), err);
    step->items_are_foreign = project->saw_foreign;
    if (items && items->type != VALUE_LIST) {
        error_format(err, 0, "loop needs a list, not %s", value_type_name(items));
        return NULL;
    }
    return items;
}

static struct value *loop_facts(struct step *step, size_t index) {
    const struct value *items = step->items;
    int64_t at = (int64_t)index, len = (int64_t)items->list.len;
    struct value *loop = value_map(step->arena);
    value_set(loop, "allitems", step->items);
    value_set_int(loop, "index", at + 1);
    value_set_int(loop, "index0", at);
    value_set_int(loop, "revindex", len - at);
    value_set_int(loop, "revindex0", len - at - 1);
    value_set_int(loop, "length", len);
    value_set_bool(loop, "first", at == 0);
    value_set_bool(loop, "last", at == len - 1);
    if (at)
        value_set(loop, "previtem", items->list.items[index - 1]);
    if (at < len - 1)
        value_set(loop, "nextitem", items->list.items[index + 1]);
    return loop;
}

static void enter_item(struct step *step) {
    struct arena *arena = step->arena;
    size_t index = step->results->list.len;
    const struct value *control = value_get(step->task->keywords, "loop_control");
    const char *name = value_get_text(control, "loop_var", "item");
    const char *index_name = value_get_text(control, "index_var", NULL);
    struct value *item = step->items->list.items[index], *vars = step->loop_vars = value_map(arena);
    value_set(vars, name, item);
    value_set_text(vars, "ansible_loop_var", name);
    if (index_name) {
        value_set_int(vars, index_name, (int64_t)index);
        value_set_text(vars, "ansible_index_var", index_name);
    }
    if (words_boolean(loop_control(step, "extended")) > 0)
        value_set(vars, "ansible_loop", loop_facts(step, index));
    for (size_t i = 0; i < vars->map.len; i++)
        set_local(step, vars->map.entries[i].key->str.data, vars->map.entries[i].value,
                  step->items_are_foreign);
    struct error ignored;
    const struct value *label = loop_control(step, "label");
    step->label =
        words_as_text(arena, label ? vars_expand(&step->vars, label, &ignored) ?: label : item);
}

static void drop_omitted(struct value *value) {
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        drop_omitted(value->list.items[i]);
    for (size_t i = value->type == VALUE_MAP ? value->map.len : 0; i--;) {
        if (value_is_text(value->map.entries[i].value, VARS_OMIT))
            value_remove(value, value->map.entries[i].key);
        else
            drop_omitted(value->map.entries[i].value);
    }
}

static int lay_over(struct step *step, struct value *args, const struct value *raw,
                    const char *what, struct error *err) {
    const struct value *more = raw ? vars_expand(&step->vars, raw, err) : NULL;
    if (raw && !value_is(more, VALUE_MAP))
        return more ? error_set(err, "%s must be a mapping, or key=value pairs", what) : -1;
    if (more)
        merge_shallow(args, more);
    return 0;
}

static int add_defaults(struct step *step, const struct task *node, struct value *args,
                        struct error *err) {
    if (node->parent && add_defaults(step, node->parent, args, err) < 0)
        return -1;
    const struct value *all = value_get(node->keywords, "module_defaults");
    const char *name = step->task->action;
    if (!all)
        return 0;
    return lay_over(step, args,
                    value_get(all, name)
                        ?: value_get(all, arena_printf(step->arena, "ansible.builtin.%s", name)),
                    "module_defaults", err);
}

static int find_arguments(struct step *step, struct error *err) {
    const struct task *task = step->task;
    struct value *args = step->args = value_map(step->arena), *raw = value_map(step->arena);
    const struct value *more = value_get(task->keywords, "args"), *whole = NULL;
    merge_shallow(raw, task->args);
    if (task_is_include(task)) /* That is templated for each task that it reaches. */
        value_remove(raw, value_text(step->arena, "apply"));
    if (!action_takes_words(task->action))
        whole = value_remove(raw, value_text(step->arena, WORDS_RAW));
    for (size_t i = 0; step->action && step->action->expressions && i < raw->map.len; i++)
        if (value_is_text(raw->map.entries[i].key, step->action->expressions))
            value_remove(raw, raw->map.entries[i].key);
    step->run->project->saw_foreign = false;
    if (add_defaults(step, task, args, err) < 0 ||
        lay_over(step, args, value_is(more, VALUE_STR) ? more : NULL, "args", err) < 0 ||
        lay_over(step, args, whole, "the arguments", err) < 0 ||
        lay_over(step, args, raw, "the arguments", err) < 0)
        return -1;
    step->args_are_foreign = step->run->project->saw_foreign;
    drop_omitted(args);
    return 0;
}

static int find_delegate(struct step *step, struct error *err) {
    struct value *named = NULL;
    if (value_get(step->task->keywords, "local_action"))
        named = value_text(step->arena, "localhost");
    else if (keyword_value(&step->vars, "delegate_to", &named, err) < 0)
        return -1;
    if (value_truthy(named))
        step->delegate = inventory_delegate(step->run->project->inventory,
                                            str_of(words_as_text(step->arena, named)));
    return 0;
}

/* Gives the result of an item that ends here, or NULL if the action is to run. */
static struct value *prepare_item(struct step *step) {
    const struct playbook_settings *settings = &step->run->project->settings;
    struct error err;
    if (step->items)
        enter_item(step);
    step->delegate = NULL;
    step->tries = 0;
    step->check = step->run->options.check;
    step->diff = settings->diff;
    bool hides = settings->no_log;
    bool unsure = keyword_flag(&step->vars, "no_log", &hides, &err) < 0;
    step->vars.no_log |= hides || unsure;
    struct error unmet;
    int holds = keyword_conditions(&step->vars, &unmet);
    if (holds <= 0)
        return holds ? failure_here(step, &unmet) : condition_unmet(step->arena);
    if (unsure || keyword_flag(&step->vars, "check_mode", &step->check, &err) < 0 ||
        keyword_flag(&step->vars, "diff", &step->diff, &err) < 0 || find_delegate(step, &err) < 0 ||
        find_arguments(step, &err) < 0)
        return failure_here(step, &err);
    return NULL;
}

static void add_lines(struct arena *arena, struct value *result, const char *name) {
    const struct value *text = value_get(result, name);
    const char *key = arena_printf(arena, "%s_lines", name);
    if (!value_is(text, VALUE_STR) || value_get(result, key))
        return;
    struct value *lines = value_list(arena);
    for (struct str rest = text->str, line; str_next_field(&rest, '\n', &line);)
        value_append(
            lines, value_str(arena, str_slice(line, 0, line.len - str_ends_with(line, STR("\r")))));
    value_set(result, key, lines);
}

/* Later items of the loop see them at once. */
static int note_facts(struct step *step, const struct value *facts, struct error *err) {
    enum fact_kind kind = step->action ? step->action->facts : FACTS_GATHERED;
    bool to_delegate = false;
    if (step->delegate && keyword_flag(&step->vars, "delegate_facts", &to_delegate, err) < 0)
        return -1;
    struct value *kept = value_map(step->arena), *pair = value_list(step->arena);
    bool is_foreign = kind == FACTS_GATHERED || step->args_are_foreign;
    for (size_t i = 0; i < facts->map.len; i++) {
        const struct value_entry *fact = &facts->map.entries[i];
        if (fact->key->type != VALUE_STR ||
            (kind == FACTS_GATHERED && vars_is_reserved(fact->key->str)))
            continue;
        value_put(kept, fact->key, fact->value);
        if (kind == FACTS_SET && !to_delegate)
            set_local(step, fact->key->str.data, fact->value, is_foreign);
    }
    step->facts_are_foreign |= is_foreign;
    value_append(pair, value_object(step->arena, NULL, to_delegate ? step->delegate : NULL));
    value_append(pair, kept);
    value_append(step->facts, pair);
    return 0;
}

/* Gives 1, 0 or -1; or 2 if the task has no such keyword. */
static int holds(struct step *step, const char *keyword, struct error *err) {
    const struct value *conditions = value_get(step->task->keywords, keyword), *unmet;
    if (!conditions || conditions->type == VALUE_NULL)
        return 2;
    int truth = vars_test(&step->vars, conditions, &unmet, err);
    return truth < 0 ? error_wrap(err, "%s", keyword) : truth;
}

static int apply_verdicts(struct step *step, struct value *result, struct error *err) {
    if (flag_of(result, "skipped"))
        return 0;
    int changed = holds(step, "changed_when", err);
    if (changed == 0 || changed == 1)
        value_set_bool(result, "changed", changed);
    int failed = changed < 0 ? -1 : holds(step, "failed_when", err);
    if (failed == 0 || failed == 1) {
        value_set_bool(result, "failed", failed);
        value_set_bool(result, "failed_when_result", failed);
    }
    return failed < 0 ? -1 : 0;
}

static void rest_for(struct step *step, double seconds) {
    step->wait = STEP_RESTS;
    step->wake_at_ms = clock_monotonic_ms() + (int64_t)(seconds * 1000);
}

/* 1 if there will be another try. */
static int plan_retry(struct step *step, struct value *result, struct error *err) {
    double retries = 3, delay_s = 5;
    if (!value_get(step->task->keywords, "until"))
        return 0;
    value_set_int(result, "attempts", ++step->tries);
    int satisfied = holds(step, "until", err);
    if (satisfied)
        return satisfied < 0 ? -1 : 0;
    if (keyword_number(&step->vars, "retries", &retries, err) < 0 ||
        keyword_number(&step->vars, "delay", &delay_s, err) < 0)
        return -1;
    int64_t left = (int64_t)retries - step->tries + 1;
    if (left <= 0) {
        value_set_int(result, "attempts", step->tries - 1);
        value_set_bool(result, "failed", true);
        return 0;
    }
    run_tell(step->run, NEWS_RETRY,
             arena_printf(step->arena, "[%s]: %s (%lld retries left).", step->host->name,
                          playbook_task_name(step->run, step->arena, step->task, step->host),
                          (long long)left));
    rest_for(step, delay_s);
    return 1;
}

/* Completes the result of a try. 1 if there will be another. */
static int judge(struct step *step, struct value *result, struct error *err) {
    if (flag_of(result, "unreachable"))
        return 0;
    add_lines(step->arena, result, "stdout");
    add_lines(step->arena, result, "stderr");
    value_set_bool(result, "changed", flag_of(result, "changed"));
    if (!value_get(result, "failed"))
        value_set_bool(result, "failed", value_get_int(result, "rc", 0) != 0);
    const char *name = value_get_text(step->task->keywords, "register", NULL);
    if (name)
        set_local(step, name, result, true);
    const struct value *facts = value_get(result, "ansible_facts");
    if ((value_is(facts, VALUE_MAP) && note_facts(step, facts, err) < 0) ||
        apply_verdicts(step, result, err) < 0)
        return -1;
    return plan_retry(step, result, err);
}

static struct value *sum_up(struct step *step) {
    struct value *whole = value_map(step->arena);
    bool changed = false, failed = false, unreachable = false, all_skipped = true;
    for (size_t i = 0; i < step->results->list.len; i++) {
        const struct value *result = step->results->list.items[i];
        changed |= flag_of(result, "changed");
        failed |= flag_of(result, "failed");
        unreachable |= flag_of(result, "unreachable");
        all_skipped &= flag_of(result, "skipped");
    }
    value_set(whole, "results", step->results);
    value_set_bool(whole, "changed", changed);
    value_set_bool(whole, "skipped", all_skipped);
    if (failed || unreachable)
        value_set_bool(whole, unreachable ? "unreachable" : "failed", true);
    value_set_text(whole, "msg",
                   failed        ? "One or more items failed"
                   : all_skipped ? "All items skipped"
                                 : "All items completed");
    return whole;
}

static void finish(struct step *step, struct value *result) {
    step->result = result;
    step->wait = STEP_DONE;
}

/* False if the step now waits, or is done. */
static bool leave_item(struct step *step, struct value *result) {
    if (!step->items) {
        finish(step, result);
        return false;
    }
    merge_shallow(result, step->loop_vars);
    value_append(step->results, result);
    step_report(step, result, true, false);
    step->phase = PHASE_ITEM;
    if (step->results->list.len == step->items->list.len || flag_of(result, "unreachable")) {
        finish(step, sum_up(step));
        return false;
    }
    struct error ignored;
    double pause_s = 0;
    const struct value *pause = loop_control(step, "pause");
    if (pause && (pause = vars_expand(&step->vars, pause, &ignored)) &&
        number_of(pause, "pause", &pause_s, &ignored) == 0 && pause_s > 0)
        rest_for(step, pause_s);
    return pause_s <= 0;
}

/* NULL if the step now waits. */
static struct value *act(struct step *step, struct value *reply) {
    struct error err;
    step->request = NULL;
    step->wait = STEP_ASKS;
    step->wake_at_ms = 0;
    struct value *result = flag_of(reply, "unreachable") ? reply : action_run(step, reply, &err);
    step->turn++;
    if (result && (step->request || step->wake_at_ms)) {
        step->wait = step->request ? STEP_ASKS : STEP_RESTS;
        return NULL;
    }
    int again = judge(step, result = result ?: failure_here(step, &err), &err);
    step->phase = PHASE_TRY;
    if (again < 0)
        merge_shallow(result, failure_here(step, &err));
    return again > 0 ? NULL : result;
}

void step_resume(struct step *step, struct value *reply) {
    for (;; reply = NULL) {
        struct value *result = step->phase == PHASE_ITEM ? prepare_item(step) : NULL;
        if (step->phase != PHASE_ACT) {
            step->turn = 0;
            step->memo = NULL;
            step->phase = PHASE_ACT;
        }
        if (!(result = result ?: act(step, reply)) || !leave_item(step, result))
            return;
    }
}

/* A loop over something undefined is no failure if the condition is there to guard against that. */
static struct value *without_items(struct step *step, const struct error *err) {
    struct error ignored;
    if (!step->items)
        return keyword_conditions(&step->vars, &ignored) == 0 ? condition_unmet(step->arena)
                                                              : failure_here(step, err);
    struct value *result = skipped(step->arena, "skipped_reason", "No items in the list");
    value_set(result, "results", step->results);
    return result;
}

struct step *step_start(struct playbook_run *run, const struct task *task,
                        struct inventory_host *host) {
    struct arena *arena = arena_new();
    struct step *step = arena_alloc(arena, sizeof *step);
    *step = (struct step){
        run,
        task,
        host,
        arena,
        .vars = {run->project, arena, host, task, value_map(arena),
                 .foreign_locals = value_map(arena)},
        .results = value_list(arena),
        .facts = value_list(arena),
        .inclusions = value_list(arena),
        .action = action_find(task->action),
    };
    struct error err;
    /* A no_log that depends on the item cannot be known yet, so it counts until there is one. */
    bool hides = run->project->settings.no_log;
    step->vars.no_log =
        task->loop && (keyword_flag(&step->vars, "no_log", &hides, &err) < 0 || hides);
    if (task->loop && !value_truthy(step->items = find_items(step, &err))) {
        finish(step, without_items(step, &err));
    } else {
        step->vars.no_log = false;
        step_resume(step, NULL);
    }
    return step;
}

void step_free(struct step *step) {
    arena_free(step->arena);
}

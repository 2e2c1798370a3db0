/* Names and tags. */
#include "ops/playbook/runner.h"

#include "render/playbook/words.h"

/* A name that cannot be templated, as one that mentions `item`, stays as it is written. */
static const char *templated(struct vars *vars, const struct value *name) {
    struct error ignored;
    return words_as_text(vars->arena, vars_expand(vars, name, &ignored) ?: name);
}

const char *playbook_play_name(struct playbook_run *run, const struct play *play) {
    struct arena *arena = run->project->arena;
    struct vars vars = {run->project, arena, .task = play->root};
    const struct value *name = value_get(play->root->keywords, "name");
    const struct value *parts =
        value_as_list(arena, value_truthy(name) ? name : value_get(play->root->keywords, "hosts"));
    CLEANUP(buf_free) struct buf text = {0};
    for (size_t i = 0; i < parts->list.len; i++)
        buf_printf(&text, "%s%s", i ? "," : "", templated(&vars, parts->list.items[i]));
    return arena_str(arena, buf_str(&text)).data;
}

const char *playbook_task_name(struct playbook_run *run, struct arena *arena,
                               const struct task *task, struct inventory_host *host) {
    struct vars vars = {run->project, arena, host, .task = task};
    const struct value *given = value_get(task->keywords, "name");
    const char *name = task->action;
    if (value_truthy(given))
        name = templated(&vars, given);
    else if (value_get(task->keywords, arena_printf(arena, "ansible.builtin.%s", name)))
        name = arena_printf(arena, "ansible.builtin.%s", name);
    if (!value_truthy(given) && strcmp(task->action, "include_role") == 0)
        name = arena_printf(arena, "%s : %s", name, value_get_text(task->args, "name", ""));
    return task->role ? arena_printf(arena, "%s : %s", task->role->name, name) : name;
}

static void add_tags(struct value *tags, const struct value *given) {
    struct arena *arena = tags->map.arena;
    for (size_t i = 0; given->type == VALUE_LIST && i < given->list.len; i++)
        add_tags(tags, given->list.items[i]);
    if (given->type == VALUE_LIST || given->type == VALUE_NULL)
        return;
    for (struct str rest = str_of(words_as_text(arena, given)), tag;
         str_next_field(&rest, ',', &tag);)
        value_put(tags, value_str(arena, str_trim(tag)), value_bool(arena, true));
}

struct value *playbook_task_tags(struct playbook_run *run, struct arena *arena,
                                 const struct task *task) {
    struct value *tags = value_map(arena);
    struct vars vars = {run->project, arena, .task = task};
    struct error ignored;
    for (const struct task *node = task; node; node = node->parent) {
        const struct value *given = value_get(node->keywords, "tags");
        if (given)
            add_tags(tags, vars_expand(&vars, given, &ignored) ?: given);
    }
    return tags;
}

static bool lists(const struct value *list, const char *word) {
    for (size_t i = 0; i < items_of(list).len; i++)
        if (value_is_text(list->list.items[i], word))
            return true;
    return false;
}

/* Whether the list names one of the tags, or by one of its special words the task as a whole. */
static bool selects(const struct value *list, const struct value *tags, bool whole_counts) {
    for (size_t i = 0; i < items_of(list).len; i++)
        if (value_find(tags, list->list.items[i]))
            return true;
    return lists(list, "untagged") && !tags->map.len
               ? true
               : whole_counts && (lists(list, "all") || (lists(list, "tagged") && tags->map.len));
}

bool playbook_task_is_wanted(struct playbook_run *run, const struct task *task) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    const struct value *tags = playbook_task_tags(run, arena, task);
    const struct value *only = run->options.tags, *skipped = run->options.skip_tags;
    bool always = value_get(tags, "always"), never = value_get(tags, "never");
    bool wanted = always || (only ? selects(only, tags, !never) : !never);
    return wanted && !selects(skipped, tags, !(always && lists(skipped, "all")));
}

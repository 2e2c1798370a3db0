#include "ops/playbook/review.h"

#include "agent/nearest.h"
#include "agent/playbook/task.h"
#include "ops/playbook/action.h"
#include "render/playbook/words.h"

enum {
    MAX_LACKS_SHOWN = 12,
};

struct review {
    struct project *project;
    int (*visit)(void *data, struct task *task);
    void *data;
    struct value *followed; /* The includes that have been read, so that none is read twice. */
    struct error *err;
};

enum action_form review_form_of(const char *action) {
    const struct action *own = action_find(action);
    const struct task_module *module =
        task_module_find(str_of(own && own->module ? own->module : action));
    if (module)
        return module->free_form ? ACTION_COMMAND : ACTION_KEYED;
    return own && !own->module ? ACTION_KEYED : ACTION_UNKNOWN;
}

const char *review_hint(struct arena *arena, const struct lack *lack) {
    if (strcmp(lack->kind, "module") != 0)
        return "";
    struct nearest nearest = {.given = str_of(lack->name)};
    for (size_t i = 0; task_module_at(i); i++)
        nearest_offer(&nearest, task_module_at(i)->name);
    for (size_t i = 0; action_at(i); i++)
        nearest_offer(&nearest, action_at(i)->name);
    return nearest_hint(&nearest, arena);
}

static bool takes(struct arg_rows rows, const char *key, const struct value *value) {
    for (const struct arg_spec *row = rows.items; row < rows.items + rows.len; row++) {
        if (row->type == ARG_KEYWORDS)
            return true;
        if ((row->name && strcmp(key, row->name) == 0) ||
            (row->alias && words_include(row->alias, str_of(key))))
            return row->type != ARG_REFUSED || !value_truthy(value) || words_boolean(value) == 0 ||
                   (value->type == VALUE_STR && words_have_template(value->str));
    }
    return false;
}

static void review_arguments(struct project *project, const struct task *task) {
    const struct action *own = action_find(task->action);
    const char *name = own ? own->module : task->action;
    const struct task_module *module = name ? task_module_find(str_of(name)) : NULL;
    if (!module && !(own && own->args))
        return;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct arg_rows rows = args_rows(scratch, own && own->args ? own->args : module->args);
    for (size_t i = 0; i < task->args->map.len; i++) {
        const struct value_entry *entry = &task->args->map.entries[i];
        const char *key = words_as_text(scratch, entry->key);
        if (takes(rows, key, entry->value) || strcmp(key, WORDS_RAW) == 0 ||
            (own && own->extra_args && words_include(own->extra_args, str_of(key))))
            continue;
        project_lacks(project,
                      (struct lack){task->file, entry->key->line ?: task->line, "argument",
                                    arena_printf(project->arena, "%s: %s", task->action, key),
                                    .doubt = task->doubt});
    }
}

static bool is_fixed(const struct value *args) {
    for (size_t i = 0; i < args->map.len; i++) {
        const struct value *value = args->map.entries[i].value;
        if (value->type == VALUE_STR && words_have_template(value->str))
            return false;
    }
    return true;
}

static int review_task(void *data, struct task *task);

/* Reads into a stand-in for the play, since including a role adds to that. */
static int follow(struct review *review, const struct task *include) {
    struct project *project = review->project;
    struct arena *arena = project->arena;
    const char *key = arena_printf(arena, "%s %s %d", include->file,
                                   words_as_text(arena, include->args), !include->doubt);
    if (!is_fixed(include->args) || value_get(review->followed, key))
        return 0;
    value_set_bool(review->followed, key, true);
    struct play play = *include->play;
    play.handlers = (struct task_list){0};
    play.role_defaults = value_copy(arena, play.role_defaults);
    play.role_vars = value_copy(arena, play.role_vars);
    play.role_names = value_map(arena);
    struct task parent = *include->parent, copy = *include;
    parent.play = copy.play = &play;
    copy.parent = &parent;
    size_t first = project->lack_count;
    /* What cannot be read yet is the run's to report: an earlier task may create it. */
    const struct task *node = task_include(project, &copy, include->args, review->err);
    int result = node ? task_list_visit(node->body, review_task, review)
                            ?: task_list_visit(play.handlers, review_task, review)
                      : 0;
    for (size_t i = first; include->doubt && i < project->lack_count; i++)
        project->lacks[i].doubt = include->doubt;
    return result;
}

static int review_task(void *data, struct task *task) {
    struct review *review = data;
    review_arguments(review->project, task);
    const char *word = value_get_text(task->args, WORDS_RAW, "");
    if (strcmp(task->action, "meta") == 0 && !words_include(META_WORDS, str_of(word)))
        project_lacks(review->project, (struct lack){task->file, task->line, "meta", .name = word});
    if (review->visit && review->visit(review->data, task) < 0)
        return -1;
    return task_is_include(task) ? follow(review, task) : 0;
}

int review_play(struct project *project, struct play *play,
                int (*visit)(void *data, struct task *task), void *data, struct error *err) {
    struct review review = {project, visit, data, value_map(project->arena), err};
    for (size_t i = 0; i < PLAY_SECTIONS; i++)
        if (task_list_visit(play->sections[i], review_task, &review) < 0)
            return -1;
    return task_list_visit(play->handlers, review_task, &review);
}

int review_refuse(const struct project *project, size_t first, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    size_t count = 0;
    for (size_t i = first; i < project->lack_count; i++) {
        const struct lack *lack = &project->lacks[i];
        if (lack->doubt || ++count > MAX_LACKS_SHOWN)
            continue;
        buf_printf(&text, "%s%s:%u: the %s '%s'%s%s is not supported.%s", text.len ? "\n" : "",
                   lack->file, lack->line, lack->kind, lack->name, lack->note ? " " : "",
                   lack->note ?: "", review_hint(project->arena, lack));
    }
    if (count > MAX_LACKS_SHOWN)
        buf_printf(&text, "\n'mangrove check' lists %zu more.", count - MAX_LACKS_SHOWN);
    return count ? error_set_code(err, -PLAYBOOK_EXIT_UNREADABLE, "%s", buf_text(&text)) : 0;
}

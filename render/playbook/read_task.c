/* Reads tasks and blocks, and what they import or include. */
#include "render/playbook/reader.h"

#include "base/merge.h"
#include "render/playbook/plugins.h"
#include "render/playbook/vars.h"
#include "render/playbook/words.h"

void *reader_fail(struct reader *reader, const struct task *node, const char *format, ...) {
    CLEANUP(buf_free) struct buf cause = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&cause, format, args);
    va_end(args);
    error_format(reader->err, -PLAYBOOK_EXIT_UNREADABLE, "%s:%u: %s", node->file, node->line,
                 buf_text(&cause));
    return NULL;
}

void task_list_add(struct arena *arena, struct task_list *list, struct task *task) {
    list->items = arena_grow(arena, list->items, list->len, &list->cap, sizeof task);
    list->items[list->len++] = task;
}

int task_list_visit(struct task_list tasks, int (*visit)(void *data, struct task *task),
                    void *data) {
    for (size_t i = 0; i < tasks.len; i++) {
        struct task *task = tasks.items[i];
        if ((task->action && visit(data, task) < 0) ||
            task_list_visit(task->body, visit, data) < 0 ||
            task_list_visit(task->rescue, visit, data) < 0 ||
            task_list_visit(task->always, visit, data) < 0)
            return -1;
    }
    return 0;
}

const struct value *task_keyword(const struct task *task, const char *name) {
    for (; task; task = task->parent) {
        const struct value *value = value_get(task->keywords, name);
        if (value && value->type != VALUE_NULL)
            return value;
    }
    return NULL;
}

bool task_is_include(const struct task *task) {
    return task->action && words_include("include_tasks include_role", str_of(task->action));
}

/* `vars` may be a list of maps. */
static bool read_vars(struct reader *reader, struct task *node) {
    struct arena *arena = reader->project->arena;
    const struct value *maps = value_as_list(arena, value_get(node->keywords, "vars"));
    struct value *vars = maps->list.len ? value_map(arena) : NULL;
    for (size_t i = 0; i < maps->list.len; i++) {
        if (maps->list.items[i]->type != VALUE_MAP)
            return reader_fail(reader, node, "vars must be a mapping");
        merge_shallow(vars, maps->list.items[i]);
    }
    node->vars = vars;
    return true;
}

struct task *reader_node(struct reader *reader, const struct task *parent, const char *file,
                         const struct value *source) {
    struct task *node = arena_alloc(reader->project->arena, sizeof *node);
    if (parent)
        *node = (struct task){parent,
                              parent->play,
                              parent->role,
                              .line = parent->line,
                              .depth = parent->depth + 1,
                              .is_handler = parent->is_handler,
                              .doubt = parent->doubt};
    node->file = file;
    node->line = source ? source->line : node->line;
    node->keywords = source ?: value_map(reader->project->arena);
    if (node->keywords->type != VALUE_MAP)
        return reader_fail(reader, node, "expected a mapping, not %s", value_type_name(source));
    if (node->depth > PLAY_MAX_DEPTH)
        return reader_fail(reader, node, "blocks, roles and includes nest more than %d levels deep",
                           PLAY_MAX_DEPTH);
    if (node->play && ++node->play->task_count > PLAY_MAX_TASKS)
        return reader_fail(reader, node, "the play has more than %d tasks", PLAY_MAX_TASKS);
    if (value_get(source, "when"))
        node->doubt = "it depends on a condition";
    else if (value_truthy(value_get(source, "ignore_errors")) || value_get(source, "rescue") ||
             value_get(source, "failed_when"))
        node->doubt = "its failure is provided for";
    return read_vars(reader, node) ? node : NULL;
}

const char *reader_name(struct reader *reader, const struct task *node, const struct value *name) {
    struct project *project = reader->project;
    if (!value_truthy(name))
        return reader_fail(reader, node, "the name of a file or a role is missing");
    struct vars vars = {project, project->arena, .task = node};
    const struct value *text = vars_expand(&vars, name, reader->err);
    if (!text)
        return reader_fail(reader, node, "%s", reader->err->text);
    return words_as_text(project->arena, text);
}

static const char *find_tasks(struct arena *arena, const struct task *task, const char *name) {
    const char *folders[] = {
        path_folder_of(arena, task->file),
        task->role ? path_under(arena, task->role->folder, task->is_handler ? "handlers" : "tasks")
                   : NULL,
        task->role ? path_under(arena, task->role->folder, "tasks") : NULL,
        task->role ? task->role->folder : NULL,
        task->play->folder,
        path_under(arena, task->play->folder, "tasks"),
    };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = folders[i] ? path_under(arena, folders[i], name) : NULL;
        if (path && path_exists(path) && !path_is_folder(path))
            return path;
    }
    return NULL;
}

/* Fills `node` with the tasks of the file that `task` names. */
static int fill_from_file(struct reader *reader, const struct task *task, struct task *node,
                          const char *name) {
    const char *path = find_tasks(reader->project->arena, task, name);
    if (!path)
        return error_set(reader->err, "%s:%u: there is no file of tasks named '%s'", task->file,
                         task->line, name);
    const struct value *source = project_load(reader->project, path, reader->err);
    node->file = path;
    return source ? reader_tasks(reader, node, path, source, &node->body) : -1;
}

static const struct value *file_argument(const struct value *args) {
    return value_get(args, "file") ?: value_get(args, WORDS_RAW);
}

/* A role's names are templated as it is read, and those of an include have been already. */
static struct value *with_final_names(struct arena *arena, const struct value *args) {
    struct value *copy = value_copy(arena, args);
    for (size_t i = 0; i < copy->map.len; i++) {
        struct value_entry *entry = &copy->map.entries[i];
        if (entry->value->type == VALUE_STR ? words_have_template(entry->value->str)
                                            : entry->value->type >= VALUE_LIST)
            entry->value = vars_as_data(arena, entry->value);
    }
    return copy;
}

/* Of an include's own keywords, only `vars` and `apply` reach what it brings in. */
struct task *task_include(struct project *project, const struct task *include,
                          const struct value *args, struct error *err) {
    struct reader reader = {project, err};
    const struct value *applied = value_get(include->args, "apply");
    struct task *node = reader_node(&reader, include->parent, include->file, applied);
    if (!node)
        return NULL;
    keywords_review(project, node, ON_BLOCK, true);
    node->params = include->vars;
    node->line = include->line;
    node->depth = include->depth + 1;
    node->is_handler = include->is_handler;
    if (strcmp(include->action, "include_role") == 0) {
        bool is_public = words_boolean(value_get(args, "public")) > 0;
        args = with_final_names(project->arena, args);
        return reader_fill_role(&reader, node, args, is_public) < 0 ? NULL : node;
    }
    if (!value_truthy(file_argument(args)))
        return reader_fail(&reader, include, "include_tasks needs the name of a file");
    const char *name = words_as_text(project->arena, file_argument(args));
    return fill_from_file(&reader, include, node, name) < 0 ? NULL : node;
}

static struct task *read_import(struct reader *reader, struct task *task) {
    bool is_role = strcmp(task->action, "import_role") == 0;
    task->action = NULL;
    if (task->loop)
        return reader_fail(reader, task, "an import cannot have a loop: use an include");
    if (is_role) {
        task->params = task->vars;
        return reader_fill_role(reader, task, task->args, true) < 0 ? NULL : task;
    }
    const char *name = reader_name(reader, task, file_argument(task->args));
    return name && fill_from_file(reader, task, task, name) == 0 ? task : NULL;
}

static const char *short_name(const char *action) {
    static const char *const prefixes[] = {"ansible.builtin.", "ansible.legacy."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts_with(str_of(action), str_of(prefixes[i])))
            return action + strlen(prefixes[i]);
    return action;
}

/* Finds the one key that is no keyword, and gives its value. Any further one is a lack. */
static const struct value *find_action(struct reader *reader, struct task *task) {
    struct project *project = reader->project;
    const struct value *given = NULL;
    size_t first_lack = project->lack_count;
    for (size_t i = 0; i < task->keywords->map.len; i++) {
        const struct value_entry *entry = &task->keywords->map.entries[i];
        const char *key = words_as_text(project->arena, entry->key);
        struct lack lack = {task->file, entry->key->line, "module", .name = key};
        if (keyword_is_known(str_of(key), ON_TASK | (task->is_handler ? ON_HANDLER : 0)))
            continue;
        if (str_starts_with(str_of(key), STR("with_"))) {
            task->loop = entry->value;
            task->loop_lookup = lack.name = key + strlen("with_");
            lack.kind = "lookup";
            if (!playbook_find_lookup(str_of(lack.name)))
                project_lacks(project, lack);
        } else if (project->form_of(short_name(key)) == ACTION_UNKNOWN) {
            project_lacks(project, lack);
        } else if (given) {
            return reader_fail(reader, task, "the task has both %s and %s", task->action, key);
        } else {
            task->action = short_name(key);
            given = entry->value;
        }
    }
    for (size_t i = first_lack; given && i < project->lack_count; i++)
        if (strcmp(project->lacks[i].kind, "module") == 0)
            project->lacks[i].kind = "keyword";
    return given ?: value_null(project->arena);
}

/* `action: copy src=a`, or a map with `module`. Returns the arguments, as a module's key has them.
 */
static const struct value *split_action(struct reader *reader, struct task *task,
                                        const struct value *given, struct value *args) {
    struct arena *arena = reader->project->arena;
    if (given->type == VALUE_MAP) {
        merge_shallow(args, given);
        given = value_remove(args, value_text(arena, "module"));
    }
    struct str rest = value_is(given, VALUE_STR) ? given->str : STR(""), name;
    if (words_next(&rest, &name, reader->err) <= 0)
        return reader_fail(reader, task, "the action names no module");
    task->action = short_name(arena_str(arena, name).data);
    if (reader->project->form_of(task->action) == ACTION_UNKNOWN)
        project_lacks(reader->project,
                      (struct lack){task->file, task->line, "module", .name = task->action});
    return value_str(arena, rest);
}

static bool read_arguments(struct reader *reader, struct task *task, const struct value *given,
                           struct value *args) {
    struct project *project = reader->project;
    if (given->type == VALUE_LIST)
        return reader_fail(reader, task, "the arguments of %s cannot be a list", task->action);
    if (given->type != VALUE_MAP && given->type != VALUE_NULL &&
        !(given =
              words_to_arguments(project->arena, str_of(words_as_text(project->arena, given)),
                                 project->form_of(task->action) == ACTION_COMMAND, reader->err)))
        return reader_fail(reader, task, "%s", reader->err->text);
    if (given->type == VALUE_MAP && vars_is_tagged(given))
        value_set(args, WORDS_RAW, (struct value *)given);
    else if (given->type == VALUE_MAP)
        merge_shallow(args, given);
    task->args = args;
    return true;
}

static struct task *read_action(struct reader *reader, struct task *task) {
    struct project *project = reader->project;
    size_t lacks_before = project->lack_count;
    struct value *args = value_map(project->arena);
    const struct value *more = value_get(task->keywords, "args");
    if (value_is(more, VALUE_MAP))
        merge_shallow(args, more);
    task->loop = value_get(task->keywords, "loop");
    keywords_review(project, task, ON_TASK, false);
    const struct value *given = find_action(reader, task);
    const struct value *action =
        value_get(task->keywords, "action") ?: value_get(task->keywords, "local_action");
    if (given && action && !task->action)
        given = split_action(reader, task, action, args);
    if (given && !task->action && project->lack_count == lacks_before)
        return reader_fail(reader, task, "the task names no module");
    if (!given || !task->action)
        return given ? task : NULL;
    if (!read_arguments(reader, task, given, args))
        return NULL;
    if (strcmp(task->action, "include") == 0) /* The old word for both. */
        task->action =
            task->loop || words_have_template(str_of(value_get_text(args, WORDS_RAW, "")))
                ? "include_tasks"
                : "import_tasks";
    return str_starts_with(str_of(task->action), STR("import_")) ? read_import(reader, task) : task;
}

static struct task *read_block(struct reader *reader, struct task *block) {
    static const char *const keys[] = {"block", "rescue", "always"};
    struct task_list *lists[] = {&block->body, &block->rescue, &block->always};
    keywords_review(reader->project, block, ON_BLOCK, true);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (reader_tasks(reader, block, block->file, value_get(block->keywords, keys[i]),
                         lists[i]) < 0)
            return NULL;
    return block;
}

int reader_tasks(struct reader *reader, const struct task *parent, const char *file,
                 const struct value *source, struct task_list *tasks) {
    if (!value_truthy(source))
        return 0;
    if (source->type != VALUE_LIST)
        return error_set_code(reader->err, -PLAYBOOK_EXIT_UNREADABLE,
                              "%s:%u: expected a list of tasks, not %s", file, source->line,
                              value_type_name(source));
    for (size_t i = 0; i < source->list.len; i++) {
        struct task *task = reader_node(reader, parent, file, source->list.items[i]);
        if (!task || !(value_get(task->keywords, "block") ? read_block : read_action)(reader, task))
            return -1;
        task_list_add(reader->project->arena, tasks, task);
    }
    return 0;
}

static int add_handler(void *reader, struct task *handler) {
    task_list_add(((struct reader *)reader)->project->arena, &handler->play->handlers, handler);
    return 0;
}

int reader_handlers(struct reader *reader, const struct task *parent, const char *file,
                    const struct value *source) {
    struct task *node = reader_node(reader, parent, file, NULL);
    if (!node)
        return -1;
    node->is_handler = true;
    if (reader_tasks(reader, node, file, source, &node->body) < 0)
        return -1;
    return task_list_visit(node->body, add_handler, reader);
}

/* Reads playbooks and their plays. */
#include "render/playbook/reader.h"

#include "base/merge.h"
#include "render/playbook/words.h"

static void add_inherited_vars(struct value *vars, const struct task *node) {
    if (node->parent)
        add_inherited_vars(vars, node->parent);
    if (node->vars)
        merge_shallow(vars, node->vars);
}

static int read_sections(struct reader *reader, struct play *play) {
    static const char *const keys[PLAY_SECTIONS] = {"pre_tasks", "tasks", "post_tasks"};
    struct arena *arena = reader->project->arena;
    const struct task *root = play->root;
    const struct value *roles = value_as_list(arena, value_get(root->keywords, "roles"));
    for (size_t i = 0; i < roles->list.len; i++) {
        struct task *role = reader_listed_role(reader, root, root->file, roles->list.items[i]);
        if (!role)
            return -1;
        task_list_add(arena, &play->sections[PLAY_TASKS], role);
    }
    for (size_t i = 0; i < PLAY_SECTIONS; i++)
        if (reader_tasks(reader, root, root->file, value_get(root->keywords, keys[i]),
                         &play->sections[i]) < 0)
            return -1;
    return reader_handlers(reader, root, root->file, value_get(root->keywords, "handlers"));
}

struct play *play_read(struct project *project, const struct task *parent, const char *file,
                       const struct value *source, struct error *err) {
    struct reader reader = {project, err};
    struct arena *arena = project->arena;
    struct task *root = reader_node(&reader, parent, file, source);
    if (!root)
        return NULL;
    if (!value_truthy(value_get(source, "hosts")))
        return reader_fail(&reader, root, "a play needs 'hosts'");
    keywords_review(project, root, ON_PLAY, true);
    struct play *play = root->play = arena_alloc(arena, sizeof *play);
    *play = (struct play){
        .root = root,
        .folder = project->folder,
        .vars = value_map(arena),
        .vars_files = value_as_list(arena, value_get(source, "vars_files")),
        .role_defaults = value_map(arena),
        .role_vars = value_map(arena),
        .role_names = value_map(arena),
    };
    /* The variables of an import_playbook win over the play's. */
    if (root->vars)
        merge_shallow(play->vars, root->vars);
    if (parent)
        add_inherited_vars(play->vars, parent);
    root->vars = NULL;
    return read_sections(&reader, play) < 0 ? NULL : play;
}

static int read_file(struct reader *reader, const struct task *parent, const char *path,
                     struct play_list *plays);

static int read_entry(struct reader *reader, const struct task *parent, const char *path,
                      const struct value *source, struct play_list *plays) {
    struct project *project = reader->project;
    const struct value *imported = value_get(source, "import_playbook")
                                       ?: value_get(source, "ansible.builtin.import_playbook");
    project->folder = path_folder_of(project->arena, path);
    if (imported) {
        const struct task *node = reader_node(reader, parent, path, source);
        const char *name = node ? reader_name(reader, node, imported) : NULL;
        return name ? read_file(reader, node, path_under(project->arena, project->folder, name),
                                plays)
                    : -1;
    }
    struct play *play = play_read(project, parent, path, source, reader->err);
    if (!play)
        return -1;
    plays->items = arena_grow(project->arena, plays->items, plays->len, &plays->cap, sizeof play);
    plays->items[plays->len++] = play;
    return plays->len <= PLAY_MAX_TASKS
               ? 0
               : error_set(reader->err, "%s: there are more than %d plays", path, PLAY_MAX_TASKS);
}

static int read_file(struct reader *reader, const struct task *parent, const char *path,
                     struct play_list *plays) {
    const struct value *source = project_load(reader->project, path, reader->err);
    if (!source)
        return parent ? error_wrap(reader->err, "%s:%u", parent->file, parent->line) : -1;
    if (source->type != VALUE_LIST || !source->list.len)
        return error_set_code(reader->err, -PLAYBOOK_EXIT_UNREADABLE,
                              "%s: a playbook must be a list of plays", path);
    for (size_t i = 0; i < source->list.len; i++)
        if (read_entry(reader, parent, path, source->list.items[i], plays) < 0)
            return -1;
    return 0;
}

int playbook_load(struct project *project, const char *path, struct play_list *plays,
                  struct error *err) {
    struct reader reader = {project, err};
    return read_file(&reader, NULL, path_under(project->arena, NULL, path), plays);
}

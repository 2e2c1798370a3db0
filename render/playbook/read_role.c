/* Reads roles. A role's node holds the nodes of its dependencies, and then its own tasks. */
#include "render/playbook/reader.h"

#include "base/buf.h"
#include "base/merge.h"
#include "base/repr.h"
#include "render/playbook/words.h"

static const char *find_role(struct reader *reader, const struct task *node, const char *name) {
    struct arena *arena = reader->project->arena;
    const char *home = node->play->folder;
    const char *folders =
        arena_printf(arena, "%s/roles:%s:%s:%s:.", home, reader->project->settings.roles_path ?: "",
                     node->role ? path_folder_of(arena, node->role->folder) : "", home);
    for (struct str rest = str_of(folders), folder; str_next_field(&rest, ':', &folder);) {
        const char *path = path_under(arena, arena_str(arena, folder).data, name);
        if (folder.len && path_is_folder(path))
            return path_under(arena, NULL, path);
    }
    error_format(reader->err, 0, "%s:%u: there is no role '%s' in %s", node->file, node->line, name,
                 folders);
    return NULL;
}

/* The path, less its ending, of the file that `PART_from` names, or of main. */
static const char *stem_of(struct reader *reader, const struct task *node, const struct value *args,
                           const char *part) {
    struct arena *arena = reader->project->arena;
    const struct value *from = value_get(args, arena_printf(arena, "%s_from", part));
    const char *name = from ? reader_name(reader, node, from) : "main";
    const char *stem =
        name ? arena_printf(arena, "%s/%s/%s", node->role->folder, part, name) : NULL;
    if (stem && from && !project_find_yaml(arena, stem))
        return reader_fail(reader, node, "the role '%s' has no %s/%s", node->role->name, part,
                           name);
    return stem;
}

/* Gives an empty map for a part that the role does not have. */
static const struct value *load_part(struct reader *reader, const struct task *node,
                                     const struct value *args, const char *part,
                                     const char **path) {
    const char *stem = stem_of(reader, node, args, part);
    if (!stem)
        return NULL;
    *path = project_find_yaml(reader->project->arena, stem);
    return *path ? project_load(reader->project, *path, reader->err)
                 : value_map(reader->project->arena);
}

static int merge_part(struct reader *reader, const struct task *node, const struct value *args,
                      const char *part, struct value *into) {
    const char *stem = stem_of(reader, node, args, part);
    return stem ? project_merge_vars(reader->project, stem, into, reader->err) : -1;
}

static struct task *read_entry(struct reader *reader, const struct task *parent, const char *file,
                               const struct value *entry, bool is_public);

/* Their variables go beneath those that the role has so far. */
static int read_dependencies(struct reader *reader, struct task *node, struct play_role *role,
                             bool is_public) {
    struct arena *arena = reader->project->arena;
    const char *path;
    const struct value *meta = load_part(reader, node, NULL, "meta", &path);
    if (!meta)
        return -1;
    role->repeats |= words_boolean(value_get(meta, "allow_duplicates")) > 0;
    const struct value *entries = value_as_list(arena, value_get(meta, "dependencies"));
    struct value *defaults = value_map(arena), *vars = value_map(arena);
    for (size_t i = 0; i < entries->list.len; i++) {
        struct task *other = read_entry(reader, node, path, entries->list.items[i], is_public);
        if (!other)
            return -1;
        task_list_add(arena, &node->body, other);
        merge_shallow(defaults, other->role->defaults);
        merge_shallow(vars, other->role->vars);
    }
    merge_shallow(defaults, role->defaults);
    merge_shallow(vars, role->vars);
    role->defaults = defaults;
    role->vars = vars;
    return 0;
}

static const char *identity_of(struct arena *arena, const struct task *node, const char *folder,
                               const struct value *args) {
    const struct value *parts[] = {
        node->params, value_get(node->keywords, "vars"), value_get(node->keywords, "when"),
        value_get(node->keywords, "tags"), value_get(args, "tasks_from")};
    CLEANUP(buf_free) struct buf text = {0};
    buf_add_text(&text, folder);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_add_char(&text, '\n');
        if (value_truthy(parts[i]))
            repr_add(&text, parts[i]);
    }
    return arena_str(arena, buf_str(&text)).data;
}

/* `args` is NULL for a role that is listed. */
static int fill(struct reader *reader, struct task *node, const struct value *named,
                const struct value *args, bool is_public) {
    struct arena *arena = reader->project->arena;
    const char *name = reader_name(reader, node, named), *path;
    const char *folder = name ? find_role(reader, node, name) : NULL;
    if (!folder)
        return -1;
    struct play_role *role = arena_alloc(arena, sizeof *role);
    *role = (struct play_role){name,
                               folder,
                               value_map(arena),
                               value_map(arena),
                               identity_of(arena, node, folder, args),
                               args && words_boolean(value_get(args, "allow_duplicates")) != 0};
    node->role = role;
    if (!args && node->vars) /* The role's own vars win over those of its entry. */
        merge_shallow(role->vars, node->vars);
    node->vars = args ? node->vars : NULL;
    if (merge_part(reader, node, args, "defaults", role->defaults) < 0 ||
        merge_part(reader, node, args, "vars", role->vars) < 0 ||
        read_dependencies(reader, node, role, is_public) < 0)
        return -1;
    if (is_public) {
        merge_shallow(node->play->role_defaults, role->defaults);
        merge_shallow(node->play->role_vars, role->vars);
        value_set_bool(node->play->role_names, name, true);
    }
    const struct value *source = load_part(reader, node, args, "handlers", &path);
    if (!source || (path && reader_handlers(reader, node, path, source) < 0) ||
        !(source = load_part(reader, node, args, "tasks", &path)))
        return -1;
    return reader_tasks(reader, node, path, source, &node->body);
}

int reader_fill_role(struct reader *reader, struct task *node, const struct value *args,
                     bool is_public) {
    return fill(reader, node, value_get(args, "name") ?: value_get(args, "role"), args, is_public);
}

static struct task *read_entry(struct reader *reader, const struct task *parent, const char *file,
                               const struct value *entry, bool is_public) {
    struct arena *arena = reader->project->arena;
    struct value *keywords = value_map(arena), *params = value_map(arena);
    keywords->line = entry->line;
    for (size_t i = 0; entry->type == VALUE_MAP && i < entry->map.len; i++) {
        const struct value_entry *pair = &entry->map.entries[i];
        bool is_keyword = keyword_is_known(str_of(words_as_text(arena, pair->key)), ON_ROLE);
        value_put(is_keyword ? keywords : params, pair->key, pair->value);
    }
    struct task *node = reader_node(reader, parent, file, keywords);
    if (!node)
        return NULL;
    keywords_review(reader->project, node, ON_ROLE, false);
    node->params = params;
    const struct value *name =
        entry->type == VALUE_MAP ? value_get(entry, "role") ?: value_get(entry, "name") : entry;
    return fill(reader, node, name, NULL, is_public) < 0 ? NULL : node;
}

struct task *reader_listed_role(struct reader *reader, const struct task *parent, const char *file,
                                const struct value *entry) {
    return read_entry(reader, parent, file, entry, true);
}

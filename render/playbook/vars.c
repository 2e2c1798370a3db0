/* Precedence. Nothing is merged: a name is looked for in a short list of maps, strongest first. */
#include "render/playbook/vars.h"

#include "base/buf.h"
#include "render/playbook/words.h"

#include <errno.h>

enum trust {
    TRUST_RAW,     /* The operator's, and still to be templated. */
    TRUST_FINAL,   /* The operator's, already templated. */
    TRUST_FOREIGN, /* A host has had a say in it. */
};

struct layer {
    const struct value *map;
    enum trust trust;
};

static void add(struct vars *vars, const struct value *map, enum trust trust) {
    vars->layers = arena_grow(vars->arena, vars->layers, vars->layer_count, &vars->layer_cap,
                              sizeof *vars->layers);
    vars->layers[vars->layer_count++] = (struct layer){map, trust};
}

static void add_params(struct vars *vars) {
    for (const struct task *node = vars->task; node; node = node->parent)
        if (node->loop_vars)
            add(vars, node->loop_vars, node->loop_vars_are_foreign ? TRUST_FOREIGN : TRUST_FINAL);
    add(vars, vars->project->extra_vars, TRUST_RAW);
    if (vars->task && task_is_include(vars->task))
        add(vars, vars->task->vars, TRUST_RAW);
    for (const struct task *node = vars->task; node; node = node->parent)
        if (node->params)
            add(vars, node->params, TRUST_RAW);
}

static void add_roles(struct vars *vars, bool defaults) {
    for (const struct task *node = vars->task; node && node->role; node = node->parent)
        if (!node->parent || node->role != node->parent->role)
            add(vars, defaults ? node->role->defaults : node->role->vars, TRUST_RAW);
    const struct play *play = vars->task ? vars->task->play : NULL;
    if (play)
        add(vars, defaults ? play->role_defaults : play->role_vars, TRUST_RAW);
}

static int add_inventory(struct vars *vars, struct error *err) {
    struct inventory_host *host = vars->host;
    const struct value *maps = inventory_layers(vars->project->inventory, host, err);
    add(vars, host->facts, TRUST_FOREIGN);
    for (size_t i = maps ? maps->list.len : 0; i--;)
        add(vars, maps->list.items[i],
            maps->list.items[i] == host->added ? TRUST_FOREIGN : TRUST_RAW);
    return maps ? 0 : -1;
}

/* An entry of vars_files is a name, or a list of which the first that exists counts. One whose name
 * needs a variable that is not there yet, such as a fact, counts as empty. */
static int load_vars_file(struct vars *vars, const struct value *entry, struct layer *layer,
                          struct error *err) {
    const struct value *names = value_as_list(vars->arena, entry);
    for (size_t i = 0; i < names->list.len; i++) {
        vars->project->saw_undefined = false;
        const struct value *name = vars_expand(vars, names->list.items[i], err);
        if (!name)
            return vars->project->saw_undefined ? 0 : -1;
        struct vars of_play = {vars->project, vars->arena, .task = vars->task->play->root};
        const char *path = vars_find_file(&of_play, "vars", words_as_text(vars->arena, name), err);
        if (path)
            return (layer->map = project_load_vars(vars->project, path, err)) ? 0 : -1;
    }
    return names->list.len && vars->host ? error_wrap(err, "vars_files") : 0;
}

static int load_vars_files(struct vars *vars, size_t last, struct error *err) {
    struct project *project = vars->project;
    const struct value *files = vars->task->play->vars_files;
    bool saw_foreign = project->saw_foreign;
    for (size_t i = 0; i < files->list.len; i++)
        if (load_vars_file(vars, files->list.items[i], &vars->layers[last - i], err) < 0)
            return -1;
    project->saw_foreign = saw_foreign;
    project->saw_undefined = false;
    return 0;
}

static int add_all(struct vars *vars, struct error *err) {
    const struct inventory_host *host = vars->host;
    const struct play *play = vars->task ? vars->task->play : NULL;
    add(vars, vars->project->run_vars, TRUST_FINAL);
    add_params(vars);
    if (host) {
        add(vars, host->registered, TRUST_FOREIGN);
        add(vars, host->set, TRUST_FINAL);
        add(vars, host->included, TRUST_RAW);
    }
    for (const struct task *node = vars->task; node && node->play == play; node = node->parent)
        if (node->vars)
            add(vars, node->vars, TRUST_RAW);
    add_roles(vars, false);
    for (size_t i = 0; play && i < play->vars_files->list.len; i++)
        add(vars, NULL, TRUST_RAW);
    size_t last_file = vars->layer_count - 1;
    add(vars, play ? play->vars : NULL, TRUST_RAW);
    if (host && add_inventory(vars, err) < 0)
        return -1;
    add_roles(vars, true);
    return play ? load_vars_files(vars, last_file, err) : 0;
}

int vars_prepare(struct vars *vars, struct error *err) {
    if (vars->layer_count || add_all(vars, err) == 0)
        return 0;
    vars->layer_count = 0;
    return -1;
}

static struct value *text_or_none(const struct vars *vars, const char *text) {
    return text ? value_text(vars->arena, text) : NULL;
}

static struct value *host_name(struct vars *vars) {
    return text_or_none(vars, vars->host->name);
}

static struct value *short_host_name(struct vars *vars) {
    const char *name = vars->host->name;
    bool is_address = !name[strspn(name, "0123456789.")];
    return value_str(vars->arena, str_bytes(name, strcspn(name, is_address ? "" : ".")));
}

static struct value *group_names(struct vars *vars) {
    return inventory_group_names(vars->project->inventory, vars->arena, vars->host);
}

static struct value *inventory_file(struct vars *vars) {
    return text_or_none(vars, vars->host->source);
}

static struct value *inventory_dir(struct vars *vars) {
    const char *source = vars->host->source;
    return text_or_none(vars, source ? path_folder_of(vars->arena, source) : NULL);
}

static struct value *facts(struct vars *vars) {
    const struct value *all = vars->host->facts;
    struct value *view = value_map(vars->arena);
    vars->project->saw_foreign = true;
    for (size_t i = 0; all && i < all->map.len; i++) {
        struct str name = all->map.entries[i].key->str;
        bool prefixed = str_starts_with(name, STR("ansible_")) && !str_is(name, "ansible_local");
        value_set(view, name.data + (prefixed ? strlen("ansible_") : 0),
                  value_copy(vars->arena, all->map.entries[i].value));
    }
    return view;
}

static struct value *role_name(struct vars *vars) {
    return text_or_none(vars, vars->task && vars->task->role ? vars->task->role->name : NULL);
}

static struct value *role_path(struct vars *vars) {
    return text_or_none(vars, vars->task && vars->task->role ? vars->task->role->folder : NULL);
}

static struct value *playbook_dir(struct vars *vars) {
    return text_or_none(vars, vars->project->folder);
}

static struct value *search_path(struct vars *vars) {
    return vars_search_path(vars);
}

static struct value *omit(struct vars *vars) {
    return text_or_none(vars, VARS_OMIT);
}

static const struct special {
    const char *name;
    struct value *(*get)(struct vars *vars); /* May give NULL. */
    bool needs_host;
} specials[] = {
    {"inventory_hostname", host_name, true},
    {"inventory_hostname_short", short_host_name, true},
    {"group_names", group_names, true},
    {"inventory_file", inventory_file, true},
    {"inventory_dir", inventory_dir, true},
    {"ansible_facts", facts, true},
    {"role_name", role_name, false},
    {"ansible_role_name", role_name, false},
    {"role_path", role_path, false},
    {"playbook_dir", playbook_dir, false},
    {"ansible_search_path", search_path, false},
    {"omit", omit, false},
};

static struct value *special(struct vars *vars, struct str name) {
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (str_is(name, specials[i].name))
            return vars->host || !specials[i].needs_host ? specials[i].get(vars) : NULL;
    return NULL;
}

bool vars_is_reserved(struct str name) {
    if (str_starts_with(name, STR("ansible_ssh_")))
        return !str_starts_with(name, STR("ansible_ssh_host_key_")) ||
               str_is(name, "ansible_ssh_host_key_checking");
    return str_starts_with(name, STR("ansible_become")) ||
           words_include("ansible_host ansible_port ansible_user ansible_password "
                         "ansible_connection ansible_private_key_file ansible_host_key_checking "
                         "ansible_sudo_pass ansible_timeout lookup query q",
                         name);
}

/* Always a copy, since a template may change what it is given. */
static int take(struct vars *vars, struct layer layer, struct str name, struct value **value,
                struct error *err) {
    struct project *project = vars->project;
    const struct value *found = value_find_str(layer.map, name);
    if (!found)
        return 0;
    project->saw_foreign |= layer.trust == TRUST_FOREIGN;
    if (layer.trust != TRUST_RAW) {
        *value = value_copy(vars->arena, found);
        return 1;
    }
    if (project->depth >= VARS_MAX_DEPTH)
        return error_set(err, "the variable '%.*s' is defined by way of itself", STR_ARG(name));
    project->depth++;
    *value = vars_expand(vars, found, err);
    project->depth--;
    return *value ? 1 : -1;
}

int vars_get(struct vars *vars, struct str name, struct value **value, struct error *err) {
    int found = take(vars, (struct layer){vars->foreign_locals, TRUST_FOREIGN}, name, value, err)
                    ?: take(vars, (struct layer){vars->locals, TRUST_FINAL}, name, value, err);
    if (found || (*value = special(vars, name)))
        return 1;
    if (vars_prepare(vars, err) < 0)
        return -1;
    for (size_t i = 0; !found && i < vars->layer_count; i++)
        found = take(vars, vars->layers[i], name, value, err);
    if (!found && vars->host && str_is(name, "ansible_host"))
        return (*value = host_name(vars)) != NULL;
    return found;
}

static void add_names(struct value *names, const struct value *map) {
    for (size_t i = 0; map && i < map->map.len; i++)
        if (map->map.entries[i].key->type == VALUE_STR)
            value_set_bool(names, map->map.entries[i].key->str.data, true);
}

struct value *vars_names(struct vars *vars, struct error *err) {
    if (vars_prepare(vars, err) < 0)
        return NULL;
    struct value *names = value_map(vars->arena);
    for (size_t i = vars->layer_count; i--;)
        add_names(names, vars->layers[i].map);
    add_names(names, vars->locals);
    add_names(names, vars->foreign_locals);
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (special(vars, str_of(specials[i].name)))
            value_set_bool(names, specials[i].name, true);
    return names;
}

static void add_folder(struct value *folders, const char *folder) {
    for (size_t i = 0; i < folders->list.len; i++)
        if (value_is_text(folders->list.items[i], folder))
            return;
    value_append(folders, value_text(folders->list.arena, folder));
}

struct value *vars_search_path(const struct vars *vars) {
    struct value *folders = value_list(vars->arena);
    for (const struct task *node = vars->task; node && node->role; node = node->parent)
        add_folder(folders, node->role->folder);
    if (vars->task)
        add_folder(folders, path_folder_of(vars->arena, vars->task->file));
    add_folder(folders,
               vars->task && vars->task->play ? vars->task->play->folder : vars->project->folder);
    return folders;
}

const char *vars_find_file(const struct vars *vars, const char *subfolder, const char *name,
                           struct error *err) {
    struct arena *arena = vars->arena;
    const struct value *folders = vars_search_path(vars);
    CLEANUP(buf_free) struct buf tried = {0};
    for (size_t i = 0; i < 2 * folders->list.len; i++) {
        const char *folder = folders->list.items[i / 2]->str.data;
        const char *path =
            path_under(arena, i % 2 ? folder : path_under(arena, folder, subfolder), name);
        if (path_exists(path))
            return path;
        if (*name != '/')
            buf_printf(&tried, "%s%s", i ? ", " : "; tried ", path);
    }
    error_format(err, ENOENT, "there is no file '%s' on the controller%s", name, buf_text(&tried));
    return NULL;
}

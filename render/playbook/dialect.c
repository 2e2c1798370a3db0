#include "render/playbook/dialect.h"

#include "render/playbook/plugins.h"
#include "render/playbook/words.h"

static struct vars *vars_of(const struct render *r) {
    return ((struct rendering *)r->env->host.data)->vars;
}

static void *checked(struct render *r, const void *result) {
    if (!result) {
        r->env->met_undefined = vars_of(r)->project->saw_undefined;
        jinja_rethrow(r);
    }
    return (void *)result;
}

/* Roles read `ansible_connection` also where the inventory has none, to learn of a chroot, say. */
static struct value *default_connection(struct render *r, struct vars *vars) {
    const struct value *keyword = vars->task ? task_keyword(vars->task, "connection") : NULL;
    if (!keyword)
        return value_text(r->arena, vars->project->settings.transport ?: "ssh");
    return value_copy(r->arena, keyword);
}

/* A variable whose own template lacks a variable is undefined in turn, so `default` covers it. */
static struct value *variable(struct render *r, struct vars *vars, struct str name) {
    struct value *value = NULL;
    vars->project->saw_undefined = false;
    if (vars_get(vars, name, &value, r->err) >= 0)
        return !value && str_is(name, "ansible_connection") ? default_connection(r, vars) : value;
    if (!vars->project->saw_undefined)
        jinja_unwind(r, NULL);
    vars->project->saw_undefined = false;
    return jinja_undefined_because(r, arena_printf(r->arena, "%s", r->err->text), false);
}

/* `hostvars`, `groups` and `vars` are worked out as they are read. Each is a list of names, and a
 * way to the value of one. */
struct view {
    struct vars *vars;
    struct value *(*names)(struct render *r, struct vars *vars); /* As the keys of a map. */
    struct value *(*get)(struct render *r, struct vars *vars, struct str name);
};

static struct value *view_solid(struct render *r, struct value *self) {
    const struct view *view = self->object.data;
    const struct value *names = view->names(r, view->vars);
    struct value *map = value_map(r->arena);
    for (size_t i = 0; i < names->map.len; i++) {
        struct value *name = names->map.entries[i].key,
                     *value = view->get(r, view->vars, name->str);
        jinja_visit(r, 0);
        if (value && !jinja_is_undefined(value))
            value_put(map, name, jinja_solid(r, value));
    }
    return map;
}

static struct value *run_view_get(struct render *r, const struct call *c) {
    const struct view *view = c->self->object.data;
    return view->get(r, view->vars, jinja_text(r, c->arg[0])) ?: c->arg[1] ?: &jinja_none;
}

static struct value *view_attribute(struct render *r, struct value *self, struct value *name) {
    static const struct builtin get = {"get", run_view_get, {"key", "default"}, .required = 1};
    const struct view *view = self->object.data;
    struct value *value = view->get(r, view->vars, name->str);
    if (value || str_is(name->str, "get"))
        return value ?: jinja_bind(r, &get, self);
    const struct builtin *method = jinja_find_builtin(jinja_map_methods, name->str);
    return method ? jinja_bind(r, method, view_solid(r, self)) : NULL;
}

static void view_print(struct render *r, struct value *self) {
    jinja_print(r, view_solid(r, self));
}

static struct value *view_of(struct render *r, struct view view) {
    static const struct object_kind kind = {"a mapping", view_attribute, .print = view_print,
                                            .solid = view_solid};
    struct value *object = jinja_object(r, &kind, sizeof view);
    *(struct view *)object->object.data = view;
    return object;
}

static struct value *variable_names(struct render *r, struct vars *vars) {
    return checked(r, vars_names(vars, r->err));
}

static struct value *group_names(UNUSED struct render *r, struct vars *vars) {
    return vars->project->inventory->groups;
}

static struct value *group_members(struct render *r, struct vars *vars, struct str name) {
    struct inventory *inventory = vars->project->inventory;
    const struct value *group = value_find_str(inventory->groups, name);
    const struct value *members = group ? inventory_members(inventory, group->object.data) : NULL;
    return members ? jinja_list_of(r, members->list.items, members->list.len) : NULL;
}

static struct value *host_names(UNUSED struct render *r, struct vars *vars) {
    return vars->project->inventory->hosts;
}

static struct value *host_variable(struct render *r, struct vars *vars, struct str name) {
    if (str_is(name, "groups"))
        return view_of(r, (struct view){vars, group_names, group_members});
    return variable(r, vars, name);
}

static struct value *host_variables(struct render *r, struct vars *vars, struct str name) {
    struct vars *other = arena_alloc(r->arena, sizeof *other);
    *other = (struct vars){vars->project, r->arena,
                           .host = inventory_find(vars->project->inventory, name)};
    return other->host ? view_of(r, (struct view){other, variable_names, host_variable}) : NULL;
}

struct value *playbook_variable(struct render *r, struct str name) {
    struct vars *vars = vars_of(r);
    if (str_is(name, "hostvars"))
        return view_of(r, (struct view){vars, host_names, host_variables});
    if (str_is(name, "vars"))
        return view_of(r, (struct view){vars, variable_names, host_variable});
    return host_variable(r, vars, name);
}

struct value *playbook_variable_names(struct render *r) {
    return jinja_items(r, variable_names(r, vars_of(r)));
}

struct value *playbook_hosts_matching(struct render *r, struct str pattern) {
    struct host_list hosts = {0};
    if (inventory_select(vars_of(r)->project->inventory, r->arena, pattern, &hosts, NULL, r->err) <
        0)
        jinja_rethrow(r);
    return host_list_names(r->arena, hosts);
}

struct value *playbook_search_path(struct render *r) {
    return vars_search_path(vars_of(r));
}

const char *playbook_find_file(struct render *r, const char *subfolder, const char *name) {
    return vars_find_file(vars_of(r), subfolder, name, r->err);
}

struct value *playbook_read_file(struct render *r, const char *path) {
    return checked(r, project_read(vars_of(r)->project, r->arena, path, true, r->err));
}

struct value *playbook_render_file(struct render *r, const char *path, struct value *variables) {
    return checked(r, vars_render_file(vars_of(r), path, NULL, variables, r->err));
}

/* A copy that is all data. Fails on anything undefined. */
static struct value *settle(struct render *r, struct value *value, int depth) {
    jinja_visit(r, depth);
    value = jinja_solid(r, value);
    if (value->type == VALUE_OBJECT)
        return jinja_to_string(r, value);
    if (value->type != VALUE_LIST && value->type != VALUE_MAP)
        return value;
    bool is_map = value->type == VALUE_MAP;
    struct value *copy = is_map ? value_map(r->arena) : jinja_list(r, value->list.len);
    copy->is_tuple = value->is_tuple;
    for (size_t i = 0; is_map && i < value->map.len; i++)
        value_put(copy, value->map.entries[i].key,
                  settle(r, value->map.entries[i].value, depth + 1));
    for (size_t i = 0; !is_map && i < value->list.len; i++)
        value_append(copy, settle(r, value->list.items[i], depth + 1));
    return copy;
}

/* NULL in place of a failure. */
static struct value *try_lookup(struct render *r, const struct lookup *lookup, struct value *terms,
                                struct value *options) {
    jmp_buf outer;
    struct value *volatile found = NULL;
    struct value *output = jinja_take(r, 0); /* A failure would write over it. */
    memcpy(outer, r->escape, sizeof outer);
    if (!setjmp(r->escape))
        found = lookup->run(r, terms, options);
    memcpy(r->escape, outer, sizeof outer);
    r->out.len = 0;
    jinja_emit(r, output->str);
    r->env->met_undefined = false;
    return found;
}

static struct value *joined(struct render *r, struct value *found) {
    if (found->list.len <= 1)
        return found->list.len ? found->list.items[0] : found;
    for (size_t i = 0; i < found->list.len; i++)
        if (found->list.items[i]->type != VALUE_STR)
            return found;
    size_t start = r->out.len;
    for (size_t i = 0; i < found->list.len; i++) {
        jinja_emit(r, i ? STR(",") : STR(""));
        jinja_emit(r, found->list.items[i]->str);
    }
    return jinja_take(r, start);
}

enum lookup_variant {
    LOOKUP_JOINED,
    LOOKUP_LIST,
    LOOKUP_LOOP
};

static struct value *run_lookup(struct render *r, const struct call *c) {
    struct str name = jinja_need_str(r, c->arg[0]);
    const struct lookup *lookup = playbook_find_lookup(name);
    if (!lookup)
        jinja_fail(r, "there is no lookup named '%s'", name.data);
    struct value *terms = jinja_list_of(r, c->rest.items, c->rest.len);
    struct value *options = c->rest.keywords ?: value_map(r->arena);
    const struct value *errors = value_remove(options, jinja_string(r, STR("errors")));
    bool as_list = value_truthy(value_remove(options, jinja_string(r, STR("wantlist")))) ||
                   c->variant != LOOKUP_JOINED;
    bool lenient = value_is_text(errors, "ignore") || value_is_text(errors, "warn");
    r->running = lookup->name;
    struct value *found =
        (lenient ? try_lookup(r, lookup, terms, options) : lookup->run(r, terms, options));
    vars_of(r)->project->saw_foreign |=
        c->variant != LOOKUP_LOOP || words_include("file ini lines pipe", name);
    if (!found && value_is_text(errors, "warn"))
        project_warn(vars_of(r)->project, "%s",
                     vars_of(r)->no_log ? "a lookup failed in a task with no_log" : r->err->text);
    if (!found)
        return as_list ? jinja_list(r, 0) : &jinja_none;
    return as_list ? found : joined(r, found);
}

static const struct builtin functions[] = {
    {"lookup", run_lookup, {"lookup"}, 1, true, LOOKUP_JOINED},
    {"query", run_lookup, {"lookup"}, 1, true, LOOKUP_LIST},
    {"q", run_lookup, {"lookup"}, 1, true, LOOKUP_LIST},
    {"__loop_over", run_lookup, {"lookup"}, 1, true, LOOKUP_LOOP},
    {0},
};

static struct value *look_up(struct render *r, struct value *name) {
    struct value *value = playbook_variable(r, name->str);
    const struct builtin *function = value ? NULL : jinja_find_builtin(functions, name->str);
    return function ? jinja_bind(r, function, &jinja_none) : value;
}

static void output(struct render *r, struct value *value) {
    struct rendering *rendering = r->env->host.data;
    if (rendering->captures)
        rendering->captured = settle(r, value, 0);
    else if (value->type != VALUE_NULL)
        jinja_print(r, settle(r, value, 0));
}

const struct jinja_dialect playbook_dialect = {playbook_find_filter, playbook_find_test, look_up,
                                               output};

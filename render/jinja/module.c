/* Templates that use other templates: finding them, and import, include and extends. */
#include "render/jinja/interpreter.h"
#include "render/jinja/path.h"

#include <errno.h>

struct module {
    const char *name;
    struct value *text, *exported;
};

static const struct template *load(struct jinja *env, const char *name, const struct str *source,
                                   struct error *err) {
    struct str loaded;
    if (!source && !env->host.load) {
        error_format(err, ENOENT, "there is no template named '%s'", name);
        return NULL;
    }
    if (!source && env->host.load(env->host.data, env->arena, name, &loaded, err) < 0)
        return NULL;
    return jinja_parse(env->arena, &env->options, name, source ? *source : loaded, err);
}

const struct template *jinja_template(struct jinja *env, const char *name, const struct str *source,
                                      struct error *err) {
    CLEANUP(buf_free) struct buf joined = {0};
    if (source) {
        buf_add(&joined, str_bytes(name, strlen(name) + 1));
        buf_add(&joined, *source);
    }
    struct str key = source ? buf_str(&joined) : str_of(name);
    const struct value *cached = value_find_str(env->templates, key);
    if (cached)
        return cached->object.kind;
    const struct template *template = load(env, name, source, err);
    if (template)
        value_put(env->templates, value_str(env->arena, key),
                  value_object(env->arena, template, NULL));
    return template;
}

static struct str folder_of(const char *name) {
    const char *slash = strrchr(name, '/');
    return str_bytes(name, slash ? (size_t)(slash - name) : 0);
}

static const char *full_name(struct render *r, const struct value *given) {
    struct str name = jinja_need_str(r, given);
    if (strlen(name.data) < name.len)
        jinja_fail(r, "a template's name cannot hold a NUL");
    if (!str_starts_with(name, STR("./")) && !str_starts_with(name, STR("../")))
        return name.data;
    struct str folder = folder_of(r->frame->template->name);
    const char *joined =
        arena_printf(r->arena, "%.*s%s%s", STR_ARG(folder), folder.len ? "/" : "", name.data);
    struct str path = jinja_normal_path(r, str_of(joined))->str;
    if (str_is(path, "..") || str_starts_with(path, STR("../")))
        jinja_fail(r, "'%s' leads out of the file roots", name.data);
    return path.data;
}

/* Loads the named template, or the first of a list that exists. */
static const struct template *find(struct render *r, const struct node *node, const char *verb) {
    struct value *given = jinja_evaluate(r, node->left);
    const struct value *names = given->type == VALUE_LIST ? given : jinja_list_of(r, &given, 1);
    r->line = node->line;
    for (size_t i = 0; i < names->list.len; i++) {
        const char *name = full_name(r, names->list.items[i]);
        jinja_spend(r, WORK_PER_STEP + strlen(name));
        const struct template *template = jinja_template(r->env, name, NULL, r->err);
        if (template)
            return template;
        if (r->err->code != ENOENT)
            jinja_unwind(r, verb);
    }
    if (node->flags & FLAG_IGNORE_MISSING)
        return NULL;
    jinja_fail(r, "cannot find the template %s",
               given->type == VALUE_LIST ? jinja_text(r, given).data
                                         : arena_printf(r->arena, "'%s'", full_name(r, given)));
}

void jinja_run_template(struct render *r, const struct template *template, struct context *context,
                        const char *verb) {
    struct site site;
    struct frame *frame = jinja_frame(r, template->scope, NULL);
    frame->context = context;
    frame->template = template;
    if (!context->blocks)
        jinja_add_blocks(r, context, template);
    jinja_enter(r, &site, frame, verb);
    jinja_execute(r, template->body);
    if (frame->extended) {
        r->line = frame->extended_at;
        jinja_run_template(r, frame->extended, context, "extended");
    }
    jinja_leave(r, &site);
}

void jinja_run_extends(struct render *r, const struct node *node) {
    if (r->frame->extended)
        jinja_fail(r, "a template can extend only one other");
    r->frame->extended = find(r, node, "extended");
    r->frame->extended_at = node->line;
    r->frame->muted = true;
    jinja_add_blocks(r, r->frame->context, r->frame->extended);
}

/* The variables by which Salt tells a template where it is. */
static struct value *location_of(struct render *r, const struct template *template) {
    struct value *names = value_map(r->arena);
    struct str folder = folder_of(template->name);
    size_t start = r->out.len;
    for (size_t i = 0; i < folder.len; i++)
        buf_add_char(&r->out, folder.data[i] == '/' ? '.' : folder.data[i]);
    value_set(names, "tpldot", jinja_take(r, start));
    value_set_str(names, "tpldir", folder.len ? folder : STR("."));
    value_set_text(names, "tplfile", template->name);
    return names;
}

static struct value *module_attribute(UNUSED struct render *r, struct value *self,
                                      struct value *name) {
    return value_find(((const struct module *)self->object.data)->exported, name);
}

static void print_module(struct render *r, struct value *self) {
    jinja_emit(r, ((const struct module *)self->object.data)->text->str);
}

static const struct object_kind module_kind = {"an imported template", module_attribute,
                                               .print = print_module};

const char *jinja_module_name(const struct value *value) {
    return jinja_is_kind(value, &module_kind) ? ((const struct module *)value->object.data)->name
                                              : NULL;
}

struct value *jinja_module_text(const struct value *value) {
    return jinja_is_kind(value, &module_kind) ? ((const struct module *)value->object.data)->text
                                              : NULL;
}

static struct value *run_module(struct render *r, const struct template *template,
                                struct value *inherited, const char *verb) {
    struct context *context = jinja_context(r, inherited);
    size_t start = r->out.len;
    context->exported = value_map(r->arena);
    jinja_run_template(r, template, context, verb);
    struct value *object = jinja_object(r, &module_kind, sizeof(struct module));
    *(struct module *)object->object.data =
        (struct module){template->name, jinja_take_output(r, start), context->exported};
    return object;
}

/* Without context, a template runs once in a render and its importers share the result. */
static struct value *shared_module(struct render *r, const struct template *template,
                                   const char *verb) {
    struct value *module = value_get(r->modules, template->name);
    if (!module) {
        module = run_module(r, template, location_of(r, template), verb);
        r->modules = r->modules ? r->modules : value_map(r->arena);
        value_set(r->modules, template->name, module);
    }
    return module;
}

struct value *jinja_import(struct render *r, const struct node *node) {
    const struct template *template = find(r, node, "imported");
    if (node->flags & FLAG_WITH_CONTEXT)
        return run_module(r, template, jinja_visible_names(r, node->scope), "imported");
    return shared_module(r, template, "imported");
}

void jinja_run_from(struct render *r, const struct node *node) {
    struct value *module = jinja_import(r, node->left);
    for (const struct node *name = node->right; name; name = name->next)
        jinja_assign(r, name, jinja_attribute(r, module, name->left->value, NULL));
}

void jinja_run_include(struct render *r, const struct node *node) {
    const struct template *template = find(r, node, "included");
    if (template && node->flags & FLAG_WITH_CONTEXT)
        jinja_run_template(r, template, jinja_context(r, jinja_visible_names(r, node->scope)),
                           "included");
    else if (template)
        jinja_output(r, jinja_module_text(shared_module(r, template, "included")));
}

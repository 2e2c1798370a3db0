/* The functions that read a module's files and templates. */
#include "render/puppet/compiler.h"
#include "render/puppet/erb.h"

static bool read_named(struct pp_compiler *c, const char *name, const char *folder,
                       const char **path, struct str *text) {
    *path = pp_module_file(c, name, folder);
    return *path && pp_read_file(c, *path, text);
}

static struct value *file(struct pp_compiler *c, const struct pp_call *call) {
    const char *path;
    struct str text;
    for (size_t i = 0; i < call->len; i++)
        if (read_named(c, call->args[i]->str.data, "files", &path, &text))
            return value_str(c->arena, text);
    pp_abort(c, "there is no file %s%s", call->args[0]->str.data,
             call->len > 1 ? ", nor any of the others" : "");
}

typedef struct pp_node *parser(struct arena *arena, struct str text, const char *file,
                               struct error *err);

static struct pp_node *parse(struct pp_compiler *c, parser *read, struct str text,
                             const char *path) {
    struct pp_node *template = read(c->arena, text, path, c->err);
    if (!template)
        pp_abort_with_error(c);
    return template;
}

/* Each is parsed once. The name may lack its `ending`. */
static const struct pp_node *load(struct pp_compiler *c, parser *read, const char *name,
                                  const char *ending) {
    const char *path, *key = arena_printf(c->arena, "%s %s", ending, name);
    struct str text;
    if (!value_get(c->loaded, key)) {
        if (!read_named(c, name, "templates", &path, &text) &&
            !read_named(c, arena_printf(c->arena, "%s%s", name, ending), "templates", &path, &text))
            pp_abort(c, "there is no template %s", name);
        value_set(c->loaded, key, value_object(c->arena, NULL, parse(c, read, text, path)));
    }
    return value_get(c->loaded, key)->object.data;
}

static bool declares(const struct pp_node *parameters, struct str name) {
    for (size_t i = 0; i < parameters->len; i++)
        if (str_equal(parameters->parts[i]->text, name))
            return true;
    return false;
}

/* What a template prints gathers on the stack of text. With a secret in it, it is one. */
static struct value *render(struct pp_compiler *c, const struct pp_node *template,
                            const struct pp_call *call, struct pp_scope *parent) {
    const struct pp_node *parameters = template->parts[0];
    const struct value *given = call->len > 1 ? call->args[1] : value_map(c->arena);
    struct pp_scope *scope = pp_scope_inside(c, parent);
    for (size_t i = 0; i < given->map.len; i++) {
        struct str name = pp_text(c, given->map.entries[i].key);
        if (!parameters)
            value_set(scope->variables, name.data, given->map.entries[i].value);
        else if (!declares(parameters, name))
            pp_abort(c, "%s has no parameter '%s'", template->file, name.data);
    }
    if (parameters)
        pp_bind_named(c, scope, parameters, given, template->file);
    size_t mark = c->text.len;
    bool outer_secret = c->rendered_secret;
    c->rendered_secret = false;
    pp_eval_body(c, scope, template->parts[1]);
    struct value *text = pp_take_text(c, mark);
    text = c->rendered_secret ? value_object(c->arena, &pp_sensitive_kind, text) : text;
    c->rendered_secret = outer_secret;
    return text;
}

static struct value *epp(struct pp_compiler *c, const struct pp_call *call) {
    return render(c, load(c, puppet_parse_epp, call->args[0]->str.data, ".epp"), call, c->top);
}

/* With no arguments of its own, it sees the caller's variables. */
static struct value *inline_epp(struct pp_compiler *c, const struct pp_call *call) {
    const struct pp_node *template =
        parse(c, puppet_parse_epp, call->args[0]->str, "the inline template");
    return render(c, template, call, call->len > 1 ? c->top : c->scope);
}

/* Also inline_template. Several are joined. */
static struct value *erb(struct pp_compiler *c, const struct pp_call *call) {
    size_t mark = c->text.len;
    for (size_t i = 0; i < call->len; i++)
        pp_eval_body(c, pp_scope_inside(c, c->scope),
                     pp_calls(call, "inline_template")
                         ? parse(c, erb_parse, call->args[i]->str, "the inline template")
                         : load(c, erb_parse, call->args[i]->str.data, ".erb"));
    return pp_take_text(c, mark);
}

const struct pp_function pp_template_functions[] = {
    {"epp", epp, "s?h"},
    {"file", file, "s*"},
    {"inline_epp", inline_epp, "s?h"},
    {"inline_template", erb, "s*"},
    {"template", erb, "s*"},
    {0},
};

/* Strings, conditions and files through Jinja, with the types that Ansible gives the outcome. */
#include "render/playbook/dialect.h"

#include "base/merge.h"
#include "base/repr.h"
#include "conf/yaml.h"
#include "render/jinja/interpreter.h"
#include "render/playbook/words.h"

#include <unistd.h>

#define INLINE_NAME "(string)"
#define TEXT_FILTERS "string to_json to_nice_json to_yaml to_nice_yaml json"
#define HEADER "#jinja2:"

static int load_template(void *data, struct arena *arena, const char *name, struct str *source,
                         struct error *err) {
    const struct rendering *rendering = data;
    struct vars *vars = rendering->vars;
    const char *path = rendering->folder ? path_under(vars->arena, rendering->folder, name) : NULL;
    if ((!path || !path_exists(path)) && !(path = vars_find_file(vars, "templates", name, err)))
        return -1;
    const struct value *text = project_read(vars->project, arena, path, true, err);
    if (text)
        *source = text->str;
    return text ? 0 : -1;
}

/* An environment remembers what each name loads, so there is one for each place to load from. */
static struct jinja *environment(struct project *project, const char *place,
                                 const struct value *settings, struct error *err) {
    CLEANUP(buf_free) struct buf key = {0};
    buf_add_text(&key, place);
    if (settings)
        repr_add(&key, settings);
    const struct value *known = value_find_str(project->environments, buf_str(&key));
    if (known)
        return known->object.data;
    struct arena *arena = project->arena;
    struct jinja_options options = {.trim_blocks = true, .dialect = &playbook_dialect};
    if (settings && jinja_options_read(&options, value_copy(arena, settings), err) < 0)
        return NULL;
    struct jinja *env = jinja_new(arena, &options, &(struct jinja_host){.load = load_template});
    value_put(project->environments, value_str(arena, buf_str(&key)),
              value_object(arena, NULL, env));
    return env;
}

static size_t final_newlines(struct str text) {
    size_t count = 0;
    while (count < text.len && text.data[text.len - count - 1] == '\n')
        count++;
    return count;
}

/* The text ends with no fewer line breaks than its source. */
static struct value *with_newlines(struct arena *arena, struct str text, struct str source,
                                   const char *newline) {
    CLEANUP(buf_free) struct buf whole = {0};
    buf_add(&whole, text);
    for (size_t have = final_newlines(text), wanted = final_newlines(source); have < wanted; have++)
        buf_add_text(&whole, newline);
    return value_str(arena, buf_str(&whole));
}

static int render(struct jinja *env, struct rendering *rendering, const char *name,
                  struct str source, const struct value *context, struct str *text,
                  struct error *err) {
    struct vars *vars = rendering->vars;
    void *outer = env->host.data;
    env->host.data = rendering;
    env->met_undefined = false;
    int result = arena_used(vars->arena) > 4 * (size_t)JINJA_MAX_MEMORY
                     ? error_set(err, "the task's variables need too much memory")
                     : jinja_render_string(env, vars->arena, name, source, context, text, err);
    vars->project->saw_undefined = result < 0 && env->met_undefined;
    env->met_undefined = false;
    env->host.data = outer;
    return result;
}

/* A string has no file or line of its own to show, so the error ends with the string instead. */
static void tidy_error(struct error *err, struct str source) {
    const char *cause = err->text;
    if (!str_starts_with(str_of(cause), STR(INLINE_NAME ":")))
        return;
    cause += strcspn(cause, " ");
    cause += *cause != 0;
    CLEANUP(freep) char *line = str_dup(str_bytes(cause, strcspn(cause, "\n")));
    source = str_trim(source);
    if (strstr(line, ", in: ") || source.len > 200 || str_find(source, STR("\n")) >= 0)
        error_format(err, 0, "%s", line);
    else
        error_format(err, 0, "%s, in: %.*s", line, STR_ARG(source));
}

/* Gives the value of a template that is a lone `{{ }}`, with its expression in `*lone`; else text.
 * Errors quote `shown`. */
static struct value *render_inline(struct vars *vars, struct str source, struct str shown,
                                   const struct value *context, const struct node **lone,
                                   struct error *err) {
    const char *place = vars->task && vars->task->role ? vars->task->role->folder : "";
    struct jinja *env = environment(vars->project, place, NULL, err);
    const struct template *template = env ? jinja_template(env, INLINE_NAME, &source, err) : NULL;
    const struct node *body = template ? template->body : NULL;
    struct rendering rendering = {vars,
                                  .captures = body && body->kind == NODE_OUTPUT && !body->next};
    struct str text;
    if (!template || render(env, &rendering, INLINE_NAME, source, context, &text, err) < 0) {
        tidy_error(err, shown);
        return NULL;
    }
    *lone = body && rendering.captures ? body->left : NULL;
    return rendering.captures ? rendering.captured : value_str(vars->arena, text);
}

/* YAML has had its turn at backslashes, so inside `{{ }}` a string takes them as they stand. */
static struct str double_backslashes(struct arena *arena, struct str source) {
    if (!memchr(source.data, '\\', source.len))
        return source;
    CLEANUP(buf_free) struct buf out = {0};
    bool inside = false, escaped = false;
    char quote = 0;
    for (size_t i = 0; i < source.len; i++) {
        char c = source.data[i];
        if (!quote && i && c == source.data[i - 1] && (c == '{' || c == '}'))
            inside = c == '{';
        else if (inside && !escaped && (quote ? c == quote : c == '\'' || c == '"'))
            quote = quote ? 0 : c;
        escaped = quote && c == '\\' && !escaped;
        buf_repeat(&out, c, quote && c == '\\' ? 2 : 1);
    }
    return arena_str(arena, buf_str(&out));
}

/* A number or None keeps its type only as a lone variable, and text that reads as a list, a map or
 * a boolean becomes one. */
static struct value *expand_string(struct vars *vars, struct str source, struct error *err) {
    const struct node *lone;
    struct arena *arena = vars->arena;
    struct value *value =
        render_inline(vars, double_backslashes(arena, source), source, NULL, &lone, err);
    if (!value || value->type == VALUE_BOOL || value->type >= VALUE_LIST)
        return value;
    bool native = vars->project->settings.jinja2_native;
    if (value->type != VALUE_STR && (native || (lone && lone->kind == NODE_NAME)))
        return value;
    struct str text = value->type == VALUE_STR    ? value->str
                      : value->type == VALUE_NULL ? STR("")
                                                  : str_of(words_as_text(arena, value));
    bool stays_text =
        lone &&
        (native || (lone->kind == NODE_FILTER && words_include(TEXT_FILTERS, lone->value->str)));
    bool looks_literal = str_starts_with(text, STR("[")) || str_starts_with(text, STR("{")) ||
                         words_include("True False", text);
    struct value *literal = looks_literal && !stays_text ? words_literal(arena, text) : NULL;
    return literal ?: with_newlines(arena, text, source, "\n");
}

bool vars_is_tagged(const struct value *value) {
    return value_is(value, VALUE_MAP) && value->map.len == 1 &&
           (value_is(value_get(value, YAML_VAULT_KEY), VALUE_STR) ||
            value_get(value, YAML_UNSAFE_KEY));
}

struct value *vars_as_data(struct arena *arena, struct value *value) {
    struct value *tagged = value_map(arena);
    value_set(tagged, YAML_UNSAFE_KEY, value);
    return tagged;
}

static struct value *expand_tagged(struct vars *vars, const struct value *raw, struct error *err) {
    const struct value *inner = value_get(raw, YAML_UNSAFE_KEY);
    if (inner)
        vars->project->saw_foreign = true;
    else if (!(inner = project_secret(vars->project, value_get(raw, YAML_VAULT_KEY), err)))
        error_prefix(err, "the !vault value on line %u", raw->line);
    return inner ? value_copy(vars->arena, inner) : NULL;
}

struct value *vars_expand(struct vars *vars, const struct value *raw, struct error *err) {
    if (raw->type == VALUE_STR && words_have_template(raw->str))
        return expand_string(vars, raw->str, err);
    if (vars_is_tagged(raw))
        return expand_tagged(vars, raw, err);
    if (raw->type != VALUE_LIST && raw->type != VALUE_MAP)
        return value_copy(vars->arena, raw);
    bool is_map = raw->type == VALUE_MAP;
    struct value *copy = is_map ? value_map(vars->arena) : value_list(vars->arena);
    for (size_t i = 0; i < (is_map ? raw->map.len : raw->list.len); i++) {
        struct value *item =
            vars_expand(vars, is_map ? raw->map.entries[i].value : raw->list.items[i], err);
        if (!item)
            return NULL;
        if (is_map)
            value_put(copy, value_copy(vars->arena, raw->map.entries[i].key), item);
        else
            value_append(copy, item);
    }
    return copy;
}

/* An expression may itself be built by a template, unless a host would then have written it. */
static struct value *evaluate(struct vars *vars, const struct value *expression, const char *before,
                              const char *after, struct error *err) {
    struct project *project = vars->project;
    bool saw_foreign = project->saw_foreign;
    project->saw_foreign = false;
    struct value *built = vars_expand(vars, expression, err);
    if (value_is(built, VALUE_STR) && project->saw_foreign) {
        error_format(err, 0,
                     "a result, a fact or a lookup cannot become part of an expression: write it "
                     "without {{ }}, in: %s",
                     words_as_text(vars->arena, expression));
        return NULL;
    }
    project->saw_foreign |= saw_foreign;
    if (!value_is(built, VALUE_STR) || !built->str.len)
        return built;
    const struct node *lone;
    const char *source = arena_printf(vars->arena, "%s %s %s", before, built->str.data, after);
    return render_inline(vars, str_of(source), built->str, NULL, &lone, err);
}

struct value *vars_evaluate(struct vars *vars, const struct value *expression, struct error *err) {
    return evaluate(vars, expression, "{{", "}}", err);
}

int vars_test(struct vars *vars, const struct value *conditions, const struct value **unmet,
              struct error *err) {
    const struct value *list = value_as_list(vars->arena, conditions);
    for (size_t i = 0; i < list->list.len; i++) {
        const struct value *condition = list->list.items[i];
        if (condition->type == VALUE_NULL || value_is_text(condition, ""))
            continue;
        const struct value *outcome = evaluate(vars, condition, "{% if", "%}1{% endif %}", err);
        if (!outcome)
            return -1;
        if (!value_truthy(outcome)) {
            *unmet = condition;
            return 0;
        }
    }
    return 1;
}

struct value *vars_query(struct vars *vars, const char *lookup, struct value *terms,
                         struct error *err) {
    struct value *context = value_map(vars->arena);
    value_set_text(context, "__lookup", lookup);
    value_set(context, "__terms", terms);
    const struct node *lone;
    return render_inline(vars, STR("{{ __loop_over(__lookup, *__terms) }}"),
                         str_of(arena_printf(vars->arena, "with_%s", lookup)), context, &lone, err);
}

/* Takes a first line such as "#jinja2: trim_blocks: False, lstrip_blocks: True" off `*source`. */
static int read_header(struct arena *arena, struct str *source, struct value *options,
                       struct error *err) {
    struct str line, pair, key;
    if (!str_starts_with(*source, STR(HEADER)) || !str_next_field(source, '\n', &line))
        return 0;
    for (line = str_slice(line, strlen(HEADER), line.len); str_next_field(&line, ',', &pair);) {
        struct value *value = str_next_field(&pair, ':', &key) ? words_literal(arena, pair) : NULL;
        if (!value)
            return error_set(err, "the " HEADER " line needs pairs such as trim_blocks: False");
        key = str_trim(key);
        bool is_flag = str_ends_with(key, STR("_blocks")) || str_ends_with(key, STR("_newline"));
        value_put(options, value_str(arena, key),
                  is_flag ? value_bool(arena, value_truthy(value)) : value);
    }
    return 0;
}

static struct value *file_variables(struct vars *vars, const char *path, const struct value *more) {
    struct value *context = value_map(vars->arena), *own;
    struct error ignored;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (vars_get(vars, STR("ansible_managed"), &own, &ignored) == 0)
        value_set_text(context, "ansible_managed", vars->project->settings.ansible_managed ?: "");
    value_set_text(context, "template_path", path);
    value_set_text(context, "template_fullpath", path);
    value_set_text(context, "template_host", host);
    if (more)
        merge_shallow(context, more);
    return context;
}

struct value *vars_render_file(struct vars *vars, const char *path, const struct value *options,
                               const struct value *more, struct error *err) {
    struct arena *arena = vars->arena;
    struct project *project = vars->project;
    const struct value *file = project_read(project, arena, path, true, err);
    if (!file)
        return NULL;
    struct str source = file->str, text;
    struct value *settings = options ? value_copy(arena, options) : value_map(arena);
    struct rendering rendering = {vars, .folder = path_folder_of(arena, path)};
    const char *place =
        arena_printf(arena, "%s:%s", rendering.folder,
                     vars->task && vars->task->role ? vars->task->role->folder : "");
    struct jinja *env = read_header(arena, &source, settings, err) < 0
                            ? NULL
                            : environment(project, place, settings, err);
    if (!env || project->depth >= VARS_MAX_DEPTH) {
        if (env)
            error_format(err, 0, "it is rendered by way of itself");
        error_prefix(err, "%s", path);
        return NULL;
    }
    project->depth++;
    int result =
        render(env, &rendering, path, source, file_variables(vars, path, more), &text, err);
    project->depth--;
    return result < 0 ? NULL : with_newlines(arena, text, source, env->options.newline_sequence);
}

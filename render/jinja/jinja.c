/* Environments, their options, and the way into and out of a render. */
#include "render/jinja/interpreter.h"

#include <strings.h>

#define OPTION(field, type, text)                                                                  \
    { #field, type, offsetof(struct jinja_options, field), text }

static const struct option {
    const char *name;
    enum value_type type;
    size_t offset;
    const char *fallback;
} option_table[] = {
    OPTION(trim_blocks, VALUE_BOOL, NULL),           OPTION(lstrip_blocks, VALUE_BOOL, NULL),
    OPTION(keep_trailing_newline, VALUE_BOOL, NULL), OPTION(block_start_string, VALUE_STR, "{%"),
    OPTION(block_end_string, VALUE_STR, "%}"),       OPTION(variable_start_string, VALUE_STR, "{{"),
    OPTION(variable_end_string, VALUE_STR, "}}"),    OPTION(comment_start_string, VALUE_STR, "{#"),
    OPTION(comment_end_string, VALUE_STR, "#}"),     OPTION(line_statement_prefix, VALUE_STR, NULL),
    OPTION(line_comment_prefix, VALUE_STR, NULL),    OPTION(newline_sequence, VALUE_STR, "\n"),
};

static int read_option(struct jinja_options *options, const struct value_entry *entry,
                       struct error *err) {
    const char *name = entry->key->type == VALUE_STR ? entry->key->str.data : "";
    const struct value *value = entry->value;
    for (const struct option *row = option_table; row < option_table + COUNT_OF(option_table);
         row++) {
        void *field = (char *)options + row->offset;
        if (strcasecmp(name, row->name) != 0)
            continue;
        if (value->type != row->type && value->type != VALUE_NULL)
            return error_set(err, "the Jinja option '%s' must be %s, not %s", name,
                             value_type_name(&(struct value){.type = row->type}),
                             value_type_name(value));
        if (row->type == VALUE_BOOL)
            *(bool *)field = value_truthy(value);
        else
            *(const char **)field = value_truthy(value) ? value->str.data : NULL;
        return 0;
    }
    return error_set(err, "there is no Jinja option named '%s'", name);
}

int jinja_options_read(struct jinja_options *options, const struct value *settings,
                       struct error *err) {
    if (value_truthy(settings) && settings->type != VALUE_MAP)
        return error_set(err, "Jinja options must be a mapping, not %s", value_type_name(settings));
    for (size_t i = 0; value_is(settings, VALUE_MAP) && i < settings->map.len; i++)
        if (read_option(options, &settings->map.entries[i], err) < 0)
            return -1;
    return 0;
}

struct jinja *jinja_new(struct arena *arena, const struct jinja_options *options,
                        const struct jinja_host *host) {
    struct jinja *env = arena_alloc(arena, sizeof *env);
    env->arena = arena;
    env->options = options ? *options : env->options;
    env->host = host ? *host : env->host;
    env->templates = value_map(arena);
    env->patterns = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(option_table); i++) {
        void *field = (char *)&env->options + option_table[i].offset;
        if (option_table[i].fallback && !*(const char **)field)
            *(const char **)field = option_table[i].fallback;
    }
    if (!env->options.max_steps)
        env->options.max_steps = JINJA_MAX_STEPS;
    return env;
}

static int run(struct render *r, const struct template *template, struct str *text) {
    if (setjmp(r->escape))
        return -1;
    if (template->had_bom)
        buf_add_text(&r->out, "\xef\xbb\xbf");
    jinja_run_template(r, template, jinja_context(r, NULL), NULL);
    if (template->had_final_newline && r->env->options.restore_final_newline)
        buf_add_char(&r->out, '\n');
    *text = arena_str(r->arena, buf_str(&r->out));
    return 0;
}

static int render(struct jinja *env, struct arena *arena, const struct template *template,
                  const struct value *context, struct str *text, struct error *err) {
    if (!template)
        return -1;
    const struct render *outer = env->active;
    size_t max_bytes = env->options.max_bytes;
    if (outer && outer->depth >= JINJA_MAX_CALL_DEPTH)
        return error_set(err, "%s: templates render one another more than %d levels deep",
                         template->name, JINJA_MAX_CALL_DEPTH);
    struct render r = {
        .env = env,
        .arena = arena,
        .depth = outer ? outer->depth : 0,
        .stack_top = outer ? outer->stack_top : (uintptr_t)__builtin_frame_address(0),
        .work_left = (int64_t)env->options.max_steps * WORK_PER_STEP,
        .max_output = max_bytes ? max_bytes : JINJA_MAX_OUTPUT,
        .max_memory = max_bytes ? max_bytes : JINJA_MAX_MEMORY,
        .memory_before = arena_used(arena),
        .variables = context,
        .err = err,
    };
    buf_reserve(&r.out, 2 * template->source.len + 1000);
    env->active = &r;
    int result = run(&r, template, text);
    env->active = outer;
    env->failures += result < 0;
    buf_free(&r.out);
    return result;
}

int jinja_render(struct jinja *env, struct arena *arena, const char *name,
                 const struct value *context, struct str *text, struct error *err) {
    return render(env, arena, jinja_template(env, name, NULL, err), context, text, err);
}

int jinja_render_string(struct jinja *env, struct arena *arena, const char *name, struct str source,
                        const struct value *context, struct str *text, struct error *err) {
    return render(env, arena, jinja_template(env, name, &source, err), context, text, err);
}

#include "render/renderer.h"

#include "base/file.h"
#include "base/json.h"
#include "base/table.h"
#include "base/utf8.h"
#include "conf/yaml.h"
#include "render/gpg.h"

#include <errno.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SHOWN_LINE_BYTES 200

struct source {
    struct str path, text;
    const char *location; /* Where it lies on this machine. NULL for text in hand. */
    bool is_text;
};

struct environment {
    struct renderer *renderer;
    const char *name;
    struct table sources;
    struct jinja *for_files, *for_sls; /* They may differ in syntax. */
    struct environment *next;
};

struct renderer {
    struct arena *arena;
    struct render_host host;
    struct environment *environments;
};

/* One input on its way through a pipeline. */
struct passage {
    struct environment *env;
    const struct render_input *input;
    const struct source *source;
    struct str text;
    struct value *data; /* Once a stage has parsed the text. */
};

struct renderer *renderer_new(struct arena *arena, const struct render_host *host) {
    struct renderer *renderer = arena_alloc(arena, sizeof *renderer);
    *renderer = (struct renderer){.arena = arena, .host = *host};
    return renderer;
}

const struct render_host *renderer_host(const struct renderer *renderer) {
    return &renderer->host;
}

static struct str source_key(const void *source) {
    return ((const struct source *)source)->path;
}

static void release_table(void *table) {
    table_free(table);
}

static struct environment *environment_named(struct renderer *renderer, const char *name) {
    struct environment *env = renderer->environments;
    while (env && strcmp(env->name, name) != 0)
        env = env->next;
    if (env)
        return env;
    env = arena_alloc(renderer->arena, sizeof *env);
    *env = (struct environment){renderer, arena_str(renderer->arena, str_of(name)).data,
                                .sources.key_of = source_key, .next = renderer->environments};
    arena_defer(renderer->arena, release_table, &env->sources);
    return renderer->environments = env;
}

static int fetch(struct environment *env, const char *path, const struct source **found,
                 struct error *err) {
    if ((*found = table_find(&env->sources, str_of(path))))
        return 1;
    CLEANUP(closep) int fd = -1;
    CLEANUP(buf_free) struct buf location = {0};
    CLEANUP(buf_free) struct buf bytes = {0};
    int opened =
        files_open(env->renderer->host.files, env->name, str_of(path), &fd, &location, err);
    if (opened <= 0)
        return opened;
    if (file_read_fd(fd, FILES_MAX_READ_BYTES, &bytes, err) < 0)
        return error_wrap(err, "reading %s", path);
    struct arena *arena = env->renderer->arena;
    struct source *source = arena_alloc(arena, sizeof *source);
    *source =
        (struct source){arena_str(arena, str_of(path)), arena_str(arena, buf_str(&bytes)),
                        arena_str(arena, buf_str(&location)).data, utf8_valid(buf_str(&bytes))};
    table_add(&env->sources, source);
    *found = source;
    return 1;
}

static struct str without_mark(struct str text) {
    struct str mark = STR(BYTE_ORDER_MARK);
    return str_starts_with(text, mark) ? str_slice(text, mark.len, text.len) : text;
}

static int load_template(void *data, UNUSED struct arena *arena, const char *name, struct str *text,
                         struct error *err) {
    struct environment *env = data;
    const struct source *source;
    int found = fetch(env, name, &source, err);
    if (found < 0) {
        err->code = EIO; /* Whatever it was, "ignore missing" must not pass over it. */
        return -1;
    }
    if (!found)
        return error_set_code(err, ENOENT, "there is no %s in the environment '%s'", name,
                              env->name);
    *text = without_mark(source->text);
    return 0;
}

static const struct jinja_host *outer_host(const struct environment *env) {
    return &env->renderer->host.templates;
}

static bool has_function(void *env, const char *name) {
    return outer_host(env)->has_function &&
           outer_host(env)->has_function(outer_host(env)->data, name);
}

static struct value *call_function(void *env, struct arena *arena, const char *name,
                                   struct value *args, struct value *kwargs, struct error *err) {
    return outer_host(env)->call(outer_host(env)->data, arena, name, args, kwargs, err);
}

static int find_global(void *env, struct arena *arena, const char *name, struct value **value,
                       struct error *err) {
    const struct jinja_host *host = outer_host(env);
    return host->global ? host->global(host->data, arena, name, value, err) : 0;
}

static struct jinja *engine(struct environment *env, bool for_sls, struct error *err) {
    struct jinja **jinja = for_sls ? &env->for_sls : &env->for_files;
    if (*jinja)
        return *jinja;
    const struct value *settings = env->renderer->host.settings;
    struct jinja_options options = {
        .restore_final_newline = true,
        .allow_undefined = value_truthy(value_get(settings, "allow_undefined")),
        .trim_blocks = value_truthy(value_get(settings, "jinja_trim_blocks")),
        .lstrip_blocks = value_truthy(value_get(settings, "jinja_lstrip_blocks"))};
    const char *key = for_sls ? "jinja_sls_env" : "jinja_env";
    const struct value *chosen = value_get(settings, key);
    if (value_truthy(chosen) && jinja_options_read(&options, chosen, err) < 0) {
        error_prefix(err, "the setting %s", key);
        return NULL;
    }
    struct jinja_host host = {env,           load_template, has_function,
                              call_function, find_global,   outer_host(env)->shield};
    return *jinja = jinja_new(env->renderer->arena, &options, &host);
}

const struct jinja *renderer_jinja(struct renderer *renderer, bool for_sls, struct error *err) {
    return engine(environment_named(renderer, "base"), for_sls, err);
}

static void set_respelled(struct value *map, const char *key, struct str folder, char separator) {
    struct value *value = value_str(map->map.arena, folder);
    for (char *slash = (char *)value->str.data; (slash = strchr(slash, '/')); slash++)
        *slash = separator;
    value_set(map, key, value);
}

static void set_place(struct value *map, const struct source *source, const char *sls) {
    const char *slash = strrchr(source->path.data, '/');
    struct str folder = str_slice(source->path, 0, slash ? (size_t)(slash - source->path.data) : 0);
    value_set_str(map, "tplfile", source->path);
    value_set_str(map, "tpldir", folder.len ? folder : STR("."));
    set_respelled(map, "tpldot", folder, '.');
    if (source->location)
        value_set_text(map, "tplpath", source->location);
    if (!sls)
        return;
    value_set_text(map, "sls", sls);
    value_set_str(map, "slspath", folder);
    set_respelled(map, "slsdotpath", folder, '.');
    set_respelled(map, "slscolonpath", folder, ':');
    set_respelled(map, "sls_path", folder, '_');
}

static struct value *variables_of(const struct passage *passage) {
    const struct render_input *input = passage->input;
    struct value *context = value_map(passage->env->renderer->arena);
    value_set_text(context, "saltenv", input->env);
    set_place(context, passage->source, input->sls);
    for (size_t i = 0; value_is(input->variables, VALUE_MAP) && i < input->variables->map.len; i++)
        value_put(context, input->variables->map.entries[i].key,
                  input->variables->map.entries[i].value);
    return context;
}

static int run_jinja(struct passage *passage, struct error *err) {
    const char *sls = passage->input->sls;
    struct jinja *jinja = engine(passage->env, sls && *sls, err);
    if (!jinja)
        return -1;
    return jinja_render_string(jinja, passage->env->renderer->arena, passage->source->path.data,
                               passage->text, variables_of(passage), &passage->text, err);
}

static void take_result(struct passage *passage, struct value *result) {
    if (result->type == VALUE_STR)
        passage->text = result->str;
    else
        passage->data = result;
}

static int run_python(struct passage *passage, struct error *err) {
    const struct render_host *host = &passage->env->renderer->host;
    const char *path = passage->source->path.data;
    if (!host->run_python)
        return error_set(err, "%s: Python is not run here", path);
    struct value *result = host->run_python(host->templates.data, path, without_mark(passage->text),
                                            variables_of(passage), err);
    if (result)
        take_result(passage, result);
    return result ? 0 : -1;
}

static int run_gpg(struct passage *passage, struct error *err) {
    struct renderer *renderer = passage->env->renderer;
    struct value *plain = passage->data ?: value_str(renderer->arena, passage->text);
    if (gpg_decrypt_all(renderer->arena, renderer->host.settings, &plain, err) < 0)
        return error_wrap(err, "%s", passage->source->path.data);
    passage->data = NULL;
    take_result(passage, plain);
    return 0;
}

static bool has_shebang(struct str text) {
    return str_starts_with(text, STR("#!")) && !str_starts_with(text, STR("#!/"));
}

static size_t first_line_len(struct str text) {
    ptrdiff_t end = str_find(text, STR("\n"));
    return end < 0 ? text.len : (size_t)end;
}

static struct str nth_line(struct str text, size_t number) {
    struct str line = {0};
    for (; number > 0; number--)
        if (!str_next_field(&text, '\n', &line))
            return STR("");
    return str_slice(line, 0, line.len < SHOWN_LINE_BYTES ? line.len : SHOWN_LINE_BYTES);
}

/* Loops and includes move lines, so a number alone would mislead once a template has run. */
static const char *stage_note(const struct passage *passage) {
    struct str before = str_trim(without_mark(passage->source->text));
    return str_equal(str_trim(passage->text), before) ? "" : " (as rendered)";
}

static int run_yaml(struct passage *passage, struct error *err) {
    struct yaml_position at = {0};
    struct error cause;
    passage->data = yaml_load(passage->env->renderer->arena, passage->text, NULL, &at, &cause);
    if (passage->data)
        return 0;
    CLEANUP(buf_free) struct buf line = {0};
    utf8_add_harmless(&line, nth_line(passage->text, at.line), "\t\r");
    return error_set(err, "%s:%zu:%zu%s: %s\n    %s", passage->source->path.data, at.line,
                     at.column, stage_note(passage), cause.text, buf_text(&line));
}

static int run_json(struct passage *passage, struct error *err) {
    struct arena *arena = passage->env->renderer->arena;
    struct str text = passage->text;
    if (has_shebang(text))
        text = str_slice(text, first_line_len(text), text.len);
    passage->data = str_trim(text).len ? json_parse(arena, text, err) : value_null(arena);
    return passage->data ? 0
                         : error_wrap(err, "%s%s", passage->source->path.data, stage_note(passage));
}

static int run_text(struct passage *passage, UNUSED struct error *err) {
    struct str line;
    if (has_shebang(passage->text))
        str_next_field(&passage->text, '\n', &line);
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct passage *, struct error *);
} stages[] = {{"jinja", run_jinja}, {"yaml", run_yaml}, {"json", run_json},
              {"text", run_text},   {"py", run_python}, {"gpg", run_gpg}};

bool renderer_has_stage(struct str name) {
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (str_is(name, stages[i].name))
            return true;
    return false;
}

static int run_stage(struct passage *passage, struct str name, struct error *err) {
    const char *path = passage->source->path.data;
    if (passage->data && !str_is(name, "gpg"))
        return error_set(err, "%s: the renderer '%.*s' cannot follow one that yields data", path,
                         STR_ARG(name));
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (str_is(name, stages[i].name))
            return stages[i].run(passage, err);
    return error_set(
        err, "%s: there is no renderer '%.*s'; there are jinja, yaml, json, text, py and gpg", path,
        STR_ARG(name));
}

struct str renderer_pipeline(const struct value *settings, const char *given, struct str text) {
    struct str pipeline =
        str_of(given ? given : value_get_text(settings, "renderer", "jinja|yaml"));
    if (has_shebang(text))
        pipeline = str_trim(str_slice(text, 2, first_line_len(text)));
    if (str_is(pipeline, "yaml_jinja"))
        return STR("jinja|yaml");
    return str_is(pipeline, "json_jinja") ? STR("jinja|json") : pipeline;
}

bool renderer_next_stage(struct str *pipeline, struct str *name) {
    for (struct str stage; str_next_field(pipeline, '|', &stage);) {
        stage = str_trim(stage);
        if (str_next_field(&stage, ' ', name))
            return true;
    }
    return false;
}

static int begin(struct renderer *renderer, const struct render_input *input,
                 struct passage *passage, struct error *err) {
    *passage = (struct passage){environment_named(renderer, input->env), .input = input};
    if (input->text.data) {
        struct source *source = arena_alloc(renderer->arena, sizeof *source);
        *source = (struct source){str_of(input->path ? input->path : "<text>"),
                                  arena_str(renderer->arena, input->text),
                                  .is_text = utf8_valid(input->text)};
        passage->source = source;
    } else {
        int found = fetch(passage->env, input->path, &passage->source, err);
        if (found <= 0)
            return found;
    }
    passage->text = passage->source->text;
    return 1;
}

int renderer_text(struct renderer *renderer, const struct render_input *input, struct str *text,
                  struct error *err) {
    struct passage passage;
    int found = begin(renderer, input, &passage, err);
    if (found <= 0)
        return found;
    /* A template in Latin-1 still has its tags filled in. */
    bool is_binary = !passage.source->is_text && str_find(passage.text, STR("\0")) >= 0;
    bool is_python = input->pipeline && strcmp(input->pipeline, "py") == 0;
    if (!is_binary && (is_python ? run_python : run_jinja)(&passage, err) < 0)
        return -1;
    if (passage.data)
        return error_set(err, "%s: run() must return text, not %s", passage.source->path.data,
                         value_type_name(passage.data));
    *text = passage.text;
    return 1;
}

int renderer_data(struct renderer *renderer, const struct render_input *input, struct value **data,
                  struct error *err) {
    struct passage passage;
    int found = begin(renderer, input, &passage, err);
    if (found <= 0)
        return found;
    if (!passage.source->is_text || str_find(passage.text, STR("\0")) >= 0)
        return error_set(err, "%s is not UTF-8 text; save it in that encoding",
                         passage.source->path.data);
    passage.text = without_mark(passage.text);
    struct str pipeline = renderer_pipeline(renderer->host.settings, input->pipeline, passage.text);
    for (struct str name; renderer_next_stage(&pipeline, &name);)
        if (run_stage(&passage, name, err) < 0)
            return -1;
    *data = passage.data ? passage.data : value_str(renderer->arena, passage.text);
    return 1;
}

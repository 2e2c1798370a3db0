/* slsutil: rendering, serializing and looking around the state tree from a template. */
#include "agent/content.h"
#include "base/file.h"
#include "base/json.h"
#include "conf/yaml.h"

struct slsutil_args {
    const char *path, *pipeline, *serializer, *saltenv;
    struct str text;
    struct value *value, *variables, *when_true, *when_false, *flow, *sort_keys, *indent;
    struct arg_texts filenames;
    bool allow_unicode, explicit_start, explicit_end, ensure_ascii;
    int64_t width;
};

#define SALTENV_ROW                                                                                \
    ARG(struct slsutil_args, saltenv, ARG_TEXT, "The environment. By default the current one.")
#define SERIALIZER_ROW                                                                             \
    ARG(struct slsutil_args, serializer, ARG_TEXT, "json or yaml.", .required = true)

static const struct arg_spec renderer_spec[] = {
    ARG(struct slsutil_args, path, ARG_TEXT, "A salt:// URL, or a file on this machine."),
    ARG_AS("string", struct slsutil_args, text, ARG_STR, "Text to render in its place."),
    ARG_AS("default_renderer", struct slsutil_args, pipeline, ARG_TEXT,
           "The pipeline, unless the first line names one.", .fallback = "jinja|yaml"),
    SALTENV_ROW,
    ARG(struct slsutil_args, variables, ARG_KEYWORDS, "Variables for the template."),
    {0},
};

static struct value *slsutil_renderer(struct function_context *ctx, const void *args,
                                      struct error *err) {
    const struct slsutil_args *a = args;
    struct render_input input = {content_saltenv(ctx, a->saltenv), .text = a->text,
                                 .variables = a->variables, .pipeline = a->pipeline};
    CLEANUP(buf_free) struct buf local = {0};
    struct str path;
    if (!a->path == !a->text.data) {
        error_format(err, 0, "give either path or string");
        return NULL;
    }
    if (a->path && files_parse_url(ctx->arena, str_of(a->path), &path, &input.env)) {
        input.path = arena_str(ctx->arena, path).data;
    } else if (a->path) {
        input.path =
            a->path + (str_starts_with(str_of(a->path), STR("file://")) ? strlen("file://") : 0);
        if (file_read(input.path, FILES_MAX_READ_BYTES, &local, err) < 0)
            return NULL;
        input.text = buf_str(&local);
    }
    struct renderer *renderer = content_renderer(ctx, err);
    struct value *data = NULL;
    if (renderer && renderer_data(renderer, &input, &data, err) == 0)
        error_format(err, 0, "there is no %s in the environment '%s'", a->path, input.env);
    return data;
}

static const struct arg_spec serialize_spec[] = {
    SERIALIZER_ROW,
    ARG_AS("obj", struct slsutil_args, value, ARG_ANY, "The value.", .required = true),
    ARG(struct slsutil_args, indent, ARG_ANY, "Spaces for each level."),
    ARG(struct slsutil_args, sort_keys, ARG_ANY, "By default only yaml sorts them."),
    ARG(struct slsutil_args, ensure_ascii, ARG_BOOL, "For json: escape other characters."),
    ARG_AS("default_flow_style", struct slsutil_args, flow, ARG_ANY,
           "For yaml: True, False or None."),
    ARG(struct slsutil_args, allow_unicode, ARG_BOOL,
        "For yaml: leave other characters than ASCII."),
    ARG(struct slsutil_args, explicit_start, ARG_BOOL, "For yaml: open with ---."),
    ARG(struct slsutil_args, explicit_end, ARG_BOOL, "For yaml: close with three dots."),
    ARG(struct slsutil_args, width, ARG_INT, "For yaml: where to fold lines."),
    {0},
};

static int indent_of(const struct slsutil_args *a) {
    enum {
        MAX_INDENT = 64
    };
    bool fits = value_is(a->indent, VALUE_INT) && a->indent->integer >= 0 &&
                a->indent->integer <= MAX_INDENT;
    return fits ? (int)a->indent->integer : -1;
}

static void add_yaml(struct buf *out, const struct slsutil_args *a) {
    struct yaml_style style = {.layout = !value_is(a->flow, VALUE_BOOL) ? YAML_LAYOUT_MIXED
                                         : a->flow->boolean             ? YAML_LAYOUT_FLOW
                                                                        : YAML_LAYOUT_BLOCK,
                               .sort_keys = !a->sort_keys || value_truthy(a->sort_keys),
                               .allow_unicode = a->allow_unicode,
                               .explicit_start = a->explicit_start,
                               .explicit_end = a->explicit_end,
                               .indent = indent_of(a),
                               .width = a->width > INT32_MAX || a->width < 0 ? -1 : (int)a->width};
    yaml_add(out, a->value, &style);
    out->len -= str_ends_with(buf_str(out), STR("\n...\n")) ? strlen("\n...\n") : strlen("\n");
}

/* Returns 1 for JSON, 0 for YAML. */
static int wants_json(const struct slsutil_args *a, struct error *err) {
    if (strcmp(a->serializer, "json") != 0 && strcmp(a->serializer, "yaml") != 0)
        return error_set(err, "there is no serializer '%s'; there are json and yaml",
                         a->serializer);
    return a->serializer[0] == 'j';
}

static struct value *slsutil_serialize(struct function_context *ctx, const void *args,
                                       struct error *err) {
    const struct slsutil_args *a = args;
    CLEANUP(buf_free) struct buf text = {0};
    int is_json = wants_json(a, err), indent = indent_of(a);
    if (is_json > 0)
        json_add(&text, a->value,
                 &(struct json_style){.multiline = indent >= 0,
                                      .indent = indent < 0 ? 0 : indent,
                                      .sort_keys = value_truthy(a->sort_keys),
                                      .ensure_ascii = a->ensure_ascii});
    else if (is_json == 0)
        add_yaml(&text, a);
    return is_json < 0 ? NULL : value_str(ctx->arena, buf_str(&text));
}

static const struct arg_spec deserialize_spec[] = {
    SERIALIZER_ROW,
    ARG_AS("stream_or_string", struct slsutil_args, text, ARG_STR, "The text.", .required = true),
    {0},
};

static struct value *slsutil_deserialize(struct function_context *ctx, const void *args,
                                         struct error *err) {
    const struct slsutil_args *a = args;
    int is_json = wants_json(a, err);
    if (is_json < 0)
        return NULL;
    return is_json ? json_parse(ctx->arena, a->text, err)
                   : yaml_load(ctx->arena, a->text, "the text", NULL, err);
}

static const struct arg_spec boolstr_spec[] = {
    ARG(struct slsutil_args, value, ARG_ANY, "Any value.", .required = true),
    ARG_AS("true", struct slsutil_args, when_true, ARG_ANY, "What to return if it is true.",
           .fallback = "true"),
    ARG_AS("false", struct slsutil_args, when_false, ARG_ANY, "And if it is not.",
           .fallback = "false"),
    {0},
};

static struct value *slsutil_boolstr(UNUSED struct function_context *ctx, const void *args,
                                     UNUSED struct error *err) {
    const struct slsutil_args *a = args;
    return value_truthy(a->value) ? a->when_true : a->when_false;
}

enum kind {
    KIND_FILE = 1,
    KIND_FOLDER = 2,
    KIND_ANY = 3
};

static int exists(struct function_context *ctx, const char *env, const char *path, enum kind kind,
                  struct error *err) {
    const struct files *files = content_files(ctx, err);
    struct files_info info;
    int found = !files             ? -1
                : kind & KIND_FILE ? files_info(files, env, str_of(path), &info, err)
                                   : 0;
    if (found || !(kind & KIND_FOLDER))
        return found;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    const char *slash = strrchr(path, '/');
    struct files_list list = {0};
    if (files_list(files, scratch, env, str_bytes(path, slash ? (size_t)(slash - path) : 0), &list,
                   err) < 0)
        return -1;
    for (size_t i = 0; i < list.len; i++)
        found |= list.items[i].is_folder && strcmp(list.items[i].path, path) == 0;
    return found;
}

static const struct arg_spec exists_spec[] = {
    ARG(struct slsutil_args, path, ARG_TEXT, "A path from the top of the state tree.",
        .required = true),
    SALTENV_ROW,
    {0},
};

static struct value *answer(struct function_context *ctx, const struct slsutil_args *a,
                            enum kind kind, struct error *err) {
    int found = exists(ctx, content_saltenv(ctx, a->saltenv), a->path, kind, err);
    return found < 0 ? NULL : value_bool(ctx->arena, found);
}

static struct value *slsutil_file_exists(struct function_context *ctx, const void *args,
                                         struct error *err) {
    return answer(ctx, args, KIND_FILE, err);
}

static struct value *slsutil_dir_exists(struct function_context *ctx, const void *args,
                                        struct error *err) {
    return answer(ctx, args, KIND_FOLDER, err);
}

static struct value *slsutil_path_exists(struct function_context *ctx, const void *args,
                                         struct error *err) {
    return answer(ctx, args, KIND_ANY, err);
}

static const struct arg_spec findup_spec[] = {
    ARG_AS("startpath", struct slsutil_args, path, ARG_TEXT, "The folder to start in.",
           .fallback = ""),
    ARG(struct slsutil_args, filenames, ARG_TEXTS, "The names to look for.", .required = true),
    SALTENV_ROW,
    {0},
};

static struct value *slsutil_findup(struct function_context *ctx, const void *args,
                                    struct error *err) {
    const struct slsutil_args *a = args;
    for (size_t len = strcmp(a->path, ".") == 0 ? 0 : strlen(a->path);;) {
        while (len && a->path[len - 1] == '/')
            len--;
        for (size_t i = 0; i < a->filenames.len; i++) {
            struct value *path = value_printf(ctx->arena, "%.*s%s%s", (int)len, a->path,
                                              len ? "/" : "", a->filenames.items[i]);
            int found =
                exists(ctx, content_saltenv(ctx, a->saltenv), path->str.data, KIND_ANY, err);
            if (found)
                return found < 0 ? NULL : path;
        }
        if (!len)
            break;
        while (len && a->path[len - 1] != '/')
            len--;
    }
    error_format(err, 0, "none of those names is in '%s' or above it", a->path);
    return NULL;
}

static const struct arg_spec defaults_spec[] = {
    ARG_AS("key", struct slsutil_args, text, ARG_STR,
           "A folder of the state tree, then a path: nginx:port.", .required = true),
    ARG_AS("default", struct slsutil_args, value, ARG_ANY, "The value of an absent key.",
           .fallback = ""),
    {0},
};

static struct value *defaults_get(struct function_context *ctx, const void *args,
                                  struct error *err) {
    static const char *const formats[] = {"yaml", "json"};
    const struct slsutil_args *a = args;
    struct renderer *renderer = content_renderer(ctx, err);
    struct str path = a->text, folder = {0};
    str_next_field(&path, ':', &folder);
    struct value *data = NULL;
    for (size_t i = 0; !data && i < COUNT_OF(formats); i++) {
        struct render_input input = {
            content_saltenv(ctx, NULL),
            arena_printf(ctx->arena, "%.*s/defaults.%s", STR_ARG(folder), formats[i]),
            .pipeline = formats[i]};
        if (!renderer || renderer_data(renderer, &input, &data, err) < 0)
            return NULL;
    }
    if (data && path.len)
        data = value_traverse(data, path, STR(":"));
    return data ? data : a->value;
}

const struct function_def slsutil_functions[] = {
    {"defaults.get", defaults_get, defaults_spec,
     .doc = "Return a value from a formula's defaults.yaml or defaults.json."},
    {"slsutil.boolstr", slsutil_boolstr, boolstr_spec,
     .doc = "Spell a truth value as a config file wants it."},
    {"slsutil.deserialize", slsutil_deserialize, deserialize_spec,
     .doc = "Read a value from text."},
    {"slsutil.dir_exists", slsutil_dir_exists, exists_spec,
     .doc = "Tell whether the state tree has this folder."},
    {"slsutil.file_exists", slsutil_file_exists, exists_spec,
     .doc = "Tell whether the state tree has this file."},
    {"slsutil.findup", slsutil_findup, findup_spec,
     .doc = "Find the nearest of these names, from a folder of the state tree upward."},
    {"slsutil.path_exists", slsutil_path_exists, exists_spec,
     .doc = "Tell whether the state tree has this file or folder."},
    {"slsutil.renderer", slsutil_renderer, renderer_spec,
     .doc = "Render a file or a text as an SLS would be, and return the result."},
    {"slsutil.serialize", slsutil_serialize, serialize_spec, .doc = "Write a value as text."},
    {0},
};

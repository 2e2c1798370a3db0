/* file.managed: finds out what the content is to be, and leaves the rest to place.h. */
#include "agent/content.h"
#include "agent/fs/lines.h"
#include "agent/states/file/encode.h"
#include "agent/states/file/place.h"
#include "base/utf8.h"

struct managed_args {
    struct value *source, *contents, *template;
    struct arg_texts contents_pillar, contents_grains;
    struct str contents_delimiter;
    const char *mode;
    int dir_mode;
    bool replace, create, contents_newline, verbatim, allow_empty, follow_symlinks, keep_source,
        use_etag;
    struct source_options fetching;
    struct ownership ownership;
    struct templating templating;
    struct place_options options;
    struct encoding encoding;
};

#define ROW(...) ARG(struct managed_args, __VA_ARGS__)

static const struct arg_spec managed_spec[] = {
    ROW(source, ARG_ANY, "A URL or a path, or a list of which the first that exists is taken."),
    ARG_INCLUDE(struct managed_args, fetching, source_options_spec),
    ROW(keep_source, ARG_BOOL, "Leave a download in the cache.", .fallback = "True"),
    ROW(use_etag, ARG_BOOL, "Without source_hash, the same as skip_verify."),
    ROW(contents, ARG_ANY, "The text itself, or a list of lines."),
    ROW(contents_pillar, ARG_TEXTS, "The pillar key that holds the text, or several."),
    ROW(contents_grains, ARG_TEXTS, "The grain that holds the text, or several."),
    ROW(contents_delimiter, ARG_STR, "What separates the parts of those keys.", .fallback = ":"),
    ROW(contents_newline, ARG_BOOL, "End the text with a line break.", .fallback = "True"),
    ROW(verbatim, ARG_BOOL, "Write the text byte for byte, whatever its line breaks are."),
    ROW(allow_empty, ARG_BOOL, "Accept empty contents.", .fallback = "True"),
    ARG_INCLUDE(struct managed_args, encoding, encoding_spec),
    ROW(template, ARG_ANY, "`jinja` renders the content."),
    ARG_INCLUDE(struct managed_args, templating, templating_spec),
    ARG_INCLUDE(struct managed_args, ownership, ownership_spec),
    ROW(mode, ARG_TEXT, "The mode in octal, or `keep` for that of the source."),
    ROW(dir_mode, ARG_MODE, "The mode of the folders that makedirs makes."),
    ROW(replace, ARG_BOOL, "Change the content of a file that exists.", .fallback = "True"),
    ROW(create, ARG_BOOL, "Make the file if it is missing.", .fallback = "True"),
    ROW(follow_symlinks, ARG_BOOL, "Manage a link's target; else replace the link.",
        .fallback = "True"),
    ARG_INCLUDE(struct managed_args, options, place_options_spec),
    ARG_REFUSE("attrs"),
    ARG_REFUSE("selinux"),
    TEMPLATING_OTHERS(struct managed_args),
    {0},
};

static bool is_given(const struct value *value) {
    return value && value->type != VALUE_NULL;
}

/* The value of a lone key, or a list of the values of several. */
static struct value *look_up(struct arena *arena, const struct value *root, const char *kind,
                             struct arg_texts keys, struct str delimiter, struct error *err) {
    struct value *found = value_list(arena);
    for (size_t i = 0; i < keys.len; i++) {
        struct value *value = value_traverse(root, str_of(keys.items[i]), delimiter);
        if (!value) {
            error_format(err, 0, "the %s %s does not exist", kind, keys.items[i]);
            return NULL;
        }
        if (!is_given(value)) {
            error_format(err, 0, "the %s %s is None", kind, keys.items[i]);
            return NULL;
        }
        value_append(found, value);
    }
    return keys.len == 1 ? found->list.items[0] : found;
}

static const struct value *find_contents(struct state *state, const struct managed_args *args,
                                         struct error *err) {
    if (args->contents_grains.items)
        return look_up(state->arena, state->ctx->grains, "grain", args->contents_grains,
                       args->contents_delimiter, err);
    if (!args->contents_pillar.items)
        return args->contents;
    const struct value *pillar = content_pillar(state->ctx, err);
    return pillar ? look_up(state->arena, pillar, "pillar key", args->contents_pillar,
                            args->contents_delimiter, err)
                  : NULL;
}

static bool is_binary(const struct value *contents) {
    return contents->type == VALUE_STR &&
           (!utf8_valid(contents->str) || memchr(contents->str.data, '\0', contents->str.len));
}

static struct str as_lines(struct arena *arena, const struct value *contents, bool final_newline) {
    CLEANUP(buf_free) struct buf text = {0};
    if (contents->type != VALUE_LIST)
        lines_add(&text, args_as_str(arena, contents));
    for (size_t i = 0; contents->type == VALUE_LIST && i < contents->list.len; i++)
        lines_add(&text, args_as_str(arena, contents->list.items[i]));
    while (!final_newline && text.len && text.data[text.len - 1] == '\n')
        text.len--;
    return arena_str(arena, buf_str(&text));
}

static int take_contents(struct state *state, const struct managed_args *args,
                         struct placement *place, struct error *err) {
    const struct value *contents = find_contents(state, args, err);
    if (!contents)
        return -1;
    if (!args->allow_empty && !value_truthy(contents))
        return error_set(err, "the contents are empty, and allow_empty is off");
    const char *engine = templating_engine(state->arena, args->template);
    if (is_binary(contents) || (args->verbatim && contents->type == VALUE_STR)) {
        place->text = contents->str;
        return engine ? error_set(err, "binary contents cannot be a template") : 0;
    }
    place->text = as_lines(state->arena, contents, args->contents_newline);
    if (engine) {
        struct render_input input = {.text = place->text,
                                     .variables = place_variables(state, place, &args->templating)};
        if (content_render(state->ctx, engine, &input, &place->text, err) < 0)
            return -1;
    }
    return encode_text(state->arena, &args->encoding, &place->text, err);
}

static void forget_download(void *source) {
    source_forget(source);
}

static int take_source(struct state *state, const struct managed_args *args, bool keep_mode,
                       struct placement *place, struct error *err) {
    if (!place_needs_content(place) && !keep_mode)
        return 0;
    struct source_options options = args->fetching;
    options.destination = place->path;
    options.skip_verify |= args->use_etag && !value_truthy(options.source_hash);
    struct source *source = arena_alloc(state->arena, sizeof *source);
    if (!args->keep_source)
        arena_defer(state->arena, forget_download, source);
    if (source_find(state->ctx, args->source, &options, source, err) < 0)
        return -1;
    return place_take_source(state, place, source, args->template, &args->templating, keep_mode,
                             err);
}

static int take_content(struct state *state, const struct managed_args *args, bool keep_mode,
                        struct placement *place, struct error *err) {
    bool has_source = value_truthy(args->source);
    int inlined =
        is_given(args->contents) + !!args->contents_pillar.items + !!args->contents_grains.items;
    if (has_source + inlined > 1)
        return error_set(err,
                         "give only one of source, contents, contents_pillar and contents_grains");
    if (keep_mode && inlined)
        return error_set(err, "'mode: keep' needs a source to take the mode from");
    if (has_source)
        return take_source(state, args, keep_mode, place, err);
    return inlined ? take_contents(state, args, place, err) : 0;
}

static int managed_inspect(struct state *state, const void *raw, struct error *err) {
    const struct managed_args *args = raw;
    if (!value_truthy(args->template))
        templating_warn_unused(state, &args->templating, managed_spec);
    const char *path = file_state_path(state, err);
    int mode;
    bool keep_mode;
    if (!path || file_state_mode(state->arena, args->mode, &mode, &keep_mode, err) < 0)
        return STATE_FAILED;
    struct placement *place = arena_alloc(state->arena, sizeof *place);
    *place = (struct placement){.path = path,
                                .options = args->options,
                                .wanted = wanted_resolve(state, args->ownership, mode),
                                .dir_mode = args->dir_mode,
                                .replace = args->replace,
                                .follow = args->follow_symlinks};
    if (place_examine(place, err) < 0)
        return STATE_FAILED;
    if (!place->exists && !args->create)
        return state_good(state, "File %s is not present, and is not to be created", path);
    if (take_content(state, args, keep_mode, place, err) < 0)
        return STATE_FAILED;
    return place_state_inspect(state, place, err);
}

const struct state_def file_managed_states[] = {
    {"file.managed", managed_inspect, place_state_apply, .args = managed_spec,
     .doc = "Keep a file with the given content, owner and mode."},
    {0},
};

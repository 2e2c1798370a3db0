/* file.serialize: data written as YAML, JSON, TOML or the like. */
#include "agent/content.h"
#include "agent/states/file/encode.h"
#include "agent/states/file/place.h"
#include "agent/states/file/toml.h"
#include "base/file.h"
#include "base/json.h"
#include "base/merge.h"
#include "base/repr.h"
#include "conf/yaml.h"

#include <ctype.h>
#include <strings.h>

struct serialize_args {
    struct value *dataset, *serializer_opts;
    const char *dataset_pillar, *serializer;
    int mode;
    bool create, merge_if_exists;
    struct ownership ownership;
    struct place_options options;
    struct encoding encoding;
};

#define ROW(...) ARG(struct serialize_args, __VA_ARGS__)

static const struct arg_spec serialize_spec[] = {
    ROW(dataset, ARG_ANY, "The data."),
    ROW(dataset_pillar, ARG_TEXT, "The pillar key that holds the data."),
    ROW(serializer, ARG_TEXT, "yaml, json, toml, configparser or keyvalue.", .fallback = "yaml",
        .alias = "formatter"),
    ROW(serializer_opts, ARG_MAP, "Options of layout, such as indent and sort_keys."),
    ROW(merge_if_exists, ARG_BOOL, "Lay the data over what the file holds."),
    ROW(create, ARG_BOOL, "Make the file if it is missing.", .fallback = "True"),
    ARG_INCLUDE(struct serialize_args, ownership, ownership_spec),
    ROW(mode, ARG_MODE, "The mode in octal."),
    ARG_INCLUDE(struct serialize_args, options, place_options_spec),
    ARG_INCLUDE(struct serialize_args, encoding, encoding_spec),
    ARG_REFUSE("deserializer_opts"),
    {0},
};

struct layout {
    struct value *indent, *default_flow_style, *allow_unicode;
    struct arg_texts separators;
    const char *default_style, *separator;
    int64_t width;
    bool sort_keys, ensure_ascii, explicit_start, explicit_end;
};

#define OPTION(field, kind, ...) ARG(struct layout, field, kind, NULL, __VA_ARGS__)

static const struct arg_spec yaml_layout[] = {
    OPTION(indent, ARG_ANY),
    OPTION(sort_keys, ARG_BOOL, .fallback = "True"),
    OPTION(default_flow_style, ARG_ANY),
    OPTION(default_style, ARG_TEXT, .fallback = ""),
    OPTION(allow_unicode, ARG_ANY),
    OPTION(explicit_start, ARG_BOOL),
    OPTION(explicit_end, ARG_BOOL),
    OPTION(width, ARG_INT),
    {0},
};

static const struct arg_spec json_layout[] = {
    OPTION(indent, ARG_ANY),
    OPTION(sort_keys, ARG_BOOL, .fallback = "True"),
    OPTION(ensure_ascii, ARG_BOOL),
    OPTION(separators, ARG_TEXTS),
    {0},
};

static const struct arg_spec pairs_layout[] = {OPTION(separator, ARG_TEXT, .fallback = "="), {0}};

static int indent_of(const struct layout *layout) {
    enum {
        MAX_INDENT = 64
    };
    int64_t indent = value_is(layout->indent, VALUE_INT) ? layout->indent->integer : 2;
    return indent < 0 ? 0 : indent > MAX_INDENT ? MAX_INDENT : (int)indent;
}

static int write_yaml(struct buf *out, const struct value *data, const struct layout *layout,
                      UNUSED struct error *err) {
    const struct value *flow = layout->default_flow_style;
    struct yaml_style style = {.layout = value_is(flow, VALUE_NULL) ? YAML_LAYOUT_MIXED
                                         : value_truthy(flow)       ? YAML_LAYOUT_FLOW
                                                                    : YAML_LAYOUT_BLOCK,
                               .sort_keys = layout->sort_keys,
                               .allow_unicode = value_truthy(layout->allow_unicode),
                               .explicit_start = layout->explicit_start,
                               .explicit_end = layout->explicit_end,
                               .quote = *layout->default_style,
                               .indent = indent_of(layout),
                               .width = (int)layout->width};
    yaml_add(out, data, &style);
    if (!layout->explicit_end && str_ends_with(buf_str(out), STR("\n...\n")))
        out->len -= strlen("...\n");
    return 0;
}

static int write_json(struct buf *out, const struct value *data, const struct layout *layout,
                      UNUSED struct error *err) {
    struct json_style style = {.multiline = !value_is(layout->indent, VALUE_NULL),
                               .indent = indent_of(layout),
                               .compact = layout->separators.len == 2 &&
                                          !strchr(layout->separators.items[1], ' '),
                               .sort_keys = layout->sort_keys,
                               .ensure_ascii = layout->ensure_ascii};
    json_add(out, data, &style);
    buf_add_char(out, '\n');
    return 0;
}

static void add_option(struct buf *out, struct arena *arena, struct value_entry option) {
    for (const char *c = args_as_str(arena, option.key).data; *c; c++)
        buf_add_char(out, (char)tolower((unsigned char)*c));
    buf_add_text(out, " = ");
    for (const char *c = args_as_str(arena, option.value).data; *c; c++)
        buf_add(out, *c == '\n' ? STR("\n\t") : str_bytes(c, 1));
    buf_add_char(out, '\n');
}

static int write_ini(struct buf *out, const struct value *data, UNUSED const struct layout *layout,
                     struct error *err) {
    if (data->type != VALUE_MAP)
        return error_set(err, "configparser needs a map of sections, not %s",
                         value_type_name(data));
    for (size_t i = 0; i < data->map.len; i++) {
        const char *name = args_as_str(data->map.arena, data->map.entries[i].key).data;
        const struct value *section = data->map.entries[i].value;
        if (section->type != VALUE_MAP)
            return error_set(err, "the section '%s' is %s, not a map", name,
                             value_type_name(section));
        buf_printf(out, "[%s]\n", name);
        for (size_t k = 0; k < section->map.len; k++)
            add_option(out, data->map.arena, section->map.entries[k]);
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\n');
    return 0;
}

static int write_toml(struct buf *out, const struct value *data, UNUSED const struct layout *layout,
                      struct error *err) {
    if (data->type != VALUE_MAP)
        return error_set(err, "toml needs a map, not %s", value_type_name(data));
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    toml_add(out, scratch, value_copy(scratch, data)); /* A copy has no cycles. */
    buf_add_char(out, '\n');
    return 0;
}

static int write_pairs(struct buf *out, const struct value *data, const struct layout *layout,
                       struct error *err) {
    if (data->type != VALUE_MAP)
        return error_set(err, "keyvalue needs a map, not %s", value_type_name(data));
    for (size_t i = 0; i < data->map.len; i++) {
        repr_add_str(out, data->map.entries[i].key);
        buf_add_text(out, layout->separator);
        repr_add_str(out, data->map.entries[i].value);
        buf_add_char(out, '\n');
    }
    return 0;
}

static struct value *read_yaml(struct arena *arena, struct str text, struct error *err) {
    return yaml_load(arena, text, "line", NULL, err);
}

static const struct format {
    const char *name;
    const struct arg_spec *layout;
    int (*write)(struct buf *out, const struct value *data, const struct layout *layout,
                 struct error *err);
    struct value *(*read)(struct arena *arena, struct str text, struct error *err);
} formats[] = {
    {"yaml", yaml_layout, write_yaml, read_yaml},
    {"json", json_layout, write_json, json_parse},
    {"configparser", NULL, write_ini, NULL},
    {"keyvalue", pairs_layout, write_pairs, NULL},
    {"toml", NULL, write_toml, NULL},
};

static const struct format *find_format(const char *name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    error_format(err, 0, "the serializer '%s' is not yaml, json, toml, configparser or keyvalue",
                 name);
    return NULL;
}

static struct value *find_dataset(struct state *state, const struct serialize_args *args,
                                  struct error *err) {
    bool given = args->dataset && args->dataset->type != VALUE_NULL;
    if (given == (args->dataset_pillar != NULL)) {
        error_format(err, 0, "give either dataset or dataset_pillar");
        return NULL;
    }
    const struct value *pillar = given ? NULL : content_pillar(state->ctx, err);
    if (!pillar)
        return given ? args->dataset : NULL;
    struct value *found = value_traverse(pillar, str_of(args->dataset_pillar), STR(":"));
    if (!found)
        error_format(err, 0, "the pillar key %s does not exist", args->dataset_pillar);
    return found;
}

/* {key: {old, new}} for what a merge added or changed, nested as the maps are. */
static struct value *differences(struct arena *arena, const struct value *before,
                                 const struct value *after) {
    struct value *found = value_map(arena);
    for (size_t i = 0; i < after->map.len; i++) {
        struct value_entry entry = after->map.entries[i];
        struct value *old = value_find(before, entry.key);
        if (old && value_equal(old, entry.value))
            continue;
        if (value_is(old, VALUE_MAP) && value_is(entry.value, VALUE_MAP))
            value_put(found, entry.key, differences(arena, old, entry.value));
        else
            state_add_change(found, args_as_str(arena, entry.key).data,
                             old ? old : value_text(arena, "<_null_>"), entry.value);
    }
    return found;
}

/* What the file holds: None if it is blank. */
static struct value *read_present(struct arena *arena, const struct format *format,
                                  const char *path, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (!format->read) {
        error_format(err, 0, "merge_if_exists works with yaml and json only");
        return NULL;
    }
    if (file_read(path, YAML_MAX_BYTES, &text, err) < 0)
        return NULL;
    if (!str_trim(buf_str(&text)).len)
        return value_null(arena);
    struct value *present = format->read(arena, buf_str(&text), err);
    if (!present)
        error_prefix(err, "reading %s to merge with it", path);
    return present;
}

static int write_text(struct state *state, const struct serialize_args *args,
                      const struct format *format, const struct value *data, struct str *text,
                      struct error *err) {
    struct value *options = value_map(state->arena);
    if (args->encoding.encoding && format->layout == yaml_layout)
        value_set_bool(options, "allow_unicode", true);
    if (args->serializer_opts)
        merge_shallow(options, args->serializer_opts);
    const struct layout *layout = args_bind(state->arena, format->layout, NULL, options, NULL, err);
    if (!layout)
        return error_wrap(err, "serializer_opts");
    CLEANUP(buf_free) struct buf out = {0};
    if (format->write(&out, data, layout, err) < 0)
        return -1;
    *text = arena_str(state->arena, buf_str(&out));
    return encode_text(state->arena, &args->encoding, text, err);
}

static int inspect_data(struct state *state, const struct serialize_args *args,
                        struct placement *place, struct value *data, struct error *err) {
    const struct format *format = find_format(args->serializer, err);
    const struct value *present = NULL;
    if (!format || (args->merge_if_exists && place->exists &&
                    !(present = read_present(state->arena, format, place->path, err))))
        return STATE_FAILED;
    bool merging = value_is(present, VALUE_MAP) && value_is(data, VALUE_MAP);
    if (merging) {
        struct value *merged = value_copy(state->arena, present);
        merge_deep(merged, data, false);
        data = merged;
    } else if (present && value_truthy(present) && present->type != data->type) {
        return error_set(err, "%s holds %s, which cannot be merged with %s", place->path,
                         value_type_name(present), value_type_name(data));
    }
    /* A file that already says the same keeps its layout and comments. */
    place->replace = !present || !value_equal(present, data);
    if (write_text(state, args, format, data, &place->text, err) < 0)
        return STATE_FAILED;
    place->diff =
        merging && args->options.show_changes ? differences(state->arena, present, data) : NULL;
    return place_state_inspect(state, place, err);
}

static int serialize_inspect(struct state *state, const void *raw, struct error *err) {
    const struct serialize_args *args = raw;
    struct placement *place = arena_alloc(state->arena, sizeof *place);
    *place = (struct placement){.path = file_state_path(state, err),
                                .options = args->options,
                                .wanted = wanted_resolve(state, args->ownership, args->mode),
                                .dir_mode = ATTRS_ANY_MODE,
                                .follow = true};
    if (!place->path || place_examine(place, err) < 0)
        return STATE_FAILED;
    if (!place->exists && !args->create)
        return state_good(state, "File %s is not present, and is not to be created", place->path);
    struct value *data = find_dataset(state, args, err);
    return data ? inspect_data(state, args, place, data, err) : STATE_FAILED;
}

const struct state_def file_serialize_states[] = {
    {"file.serialize", serialize_inspect, place_state_apply, .args = serialize_spec,
     .doc = "Keep a file that holds the given data."},
    {0},
};

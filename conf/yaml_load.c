/* Builds values from libyaml's events. Its own loader has no limits, and finds anchors in linear
 * time. Each reader below starts at its node's first event, and ends on the last. */
#include "conf/yaml.h"

#include "base/base64.h"
#include "base/json.h"
#include "base/repr.h"

#include <stdlib.h>
#include <sys/param.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

/* How much a node holds, and so what an alias to it costs. */
struct weight {
    size_t values, bytes;
};

struct anchor {
    const struct value *value;
    struct weight weight;
    int height;
};

struct loader {
    struct arena *arena;
    struct str text;
    bool standard; /* Not Salt's dialect: see yaml_load_standard. */
    bool ansible;  /* See yaml_load_ansible. */
    yaml_parser_t parser;
    yaml_event_t event;
    struct value *anchors; /* By name, each an object that points to a struct anchor. */
    struct weight total, aliased;
    bool untrusted;
    int deepest; /* Within the node being read. */
    yaml_mark_t failed_at;
    struct error *err;
};

static PRINTF_LIKE(3, 4) void *fail(struct loader *loader, yaml_mark_t at, const char *format,
                                    ...) {
    CLEANUP(buf_free) struct buf cause = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&cause, format, args);
    va_end(args);
    error_set(loader->err, "%s", buf_text(&cause));
    loader->failed_at = at;
    return NULL;
}

static yaml_mark_t mark_at(struct str text, size_t offset) {
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < MIN(offset, text.len); i++) {
        mark.line += text.data[i] == '\n';
        mark.column = text.data[i] == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static bool advance(struct loader *loader) {
    yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(parser, &loader->event))
        return true;
    if (parser->error == YAML_MEMORY_ERROR)
        abort();
    if (parser->error == YAML_READER_ERROR)
        fail(loader, mark_at(loader->text, parser->problem_offset), "%s", parser->problem);
    else if (parser->context)
        fail(loader, parser->problem_mark, "%s, %s from line %zu", parser->problem, parser->context,
             parser->context_mark.line + 1);
    else
        fail(loader, parser->problem_mark, "%s", parser->problem);
    return false;
}

/* Whether `tag` is "!!name" for one of the space-separated `names`. */
static bool tag_is(const yaml_char_t *tag, const char *names) {
    struct str text = str_of((const char *)tag), rest = str_of(names), name;
    while (str_starts_with(text, STR(STANDARD_TAG)) && str_next_field(&rest, ' ', &name))
        if (str_equal(str_slice(text, strlen(STANDARD_TAG), text.len), name))
            return true;
    return false;
}

static void *refuse_tag(struct loader *loader, const yaml_char_t *tag) {
    const char *text = (const char *)tag;
    bool standard = str_starts_with(str_of(text), STR(STANDARD_TAG));
    return fail(loader, loader->event.start_mark,
                "the tag %s%s is unknown, or does not fit its value", standard ? "!!" : "",
                standard ? text + strlen(STANDARD_TAG) : text);
}

static struct value *decode_base64(struct arena *arena, struct str text) {
    CLEANUP(buf_free) struct buf bytes = {0};
    return base64_decode(&bytes, text) ? value_str(arena, buf_str(&bytes)) : NULL;
}

/* NULL if the tag is unknown, or `text`, which is terminated, is not of its type. */
static struct value *apply_tag(struct arena *arena, const yaml_char_t *tag, struct str text) {
    if (tag_is(tag, "str timestamp python/unicode"))
        return value_str(arena, text);
    if (tag_is(tag, "binary"))
        return decode_base64(arena, text);
    if (tag_is(tag, "null"))
        return value_null(arena);
    struct value *value = yaml_resolve(arena, text);
    static const char *const tags[] = {
        [VALUE_BOOL] = "bool", [VALUE_INT] = "int", [VALUE_FLOAT] = "float"};
    if (value->type < COUNT_OF(tags) && tags[value->type] && tag_is(tag, tags[value->type]))
        return value;
    int64_t integer;
    if (tag_is(tag, "int") && str_to_int(text, &integer))
        return value_int(arena, integer);
    char *end;
    double real = strtod(text.data, &end);
    return tag_is(tag, "float") && text.len && !*end ? value_float(arena, real) : NULL;
}

/* `text` is terminated. */
static struct value *resolve(const struct loader *loader, struct str text) {
    struct value *value = yaml_resolve(loader->arena, text);
    const char *digits = text.data + strspn(text.data, "+-");
    if (!loader->standard || value->type != VALUE_INT || digits[0] != '0' ||
        digits[strspn(digits, "01234567_")])
        return value;
    int64_t octal = 0;
    for (; *digits; digits++)
        octal = *digits == '_' ? octal : octal * 8 + (*digits - '0');
    return value_int(loader->arena, value->integer < 0 ? -octal : octal);
}

/* The key that stands for one of Ansible's own tags, or NULL. */
static const char *wrapper_of(const struct loader *loader, const yaml_char_t *tag) {
    const char *text = loader->ansible && tag ? (const char *)tag : "";
    return strcmp(text, "!vault") == 0    ? YAML_VAULT_KEY
           : strcmp(text, "!unsafe") == 0 ? YAML_UNSAFE_KEY
                                          : NULL;
}

static struct value *wrap(const struct loader *loader, const char *key, struct value *value) {
    if (!key || !value)
        return value;
    struct value *wrapper = value_map(loader->arena);
    value_set(wrapper, key, value);
    return wrapper;
}

static struct value *read_scalar(struct loader *loader) {
    const yaml_event_t *event = &loader->event;
    struct str text = str_bytes(event->data.scalar.value, event->data.scalar.length);
    loader->total.bytes += text.len;
    if (event->data.scalar.plain_implicit)
        return resolve(loader, text);
    const char *wrapper = wrapper_of(loader, event->data.scalar.tag);
    if (!event->data.scalar.tag || wrapper)
        return wrap(loader, wrapper, value_str(loader->arena, text));
    struct value *value = apply_tag(loader->arena, event->data.scalar.tag, text);
    return value ? value : refuse_tag(loader, event->data.scalar.tag);
}

static bool reach(struct loader *loader, int depth) {
    loader->deepest = MAX(loader->deepest, depth);
    if (depth > VALUE_MAX_DEPTH)
        fail(loader, loader->event.start_mark, "this nests deeper than %d levels", VALUE_MAX_DEPTH);
    return depth <= VALUE_MAX_DEPTH;
}

static struct value *read_alias(struct loader *loader, int depth) {
    const char *name = (const char *)loader->event.data.alias.anchor;
    const struct value *found = value_get(loader->anchors, name);
    if (!found)
        return fail(loader, loader->event.start_mark, "no complete &%s comes before *%s", name,
                    name);
    const struct anchor *anchor = found->object.data;
    loader->total.values += anchor->weight.values;
    loader->total.bytes += anchor->weight.bytes;
    size_t max_values = loader->untrusted ? loader->text.len : YAML_MAX_ALIASED_VALUES;
    size_t max_bytes = loader->untrusted ? 16 * loader->text.len : YAML_MAX_BYTES;
    if ((loader->aliased.values += anchor->weight.values) > max_values ||
        (loader->aliased.bytes += anchor->weight.bytes) > max_bytes)
        return fail(loader, loader->event.start_mark,
                    "aliases expand past the limit of %zu values or %zu bytes", max_values,
                    max_bytes);
    return reach(loader, depth + anchor->height) ? value_copy(loader->arena, anchor->value) : NULL;
}

static struct value *read_node(struct loader *loader, int depth);

static struct value *read_list(struct loader *loader, int depth) {
    struct value *list = value_list(loader->arena);
    while (advance(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return list;
        struct value *item = read_node(loader, depth);
        if (!item)
            break;
        value_append(list, item);
    }
    return NULL;
}

/* Adds what "<<" names to `merged`. Of several maps in a list, the first has the last word. */
static bool merge(struct value *merged, struct value *source) {
    struct value **maps = source->type == VALUE_LIST ? source->list.items : &source;
    for (size_t left = source->type == VALUE_LIST ? source->list.len : 1; left--;) {
        const struct value *map = maps[left];
        if (map->type != VALUE_MAP)
            return false;
        for (size_t i = 0; i < map->map.len; i++)
            value_put(merged, map->map.entries[i].key, map->map.entries[i].value);
    }
    return true;
}

/* As in Salt, merged keys come first, less those that the map sets itself. */
static struct value *join(struct value *merged, struct value *own) {
    if (!merged)
        return own;
    struct value *joined = value_map(own->map.arena);
    for (size_t i = 0; i < merged->map.len; i++)
        if (!value_find(own, merged->map.entries[i].key))
            value_put(joined, merged->map.entries[i].key, merged->map.entries[i].value);
    merge(joined, own);
    return joined;
}

static bool add_entry(struct loader *loader, struct value *map, struct value_entry entry,
                      yaml_mark_t at) {
    if (loader->ansible && entry.key->type == VALUE_MAP)
        return fail(loader, at, "a value that starts with {{ needs quotes around it");
    if (entry.key->type == VALUE_LIST || entry.key->type == VALUE_MAP)
        return fail(loader, at, "%s cannot be a key", value_type_name(entry.key));
    size_t count = map->map.len;
    value_put(map, entry.key, entry.value);
    if (map->map.len > count || loader->ansible)
        return true;
    const struct value_entry *first = map->map.entries;
    while (first->value != entry.value)
        first++;
    CLEANUP(buf_free) struct buf key = {0};
    repr_add(&key, entry.key);
    return fail(loader, at, "duplicate key %s, first on line %u", buf_text(&key), first->key->line);
}

static struct value *read_map(struct loader *loader, int depth) {
    struct value *map = value_map(loader->arena), *merged = NULL;
    while (advance(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            return join(merged, map);
        yaml_mark_t at = loader->event.start_mark;
        bool plain =
            loader->event.type == YAML_SCALAR_EVENT && loader->event.data.scalar.plain_implicit;
        struct value_entry entry = {.key = read_node(loader, depth)};
        if (!entry.key || !advance(loader) || !(entry.value = read_node(loader, depth)))
            break;
        if (plain && value_is_text(entry.key, "<<")) {
            merged = merged ? merged : value_map(loader->arena);
            if (!merge(merged, entry.value))
                return fail(loader, at, "<< takes a mapping, or a list of mappings");
        } else if (!add_entry(loader, map, entry, at)) {
            break;
        }
    }
    return NULL;
}

static struct value *read_content(struct loader *loader, int depth) {
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(loader);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(loader, depth);
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag =
        is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    const char *wrapper = wrapper_of(loader, tag);
    if (tag && !wrapper && !tag_is(tag, is_map ? "map omap set" : "seq omap pairs"))
        return refuse_tag(loader, tag);
    if (!reach(loader, depth + 1))
        return NULL;
    return wrap(loader, wrapper, (is_map ? read_map : read_list)(loader, depth + 1));
}

static struct value *read_anchored(struct loader *loader, const yaml_char_t *name, int depth) {
    struct value *key = value_text(loader->arena, (const char *)name);
    struct weight before = loader->total;
    int deepest_before = loader->deepest;
    loader->deepest = depth;
    struct value *value = read_content(loader, depth);
    struct anchor *anchor = arena_alloc(loader->arena, sizeof *anchor);
    *anchor = (struct anchor){
        .value = value,
        .weight = {loader->total.values - before.values + 1, loader->total.bytes - before.bytes},
        .height = loader->deepest - depth,
    };
    loader->deepest = MAX(loader->deepest, deepest_before);
    value_put(loader->anchors, key, value_object(loader->arena, NULL, anchor));
    return value;
}

static const yaml_char_t *anchor_of(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        return event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return event->data.mapping_start.anchor;
    return event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor : NULL;
}

static struct value *read_node(struct loader *loader, int depth) {
    uint32_t line = (uint32_t)loader->event.start_mark.line + 1;
    const yaml_char_t *anchor = anchor_of(&loader->event);
    loader->total.values++;
    struct value *value =
        anchor ? read_anchored(loader, anchor, depth) : read_content(loader, depth);
    if (value)
        value->line = line;
    return value;
}

/* Steps over one event that carries nothing, and onto the next. */
static bool advance_twice(struct loader *loader) {
    bool first = advance(loader);
    return first && advance(loader);
}

/* Returns the list of the documents. */
static struct value *read_stream(struct loader *loader) {
    if (loader->text.len > YAML_MAX_BYTES)
        return fail(loader, (yaml_mark_t){0}, "the text is over %zu bytes long", YAML_MAX_BYTES);
    struct value *documents = value_list(loader->arena), *value;
    while (advance_twice(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return documents;
        if (documents->list.len && (!loader->standard || loader->ansible))
            return fail(loader, loader->event.start_mark, "a second document starts here");
        if (!advance(loader) || !(value = read_node(loader, 0)))
            break;
        value_append(documents, value);
    }
    return NULL;
}

static struct value *load(struct loader loader, const char *name, struct yaml_position *failed_at) {
    struct str text = loader.text;
    loader.anchors = value_map(loader.arena);
    if (!yaml_parser_initialize(&loader.parser))
        abort();
    yaml_parser_set_input_string(&loader.parser, (const yaml_char_t *)(text.len ? text.data : ""),
                                 text.len);
    struct value *documents = read_stream(&loader), *json;
    bool bad_syntax = loader.parser.error != YAML_NO_ERROR;
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);

    /* Some JSON is not YAML 1.1: surrogate pairs, very long keys, a line break before a colon. */
    struct error not_json;
    if (!documents && bad_syntax && (json = json_parse(loader.arena, text, &not_json)))
        value_append(documents = value_list(loader.arena), json);
    if (documents)
        return documents;
    struct yaml_position at = {loader.failed_at.line + 1, loader.failed_at.column + 1};
    if (failed_at)
        *failed_at = at;
    if (name)
        error_wrap(loader.err, "%s:%zu:%zu", name, at.line, at.column);
    return NULL;
}

static struct value *only_document(struct arena *arena, const struct value *documents) {
    if (!documents)
        return NULL;
    return documents->list.len ? documents->list.items[0] : value_null(arena);
}

struct value *yaml_load(struct arena *arena, struct str text, const char *name,
                        struct yaml_position *failed_at, struct error *err) {
    return only_document(arena, load((struct loader){arena, text, .err = err}, name, failed_at));
}

struct value *yaml_load_untrusted(struct arena *arena, struct str text, const char *name,
                                  struct error *err) {
    return only_document(
        arena, load((struct loader){arena, text, .untrusted = true, .err = err}, name, NULL));
}

struct value *yaml_load_ansible(struct arena *arena, struct str text, const char *name,
                                struct error *err) {
    struct loader loader = {arena, text, .standard = true, .ansible = true, .err = err};
    return only_document(arena, load(loader, name, NULL));
}

struct value *yaml_load_standard(struct arena *arena, struct str text, const char *name,
                                 struct error *err) {
    return load((struct loader){arena, text, .standard = true, .err = err}, name, NULL);
}

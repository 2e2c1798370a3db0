/* The walk takes one part of the pattern for each level that it descends, and at each level tries
 * the rest of the pattern as a value. That covers every way to split the pattern in one pass. */
#include "topology/data_pattern.h"

#include "base/glob.h"
#include "base/regex.h"
#include "base/repr.h"

struct part {
    struct str key;
    struct str rest;     /* From this part to the end. */
    const char *glob;    /* `rest` as a value: either this, */
    struct regex *regex; /* or this, or neither if it is no valid regular expression. */
};

struct data_pattern {
    struct part *parts;
    size_t count;
    struct buf text; /* Room for the text of a value that is no string. */
};

static int split(struct arena *arena, struct data_pattern *pattern, struct str rest,
                 struct str delimiter, struct error *err) {
    for (size_t cap = 0; pattern->count < DATA_PATTERN_MAX_PARTS;) {
        ptrdiff_t end = delimiter.len ? str_find(rest, delimiter) : -1;
        pattern->parts =
            arena_grow(arena, pattern->parts, pattern->count, &cap, sizeof *pattern->parts);
        pattern->parts[pattern->count++] =
            (struct part){.key = end < 0 ? rest : str_slice(rest, 0, (size_t)end), .rest = rest};
        if (end < 0 && pattern->count == 1)
            return error_set(err, "'%.*s' needs a key and a value, with '%.*s' between them",
                             STR_ARG(rest), STR_ARG(delimiter));
        if (end < 0)
            return 0;
        rest = str_slice(rest, (size_t)end + delimiter.len, rest.len);
    }
    return error_set(err, "a pattern can have at most %d keys", DATA_PATTERN_MAX_PARTS - 1);
}

static const char *glob_for_exactly(struct arena *arena, struct str text) {
    CLEANUP(buf_free) struct buf glob = {0};
    for (size_t i = 0; i < text.len; i++)
        buf_printf(&glob, strchr("*?[", text.data[i]) ? "[%c]" : "%c", text.data[i]);
    return arena_str(arena, buf_str(&glob)).data;
}

/* A delimiter inside a regular expression leaves halves that are none, as in "os:(?:a|b)". So it is
 * an error only if no split is valid. */
static int compile(struct arena *arena, struct data_pattern *pattern, enum data_syntax syntax,
                   struct error *err) {
    bool usable = false;
    for (struct part *part = pattern->parts + 1; part < pattern->parts + pattern->count; part++) {
        if (syntax == DATA_REGEX)
            part->regex = regex_compile(arena, part->rest, REGEX_IGNORECASE, err);
        else
            part->glob =
                syntax == DATA_GLOB ? part->rest.data : glob_for_exactly(arena, part->rest);
        usable = usable || part->glob || part->regex;
    }
    return usable ? 0 : -1;
}

static void release(void *pattern) {
    buf_free(&((struct data_pattern *)pattern)->text);
}

struct data_pattern *data_pattern_new(struct arena *arena, struct str text, struct str delimiter,
                                      enum data_syntax syntax, struct error *err) {
    struct data_pattern *pattern = arena_alloc(arena, sizeof *pattern);
    arena_defer(arena, release, pattern);
    if (split(arena, pattern, arena_str(arena, text), delimiter, err) < 0 ||
        compile(arena, pattern, syntax, err) < 0)
        return NULL;
    return pattern;
}

struct str data_pattern_key(const struct data_pattern *pattern) {
    return pattern->parts[0].key;
}

static bool text_matches(struct data_pattern *pattern, size_t at, const struct value *value) {
    const struct part *part = &pattern->parts[at];
    struct error ignored;
    pattern->text.len = 0;
    repr_add_str(&pattern->text, value);
    if (part->glob)
        return glob_matches_any_case(part->glob, buf_text(&pattern->text));
    return part->regex &&
           regex_find(part->regex, buf_str(&pattern->text), REGEX_MATCH, &ignored) > 0;
}

static bool value_matches(struct data_pattern *pattern, size_t at, const struct value *value);

static bool child_matches(struct data_pattern *pattern, size_t at, const struct value *parent) {
    return at + 1 < pattern->count &&
           value_matches(pattern, at + 1, value_traverse(parent, pattern->parts[at].key, STR("")));
}

/* A map matches the name of any of its keys, and "*" stands for one key or none. */
static bool map_matches(struct data_pattern *pattern, size_t at, const struct value *map) {
    const struct part *part = &pattern->parts[at];
    if (str_is(part->rest, "*"))
        return map->map.len > 0;
    if (!str_is(part->key, "*"))
        return value_find_str(map, part->rest) || child_matches(pattern, at, map);
    for (size_t i = 0; i < map->map.len; i++)
        if (value_matches(pattern, at + 1, map->map.entries[i].value))
            return true;
    return map_matches(pattern, at + 1, map);
}

static bool list_matches(struct data_pattern *pattern, size_t at, const struct value *list) {
    for (size_t i = 0; i < list->list.len; i++) {
        const struct value *item = list->list.items[i];
        if (text_matches(pattern, at, item) ||
            (item->type == VALUE_MAP && map_matches(pattern, at, item)))
            return true;
    }
    int64_t index;
    return str_to_int(pattern->parts[at].key, &index) && child_matches(pattern, at, list);
}

static bool value_matches(struct data_pattern *pattern, size_t at, const struct value *value) {
    if (value_is(value, VALUE_MAP))
        return map_matches(pattern, at, value);
    if (value_is(value, VALUE_LIST))
        return list_matches(pattern, at, value);
    return value && text_matches(pattern, at, value);
}

bool data_pattern_test(struct data_pattern *pattern, const struct value *value) {
    if (str_is(data_pattern_key(pattern), "*"))
        return value_is(value, VALUE_MAP) && map_matches(pattern, 0, value);
    return value_matches(pattern, 1, value);
}

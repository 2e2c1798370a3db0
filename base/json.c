#include "base/json.h"

#include "base/repr.h"
#include "base/utf8.h"
#include "base/walk.h"

#include <jansson.h>
#include <math.h>

static const struct json_style one_line;

static void add_escape(struct buf *out, int32_t c) {
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = c > 0 && c < 0x80 ? strchr(plain, c) : NULL;
    if (known)
        buf_add(out, str_bytes((char[]){'\\', letters[known - plain]}, 2));
    else if (c <= 0xffff)
        buf_printf(out, "\\u%04x", (unsigned)c);
    else
        buf_printf(out, "\\u%04x\\u%04x", 0xd7c0U + (c >> 10), 0xdc00U + (c & 0x3ff));
}

static bool is_plain(char c) {
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

void json_add_str(struct buf *out, struct str s, const struct json_style *style) {
    buf_add_char(out, '"');
    for (;;) {
        size_t plain = 0;
        while (plain < s.len && is_plain(s.data[plain]))
            plain++;
        buf_add(out, str_slice(s, 0, plain));
        if (plain == s.len)
            break;
        s = str_slice(s, plain, s.len);
        int32_t c = utf8_next(&s);
        c = c == UTF8_INVALID ? 0xfffd : c;
        if (c < 0x80 || utf8_is_control(c) || (style && style->ensure_ascii))
            add_escape(out, c);
        else
            utf8_add(out, c);
    }
    buf_add_char(out, '"');
}

struct writer {
    struct buf *out;
    const struct json_style *style;
    struct walk walk;
};

static void write_value(struct writer *writer, const struct value *value);

static void break_line(struct writer *writer, int depth) {
    const struct json_style *style = writer->style;
    if (style->multiline) {
        buf_add_char(writer->out, '\n');
        buf_repeat(writer->out, ' ', (size_t)style->indent * (size_t)(style->depth + depth));
    }
}

static void begin_member(struct writer *writer, size_t index) {
    if (index)
        buf_add(writer->out,
                writer->style->multiline || writer->style->compact ? STR(",") : STR(", "));
    break_line(writer, writer->walk.depth);
}

static void write_key(struct writer *writer, const struct value *key) {
    CLEANUP(buf_free) struct buf text = {0};
    if (key->type == VALUE_NULL || key->type == VALUE_BOOL)
        json_add(&text, key, NULL);
    else if (key->type != VALUE_STR)
        repr_add(&text, key);
    json_add_str(writer->out, key->type == VALUE_STR ? key->str : buf_str(&text), writer->style);
    buf_add(writer->out, writer->style->compact ? STR(":") : STR(": "));
}

static void write_entries(struct writer *writer, const struct value *map) {
    CLEANUP(freep)
    struct value_entry *sorted = writer->style->sort_keys ? value_sorted_entries(map) : NULL;
    const struct value_entry *entries = sorted ? sorted : map->map.entries;
    for (size_t i = 0; i < map->map.len; i++) {
        begin_member(writer, i);
        write_key(writer, entries[i].key);
        write_value(writer, entries[i].value);
    }
}

static void write_items(struct writer *writer, const struct value *list) {
    for (size_t i = 0; i < list->list.len; i++) {
        begin_member(writer, i);
        write_value(writer, list->list.items[i]);
    }
}

static void write_value(struct writer *writer, const struct value *value) {
    struct buf *out = writer->out;
    bool is_map = value->type == VALUE_MAP;
    if (value->type == VALUE_STR) {
        json_add_str(out, value->str, writer->style);
    } else if (value->type == VALUE_BOOL) {
        buf_add(out, value->boolean ? STR("true") : STR("false"));
    } else if (value->type == VALUE_INT || (value->type == VALUE_FLOAT && isfinite(value->real))) {
        repr_add(out, value);
    } else if ((is_map || value->type == VALUE_LIST) && walk_enter(&writer->walk, value)) {
        buf_add_char(out, is_map ? '{' : '[');
        (is_map ? write_entries : write_items)(writer, value);
        walk_leave(&writer->walk);
        if (value_truthy(value))
            break_line(writer, writer->walk.depth);
        buf_add_char(out, is_map ? '}' : ']');
    } else {
        buf_add(out, STR("null"));
    }
}

void json_add(struct buf *out, const struct value *value, const struct json_style *style) {
    write_value(&(struct writer){.out = out, .style = style ? style : &one_line}, value);
}

/* These give NULL if the value nests too deeply. */
static struct value *convert(struct arena *arena, json_t *json, int depth);

static struct value *convert_array(struct arena *arena, json_t *array, int depth) {
    struct value *list = value_list(arena);
    for (size_t i = 0; i < json_array_size(array); i++) {
        struct value *item = convert(arena, json_array_get(array, i), depth + 1);
        if (!item)
            return NULL;
        value_append(list, item);
    }
    return list;
}

static struct value *convert_object(struct arena *arena, json_t *object, int depth) {
    struct value *map = value_map(arena);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct value *member = convert(arena, json_object_iter_value(at), depth + 1);
        if (!member)
            return NULL;
        value_set(map, json_object_iter_key(at), member);
    }
    return map;
}

static struct value *convert(struct arena *arena, json_t *json, int depth) {
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return depth < VALUE_MAX_DEPTH ? convert_object(arena, json, depth) : NULL;
    case JSON_ARRAY:
        return depth < VALUE_MAX_DEPTH ? convert_array(arena, json, depth) : NULL;
    case JSON_STRING:
        return value_str(arena, str_bytes(json_string_value(json), json_string_length(json)));
    case JSON_INTEGER:
        return value_int(arena, json_integer_value(json));
    case JSON_REAL:
        return value_float(arena, json_real_value(json));
    case JSON_NULL:
        return value_null(arena);
    default:
        return value_bool(arena, json_is_true(json));
    }
}

struct value *json_parse(struct arena *arena, struct str text, struct error *err) {
    text = utf8_without_bom(text);
    json_error_t problem;
    json_t *json =
        json_loadb(text.len ? text.data : "", text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!json) {
        error_set(err, "bad JSON at line %d, column %d: %s", problem.line, problem.column,
                  problem.text);
        return NULL;
    }
    struct value *value = convert(arena, json, 0);
    json_decref(json);
    if (!value)
        error_set(err, "the JSON nests deeper than %d levels", VALUE_MAX_DEPTH);
    return value;
}

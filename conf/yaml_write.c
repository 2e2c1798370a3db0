/* Feeds values to libyaml's emitter, as PyYAML does, so that the layout is the one Salt prints. */
#include "conf/yaml.h"

#include "base/json.h"
#include "base/repr.h"
#include "base/utf8.h"
#include "base/walk.h"
#include "conf/yaml_scalar.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <yaml.h>

struct writer {
    yaml_emitter_t emitter;
    yaml_event_t event;
    const struct yaml_style *style;
    struct walk walk;
};

/* libyaml lets through the controls that reorder text. They only occur within double quotes, where
 * the escapes that replace them here are valid. */
static int append(void *out, unsigned char *bytes, size_t len) {
    utf8_add_harmless(out, str_bytes(bytes, len), "\n");
    return 1;
}

/* Our events are well formed, so only a lack of memory can fail. */
static void emit(struct writer *writer, int initialized) {
    if (!initialized || !yaml_emitter_emit(&writer->emitter, &writer->event))
        abort();
}

static yaml_scalar_style_t preferred_quotes(const struct yaml_style *style) {
    switch (style->quote) {
    case '\'':
        return YAML_SINGLE_QUOTED_SCALAR_STYLE;
    case '"':
        return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    case '|':
        return YAML_LITERAL_SCALAR_STYLE;
    case '>':
        return YAML_FOLDED_SCALAR_STYLE;
    default:
        return YAML_PLAIN_SCALAR_STYLE;
    }
}

/* Copies `s` with invalid bytes spelled out, and returns whether it needs escapes. */
static bool make_valid(struct buf *out, struct str s) {
    bool has_control = false;
    while (s.len) {
        const char *start = s.data;
        int32_t c = utf8_next(&s);
        has_control |= c != '\n' && utf8_is_control(c);
        if (c == UTF8_INVALID)
            buf_printf(out, "\\x%02x", (unsigned char)*start);
        else
            buf_add(out, str_bytes(start, (size_t)(s.data - start)));
    }
    return has_control;
}

static void add_float(struct buf *out, double real) {
    if (!isfinite(real)) {
        buf_add_text(out, isnan(real) ? ".nan" : real < 0 ? "-.inf" : ".inf");
        return;
    }
    CLEANUP(buf_free) struct buf python = {0};
    repr_add_float(&python, real);
    const char *text = buf_text(&python);
    int mantissa = (int)strcspn(text, "e"); /* YAML 1.1 takes 1e+20 for text, but not 1.0e+20. */
    buf_printf(out, "%.*s%s%s", mantissa, text, strchr(text, '.') ? "" : ".0", text + mantissa);
}

static bool is_printable_ascii(struct str s) {
    size_t len = 0;
    while (len < s.len && s.data[len] >= ' ' && s.data[len] < 0x7f)
        len++;
    return len == s.len;
}

static void write_scalar(struct writer *writer, const struct value *value) {
    CLEANUP(buf_free) struct buf text = {0};
    yaml_scalar_style_t quotes = preferred_quotes(writer->style);
    bool is_text = value->type == VALUE_STR, is_ready = is_text && is_printable_ascii(value->str);
    if (value->type == VALUE_FLOAT)
        add_float(&text, value->real);
    else if (!is_text)
        json_add(&text, value, NULL);
    else if (!is_ready && make_valid(&text, value->str))
        quotes = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    bool may_be_plain = !is_text || !yaml_scalar_needs_quotes(value->str);
    struct str bytes = is_ready ? value->str : buf_str(&text);
    emit(writer,
         yaml_scalar_event_initialize(&writer->event, NULL, NULL, (const yaml_char_t *)bytes.data,
                                      (int)MIN(bytes.len, INT_MAX), may_be_plain, is_text, quotes));
}

static bool is_container(const struct value *value) {
    return value->type == VALUE_LIST || value->type == VALUE_MAP;
}

static bool wants_flow(const struct yaml_style *style, const struct value *container) {
    if (style->layout != YAML_LAYOUT_MIXED || style->quote)
        return style->layout == YAML_LAYOUT_FLOW;
    bool is_map = container->type == VALUE_MAP;
    for (size_t i = 0; i < (is_map ? container->map.len : container->list.len); i++)
        if (is_container(is_map ? container->map.entries[i].value : container->list.items[i]))
            return false;
    return true;
}

static void write_value(struct writer *writer, const struct value *value);

static void write_list(struct writer *writer, const struct value *list) {
    yaml_sequence_style_t style =
        wants_flow(writer->style, list) ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE;
    emit(writer, yaml_sequence_start_event_initialize(&writer->event, NULL, NULL, true, style));
    for (size_t i = 0; i < list->list.len; i++)
        write_value(writer, list->list.items[i]);
    emit(writer, yaml_sequence_end_event_initialize(&writer->event));
}

static void write_map(struct writer *writer, const struct value *map) {
    CLEANUP(freep)
    struct value_entry *sorted = writer->style->sort_keys ? value_sorted_entries(map) : NULL;
    const struct value_entry *entries = sorted ? sorted : map->map.entries;
    yaml_mapping_style_t style =
        wants_flow(writer->style, map) ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE;
    emit(writer, yaml_mapping_start_event_initialize(&writer->event, NULL, NULL, true, style));
    for (size_t i = 0; i < map->map.len; i++) {
        write_value(writer, entries[i].key);
        write_value(writer, entries[i].value);
    }
    emit(writer, yaml_mapping_end_event_initialize(&writer->event));
}

static void write_value(struct writer *writer, const struct value *value) {
    if (!is_container(value)) {
        write_scalar(writer, value);
    } else if (walk_enter(&writer->walk, value)) {
        (value->type == VALUE_MAP ? write_map : write_list)(writer, value);
        walk_leave(&writer->walk);
    } else {
        write_scalar(writer, &(struct value){.type = VALUE_NULL});
    }
}

void yaml_add(struct buf *out, const struct value *value, const struct yaml_style *style) {
    static const struct yaml_style block;
    style = style ? style : &block;
    struct writer writer = {.style = style};
    if (!yaml_emitter_initialize(&writer.emitter))
        abort();
    yaml_emitter_set_output(&writer.emitter, append, out);
    yaml_emitter_set_indent(&writer.emitter, style->indent);
    yaml_emitter_set_width(&writer.emitter, style->width);
    yaml_emitter_set_unicode(&writer.emitter, style->allow_unicode);
    emit(&writer, yaml_stream_start_event_initialize(&writer.event, YAML_UTF8_ENCODING));
    emit(&writer, yaml_document_start_event_initialize(&writer.event, NULL, NULL, NULL,
                                                       !style->explicit_start));
    write_value(&writer, value);
    emit(&writer, yaml_document_end_event_initialize(&writer.event, !style->explicit_end));
    emit(&writer, yaml_stream_end_event_initialize(&writer.event));
    yaml_emitter_delete(&writer.emitter);
}

/* The usual form: one value a line, indented by depth, with keys in order. */
#include "cli/outputters.h"

struct position {
    size_t indent;
    bool bulleted; /* The value is an item of a list. */
    int depth;
};

static void add_value(struct output *out, struct value *value, struct position at);

static void start_line(struct output *out, size_t indent, enum color color, const char *prefix) {
    buf_repeat(&out->text, ' ', indent);
    output_color(out, color);
    buf_add_text(&out->text, prefix);
}

static void end_line(struct output *out, const char *suffix) {
    output_color(out, COLOR_NONE);
    buf_add_text(&out->text, suffix);
    buf_add_char(&out->text, '\n');
}

static void add_mark(struct output *out, size_t indent, enum color color, const char *mark) {
    start_line(out, indent, out->failed ? COLOR_RED : color, mark);
    end_line(out, "");
}

static void add_string(struct output *out, struct str text, struct position at) {
    const char *prefix = at.bulleted ? "- " : "";
    for (struct str line; output_next_line(&text, &line); prefix = at.bulleted ? "  " : "") {
        start_line(out, at.indent, out->failed ? COLOR_RED : COLOR_GREEN, prefix);
        output_add_text(out, line);
        end_line(out, "");
    }
}

static void add_list(struct output *out, struct value *list, struct position at) {
    for (size_t i = 0; i < list->list.len; i++) {
        struct value *item = list->list.items[i];
        struct position inside = {at.indent, true, at.depth + 1};
        if (item->type == VALUE_LIST || item->type == VALUE_MAP) {
            add_mark(out, at.indent, COLOR_GREEN, "|_");
            inside.indent += 2;
        }
        add_value(out, item, inside);
    }
}

static void add_map(struct output *out, struct value *map, struct position at) {
    if (at.indent)
        add_mark(out, at.indent, COLOR_CYAN, "----------");
    value_sort_keys(map);
    for (size_t i = 0; i < map->map.len; i++) {
        struct value_entry entry = map->map.entries[i];
        start_line(out, at.indent, out->failed ? COLOR_RED : COLOR_CYAN, "");
        output_add_value(out, entry.key);
        end_line(out, ":");
        add_value(out, entry.value, (struct position){at.indent + 4, false, at.depth + 1});
    }
}

static void add_value(struct output *out, struct value *value, struct position at) {
    if (at.depth > VALUE_MAX_DEPTH + 1) { /* The agent's name adds a level. */
        add_string(out, STR("..."), at);
    } else if (value->type == VALUE_STR) {
        add_string(out, value->str, at);
    } else if (value->type == VALUE_LIST) {
        add_list(out, value, at);
    } else if (value->type == VALUE_MAP) {
        add_map(out, value, at);
    } else {
        start_line(out, at.indent, COLOR_LIGHT_YELLOW, at.bulleted ? "- " : "");
        output_add_value(out, value);
        end_line(out, "");
    }
}

void format_nested_at(struct output *out, struct value *data, size_t indent) {
    add_value(out, data, (struct position){.indent = indent});
}

void format_nested(struct output *out, struct value *data) {
    format_nested_at(out, data, 0);
}

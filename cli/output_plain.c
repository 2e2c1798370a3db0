/* The forms that scripts read, and manuals. None has colour. */
#include "base/json.h"
#include "base/repr.h"
#include "base/utf8.h"
#include "cli/outputters.h"
#include "conf/yaml.h"

void format_json(struct output *out, struct value *data) {
    int64_t indent = out->options.indent.given ? out->options.indent.value : 4;
    struct json_style style = {.multiline = indent >= 0, .indent = indent > 0 ? (int)indent : 0};
    json_add(&out->text, data, &style);
}

void format_yaml(struct output *out, struct value *data) {
    int64_t indent = out->options.indent.value;
    struct yaml_style style = {.layout = indent < 0 ? YAML_LAYOUT_FLOW : YAML_LAYOUT_BLOCK,
                               .allow_unicode = true,
                               .indent = indent > 0 ? (int)indent : 0};
    output_sort_maps(data, true); /* As in Salt, only pillar and the like keep their order. */
    yaml_add(&out->text, data, &style);
}

void format_raw(struct output *out, struct value *data) {
    if (data->type == VALUE_STR)
        utf8_add_harmless(&out->text, data->str, "\t\n");
    else
        repr_add(&out->text, data);
}

static void add_label(struct output *out, const struct value *label, const char *after) {
    output_add_value(out, label);
    buf_add_text(&out->text, after);
}

static void add_labelled_lines(struct output *out, struct value_entry entry) {
    if (entry.value->type != VALUE_STR) {
        add_label(out, entry.key, ": ");
        add_label(out, entry.value, "\n");
        return;
    }
    for (struct str rest = entry.value->str, line; output_next_line(&rest, &line);) {
        add_label(out, entry.key, ": ");
        output_add_text(out, line);
        buf_add_char(&out->text, '\n');
    }
}

void format_txt(struct output *out, struct value *data) {
    if (data->type == VALUE_STR)
        format_raw(out, data);
    else if (data->type != VALUE_MAP)
        format_pprint(out, data);
    else
        for (size_t i = 0; i < data->map.len; i++)
            add_labelled_lines(out, data->map.entries[i]);
}

static void add_items(struct output *out, struct value *value) {
    bool is_list = value->type == VALUE_LIST;
    for (size_t i = 0; i < (is_list ? value->list.len : 1); i++) {
        format_raw(out, is_list ? value->list.items[i] : value);
        buf_add_char(&out->text, '\n');
    }
}

void format_values(struct output *out, struct value *data) {
    if (data->type != VALUE_MAP)
        add_items(out, data);
    else
        for (size_t i = 0; i < data->map.len; i++)
            add_items(out, data->map.entries[i].value);
}

void format_quiet(UNUSED struct output *out, UNUSED struct value *data) {
}

void format_doc(struct output *out, struct value *data) {
    if (data->type != VALUE_MAP) {
        format_raw(out, data);
        return;
    }
    value_sort_keys(data);
    for (size_t i = 0; i < data->map.len; i++) {
        add_label(out, data->map.entries[i].key, ":\n\n");
        format_nested_at(out, data->map.entries[i].value, 4);
        buf_add_char(&out->text, '\n');
    }
}

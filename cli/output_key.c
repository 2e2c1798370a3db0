/* salt-key's listing: a heading for each state, then its keys. */
#include "cli/outputters.h"

static const struct section {
    const char *name, *heading;
    enum color heading_color, color;
} sections[] = {
    {"local", "Local Keys:", COLOR_LIGHT_MAGENTA, COLOR_MAGENTA},
    {"minions", "Accepted Keys:", COLOR_LIGHT_GREEN, COLOR_GREEN},
    {"minions_denied", "Denied Keys:", COLOR_LIGHT_MAGENTA, COLOR_MAGENTA},
    {"minions_pre", "Unaccepted Keys:", COLOR_LIGHT_RED, COLOR_RED},
    {"minions_rejected", "Rejected Keys:", COLOR_LIGHT_BLUE, COLOR_BLUE},
};

static bool is_listing(const struct value *data) {
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct value *keys = value_get(data, sections[i].name);
        found += value_is(keys, VALUE_LIST) || value_is(keys, VALUE_MAP);
    }
    return data->type == VALUE_MAP && found == data->map.len;
}

static void add_key(struct output *out, enum color color, struct value_entry key) {
    output_color(out, color);
    output_add_value(out, key.key);
    if (key.value) {
        buf_add_text(&out->text, ":  ");
        output_add_value(out, key.value);
    }
    output_color(out, COLOR_NONE);
    buf_add_char(&out->text, '\n');
}

static void add_section(struct output *out, const struct section *section,
                        const struct value *keys) {
    output_color(out, section->heading_color);
    buf_add_text(&out->text, section->heading);
    output_color(out, COLOR_NONE);
    buf_add_char(&out->text, '\n');
    if (keys->type == VALUE_MAP)
        for (size_t i = 0; i < keys->map.len; i++)
            add_key(out, section->color, keys->map.entries[i]);
    else
        for (size_t i = 0; i < keys->list.len; i++)
            add_key(out, section->color, (struct value_entry){.key = keys->list.items[i]});
}

void format_key(struct output *out, struct value *data) {
    if (!is_listing(data)) {
        format_nested(out, data);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct value *keys = value_get(data, sections[i].name);
        if (keys)
            add_section(out, &sections[i], keys);
    }
}

/* Python literals with sorted keys. A list or map too wide for its line gets a line a member. */
#include "base/repr.h"
#include "cli/outputters.h"

enum {
    LINE_WIDTH = 80
};

struct position {
    size_t column;
    size_t closers; /* Characters that will follow on the value's last line. */
    int depth;
};

static size_t member_count(const struct value *value) {
    return value->type == VALUE_LIST ? value->list.len
                                     : (value->type == VALUE_MAP ? value->map.len : 0);
}

static struct value *member(const struct value *value, size_t index) {
    return value->type == VALUE_LIST ? value->list.items[index] : value->map.entries[index].value;
}

/* Appends the value on one line, and returns its width in characters. */
static size_t add_flat(struct buf *text, const struct value *value) {
    size_t start = text->len, width = 0;
    repr_add(text, value);
    for (size_t i = start; i < text->len; i++)
        width += (text->data[i] & 0xc0) != 0x80;
    return width;
}

static void add_value(struct buf *text, const struct value *value, size_t step,
                      struct position at) {
    size_t start = text->len, count = member_count(value);
    bool fits = at.column + add_flat(text, value) + at.closers <= LINE_WIDTH;
    if (fits || !count || at.depth >= VALUE_MAX_DEPTH)
        return;
    char closer = text->data[text->len - 1];
    text->len = start + 1; /* Keeps the opening bracket. */
    buf_repeat(text, ' ', step ? step - 1 : 0);
    for (size_t i = 0; i < count; i++) {
        struct position inside = {at.column + step, i + 1 < count ? 1 : at.closers + 1,
                                  at.depth + 1};
        if (i) {
            buf_add_text(text, ",\n");
            buf_repeat(text, ' ', inside.column);
        }
        if (value->type == VALUE_MAP) {
            inside.column += add_flat(text, value->map.entries[i].key) + 2;
            buf_add_text(text, ": ");
        }
        add_value(text, member(value, i), step, inside);
    }
    buf_add_char(text, closer);
}

void format_pprint(struct output *out, struct value *data) {
    struct option_number indent = out->options.indent;
    output_sort_maps(data, false);
    add_value(&out->text, data, indent.given && indent.value >= 0 ? (size_t)indent.value : 1,
              (struct position){0});
}

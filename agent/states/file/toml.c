#include "agent/states/file/toml.h"

#include "agent/args.h"
#include "base/json.h"
#include "base/repr.h"

#define BARE_KEY_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct section {
    const char *name; /* Dotted, and empty for the top. */
    const struct value *table;
};

struct sections {
    struct section *items;
    size_t len, cap;
};

static const char *key_text(struct arena *arena, const struct value *key) {
    struct str text = args_as_str(arena, key);
    if (text.len && strspn(text.data, BARE_KEY_CHARACTERS) == text.len)
        return text.data;
    CLEANUP(buf_free) struct buf quoted = {0};
    json_add_str(&quoted, text, NULL);
    return arena_str(arena, buf_str(&quoted)).data;
}

static void add_value(struct buf *out, struct arena *arena, const struct value *value) {
    if (value->type == VALUE_LIST) {
        buf_add_char(out, '[');
        for (size_t i = 0; i < value->list.len; i++) {
            buf_add_char(out, ' ');
            add_value(out, arena, value->list.items[i]);
            buf_add_char(out, ',');
        }
        buf_add_char(out, ']');
    } else if (value->type == VALUE_MAP) {
        buf_add_char(out, '{');
        for (size_t i = 0; i < value->map.len; i++) {
            buf_printf(out, "%s %s = ", i ? "," : "", key_text(arena, value->map.entries[i].key));
            add_value(out, arena, value->map.entries[i].value);
        }
        buf_add_text(out, " }");
    } else if (value->type == VALUE_FLOAT) {
        repr_add_float(out, value->real);
    } else if (value->type == VALUE_INT || value->type == VALUE_BOOL) {
        json_add(out, value, NULL);
    } else {
        json_add_str(out, args_as_str(arena, value), NULL);
    }
}

static bool is_table_array(const struct value *value) {
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++)
        if (value->list.items[i]->type != VALUE_MAP)
            return false;
    return value->type == VALUE_LIST && value->list.len;
}

static bool needs_header(const struct value *table) {
    for (size_t i = 0; i < table->map.len; i++)
        if (table->map.entries[i].value->type != VALUE_MAP)
            return true;
    return !table->map.len;
}

static void add_header(struct buf *out, const char *name, bool of_array) {
    if (out->len && !str_ends_with(buf_str(out), STR("\n\n")))
        buf_add_char(out, '\n');
    buf_printf(out, of_array ? "[[%s]]\n" : "[%s]\n", name);
}

static void add_pairs(struct buf *out, struct arena *arena, const struct value *table) {
    for (size_t i = 0; i < table->map.len; i++) {
        const struct value *value = table->map.entries[i].value;
        if (value->type == VALUE_MAP || value->type == VALUE_NULL || is_table_array(value))
            continue;
        buf_printf(out, "%s = ", key_text(arena, table->map.entries[i].key));
        add_value(out, arena, value);
        buf_add_char(out, '\n');
    }
}

/* The header of `top` is written. The tables in it follow level by level. */
static void add_tables(struct buf *out, struct arena *arena, struct section top) {
    struct sections queue = {&top, 1, 1};
    for (size_t at = 0; at < queue.len; at++) {
        struct section section = queue.items[at];
        if (at && needs_header(section.table))
            add_header(out, section.name, false);
        add_pairs(out, arena, section.table);
        for (size_t i = 0; i < section.table->map.len; i++) {
            struct value_entry entry = section.table->map.entries[i];
            const char *name = arena_printf(arena, "%s%s%s", section.name, *section.name ? "." : "",
                                            key_text(arena, entry.key));
            if (entry.value->type == VALUE_MAP) {
                queue.items = arena_grow(arena, queue.items, queue.len, &queue.cap, sizeof section);
                queue.items[queue.len++] = (struct section){name, entry.value};
            }
            size_t members = is_table_array(entry.value) ? entry.value->list.len : 0;
            for (size_t k = 0; k < members; k++) {
                add_header(out, name, true);
                add_tables(out, arena, (struct section){name, entry.value->list.items[k]});
            }
        }
    }
}

void toml_add(struct buf *out, struct arena *scratch, const struct value *table) {
    add_tables(out, scratch, (struct section){"", table});
}

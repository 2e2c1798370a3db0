#include "cli/check/sketch.h"

#include "agent/args.h"
#include "conf/yaml.h"
#include "render/jinja/survey.h"

struct reader {
    struct arena *arena;
    uint32_t line;                        /* If not 0, it overrides what YAML says. */
    struct sketch *open[VALUE_MAX_DEPTH]; /* The root, and the last entry at each indentation. */
    size_t depth;
};

static struct sketch *add_child(struct reader *r, struct sketch *parent, struct value *key,
                                uint32_t line) {
    struct sketch *child = arena_alloc(r->arena, sizeof *child);
    *child = (struct sketch){key ? value_str(r->arena, args_as_str(r->arena, key)) : NULL,
                             value_null(r->arena), .line = r->line ? r->line : line};
    *(parent->last ? &parent->last->next : &parent->children) = child;
    return parent->last = child;
}

static void add_members(struct reader *r, struct sketch *parent, struct value *data, bool listed);

static void fill(struct reader *r, struct sketch *entry, struct value *data) {
    if (data->type == VALUE_LIST || data->type == VALUE_MAP)
        add_members(r, entry, data, false);
    else
        entry->value = data;
}

static void add_members(struct reader *r, struct sketch *parent, struct value *data, bool listed) {
    if (data->type == VALUE_MAP) {
        for (size_t i = 0; i < data->map.len; i++) {
            struct value_entry member = data->map.entries[i];
            struct sketch *child = add_child(r, parent, member.key, member.key->line);
            child->is_listed = listed && i == 0;
            fill(r, child, member.value);
        }
    } else if (data->type == VALUE_LIST && !listed) {
        for (size_t i = 0; i < data->list.len; i++)
            add_members(r, parent, data->list.items[i], true);
    } else {
        struct sketch *child = add_child(r, parent, NULL, data->line);
        child->is_listed = listed;
        fill(r, child, data);
    }
}

struct sketch *sketch_of_data(struct arena *arena, struct value *data) {
    struct sketch *root = arena_alloc(arena, sizeof *root);
    if (data->type != VALUE_NULL)
        add_members(&(struct reader){.arena = arena}, root, data, false);
    return root;
}

/* What YAML cannot read alone, such as an alias or the start of a long string, is a hole. */
static struct value *read_line(struct reader *r, struct str text) {
    struct error ignored;
    struct value *data = yaml_load(r->arena, text, NULL, NULL, &ignored);
    if (data)
        return data;
    struct value *hole = value_text(r->arena, JINJA_HOLE);
    ptrdiff_t colon = str_find(text, STR(": "));
    if (colon <= 0 || strchr("[{", text.data[0]))
        return hole;
    data = value_map(r->arena);
    value_put(data, value_str(r->arena, str_slice(text, 0, (size_t)colon)), hole);
    return data;
}

static void add_line(struct reader *r, const struct value *line) {
    const char *text = line->str.data + strspn(line->str.data, " ");
    bool listed = text[0] == '-' && (text[1] == ' ' || !text[1]);
    text += listed ? 1 + strspn(text + 1, " ") : 0;
    r->line = line->line;
    struct value *data = read_line(r, str_of(text));
    if (data->type == VALUE_NULL)
        return;
    size_t column = (size_t)(text - line->str.data), depth = r->depth;
    while (depth > 0 && r->open[depth]->column >= column)
        depth--;
    struct sketch *parent = r->open[depth], *before = parent->last;
    add_members(r, parent, data, listed);
    /* A tag may stand anywhere on its line, so a computed line closes nothing. */
    if (parent->last == before || !parent->last->key || depth + 1 == VALUE_MAX_DEPTH)
        return;
    parent->last->column = column;
    parent->last->is_open =
        data->type == VALUE_MAP && data->map.entries[0].value->type == VALUE_NULL;
    r->open[r->depth = depth + 1] = parent->last;
}

struct sketch *sketch_of_outline(struct arena *arena, const struct value *lines) {
    struct reader reader = {arena, .open = {arena_alloc(arena, sizeof(struct sketch))}};
    for (size_t i = 0; i < lines->list.len; i++)
        add_line(&reader, lines->list.items[i]);
    return reader.open[0];
}

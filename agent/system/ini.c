#include "agent/system/ini.h"

#include "agent/system/textfile.h"
#include "agent/system/texts.h"
#include "base/buf.h"

struct line {
    struct line *next;
    struct section *section;
    struct str text; /* With its continuation lines. `data` is NULL once it is removed. */
    struct str value;
    struct line *earlier; /* The same option, further up. */
};

struct section {
    struct line *last; /* Its last line that is not blank. */
    /* Maps from an option's name to its line: the live ones, and those that are commented out. */
    struct value *options, *commented;
    bool removed;
};

struct ini {
    struct arena *arena;
    struct textfile file;
    struct str separator;
    struct line head, *tail; /* `head` comes before the first line. */
    struct section top;
    struct value *sections;
    bool edited;
};

static void *object_in(const struct value *map, struct str key) {
    const struct value *found = value_find_str(map, key);
    return found ? found->object.data : NULL;
}

static void put_object(struct value *map, struct str key, void *object) {
    value_put(map, value_str(map->map.arena, key), value_object(map->map.arena, NULL, object));
}

static struct line *insert_after(struct ini *ini, struct line *before, struct section *section,
                                 struct str text) {
    struct line *line = arena_alloc(ini->arena, sizeof *line);
    *line = (struct line){before->next, section, .text = text};
    before->next = line;
    ini->tail = ini->tail == before ? line : ini->tail;
    if (str_trim(text).len)
        section->last = line;
    return line;
}

static size_t indent_of(struct str text) {
    size_t len = 0;
    while (len < text.len && (text.data[len] == ' ' || text.data[len] == '\t'))
        len++;
    return len;
}

static bool is_comment(struct str trimmed) {
    return trimmed.len && (trimmed.data[0] == '#' || trimmed.data[0] == ';');
}

static bool split_option(const struct ini *ini, struct str text, struct str *key,
                         struct str *value) {
    text = str_trim(text);
    if (!str_trim(ini->separator).len) {
        texts_next_word(&text, key);
        *value = str_trim(text);
        return key->len > 0;
    }
    ptrdiff_t at = str_find(text, str_trim(ini->separator));
    if (at <= 0)
        return false;
    *key = str_trim(str_slice(text, 0, (size_t)at));
    *value = str_trim(str_slice(text, (size_t)at + str_trim(ini->separator).len, text.len));
    return true;
}

/* A comment may follow the closing bracket. */
static bool read_heading(struct str trimmed, struct str *name) {
    if (!str_starts_with(trimmed, STR("[")))
        return false;
    for (size_t end = 1; end < trimmed.len; end++) {
        struct str rest = str_trim(str_slice(trimmed, end + 1, trimmed.len));
        if (trimmed.data[end] == ']' && (!rest.len || is_comment(rest))) {
            *name = str_slice(trimmed, 1, end);
            return end > 1;
        }
    }
    return false;
}

static struct section *find_section(const struct ini *ini, const char *name) {
    struct section *section =
        name && *name ? object_in(ini->sections, str_of(name)) : (struct section *)&ini->top;
    return section && !section->removed ? section : NULL;
}

static struct section *open_section(struct ini *ini, struct str name) {
    struct section *section = object_in(ini->sections, name);
    if (section && !section->removed)
        return section;
    section = arena_alloc(ini->arena, sizeof *section);
    *section = (struct section){NULL, value_map(ini->arena), value_map(ini->arena), false};
    put_object(ini->sections, name, section);
    return section;
}

/* Extends the option at the tail over the lines from `*index` on that continue it. */
static void take_continuation(struct ini *ini, size_t *index) {
    const struct value *lines = ini->file.lines;
    struct line *option = ini->tail;
    CLEANUP(buf_free) struct buf more = {0};
    for (; *index + 1 < lines->list.len; ++*index) {
        struct str next = lines->list.items[*index + 1]->str, trimmed = str_trim(next), name;
        if (!trimmed.len || is_comment(trimmed) || read_heading(trimmed, &name) ||
            indent_of(next) <= indent_of(option->text))
            break;
        buf_add_char(&more, '\n');
        buf_add(&more, next);
    }
    if (!more.len)
        return;
    option->text = value_printf(ini->arena, "%.*s%s", STR_ARG(option->text), buf_text(&more))->str;
    option->value = value_printf(ini->arena, "%.*s%s", STR_ARG(option->value), more.data)->str;
}

static void parse(struct ini *ini) {
    struct section *section = &ini->top;
    for (size_t i = 0; i < ini->file.lines->list.len; i++) {
        struct str text = ini->file.lines->list.items[i]->str, trimmed = str_trim(text), key, value;
        bool heading = read_heading(trimmed, &key);
        section = heading ? open_section(ini, key) : section;
        struct line *line = insert_after(ini, ini->tail, section, text);
        if (str_starts_with(trimmed, STR("#"))) {
            if (split_option(ini, str_slice(trimmed, 1, trimmed.len), &key, &value) &&
                !object_in(section->commented, key) && str_trim(ini->separator).len)
                put_object(section->commented, key, line);
        } else if (!heading && !is_comment(trimmed) && split_option(ini, text, &key, &value)) {
            line->value = value;
            line->earlier = object_in(section->options, key);
            put_object(section->options, key, line);
            take_continuation(ini, &i);
        }
    }
}

struct ini *ini_load(struct arena *arena, const char *path, const char *separator,
                     struct error *err) {
    if (!*separator) {
        error_format(err, 0, "the separator is empty");
        return NULL;
    }
    struct ini *ini = arena_alloc(arena, sizeof *ini);
    *ini = (struct ini){arena, .separator = str_of(separator), .tail = &ini->head,
                        .top = {&ini->head, value_map(arena), value_map(arena), false},
                        .sections = value_map(arena)};
    if (textfile_load(arena, path, &ini->file, err) < 0)
        return NULL;
    parse(ini);
    return ini;
}

int ini_store(struct ini *ini, struct error *err) {
    struct value *lines = ini->file.lines = value_list(ini->arena);
    for (const struct line *line = ini->head.next; line; line = line->next) {
        if (!line->text.data || line->section->removed)
            continue;
        struct str rest = line->text, piece = rest;
        do {
            str_next_field(&rest, '\n', &piece);
            value_append(lines, value_str(ini->arena, piece));
        } while (rest.len);
    }
    return ini->edited ? textfile_store(&ini->file, ATTRS_ANY, err) : 0;
}

static struct line *find_option(const struct section *section, const char *name) {
    struct line *line = section ? object_in(section->options, str_of(name)) : NULL;
    return line && line->text.data ? line : NULL;
}

struct value *ini_option(const struct ini *ini, const char *section, const char *option) {
    const struct line *line = find_option(find_section(ini, section), option);
    return line ? value_str(ini->arena, line->value) : NULL;
}

struct value *ini_section(const struct ini *ini, const char *section) {
    const struct section *found = find_section(ini, section);
    struct value *options = found ? value_map(ini->arena) : NULL;
    for (size_t i = 0; found && i < found->options->map.len; i++) {
        const struct line *line = found->options->map.entries[i].value->object.data;
        if (line->text.data)
            value_put(options, found->options->map.entries[i].key,
                      value_str(ini->arena, line->value));
    }
    return options;
}

struct value *ini_contents(const struct ini *ini) {
    struct value *contents = ini_section(ini, NULL);
    for (size_t i = 0; i < ini->sections->map.len; i++) {
        struct value *name = ini->sections->map.entries[i].key;
        struct value *options = ini_section(ini, name->str.data);
        if (options)
            value_put(contents, name, options);
    }
    return contents;
}

struct value *ini_remove_option(struct ini *ini, const char *section, const char *option) {
    struct value *old = ini_option(ini, section, option);
    for (struct line *line = find_option(find_section(ini, section), option); line;
         line = line->earlier) {
        line->text.data = NULL;
        ini->edited = true;
    }
    return old;
}

struct value *ini_remove_section(struct ini *ini, const char *section) {
    struct section *found = *section ? find_section(ini, section) : NULL;
    if (!found)
        return NULL;
    struct value *old = ini_section(ini, section);
    found->removed = ini->edited = true;
    return old;
}

/* The line for an option. NULL if it would read back as something else. */
static const char *format_option(const struct ini *ini, struct str indent, const char *key,
                                 struct str value) {
    struct str sign = str_trim(ini->separator), read_key, read_value;
    const char *gap = sign.len ? arena_printf(ini->arena, " %.*s ", STR_ARG(sign)) : " ";
    const char *text =
        arena_printf(ini->arena, "%.*s%s%s%.*s", STR_ARG(indent), key, gap, STR_ARG(value));
    if (strpbrk(key, "\r\n") || strchr("#;[", *key) || memchr(value.data, 0, value.len) ||
        !split_option(ini, str_of(text), &read_key, &read_value) || !str_is(read_key, key))
        return NULL;
    for (const char *next = text; (next = strchr(next, '\n'));)
        if (indent_of(str_of(++next)) <= indent.len)
            return NULL;
    return text;
}

/* As in Salt, a new option takes the place of a comment that shows it. */
static struct line *line_for(struct ini *ini, struct section *section, const char *key) {
    struct line *line = find_option(section, key);
    if (line)
        return line;
    if (!(line = object_in(section->commented, str_of(key)))) {
        /* At its neighbour's indent, so that neither seems to continue the other. */
        struct str last = section->last->text.data ? section->last->text : STR("");
        line = insert_after(ini, section->last, section, str_slice(last, 0, indent_of(last)));
        section->last = line;
    }
    put_object(section->options, str_of(key), line);
    return line;
}

static void add_change(struct value *changes, const char *key, struct value *before,
                       struct value *after) {
    struct value *change = value_map(changes->map.arena), *none = value_null(changes->map.arena);
    value_set(change, "before", before ? before : none);
    value_set(change, "after", after ? after : none);
    value_set(changes, key, change);
}

static int set_option(struct ini *ini, const char *section, const char *key,
                      const struct value *wanted, struct value *changes, struct error *err) {
    struct str value = args_as_str(ini->arena, wanted);
    /* A value may start on its continuation lines. */
    struct str trimmed = str_trim(value);
    if (value.data[0] == '\n' && trimmed.len)
        value.len = (size_t)(trimmed.data - value.data) + trimmed.len;
    else
        value = trimmed;
    struct value *old = ini_option(ini, section, key);
    if (old && str_equal(old->str, value))
        return 0;
    struct line *line = line_for(ini, find_section(ini, section), key);
    struct str indent = line->text.data ? str_slice(line->text, 0, indent_of(line->text)) : STR("");
    const char *text = wanted->type == VALUE_MAP ? NULL : format_option(ini, indent, key, value);
    if (!text)
        return error_set(err,
                         "the option '%s' cannot be written: a name must be plain, and a value "
                         "must be text whose further lines are indented",
                         key);
    line->text = str_of(text);
    line->value = value;
    ini->edited = true;
    add_change(changes, key, old, value_str(ini->arena, value));
    return 0;
}

/* Sets the options in `wanted`. At the top, its maps are sections, and are left to the caller. */
static int set_options(struct ini *ini, const char *section, const struct value *wanted,
                       bool strict, struct value *changes, struct error *err) {
    struct value *others = ini_section(ini, section), *named = value_list(ini->arena);
    for (size_t i = 0; i < wanted->map.len; i++) {
        const struct value_entry *entry = &wanted->map.entries[i];
        const char *key = args_as_str(ini->arena, entry->key).data;
        value_append(named, value_text(ini->arena, key));
        if ((section || entry->value->type != VALUE_MAP) &&
            set_option(ini, section, key, entry->value, changes, err) < 0)
            return -1;
    }
    others = texts_without(ini->arena, texts_of_keys(ini->arena, others), named);
    for (size_t i = 0; strict && i < others->list.len; i++) {
        const char *key = others->list.items[i]->str.data;
        add_change(changes, key, ini_remove_option(ini, section, key), NULL);
    }
    return 0;
}

static int add_section(struct ini *ini, const char *name, struct error *err) {
    struct str heading = value_printf(ini->arena, "[%s]", name)->str, read_back;
    if (strpbrk(name, "\r\n") || !read_heading(heading, &read_back) || !str_is(read_back, name))
        return error_set(err, "'%s' cannot be the name of a section", name);
    struct section *section = open_section(ini, str_of(name));
    if (ini->tail->text.data && str_trim(ini->tail->text).len)
        insert_after(ini, ini->tail, ini->tail->section, STR(""));
    insert_after(ini, ini->tail, section, heading);
    ini->edited = true;
    return 0;
}

struct value *ini_update(struct ini *ini, const struct value *wanted, bool strict,
                         struct error *err) {
    struct value *changes = value_map(ini->arena);
    if (set_options(ini, NULL, wanted, strict, changes, err) < 0)
        return NULL;
    for (size_t i = 0; i < wanted->map.len; i++) {
        const struct value *options = wanted->map.entries[i].value;
        const char *name = args_as_str(ini->arena, wanted->map.entries[i].key).data;
        if (options->type != VALUE_MAP)
            continue;
        bool is_new = !find_section(ini, name);
        struct value *inner = value_map(ini->arena);
        if ((is_new && add_section(ini, name, err) < 0) ||
            set_options(ini, name, options, strict, inner, err) < 0)
            return NULL;
        if (is_new)
            add_change(changes, name, NULL, ini_section(ini, name));
        else if (inner->map.len)
            value_set(changes, name, inner);
    }
    return changes;
}

#include "agent/reference.h"

#include "base/glob.h"
#include "conf/yaml.h"

enum {
    MAX_PATTERNS = 100,
    PATTERN_MAX_BYTES = 128,
};

const char *reference_arg_name(struct arena *arena, const struct arg_spec *row) {
    if (row->type == ARG_IGNORED || row->type == ARG_REFUSED)
        return NULL;
    const char *stars = row->type == ARG_VARARGS ? "*" : row->type == ARG_KEYWORDS ? "**" : "";
    return arena_printf(arena, "%s%s", stars, row->name);
}

const char *reference_arg_doc(struct arena *arena, const struct arg_spec *row) {
    if (row->fallback)
        return arena_printf(arena, "%s Default: `%s`.", row->doc,
                            *row->fallback ? row->fallback : "''");
    return arena_printf(arena, "%s%s", row->doc, row->required ? " Required." : "");
}

struct value *reference_text(struct arena *arena, const char *doc, const struct arg_spec *spec) {
    CLEANUP(buf_free) struct buf text = {0};
    buf_printf(&text, "%s\n", doc);
    struct arg_rows rows = args_rows(arena, spec);
    for (size_t i = 0; i < rows.len; i++) {
        const char *name = reference_arg_name(arena, &rows.items[i]);
        if (name)
            buf_printf(&text, "\n%s: %s", name, reference_arg_doc(arena, &rows.items[i]));
    }
    return value_str(arena, str_trim(buf_str(&text)));
}

static struct value *default_of(struct arena *arena, const struct arg_spec *row) {
    if (!row->fallback)
        return row->type == ARG_BOOL ? value_bool(arena, false) : value_null(arena);
    bool typed = row->type == ARG_BOOL || row->type == ARG_INT || row->type == ARG_FLOAT;
    return typed ? yaml_resolve(arena, str_of(row->fallback)) : value_text(arena, row->fallback);
}

struct value *reference_argspec(struct arena *arena, const struct arg_spec *spec) {
    struct value *names = value_list(arena), *defaults = value_list(arena);
    struct value *none = value_null(arena), *varargs = none, *keywords = none;
    struct arg_rows rows = args_rows(arena, spec);
    for (const struct arg_spec *row = rows.items; rows.len--; row++) {
        if (row->type == ARG_VARARGS)
            varargs = value_bool(arena, true);
        if (row->type == ARG_KEYWORDS)
            keywords = value_bool(arena, true);
        if (row->type >= ARG_VARARGS)
            continue;
        value_append(names, value_text(arena, row->name));
        if (!row->required)
            value_append(defaults, default_of(arena, row));
    }
    struct value *argspec = value_map(arena);
    value_set(argspec, "args", names->list.len ? names : none);
    value_set(argspec, "defaults", defaults->list.len ? defaults : none);
    value_set(argspec, "varargs", varargs);
    value_set(argspec, "kwargs", keywords);
    return argspec;
}

bool reference_selects(struct arg_texts patterns, const char *name) {
    size_t module_len = strcspn(name, ".");
    for (size_t i = 0; i < patterns.len; i++) {
        const char *pattern = patterns.items[i];
        if (!*pattern || str_is(str_bytes(name, module_len), pattern) ||
            str_is(str_bytes(name, module_len + 1), pattern) || glob_matches(pattern, name))
            return true;
    }
    return !patterns.len;
}

int reference_patterns(struct arena *arena, const struct value *values, struct arg_texts *patterns,
                       struct error *err) {
    patterns->len = values->list.len;
    if (patterns->len > MAX_PATTERNS)
        return error_set(err, "at most %d names can be asked for at once", MAX_PATTERNS);
    patterns->items = arena_array(arena, patterns->len + 1, sizeof *patterns->items);
    for (size_t i = 0; i < patterns->len; i++) {
        struct str text = args_as_str(arena, values->list.items[i]);
        if (text.len > PATTERN_MAX_BYTES)
            return error_set(err, "a name can be at most %d bytes long", PATTERN_MAX_BYTES);
        patterns->items[i] = text.data;
    }
    return 0;
}

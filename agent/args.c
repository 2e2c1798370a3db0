#include "agent/args.h"

#include "agent/nearest.h"
#include "base/merge.h"
#include "base/repr.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static void add_rows(struct arena *arena, struct arg_rows *rows, const struct arg_spec *spec,
                     size_t offset) {
    for (; spec && spec->type != ARG_END; spec++) {
        if (spec->type == ARG_GROUP) {
            add_rows(arena, rows, spec->group, offset + spec->offset);
            continue;
        }
        rows->items = arena_grow(arena, rows->items, rows->len, &rows->cap, sizeof *rows->items);
        rows->items[rows->len] = *spec;
        rows->items[rows->len++].offset += offset;
    }
}

struct arg_rows args_rows(struct arena *arena, const struct arg_spec *spec) {
    struct arg_rows rows = {0};
    add_rows(arena, &rows, spec, 0);
    return rows;
}

bool args_is_positional(const struct arg_spec *row) {
    return row->type < ARG_VARARGS && !row->keyword_only;
}

struct str args_as_str(struct arena *arena, const struct value *value) {
    if (value->type == VALUE_STR)
        return value->str;
    CLEANUP(buf_free) struct buf text = {0};
    repr_add_str(&text, value);
    return arena_str(arena, buf_str(&text));
}

static bool to_text(struct arena *arena, const struct value *value, const char **text) {
    if (value->type == VALUE_NULL || value->type > VALUE_STR)
        return false;
    struct str s = args_as_str(arena, value);
    *text = s.data;
    return strlen(s.data) == s.len;
}

bool args_as_bool(const struct value *value) {
    static const char *const falsehoods[] = {"false", "no", "off", "0", "n", "f"};
    for (size_t i = 0; value->type == VALUE_STR && i < COUNT_OF(falsehoods); i++)
        if (strcasecmp(value->str.data, falsehoods[i]) == 0)
            return false;
    return value_truthy(value);
}

static bool to_float(const struct value *value, double *real) {
    if (value->type == VALUE_STR) {
        char *end;
        *real = strtod(value->str.data, &end);
        return value->str.len && end == value->str.data + value->str.len && isfinite(*real);
    }
    if (value->type != VALUE_INT && value->type != VALUE_FLOAT)
        return false;
    *real = value->type == VALUE_INT ? (double)value->integer : value->real;
    return isfinite(*real);
}

static bool to_int(const struct value *value, int64_t *integer) {
    if (value->type == VALUE_STR)
        return str_to_int(str_trim(value->str), integer);
    if (value->type == VALUE_INT)
        *integer = value->integer;
    else if (value->type == VALUE_FLOAT && fabs(value->real) < 0x1p53 && fmod(value->real, 1) == 0)
        *integer = (int64_t)value->real;
    else
        return false;
    return true;
}

static bool to_mode(struct arena *arena, const struct value *value, int *mode) {
    const char *text;
    if (!to_text(arena, value, &text))
        return false;
    text += strncmp(text, "0o", 2) == 0 ? 2 : 0;
    long bits = strtol(text, NULL, 8);
    *mode = (int)(bits & 07777);
    return *text && !text[strspn(text, "01234567")] && bits == *mode;
}

static struct value *to_list(struct arena *arena, struct value *value) {
    if (value->type == VALUE_LIST)
        return value;
    struct value *list = value_list(arena);
    value_append(list, value);
    return list;
}

static bool to_texts(struct arena *arena, struct value *value, struct arg_texts *texts) {
    const struct value *list = to_list(arena, value);
    texts->len = list->list.len;
    texts->items = arena_array(arena, texts->len + 1, sizeof *texts->items);
    for (size_t i = 0; i < texts->len; i++)
        if (!to_text(arena, list->list.items[i], &texts->items[i]))
            return false;
    return true;
}

static bool to_map(struct arena *arena, struct value *value, struct value **map) {
    if (value->type != VALUE_LIST) {
        *map = value;
        return value->type == VALUE_MAP;
    }
    *map = value_map(arena);
    for (size_t i = 0; i < value->list.len; i++) {
        const struct value *item = value->list.items[i];
        if (item->type != VALUE_MAP)
            return false;
        for (size_t j = 0; j < item->map.len; j++)
            value_put(*map, item->map.entries[j].key, item->map.entries[j].value);
    }
    return true;
}

/* Returns NULL, or else what the value should have been. */
static const char *convert(struct arena *arena, enum arg_type type, struct value *value,
                           void *field) {
    switch (type) {
    case ARG_STR:
        *(struct str *)field = args_as_str(arena, value);
        return NULL;
    case ARG_TEXT:
        return to_text(arena, value, field) ? NULL : "text without NUL bytes";
    case ARG_ABS_PATH:
        return to_text(arena, value, field) && **(char **)field == '/' ? NULL : "an absolute path";
    case ARG_BOOL:
        *(bool *)field = args_as_bool(value);
        return NULL;
    case ARG_INT:
        return to_int(value, field) ? NULL : "a whole number";
    case ARG_FLOAT:
        return to_float(value, field) ? NULL : "a number";
    case ARG_MODE:
        return to_mode(arena, value, field) ? NULL : "an octal mode, such as 0644";
    case ARG_LIST:
        *(struct value **)field = to_list(arena, value);
        return NULL;
    case ARG_TEXTS:
        return to_texts(arena, value, field) ? NULL : "text or a list of texts";
    case ARG_MAP:
        return to_map(arena, value, field) ? NULL : "a map";
    default:
        *(struct value **)field = value;
        return NULL;
    }
}

/* A call while its values are being sorted into rows. */
struct binding {
    struct arena *arena;
    const struct arg_spec *spec;
    struct arg_rows rows;
    struct value **given; /* One for each row. */
    struct value *varargs, *extra_keywords;
};

static int take_positional(struct binding *binding, const struct value *positional,
                           struct error *err) {
    size_t count = positional ? positional->list.len : 0, taken = 0;
    for (size_t i = 0; i < binding->rows.len && taken < count; i++) {
        const struct arg_spec *row = &binding->rows.items[i];
        if (args_is_positional(row))
            binding->given[i] = positional->list.items[taken++];
        while (row->type == ARG_VARARGS && taken < count)
            value_append(binding->varargs, positional->list.items[taken++]);
    }
    if (taken < count)
        return error_set_code(err, EINVAL, "it takes at most %zu by position, and got %zu", taken,
                              count);
    return 0;
}

static bool has_name(const struct arg_spec *row, struct str name) {
    if (row->type == ARG_VARARGS || row->type == ARG_KEYWORDS)
        return false;
    for (struct str rest = str_of(row->alias ?: ""), alias; str_next_field(&rest, ' ', &alias);)
        if (str_equal(name, alias))
            return true;
    return str_is(name, row->name);
}

const char *args_describe_unknown(struct arena *arena, const struct arg_spec *spec,
                                  struct str name) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct arg_rows rows = args_rows(scratch, spec);
    struct nearest nearest = {.given = name};
    for (size_t i = 0; i < rows.len; i++)
        if (rows.items[i].type < ARG_VARARGS)
            nearest_offer(&nearest, rows.items[i].name);
    return arena_printf(arena, "there is no argument '%.200s'.%s", name.data,
                        nearest_hint(&nearest, scratch));
}

static int take_unknown(struct binding *binding, struct str name, struct value *warnings,
                        struct error *err) {
    const char *text = args_describe_unknown(binding->arena, binding->spec, name);
    if (!warnings)
        return error_set_code(err, EINVAL, "%s", text);
    value_append(warnings, value_text(binding->arena, text));
    return 0;
}

static int take_keyword(struct binding *binding, const struct value_entry *keyword,
                        struct value *warnings, struct error *err) {
    struct str name = args_as_str(binding->arena, keyword->key);
    for (size_t i = 0; i < binding->rows.len; i++) {
        if (!has_name(&binding->rows.items[i], name))
            continue;
        if (binding->given[i])
            return error_set_code(err, EINVAL, "'%s' is given twice", binding->rows.items[i].name);
        binding->given[i] = keyword->value;
        return 0;
    }
    if (str_starts_with(name, STR("__")))
        return 0;
    if (!binding->extra_keywords)
        return take_unknown(binding, name, warnings, err);
    value_put(binding->extra_keywords, keyword->key, keyword->value);
    return 0;
}

static int fill(struct arena *arena, const struct arg_spec *row, struct value *value, void *field,
                struct error *err) {
    if (row->type == ARG_REFUSED && value && args_as_bool(value))
        return error_set_code(err, EINVAL, "the argument '%s' is not supported", row->name);
    if (row->type == ARG_REFUSED || row->type == ARG_IGNORED)
        return 0;
    if (value_is(value, VALUE_NULL) && row->type != ARG_ANY && row->type != ARG_BOOL)
        value = NULL;
    if (!value && row->required)
        return error_set_code(err, EINVAL, "the argument '%s' is missing", row->name);
    if (!value && row->fallback)
        value = value_text(arena, row->fallback);
    if (!value && row->type == ARG_MODE)
        *(int *)field = -1;
    const char *wanted = value ? convert(arena, row->type, value, field) : NULL;
    if (!wanted)
        return 0;
    if (value->type == VALUE_STR)
        return error_set_code(err, EINVAL, "'%s' must be %s, not '%.100s'", row->name, wanted,
                              value->str.data);
    return error_set_code(err, EINVAL, "'%s' must be %s, but is %s", row->name, wanted,
                          value_type_name(value));
}

static size_t struct_size(const struct arg_spec *spec) {
    for (; spec && spec->type != ARG_END; spec++)
        if (spec->struct_size)
            return spec->struct_size;
    return 1;
}

void *args_bind(struct arena *arena, const struct arg_spec *spec, const struct value *positional,
                const struct value *keywords, struct value *warnings, struct error *err) {
    /* A state run binds thousands of long tables, whose copies must not pile up in the job. */
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct binding binding = {arena, spec, .rows = args_rows(scratch, spec)};
    binding.given = arena_array(scratch, binding.rows.len + 1, sizeof *binding.given);
    for (size_t i = 0; i < binding.rows.len; i++) {
        if (binding.rows.items[i].type == ARG_VARARGS)
            binding.given[i] = binding.varargs = value_list(arena);
        else if (binding.rows.items[i].type == ARG_KEYWORDS)
            binding.given[i] = binding.extra_keywords = value_map(arena);
    }
    if (take_positional(&binding, positional, err) < 0)
        return NULL;
    for (size_t i = 0; keywords && i < keywords->map.len; i++)
        if (take_keyword(&binding, &keywords->map.entries[i], warnings, err) < 0)
            return NULL;
    char *bound = arena_alloc(arena, struct_size(spec));
    for (size_t i = 0; i < binding.rows.len; i++) {
        const struct arg_spec *row = &binding.rows.items[i];
        if (fill(arena, row, binding.given[i], bound + row->offset, err) < 0)
            return NULL;
    }
    return bound;
}

void args_lift_keywords(struct arena *arena, const struct value **positional,
                        const struct value **keywords) {
    const struct value *all = *positional;
    if (!all || !all->list.len || !value_get(all->list.items[all->list.len - 1], "__kwarg__"))
        return;
    struct value *rest = value_list(arena), *merged = value_map(arena);
    for (size_t i = 0; i + 1 < all->list.len; i++)
        value_append(rest, all->list.items[i]);
    merge_shallow(merged, all->list.items[all->list.len - 1]);
    if (*keywords)
        merge_shallow(merged, *keywords);
    *positional = rest;
    *keywords = merged;
}

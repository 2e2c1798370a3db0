/* Lines of the form KEY=VALUE. */
#include "agent/edit/transforms.h"
#include "agent/fs/lines.h"

#include <ctype.h>

#define ROW(...) ARG(struct keyvalue_args, __VA_ARGS__)

const struct arg_spec keyvalue_spec[] = {
    ROW(key, ARG_TEXT, "The key."),
    ROW(value, ARG_ANY, "Its value."),
    ROW(key_values, ARG_MAP, "Several keys with their values, in place of those two."),
    ROW(separator, ARG_STR, "What stands between a key and its value, with any spaces.",
        .fallback = "="),
    ROW(append_if_not_found, ARG_BOOL, "Add a missing key at the end."),
    ROW(prepend_if_not_found, ARG_BOOL, "Add a missing key at the start."),
    ROW(count, ARG_INT, "How many lines may have the key; the rest are removed. -1 for any.",
        .fallback = "1"),
    ROW(uncomment, ARG_TEXT, "Characters to take from the start of a line to find the key.",
        .fallback = ""),
    ROW(key_ignore_case, ARG_BOOL, "Find keys in either case."),
    ROW(value_ignore_case, ARG_BOOL, "Accept a value that differs only in case."),
    ROW(show_changes, ARG_BOOL, "Report a diff.", .fallback = "True"),
    ROW(ignore_if_missing, ARG_BOOL, "A missing file is no failure."),
    ARG_REFUSE("search_only"),
    {0},
};

struct setting {
    struct str key, value;
    int64_t lines; /* That have been given this key so far. */
};

struct settings {
    struct arena *arena;
    const struct keyvalue_args *args;
    struct value *by_key; /* Objects that point to a setting each. */
};

static struct str folded(struct arena *arena, struct str s, bool fold) {
    char *copy = fold ? arena_alloc(arena, s.len + 1) : NULL;
    for (size_t i = 0; fold && i < s.len; i++)
        copy[i] = (char)tolower((unsigned char)s.data[i]);
    return fold ? str_bytes(copy, s.len) : s;
}

static int add_setting(struct settings *settings, struct str key, const struct value *value,
                       struct error *err) {
    struct arena *arena = settings->arena;
    struct setting *setting = arena_alloc(arena, sizeof *setting);
    *setting = (struct setting){key, .value = lines_chomp(args_as_str(arena, value))};
    if (str_find(key, settings->args->separator) >= 0 || str_find(setting->value, STR("\n")) >= 0)
        return error_set(
            err, "'%s' could not be found again: it holds the separator, or its value a line break",
            key.data);
    value_put(settings->by_key,
              value_str(arena, folded(arena, key, settings->args->key_ignore_case)),
              value_object(arena, keyvalue_spec, setting));
    return 0;
}

static int read_settings(struct settings *settings, struct error *err) {
    const struct keyvalue_args *args = settings->args;
    bool single = args->key && args->value && args->value->type != VALUE_NULL;
    if (single == value_truthy(args->key_values))
        return error_set(err, "give either key and value, or key_values");
    if (single)
        return add_setting(settings, str_of(args->key), args->value, err);
    for (size_t i = 0; i < args->key_values->map.len; i++) {
        struct value_entry entry = args->key_values->map.entries[i];
        if (add_setting(settings, args_as_str(settings->arena, entry.key), entry.value, err) < 0)
            return -1;
    }
    return 0;
}

static void add_line(struct buf *out, struct str key, struct str separator, struct str value) {
    lines_finish(out);
    buf_printf(out, "%.*s%.*s%.*s\n", STR_ARG(key), STR_ARG(separator), STR_ARG(value));
}

static void treat(const struct settings *settings, struct str line, struct buf *out) {
    const struct keyvalue_args *args = settings->args;
    struct str said = line;
    while (said.len && *said.data && strchr(args->uncomment, *said.data))
        said = str_slice(said, 1, said.len);
    ptrdiff_t split = str_find(said, args->separator);
    struct str key = str_slice(said, 0, split < 0 ? 0 : (size_t)split);
    const struct value *found =
        split < 0
            ? NULL
            : value_find_str(settings->by_key, folded(settings->arena, key, args->key_ignore_case));
    struct setting *setting = found ? found->object.data : NULL;
    bool commented = said.len < line.len;
    if (!setting || (commented && setting->lines >= args->count)) {
        buf_add(out, line);
        return;
    }
    if (setting->lines == args->count)
        return;
    setting->lines++;
    struct str value = str_trim(str_slice(said, key.len + args->separator.len, said.len));
    if (!commented &&
        str_equal(folded(settings->arena, value, args->value_ignore_case),
                  folded(settings->arena, str_trim(setting->value), args->value_ignore_case)))
        buf_add(out, line);
    else
        add_line(out, key, args->separator, setting->value);
}

static void add_missing(const struct settings *settings, bool backwards, struct buf *out) {
    const struct value *all = settings->by_key;
    for (size_t i = 0; settings->args->count != 0 && i < all->map.len; i++) {
        const struct setting *setting =
            all->map.entries[backwards ? all->map.len - 1 - i : i].value->object.data;
        if (!setting->lines)
            add_line(out, setting->key, settings->args->separator, setting->value);
    }
}

static int edit_keys(struct arena *scratch, const void *raw, struct str text, struct buf *out,
                     struct error *err) {
    const struct keyvalue_args *args = raw;
    struct settings settings = {scratch, args, value_map(scratch)};
    if (!args->separator.len)
        return error_set(err, "the separator is empty");
    if (read_settings(&settings, err) < 0)
        return -1;
    CLEANUP(buf_free) struct buf body = {0};
    for (struct str line; lines_next(&text, &line);)
        treat(&settings, line, &body);
    if (args->append_if_not_found)
        add_missing(&settings, false, &body);
    else if (args->prepend_if_not_found) /* As in Salt, each goes ahead of the one before. */
        add_missing(&settings, true, out);
    buf_add(out, buf_str(&body));
    return 0;
}

struct edit keyvalue_edit(const char *path, const struct keyvalue_args *args) {
    return (struct edit){path, edit_keys, args, .hide_changes = !args->show_changes};
}

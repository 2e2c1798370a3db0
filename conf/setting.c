/* Checks a value against its row of the table. Checking a checked value changes nothing. */
#include "conf/setting.h"

#include "base/repr.h"
#include "conf/parent.h"
#include "conf/yaml.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

const char *setting_file_name(enum conf_kind kind) {
    return kind == CONF_MASTER ? "master" : "minion";
}

const struct setting *setting_find(struct str name) {
    for (size_t i = 0; name.len && i < setting_count; i++)
        if (*name.data == *setting_table[i].name && str_is(name, setting_table[i].name))
            return &setting_table[i];
    return NULL;
}

const char *setting_absolute(struct arena *arena, const char *path) {
    CLEANUP(freep) char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    return current ? arena_printf(arena, "%s/%s", current, path)
                   : arena_str(arena, str_of(path)).data;
}

static struct value *list_of_one(struct arena *arena, struct value *item) {
    struct value *list = value_list(arena);
    value_append(list, item);
    return list;
}

struct value *setting_default(struct arena *arena, const struct setting *setting,
                              enum conf_kind kind) {
    const char *text = setting->fallback;
    if (setting->type >= SETTING_MAP) {
        struct value *map = value_map(arena);
        if (text)
            value_set(map, "base", list_of_one(arena, value_text(arena, text)));
        return map;
    }
    if (!text)
        return setting->type == SETTING_LIST ? value_list(arena) : value_null(arena);
    const char *role = strstr(text, "ROLE");
    if (!role)
        return yaml_resolve(arena, str_of(text));
    return value_printf(arena, "%.*s%s%s", (int)(role - text), text, setting_file_name(kind),
                        role + strlen("ROLE"));
}

static struct value *expected(const char *what, const struct value *found, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (found->type == VALUE_LIST || found->type == VALUE_MAP)
        buf_add_text(&text, value_type_name(found));
    else
        repr_add(&text, found);
    error_set(err, "expected %s, not %s", what, buf_text(&text));
    return NULL;
}

/* Config files are often written by templates, which quote everything. */
static struct value *unquote(struct arena *arena, struct value *value) {
    return value->type == VALUE_STR ? yaml_resolve(arena, value->str) : value;
}

static struct value *check_bool(struct arena *arena, struct value *given, struct error *err) {
    struct value *value = unquote(arena, given);
    if (value->type == VALUE_INT && (value->integer == 0 || value->integer == 1))
        return value_bool(arena, value->integer);
    return value->type == VALUE_BOOL ? value : expected("True or False", given, err);
}

static struct value *check_number(struct arena *arena, const struct setting *setting,
                                  struct value *given, struct error *err) {
    struct value *value = unquote(arena, given);
    bool whole = setting->type == SETTING_INT;
    if (value->type == VALUE_INT || (value->type == VALUE_FLOAT && !whole)) {
        double number = value->type == VALUE_INT ? (double)value->integer : value->real;
        if (number >= setting->min && number <= setting->max)
            return value;
    }
    return expected(arena_printf(arena, "a %snumber from %.16g to %.16g", whole ? "whole " : "",
                                 setting->min, setting->max),
                    given, err);
}

static struct value *check_text(struct arena *arena, struct value *value, struct error *err) {
    if (value->type == VALUE_INT || value->type == VALUE_FLOAT) {
        CLEANUP(buf_free) struct buf text = {0};
        repr_add(&text, value);
        return value_str(arena, buf_str(&text));
    }
    if (value->type != VALUE_STR || strlen(value->str.data) != value->str.len)
        return expected("text", value, err);
    return value;
}

static struct value *check_choice(struct arena *arena, const char *choices, struct value *value,
                                  struct error *err) {
    struct str rest = str_of(choices), choice;
    while (value->type == VALUE_STR && str_next_field(&rest, ' ', &choice))
        if (choice.len == value->str.len && !strncasecmp(choice.data, value->str.data, choice.len))
            return value_str(arena, choice);
    return expected(arena_printf(arena, "one of (%s)", choices), value, err);
}

static bool is_fingerprint(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (i % 3 == 2 ? text.data[i] != ':' : !isxdigit((unsigned char)text.data[i]))
            return false;
    return text.len == 32 * 3 - 1;
}

static struct value *check_item(struct arena *arena, enum setting_type type, struct value *item,
                                struct error *err) {
    if (!(item = check_text(arena, item, err)))
        return NULL;
    if (type == SETTING_PARENTS)
        return parent_parse(arena, item->str, &(struct conf_parent){0}, err) < 0 ? NULL : item;
    if (type != SETTING_FINGERPRINTS)
        return item;
    if (!is_fingerprint(item->str))
        return expected("a fingerprint, which is 32 pairs of hex digits with colons", item, err);
    CLEANUP(freep) char *lower = str_dup(item->str);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return value_text(arena, lower);
}

/* A lone item stays alone, since templates read `master` in the form that it was given. */
static struct value *check_items(struct arena *arena, enum setting_type type, struct value *value,
                                 struct error *err) {
    if (value->type != VALUE_LIST)
        return check_item(arena, type, value, err);
    for (size_t i = 0; i < value->list.len; i++)
        if (!(value->list.items[i] = check_item(arena, type, value->list.items[i], err)))
            return NULL;
    return value;
}

static struct value *check_list(struct arena *arena, struct value *value, struct error *err) {
    return check_items(arena, SETTING_LIST,
                       value->type == VALUE_LIST ? value : list_of_one(arena, value), err);
}

/* Salt also takes a mapping that is written as a list of small ones. */
static struct value *check_map(struct arena *arena, struct value *value, struct error *err) {
    if (value->type != VALUE_LIST)
        return value->type == VALUE_MAP ? value : expected("a mapping", value, err);
    struct value *map = value_map(arena);
    for (size_t i = 0; i < value->list.len; i++) {
        const struct value *item = value->list.items[i];
        if (item->type != VALUE_MAP)
            return expected("a mapping", value, err);
        for (size_t j = 0; j < item->map.len; j++)
            value_put(map, item->map.entries[j].key, item->map.entries[j].value);
    }
    return map;
}

static struct value *expand_roots(struct arena *arena, const struct value *paths) {
    struct value *roots = value_list(arena);
    for (size_t i = 0; i < paths->list.len; i++) {
        const char *path = paths->list.items[i]->str.data;
        CLEANUP(globfree) glob_t found = {0};
        if (!strpbrk(path, "*?[") || glob(path, 0, NULL, &found) != 0)
            value_append(roots, value_text(arena, setting_absolute(arena, path)));
        for (size_t j = 0; j < found.gl_pathc; j++)
            value_append(roots, value_text(arena, setting_absolute(arena, found.gl_pathv[j])));
    }
    return roots;
}

static struct value *check_map_of_lists(struct arena *arena, enum setting_type type,
                                        struct value *value, struct error *err) {
    if (!(value = check_map(arena, value, err)))
        return NULL;
    struct value *map = value_map(arena);
    for (size_t i = 0; i < value->map.len; i++) {
        struct value *key = check_text(arena, value->map.entries[i].key, err);
        struct value *list = key ? check_list(arena, value->map.entries[i].value, err) : NULL;
        if (!list) {
            if (key)
                error_wrap(err, "%s", key->str.data);
            return NULL;
        }
        value_put(map, key, type == SETTING_ROOTS ? expand_roots(arena, list) : list);
    }
    return map;
}

static struct value *check_rules(struct arena *arena, struct value *value, struct error *err) {
    const struct value *parts = value->type == VALUE_LIST ? value : list_of_one(arena, value);
    struct value *rules = value_map(arena);
    for (size_t i = 0; i < parts->list.len; i++) {
        const struct value *part =
            check_map_of_lists(arena, SETTING_RULES, parts->list.items[i], err);
        if (!part)
            return NULL;
        for (size_t j = 0; j < part->map.len; j++) {
            struct value_entry rule = part->map.entries[j];
            struct value *earlier = value_find(rules, rule.key);
            for (size_t k = 0; earlier && k < rule.value->list.len; k++)
                value_append(earlier, rule.value->list.items[k]);
            value_put(rules, rule.key, earlier ?: rule.value);
        }
    }
    return rules;
}

struct value *setting_check(struct arena *arena, const struct setting *setting, struct value *value,
                            struct error *err) {
    if (value->type == VALUE_NULL || value_is_text(value, ""))
        return value_null(arena);
    switch (setting->type) {
    case SETTING_BOOL:
        return check_bool(arena, value, err);
    case SETTING_INT:
    case SETTING_SECONDS:
    case SETTING_NUMBER:
        return check_number(arena, setting, value, err);
    case SETTING_LOG_LEVEL:
        return value->type == VALUE_STR && log_level_parse(value->str.data, &(enum log_level){0})
                   ? value
                   : expected("quiet, error, warning, info or debug", value, err);
    case SETTING_LIST:
        return check_list(arena, value, err);
    case SETTING_FINGERPRINTS:
    case SETTING_PARENTS:
        return check_items(arena, setting->type, value, err);
    case SETTING_STRUCTURE:
        return setting->check(arena, value, err) < 0 ? NULL : value;
    case SETTING_MAP:
        return check_map(arena, value, err);
    case SETTING_RULES:
        return check_rules(arena, value, err);
    case SETTING_SCOPES:
    case SETTING_ROOTS:
        return check_map_of_lists(arena, setting->type, value, err);
    default:
        return setting->choices ? check_choice(arena, setting->choices, value, err)
                                : check_text(arena, value, err);
    }
}

/* Files combine as in Salt. Those of one include are merged in depth, lists too; the outcome then
 * replaces whole keys of the file that included them. */
#include "conf/files.h"

#include "base/file.h"
#include "conf/foreign.h"
#include "conf/setting.h"
#include "conf/yaml.h"

#include <errno.h>
#include <glob.h>

struct reading {
    struct arena *arena;
    enum conf_kind kind;
    const char *const *only;
    struct value *warned; /* A set of keys. */
    struct error *err;
    bool *skipped;
    const struct conf_critic *critic; /* Or NULL. */
};

static bool skips(const struct reading *reading) {
    return reading->skipped && reading->err->code == EACCES && (*reading->skipped = true);
}

static bool is_wanted(const struct reading *reading, const char *key) {
    for (const char *const *name = reading->only; name && *name; name++)
        if (strcmp(key, *name) == 0)
            return true;
    return !reading->only || !strcmp(key, "include") || !strcmp(key, "default_include");
}

static void warn_ignored(struct reading *reading, const char *path, struct value *key) {
    if (reading->critic)
        reading->critic->hear(reading->critic->data, path, key, NULL);
    if (reading->critic || value_find(reading->warned, key))
        return;
    value_put(reading->warned, key, key);
    if (setting_find(key->str))
        log_warning("%s:%u: '%s' has no effect in a %s file", path, key->line, key->str.data,
                    setting_file_name(reading->kind));
    else
        log_warning("%s:%u: '%s' is not a setting of Mangrove's; the nearest is '%s'", path,
                    key->line, key->str.data, foreign_nearest(reading->kind, key->str));
}

/* An sdb profile, a connection or a signing policy, which functions look up as templates do. */
static bool is_for_a_module(const struct value_entry *entry) {
    return value_get(entry->value, "driver") || str_starts_with(entry->key->str, STR("mysql.")) ||
           str_starts_with(entry->key->str, STR("postgres.")) ||
           value_is_text(entry->key, "x509_signing_policies");
}

static int check_entry(struct reading *reading, const char *path, struct value_entry *entry) {
    const char *key = entry->key->str.data;
    const struct setting *setting = setting_find(entry->key->str);
    if (!setting || !(setting->kinds & reading->kind)) {
        if (foreign_is_unsafe(key, entry->value))
            return error_set(reading->err, "Mangrove does not support this, and ignoring it would "
                                           "weaken access control or change the data served");
        if (!foreign_is_tuning(key) && !is_for_a_module(entry))
            warn_ignored(reading, path, entry->key);
        return 0;
    }
    if (!(entry->value = setting_check(reading->arena, setting, entry->value, reading->err)))
        return -1;
    if (setting->type == SETTING_PATH && entry->value->type == VALUE_STR &&
        strstr(entry->value->str.data, "://")) {
        log_warning("%s:%u: %s takes a path, not a URL; using the default", path, entry->key->line,
                    key);
        entry->value = value_null(reading->arena);
    }
    return 0;
}

static int check_entries(struct reading *reading, const char *path, struct value *map) {
    if (map->type != VALUE_MAP)
        return error_set(reading->err, "%s:%u: expected lines of 'key: value', not %s", path,
                         map->line, value_type_name(map));
    for (size_t i = 0; i < map->map.len; i++) {
        const struct value *key = map->map.entries[i].key;
        if (key->type != VALUE_STR || !is_wanted(reading, key->str.data) ||
            check_entry(reading, path, &map->map.entries[i]) == 0)
            continue;
        if (!reading->critic)
            return error_wrap(reading->err, "%s:%u: %s", path, key->line, key->str.data);
        reading->critic->hear(reading->critic->data, path, key, reading->err->text);
        map->map.entries[i].value = value_null(reading->arena);
    }
    return 0;
}

static struct value *read_file(struct reading *reading, const char *path, bool expected) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, CONF_MAX_FILE_BYTES, &text, reading->err) < 0) {
        if (skips(reading))
            return value_map(reading->arena);
        if (reading->err->code != ENOENT)
            return NULL;
        if (expected && !reading->only)
            log_warning("the included file %s does not exist", path);
        return value_map(reading->arena);
    }
    struct value *map = yaml_load(reading->arena, buf_str(&text), path, NULL, reading->err);
    if (value_is(map, VALUE_NULL))
        return value_map(reading->arena);
    return map && check_entries(reading, path, map) == 0 ? map : NULL;
}

static void join_lists(struct value *into, const struct value *from) {
    struct value *present = value_map(into->list.arena);
    for (size_t i = 0; i < into->list.len; i++)
        value_put(present, into->list.items[i], present);
    for (size_t i = 0; i < from->list.len; i++)
        if (!value_find(present, from->list.items[i]))
            value_append(into, from->list.items[i]);
}

static void merge(struct value *into, const struct value *from, bool deeply) {
    for (size_t i = 0; i < from->map.len; i++) {
        struct value_entry entry = from->map.entries[i];
        /* Or the file that schedule.add writes would hide the main file's jobs. */
        bool joins = deeply || value_is_text(entry.key, "schedule");
        struct value *old = joins ? value_find(into, entry.key) : NULL;
        if (value_is(old, VALUE_MAP) && entry.value->type == VALUE_MAP)
            merge(old, entry.value, true);
        else if (value_is(old, VALUE_LIST) && entry.value->type == VALUE_LIST)
            join_lists(old, entry.value);
        else
            value_put(into, entry.key, entry.value);
    }
}

static int stop_unless_absent(const char *path UNUSED, int code) {
    return code != ENOENT && code != ENOTDIR;
}

/* A relative `pattern` starts from the folder of `file`, whose own name is no pattern. */
static int find_files(const char *file, const char *pattern, glob_t *found, struct error *err) {
    CLEANUP(buf_free) struct buf full = {0};
    for (const char *c = file; *pattern != '/' && *pattern != '~' && strchr(c, '/'); c++) {
        if (strchr("*?[\\", *c))
            buf_add_char(&full, '\\');
        buf_add_char(&full, *c);
    }
    buf_add_text(&full, pattern);
    int status = glob(buf_text(&full), GLOB_TILDE | GLOB_NOMAGIC, stop_unless_absent, found);
    if (status != 0 && status != GLOB_NOMATCH)
        return error_errno(err, "%s: listing %s", file, pattern);
    return 0;
}

/* Reads the files that `patterns` name in `file`, and lays them over `map`. */
static int include(struct reading *reading, const char *file, const struct value *patterns,
                   bool expected, struct value *map, int depth) {
    if (!value_is(patterns, VALUE_LIST))
        return 0;
    if (depth == CONF_MAX_INCLUDE_DEPTH)
        return error_set(reading->err, "%s: include: files include each other over %d deep", file,
                         depth);
    struct value *all = value_map(reading->arena);
    for (size_t i = 0; i < patterns->list.len; i++) {
        const char *pattern = patterns->list.items[i]->str.data;
        CLEANUP(globfree) glob_t found = {0};
        if (find_files(file, pattern, &found, reading->err) < 0) {
            if (skips(reading))
                continue;
            return -1;
        }
        if (!found.gl_pathc && expected && !reading->only)
            log_warning("%s: include: no file matches %s", file, pattern);
        for (size_t j = 0; j < found.gl_pathc; j++) {
            const char *path = found.gl_pathv[j];
            struct value *one = read_file(reading, path, expected);
            if (!one || include(reading, path, value_get(one, "include"), true, one, depth + 1) < 0)
                return -1;
            merge(all, one, true);
        }
    }
    merge(map, all, false);
    return 0;
}

static struct value *read_all(struct reading *reading, const char *folder) {
    struct arena *arena = reading->arena;
    enum conf_kind kind = reading->kind;
    const char *path = arena_printf(arena, "%s/%s", folder, setting_file_name(kind));
    struct value *map = read_file(reading, path, false);
    if (!map)
        return NULL;
    const struct value *named = value_get(map, "include"),
                       *usual = value_get(map, "default_include");
    if (!usual) {
        const struct setting *row = setting_find(STR("default_include"));
        usual = setting_check(arena, row, setting_default(arena, row, kind), reading->err);
    }
    if (include(reading, path, usual, false, map, 0) < 0 ||
        include(reading, path, named, true, map, 0) < 0)
        return NULL;
    return map;
}

struct value *conf_files_read(struct arena *arena, enum conf_kind kind, const char *folder,
                              const char *const *only, bool *skipped, struct error *err) {
    struct reading reading = {arena, kind, only, value_map(arena), .err = err};
    reading.skipped = skipped;
    return read_all(&reading, folder);
}

struct value *conf_files_review(struct arena *arena, enum conf_kind kind, const char *folder,
                                const struct conf_critic *critic, struct error *err) {
    return read_all(&(struct reading){arena, kind, .err = err, .critic = critic}, folder);
}

/* Turns merged settings into a struct conf. What is derived is written back to `settings`, in such
 * a way that building a conf from them again gives the same one. */
#include "conf/conf.h"

#include "conf/files.h"
#include "conf/node_id.h"
#include "conf/parent.h"
#include "conf/setting.h"

#include <math.h>

static double number_of(const struct value *value) {
    return value->type == VALUE_INT ? (double)value->integer : value->real;
}

static struct conf_list list_of(struct arena *arena, const struct value *value) {
    bool is_list = value->type == VALUE_LIST;
    struct conf_list list = {.len = is_list ? value->list.len : value->type == VALUE_STR};
    list.items = arena_array(arena, list.len, sizeof *list.items);
    for (size_t i = 0; i < list.len; i++)
        list.items[i] = (is_list ? value->list.items[i] : value)->str.data;
    return list;
}

/* As in Salt, a path that already lies below root_dir stays where it is. */
static struct value *place(struct conf *conf, const struct setting *setting, struct value *path) {
    if (setting->field == offsetof(struct conf, root_dir)) {
        struct str root = str_of(setting_absolute(conf->arena, path->str.data));
        while (root.len > 1 && root.data[root.len - 1] == '/')
            root.len--;
        return value_str(conf->arena, root);
    }
    if (setting->type != SETTING_PATH || path->type != VALUE_STR)
        return path;
    struct str root = str_of(strcmp(conf->root_dir, "/") ? conf->root_dir : "");
    const char *text = path->str.data;
    if (str_starts_with(path->str, root) && (text[root.len] == '/' || !text[root.len]))
        return path;
    return value_printf(conf->arena, "%s/%s", root.data, text + (*text == '/'));
}

static void store(struct conf *conf, const struct setting *setting, const struct value *value) {
    void *field = (char *)conf + setting->field;
    if (!setting->field || value->type == VALUE_NULL)
        return;
    switch (setting->type) {
    case SETTING_BOOL:
        *(bool *)field = value->boolean;
        break;
    case SETTING_INT:
        *(int64_t *)field = value->integer;
        break;
    case SETTING_SECONDS:
        *(int64_t *)field = llround(number_of(value) * 1000);
        break;
    case SETTING_TEXT:
    case SETTING_PATH:
        *(const char **)field = value->str.data;
        break;
    case SETTING_LOG_LEVEL:
        log_level_parse(value->str.data, field);
        break;
    case SETTING_LIST:
    case SETTING_FINGERPRINTS:
        *(struct conf_list *)field = list_of(conf->arena, value);
        break;
    default:
        *(const struct value **)field = value;
    }
}

/* A setting of the other file gives its default to the field, and nothing to `settings`. */
static int apply(struct conf *conf, const struct setting *setting, struct error *err) {
    bool belongs = setting->kinds & conf->kind;
    struct value *value = belongs ? value_get(conf->settings, setting->name) : NULL;
    if (value && !(value = setting_check(conf->arena, setting, value, err)))
        return error_wrap(err, "%s", setting->name);
    if (!value || value->type == VALUE_NULL)
        value = setting_default(conf->arena, setting, conf->kind);
    value = place(conf, setting, value);
    store(conf, setting, value);
    if (belongs)
        value_set(conf->settings, setting->name, value);
    return 0;
}

static int derive_parents(struct conf *conf, struct error *err) {
    const struct value *settings = conf->settings, *type = value_get(settings, "master_type");
    bool is_master = conf->kind == CONF_MASTER;
    int64_t port = value_get_int(settings, "master_port", 0);
    if (is_master)
        port = value_get_int(settings, "syndic_master_port", port);
    if (is_master && value_truthy(value_get(settings, "syndic_finger")))
        conf->master_finger = list_of(conf->arena, value_get(settings, "syndic_finger"));
    conf->failover = value_is_text(type, "failover");
    conf->random_master |= value_truthy(value_get(settings, "master_shuffle"));

    struct conf_list names =
        list_of(conf->arena, value_get(settings, is_master ? "syndic_master" : "master"));
    conf->parents = arena_array(conf->arena, names.len, sizeof *conf->parents);
    for (size_t i = 0; i < names.len && !value_is_text(type, "disable"); i++) {
        struct conf_parent parent = {.port = (int)port}, *same = conf->parents;
        if (parent_parse(conf->arena, str_of(names.items[i]), &parent, err) < 0)
            return -1;
        while (same->host && (same->port != parent.port || strcmp(same->host, parent.host) != 0))
            same++;
        conf->parent_count += !same->host; /* A parent that is named twice is one parent. */
        *same = parent;
    }
    return 0;
}

static int64_t default_of(struct conf *conf, struct str name) {
    return setting_default(conf->arena, setting_find(name), conf->kind)->integer;
}

static void derive_others(struct conf *conf) {
    struct value *settings = conf->settings;
    if (!value_truthy(value_get(settings, "log_level_logfile")))
        conf->log_level_logfile = conf->log_level;
    if (!conf->interface)
        conf->interface = value_truthy(value_get(settings, "ipv6")) ? "::" : "0.0.0.0";
    if (conf->kind == CONF_MASTER &&
        conf->keep_jobs_seconds == default_of(conf, STR("keep_jobs_seconds")))
        conf->keep_jobs_seconds = (int64_t)ceil(number_of(value_get(settings, "keep_jobs")) * 3600);
    if (conf->process_count_max <= 0)
        conf->process_count_max = default_of(conf, STR("process_count_max"));
    if (!conf->saltenv && (conf->saltenv = value_get_text(settings, "environment", NULL)))
        value_set_text(settings, "saltenv", conf->saltenv);
    conf->file_client_local = value_is_text(value_get(settings, "file_client"), "local");
}

static int build(struct conf *conf, struct error *err) {
    for (size_t i = 0; i < setting_count; i++)
        if (apply(conf, &setting_table[i], err) < 0)
            return -1;
    derive_others(conf);
    return derive_parents(conf, err);
}

/* Salt keeps a relay's name and `syndic_finger` in the minion file beside its master file. */
static int borrow_from_minion(struct conf *conf, bool *skipped, struct error *err) {
    struct value *settings = conf->settings;
    const char *keys[4] = {0}, **end = keys;
    if (!value_truthy(value_get(settings, "id"))) {
        *end++ = "id";
        *end++ = "append_domain";
    }
    if (value_truthy(value_get(settings, "syndic_master")))
        *end++ = "syndic_finger";
    if (end == keys)
        return 0;
    const struct value *minion =
        conf_files_read(conf->arena, CONF_MINION, conf->folder, keys, skipped, err);
    for (const char **key = keys; minion && *key; key++)
        if (!value_truthy(value_get(settings, *key)) && value_get(minion, *key))
            value_set(settings, *key, value_get(minion, *key));
    return minion ? 0 : -1;
}

static int load(struct conf *conf, bool *skipped, struct error *err) {
    if (!(conf->settings =
              conf_files_read(conf->arena, conf->kind, conf->folder, NULL, skipped, err)) ||
        (conf->kind == CONF_MASTER && borrow_from_minion(conf, skipped, err) < 0) ||
        node_id_settle(conf, err) < 0)
        return -1;
    value_set(conf->settings, "conf_file",
              value_printf(conf->arena, "%s/%s", conf->folder, setting_file_name(conf->kind)));
    value_set_text(conf->settings, "config_dir", conf->folder);
    return build(conf, err);
}

static struct conf *conf_new(enum conf_kind kind, const char *folder) {
    struct arena *arena = arena_new();
    struct conf *conf = arena_alloc(arena, sizeof *conf);
    *conf = (struct conf){
        .arena = arena, .kind = kind, .folder = setting_absolute(arena, folder), .root_dir = "/"};
    return conf;
}

static struct conf *load_new(enum conf_kind kind, const char *folder, bool may_skip,
                             struct error *err) {
    struct conf *conf = conf_new(kind, folder);
    if (load(conf, may_skip ? &conf->is_partial : NULL, err) == 0)
        return conf;
    conf_free(conf);
    return NULL;
}

struct conf *conf_load(enum conf_kind kind, const char *folder, struct error *err) {
    return load_new(kind, folder, false, err);
}

struct conf *conf_load_readable(enum conf_kind kind, const char *folder, struct error *err) {
    return load_new(kind, folder, true, err);
}

struct conf *conf_from_settings(enum conf_kind kind, const char *folder,
                                const struct value *settings, struct error *err) {
    struct conf *conf = conf_new(kind, folder);
    conf->settings = value_copy(conf->arena, settings);
    if (conf->settings->type != VALUE_MAP)
        error_set(err, "the settings are %s, not a mapping", value_type_name(settings));
    else if (build(conf, err) == 0)
        return conf;
    conf_free(conf);
    return NULL;
}

void conf_free(struct conf *conf) {
    if (conf)
        arena_free(conf->arena);
}

#include "conf/sources.h"

#include "base/merge.h"
#include "base/repr.h"

enum {
    FOR_FILES = 1,
    FOR_PILLAR = 2,
    FOR_SALTENV = 4, /* In an item of a remote's `saltenv`. */
    FOR_BOTH = FOR_FILES | FOR_PILLAR,
};

static const struct option {
    const char *name;
    enum value_type type; /* VALUE_NULL for one that means nothing to the git program. */
    unsigned places;
} options[] = {
    {"all_saltenvs", VALUE_STR, FOR_FILES},
    {"base", VALUE_STR, FOR_BOTH},
    {"disable_saltenv_mapping", VALUE_BOOL, FOR_FILES},
    {"env", VALUE_STR, FOR_PILLAR},
    {"fallback", VALUE_STR, FOR_BOTH},
    {"insecure_auth", VALUE_BOOL, FOR_BOTH},
    {"mountpoint", VALUE_STR, FOR_BOTH | FOR_SALTENV},
    {"name", VALUE_NULL, FOR_BOTH},
    {"password", VALUE_STR, FOR_BOTH},
    {"privkey", VALUE_STR, FOR_BOTH},
    {"pubkey", VALUE_NULL, FOR_BOTH},
    {"ref", VALUE_STR, FOR_SALTENV},
    {"ref_types", VALUE_LIST, FOR_FILES},
    {"root", VALUE_STR, FOR_BOTH | FOR_SALTENV},
    {"saltenv", VALUE_MAP, FOR_FILES},
    {"saltenv_blacklist", VALUE_LIST, FOR_FILES},
    {"saltenv_whitelist", VALUE_LIST, FOR_FILES},
    {"ssl_verify", VALUE_BOOL, FOR_BOTH},
    {"update_interval", VALUE_FLOAT, FOR_BOTH},
    {"user", VALUE_STR, FOR_BOTH},
};

static struct value *as_list(struct arena *arena, const struct value *value) {
    struct value *list = value_list(arena);
    if (value_is(value, VALUE_LIST))
        return value_copy(arena, value);
    if (value_truthy(value))
        value_append(list, value_copy(arena, value));
    return list;
}

/* A tag such as 1.5 is a number to YAML. NULL unless it is one line. */
static struct value *as_text(struct arena *arena, const struct value *value) {
    if (value->type != VALUE_STR && value->type != VALUE_INT && value->type != VALUE_FLOAT)
        return NULL;
    CLEANUP(buf_free) struct buf text = {0};
    repr_add_str(&text, value);
    return strcspn(buf_text(&text), "\n") == text.len ? value_str(arena, buf_str(&text)) : NULL;
}

/* Salt writes a map as a list of maps with one key each. */
static struct value *as_map(struct arena *arena, const struct value *value, struct error *err) {
    const struct value *items = as_list(arena, value);
    struct value *map = value_map(arena);
    for (size_t i = 0; i < items->list.len; i++) {
        if (items->list.items[i]->type != VALUE_MAP) {
            error_format(err, 0, "expected a list of 'name: value'");
            return NULL;
        }
        merge_shallow(map, items->list.items[i]);
    }
    return map;
}

static int read_options(struct value *into, const struct value *given, unsigned place,
                        struct error *err);

static struct value *read_saltenvs(struct arena *arena, const struct value *given,
                                   struct error *err) {
    const struct value *map = as_map(arena, given, err);
    struct value *envs = map ? value_map(arena) : NULL;
    for (size_t i = 0; map && i < map->map.len; i++) {
        struct value *name = as_text(arena, map->map.entries[i].key), *env = value_map(arena);
        if (!name || read_options(env, map->map.entries[i].value, FOR_SALTENV, err) < 0)
            return NULL;
        value_put(envs, name, env);
    }
    return envs;
}

static struct value *read_texts(struct arena *arena, const struct value *given) {
    struct value *list = as_list(arena, given);
    for (size_t i = 0; i < list->list.len; i++)
        if (!(list->list.items[i] = as_text(arena, list->list.items[i])))
            return NULL;
    return list;
}

static struct value *read_option(struct arena *arena, const struct option *option,
                                 const struct value *given, struct error *err) {
    error_format(err, 0, "it cannot be %s", value_type_name(given));
    double seconds = given->type == VALUE_INT     ? (double)given->integer
                     : given->type == VALUE_FLOAT ? given->real
                                                  : 0;
    switch (option->type) {
    case VALUE_STR:
        return given->type == VALUE_NULL ? value_text(arena, "") : as_text(arena, given);
    case VALUE_BOOL:
        return given->type == VALUE_BOOL ? value_bool(arena, given->boolean) : NULL;
    case VALUE_FLOAT:
        error_format(err, 0, "expected from 0.1 to 31536000 seconds");
        return seconds >= 0.1 && seconds <= 31536000 ? value_float(arena, seconds) : NULL;
    case VALUE_LIST:
        return read_texts(arena, given);
    case VALUE_MAP:
        return read_saltenvs(arena, given, err);
    default:
        return value_null(arena);
    }
}

static int read_options(struct value *into, const struct value *given, unsigned place,
                        struct error *err) {
    struct arena *arena = into->map.arena;
    const struct value *map = as_map(arena, given, err);
    for (size_t i = 0; map && i < map->map.len; i++) {
        struct value_entry entry = map->map.entries[i];
        const struct option *option = options, *end = options + COUNT_OF(options);
        while (option < end && !(option->places & place && value_is_text(entry.key, option->name)))
            option++;
        if (option == end)
            return error_set(err, "the option '%s' is not supported here",
                             entry.key->type == VALUE_STR ? entry.key->str.data : "");
        struct value *value = read_option(arena, option, entry.value, err);
        if (!value)
            return error_wrap(err, "%s", option->name);
        value_set(into, option->name, value);
    }
    return map ? 0 : -1;
}

static struct value *defaults_of(struct arena *arena, const struct value *settings,
                                 unsigned place) {
    struct value *remote = value_map(arena);
    struct error ignored;
    for (const struct option *option = options; option < options + COUNT_OF(options); option++) {
        const char *prefix = place == FOR_FILES ? "gitfs" : "git_pillar";
        const struct value *given =
            value_get(settings, arena_printf(arena, "%s_%s", prefix, option->name));
        struct value *value =
            given && option->places & place ? read_option(arena, option, given, &ignored) : NULL;
        if (value)
            value_set(remote, option->name, value);
    }
    return remote;
}

/* One of git pillar is written "branch url". */
static void set_address(struct value *remote, struct str address, const struct value *settings) {
    ptrdiff_t space = str_find(address, STR(" "));
    if (space < 0)
        value_set_text(remote, "branch", value_get_text(settings, "git_pillar_branch", "master"));
    else
        value_set_str(remote, "branch", str_slice(address, 0, (size_t)space));
    value_set_str(remote, "url", str_trim(str_slice(address, (size_t)(space + 1), address.len)));
}

static int add_remotes(struct value *remotes, const struct value *given,
                       const struct value *settings, unsigned place, struct error *err) {
    struct arena *arena = remotes->list.arena;
    const struct value *items = as_list(arena, given);
    for (size_t i = 0; i < items->list.len; i++) {
        struct value_entry item = {items->list.items[i], value_null(arena)};
        if (item.key->type == VALUE_MAP && item.key->map.len == 1)
            item = item.key->map.entries[0];
        if (item.key->type != VALUE_STR || !str_trim(item.key->str).len)
            return error_set(err, "remote %zu: expected a URL, with any options beneath it", i + 1);
        struct value *remote = defaults_of(arena, settings, place), *own = value_map(arena);
        if (read_options(own, item.value, place, err) < 0)
            return error_wrap(err, "remote %zu", i + 1);
        merge_deep(remote, own, false);
        if (place == FOR_PILLAR)
            set_address(remote, str_trim(item.key->str), settings);
        else
            value_set_str(remote, "url", str_trim(item.key->str));
        value_append(remotes, remote);
    }
    return 0;
}

int sources_check_gitfs(struct arena *arena, const struct value *value, struct error *err) {
    return add_remotes(value_list(arena), value, NULL, FOR_FILES, err);
}

int sources_check_saltenvs(struct arena *arena, const struct value *value, struct error *err) {
    error_format(err, 0, "expected a list of environments");
    return read_saltenvs(arena, value, err) ? 0 : -1;
}

static bool is_gitfs(const struct value *backend) {
    return value_is_text(backend, "gitfs") || value_is_text(backend, "git");
}

int sources_check_backends(struct arena *arena, const struct value *value, struct error *err) {
    const struct value *names = as_list(arena, value);
    for (size_t i = 0; i < names->list.len; i++)
        if (!is_gitfs(names->list.items[i]) && !value_is_text(names->list.items[i], "roots"))
            return error_set(err, "Mangrove has only roots and gitfs, and ignoring another would "
                                  "change the data served");
    return 0;
}

int sources_check_ext_pillar(struct arena *arena, const struct value *value, struct error *err) {
    if (value->type != VALUE_LIST && value_truthy(value))
        return error_set(err, "expected a list");
    for (size_t i = 0; value->type == VALUE_LIST && i < value->list.len; i++) {
        const struct value *entry = value->list.items[i], *git = value_get(entry, "git");
        bool is_command =
            value_get_text(entry, "cmd_yaml", NULL) || value_get_text(entry, "cmd_json", NULL);
        if ((!git && !is_command) || entry->map.len != 1)
            return error_set(
                err,
                "item %zu: Mangrove has only 'git: remotes', 'cmd_yaml: command' and "
                "'cmd_json: command', and ignoring another would change the data served",
                i + 1);
        if (git && add_remotes(value_list(arena), git, NULL, FOR_PILLAR, err) < 0)
            return error_wrap(err, "git");
    }
    return 0;
}

struct value *sources_backends(struct arena *arena, const struct value *settings) {
    struct value *names = as_list(arena, value_get(settings, "fileserver_backend"));
    for (size_t i = 0; i < names->list.len; i++)
        if (is_gitfs(names->list.items[i]))
            names->list.items[i] = value_text(arena, "gitfs");
    if (!names->list.len)
        value_append(names, value_text(arena, "roots"));
    return names;
}

struct value *sources_gitfs(struct arena *arena, const struct value *settings) {
    const struct value *backends = sources_backends(arena, settings);
    struct value *remotes = value_list(arena);
    struct error ignored;
    for (size_t i = 0; !remotes->list.len && i < backends->list.len; i++)
        if (is_gitfs(backends->list.items[i]))
            add_remotes(remotes, value_get(settings, "gitfs_remotes"), settings, FOR_FILES,
                        &ignored);
    return remotes;
}

struct value *sources_git_pillar(struct arena *arena, const struct value *settings,
                                 const struct value *entry) {
    const struct value *entries = as_list(arena, entry ?: value_get(settings, "ext_pillar"));
    struct value *remotes = value_list(arena);
    struct error ignored;
    for (size_t i = 0; i < entries->list.len; i++)
        add_remotes(remotes, value_get(entries->list.items[i], "git"), settings, FOR_PILLAR,
                    &ignored);
    return remotes;
}

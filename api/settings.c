#include "api/settings.h"

#include "api/password_file.h"
#include "conf/setting.h"
#include "router/access/acl.h"
#include "router/net.h"

#include <stdlib.h>

/* clang-format off */
static const struct setting keys[] = {
    {"host", .type = SETTING_TEXT, .fallback = "0.0.0.0"},
    {"port", .type = SETTING_INT, .min = 1, .max = 65535},
    {"disable_ssl", .type = SETTING_BOOL, .fallback = "False"},
    {"ssl_crt", .type = SETTING_TEXT},
    {"ssl_key", .type = SETTING_TEXT},
    {"ssl_chain", .type = SETTING_TEXT},
    {"max_request_body_size", .type = SETTING_INT, .fallback = "1048576", .min = 1024,
     .max = 32 << 20},
    {"webhook_url", .type = SETTING_TEXT, .fallback = "/hook"},
    {"authorized_ips", .type = SETTING_LIST},
    {"api_acl", .type = SETTING_MAP},
};
/* clang-format on */

/* These tune Salt's own web server, and ignoring them changes nothing that a client sees. */
static const char *const tuning[] = {"collect_stats", "debug",       "expire_responses",
                                     "queue_size",    "thread_pool", "socket_queue_size"};

static void warn_of_unknown(const struct value *given, const struct value *known) {
    for (size_t i = 0; i < given->map.len; i++) {
        const struct value_entry *entry = &given->map.entries[i];
        bool is_harmless = value_find(known, entry->key) || !value_is(entry->key, VALUE_STR);
        for (size_t j = 0; j < COUNT_OF(tuning); j++)
            is_harmless |= value_is_text(entry->key, tuning[j]);
        if (!is_harmless)
            log_warning("rest_cherrypy: %s is not supported, and is ignored", entry->key->str.data);
    }
}

static struct value *check_keys(struct arena *arena, const struct value *given, struct error *err) {
    struct value *checked = value_map(arena);
    for (const struct setting *key = keys; key < keys + COUNT_OF(keys); key++) {
        struct value *value = value_get(given, key->name);
        value = value && value->type != VALUE_NULL ? setting_check(arena, key, value, err)
                                                   : setting_default(arena, key, CONF_MASTER);
        if (!value) {
            error_prefix(err, "%s", key->name);
            return NULL;
        }
        value_set(checked, key->name, value);
    }
    warn_of_unknown(given, checked);
    return checked;
}

/* Spells each as a peer's address is spelled. Anything else would never match. */
static int respell_addresses(struct arena *arena, const struct value *list, struct error *err) {
    for (size_t i = 0; value_is(list, VALUE_LIST) && i < list->list.len; i++) {
        const char *text = list->list.items[i]->str.data;
        struct endpoint address;
        if (strcmp(text, "*") == 0)
            continue;
        if (net_resolve(text, 0, true, &address, 1, err) < 0)
            return error_set(err, "%s is not an IP address", text);
        list->list.items[i] = value_text(arena, endpoint_host(&address).text);
    }
    return 0;
}

static int read_api_acl(struct api_settings *settings, const struct value *acl, struct error *err) {
    static const struct setting users = {"users", .type = SETTING_SCOPES};
    struct arena *arena = settings->conf->arena;
    if (!value_truthy(acl))
        return 0;
    settings->api_acl =
        setting_check(arena, &users, value_get(acl, "users") ?: value_map(arena), err);
    if (!settings->api_acl)
        return error_wrap(err, "api_acl: users");
    for (size_t i = 0; i < settings->api_acl->map.len; i++) {
        const struct value_entry *entry = &settings->api_acl->map.entries[i];
        if (respell_addresses(arena, entry->value, err) < 0)
            return error_wrap(err, "api_acl: users: %s", entry->key->str.data);
    }
    return 0;
}

static int read_server(struct api_settings *settings, const struct value *given,
                       struct error *err) {
    struct arena *arena = settings->conf->arena;
    const struct value *map = check_keys(arena, given, err);
    if (!map)
        return -1;
    settings->host = value_get_text(map, "host", "");
    settings->port = value_get_int(map, "port", 0);
    settings->disable_ssl = value_truthy(value_get(map, "disable_ssl"));
    settings->ssl_crt = value_get_text(map, "ssl_crt", NULL);
    settings->ssl_key = value_get_text(map, "ssl_key", NULL);
    settings->ssl_chain = value_get_text(map, "ssl_chain", NULL);
    settings->max_request_body_size = value_get_int(map, "max_request_body_size", 0);
    settings->authorized_ips = value_get(map, "authorized_ips");
    const char *hook = value_get_text(map, "webhook_url", "");
    struct str path = str_of(hook + strspn(hook, "/"));
    path.len -= str_ends_with(path, STR("/"));
    settings->webhook_url = arena_printf(arena, "/%.*s", STR_ARG(path));
    if (!settings->webhook_url[1])
        return error_set(err, "webhook_url must name a path below /");
    if (!settings->port)
        return error_set(err, "a port is needed");
    if (!settings->disable_ssl && !(settings->ssl_crt && settings->ssl_key))
        return error_set(err, "ssl_crt and ssl_key are needed; or, with a host on loopback, "
                              "disable_ssl: True");
    if (respell_addresses(arena, settings->authorized_ips, err) < 0)
        return error_wrap(err, "authorized_ips");
    return read_api_acl(settings, value_get(map, "api_acl"), err);
}

static int check_section(const struct conf *conf, const char *name, const struct value *section,
                         struct error *err) {
    if (section->type != VALUE_MAP)
        return error_set(err, "expected a mapping, not %s", value_type_name(section));
    for (size_t i = 0; i < section->map.len; i++) {
        const struct value_entry *entry = &section->map.entries[i];
        if (!value_is(entry->key, VALUE_STR))
            return error_set(err, "line %u: put the user's name in quotes", entry->key->line);
        if (entry->key->str.data[0] == '^')
            continue;
        if (entry->value->type != VALUE_LIST)
            return error_set(err, "%s: expected a list of permissions", entry->key->str.data);
        if (!acl_new(conf->arena, entry->value, conf->nodegroups, err))
            return error_wrap(err, "%s", entry->key->str.data);
    }
    struct password_file file;
    return strcmp(name, "file") == 0 ? password_file_describe(section, &file, err) : 0;
}

static int read_logins(struct api_settings *settings, struct error *err) {
    const struct conf *conf = settings->conf;
    const struct value *given = value_get(conf->settings, "external_auth");
    struct value *usable = value_map(conf->arena);
    for (size_t i = 0; i < given->map.len; i++) {
        const struct value_entry *entry = &given->map.entries[i];
        const char *name = value_is(entry->key, VALUE_STR) ? entry->key->str.data : "";
        if (strcmp(name, "pam") != 0 && strcmp(name, "file") != 0)
            log_warning("external_auth: nobody can log in by '%s'; use pam or file", name);
        else if (check_section(conf, name, entry->value, err) < 0)
            return error_wrap(err, "%s", name);
        else
            value_set(usable, name, entry->value);
    }
    settings->external_auth = usable;
    return usable->map.len ? 0 : error_set(err, "a pam or a file section is needed");
}

static int read_all(struct api_settings *settings, struct error *err) {
    const struct value *all = settings->conf->settings;
    const struct value *server = value_get(all, "rest_cherrypy");
    const struct value *expire = value_get(all, "token_expire");
    if (!value_truthy(server))
        return error_set(err, "the API is off, since %s/master has no rest_cherrypy",
                         settings->conf->folder);
    if (read_server(settings, server, err) < 0)
        return error_wrap(err, "rest_cherrypy");
    if (read_logins(settings, err) < 0)
        return error_wrap(err, "external_auth");
    settings->clients = value_get(all, "netapi_enable_clients");
    settings->pam_service = value_get_text(all, "auth.pam.service", "");
    settings->token_expire_ms =
        value_is(expire, VALUE_FLOAT) ? (int64_t)(expire->real * 1000) : expire->integer * 1000;
    return 0;
}

struct api_settings *api_settings_new(const struct conf *conf, struct error *err) {
    struct conf *copy = conf_from_settings(conf->kind, conf->folder, conf->settings, err);
    if (!copy)
        return NULL;
    struct api_settings *settings = xmalloc(sizeof *settings);
    *settings = (struct api_settings){.holders = 1, .conf = copy};
    if (read_all(settings, err) == 0)
        return settings;
    api_settings_release(settings);
    return NULL;
}

bool api_settings_list_address(const struct value *addresses, const char *peer) {
    for (size_t i = 0; value_is(addresses, VALUE_LIST) && i < addresses->list.len; i++)
        if (value_is_text(addresses->list.items[i], peer) ||
            value_is_text(addresses->list.items[i], "*"))
            return true;
    return false;
}

struct api_settings *api_settings_hold(struct api_settings *settings) {
    atomic_fetch_add(&settings->holders, 1);
    return settings;
}

void api_settings_release(struct api_settings *settings) {
    if (atomic_fetch_sub(&settings->holders, 1) > 1)
        return;
    conf_free(settings->conf);
    free(settings);
}

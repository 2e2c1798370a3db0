#include "router/ssh/roster_file.h"

#include "agent/args.h"
#include "base/file.h"
#include "base/merge.h"
#include "base/utf8.h"
#include "proto/address.h"
#include "render/renderer.h"
#include "render/roots.h"

#include <unistd.h>

enum {
    FILE_MAX_BYTES = 64 << 20,
    MAX_TIMEOUT_S = 86400,
};

enum field_type {
    FIELD_TEXT, /* A number counts, as a password may be one. */
    FIELD_INT,
    FIELD_BOOL,
    FIELD_LIST,
    FIELD_MAP,
    FIELD_REFUSED,
};

/* Salt ignores a key that it does not know, and rosters hold such keys for other tools. */
static const struct field {
    const char *key;
    enum field_type type;
    const char *setting; /* The master's, which gives its default. */
    int64_t max;
} fields[] = {
    {"host", .type = FIELD_TEXT},
    {"user", FIELD_TEXT, .setting = "ssh_user"},
    {"port", FIELD_INT, "ssh_port", UINT16_MAX},
    {"passwd", FIELD_TEXT, .setting = "ssh_passwd"},
    {"priv", FIELD_TEXT, .setting = "ssh_priv"},
    {"priv_passwd", FIELD_TEXT, .setting = "ssh_priv_passwd"},
    {"sudo", FIELD_BOOL, .setting = "ssh_sudo"},
    {"sudo_user", FIELD_TEXT, .setting = "ssh_sudo_user"},
    {"timeout", FIELD_INT, "ssh_timeout", MAX_TIMEOUT_S},
    {"identities_only", FIELD_BOOL, .setting = "ssh_identities_only"},
    {"ignore_host_keys", FIELD_BOOL, .setting = "ignore_host_keys"},
    {"no_host_keys", FIELD_BOOL, .setting = "no_host_keys"},
    {"ssh_config_file", FIELD_TEXT, .setting = "ssh_config_file"},
    {"ssh_options", FIELD_LIST, .setting = "ssh_options"},
    {"remote_port_forwards", .type = FIELD_TEXT},
    {"thin_dir", FIELD_TEXT, .setting = "thin_dir"},
    {"minion_opts", FIELD_MAP, .setting = "ssh_minion_opts"},
    {"grains", .type = FIELD_MAP},
    {"mine_functions", .type = FIELD_MAP},
    {"cmd_umask", .type = FIELD_REFUSED},
    {"set_path", .type = FIELD_REFUSED},
    {"ssh_pre_flight", .type = FIELD_REFUSED},
    {"winrm", .type = FIELD_REFUSED},
};

static struct value *render(struct arena *arena, const struct conf *conf, const char *path,
                            struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    struct render_host host = {roots_new(arena, conf->file_roots, conf->settings, err),
                               .settings = conf->settings};
    if (!host.files || file_read(path, FILE_MAX_BYTES, &text, err) < 0)
        return NULL;
    struct render_input input = {"base", path,
                                 .text = arena_str(arena, utf8_without_bom(buf_str(&text)))};
    struct value *data;
    return renderer_data(renderer_new(arena, &host), &input, &data, err) < 0 ? NULL : data;
}

static struct value *defaults_of(struct arena *arena, const struct conf *conf,
                                 const struct value *given) {
    struct value *defaults = value_map(arena);
    const char *salts_key = arena_printf(arena, "%s/ssh/salt-ssh.rsa", conf->pki_dir);
    if (access(salts_key, R_OK) == 0)
        value_set_text(defaults, "priv", salts_key);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct value *value =
            fields[i].setting ? value_get(conf->settings, fields[i].setting) : NULL;
        if (value_truthy(value))
            value_set(defaults, fields[i].key, value);
    }
    if (value_truthy(value_get(conf->settings, "roster_defaults")))
        merge_shallow(defaults, value_get(conf->settings, "roster_defaults"));
    if (given)
        merge_shallow(defaults, given);
    return defaults;
}

/* "user@host:port", of which only the host is needed. An IPv6 address takes no port. */
static void set_address(struct value *entry, const char *text) {
    const char *at = strrchr(text, '@'), *host = at ? at + 1 : text, *colon = strchr(host, ':');
    if (at)
        value_set_str(entry, "user", str_bytes(text, (size_t)(at - text)));
    if (colon && colon != strrchr(host, ':'))
        colon = NULL;
    if (colon)
        value_set_text(entry, "port", colon + 1);
    value_set_str(entry, "host", colon ? str_bytes(host, (size_t)(colon - host)) : str_of(host));
}

static struct value *entry_of(struct arena *arena, const struct value *defaults,
                              const struct value *written) {
    struct value *entry = value_copy(arena, defaults);
    if (written->type == VALUE_STR)
        set_address(entry, written->str.data);
    else if (written->type == VALUE_MAP)
        merge_deep(entry, written, false);
    else if (written->type != VALUE_NULL)
        return NULL;
    return entry;
}

struct value *roster_file_load(struct arena *arena, const struct conf *conf, const char *path,
                               const struct value *defaults, struct error *err) {
    path = path ?: value_get_text(conf->settings, "roster_file", "roster");
    if (*path != '/')
        path = arena_printf(arena, "%s/%s", conf->folder, path);
    const struct value *written = render(arena, conf, path, err);
    if (!written)
        return NULL;
    if (written->type != VALUE_MAP && written->type != VALUE_NULL) {
        error_set(err, "%s: a roster maps names to hosts, and this is %s", path,
                  value_type_name(written));
        return NULL;
    }
    defaults = defaults_of(arena, conf, defaults);
    struct value *hosts = value_map(arena);
    for (size_t i = 0; written->type == VALUE_MAP && i < written->map.len; i++) {
        struct value_entry host = written->map.entries[i];
        struct str name = args_as_str(arena, host.key);
        struct value *entry = entry_of(arena, defaults, host.value);
        if (!entry || !name_valid(name)) {
            error_set(err, "%s:%u: '%.*s' %s", path, host.key->line, STR_ARG(name),
                      entry ? "cannot be a node's name" : "needs an address or a mapping");
            return NULL;
        }
        value_put(hosts, value_str(arena, name), entry);
    }
    return hosts;
}

/* NULL if it is of no such type. */
static struct value *coerce(struct arena *arena, const struct field *field, struct value *value) {
    int64_t number;
    switch (field->type) {
    case FIELD_TEXT:
        return value->type == VALUE_STR || value->type == VALUE_INT
                   ? value_str(arena, args_as_str(arena, value))
                   : NULL;
    case FIELD_INT:
        return str_to_int(args_as_str(arena, value), &number) && number > 0 && number <= field->max
                   ? value_int(arena, number)
                   : NULL;
    case FIELD_BOOL:
        return value->type == VALUE_BOOL ? value : NULL;
    case FIELD_LIST:
        return value->type == VALUE_LIST || value->type == VALUE_STR ? value : NULL;
    case FIELD_MAP:
        return value->type == VALUE_MAP ? value : NULL;
    default:
        return value_truthy(value) ? NULL : value;
    }
}

static struct value *checked(struct arena *arena, const struct value *entry, struct error *err) {
    static const char *const wanted[] = {
        [FIELD_TEXT] = "must be text",          [FIELD_INT] = "must be a number in range",
        [FIELD_BOOL] = "must be True or False", [FIELD_LIST] = "must be a list",
        [FIELD_MAP] = "must be a mapping",      [FIELD_REFUSED] = "is not supported"};
    struct value *clean = value_map(arena);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        struct value *value = value_get(entry, field->key);
        if (!value || value->type == VALUE_NULL || value_is_text(value, ""))
            continue;
        if (!(value = coerce(arena, field, value))) {
            error_set(err, "in the roster, `%s` %s", field->key, wanted[field->type]);
            return NULL;
        }
        value_set(clean, field->key, value);
    }
    return clean;
}

static void add_pair(struct value *words, const char *flag, struct str text) {
    value_append(words, value_text(words->list.arena, flag));
    value_append(words, value_str(words->list.arena, text));
}

static struct value *arguments_of(struct arena *arena, const struct value *entry) {
    struct value *words = value_list(arena);
    const struct value *options = value_get(entry, "ssh_options");
    if (value_get(entry, "ssh_config_file"))
        add_pair(words, "-F", value_get(entry, "ssh_config_file")->str);
    if (value_truthy(value_get(entry, "identities_only")))
        add_pair(words, "-o", STR("IdentitiesOnly=yes"));
    if (value_truthy(value_get(entry, "no_host_keys")))
        add_pair(words, "-o", STR("UserKnownHostsFile=/dev/null"));
    if (value_is(options, VALUE_STR))
        add_pair(words, "-o", options->str);
    for (size_t i = 0; value_is(options, VALUE_LIST) && i < options->list.len; i++)
        add_pair(words, "-o", args_as_str(arena, options->list.items[i]));
    struct str forwards = str_of(value_get_text(entry, "remote_port_forwards", ""));
    for (struct str forward; str_next_field(&forwards, ',', &forward);)
        add_pair(words, "-R", str_trim(forward));
    return words;
}

static struct value *settings_of(struct arena *arena, const struct value *entry) {
    struct value *settings = value_get(entry, "minion_opts"), *own = value_map(arena);
    struct value *grains = value_copy(arena, value_get(entry, "grains") ?: value_map(arena));
    value_set_text(grains, "transport", "ssh");
    value_set(own, "grains", grains);
    if (value_get(entry, "mine_functions"))
        value_set(own, "mine_functions", value_get(entry, "mine_functions"));
    settings = value_copy(arena, settings ?: value_map(arena));
    merge_deep(settings, own, false);
    return settings;
}

int roster_file_target(struct arena *arena, const char *name, const struct value *entry,
                       struct ssh_target *target, struct error *err) {
    if (!(entry = checked(arena, entry, err)))
        return -1;
    bool uses_agent = value_is_text(value_get(entry, "priv"), "agent-forwarding");
    bool sudo = value_truthy(value_get(entry, "sudo"));
    *target = (struct ssh_target){
        .name = name,
        .host = value_get_text(entry, "host", name),
        .user = value_get_text(entry, "user", NULL),
        .port = value_get_int(entry, "port", 0),
        .key_file = uses_agent ? NULL : value_get_text(entry, "priv", NULL),
        .key_passphrase = value_get_text(entry, "priv_passwd", NULL),
        .password = value_get_text(entry, "passwd", NULL),
        .ignores_host_keys = value_truthy(value_get(entry, "ignore_host_keys")) ||
                             value_truthy(value_get(entry, "no_host_keys")),
        .timeout_s = value_get_int(entry, "timeout", 0),
        .arguments = arguments_of(arena, entry),
        .sudo_user = sudo ? value_get_text(entry, "sudo_user", "root") : NULL,
        .sudo_password = value_get_text(entry, "passwd", NULL),
        .folder = value_get_text(entry, "thin_dir", NULL),
        .settings = settings_of(arena, entry),
    };
    return 0;
}

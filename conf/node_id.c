#include "conf/node_id.h"

#include "base/file.h"
#include "base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <sys/utsname.h>

static bool is_off(const struct value *value) {
    return value_is(value, VALUE_BOOL) && !value->boolean;
}

/* Leaves `*id` alone if the file is absent, or names nothing. */
static int read_id_file(struct arena *arena, const char *path, const char **id, struct error *err) {
    CLEANUP(buf_free) struct buf text = {0};
    if (file_read(path, 4096, &text, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    struct str rest = str_trim(utf8_without_bom(buf_str(&text))), line;
    if (str_next_field(&rest, '\n', &line) && !str_is(str_trim(line), "localhost"))
        *id = arena_str(arena, str_trim(line)).data;
    return 0;
}

/* As Python's getfqdn: the first name with a dot that the host's address maps back to. */
static const char *qualify(const char *host) {
    const struct hostent *entry = gethostbyname(host);
    if (!entry)
        return host;
    struct in_addr address; /* The second lookup reuses the first one's memory. */
    memcpy(&address, entry->h_addr_list[0], sizeof address);
    if (!(entry = gethostbyaddr(&address, sizeof address, AF_INET)))
        return host;
    const char *name = entry->h_name;
    for (char **alias = entry->h_aliases; *alias && !strchr(name, '.'); alias++)
        if (strchr(*alias, '.'))
            name = *alias;
    return str_starts_with(str_of(name), STR("localhost")) ? host : name;
}

static const char *host_name(const struct value *settings, enum conf_kind kind) {
    struct utsname host;
    uname(&host);
    char *name = arena_printf(settings->map.arena, "%s",
                              kind == CONF_MINION ? qualify(host.nodename) : host.nodename);
    for (char *c = name; *c && value_truthy(value_get(settings, "minion_id_lowercase")); c++)
        *c = (char)tolower((unsigned char)*c);
    return name;
}

int node_id_remember(const struct conf *conf, struct error *err) {
    if (!conf->id_is_host_name || is_off(value_get(conf->settings, "minion_id_caching")))
        return 0;
    CLEANUP(freep) char *path = xasprintf("%s/minion_id", conf->folder);
    return file_replace(path, str_of(conf->id), 0644, err);
}

int node_id_settle(struct conf *conf, struct error *err) {
    struct value *settings = conf->settings;
    struct arena *arena = settings->map.arena;
    const char *id = value_get_text(settings, "id", NULL);
    const char *places[][2] = {{conf->folder, ""},
                               {value_get_text(settings, "root_dir", ""), "/etc/salt"}};
    for (size_t i = 0; !id && i < COUNT_OF(places); i++)
        if (!is_off(value_get(settings, "minion_id_caching")) &&
            read_id_file(arena, arena_printf(arena, "%s%s/minion_id", places[i][0], places[i][1]),
                         &id, err) < 0 &&
            !conf->is_partial)
            return -1;
    conf->id_is_host_name = !id;
    struct str name = str_of(id ? id : host_name(settings, conf->kind));
    const char *domain = value_get_text(settings, "append_domain", "");
    if (!str_ends_with(name, str_of(domain)) && !str_ends_with(name, STR(".")))
        name = str_of(arena_printf(arena, "%s.%s", name.data, domain));
    value_set_str(settings, "id", name);
    return 0;
}

#include "render/puppet/environment.h"

#include "base/file.h"
#include "base/utf8.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CONF_MAX_BYTES = 1 << 20
};

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static const char *first_with(struct arena *arena, const struct value *folders, struct str name) {
    bool is_plain = name.len && name.data[0] != '.' && !memchr(name.data, '/', name.len);
    for (size_t i = 0; is_plain && value_is(folders, VALUE_LIST) && i < folders->list.len; i++) {
        const char *path =
            arena_printf(arena, "%s/%.*s", folders->list.items[i]->str.data, STR_ARG(name));
        if (is_folder(path))
            return path;
    }
    return NULL;
}

static struct value *folders_of(struct arena *arena, const struct value *settings,
                                const char *name) {
    struct value *folders = value_list(arena);
    for (struct str rest = str_of(value_get_text(settings, name, "")), folder;
         str_next_field(&rest, ':', &folder);)
        value_append(folders, value_str(arena, folder));
    return folders;
}

const char *puppet_environment_folder(struct arena *arena, const struct value *settings,
                                      const char *name) {
    return first_with(arena, folders_of(arena, settings, "puppet_environmentpath"), str_of(name));
}

static struct str conf_value(struct str conf, const char *key, struct str fallback) {
    for (struct str line, name; str_next_field(&conf, '\n', &line);)
        if (str_next_field(&line, '=', &name) && str_is(str_trim(name), key))
            fallback = str_trim(line);
    return fallback;
}

static const char *inside(struct arena *arena, const char *folder, struct str path) {
    return str_starts_with(path, STR("/")) ? arena_str(arena, path).data
                                           : arena_printf(arena, "%s/%.*s", folder, STR_ARG(path));
}

int puppet_environment_open(struct arena *arena, const struct value *settings,
                            struct puppet_request *request, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    const char *folder = puppet_environment_folder(arena, settings, request->environment);
    struct value *base = folders_of(arena, settings, "puppet_basemodulepath"),
                 *modules = value_list(arena);
    request->module_path = folder ? modules : base;
    request->hiera_config = value_get_text(settings, "puppet_hiera_config", NULL);
    if (!folder)
        return 0;
    if (file_read(inside(arena, folder, STR("environment.conf")), CONF_MAX_BYTES, &bytes, err) <
            0 &&
        err->code != ENOENT)
        return -1;
    struct str conf = utf8_without_bom(buf_str(&bytes)), entry;
    request->manifest = inside(arena, folder, conf_value(conf, "manifest", STR("manifests")));
    request->environment_hiera_config = inside(arena, folder, STR("hiera.yaml"));
    for (struct str rest = conf_value(conf, "modulepath", STR("modules:$basemodulepath"));
         str_next_field(&rest, ':', &entry);) {
        for (size_t i = 0; str_is(entry, "$basemodulepath") && i < base->list.len; i++)
            value_append(modules, base->list.items[i]);
        if (!str_is(entry, "$basemodulepath"))
            value_append(modules, value_text(arena, inside(arena, folder, entry)));
    }
    return 0;
}

/* "module/files/rest", or NULL. */
static const char *place_of(struct arena *arena, const char *url, struct str *module) {
    struct str rest = str_of(url);
    if (!str_starts_with(rest, STR(PUPPET_MODULES_URL)) || strstr(url, "/../") ||
        str_ends_with(rest, STR("/..")))
        return NULL;
    rest = str_slice(rest, strlen(PUPPET_MODULES_URL), rest.len - str_ends_with(rest, STR("/")));
    return str_next_field(&rest, '/', module)
               ? arena_printf(arena, "%.*s/files/%.*s", STR_ARG(*module), STR_ARG(rest))
               : NULL;
}

const char *puppet_source_path(struct arena *arena, const struct value *module_path,
                               const char *url) {
    struct str module;
    const char *place =
        strlen(url) > strlen(PUPPET_MODULES_URL) ? place_of(arena, url, &module) : NULL;
    const char *folder = place ? first_with(arena, module_path, module) : NULL;
    return folder ? arena_printf(arena, "%s%s", folder, place + module.len) : NULL;
}

struct gathering {
    struct arena *arena;
    const struct value *module_path;
    struct value *files;
    size_t room;
    struct error *err;
};

/* A link in a folder is sent as a link: what it leads to here may be the master's own secret. */
static int gather_link(struct gathering *all, const char *path, const char *name) {
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof target);
    if (len < 0)
        return error_errno(all->err, "reading %s", path);
    value_set(all->files, name, value_map(all->arena));
    value_set_str(value_get(all->files, name), "target", str_bytes(target, (size_t)len));
    return 0;
}

static int gather_entry(struct gathering *all, const FTSENT *entry, const char *name) {
    CLEANUP(buf_free) struct buf content = {0};
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_DC)
        return error_set(all->err, "%s cannot be read", entry->fts_path);
    const struct value *known = value_get(all->files, name);
    if (entry->fts_info == FTS_SL && !known)
        return gather_link(all, entry->fts_path, name);
    if ((entry->fts_info != FTS_D && entry->fts_info != FTS_F) ||
        (known && known->type != VALUE_MAP))
        return 0;
    if (entry->fts_info == FTS_F && file_read(entry->fts_path, all->room, &content, all->err) < 0)
        return all->err->code == EFBIG
                   ? error_set(all->err, "with %s, the catalog's files are too large to send", name)
                   : -1;
    all->room -= content.len;
    value_set(all->files, name,
              entry->fts_info == FTS_F ? value_str(all->arena, buf_str(&content))
                                       : value_null(all->arena));
    return 0;
}

/* Returns 1 if it is there. */
static int gather(struct gathering *all, const struct value *source) {
    struct str module;
    const char *path = source->type == VALUE_STR
                           ? puppet_source_path(all->arena, all->module_path, source->str.data)
                           : NULL;
    if (!path || access(path, F_OK) < 0)
        return 0;
    const char *place = place_of(all->arena, source->str.data, &module);
    FTS *walk = fts_open((char *[]){arena_printf(all->arena, "%s", path), NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int status = walk ? 0 : error_errno(all->err, "reading %s", path);
    for (const FTSENT *entry; status == 0 && (entry = fts_read(walk));)
        status = gather_entry(
            all, entry, arena_printf(all->arena, "%s%s", place, entry->fts_path + strlen(path)));
    if (walk)
        fts_close(walk);
    return status < 0 ? -1 : 1;
}

/* Of several sources only the first that exists is sent: the others may be other nodes'. */
struct value *puppet_gather_sources(struct arena *arena, const struct value *module_path,
                                    const struct value *catalog, size_t max_bytes,
                                    struct error *err) {
    struct gathering all = {arena, module_path, value_map(arena), max_bytes, err};
    const struct value *resources = value_get(catalog, "resources");
    for (size_t i = 0; i < resources->list.len; i++) {
        const struct value *source =
            value_get(value_get(resources->list.items[i], "parameters"), "source");
        int found = source ? gather(&all, source) : 0;
        for (size_t j = 0; !found && value_is(source, VALUE_LIST) && j < source->list.len; j++)
            found = gather(&all, source->list.items[j]);
        if (found < 0)
            return NULL;
    }
    return all.files;
}

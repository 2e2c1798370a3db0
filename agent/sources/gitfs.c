#include "agent/sources/gitfs.h"

#include "agent/sources/mirror.h"
#include "conf/sources.h"

void gitfs_prepare(struct arena *arena, const struct conf *conf, const struct value *remotes) {
    struct value *due = value_list(arena);
    struct error err;
    for (size_t i = 0; i < remotes->list.len; i++)
        if (conf->kind != CONF_MASTER ||
            !mirror_read(arena, conf->cachedir, remotes->list.items[i], &err))
            value_append(due, remotes->list.items[i]);
    if (mirror_fetch(conf, due, false, &err) < 0)
        log_warning("%s", err.text);
}

static void add_names(struct value *roots, const struct value *envs, bool takes_any) {
    for (size_t i = 0; i < envs->map.len; i++)
        if (takes_any || !value_is_text(envs->map.entries[i].key, SOURCES_ANY_ENV))
            value_put(roots, envs->map.entries[i].key, value_list(roots->map.arena));
}

/* An environment that only git names still gets the folders of file_roots' "__env__". */
static void add_folders(struct value_entry env, const struct value *source) {
    struct value *own = value_find(source, env.key);
    struct value *folders = own ?: value_get(source, SOURCES_ANY_ENV);
    if (value_is(folders, VALUE_STR))
        value_append(env.value, folders);
    for (size_t i = 0; value_is(folders, VALUE_LIST) && i < folders->list.len; i++) {
        struct value *folder = folders->list.items[i];
        const char *mark = own ? NULL : strstr(folder->str.data, SOURCES_ANY_ENV);
        if (mark)
            folder =
                value_printf(env.value->list.arena, "%.*s%s%s", (int)(mark - folder->str.data),
                             folder->str.data, env.key->str.data, mark + strlen(SOURCES_ANY_ENV));
        value_append(env.value, folder);
    }
}

const struct value *gitfs_roots(struct arena *arena, const struct value *settings,
                                struct error *err) {
    const struct value *backends = sources_backends(arena, settings);
    const struct value *remotes = sources_gitfs(arena, settings);
    struct value *sources = value_list(arena), *roots = value_map(arena);
    for (size_t i = 0; i < backends->list.len; i++) {
        bool is_git = value_is_text(backends->list.items[i], "gitfs");
        for (size_t k = 0; k < (is_git ? remotes->list.len : 1); k++) {
            struct value *source =
                is_git ? mirror_read(arena, value_get_text(settings, "cachedir", ""),
                                     remotes->list.items[k], err)
                       : value_get(settings, "file_roots");
            if (!source)
                return NULL;
            add_names(roots, source, !is_git);
            value_append(sources, source);
        }
    }
    for (size_t i = 0; i < roots->map.len; i++)
        for (size_t k = 0; k < sources->list.len; k++)
            add_folders(roots->map.entries[i], sources->list.items[k]);
    return roots;
}

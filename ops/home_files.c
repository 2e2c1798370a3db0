#include "ops/home_files.h"

#include "render/roots.h"
#include "router/content/remote.h"

struct home_files {
    struct content_source source;
    struct files files;
    const struct conf *conf;
    const struct files *own;
    const struct content_source *above;
    struct value *is_own; /* By environment, once it has been looked at. */
    const char *main_env;
};

/* Roots that cannot be read count as ours, so that their failure is heard. */
static bool holds_files(const struct files *roots, const char *env) {
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    struct files_list list = {0};
    if (files_list(roots, scratch, env, STR(""), &list, &(struct error){0}) < 0)
        return true;
    for (size_t i = 0; i < list.len; i++)
        if (!list.items[i].is_folder)
            return true;
    return false;
}

static const struct files *files_for(struct home_files *home, const char *env) {
    if (!value_get(home->is_own, env))
        value_set_bool(home->is_own, env, holds_files(home->own, env));
    return value_truthy(value_get(home->is_own, env)) ? home->own : home->above->files;
}

static struct value *environments(void *data, struct arena *arena, struct error *err) {
    return files_environments(((struct home_files *)data)->above->files, arena, err);
}

static int list(void *home, struct arena *arena, const char *env, const char *folder,
                struct files_list *found, struct error *err) {
    return files_list(files_for(home, env), arena, env, str_of(folder), found, err);
}

static int open_file(void *home, const char *env, const char *path, int *fd, struct buf *location,
                     struct error *err) {
    return files_open(files_for(home, env), env, str_of(path), fd, location, err);
}

static int info(void *home, const char *env, const char *path, struct files_info *found,
                struct error *err) {
    return files_info(files_for(home, env), env, str_of(path), found, err);
}

static struct value *pillar(void *data, struct arena *arena, const struct pillar_request *request,
                            enum pillar_age age UNUSED, struct error *err) {
    return content_compile_pillar(arena, ((struct home_files *)data)->conf, request, err);
}

static struct value *settings(void *data, struct arena *arena, struct error *err) {
    struct home_files *home = data;
    return !home->main_env || files_for(home, home->main_env) == home->own
               ? value_map(arena)
               : home->above->settings(home->above->data, arena, err);
}

static void expect(void *data, const char *env, bool reads_top,
                   const struct pillar_request *request UNUSED) {
    struct home_files *home = data;
    if (files_for(home, home->main_env = env) != home->own)
        home->above->expect(home->above->data, env, reads_top, NULL);
}

const struct content_source *home_files_of_relay(struct arena *arena, const struct conf *conf,
                                                 struct error *err) {
    static const struct files_ops ops = {environments, list, open_file, info};
    struct home_files *home = arena_alloc(arena, sizeof *home);
    *home = (struct home_files){{home, &home->files, pillar, settings, .expect = expect},
                                {&ops, home},
                                conf,
                                roots_new(arena, conf->file_roots, conf->settings, err),
                                remote_for_worker(arena, conf, NULL, NULL),
                                .is_own = value_map(arena)};
    return home->own ? &home->source : NULL;
}

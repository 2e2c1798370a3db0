#include "router/content/library.h"

#include "agent/content.h"
#include "render/roots.h"
#include "router/background.h"
#include "router/content/shelf.h"

#include <stdlib.h>

enum {
    /* Of environments that the config does not name. Under "__env__", any agent can add one. */
    MAX_UNNAMED = 64
};

struct holding {
    char *env;
    struct shelf *shelf;
};

struct library {
    const struct site *site;
    struct holding *holdings; /* The last walked comes last. */
    size_t len, cap;
    struct background *walking;
    void (*done)(void *data, const struct value *problems);
    void *data;
};

struct visit {
    const char *env;
    struct shelf *before, *after;
};

/* The thread's own, with copies of all that it needs. */
struct library_walk {
    struct arena *arena;
    const struct value *roots, *ignores, *shared;
    const char *cachedir;
    struct visit *visits;
    size_t len;
    struct value *problems;
};

struct library *library_new(const struct site *site) {
    struct library *library = xmalloc(sizeof *library);
    *library = (struct library){.site = site};
    return library;
}

void library_free(struct library *library) {
    background_cancel(library->walking);
    for (size_t i = 0; i < library->len; i++) {
        free(library->holdings[i].env);
        shelf_release(library->holdings[i].shelf);
    }
    free(library->holdings);
    free(library);
}

static struct holding *find(const struct library *library, const char *env) {
    for (size_t i = 0; i < library->len; i++)
        if (strcmp(library->holdings[i].env, env) == 0)
            return &library->holdings[i];
    return NULL;
}

static void run_walk(void *state) {
    struct library_walk *walk = state;
    struct error err;
    const struct files *roots = roots_new(walk->arena, walk->roots, walk->ignores, &err);
    for (struct visit *visit = walk->visits; visit < walk->visits + walk->len; visit++)
        if (!roots || shelf_build(roots, visit->env, walk->shared, visit->before, walk->cachedir,
                                  &visit->after, &err) < 0)
            value_set_text(walk->problems, visit->env, err.text);
}

static void free_walk(void *state) {
    struct library_walk *walk = state;
    for (size_t i = 0; i < walk->len; i++) {
        shelf_release(walk->visits[i].before);
        shelf_release(walk->visits[i].after);
    }
    arena_free(walk->arena);
}

static void discard(struct library *library, struct holding *holding) {
    free(holding->env);
    shelf_release(holding->shelf);
    size_t later = --library->len - (size_t)(holding - library->holdings);
    memmove(holding, holding + 1, later * sizeof *holding);
}

/* A job that was still fetching from one lists it again. */
static void discard_surplus(struct library *library) {
    for (size_t i = library->len, unnamed = 0; i-- > 0;)
        if (!value_get(library->site->conf->file_roots, library->holdings[i].env) &&
            ++unnamed > MAX_UNNAMED)
            discard(library, &library->holdings[i]);
}

static void replace(struct library *library, const char *env, struct shelf *shelf) {
    struct holding *holding = find(library, env);
    if (holding)
        discard(library, holding);
    if (!shelf)
        return;
    library->holdings = xgrow(library->holdings, library->len, &library->cap, sizeof *holding);
    library->holdings[library->len++] = (struct holding){xstrdup(env), shelf_hold(shelf)};
}

static void on_walked(void *data, void *state) {
    struct library *library = data;
    const struct library_walk *walk = state;
    library->walking = NULL;
    for (size_t i = 0; i < walk->len; i++)
        if (!value_get(walk->problems, walk->visits[i].env))
            replace(library, walk->visits[i].env, walk->visits[i].after);
    library->done(library->data, walk->problems);
    discard_surplus(library);
}

static struct value *copy_ignores(struct arena *arena, const struct value *settings) {
    static const char *const names[] = {"file_ignore_glob", "file_ignore_regex"};
    struct value *ignores = value_map(arena);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (value_get(settings, names[i]))
            value_set(ignores, names[i], value_copy(arena, value_get(settings, names[i])));
    return ignores;
}

int library_walk(struct library *library, const struct value *names,
                 void (*done)(void *data, const struct value *problems), void *data,
                 struct error *err) {
    const struct conf *conf = library->site->conf;
    struct arena *arena = arena_new();
    struct library_walk *walk = arena_alloc(arena, sizeof *walk);
    *walk = (struct library_walk){arena,
                                  value_copy(arena, conf->file_roots),
                                  copy_ignores(arena, conf->settings),
                                  content_shared_settings(arena, conf),
                                  arena_str(arena, str_of(conf->cachedir)).data,
                                  arena_array(arena, names->map.len, sizeof *walk->visits),
                                  names->map.len,
                                  value_map(arena)};
    for (size_t i = 0; i < walk->len; i++) {
        const char *env = arena_str(arena, names->map.entries[i].key->str).data;
        const struct holding *holding = find(library, env);
        walk->visits[i] =
            (struct visit){env, .before = holding ? shelf_hold(holding->shelf) : NULL};
    }
    library->done = done;
    library->data = data;
    library->walking = background_start(library->site->pump->base, run_walk, free_walk, walk,
                                        on_walked, library, err);
    return library->walking ? 0 : -1;
}

bool library_manifest(const struct library *library, const char *env, struct blob *manifest) {
    const struct holding *holding = find(library, env);
    if (!holding)
        return false;
    *manifest = shelf_manifest(holding->shelf);
    manifest->origin = library->site->pump->core->self.id;
    return true;
}

struct value *library_environments(const struct library *library, struct arena *arena) {
    struct value *sorted = value_map(arena), *names = value_list(arena);
    for (size_t i = 0; i < library->len; i++)
        value_set_bool(sorted, library->holdings[i].env, true);
    value_sort_keys(sorted);
    for (size_t i = 0; i < sorted->map.len; i++)
        value_append(names, sorted->map.entries[i].key);
    return names;
}

int library_open(const struct library *library, const struct blob *blob) {
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < library->len; i++)
        fd = shelf_open(library->holdings[i].shelf, blob);
    return fd;
}

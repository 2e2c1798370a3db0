#include "router/content/library.h"

#include "agent/content.h"
#include "agent/sources/gitfs.h"
#include "base/clock.h"
#include "render/roots.h"
#include "router/background.h"
#include "router/content/shelf.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum {
    /* Of environments that the config does not name. Under "__env__", any agent can add one. */
    MAX_UNNAMED = 64,
    FIRST_FETCH_MS = 60 * 1000,
    PAUSE_MS = 20,
};

struct holding {
    char *env;
    struct shelf *shelf;
};

struct library {
    const struct site *site;
    struct arena *roots_arena;
    const struct value *roots;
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
    const struct value *settings, *shared, *roots;
    bool wants_all;
    struct visit *visits;
    size_t len, cap;
    struct value *visited, *problems;
};

struct library *library_new(const struct site *site) {
    struct library *library = xmalloc(sizeof *library);
    struct arena *arena = arena_new();
    *library = (struct library){site, arena, .roots = value_map(arena)};
    return library;
}

void library_free(struct library *library) {
    background_cancel(library->walking);
    for (size_t i = 0; i < library->len; i++) {
        free(library->holdings[i].env);
        shelf_release(library->holdings[i].shelf);
    }
    free(library->holdings);
    arena_free(library->roots_arena);
    free(library);
}

static struct holding *find(const struct library *library, const char *env) {
    for (size_t i = 0; i < library->len; i++)
        if (strcmp(library->holdings[i].env, env) == 0)
            return &library->holdings[i];
    return NULL;
}

/* A master that has just started may still be at its first fetch of a git remote. */
static const struct value *await_roots(const struct library_walk *walk, struct error *err) {
    for (int64_t deadline_ms = clock_monotonic_ms() + FIRST_FETCH_MS;; poll(NULL, 0, PAUSE_MS)) {
        CLEANUP(arena_freep) struct arena *scratch = arena_new();
        const struct value *roots = gitfs_roots(scratch, walk->settings, err);
        if (roots || err->code != EAGAIN || clock_monotonic_ms() > deadline_ms)
            return roots ? value_copy(walk->arena, roots) : NULL;
    }
}

static void add_visit(struct library_walk *walk, const char *env, struct shelf *before) {
    if (value_get(walk->visited, env) || strcmp(env, ANY_ENVIRONMENT) == 0)
        return;
    value_set_bool(walk->visited, env, true);
    walk->visits =
        arena_grow(walk->arena, walk->visits, walk->len, &walk->cap, sizeof *walk->visits);
    walk->visits[walk->len++] = (struct visit){env, .before = shelf_hold(before)};
}

static void run_walk(void *state) {
    struct library_walk *walk = state;
    struct error err;
    walk->roots = await_roots(walk, &err);
    const struct files *roots =
        walk->roots ? roots_new(walk->arena, walk->roots, walk->settings, &err) : NULL;
    if (!roots)
        value_set_text(walk->problems, "", err.text);
    for (size_t i = 0; roots && walk->wants_all && i < walk->roots->map.len; i++)
        add_visit(walk, walk->roots->map.entries[i].key->str.data, NULL);
    for (struct visit *visit = walk->visits; visit < walk->visits + walk->len; visit++)
        if (!roots ||
            shelf_build(roots, visit->env, walk->shared, visit->before,
                        value_get_text(walk->settings, "cachedir", ""), &visit->after, &err) < 0)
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
        if (!value_get(library->roots, library->holdings[i].env) && ++unnamed > MAX_UNNAMED)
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
    if (walk->roots) {
        arena_reset(library->roots_arena);
        library->roots = value_copy(library->roots_arena, walk->roots);
    }
    for (size_t i = 0; i < walk->len; i++)
        if (!value_get(walk->problems, walk->visits[i].env))
            replace(library, walk->visits[i].env, walk->visits[i].after);
    library->done(library->data, walk->problems);
    discard_surplus(library);
}

int library_walk(struct library *library, const struct value *names,
                 void (*done)(void *data, const struct value *problems), void *data,
                 struct error *err) {
    const struct conf *conf = library->site->conf;
    struct arena *arena = arena_new();
    struct library_walk *walk = arena_alloc(arena, sizeof *walk);
    *walk = (struct library_walk){arena,
                                  value_copy(arena, conf->settings),
                                  content_shared_settings(arena, conf),
                                  .wants_all = value_get(names, ""),
                                  .visited = value_map(arena),
                                  .problems = value_map(arena)};
    for (size_t i = 0; i < names->map.len; i++) {
        const char *env = arena_str(arena, names->map.entries[i].key->str).data;
        const struct holding *holding = find(library, env);
        if (*env)
            add_visit(walk, env, holding ? holding->shelf : NULL);
    }
    library->done = done;
    library->data = data;
    library->walking = background_start(library->site->pump->base, run_walk, free_walk, walk,
                                        on_walked, library, err);
    return library->walking ? 0 : -1;
}

const struct value *library_names(const struct library *library) {
    return library->roots;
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

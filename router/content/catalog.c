#include "router/content/catalog.h"

#include "router/content/last_seen.h"
#include "router/timer.h"

#include <stdlib.h>

struct caller {
    answer_handler *handler;
    void *data;
};

/* Requests that are alike, and so get one answer. */
struct group {
    struct arena *arena;
    struct catalog *catalog;
    LIST_ENTRY(group) in_phase;
    struct str key, env, trust;
    int64_t toward;
    struct caller *callers;
    size_t len, cap;
    struct value *listing;
    struct ask *ask;
};

LIST_HEAD(groups, group);

struct catalog {
    const struct site *site;
    struct library *library;
    struct asker *asker;
    struct last_seen *seen;
    struct table open; /* The queued groups, which can still be joined. */
    struct groups queued, walking, asking;
    struct event *walk_soon;
    bool busy, wants_survey;
    void (*walked)(void *data);
    void *data;
};

static struct str key_of(const void *group) {
    return ((const struct group *)group)->key;
}

static void move(struct group *group, struct groups *phase) {
    LIST_REMOVE(group, in_phase);
    LIST_INSERT_HEAD(phase, group, in_phase);
}

static void drop(struct group *group) {
    LIST_REMOVE(group, in_phase);
    ask_cancel(group->ask);
    arena_free(group->arena);
}

static void finish(struct group *group, enum setback setback, struct str bytes) {
    for (size_t i = 0; i < group->len; i++)
        if (group->callers[i].handler)
            group->callers[i].handler(group->callers[i].data, setback, bytes);
    drop(group);
}

/* What is held here wins. `above` may be NULL. */
static void finish_with(struct group *group, const struct value *above) {
    for (size_t i = 0; above && i < above->map.len; i++) {
        struct value_entry entry = above->map.entries[i];
        if (value_is(entry.key, VALUE_STR) && !value_find(group->listing, entry.key) &&
            (!group->env.len || str_equal(entry.key->str, group->env)))
            value_put(group->listing, entry.key, entry.value);
    }
    CLEANUP(buf_free) struct buf packed = {0};
    pack_value(&packed, group->listing);
    finish(group, SETBACK_NONE, buf_str(&packed));
}

/* False if this master knows nothing that would answer. */
static bool finish_from_memory(struct group *group) {
    const struct value *seen = last_seen_get(group->catalog->seen, group->trust);
    if (group->env.len ? !value_find_str(seen, group->env)
                       : !value_truthy(seen) && !group->listing->map.len)
        return false;
    finish_with(group, seen);
    return true;
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct group *group = data;
    struct error ignored;
    group->ask = NULL;
    const struct value *above = setback ? NULL : unpack_value(group->arena, bytes, &ignored);
    if (value_is(above, VALUE_MAP)) {
        last_seen_update(group->catalog->seen, group->trust, above, !group->env.len);
        finish_with(group, above);
    } else if (!setback) {
        finish(group, SETBACK_FAILED, STR("a master's list of environments is malformed"));
    } else if (setback != SETBACK_CUT_OFF || !finish_from_memory(group)) {
        finish(group, setback, bytes);
    }
}

static void ask_above(struct group *group) {
    struct catalog *catalog = group->catalog;
    if (!site_has_parent_up(catalog->site) && finish_from_memory(group))
        return;
    struct value *question = value_map(group->arena);
    value_set_text(question, "want", "files");
    value_set_str(question, "env", group->env);
    move(group, &catalog->asking);
    group->ask = asker_ask(catalog->asker, group->trust, group->toward, question, on_answer, group);
}

/* Adds `env` as a key of the map `names`. An empty one brings all that have a name. */
static void add_names(const struct catalog *catalog, struct str env, struct value *names) {
    struct arena *arena = names->map.arena;
    const struct value *roots = library_names(catalog->library);
    value_put(names, value_str(arena, env), value_null(arena));
    for (size_t i = 0; !env.len && i < roots->map.len; i++)
        if (value_is(roots->map.entries[i].key, VALUE_STR))
            value_put(names, value_copy(arena, roots->map.entries[i].key), value_null(arena));
}

static void proceed(struct group *group, const struct value *problems) {
    struct catalog *catalog = group->catalog;
    struct value *names = value_map(group->arena);
    struct trust trust = trust_unpack(group->arena, group->trust);
    bool is_top = site_is_top_for(catalog->site, &trust);
    add_names(catalog, group->env, names);
    for (size_t i = 0; i < names->map.len; i++) {
        struct value_entry name = names->map.entries[i];
        const char *problem = value_get_text(problems, name.key->str.data, NULL);
        struct blob manifest;
        if (problem) {
            finish(group, SETBACK_FAILED,
                   str_of(arena_printf(group->arena, "at master %s: %s", catalog->site->conf->id,
                                       problem)));
            return;
        }
        if (!name.key->str.len)
            continue;
        if (library_manifest(catalog->library, name.key->str.data, &manifest))
            value_put(group->listing, name.key, blob_to_value(group->arena, &manifest));
        else if (is_top)
            value_put(group->listing, name.key, name.value);
    }
    if (is_top || (group->env.len && group->listing->map.len))
        finish_with(group, NULL);
    else
        ask_above(group);
}

static void on_walked(void *data, const struct value *problems) {
    struct catalog *catalog = data;
    catalog->busy = false;
    catalog->walked(catalog->data);
    for (struct group *group = LIST_FIRST(&catalog->walking), *next; group; group = next) {
        next = LIST_NEXT(group, in_phase);
        proceed(group, problems);
    }
    event_active(catalog->walk_soon, EV_TIMEOUT, 0);
}

static void on_walk_soon(TIMER_PARAMS) {
    struct catalog *catalog = data;
    if (catalog->busy || (LIST_EMPTY(&catalog->queued) && !catalog->wants_survey))
        return;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *names = value_map(arena);
    if (catalog->wants_survey)
        add_names(catalog, STR(""), names);
    catalog->wants_survey = false;
    for (struct group *group; (group = LIST_FIRST(&catalog->queued));) {
        add_names(catalog, group->env, names);
        table_remove(&catalog->open, group);
        move(group, &catalog->walking);
    }
    value_remove(names, value_text(arena, ANY_ENVIRONMENT));
    struct error err;
    catalog->busy = true;
    if (library_walk(catalog->library, names, on_walked, catalog, &err) == 0)
        return;
    for (size_t i = 0; i < names->map.len; i++)
        names->map.entries[i].value = value_text(arena, err.text);
    on_walked(catalog, names);
}

static struct group *open_group(struct catalog *catalog, struct str env, struct str trust,
                                int64_t toward) {
    CLEANUP(buf_free) struct buf key = {0};
    pack_str(&key, env);
    pack_str(&key, trust);
    pack_int(&key, toward);
    struct group *group = table_find(&catalog->open, buf_str(&key));
    if (group)
        return group;
    struct arena *arena = arena_new();
    group = arena_alloc(arena, sizeof *group);
    *group = (struct group){arena,
                            catalog,
                            .key = arena_str(arena, buf_str(&key)),
                            .env = arena_str(arena, env),
                            .trust = arena_str(arena, trust),
                            .toward = toward,
                            .listing = value_map(arena)};
    table_add(&catalog->open, group);
    LIST_INSERT_HEAD(&catalog->queued, group, in_phase);
    return group;
}

void catalog_ask(struct catalog *catalog, struct str env, struct str trust, int64_t toward,
                 answer_handler *handler, void *data) {
    struct group *group = open_group(catalog, env, trust, toward);
    group->callers =
        arena_grow(group->arena, group->callers, group->len, &group->cap, sizeof *group->callers);
    group->callers[group->len++] = (struct caller){handler, data};
    event_active(catalog->walk_soon, EV_TIMEOUT, 0);
}

void catalog_forget(struct catalog *catalog, const void *data) {
    struct groups *phases[] = {&catalog->queued, &catalog->walking, &catalog->asking};
    struct group *group;
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        LIST_FOREACH (group, phases[i], in_phase)
            for (size_t k = 0; k < group->len; k++)
                if (group->callers[k].data == data)
                    group->callers[k].handler = NULL;
}

void catalog_survey(struct catalog *catalog) {
    catalog->wants_survey = true;
    event_active(catalog->walk_soon, EV_TIMEOUT, 0);
}

struct catalog *catalog_new(const struct site *site, struct library *library, struct asker *asker,
                            void (*walked)(void *data), void *data) {
    struct catalog *catalog = xmalloc(sizeof *catalog);
    *catalog = (struct catalog){site,
                                library,
                                asker,
                                last_seen_new(site),
                                .open.key_of = key_of,
                                .walk_soon = evtimer_new(site->pump->base, on_walk_soon, catalog),
                                .walked = walked,
                                .data = data};
    return catalog;
}

void catalog_free(struct catalog *catalog) {
    struct groups *phases[] = {&catalog->queued, &catalog->walking, &catalog->asking};
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        while (!LIST_EMPTY(phases[i]))
            drop(LIST_FIRST(phases[i]));
    table_free(&catalog->open);
    event_free(catalog->walk_soon);
    last_seen_free(catalog->seen);
    free(catalog);
}

#include "agent/states/file/clean.h"

#include "agent/fs/filter.h"
#include "agent/fs/tree.h"
#include "agent/job_data.h"

struct search {
    struct arena *arena;
    const struct filter *filter;
    struct value *kept; /* By path: whether all that is inside is kept too. */
    struct value *seen; /* A list. */
};

static struct value *recursed_folders(struct state *state) {
    static const char key;
    struct value **folders = job_data(state->ctx, &key, sizeof *folders);
    return *folders ? *folders : (*folders = value_map(state->arena));
}

void clean_remember(struct state *state, const char *top, struct value *own) {
    struct value *folders = recursed_folders(state);
    if (!value_get(folders, top))
        value_set(folders, top, value_list(state->arena));
    value_append(value_get(folders, top), own);
}

static void keep(struct search *search, const char *path, bool whole) {
    if (whole)
        value_set_bool(search->kept, path, true);
    for (path = whole ? tree_dirname(search->arena, path) : path; !value_get(search->kept, path);
         path = tree_dirname(search->arena, path))
        value_set_bool(search->kept, path, false);
}

static void keep_keys(struct search *search, const struct value *paths) {
    for (size_t i = 0; paths && i < paths->map.len; i++)
        keep(search, paths->map.entries[i].key->str.data, false);
}

static void keep_required(struct state *state, struct search *search) {
    for (size_t i = 0; state->required && i < state->required->list.len; i++) {
        const struct value *other = state->required->list.items[i];
        const char *function = value_get_text(other, "state", "");
        const char *path = tree_expand_home(state->arena, value_get_text(other, "name", ""));
        if (!str_starts_with(str_of(function), STR("file.")) || *path != '/')
            continue;
        path = tree_normalize(state->arena, path);
        /* Of a file.recurse that a guard skipped nothing is known, so all of it stays. */
        const struct value *runs =
            strcmp(function, "file.recurse") == 0 ? value_get(recursed_folders(state), path) : NULL;
        keep(search, path, !runs);
        for (size_t k = 0; runs && k < runs->list.len; k++)
            keep_keys(search, runs->list.items[k]);
    }
}

static int visit(void *data, const struct tree_entry *entry, struct error *err) {
    struct search *search = data;
    if (value_truthy(value_get(search->kept, entry->path)))
        return TREE_SKIP;
    int passes = filter_passes(search->filter, entry->relative, err);
    if (passes < 0)
        return TREE_FAILED;
    if (passes)
        value_append(search->seen, value_text(search->arena, entry->path));
    else
        keep(search, entry->path, false);
    return TREE_ENTER;
}

int clean_find(struct state *state, const char *top, const struct value *own,
               struct arg_texts exclude, struct strays *strays, struct error *err) {
    struct arena *arena = state->arena;
    *strays = (struct strays){value_list(arena), value_list(arena)};
    if (strcmp(tree_resolve(arena, top), "/") == 0)
        return error_set(err, "refusing to clean the root directory");
    struct search search = {arena, filter_new(arena, (struct arg_texts){0}, exclude, err),
                            value_map(arena), value_list(arena)};
    if (!search.filter)
        return -1;
    keep(&search, top, false);
    keep_keys(&search, own);
    keep_required(state, &search);
    if (value_truthy(value_get(search.kept, top)) || !tree_is_folder(top))
        return 0;
    if (tree_walk(top, visit, &search, err) < 0)
        return -1;
    for (size_t i = 0; i < search.seen->list.len; i++) {
        struct value *path = search.seen->list.items[i];
        if (value_find(search.kept, path))
            continue;
        value_append(strays->all, path);
        if (value_get(search.kept, tree_dirname(arena, path->str.data)))
            value_append(strays->topmost, path);
    }
    return 0;
}

int clean_remove(struct state *state, const struct strays *strays, struct error *err) {
    struct value *removed = value_list(state->arena);
    for (size_t i = 0; strays->topmost && i < strays->topmost->list.len; i++) {
        struct value *path = strays->topmost->list.items[i];
        if (tree_remove(path->str.data, err) < 0)
            return -1;
        value_append(removed, path);
        value_set(state->changes, "removed", removed);
    }
    return 0;
}

/* Custom modules are read first, as any file may use them. Then come pillar, which may lie inside
 * the file roots, and the SLS files; the templates that those name; and all that is left, since
 * Jinja may compute a template's name. */
#include "cli/check/roots.h"

#include "agent/custom/custom.h"
#include "base/file.h"
#include "cli/check/manifests.h"
#include "cli/check/python.h"
#include "cli/check/sls.h"
#include "render/roots.h"

#include <sys/stat.h>

#define MAX_UNNAMED_BYTES (4 << 20) /* Of a file that nothing shows to be a template. */

/* One environment. */
struct tree {
    struct sls_reader reader;
    const struct files *files;
    const char *env;
    bool is_pillar;
    struct files_list list;
    struct value *seen;   /* The set of the files that were read, which all trees share. */
    struct value *depths; /* Shared too: for each SLS file of the file roots, its path's length. */
    struct error *err;
};

struct forest {
    struct judge *judge;
    struct tree *trees;
    size_t len, cap;
    struct value *seen, *depths;
    struct error *err;
};

static bool ends_with(const char *path, const char *suffix) {
    return str_ends_with(str_of(path), str_of(suffix));
}

static bool is_hidden(const char *path) {
    return path[0] == '.' || strstr(path, "/.");
}

/* Returns 1, or 0 if it is gone or larger than `max_bytes`, or -1. */
static int read_entry(const struct tree *tree, const struct files_entry *entry, size_t max_bytes,
                      struct buf *text) {
    CLEANUP(closep) int fd = -1;
    struct stat status;
    int found = files_open(tree->files, tree->env, str_of(entry->path), &fd, NULL, tree->err);
    if (found <= 0 || (fstat(fd, &status) == 0 && (uint64_t)status.st_size > max_bytes))
        return found < 0 ? -1 : 0;
    if (file_read_fd(fd, FILES_MAX_READ_BYTES, text, tree->err) < 0)
        return error_wrap(tree->err, "reading %s", entry->location);
    return 1;
}

static bool is_new(struct tree *tree, const struct files_entry *entry) {
    if (entry->is_folder || value_get(tree->seen, entry->location))
        return false;
    value_set(tree->seen, entry->location, tree->seen);
    return true;
}

static int check_entry(struct tree *tree, const struct files_entry *entry, enum sls_role role) {
    if (!is_new(tree, entry))
        return 0;
    CLEANUP(buf_free) struct buf text = {0};
    int found =
        read_entry(tree, entry, role == SLS_MAYBE_TEMPLATE ? MAX_UNNAMED_BYTES : SIZE_MAX, &text);
    if (found > 0) {
        tree->reader.judge->report->files_read++;
        check_sls(&tree->reader, role, entry->path, entry->location, buf_str(&text));
    }
    return found < 0 ? -1 : 0;
}

/* The top folder of the entry, if Salt would load code from it; else empty. */
static struct str extension_folder(const struct tree *tree, const struct files_entry *entry) {
    const char *path = entry->path, *slash = strchr(path, '/');
    bool is_inside = !tree->is_pillar && !entry->is_folder && path[0] == '_' && slash &&
                     !is_hidden(path) && !strstr(path, "/__pycache__/");
    return str_bytes(path, is_inside ? (size_t)(slash - path) : 0);
}

static bool holds_kind(struct str folder, enum custom_kind kind) {
    return folder.len && str_is(str_slice(folder, 1, folder.len), custom_kind_name(kind));
}

static int learn_module(struct tree *tree, const struct files_entry *entry) {
    struct str folder = extension_folder(tree, entry);
    if (!holds_kind(folder, CUSTOM_MODULES) && !holds_kind(folder, CUSTOM_STATES))
        return 0;
    enum callable callable = holds_kind(folder, CUSTOM_STATES) ? CALLABLE_STATE : CALLABLE_FUNCTION;
    const char *inner = entry->path + folder.len + 1;
    struct str name = str_bytes(inner, strcspn(inner, "./"));
    if (!str_is(str_of(inner + name.len), ".py") &&
        !str_is(str_of(inner + name.len), "/__init__.py")) {
        if (!strchr(inner, '/')) /* A program, which only tells its functions when it is run. */
            judge_add_custom(tree->reader.judge, callable, name, NULL);
        return 0;
    }
    CLEANUP(buf_free) struct buf text = {0};
    int found = read_entry(tree, entry, SIZE_MAX, &text);
    if (found > 0)
        check_python_module(tree->reader.judge, callable, name, buf_str(&text));
    return found < 0 ? -1 : 0;
}

static bool is_loaded(struct str folder) {
    for (enum custom_kind kind = 0; kind < CUSTOM_KIND_COUNT; kind++)
        if (holds_kind(folder, kind))
            return true;
    return false;
}

static int check_extension(struct tree *tree, const struct files_entry *entry) {
    struct str folder = extension_folder(tree, entry);
    if (!folder.len || !ends_with(entry->path, ".py") || !is_new(tree, entry))
        return 0;
    struct judge *judge = tree->reader.judge;
    struct place place = {.file = entry->location};
    if (!is_loaded(folder)) {
        CLEANUP(freep) char *name = str_dup(folder);
        judge_report(judge, place,
                     (struct finding){VERDICT_UNDECIDED, "folder", name,
                                      "its code is not loaded, which matters if anything uses it"});
        return 0;
    }
    CLEANUP(buf_free) struct buf text = {0};
    int found = read_entry(tree, entry, SIZE_MAX, &text);
    judge->report->files_read += found > 0;
    check_python_calls(judge, place, buf_str(&text));
    return found < 0 ? -1 : 0;
}

static int note_depth(struct tree *tree, const struct files_entry *entry) {
    if (!tree->is_pillar && ends_with(entry->path, ".sls"))
        value_set_int(tree->depths, entry->location, (int64_t)strlen(entry->path));
    return 0;
}

/* A file that lies in both kinds of root belongs to the inner one. */
static int check_if_pillar(struct tree *tree, const struct files_entry *entry) {
    bool is_sls = ends_with(entry->path, ".sls") && !is_hidden(entry->path);
    bool is_inner =
        (int64_t)strlen(entry->path) < value_get_int(tree->depths, entry->location, INT64_MAX);
    return tree->is_pillar && is_sls && is_inner ? check_entry(tree, entry, SLS_DATA) : 0;
}

static int check_if_states(struct tree *tree, const struct files_entry *entry) {
    if (tree->is_pillar || !ends_with(entry->path, ".sls") || is_hidden(entry->path))
        return 0;
    const char *top =
        value_get_text(renderer_host(tree->reader.renderer)->settings, "state_top", "top.sls");
    bool is_top = strcmp(basename(entry->path), basename(top)) == 0 &&
                  (!strchr(entry->path, '/') || ends_with(top, entry->path));
    return check_entry(tree, entry, is_top ? SLS_DATA : SLS_STATES);
}

static int check_if_jinja(struct tree *tree, const struct files_entry *entry) {
    bool is_jinja = ends_with(entry->path, ".jinja") && !is_hidden(entry->path);
    return is_jinja ? check_entry(tree, entry, SLS_TEMPLATE) : 0;
}

static int check_if_left(struct tree *tree, const struct files_entry *entry) {
    /* A formula's manual quotes Jinja. */
    bool is_manual = ends_with(entry->path, ".rst") || ends_with(entry->path, ".md");
    return is_manual || is_hidden(entry->path) || check_is_puppets(entry->path)
               ? 0
               : check_entry(tree, entry, SLS_MAYBE_TEMPLATE);
}

/* Checks the files whose paths start with `prefix`, or just the one that has it for its path. */
static int check_from(struct tree *tree, const char *prefix, enum sls_role role) {
    const struct files_entry *entries = tree->list.items;
    size_t low = 0;
    for (size_t high = tree->list.len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(entries[middle].path, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < tree->list.len && str_starts_with(str_of(entries[low].path), str_of(prefix));
         low++) {
        if (!ends_with(prefix, "/") && strcmp(entries[low].path, prefix) != 0)
            break;
        if (check_entry(tree, &entries[low], role) < 0)
            return -1;
    }
    return 0;
}

/* Each may name more. */
static int check_named(struct tree *tree) {
    struct value *included = tree->reader.included, *templates = tree->reader.templates;
    while (included->list.len || templates->list.len) {
        struct value *list = included->list.len ? included : templates;
        enum sls_role role = list == included ? SLS_INCLUDED : SLS_TEMPLATE;
        const char *path = list->list.items[--list->list.len]->str.data;
        CLEANUP(freep) char *folder = xasprintf("%s/", path);
        if (check_from(tree, path, role) < 0 || check_from(tree, folder, role) < 0)
            return -1;
    }
    return 0;
}

static int each_entry(struct forest *forest,
                      int (*visit)(struct tree *tree, const struct files_entry *entry)) {
    for (size_t i = 0; i < forest->len; i++)
        for (size_t k = 0; k < forest->trees[i].list.len; k++)
            if (visit(&forest->trees[i], &forest->trees[i].list.items[k]) < 0)
                return -1;
    for (size_t i = 0; i < forest->len; i++)
        if (check_named(&forest->trees[i]) < 0)
            return -1;
    return 0;
}

static int add_trees(struct forest *forest, const struct value *roots, const struct value *settings,
                     bool is_pillar) {
    struct arena *arena = forest->judge->report->arena;
    const struct files *files =
        is_pillar ? roots_for_pillar(arena, roots) : roots_new(arena, roots, settings, forest->err);
    if (!files)
        return -1;
    struct renderer *renderer =
        renderer_new(arena, &(struct render_host){files, .settings = settings});
    for (size_t i = 0; i < roots->map.len; i++) {
        struct tree tree = {{forest->judge, renderer, value_list(arena), value_list(arena)},
                            files,
                            args_as_str(arena, roots->map.entries[i].key).data,
                            is_pillar,
                            .seen = forest->seen,
                            .depths = forest->depths,
                            .err = forest->err};
        if (files_list(files, arena, tree.env, STR(""), &tree.list, forest->err) < 0)
            return -1;
        forest->trees = arena_grow(arena, forest->trees, forest->len, &forest->cap, sizeof tree);
        forest->trees[forest->len++] = tree;
    }
    return 0;
}

int check_roots(struct judge *judge, const struct check_roots *roots, size_t count,
                struct error *err) {
    static int (*const passes[])(struct tree *, const struct files_entry *) = {
        learn_module,    note_depth,     check_extension, check_if_pillar,
        check_if_states, check_if_jinja, check_if_left};
    struct forest forest = {judge, .seen = value_map(judge->report->arena),
                            .depths = value_map(judge->report->arena), .err = err};
    for (size_t i = 0; i < count; i++)
        if (add_trees(&forest, roots[i].pillar, roots[i].settings, true) < 0 ||
            add_trees(&forest, roots[i].states, roots[i].settings, false) < 0)
            return -1;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        if (each_entry(&forest, passes[i]) < 0)
            return -1;
    return 0;
}

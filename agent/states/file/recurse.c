/* file.recurse: a folder of the state tree, kept on the machine. */
#include "agent/fs/filter.h"
#include "agent/fs/tree.h"
#include "agent/states/file/clean.h"
#include "agent/states/file/place.h"
#include "agent/states/file/symlink.h"

struct recurse_args {
    struct arg_texts source, include_pat, exclude_pat;
    const char *file_mode, *saltenv;
    int dir_mode;
    int64_t maxdepth;
    bool clean, replace, include_empty, keep_symlinks, force_symlinks;
    struct value *mode, *template;
    struct ownership ownership;
    struct templating templating;
    struct place_options options;
};

#define ROW(...) ARG(struct recurse_args, __VA_ARGS__)

static const struct arg_spec recurse_spec[] = {
    ROW(source, ARG_TEXTS, "A salt:// folder, or a list of which the first that exists is taken.",
        .required = true),
    ROW(saltenv, ARG_TEXT, "The environment of the source."),
    ROW(clean, ARG_BOOL, "Remove whatever is not from the source or a required file state."),
    ARG_INCLUDE(struct recurse_args, ownership, ownership_spec),
    ROW(dir_mode, ARG_MODE, "The mode of folders."),
    ROW(file_mode, ARG_TEXT, "The mode of files, or `keep` for that of each source."),
    ROW(mode, ARG_ANY, "Refused, as it could mean either of those."),
    ROW(template, ARG_ANY, "`jinja` renders each file."),
    ARG_INCLUDE(struct recurse_args, templating, templating_spec),
    ROW(replace, ARG_BOOL, "Change the content of files that exist.", .fallback = "True"),
    ROW(include_empty, ARG_BOOL, "Make folders that hold no files, too."),
    ROW(include_pat, ARG_TEXTS, "Take only these paths: globs, or regular expressions after E@."),
    ROW(exclude_pat, ARG_TEXTS, "Neither take nor clean these paths."),
    ROW(maxdepth, ARG_INT, "How many levels of folders to enter. -1 for all.", .fallback = "-1"),
    ROW(keep_symlinks, ARG_BOOL, "Copy links as links."),
    ROW(force_symlinks, ARG_BOOL, "Remove what is in the way of such a link."),
    ARG_INCLUDE(struct recurse_args, options, place_options_spec),
    ARG_IGNORE("keep_source"),
    ARG_IGNORE("sym_mode"),
    TEMPLATING_OTHERS(struct recurse_args),
    {0},
};

/* Work that is pending on one path. With neither `file` nor `link`, it is a folder. */
struct task {
    const char *path;
    struct value *expected;
    struct placement *file;
    struct link_placement *link;
    bool is_new, is_blocked;
};

struct mirror {
    struct state *state;
    const struct recurse_args *args;
    const char *top;
    struct source folder; /* Its path has no slash at the end. */
    struct wanted for_files, for_folders;
    bool keep_mode;
    struct value *own;   /* The paths that come from the source, as keys. */
    struct value *links; /* The source's paths that are kept as links, as keys. */
    struct task *tasks;  /* A folder comes before what is in it. */
    size_t len, cap;
    struct strays strays;
};

static void add_task(struct mirror *mirror, struct task task) {
    struct state *state = mirror->state;
    mirror->tasks = arena_grow(state->arena, mirror->tasks, mirror->len, &mirror->cap, sizeof task);
    mirror->tasks[mirror->len++] = task;
    if (task.expected->map.len)
        value_set(state->expected, task.path, task.expected);
}

/* Sees what `task` finds at its path, where a folder or else a file is wanted. With `clean`, a
 * thing of the other kind has to go. */
static int examine(struct mirror *mirror, struct task *task, bool folder, struct stat *status,
                   struct error *err) {
    bool is_top = strcmp(task->path, mirror->top) == 0;
    int found = file_state_examine(task->path, true, status, err);
    task->is_blocked = found > 0 && S_ISDIR(status->st_mode) != folder;
    task->is_new = found == 0 || task->is_blocked;
    if (task->is_blocked && (is_top || !mirror->args->clean || (!folder && !mirror->args->replace)))
        return error_set(err, "%s exists and is %s directory", task->path, folder ? "not a" : "a");
    return found;
}

static int inspect_folder(struct mirror *mirror, const char *path, struct error *err) {
    struct arena *arena = mirror->state->arena;
    if (value_get(mirror->own, path))
        return 0;
    if (strcmp(path, mirror->top) != 0 &&
        inspect_folder(mirror, tree_dirname(arena, path), err) < 0)
        return -1;
    value_set_bool(mirror->own, path, true);
    struct task task = {path, .expected = value_map(arena)};
    struct stat status;
    if (examine(mirror, &task, true, &status, err) < 0)
        return -1;
    struct value *change = value_map(arena);
    if (task.is_new)
        value_set_text(change, "directory", "new");
    else if (!wanted_describe(&mirror->for_folders, &status, change))
        return 0;
    value_set(task.expected, path, change);
    add_task(mirror, task);
    return 0;
}

static int inspect_link(struct mirror *mirror, const char *path, const char *target,
                        struct error *err) {
    struct state *state = mirror->state;
    struct task task = {path, value_map(state->arena),
                        .link = arena_alloc(state->arena, sizeof *task.link)};
    *task.link = (struct link_placement){
        path, target, wanted_resolve_fully(state, mirror->args->ownership, ATTRS_ANY_MODE),
        .force = mirror->args->force_symlinks};
    int verdict = link_inspect(state, task.link, task.expected, err);
    if (verdict == STATE_PENDING)
        add_task(mirror, task);
    return verdict;
}

static int inspect_file(struct mirror *mirror, const char *path, const struct files_entry *entry,
                        struct error *err) {
    struct state *state = mirror->state;
    const struct recurse_args *args = mirror->args;
    struct task task = {path, value_map(state->arena),
                        .file = arena_alloc(state->arena, sizeof *task.file)};
    *task.file = (struct placement){path,           args->options, mirror->for_files,
                                    args->dir_mode, args->replace, .follow = true};
    if (examine(mirror, &task, false, &task.file->status, err) < 0)
        return -1;
    task.file->exists = !task.is_new;
    struct source *source = arena_alloc(state->arena, sizeof *source);
    *source = source_of_entry(state->arena, &mirror->folder, entry);
    if (place_take_source(state, task.file, source, args->template, &args->templating,
                          mirror->keep_mode, err) < 0)
        return -1;
    int verdict = place_inspect(state, task.file, task.expected, err);
    if (verdict == STATE_PENDING)
        add_task(mirror, task);
    return verdict;
}

/* Whether `relative` is too deep, or lies behind a link that is kept as one. */
static bool is_out_of_reach(const struct mirror *mirror, const char *relative) {
    int64_t depth = 0;
    for (const char *slash = relative; (slash = strchr(slash, '/')); slash++, depth++)
        if (value_find_str(mirror->links, str_bytes(relative, (size_t)(slash - relative))))
            return true;
    return mirror->args->maxdepth >= 0 && depth > mirror->args->maxdepth;
}

static int inspect_entry(struct mirror *mirror, const struct files_entry *entry,
                         const struct filter *filter, struct error *err) {
    struct arena *arena = mirror->state->arena;
    struct str prefix = str_of(mirror->folder.path);
    const char *relative = entry->path + prefix.len + (prefix.len > 0);
    bool is_link = entry->link && mirror->args->keep_symlinks;
    if (is_link)
        value_set_bool(mirror->links, relative, true);
    if (is_out_of_reach(mirror, relative) ||
        (entry->is_folder && !is_link && !mirror->args->include_empty))
        return 0;
    int passes = filter_passes(filter, relative, err);
    if (passes <= 0)
        return passes;
    const char *path = tree_join(arena, mirror->top, relative);
    if (entry->is_folder && !is_link)
        return inspect_folder(mirror, path, err);
    if (inspect_folder(mirror, tree_dirname(arena, path), err) < 0)
        return -1;
    value_set_bool(mirror->own, path, true);
    return is_link ? inspect_link(mirror, path, entry->link, err)
                   : inspect_file(mirror, path, entry, err);
}

/* An empty list may be that of an empty folder, which only its parent's list can tell. */
static int is_listed(struct function_context *ctx, const struct source *folder, struct error *err) {
    struct source parent = *folder;
    struct files_list siblings = {0};
    parent.path = tree_dirname(ctx->arena, folder->path);
    if (source_list(ctx, &parent, &siblings, err) < 0)
        return -1;
    for (size_t i = 0; i < siblings.len; i++)
        if (siblings.items[i].is_folder && strcmp(siblings.items[i].path, folder->path) == 0)
            return 1;
    return 0;
}

static int list_source(struct mirror *mirror, struct files_list *list, struct error *err) {
    struct function_context *ctx = mirror->state->ctx;
    struct source_options options = {.saltenv = mirror->args->saltenv};
    CLEANUP(buf_free) struct buf tried = {0};
    for (size_t i = 0; i < mirror->args->source.len; i++) {
        if (source_named(ctx, mirror->args->source.items[i], &options, &mirror->folder, err) < 0 ||
            source_list(ctx, &mirror->folder, list, err) < 0)
            return -1;
        int found = list->len ? 1 : is_listed(ctx, &mirror->folder, err);
        if (found)
            return found;
        buf_printf(&tried, "%s%s", i ? " or " : "", mirror->folder.url);
    }
    return error_set(err, "the directory %s does not exist", buf_text(&tried));
}

static int inspect_all(struct mirror *mirror, struct error *err) {
    struct state *state = mirror->state;
    const struct recurse_args *args = mirror->args;
    const struct filter *filter =
        filter_new(state->arena, args->include_pat, args->exclude_pat, err);
    struct files_list list = {0};
    if (!filter || list_source(mirror, &list, err) < 0 ||
        inspect_folder(mirror, mirror->top, err) < 0)
        return -1;
    for (size_t i = 0; i < list.len; i++)
        if (inspect_entry(mirror, &list.items[i], filter, err) < 0)
            return -1;
    clean_remember(state, mirror->top, mirror->own);
    return args->clean ? clean_find(state, mirror->top, mirror->own, args->exclude_pat,
                                    &mirror->strays, err)
                       : 0;
}

static int recurse_inspect(struct state *state, const void *raw, struct error *err) {
    const struct recurse_args *args = raw;
    if (!value_truthy(args->template))
        templating_warn_unused(state, &args->templating, recurse_spec);
    if (args->mode)
        return error_set(err, "file.recurse takes file_mode and dir_mode, not 'mode'");
    struct mirror *mirror = state->plan = arena_alloc(state->arena, sizeof *mirror);
    *mirror = (struct mirror){state, args, file_state_path(state, err),
                              .own = value_map(state->arena), .links = value_map(state->arena)};
    int file_mode;
    if (!mirror->top ||
        file_state_mode(state->arena, args->file_mode, &file_mode, &mirror->keep_mode, err) < 0)
        return STATE_FAILED;
    mirror->top = tree_normalize(state->arena, mirror->top);
    mirror->for_files = mirror->for_folders =
        wanted_resolve(state, args->ownership, args->dir_mode);
    mirror->for_files.attrs.mode = file_mode;
    if (inspect_all(mirror, err) < 0)
        return STATE_FAILED;
    const struct value *strays = mirror->strays.topmost;
    if (!mirror->len && !value_truthy(strays))
        return state_good(state, "The directory %s is in the correct state", mirror->top);
    CLEANUP(buf_free) struct buf removals = {0};
    for (size_t i = 0; strays && i < strays->list.len; i++)
        buf_printf(&removals, "\n%s is set for removal", strays->list.items[i]->str.data);
    return state_pending(state, "The directory %s is set to be changed%s", mirror->top,
                         buf_text(&removals));
}

static struct value *apply_task(struct mirror *mirror, const struct task *task, struct error *err) {
    if (task->is_blocked && tree_remove(task->path, err) < 0)
        return NULL;
    if (task->file)
        return place_apply(mirror->state, task->file, task->expected, err);
    if (task->link)
        return link_apply(mirror->state, task->link, err);
    struct attrs attrs = mirror->for_folders.attrs;
    int result = task->is_new ? tree_make_folders(task->path, attrs, err)
                              : attrs_apply(task->path, attrs, true, err);
    return result < 0 ? NULL : task->expected;
}

static int recurse_apply(struct state *state, UNUSED const void *args, struct error *err) {
    struct mirror *mirror = state->plan;
    if (wanted_insist(&mirror->for_files, err) < 0)
        return STATE_FAILED;
    for (const struct task *task = mirror->tasks; task && task < mirror->tasks + mirror->len;
         task++) {
        struct value *changes = apply_task(mirror, task, err);
        if (!changes)
            return STATE_FAILED;
        /* As in Salt, what is put in a new top folder speaks for it. */
        if (mirror->len == 1 || !task->is_new || strcmp(task->path, mirror->top) != 0)
            value_set(state->changes, task->path, changes);
    }
    if (clean_remove(state, &mirror->strays, err) < 0)
        return STATE_FAILED;
    return state_good(state, "Recursively updated %s", mirror->top);
}

const struct state_def file_recurse_states[] = {
    {"file.recurse", recurse_inspect, recurse_apply, .args = recurse_spec,
     .doc = "Keep a copy of a folder of the state tree.", .required_for = "clean"},
    {0},
};

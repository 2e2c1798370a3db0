/* archive: unpacked archives. One counts as extracted when each of its members exists. */
#include "agent/fs/source.h"
#include "agent/fs/tree.h"
#include "agent/state.h"
#include "agent/system/extract.h"
#include "agent/system/texts.h"
#include "base/file.h"

#include <errno.h>

#define DEFAULT_TRIM 100

struct extracted_args {
    const char *name, *options, *password, *user, *group, *if_missing, *enforce_ownership_on;
    struct value *source, *trim_output;
    struct source_options fetch;
    bool source_hash_update, skip_files_list_verify, keep_source, force, overwrite;
    bool clean, clean_parent, extract_perms, enforce_toplevel;
};

#define OWN(field, kind, ...)                                                                      \
    ARG_ROW(#field, struct extracted_args, field, kind, kind##_FIELD, __VA_ARGS__)

static const struct arg_spec extracted_spec[] = {
    OWN(name, ARG_ABS_PATH, "The folder to extract into.", .required = true),
    OWN(source, ARG_ANY, "The tar, zip or rar archive, or a list to try.", .required = true),
    ARG_INCLUDE(struct extracted_args, fetch, source_options_spec),
    OWN(source_hash_update, ARG_BOOL, "Extract again when `source_hash` changes."),
    OWN(skip_files_list_verify, ARG_BOOL, "Check no files while `source_hash` stays the same."),
    OWN(keep_source, ARG_BOOL, "Keep a download in the cache.", .fallback = "True",
        .alias = "keep"),
    OWN(options, ARG_TEXT, "Of tar's options: --strip-components, --exclude and --no-same-owner."),
    OWN(password, ARG_TEXT, "The password of a zip file."),
    OWN(user, ARG_TEXT, "Who owns what is extracted."),
    OWN(group, ARG_TEXT, "Its group."),
    OWN(enforce_ownership_on, ARG_ABS_PATH, "The path in `name` to keep the owner of instead."),
    OWN(if_missing, ARG_ABS_PATH, "Do nothing if this path exists."),
    OWN(force, ARG_BOOL, "Remove what stands in a member's place and is of another kind."),
    OWN(overwrite, ARG_BOOL, "Extract on every run."),
    OWN(clean, ARG_BOOL, "Before extracting, remove the archive's top-level members."),
    OWN(clean_parent, ARG_BOOL, "Before extracting, remove the whole folder."),
    OWN(extract_perms, ARG_BOOL, "Give files their modes from the archive.", .fallback = "True"),
    OWN(enforce_toplevel, ARG_BOOL, "Refuse an archive that is not one folder at its top.",
        .fallback = "True"),
    OWN(trim_output, ARG_ANY, "List only this many files in the changes; 100 for True."),
    ARG_IGNORE("archive_format"),
    ARG_IGNORE("list_options"),
    ARG_IGNORE("use_cmd_unzip"),
    ARG_IGNORE("use_etag"),
    {0},
};

struct plan {
    const char *folder;
    struct extract_options options;
    struct source source;
    int fd;
    struct extract_members members;
    struct value *tops;      /* A map whose keys are the top-level names. */
    struct value *obstacles; /* Paths where something of another kind stands. */
    struct value *misowned;  /* From the folder. */
    const char *record;      /* The file with the hash of the last extraction, if one is kept. */
    bool must_extract, record_is_current;
    /* The survey failed for want of a source or an owner that an earlier state may create. */
    bool waiting;
    const char *awaited;
};

static void close_archive(void *plan) {
    closep(&((struct plan *)plan)->fd);
    ((struct plan *)plan)->fd = -1;
}

static int read_arguments(struct state *state, const struct extracted_args *args,
                          struct error *err) {
    struct plan *plan = state->plan;
    struct stat status;
    if (args->clean && args->clean_parent)
        return error_set(err, "clean and clean_parent cannot be combined");
    if (stat(plan->folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return error_set(err, "%s exists and is not a folder", plan->folder);
    plan->options.password = args->password;
    plan->options.ignore_modes = !args->extract_perms;
    if (args->options &&
        extract_parse_options(state->arena, args->options, &plan->options, err) < 0)
        return -1;
    if (attrs_resolve(state->ctx, args->user, args->group, ATTRS_ANY_MODE, &plan->options.owner,
                      err) < 0) {
        plan->waiting = true;
        return -1;
    }
    return source_find(state->ctx, args->source, &args->fetch, &plan->source, err);
}

/* Returns the hash that was last extracted, which is empty if none is known. NULL on failure. */
static const char *recorded_hash(struct state *state, const struct extracted_args *args,
                                 struct error *err) {
    struct plan *plan = state->plan;
    char key[DIGEST_HEX_SIZE];
    if (!args->source_hash_update && !args->skip_files_list_verify)
        return "";
    struct str what = value_printf(state->arena, "%s\n%s", plan->folder, plan->source.url)->str;
    if (source_learn_hash(state->ctx, &plan->source, err) < 0 ||
        digest_str(DIGEST_SHA256, what, key, err) < 0)
        return NULL;
    if (!*plan->source.hash)
        return "";
    plan->record = arena_printf(state->arena, "%s/extracted/%s", state->ctx->conf->cachedir, key);
    CLEANUP(buf_free) struct buf hash = {0};
    if (file_read(plan->record, DIGEST_HEX_SIZE, &hash, err) < 0 && err->code != ENOENT)
        return NULL;
    return arena_str(state->arena, buf_str(&hash)).data;
}

static int check_top_level(struct state *state, const struct extracted_args *args,
                           struct error *err) {
    struct plan *plan = state->plan;
    struct value *counted = value_map(state->arena);
    bool has_dot = false, has_file = false;
    for (size_t i = 0; i < plan->members.len; i++) {
        const struct extract_member *member = &plan->members.items[i];
        struct value *top =
            value_str(state->arena, str_bytes(member->path, strcspn(member->path, "/")));
        mode_t mode = member->path[top->str.len] ? S_IFDIR : member->status.st_mode;
        has_dot = has_dot || !top->str.len;
        has_file = has_file || S_ISREG(mode);
        if (top->str.len)
            value_put(plan->tops, top, top);
        if (S_ISDIR(mode))
            value_put(counted, top, top);
    }
    if (!plan->tops->map.len)
        return error_set(err, "there is nothing in it to extract");
    /* Salt takes "./" for the one folder, and trees rely on that. */
    if (args->enforce_toplevel && !has_dot && (has_file || counted->map.len > 1))
        return error_set(err,
                         "it is not one folder at its top. To spread its members over %s, set "
                         "enforce_toplevel to False",
                         plan->folder);
    return 0;
}

/* Whether `path` exists as `kind`. `seen` holds the answers so far. */
static bool is_in_place(struct state *state, struct value *seen, struct str path, mode_t kind) {
    struct plan *plan = state->plan;
    const struct value *known = value_find_str(seen, path);
    if (known)
        return known->boolean;
    struct value *key = value_str(state->arena, path);
    const char *full = tree_join(state->arena, plan->folder, key->str.data);
    struct stat status;
    bool exists = lstat(full, &status) == 0, right = exists && (status.st_mode & S_IFMT) == kind;
    if (exists && !right)
        value_append(plan->obstacles, value_text(state->arena, full));
    value_put(seen, key, value_bool(state->arena, right));
    return right;
}

static void compare_members(struct state *state) {
    struct plan *plan = state->plan;
    struct value *seen = value_map(state->arena);
    for (size_t i = 0; i < plan->members.len; i++) {
        const struct extract_member *member = &plan->members.items[i];
        const char *path = member->path;
        bool there = true;
        for (const char *slash = path; there && (slash = strchr(slash, '/')); slash++)
            there = is_in_place(state, seen, str_bytes(path, (size_t)(slash - path)), S_IFDIR);
        if (*path &&
            !(there && is_in_place(state, seen, str_of(path), member->status.st_mode & S_IFMT)))
            plan->must_extract = true;
    }
}

static int note_owner(void *data, const struct tree_entry *entry, UNUSED struct error *err) {
    struct plan *plan = data;
    const char *relative = entry->path + strlen(plan->folder);
    if (!attrs_are_any(attrs_lacking(plan->options.owner, &entry->status)))
        value_append(plan->misowned, value_text(plan->misowned->list.arena,
                                                *relative ? relative + (*relative == '/') : "."));
    return TREE_ENTER;
}

static int find_misowned_in(struct plan *plan, const char *path, struct error *err) {
    struct tree_entry top = {.path = path};
    if (lstat(path, &top.status) < 0)
        return 0;
    note_owner(plan, &top, err);
    return S_ISDIR(top.status.st_mode) ? tree_walk(path, note_owner, plan, err) : 0;
}

static int find_misowned(struct state *state, const struct extracted_args *args,
                         struct error *err) {
    struct plan *plan = state->plan;
    struct arena *arena = state->arena;
    plan->misowned = value_list(arena);
    if (attrs_are_any(plan->options.owner))
        return 0;
    if (args->enforce_ownership_on) {
        const char *path = tree_normalize(arena, args->enforce_ownership_on);
        if (!str_starts_with(str_of(tree_join(arena, path, "")),
                             str_of(tree_join(arena, plan->folder, ""))))
            return error_set(err, "enforce_ownership_on must lie in %s", plan->folder);
        return find_misowned_in(plan, path, err);
    }
    for (size_t i = 0; i < plan->tops->map.len; i++)
        if (find_misowned_in(
                plan, tree_join(arena, plan->folder, plan->tops->map.entries[i].key->str.data),
                err))
            return -1;
    return 0;
}

static int survey(struct state *state, const struct extracted_args *args, struct error *err) {
    struct plan *plan = state->plan;
    const char *recorded =
        read_arguments(state, args, err) ? NULL : recorded_hash(state, args, err);
    if (!recorded)
        return -1;
    bool same_hash = plan->record_is_current =
        *recorded && strcmp(recorded, plan->source.hash) == 0;
    if (same_hash && args->skip_files_list_verify && !args->overwrite)
        return state_good(state, "%s has the hash that was last extracted", plan->source.url);
    if ((plan->fd = source_open(state->ctx, &plan->source, NULL, err)) < 0) {
        plan->waiting = err->code == ENOENT && plan->source.kind == SOURCE_LOCAL;
        return -1;
    }
    if (!args->keep_source)
        source_forget(&plan->source);
    if (extract_list(state->ctx, plan->fd, &plan->options, &plan->members, err) < 0 ||
        check_top_level(state, args, err) < 0)
        return error_wrap(err, "%s", plan->source.url);
    plan->must_extract = args->overwrite || (args->source_hash_update && *recorded && !same_hash);
    compare_members(state);
    if (plan->obstacles->list.len && !args->force && !args->clean && !args->clean_parent)
        return error_set(err,
                         "these differ in kind from the archive's members; set force to "
                         "replace them: %s",
                         texts_join(state->arena, plan->obstacles, ", "));
    return find_misowned(state, args, err) < 0 ? -1 : STATE_PENDING;
}

static int extracted_inspect(struct state *state, const void *raw, struct error *err) {
    const struct extracted_args *args = raw;
    struct arena *arena = state->arena;
    struct stat status;
    if (args->if_missing && stat(args->if_missing, &status) == 0)
        return state_good(state, "%s exists", args->if_missing);
    struct plan *plan = state->plan = arena_alloc(arena, sizeof *plan);
    *plan = (struct plan){tree_normalize(arena, args->name), .fd = -1, .tops = value_map(arena),
                          .obstacles = value_list(arena)};
    arena_defer(arena, close_archive, plan);
    int verdict = survey(state, args, err);
    if (verdict == STATE_FAILED && plan->waiting) {
        plan->awaited = arena_printf(arena, "%s", err->text);
        return state_pending(state, "The archive would be extracted, but so far %s", err->text);
    }
    return verdict;
}

static int extracted_rehearse(struct state *state, UNUSED const void *args,
                              UNUSED struct error *err) {
    struct plan *plan = state->plan;
    close_archive(plan);
    if (plan->awaited)
        return STATE_PENDING;
    if (plan->misowned->list.len)
        value_set_bool(state->expected, "updated ownership", true);
    if (plan->must_extract)
        return state_pending(state, "%s would be extracted to %s", plan->source.url, plan->folder);
    if (plan->misowned->list.len)
        return state_pending(state, "The owner of %zu paths would change",
                             plan->misowned->list.len);
    return state_good(state, "All files in the archive are already present");
}

static int remove_and_report(struct state *state, const char *path, struct error *err) {
    struct stat status;
    if (lstat(path, &status) == 0)
        texts_file_under(
            state->changes, STR("removed"),
            str_of(S_ISDIR(status.st_mode) ? tree_join(state->arena, path, "") : path));
    return tree_remove(path, err);
}

static int clear_the_way(struct state *state, const struct extracted_args *args,
                         struct error *err) {
    const struct plan *plan = state->plan;
    if (args->clean_parent)
        return remove_and_report(state, plan->folder, err);
    const struct value *paths =
        args->clean ? texts_of_keys(state->arena, plan->tops) : plan->obstacles;
    for (size_t i = 0; i < paths->list.len; i++)
        if (remove_and_report(
                state, tree_join(state->arena, plan->folder, paths->list.items[i]->str.data), err))
            return -1;
    return 0;
}

/* Salt lists a tar's folders with a final slash only when it has options. */
static struct value *member_names(struct arena *arena, const struct extracted_args *args,
                                  const struct extract_members *members) {
    const struct value *trim = args->trim_output;
    int64_t limit = DEFAULT_TRIM;
    if (!value_truthy(trim))
        limit = EXTRACT_MAX_MEMBERS;
    else if (trim->type != VALUE_BOOL && !str_to_int(args_as_str(arena, trim), &limit))
        limit = DEFAULT_TRIM;
    struct value *names = value_list(arena);
    for (size_t i = 0; i < members->len && (int64_t)i < limit; i++) {
        struct str name = str_of(members->items[i].name);
        name.len -= members->is_tar && !args->options && str_ends_with(name, STR("/"));
        value_append(names, value_str(arena, name));
    }
    return names;
}

static int extract(struct state *state, const struct extracted_args *args, struct error *err) {
    struct plan *plan = state->plan;
    struct stat status;
    if (clear_the_way(state, args, err) < 0)
        return -1;
    if (stat(plan->folder, &status) < 0) {
        struct attrs attrs = {plan->options.owner.uid, ATTRS_ANY_GROUP, ATTRS_ANY_MODE};
        if (tree_make_folders(plan->folder, attrs, err) < 0)
            return -1;
        texts_file_under(state->changes, STR("directories_created"),
                         str_of(tree_join(state->arena, plan->folder, "")));
    }
    struct extract_options options = plan->options;
    options.owner = args->enforce_ownership_on ? ATTRS_ANY : options.owner;
    if (extract_all(state->ctx, plan->fd, &options, plan->folder, err) < 0)
        return error_wrap(err, "extracting %s", plan->source.url);
    value_set(state->changes, "extracted_files", member_names(state->arena, args, &plan->members));
    for (size_t i = 0; i < plan->members.len; i++)
        if (!attrs_are_any(attrs_lacking(options.owner, &plan->members.items[i].status)))
            value_set_bool(state->changes, "updated ownership", true);
    return find_misowned(state, args, err);
}

static int keep_record(const struct plan *plan, struct error *err) {
    if (plan->record && !plan->record_is_current &&
        (file_make_parents(plan->record, 0700, err) < 0 ||
         file_replace(plan->record, str_of(plan->source.hash), 0600, err) < 0))
        return -1;
    return 0;
}

static int extracted_apply(struct state *state, const void *args, struct error *err) {
    struct plan *plan = state->plan;
    if (plan->awaited)
        return error_set(err, "%s", plan->awaited);
    int status = plan->must_extract ? extract(state, args, err) : 0;
    close_archive(plan);
    for (size_t i = 0; status == 0 && i < plan->misowned->list.len; i++) {
        status = extract_set_owner(plan->folder, plan->misowned->list.items[i]->str.data,
                                   plan->options.owner, err);
        value_set_bool(state->changes, "updated ownership", true);
    }
    if (status < 0 || keep_record(plan, err) < 0)
        return -1;
    if (plan->must_extract)
        return state_good(state, "Extracted %s to %s", plan->source.url, plan->folder);
    return state_good(state, "All files in the archive are already present");
}

const struct state_def archive_states[] = {
    {"archive.extracted", extracted_inspect, extracted_apply, extracted_spec,
     .rehearse = extracted_rehearse,
     .doc = "Keep an archive's members in a folder. No member can land outside it."},
    {0},
};

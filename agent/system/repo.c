#include "agent/system/repo.h"

#include "agent/fs/tree.h"
#include "agent/system/pkg.h"
#include "agent/system/texts.h"

#include <errno.h>

#define ROW(field, kind, ...)                                                                      \
    ARG(struct repo_request, field, kind, __VA_ARGS__, .keyword_only = true)

const struct arg_spec repo_request_spec[] = {
    ROW(enabled, ARG_ANY, "Whether the repository is used. By default it is."),
    ROW(disabled, ARG_ANY, "The opposite of `enabled`."),
    ROW(comments, ARG_TEXTS, "Comments to keep with it."),
    ROW(file, ARG_ABS_PATH, "apt: the file for its line. By default /etc/apt/sources.list."),
    ROW(clean_file, ARG_BOOL, "apt: when the line is written, drop all else from `file`."),
    ROW(dist, ARG_TEXT, "apt: in place of the line's distribution."),
    ROW(comps, ARG_TEXTS, "apt: in place of the line's components."),
    ROW(architectures, ARG_TEXTS, "apt: in place of the line's architectures."),
    ROW(ppa, ARG_TEXT, "apt: OWNER/NAME of a PPA, for add-apt-repository."),
    ROW(key_url, ARG_TEXT, "apt: the source of its key."),
    ROW(key_text, ARG_TEXT, "apt: the key itself."),
    ROW(keyid, ARG_LIST, "apt: the keys to get from `keyserver`."),
    ROW(keyserver, ARG_TEXT, "apt: the server that has `keyid`."),
    ROW(aptkey, ARG_BOOL, "apt: False puts the key in the line's signed-by file, not in apt-key.",
        .fallback = "True"),
    ROW(allow_insecure_key, ARG_BOOL, "apt: False refuses a `key_url` with http://.",
        .fallback = "True"),
    ROW(refresh, ARG_BOOL, "apt: refresh the package lists after a change.", .fallback = "True",
        .alias = "refresh_db"),
    ROW(saltenv, ARG_TEXT, "The environment of a salt:// key."),
    ROW(humanname, ARG_TEXT, "dnf: its `name` option."),
    ROW(basedir, ARG_ABS_PATH, "dnf: the folder of .repo files.", .fallback = "/etc/yum.repos.d"),
    ARG_REFUSE("consolidate"),
    ARG_REFUSE("copr"),
    ARG_REFUSE("ppa_auth"),
    ARG_IGNORE("keyid_ppa"),
    ARG(struct repo_request, options, ARG_KEYWORDS,
        "dnf: its options, such as baseurl and gpgkey. An empty one is removed."),
    {0},
};

const struct repo_backend *repo_backend(const struct function_context *ctx, struct error *err) {
    const struct pkg_backend *manager = pkg_find_backend(ctx, err);
    if (!manager)
        return NULL;
    return strcmp(manager->family, "Debian") == 0 ? &repo_apt : &repo_dnf;
}

static bool is_given(const struct value *value) {
    return value && value->type != VALUE_NULL;
}

static bool is_true(const struct value *value) {
    return args_as_bool(value) && !value_is_text(value, "0");
}

int repo_is_enabled(const struct repo_request *request, bool fallback, struct error *err) {
    if (is_given(request->enabled) && is_given(request->disabled))
        return error_set(err, "give either enabled or disabled, not both");
    if (is_given(request->disabled))
        return !is_true(request->disabled);
    return is_given(request->enabled) ? is_true(request->enabled) : fallback;
}

int repo_load_files(struct arena *arena, const char *first, const char *folder, const char *suffix,
                    struct repo_files *files, struct error *err) {
    const struct value *names = tree_names(arena, folder, err);
    if (!names && err->code != ENOENT)
        return -1;
    size_t count = names ? names->list.len : 0;
    *files = (struct repo_files){arena_array(arena, count + 1, sizeof *files->items), 0};
    if (first && textfile_load(arena, first, &files->items[files->len++], err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (str_ends_with(names->list.items[i]->str, str_of(suffix)) &&
            textfile_load(arena, tree_join(arena, folder, texts_at(names, i)),
                          &files->items[files->len++], err) < 0)
            return -1;
    return 0;
}

void repo_note_differences(struct work *work, const struct value *before,
                           const struct value *after) {
    struct arena *arena = work->ctx->arena;
    const struct value *keys =
        texts_union(arena, texts_of_keys(arena, before), texts_of_keys(arena, after));
    for (size_t i = 0; i < keys->list.len; i++) {
        struct value *old = value_get(before, texts_at(keys, i));
        struct value *now = value_get(after, texts_at(keys, i));
        if (old && now && value_equal(old, now))
            continue;
        struct value *change = value_map(arena);
        value_set(change, "old", old ? old : value_null(arena));
        value_set(change, "new", now ? now : value_null(arena));
        work_note(work, texts_at(keys, i), change);
    }
}

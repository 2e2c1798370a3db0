/* Brings the store into line with the file roots. */
#include "agent/content.h"
#include "agent/custom/host.h"
#include "agent/custom/store.h"
#include "agent/fs/tree.h"
#include "agent/system/texts.h"
#include "base/digest.h"
#include "base/file.h"

#include <fcntl.h>

/* The work on one kind. */
struct shipment {
    struct function_context *ctx;
    const struct custom_sync *sync;
    const struct files *files;
    enum custom_kind kind;
    struct value *wanted;  /* By path in the kind's folder, the environment that has it. */
    struct value *changed; /* A list of names. */
    bool touched;
};

/* The path without its suffix, or nothing if it is no code. An executable has to say by its name
 * that it is a module: Salt ignores a script that lies beside the Python, so it must not be run. */
static struct str stem_of(struct str path) {
    static const char *const suffixes[] = {".py", ".so", HOST_EXECUTABLE_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (str_ends_with(path, str_of(suffixes[i])))
            return str_slice(path, 0, path.len - strlen(suffixes[i]));
    return STR("");
}

static const char *dotted_name(struct arena *arena, struct str path) {
    char *name = arena_printf(arena, "%.*s", STR_ARG(stem_of(path)));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

/* What a file's module is called until it says otherwise, or nothing if it is only a part. */
static struct str module_name(struct str path) {
    struct str first, rest = path;
    str_next_field(&rest, '/', &first);
    if (first.data[0] == '_' || first.data[0] == '.' || str_ends_with(path, STR(".so")))
        return STR("");
    return !rest.len ? stem_of(first) : str_is(rest, "__init__.py") ? first : STR("");
}

/* The list for this kind, or NULL if there is none. */
static const struct value *filter_of(const struct shipment *s, const struct value *given,
                                     const char *setting) {
    struct arena *arena = s->ctx->arena;
    const struct value *filter =
        value_truthy(given) ? given : value_get(s->ctx->conf->settings, setting);
    if (value_is(filter, VALUE_MAP))
        filter = value_get(filter, custom_kind_name(s->kind));
    if (value_is(filter, VALUE_STR))
        return texts_of_args(arena, (struct arg_texts){(const char *[]){filter->str.data}, 1});
    return value_is(filter, VALUE_LIST) ? filter : NULL;
}

static int find_wanted(struct shipment *s, struct error *err) {
    struct arena *arena = s->ctx->arena;
    struct str folder = str_of(arena_printf(arena, "_%s", custom_kind_name(s->kind)));
    const struct value *only = filter_of(s, s->sync->whitelist, "extmod_whitelist");
    const struct value *never = filter_of(s, s->sync->blacklist, "extmod_blacklist");
    for (size_t i = 0; i < s->sync->envs->list.len; i++) {
        struct value *env = s->sync->envs->list.items[i];
        struct files_list list = {0};
        if (files_list(s->files, arena, env->str.data, folder, &list, err) < 0)
            return -1;
        for (const struct files_entry *entry = list.items; list.len--; entry++) {
            const char *path = entry->path + folder.len + 1;
            const char *name = dotted_name(arena, str_of(path));
            if (!entry->is_folder && *name && (!only || texts_have(only, name)) &&
                !texts_have(never, name))
                value_set(s->wanted, path, env);
        }
    }
    value_sort_keys(s->wanted);
    return 0;
}

static bool has_hash(const char *path, const char *wanted) {
    char hex[DIGEST_HEX_SIZE];
    struct error ignored;
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && digest_fd(DIGEST_SHA256, fd, hex, &ignored) == 0 && strcmp(hex, wanted) == 0;
}

static int copy_file(const struct shipment *s, const char *env, struct str source,
                     const char *target, struct error *err) {
    CLEANUP(buf_free) struct buf bytes = {0};
    int found = files_read(s->files, env, source, &bytes, err);
    if (found <= 0)
        return found ?: error_set(err, "salt://%s has just gone", source.data);
    mode_t mode = str_ends_with(source, STR(HOST_EXECUTABLE_SUFFIX)) ? 0700 : 0600;
    return file_make_parents(target, 0700, err) < 0
               ? -1
               : file_replace(target, buf_str(&bytes), mode, err);
}

/* The index is written last, so its hash tells of a sync that was cut short. */
static int bring(struct shipment *s, struct value_entry file, struct error *err) {
    struct arena *arena = s->ctx->arena;
    const char *kind = custom_kind_name(s->kind), *env = file.value->str.data;
    const char *target = store_path(s->ctx, s->kind, file.key->str.data);
    struct str source = str_of(arena_printf(arena, "_%s/%s", kind, file.key->str.data));
    struct files_info info = {0};
    char hash[DIGEST_HEX_SIZE];
    if (files_info(s->files, env, source, &info, err) < 0)
        return -1;
    sodium_bin2hex(hash, sizeof hash, info.sha256, sizeof info.sha256);
    struct value *records = store_records(s->ctx, s->kind);
    if (value_is_text(value_get(value_find(records, file.key), "hash"), hash) &&
        has_hash(target, hash))
        return 0;
    if (copy_file(s, env, source, target, err) < 0)
        return -1;
    struct value *record = value_map(arena);
    value_set_text(record, "hash", hash);
    if (module_name(file.key->str).len)
        value_set_str(record, "name", module_name(file.key->str));
    value_put(records, file.key, record);
    value_append(s->changed, value_printf(arena, "%s.%s", kind, dotted_name(arena, file.key->str)));
    s->touched = true;
    return 0;
}

static int remove_unwanted(struct shipment *s, struct error *err) {
    struct value *records = store_records(s->ctx, s->kind);
    for (size_t i = records->map.len; i-- > 0;) {
        const struct value *path = records->map.entries[i].key;
        if (value_find(s->wanted, path))
            continue;
        if (tree_remove(store_path(s->ctx, s->kind, path->str.data), err) < 0)
            return -1;
        value_remove(records, path);
        s->touched = true;
    }
    return 0;
}

static int deliver(struct shipment *s, struct error *err) {
    if (value_truthy(value_get(s->ctx->conf->settings, "clean_dynamic_modules")) &&
        remove_unwanted(s, err) < 0)
        return -1;
    for (size_t i = 0; i < s->wanted->map.len; i++)
        if (bring(s, s->wanted->map.entries[i], err) < 0)
            return -1;
    value_sort_keys(store_records(s->ctx, s->kind));
    return 0;
}

/* Grains come first, as a module may apply only where one of them is set. */
static int deliver_all(struct function_context *ctx, struct shipment *shipments, size_t count,
                       struct error *err) {
    CLEANUP(closep) int lock = store_lock(ctx, err);
    if (lock < 0)
        return -1;
    bool surveys = false, renews = false;
    for (struct shipment *s = shipments; s < shipments + count; s++) {
        if (deliver(s, err) < 0)
            return error_wrap(err, "syncing _%s", custom_kind_name(s->kind));
        bool counts = s->touched || s->sync->refresh;
        surveys |= counts;
        renews |= counts && (s->kind == CUSTOM_GRAINS || s->kind == CUSTOM_UTILS);
    }
    if (renews && custom_grains_renew(ctx, err) < 0)
        return -1;
    return surveys ? store_survey(ctx, err) : 0;
}

struct value *custom_sync(struct function_context *ctx, const struct custom_sync *sync,
                          struct error *err) {
    const struct files *files = content_files(ctx, err);
    if (!files)
        return NULL;
    struct value *report = value_map(ctx->arena);
    struct shipment shipments[CUSTOM_KIND_COUNT];
    size_t count = 0;
    bool has_work = false;
    for (int kind = 0; kind < CUSTOM_KIND_COUNT; kind++) {
        if (!(sync->kinds & 1U << kind))
            continue;
        struct shipment *s = &shipments[count++];
        *s = (struct shipment){
            ctx, sync, files, kind, value_map(ctx->arena), .changed = value_list(ctx->arena)};
        if (find_wanted(s, err) < 0)
            return NULL;
        value_set(report, custom_kind_name(kind), s->changed);
        has_work |= s->wanted->map.len || store_records(ctx, kind)->map.len;
    }
    if (has_work && deliver_all(ctx, shipments, count, err) < 0) {
        store_forget(ctx);
        return NULL;
    }
    return report;
}

static unsigned kinds_named(struct arena *arena, const struct value *chosen) {
    unsigned kinds = 0;
    for (size_t i = 0; chosen && i < chosen->list.len; i++)
        for (struct str rest = args_as_str(arena, chosen->list.items[i]), name;
             str_next_field(&rest, ',', &name);)
            for (int kind = 0; kind < CUSTOM_KIND_COUNT; kind++)
                if (str_is(name, "all") || str_is(name, "True") ||
                    str_is(str_trim(name), custom_kind_name(kind)))
                    kinds |= 1U << kind;
    return kinds;
}

int custom_sync_for_run(struct function_context *ctx, const struct value *matches,
                        bool is_highstate, const struct value *chosen, struct error *err) {
    bool syncs_all =
        is_highstate && value_truthy(value_get(ctx->conf->settings, "autoload_dynamic_modules"));
    struct custom_sync sync = {syncs_all ? CUSTOM_ALL_KINDS : kinds_named(ctx->arena, chosen),
                               .envs = texts_of_keys(ctx->arena, matches)};
    const struct value *grains = ctx->grains;
    if (!sync.kinds || !matches->map.len)
        return 0;
    if (!custom_sync(ctx, &sync, err))
        return -1;
    if (ctx->grains == grains)
        return 0;
    content_scope(ctx)->pillar = NULL; /* It may depend on them. */
    return content_pillar(ctx, err) ? 0 : -1;
}

int custom_refresh(struct function_context *ctx, struct error *err) {
    if (!store_records(ctx, CUSTOM_MODULES)->map.len && !store_records(ctx, CUSTOM_STATES)->map.len)
        return 0;
    CLEANUP(closep) int lock = store_lock(ctx, err);
    return lock < 0 ? -1 : store_survey(ctx, err);
}

int custom_clear(struct function_context *ctx, struct error *err) {
    CLEANUP(closep) int lock = store_lock(ctx, err);
    return lock < 0 ? -1 : tree_remove(store_folder(ctx->arena, ctx->conf), err);
}

#include "agent/custom/store.h"

#include "agent/custom/host.h"
#include "agent/job_data.h"
#include "base/file.h"
#include "base/log.h"
#include "base/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define INDEX_FILE "index"

enum {
    FILE_MAX_BYTES = 64 << 20
};

const char *custom_kind_name(enum custom_kind kind) {
    static const char *const names[] = {[CUSTOM_UTILS] = "utils",
                                        [CUSTOM_MODULES] = "modules",
                                        [CUSTOM_STATES] = "states",
                                        [CUSTOM_GRAINS] = "grains"};
    return names[kind];
}

const char *store_folder(struct arena *arena, const struct conf *conf) {
    return arena_printf(arena, "%s/mangrove-modules", conf->cachedir);
}

const char *store_path(struct function_context *ctx, enum custom_kind kind, const char *relative) {
    return arena_printf(ctx->arena, "%s/%s/%s", store_folder(ctx->arena, ctx->conf),
                        custom_kind_name(kind), relative);
}

struct value *store_read(struct arena *arena, const struct conf *conf, const char *name) {
    const char *path = arena_printf(arena, "%s/%s", store_folder(arena, conf), name);
    CLEANUP(buf_free) struct buf bytes = {0};
    struct error err;
    /* Another user's salt-call cannot look into the agent's cache, and has no modules. */
    if (file_read(path, FILE_MAX_BYTES, &bytes, &err) < 0 &&
        (err.code == ENOENT || err.code == ENOTDIR || err.code == EACCES))
        return value_map(arena);
    struct value *map = unpack_value(arena, buf_str(&bytes), &err);
    if (value_is(map, VALUE_MAP))
        return map;
    log_error("%s is damaged; saltutil.sync_all makes it again", path);
    return value_map(arena);
}

int store_write(struct function_context *ctx, const char *name, const struct value *map,
                struct error *err) {
    const char *path = arena_printf(ctx->arena, "%s/%s", store_folder(ctx->arena, ctx->conf), name);
    CLEANUP(buf_free) struct buf bytes = {0};
    pack_value(&bytes, map);
    if (bytes.len > FILE_MAX_BYTES)
        return error_set(err, "%s would be over the limit of %d MiB", path, FILE_MAX_BYTES >> 20);
    return file_replace(path, buf_str(&bytes), 0600, err);
}

static struct value **index_of(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct value *));
}

struct value *store_records(struct function_context *ctx, enum custom_kind kind) {
    struct value **index = index_of(ctx);
    *index = *index ?: store_read(ctx->arena, ctx->conf, INDEX_FILE);
    struct value *records = value_get(*index, custom_kind_name(kind));
    if (!value_is(records, VALUE_MAP))
        value_set(*index, custom_kind_name(kind), records = value_map(ctx->arena));
    return records;
}

void store_forget(struct function_context *ctx) {
    *index_of(ctx) = NULL;
}

int store_lock(struct function_context *ctx, struct error *err) {
    const char *folder = store_folder(ctx->arena, ctx->conf);
    if (file_make_folder(ctx->conf->cachedir, 0700, err) < 0 ||
        file_make_folder(folder, 0700, err) < 0)
        return -1;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0) {
        error_errno(err, "locking %s", folder);
        closep(&fd);
        return -1;
    }
    store_forget(ctx);
    return fd;
}

static void unset(struct value *map, const char *key) {
    value_remove(map, value_text(map->map.arena, key));
}

/* A module may ask for another while it loads, and so for itself. */
static void describe(struct function_context *ctx, enum custom_kind kind, struct value_entry file) {
    struct value *record = file.value;
    if (value_get(record, "loading"))
        return;
    value_set_bool(record, "loading", true);
    struct error err;
    struct value *request =
        host_request(ctx, "describe", kind, store_path(ctx, kind, file.key->str.data));
    const struct value *reply = host_ask(ctx, request, &err), *about = value_get(reply, "return");
    struct value *functions = value_get(about, "functions");
    unset(record, "loading");
    unset(record, "unavailable");
    if (value_get_text(about, "name", NULL))
        value_set(record, "name", value_get(about, "name"));
    if (value_is(functions, VALUE_MAP))
        value_set(record, "functions", functions);
    else
        value_set_text(record, "unavailable",
                       reply ? value_get_text(about, "unavailable", "it lists no functions")
                             : err.text);
    if (!reply)
        log_warning("_%s/%s does not load: %s", custom_kind_name(kind), file.key->str.data,
                    err.text);
}

static bool is_dormant(const struct value *record) {
    return value_get(record, "name") && !value_get(record, "functions");
}

int store_survey(struct function_context *ctx, struct error *err) {
    for (int kind = CUSTOM_MODULES; kind <= CUSTOM_STATES; kind++) {
        const struct value *records = store_records(ctx, kind);
        for (size_t i = 0; i < records->map.len; i++)
            unset(records->map.entries[i].value, "functions");
        for (size_t i = 0; i < records->map.len; i++)
            if (is_dormant(records->map.entries[i].value))
                describe(ctx, kind, records->map.entries[i]);
    }
    return store_write(ctx, INDEX_FILE, *index_of(ctx), err);
}

static bool is_named(const struct value *record, struct str module) {
    return str_is(module, value_get_text(record, "name", "."));
}

static struct str module_of(struct str name) {
    struct str module = {0};
    str_next_field(&name, '.', &module);
    return module;
}

bool store_find(struct function_context *ctx, enum custom_kind kind, struct str name,
                struct offer *offer) {
    const struct value *records = store_records(ctx, kind);
    *offer = (struct offer){.function = name};
    str_next_field(&offer->function, '.', &offer->module);
    for (size_t i = 0; i < records->map.len; i++) {
        struct value_entry file = records->map.entries[i];
        offer->siblings = value_get(file.value, "functions");
        if (is_named(file.value, offer->module) &&
            (offer->about = value_find_str(offer->siblings, offer->function))) {
            offer->file = store_path(ctx, kind, file.key->str.data);
            return true;
        }
    }
    return false;
}

bool store_wake(struct function_context *ctx, enum custom_kind kind, struct str name,
                struct offer *offer) {
    const struct value *records = store_records(ctx, kind);
    for (size_t i = 0; i < records->map.len; i++) {
        struct value_entry file = records->map.entries[i];
        if (is_dormant(file.value) && is_named(file.value, module_of(name)))
            describe(ctx, kind, file);
    }
    return store_find(ctx, kind, name, offer);
}

const char *custom_excuse(struct function_context *ctx, enum custom_kind kind, struct str name) {
    const struct value *records = store_records(ctx, kind);
    for (size_t i = 0; i < records->map.len; i++) {
        struct value_entry file = records->map.entries[i];
        const char *reason = value_get_text(file.value, "unavailable", NULL);
        if (reason && is_named(file.value, module_of(name)))
            return arena_printf(ctx->arena, " _%s/%s is not loaded: %s", custom_kind_name(kind),
                                file.key->str.data, reason);
    }
    return "";
}

struct value *custom_list(struct function_context *ctx, enum custom_kind kind) {
    const struct value *records = store_records(ctx, kind);
    struct value *all = value_map(ctx->arena);
    for (size_t i = records->map.len; i-- > 0;) { /* The first wins, as in store_find. */
        const struct value *record = records->map.entries[i].value;
        const struct value *functions = value_get(record, "functions");
        for (size_t k = 0; functions && k < functions->map.len; k++) {
            struct value_entry function = functions->map.entries[k];
            value_put(all,
                      value_printf(ctx->arena, "%s.%s", value_get_text(record, "name", ""),
                                   args_as_str(ctx->arena, function.key).data),
                      function.value);
        }
    }
    return all;
}

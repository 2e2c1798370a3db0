#include "agent/puppet/catalog.h"

#include "agent/fs/tree.h"
#include "agent/puppet/apply.h"
#include "base/file.h"
#include "base/pack.h"
#include "render/puppet/environment.h"

#include <fcntl.h>

enum {
    FORMAT = 1,
    KEPT_MAX_BYTES = 256 << 20,
};

struct value *puppet_catalog_compile(struct arena *arena, const struct conf *conf, const char *name,
                                     const char *environment, struct value *facts,
                                     struct error *err) {
    struct puppet_request request = {.certname = name,
                                     .environment = environment,
                                     .facts = facts,
                                     .natives = puppet_natives(arena)};
    if (puppet_environment_open(arena, conf->settings, &request, err) < 0)
        return NULL;
    if (!request.manifest || !value_is(facts, VALUE_MAP)) {
        error_format(err, 0,
                     request.manifest ? "the facts are malformed"
                                      : "no master has the Puppet environment '%s'",
                     environment);
        return NULL;
    }
    struct value *catalog = puppet_compile(arena, &request, err);
    struct value *files = catalog ? puppet_gather_sources(arena, request.module_path, catalog,
                                                          PUPPET_FILES_MAX_BYTES, err)
                                  : NULL;
    if (!files)
        return NULL;
    const struct value *messages = value_remove(catalog, value_text(arena, "messages"));
    for (size_t i = 0; i < messages->list.len; i++)
        log_info("the catalog of %s: %s", name,
                 value_get_text(messages->list.items[i], "text", ""));
    value_set(catalog, "files", files);
    value_set_int(catalog, "format", FORMAT);
    return catalog;
}

static const char *in_cache(const struct function_context *ctx, const char *name,
                            const char *ending) {
    return arena_printf(ctx->arena, "%s/mangrove-puppet/%s%s", ctx->conf->cachedir, name, ending);
}

int puppet_catalog_keep(struct function_context *ctx, const char *environment,
                        const struct value *catalog, struct error *err) {
    CLEANUP(buf_free) struct buf packed = {0}, old = {0};
    const char *path = in_cache(ctx, environment, ".catalog");
    pack_value(&packed, catalog);
    if (file_read(path, packed.len, &old, err) == 0 && str_equal(buf_str(&old), buf_str(&packed)))
        return 0;
    return file_make_parents(path, 0700, err) < 0 ? -1
                                                  : file_replace(path, buf_str(&packed), 0600, err);
}

struct value *puppet_catalog_kept(struct function_context *ctx, const char *environment,
                                  struct error *err) {
    CLEANUP(buf_free) struct buf packed = {0};
    if (file_read(in_cache(ctx, environment, ".catalog"), KEPT_MAX_BYTES, &packed, err) < 0)
        return NULL;
    return unpack_value(ctx->arena, buf_str(&packed), err);
}

static void remove_folder(void *path) {
    struct error ignored;
    tree_remove(path, &ignored);
}

static int write_out(const char *path, const struct value *content, struct error *err) {
    if (content->type == VALUE_MAP)
        return tree_exists(path) ? 0 : tree_link(value_get_text(content, "target", ""), path, err);
    if (content->type != VALUE_STR)
        return file_make_folder(path, 0755, err);
    if (file_make_parents(path, 0755, err) < 0)
        return -1;
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "writing %s", path) : file_write_all(fd, content->str, err);
}

/* Links are made last, so that nothing is written through one. */
static int write_all(struct arena *arena, const char *folder, const struct value *files, bool links,
                     struct error *err) {
    for (size_t i = 0; i < files->map.len; i++) {
        struct value_entry file = files->map.entries[i];
        const char *name =
            tree_normalize(arena, arena_printf(arena, "/%s", args_as_str(arena, file.key).data));
        if ((file.value->type == VALUE_MAP) == links &&
            write_out(arena_printf(arena, "%s%s", folder, name), file.value, err) < 0)
            return -1;
    }
    return 0;
}

struct value *puppet_catalog_unpack(struct function_context *ctx, const struct value *catalog,
                                    struct error *err) {
    const struct value *files = value_get(catalog, "files");
    char *folder = arena_printf(ctx->arena, "%s", in_cache(ctx, "modules", ""));
    struct value *module_path = value_list(ctx->arena);
    if (value_get_int(catalog, "format", 0) != FORMAT || !value_is(files, VALUE_MAP)) {
        error_format(err, 0, "the catalog is not of format %d, the one that this release reads",
                     FORMAT);
        return NULL;
    }
    if (tree_remove(folder, err) < 0 || file_make_folder(folder, 0700, err) < 0)
        return NULL;
    arena_defer(ctx->arena, remove_folder, folder);
    if (write_all(ctx->arena, folder, files, false, err) < 0 ||
        write_all(ctx->arena, folder, files, true, err) < 0)
        return NULL;
    value_append(module_path, value_text(ctx->arena, folder));
    return module_path;
}

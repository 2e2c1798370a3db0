#include "agent/custom/host.h"

#include "agent/content.h"
#include "agent/custom/plugin.h"
#include "agent/custom/services.h"
#include "agent/custom/store.h"
#include "agent/job_data.h"
#include "base/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    LOADING_TIMEOUT_MS = 60 * 1000,
    MAX_NESTING = 64,
};

/* The folder python/, which the build has zipped. */
__asm__(".pushsection .rodata\n"
        "python_zip: .incbin \"" PYTHON_HOST_ZIP "\"\n"
        "python_zip_end:\n"
        ".popsection");
extern const char python_zip[] __attribute__((visibility("hidden")));
extern const char python_zip_end[] __attribute__((visibility("hidden")));

struct host {
    struct plugin *python;
    int nesting;
    /* Counts the changes of these two, so that a module knows when its copies are out of date. */
    int64_t revision;
    const struct value *grains, *pillar;
};

static struct host **slot_of(struct function_context *ctx) {
    static const char key;
    return job_data(ctx, &key, sizeof(struct host *));
}

static struct host *host_of(struct function_context *ctx) {
    struct host **slot = slot_of(ctx);
    return *slot = *slot ?: arena_alloc(ctx->arena, sizeof **slot);
}

void custom_share_host(struct function_context *outer, struct function_context *inner) {
    *slot_of(inner) = host_of(outer);
}

static struct plugin *start_python(struct function_context *ctx, struct error *err) {
    CLEANUP(closep) int zip = memfd_create("python-host", MFD_CLOEXEC);
    if (zip < 0) {
        error_format_errno(err, "making a file in memory");
        return NULL;
    }
    size_t size = (uintptr_t)python_zip_end - (uintptr_t)python_zip;
    if (file_write_all(zip, str_bytes(python_zip, size), err) < 0)
        return NULL;
    const char *archive = arena_printf(ctx->arena, "/proc/self/fd/%d", PLUGIN_EXTRA_FD);
    const char *argv[] = {"python3", "-B", "-Xutf8", archive, store_folder(ctx->arena, ctx->conf),
                          NULL};
    struct plugin *python = plugin_start(ctx->arena, argv, zip, err);
    if (!python && err->code == ENOENT)
        error_format(err, 0, "it needs python3, which this machine does not have");
    return python;
}

struct value *host_request(struct function_context *ctx, const char *op, enum custom_kind kind,
                           const char *file) {
    struct value *request = value_map(ctx->arena);
    value_set_text(request, "op", op);
    value_set_text(request, "kind", custom_kind_name(kind));
    if (file)
        value_set_text(request, "file", file);
    value_set_bool(request, "test", content_scope(ctx)->test);
    value_set_text(request, "saltenv", content_saltenv(ctx, NULL));
    mode_t mask = umask(077);
    umask(mask);
    value_set_int(request, "umask", mask);
    return request;
}

static struct value *stamped(struct function_context *ctx, struct value *message) {
    struct host *host = host_of(ctx);
    const struct value *pillar = content_scope(ctx)->pillar;
    host->revision += host->grains != ctx->grains || host->pillar != pillar;
    host->grains = ctx->grains;
    host->pillar = pillar;
    value_set_int(message, "revision", host->revision);
    return message;
}

static struct value *converse(struct function_context *ctx, struct plugin *plugin,
                              struct value *message, struct error *err) {
    const struct value *op = value_get(message, "op");
    bool is_loading = value_is_text(op, "describe") || value_is_text(op, "grains");
    while ((message = plugin_exchange(plugin, stamped(ctx, message),
                                      is_loading ? LOADING_TIMEOUT_MS : -1, err)) &&
           value_get(message, "op"))
        message = services_answer(ctx, message);
    return message;
}

static struct value *checked(struct arena *arena, struct value *reply, struct error *err) {
    const struct value *problem = value_get(reply, "error");
    if (value_truthy(problem))
        error_format(err, value_truthy(value_get(reply, "bad_arguments")) ? EINVAL : 0, "%s",
                     args_as_str(arena, problem).data);
    else if (!value_get(reply, "return"))
        error_format(err, 0, "its reply has neither 'return' nor 'error'");
    else
        return reply;
    return NULL;
}

struct value *host_ask(struct function_context *ctx, struct value *request, struct error *err) {
    struct host *host = host_of(ctx);
    if (host->nesting == MAX_NESTING) {
        error_format(err, 0, "custom modules call each other over %d deep", MAX_NESTING);
        return NULL;
    }
    const char *file = value_get_text(request, "file", "");
    bool is_executable = str_ends_with(str_of(file), STR(HOST_EXECUTABLE_SUFFIX));
    if (!is_executable && (!host->python || !plugin_is_running(host->python)))
        host->python = start_python(ctx, err);
    struct plugin *plugin = is_executable
                                ? plugin_start(ctx->arena, (const char *[]){file, NULL}, -1, err)
                                : host->python;
    if (!plugin)
        return NULL;
    host->nesting++;
    struct value *reply = converse(ctx, plugin, request, err);
    host->nesting--;
    if (is_executable)
        plugin_stop(plugin);
    return reply ? checked(ctx->arena, reply, err) : NULL;
}

struct value *custom_render(struct function_context *ctx, const char *path, struct str text,
                            struct value *variables, struct error *err) {
    struct value *request = host_request(ctx, "render", CUSTOM_MODULES, NULL);
    value_set_text(request, "path", path);
    value_set_str(request, "text", text);
    value_set(request, "variables", variables);
    struct value *reply = host_ask(ctx, request, err);
    /* Python's own errors start with the file and the line. */
    if (!reply && !str_starts_with(str_of(err->text), str_of(path)))
        error_prefix(err, "%s", path);
    return value_get(reply, "return");
}

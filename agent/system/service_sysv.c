/* Services through the scripts in /etc/init.d. */
#include "agent/fs/tree.h"
#include "agent/system/program.h"
#include "agent/system/service.h"
#include "base/file.h"
#include "base/regex.h"

#include <glob.h>
#include <unistd.h>

#define SCRIPTS "/etc/init.d"
#define MAX_COMMAND_LINE_BYTES ((size_t)4 << 20)

static bool has_script(struct arena *arena, const char *name) {
    const char *path = tree_join(arena, SCRIPTS, name);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
}

/* A daemon gets none of the agent's variables, as at boot. */
static struct program *script(struct function_context *ctx, const char *name, const char *verb) {
    struct program *program = program_new(ctx, tree_join(ctx->arena, SCRIPTS, name), verb, NULL);
    program->options.clean_env = true;
    program->options.reset_system_locale = false;
    return program;
}

static int command_line_matches(struct arena *arena, int64_t pid, struct regex *pattern,
                                struct error *err) {
    CLEANUP(buf_free) struct buf line = {0};
    if (file_read(arena_printf(arena, "/proc/%d/cmdline", (int)pid), MAX_COMMAND_LINE_BYTES, &line,
                  err) < 0)
        return 0; /* It has just ended. */
    for (size_t i = 0; i < line.len; i++)
        line.data[i] = line.data[i] ? line.data[i] : ' ';
    return regex_find(pattern, str_trim(buf_str(&line)), REGEX_SEARCH, err);
}

static int find_process(const char *sig, struct error *err) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct regex *pattern = regex_compile(arena, str_of(sig), 0, err);
    const struct value *names = pattern ? tree_names(arena, "/proc", err) : NULL;
    int found = names ? 0 : -1;
    for (size_t i = 0; !found && i < names->list.len; i++) {
        int64_t pid;
        if (str_to_int(names->list.items[i]->str, &pid) && pid != getpid())
            found = command_line_matches(arena, pid, pattern, err);
    }
    return found;
}

static int sysv_status(struct function_context *ctx, const struct service *service,
                       struct service_status *status, struct error *err) {
    status->available = has_script(ctx->arena, service->name);
    if (service->sig && *service->sig) {
        int found = find_process(service->sig, err);
        status->running = found > 0;
        return found < 0 ? -1 : 0;
    }
    int code = status->available ? program_try(script(ctx, service->name, "status"), err) : 1;
    status->running = code == 0;
    return code < 0 ? -1 : 0;
}

static bool starts_at_boot(struct arena *arena, const char *name) {
    glob_t links;
    bool found = glob(arena_printf(arena, "/etc/rc[2-5S].d/S[0-9][0-9]%s", name),
                      GLOB_NOSORT | GLOB_NOESCAPE, NULL, &links) == 0;
    globfree(&links);
    return found;
}

static int sysv_boot(struct function_context *ctx, const struct service *service,
                     UNUSED struct error *err) {
    return starts_at_boot(ctx->arena, service->name) ? SERVICE_BOOT_ON : SERVICE_BOOT_OFF;
}

static int set_boot(struct function_context *ctx, const char *name, bool on, struct error *err) {
    if (!program_exists("update-rc.d"))
        return program_run(program_new(ctx, "chkconfig", name, on ? "on" : "off", NULL), err);
    /* A script must have its links before they can be switched. */
    if (program_run(program_new(ctx, "update-rc.d", name, "defaults", NULL), err) < 0)
        return -1;
    return program_run(program_new(ctx, "update-rc.d", name, on ? "enable" : "disable", NULL), err);
}

static int sysv_act(struct function_context *ctx, const struct service *service,
                    enum service_action action, struct error *err) {
    if (action == SERVICE_MASK || action == SERVICE_UNMASK)
        return error_set(err, "systemd is not running");
    if (!has_script(ctx->arena, service->name))
        return error_set(err, "systemd is not running, and " SCRIPTS " has no such script");
    if (action == SERVICE_ENABLE || action == SERVICE_DISABLE)
        return set_boot(ctx, service->name, action == SERVICE_ENABLE, err);
    return program_run(script(ctx, service->name, service_verb(action)), err);
}

static struct value *sysv_list(struct function_context *ctx, struct error *err) {
    const struct value *names = tree_names(ctx->arena, SCRIPTS, err);
    struct value *services = names ? value_map(ctx->arena) : NULL;
    for (size_t i = 0; names && i < names->list.len; i++) {
        const char *name = names->list.items[i]->str.data;
        if (has_script(ctx->arena, name))
            value_set_bool(services, name, starts_at_boot(ctx->arena, name));
    }
    return services;
}

const struct service_backend service_sysv = {SCRIPTS " (systemd is not running)", sysv_status,
                                             sysv_boot, sysv_act, sysv_list};

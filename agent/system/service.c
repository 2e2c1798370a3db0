#include "agent/system/service.h"

#include "agent/fs/tree.h"
#include "agent/system/program.h"

#include <unistd.h>

const struct service_backend *service_backend(void) {
    /* The test that sd_booted(3) makes. An installed systemctl proves nothing. */
    return access("/run/systemd/system/", F_OK) == 0 ? &service_systemd : &service_sysv;
}

const char *service_verb(enum service_action action) {
    static const char *const verbs[] = {
        [SERVICE_START] = "start",
        [SERVICE_STOP] = "stop",
        [SERVICE_RESTART] = "restart",
        [SERVICE_RELOAD] = "reload",
        [SERVICE_FORCE_RELOAD] = "force-reload",
        [SERVICE_ENABLE] = "enable",
        [SERVICE_DISABLE] = "disable",
        [SERVICE_MASK] = "mask",
        [SERVICE_UNMASK] = "unmask",
    };
    return verbs[action];
}

/* systemctl would take a wildcard to mean many services. */
static int check_name(const struct service *service, struct error *err) {
    return program_check_name(service->name, "the name of a service", "/*?[", err);
}

int service_status(struct function_context *ctx, const struct service *service,
                   struct service_status *status, struct error *err) {
    *status = (struct service_status){0};
    return check_name(service, err) < 0 ? -1 : service_backend()->status(ctx, service, status, err);
}

int service_boot(struct function_context *ctx, const struct service *service, struct error *err) {
    return check_name(service, err) < 0 ? -1 : service_backend()->boot(ctx, service, err);
}

int service_act(struct function_context *ctx, const struct service *service,
                enum service_action action, struct error *err) {
    if (check_name(service, err) < 0 || service_backend()->act(ctx, service, action, err) < 0)
        return error_wrap(err, "cannot %s %s", service_verb(action), service->name);
    return 0;
}

static bool has_unit_suffix(const char *name) {
    static const char *const suffixes[] = {".service", ".socket", ".timer",     ".target",
                                           ".mount",   ".path",   ".automount", ".swap",
                                           ".device",  ".slice",  ".scope"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (str_ends_with(str_of(name), str_of(suffixes[i])))
            return true;
    return false;
}

/* systemctl tells only of the stronger of the two masks, so this reads the link itself. */
int service_is_masked(struct function_context *ctx, const struct service *service,
                      struct error *err) {
    if (service_backend() != &service_systemd)
        return error_set(err, "only systemd masks services, and it is not running");
    if (check_name(service, err) < 0)
        return -1;
    const char *path =
        arena_printf(ctx->arena, "/%s/systemd/system/%s%s", service->runtime ? "run" : "etc",
                     service->name, has_unit_suffix(service->name) ? "" : ".service");
    struct error no_link;
    const char *target = tree_read_link(ctx->arena, path, &no_link);
    return target && strcmp(target, "/dev/null") == 0;
}

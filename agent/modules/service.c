/* service: asking about services and driving them. */
#include "agent/system/service.h"

#include "agent/system/program.h"
#include "base/glob.h"

#define NAME ARG(struct service, name, ARG_TEXT, "The service.", .required = true)

static const struct arg_spec name_spec[] = {NAME, {0}};

static const struct arg_spec status_spec[] = {
    NAME,
    ARG(struct service, sig, ARG_TEXT, "Without systemd, a pattern for its command line."),
    {0},
};

static const struct arg_spec action_spec[] = {
    NAME,
    ARG(struct service, no_block, ARG_BOOL, "Do not wait for systemd to finish."),
    ARG_REFUSE("unmask"),
    ARG_REFUSE("unmask_runtime"),
    {0},
};

static const struct arg_spec mask_spec[] = {
    NAME,
    ARG(struct service, runtime, ARG_BOOL, "The mask that lasts until the next boot."),
    {0},
};

/* Defines the body of the function that takes an action. */
#define ACTION(body, action)                                                                       \
    static struct value *body(struct function_context *ctx, const void *args, struct error *err) { \
        return service_act(ctx, args, action, err) < 0 ? NULL : value_bool(ctx->arena, true);      \
    }
ACTION(start, SERVICE_START)
ACTION(stop, SERVICE_STOP)
ACTION(restart, SERVICE_RESTART)
ACTION(reload, SERVICE_RELOAD)
ACTION(force_reload, SERVICE_FORCE_RELOAD)
ACTION(enable, SERVICE_ENABLE)
ACTION(disable, SERVICE_DISABLE)
ACTION(mask, SERVICE_MASK)
ACTION(unmask, SERVICE_UNMASK)

static struct value *negated(struct function_context *ctx, const struct value *answer) {
    return answer ? value_bool(ctx->arena, !answer->boolean) : NULL;
}

static struct value *is_running(struct function_context *ctx, const struct service *service,
                                struct error *err) {
    struct service_status found;
    return service_status(ctx, service, &found, err) ? NULL : value_bool(ctx->arena, found.running);
}

static struct value *status(struct function_context *ctx, const void *args, struct error *err) {
    const struct service *service = args;
    if (!glob_has_wildcard(service->name))
        return is_running(ctx, service, err);
    const struct value *all = service_backend()->list(ctx, err);
    struct value *answers = all ? value_map(ctx->arena) : NULL;
    for (size_t i = 0; all && i < all->map.len; i++) {
        const struct value *name = all->map.entries[i].key;
        /* A template is no service until it has an instance. */
        if (!glob_matches(service->name, name->str.data) || strstr(name->str.data, "@.") ||
            str_ends_with(name->str, STR("@")))
            continue;
        struct value *running = is_running(ctx, &(struct service){.name = name->str.data}, err);
        if (!running)
            return NULL;
        value_set(answers, name->str.data, running);
    }
    return answers;
}

static struct value *available(struct function_context *ctx, const void *args, struct error *err) {
    struct service_status found;
    return service_status(ctx, args, &found, err) ? NULL : value_bool(ctx->arena, found.available);
}

static struct value *missing(struct function_context *ctx, const void *args, struct error *err) {
    return negated(ctx, available(ctx, args, err));
}

static struct value *enabled(struct function_context *ctx, const void *args, struct error *err) {
    int boot = service_boot(ctx, args, err);
    return boot < 0 ? NULL : value_bool(ctx->arena, boot != SERVICE_BOOT_OFF);
}

static struct value *disabled(struct function_context *ctx, const void *args, struct error *err) {
    return negated(ctx, enabled(ctx, args, err));
}

static struct value *masked(struct function_context *ctx, const void *args, struct error *err) {
    int found = service_is_masked(ctx, args, err);
    return found < 0 ? NULL : value_bool(ctx->arena, found);
}

/* The sorted names of the services whose switch is as `wanted`; of all if that is NULL. */
static struct value *list(struct function_context *ctx, const struct value *wanted,
                          struct error *err) {
    struct value *all = service_backend()->list(ctx, err);
    if (!all)
        return NULL;
    value_sort_keys(all);
    struct value *names = value_list(ctx->arena);
    for (size_t i = 0; i < all->map.len; i++)
        if (!wanted || value_equal(all->map.entries[i].value, wanted))
            value_append(names, all->map.entries[i].key);
    return names;
}

static struct value *get_all(struct function_context *ctx, UNUSED const void *args,
                             struct error *err) {
    return list(ctx, NULL, err);
}

static struct value *get_enabled(struct function_context *ctx, UNUSED const void *args,
                                 struct error *err) {
    return list(ctx, value_bool(ctx->arena, true), err);
}

static struct value *get_disabled(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    return list(ctx, value_bool(ctx->arena, false), err);
}

static struct value *systemctl_reload(struct function_context *ctx, UNUSED const void *args,
                                      struct error *err) {
    struct program *program = program_new(ctx, "systemctl", "daemon-reload", NULL);
    return program_run(program, err) < 0 ? NULL : value_bool(ctx->arena, true);
}

const struct function_def service_functions[] = {
    {"service.start", start, action_spec, .doc = "Start a service."},
    {"service.stop", stop, action_spec, .doc = "Stop a service."},
    {"service.restart", restart, action_spec, .doc = "Restart a service."},
    {"service.reload", reload, action_spec, .doc = "Have a service read its settings again."},
    {"service.force_reload", force_reload, action_spec,
     .doc = "Reload a service, or restart it if it cannot reload."},
    {"service.enable", enable, action_spec, .doc = "Have a service start at boot."},
    {"service.disable", disable, action_spec, .doc = "Keep a service from starting at boot."},
    {"service.mask", mask, mask_spec, .doc = "Keep systemd from starting a service at all."},
    {"service.unmask", unmask, mask_spec, .doc = "Lift a service's mask."},
    {"service.status", status, status_spec,
     .doc = "Return whether a service runs. A name with wildcards gives a map."},
    {"service.available", available, name_spec, .doc = "Return whether a service exists."},
    {"service.missing", missing, name_spec, .doc = "Return whether a service does not exist."},
    {"service.enabled", enabled, name_spec, .doc = "Return whether a service starts at boot."},
    {"service.disabled", disabled, name_spec, .doc = "Return whether it does not start at boot."},
    {"service.masked", masked, mask_spec, .doc = "Return whether a service is masked."},
    {"service.get_all", get_all, .doc = "Return the names of all services."},
    {"service.get_enabled", get_enabled, .doc = "Return the services that start at boot."},
    {"service.get_disabled", get_disabled, .doc = "Return the services that do not."},
    {"service.systemctl_reload", systemctl_reload, .doc = "Have systemd read its units again."},
    {0},
};

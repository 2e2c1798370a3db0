/* Services through systemctl. */
#include "agent/system/program.h"
#include "agent/system/service.h"
#include "agent/system/texts.h"

static struct program *systemctl(struct function_context *ctx, const char *verb) {
    return program_new(ctx, "systemctl", "--no-ask-password", "--no-pager", verb, NULL);
}

/* A map of the unit's properties. */
static struct value *show(struct function_context *ctx, const char *name, struct error *err) {
    struct program *program = systemctl(ctx, "show");
    program_add(program, "--property=Id,LoadState,ActiveState,NeedDaemonReload", "--", name, NULL);
    const char *output = program_output(program, err);
    if (!output)
        return NULL;
    struct value *properties = value_map(ctx->arena);
    for (struct str rest = str_of(output), line, key; str_next_field(&rest, '\n', &line);)
        if (str_next_field(&line, '=', &key))
            value_put(properties, value_str(ctx->arena, key), value_str(ctx->arena, line));
    return properties;
}

static bool has(const struct value *properties, const char *key, const char *text) {
    return value_is_text(value_get(properties, key), text);
}

/* What `is-enabled` says, from the files on disk. Empty for a unit that has none. */
static const char *file_state(struct function_context *ctx, const char *name, struct error *err) {
    struct program *program = systemctl(ctx, "is-enabled");
    program_add(program, "--", name, NULL);
    if (program_try(program, err) < 0)
        return NULL;
    return value_is_text(program->result.out, "not-found") ? "" : program->result.out->str.data;
}

static int systemd_status(struct function_context *ctx, const struct service *service,
                          struct service_status *status, struct error *err) {
    const struct value *unit = show(ctx, service->name, err);
    if (!unit)
        return -1;
    status->running = has(unit, "ActiveState", "active") || has(unit, "ActiveState", "reloading");
    status->changing = has(unit, "ActiveState", "activating");
    status->available = status->running || !has(unit, "LoadState", "not-found");
    if (status->available)
        return 0;
    const char *on_disk = file_state(ctx, service->name, err); /* It may be too new to be loaded. */
    status->available = on_disk && *on_disk;
    return on_disk ? 0 : -1;
}

static enum service_boot boot_of(struct str state) {
    if (str_starts_with(state, STR("enabled")))
        return SERVICE_BOOT_ON;
    if (!state.len || str_is(state, "disabled") || str_starts_with(state, STR("masked")) ||
        str_starts_with(state, STR("linked")))
        return SERVICE_BOOT_OFF;
    return SERVICE_BOOT_FIXED;
}

static int systemd_boot(struct function_context *ctx, const struct service *service,
                        struct error *err) {
    const char *state = file_state(ctx, service->name, err);
    if (state && strcmp(state, "alias") == 0) {
        const struct value *unit = show(ctx, service->name, err);
        state = unit ? file_state(ctx, value_get_text(unit, "Id", service->name), err) : NULL;
    }
    return state ? (int)boot_of(str_of(state)) : -1;
}

static int systemd_act(struct function_context *ctx, const struct service *service,
                       enum service_action action, struct error *err) {
    bool masking = action == SERVICE_MASK || action == SERVICE_UNMASK;
    const struct value *unit = masking ? NULL : show(ctx, service->name, err);
    if (!masking && !unit)
        return -1;
    if ((has(unit, "NeedDaemonReload", "yes") || has(unit, "LoadState", "not-found")) &&
        program_run(systemctl(ctx, "daemon-reload"), err) < 0)
        return -1;
    struct program *program = systemctl(ctx, service_verb(action));
    program_add_if(program, service->no_block, "--no-block");
    program_add_if(program, masking && service->runtime, "--runtime");
    /* systemd refuses to enable a unit by an alias. */
    program_add(program, "--", value_get_text(unit, "Id", service->name), NULL);
    return program_run(program, err);
}

static struct value *systemd_list(struct function_context *ctx, struct error *err) {
    struct program *program = systemctl(ctx, "list-unit-files");
    program_add(program, "--full", "--no-legend", NULL);
    const char *output = program_output(program, err);
    if (!output)
        return NULL;
    struct value *units = value_map(ctx->arena);
    for (struct str rest = str_of(output), line, name, state; str_next_field(&rest, '\n', &line);) {
        if (!texts_next_word(&line, &name) || !texts_next_word(&line, &state))
            continue;
        name.len -= str_ends_with(name, STR(".service")) ? strlen(".service") : 0;
        enum service_boot boot = boot_of(state);
        value_put(units, value_str(ctx->arena, name),
                  boot == SERVICE_BOOT_FIXED ? value_null(ctx->arena)
                                             : value_bool(ctx->arena, boot == SERVICE_BOOT_ON));
    }
    return units;
}

const struct service_backend service_systemd = {"systemd", systemd_status, systemd_boot,
                                                systemd_act, systemd_list};

/* service, systemd and service_facts. */
#include "agent/playbook/support.h"
#include "agent/system/service.h"

#include <unistd.h>

struct service_args {
    struct service service;
    const char *state, *scope;
    struct value *enabled, *masked;
    int64_t sleep;
    bool daemon_reload, daemon_reexec;
};

#define ROW(...) ARG(struct service_args, __VA_ARGS__)
#define PART(name, field, ...) ARG_AS(name, struct service_args, service.field, __VA_ARGS__)
static const struct arg_spec service_spec[] = {
    PART("name", name, ARG_TEXT, "The service.", .alias = "service unit"),
    ROW(state, ARG_TEXT, "`started`, `stopped`, `restarted` or `reloaded`."),
    ROW(enabled, ARG_ANY, "Whether it starts at boot."),
    PART("pattern", sig, ARG_TEXT, "Its command line, for a script without `status`."),
    ROW(sleep, ARG_INT, "Seconds between the stop and the start of a restart."),
    ROW(masked, ARG_ANY, "Whether systemd masks it."),
    ROW(daemon_reload, ARG_BOOL, "First have systemd read its files.", .alias = "daemon-reload"),
    ROW(daemon_reexec, ARG_BOOL, "First have systemd start afresh.", .alias = "daemon-reexec"),
    PART("no_block", no_block, ARG_BOOL, "Do not wait for systemd."),
    ROW(scope, ARG_TEXT, "Only `system`.", .fallback = "system"),
    ARG_IGNORE("use"),
    ARG_IGNORE("runlevel"),
    ARG_REFUSE("force"),
    {.name = "arguments", .type = ARG_REFUSED, .alias = "args"},
    {0},
};

struct job {
    const struct task_context *task;
    const struct service_args *args;
    struct value *result;
};

static int act(const struct job *job, enum service_action action, struct error *err) {
    task_changed(job->result);
    return job->task->check ? 0 : service_act(job->task->ctx, &job->args->service, action, err);
}

static int set_mask(const struct job *job, struct error *err) {
    bool wanted = args_as_bool(job->args->masked);
    int masked = service_is_masked(job->task->ctx, &job->args->service, err);
    if (masked < 0 || masked == wanted)
        return masked;
    return act(job, wanted ? SERVICE_MASK : SERVICE_UNMASK, err);
}

static int set_boot(const struct job *job, struct error *err) {
    bool wanted = args_as_bool(job->args->enabled);
    value_set_bool(job->result, "enabled", wanted);
    int boot = service_boot(job->task->ctx, &job->args->service, err);
    if (boot != (wanted ? SERVICE_BOOT_OFF : SERVICE_BOOT_ON))
        return boot;
    return act(job, wanted ? SERVICE_ENABLE : SERVICE_DISABLE, err);
}

static int set_state(const struct job *job, bool running, struct error *err) {
    const char *state = job->args->state;
    value_set_text(job->result, "state", task_is(state, "stopped") ? "stopped" : "started");
    if (task_is(state, "stopped"))
        return running ? act(job, SERVICE_STOP, err) : 0;
    if (task_is(state, "restarted") && job->args->sleep > 0) {
        if (act(job, SERVICE_STOP, err) < 0)
            return -1;
        sleep(job->task->check ? 0 : (unsigned)job->args->sleep);
        return act(job, SERVICE_START, err);
    }
    if (task_is(state, "restarted"))
        return act(job, SERVICE_RESTART, err);
    if (!running)
        return act(job, SERVICE_START, err);
    return task_is(state, "reloaded") ? act(job, SERVICE_RELOAD, err) : 0;
}

/* What systemd says of the unit, which plays test for such things as ActiveState. */
static void add_status(const struct job *job) {
    struct function_context *ctx = job->task->ctx;
    struct value *properties = value_map(ctx->arena);
    struct error ignored;
    value_set(job->result, "status", properties);
    if (service_backend() != &service_systemd)
        return;
    const char *text = program_output(
        program_new(ctx, "systemctl", "show", "--", job->args->service.name, NULL), &ignored);
    for (struct str rest = str_of(text ?: ""), line, key; str_next_field(&rest, '\n', &line);)
        if (str_next_field(&line, '=', &key))
            value_put(properties, value_str(ctx->arena, key), value_str(ctx->arena, line));
}

static int converge(const struct job *job, struct error *err) {
    const struct service_args *args = job->args;
    struct service_status status;
    if ((task_given(args->masked) && set_mask(job, err) < 0) ||
        service_status(job->task->ctx, &args->service, &status, err) < 0)
        return -1;
    add_status(job);
    if (!status.available && (args->state || task_given(args->enabled))) {
        task_changed(job->result); /* Under --check, its package may be yet to come. */
        /* Roles look for these words. */
        return job->task->check
                   ? 0
                   : error_set(err, "Could not find the requested service %s", args->service.name);
    }
    if (task_given(args->enabled) && set_boot(job, err) < 0)
        return -1;
    return args->state ? set_state(job, status.running || status.changing, err) : 0;
}

static struct value *run_service(const struct task_context *task, const void *raw,
                                 struct error *err) {
    const struct service_args *args = raw;
    struct job job = {task, args, task_keywords(task, "name", args->service.name, NULL)};
    const char *verb = args->daemon_reexec   ? "daemon-reexec"
                       : args->daemon_reload ? "daemon-reload"
                                             : NULL;
    if (task_choice("scope", args->scope, "system", err) < 0 ||
        task_choice("state", args->state ?: "started", "started stopped restarted reloaded", err) <
            0 ||
        (verb && !task->check &&
         program_run(program_new(task->ctx, "systemctl", verb, NULL), err) < 0))
        return NULL;
    if (!args->service.name)
        return verb ? job.result : task_refuse(err, "the argument 'name' is missing");
    return converge(&job, err) < 0 ? NULL : job.result;
}

static struct value *run_facts(const struct task_context *task, UNUSED const void *raw,
                               struct error *err) {
    struct arena *arena = task->ctx->arena;
    bool systemd = service_backend() == &service_systemd;
    struct value *all = service_backend()->list(task->ctx, err), *services = value_map(arena);
    for (size_t i = 0; all && i < all->map.len; i++) {
        const char *bare = all->map.entries[i].key->str.data;
        const char *name =
            systemd && !strchr(bare, '.') ? arena_printf(arena, "%s.service", bare) : bare;
        const struct value *enabled = all->map.entries[i].value;
        struct service_status status;
        bool known = service_status(task->ctx, &(struct service){.name = name}, &status, err) == 0;
        value_set(services, name,
                  task_keywords(task, "name", name, "source", systemd ? "systemd" : "sysv", "state",
                                !known           ? "unknown"
                                : status.running ? "running"
                                                 : "stopped",
                                "status",
                                !task_given(enabled)    ? "static"
                                : value_truthy(enabled) ? "enabled"
                                                        : "disabled",
                                NULL));
    }
    return all ? task_fact(task, "services", services) : NULL;
}

const struct task_module services_tasks[] = {
    {"service", run_service, .args = service_spec},
    {"service_facts", .run = run_facts},
    {"systemd", run_service, .args = service_spec},
    {"systemd_service", run_service, .args = service_spec},
    {0},
};

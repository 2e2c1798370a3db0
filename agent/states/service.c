/* service: whether a service runs, starts at boot, or is masked. */
#include "agent/system/service.h"

#include "agent/state.h"

#include <errno.h>
#include <time.h>

#define MAX_DELAY_SECONDS 86400

struct service_args {
    struct service service;
    struct value *enable;
    double init_delay;
    bool reload, force, unmask, unmask_runtime;
};

#define FIELD(text, field, kind, ...)                                                              \
    ARG_ROW(text, struct service_args, field, kind, kind##_FIELD, __VA_ARGS__)
#define NAME FIELD("name", service.name, ARG_TEXT, "The service.", .required = true)

static const struct arg_spec running_spec[] = {
    NAME,
    FIELD("enable", enable, ARG_ANY, "Whether it starts at boot. By default that stays as it is."),
    FIELD("sig", service.sig, ARG_TEXT,
          "Without systemd, a pattern for its command line, to ask in place of its script."),
    FIELD("init_delay", init_delay, ARG_FLOAT, "Seconds to wait before checking the outcome."),
    FIELD("reload", reload, ARG_BOOL, "When a watch fires, reload rather than restart."),
    FIELD("force", force, ARG_BOOL, "With `reload`, use force-reload."),
    FIELD("no_block", service.no_block, ARG_BOOL, "Do not wait for systemd, or check the outcome."),
    FIELD("unmask", unmask, ARG_BOOL, "Lift a lasting mask first."),
    FIELD("unmask_runtime", unmask_runtime, ARG_BOOL, "Lift a runtime mask first."),
    ARG_IGNORE("full_restart"),
    ARG_IGNORE("timeout"),
    ARG_REFUSE("enabled"),
    {0},
};

static const struct arg_spec boot_spec[] = {NAME, {0}};

static const struct arg_spec mask_spec[] = {
    NAME,
    FIELD("runtime", service.runtime, ARG_BOOL, "The mask that lasts until the next boot."),
    {0},
};

enum wish {
    WISH_NONE,
    WISH_ON,
    WISH_OFF,
};

struct plan {
    enum wish run, boot; /* What is left to do. */
    bool missing, stays_running;
};

static enum wish wish_of(const struct value *given) {
    if (!given || given->type == VALUE_NULL)
        return WISH_NONE;
    return args_as_bool(given) ? WISH_ON : WISH_OFF;
}

/* 1 if the service's place at boot is as wished. */
static int boots_as(struct state *state, const struct service *service, enum wish wish,
                    struct error *err) {
    if (wish == WISH_NONE)
        return 1;
    int boot = service_boot(state->ctx, service, err);
    return boot < 0 ? -1 : boot != (wish == WISH_ON ? SERVICE_BOOT_OFF : SERVICE_BOOT_ON);
}

static bool runs_as(const struct service_status *status, enum wish wish) {
    return wish == WISH_NONE ||
           (wish == WISH_ON ? status->running : !status->running && !status->changing);
}

static int inspect(struct state *state, const struct service_args *args, enum wish run,
                   enum wish boot, struct error *err) {
    struct service_status status;
    if (service_status(state->ctx, &args->service, &status, err) < 0)
        return -1;
    struct plan *plan = state->plan = arena_alloc(state->arena, sizeof *plan);
    plan->missing = !status.available;
    plan->run = run;
    if (plan->missing && run == WISH_NONE && boot == WISH_OFF)
        return state_good(state, "There is no service %s", state->name);
    if (plan->missing)
        return state_pending(state, "There is no service %s yet; an earlier state may add it",
                             state->name);
    int boots = boots_as(state, &args->service, boot, err);
    if (boots < 0)
        return -1;
    plan->run = runs_as(&status, run) ? WISH_NONE : run;
    plan->boot = boots ? WISH_NONE : boot;
    plan->stays_running = run == WISH_ON && status.running;
    if (plan->run)
        state_comment(state, "%s would be %s", state->name, run == WISH_ON ? "started" : "stopped");
    if (plan->boot)
        state_comment(state, "%s would be %s", state->name,
                      boot == WISH_ON ? "enabled" : "disabled");
    if (plan->run || plan->boot)
        return STATE_PENDING;
    if (run)
        return state_good(state, "The service %s is already %s", state->name,
                          run == WISH_ON ? "running" : "dead");
    return state_good(state, "The service %s is already %s", state->name,
                      boot == WISH_ON ? "enabled" : "disabled");
}

static int running_inspect(struct state *state, const void *raw, struct error *err) {
    const struct service_args *args = raw;
    if (args->init_delay < 0 || args->init_delay > MAX_DELAY_SECONDS)
        return error_set(err, "init_delay must be from 0 to %d seconds", MAX_DELAY_SECONDS);
    return inspect(state, args, WISH_ON, wish_of(args->enable), err);
}

static int dead_inspect(struct state *state, const void *raw, struct error *err) {
    const struct service_args *args = raw;
    return inspect(state, args, WISH_OFF, wish_of(args->enable), err);
}

static int enabled_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, WISH_NONE, WISH_ON, err);
}

static int disabled_inspect(struct state *state, const void *args, struct error *err) {
    return inspect(state, args, WISH_NONE, WISH_OFF, err);
}

static int lift_mask(struct state *state, bool runtime, struct error *err) {
    struct service service = {state->name, .runtime = runtime};
    if (service_backend() != &service_systemd)
        return 0;
    int masked = service_is_masked(state->ctx, &service, err);
    return masked <= 0 ? masked : service_act(state->ctx, &service, SERVICE_UNMASK, err);
}

static void pause_for(double seconds) {
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (seconds > 0 && nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

/* Acts, and checks that the service is then up or down, whatever the action's exit code said. */
static int drive(struct state *state, const struct service_args *args, enum service_action action,
                 struct error *err) {
    if (service_act(state->ctx, &args->service, action, err) < 0)
        return -1;
    pause_for(args->init_delay);
    struct service_status status;
    if (service_status(state->ctx, &args->service, &status, err) < 0)
        return -1;
    bool up = action != SERVICE_STOP;
    if (!args->service.no_block && !runs_as(&status, up ? WISH_ON : WISH_OFF))
        return error_set(err, "the service %s is %s running after its %s", state->name,
                         up ? "not" : "still", service_verb(action));
    value_set_bool(state->changes, state->name, up);
    return state_good(state, "Had the service %s %s", state->name, service_verb(action));
}

static enum service_action renewal(const struct service_args *args) {
    return !args->reload ? SERVICE_RESTART : args->force ? SERVICE_FORCE_RELOAD : SERVICE_RELOAD;
}

static int switch_boot(struct state *state, const struct service *service, enum wish wish,
                       struct error *err) {
    const char *word = wish == WISH_ON ? "enabled" : "disabled";
    if (service_act(state->ctx, service, wish == WISH_ON ? SERVICE_ENABLE : SERVICE_DISABLE, err))
        return -1;
    int boots = boots_as(state, service, wish, err);
    if (boots <= 0)
        return boots < 0 ? -1 : error_set(err, "the service %s is still not %s", state->name, word);
    value_set_bool(state->changes, state->name, true);
    return state_good(state, "The service %s is now %s", state->name, word);
}

static int apply(struct state *state, const void *raw, struct error *err) {
    const struct service_args *args = raw;
    const struct plan *plan = state->plan;
    if (plan->missing && plan->run == WISH_OFF)
        return state_good(state, "There is no service %s", state->name);
    if (plan->missing)
        return error_set(err, "there is no service %s in %s", state->name, service_backend()->name);
    if ((args->unmask && lift_mask(state, false, err) < 0) ||
        (args->unmask_runtime && lift_mask(state, true, err) < 0))
        return -1;
    /* Stopping comes before disabling, which takes a unit's aliases away. */
    if ((plan->run == WISH_OFF && drive(state, args, SERVICE_STOP, err) < 0) ||
        (plan->boot && switch_boot(state, &args->service, plan->boot, err) < 0) ||
        (plan->run == WISH_ON && drive(state, args, SERVICE_START, err) < 0))
        return -1;
    /* The runner skips the reaction after any change, but enabling renews nothing. */
    if (plan->stays_running && state->triggers->list.len)
        return drive(state, args, renewal(args), err);
    return STATE_GOOD;
}

static int renew_inspect(struct state *state, const void *raw, struct error *err) {
    const struct service_args *args = raw;
    struct service_status status;
    if (service_status(state->ctx, &args->service, &status, err) < 0)
        return -1;
    /* If it is down, the state's own steps have just failed to start it, or this is a dry run. */
    enum service_action *action = state->plan = arena_alloc(state->arena, sizeof *action);
    *action = status.running ? renewal(args) : SERVICE_START;
    return state_pending(state, "The service %s would %s", state->name, service_verb(*action));
}

static int renew_apply(struct state *state, const void *args, struct error *err) {
    const enum service_action *action = state->plan;
    int verdict = drive(state, args, *action, err);
    value_set_bool(state->changes, state->name, verdict == STATE_GOOD);
    return verdict;
}

static const struct state_def renew = {.inspect = renew_inspect, .apply = renew_apply};

static int inspect_mask(struct state *state, const struct service_args *args, bool wanted,
                        struct error *err) {
    int masked = service_is_masked(state->ctx, &args->service, err);
    const char *word = wanted ? "masked" : "unmasked";
    if (masked < 0)
        return -1;
    if (masked == wanted)
        return state_good(state, "The service %s is already %s", state->name, word);
    state_add_change(state->expected, args->service.runtime ? "runtime masked" : "masked",
                     value_bool(state->arena, masked), value_bool(state->arena, wanted));
    return state_pending(state, "The service %s would be %s", state->name, word);
}

static int apply_mask(struct state *state, const struct service_args *args,
                      enum service_action action, struct error *err) {
    if (service_act(state->ctx, &args->service, action, err) < 0)
        return -1;
    state->changes = state->expected;
    return state_good(state, "The service %s is now %sed", state->name, service_verb(action));
}

static int masked_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_mask(state, args, true, err);
}

static int masked_apply(struct state *state, const void *args, struct error *err) {
    return apply_mask(state, args, SERVICE_MASK, err);
}

static int unmasked_inspect(struct state *state, const void *args, struct error *err) {
    return inspect_mask(state, args, false, err);
}

static int unmasked_apply(struct state *state, const void *args, struct error *err) {
    return apply_mask(state, args, SERVICE_UNMASK, err);
}

const struct state_def service_states[] = {
    {"service.running", running_inspect, apply, running_spec, .reaction = &renew,
     .doc = "Keep a service running. A change in a watched state restarts or reloads it."},
    {"service.dead", dead_inspect, apply, running_spec, .doc = "Keep a service stopped."},
    {"service.enabled", enabled_inspect, apply, boot_spec, .doc = "Have a service start at boot."},
    {"service.disabled", disabled_inspect, apply, boot_spec,
     .doc = "Keep a service from starting at boot."},
    {"service.masked", masked_inspect, masked_apply, mask_spec,
     .doc = "Keep systemd from starting a service at all."},
    {"service.unmasked", unmasked_inspect, unmasked_apply, mask_spec,
     .doc = "Keep a service free of a mask."},
    {0},
};

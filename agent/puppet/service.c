/* service. Each of `start`, `stop`, `restart` and `status` takes the place of the init system's. */
#include "agent/puppet/resource.h"

#include "agent/command.h"
#include "agent/system/service.h"

/* Returns its exit code, or -1. */
static int run_own(const struct puppet_turn *turn, const char *parameter) {
    struct command_options options = {.cwd = "/", .shell = "/bin/sh", .python_shell = true};
    struct command_result result;
    if (command_run(turn->state->ctx, puppet_given(turn, parameter), &options, &result, turn->err) <
        0)
        return error_wrap(turn->err, "%s", parameter);
    return result.retcode < 0 ? 1 : result.retcode;
}

/* 1, 0 or -1. */
static int is_running(const struct puppet_turn *turn, const struct service *service) {
    struct service_status status;
    if (!puppet_given(turn, "status"))
        return service_status(turn->state->ctx, service, &status, turn->err) < 0 ? -1
                                                                                 : status.running;
    int code = run_own(turn, "status");
    return code < 0 ? -1 : code == 0;
}

static int act(struct puppet_turn *turn, const struct service *service,
               enum service_action action) {
    const char *verb = service_verb(action);
    int code = turn->dry_run ? 0
               : puppet_given(turn, verb)
                   ? run_own(turn, verb)
                   : service_act(turn->state->ctx, service, action, turn->err);
    if (code != 0)
        return code < 0 ? -1 : error_set(turn->err, "its %s command ended with %d", verb, code);
    value_set_bool(turn->changes, verb, true);
    state_comment(turn->state, "The service %s told to %s", turn->dry_run ? "would be" : "was",
                  verb);
    return 0;
}

static int restart(struct puppet_turn *turn, const struct service *service) {
    if (puppet_given(turn, "restart") ||
        puppet_flag(turn, "hasrestart", !puppet_given(turn, "start")))
        return act(turn, service, SERVICE_RESTART);
    return act(turn, service, SERVICE_STOP) < 0 ? -1 : act(turn, service, SERVICE_START);
}

static int keep_boot(struct puppet_turn *turn, const char *name) {
    const char *state = puppet_says(turn, "enable", "true")    ? "service.enabled"
                        : puppet_says(turn, "enable", "false") ? "service.disabled"
                                                               : "service.masked";
    return puppet_given(turn, "enable") ? puppet_call(turn, state, name, NULL) : 0;
}

/* One that has only just been started is not restarted as well. */
static int apply_service(struct puppet_turn *turn) {
    struct service service = {.name = puppet_name_of(turn->step, "name")};
    if (!puppet_flag(turn, "hasstatus", true))
        service.sig = puppet_text(turn, "pattern", service.name);
    bool has_ensure = puppet_given(turn, "ensure");
    bool should_run = puppet_says(turn, "ensure", "running") || puppet_says(turn, "ensure", "true");
    int runs = has_ensure || turn->is_refreshed ? is_running(turn, &service) : 0;
    if (runs < 0)
        return -1;
    bool switches = has_ensure && runs != should_run;
    if (switches && act(turn, &service, should_run ? SERVICE_START : SERVICE_STOP) < 0)
        return -1;
    if (keep_boot(turn, service.name) < 0)
        return -1;
    return turn->is_refreshed && runs && !switches ? restart(turn, &service) : 0;
}

static int check_service(struct puppet_turn *turn) {
    if (puppet_check_choice(turn, "ensure", "running stopped true false") < 0 ||
        puppet_check_choice(turn, "enable", "true false mask") < 0)
        return -1;
    return puppet_check_choice(turn, "provider", "systemd debian redhat init service base");
}

const struct puppet_type puppet_service = {
    {"service", "name",
     "ensure enable start stop restart status pattern hasrestart hasstatus provider"},
    apply_service,
    check_service};

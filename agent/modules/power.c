/* system: stopping and restarting the machine. */
#include "agent/system/program.h"

struct power_args {
    const char *at_time;
};

static const struct arg_spec power_spec[] = {
    ARG(struct power_args, at_time, ARG_TEXT, "Minutes from now, or a time such as 23:30.",
        .fallback = "now"),
    {0},
};

static struct value *output_of(struct program *program, struct error *err) {
    program->options.redirect_stderr = true;
    return program_run(program, err) < 0 ? NULL : program->result.out;
}

static struct value *shut_down(struct function_context *ctx, const char *option,
                               const struct power_args *args, struct error *err) {
    if (program_check_name(args->at_time, "a time", "", err) < 0)
        return NULL;
    return output_of(program_new(ctx, "shutdown", option, args->at_time, NULL), err);
}

static struct value *system_reboot(struct function_context *ctx, const void *args,
                                   struct error *err) {
    return shut_down(ctx, "-r", args, err);
}

static struct value *system_shutdown(struct function_context *ctx, const void *args,
                                     struct error *err) {
    return shut_down(ctx, "-h", args, err);
}

static struct value *system_poweroff(struct function_context *ctx, UNUSED const void *args,
                                     struct error *err) {
    return output_of(program_new(ctx, "poweroff", NULL), err);
}

const struct function_def power_functions[] = {
    {"system.poweroff", system_poweroff, .doc = "Switch the machine off."},
    {"system.reboot", system_reboot, power_spec, .doc = "Restart the machine."},
    {"system.shutdown", system_shutdown, power_spec, .doc = "Shut the machine down."},
    {0},
};

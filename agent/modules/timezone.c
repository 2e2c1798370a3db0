/* timezone: the machine's time zone and hardware clock. */
#include "agent/system/timezone.h"

#include <strings.h>

struct timezone_args {
    const char *timezone, *clock;
};

static const struct arg_spec zone_spec[] = {
    ARG(struct timezone_args, timezone, ARG_TEXT, "As in Europe/Paris.", .required = true), {0}};
static const struct arg_spec clock_spec[] = {
    ARG(struct timezone_args, clock, ARG_TEXT, "UTC or localtime.", .required = true), {0}};

static struct value *get_zone(struct function_context *ctx, UNUSED const void *args,
                              struct error *err) {
    const char *zone = timezone_get(ctx->arena, err);
    return zone ? value_text(ctx->arena, zone) : NULL;
}

static struct value *get_zonecode(struct function_context *ctx, UNUSED const void *args,
                                  struct error *err) {
    struct program *date = program_new(ctx, "date", "+%Z", NULL);
    return program_run(date, err) < 0 ? NULL : date->result.out;
}

static struct value *get_offset(struct function_context *ctx, UNUSED const void *args,
                                struct error *err) {
    struct program *date = program_new(ctx, "date", "+%z", NULL);
    return program_run(date, err) < 0 ? NULL : date->result.out;
}

static struct value *compare(struct function_context *ctx, const void *raw,
                             UNUSED struct error *err) {
    const struct timezone_args *args = raw;
    return value_bool(ctx->arena, timezone_is(ctx->arena, args->timezone));
}

static struct value *set_zone(struct function_context *ctx, const void *raw, struct error *err) {
    struct work *work = work_new(ctx);
    if (timezone_set(work, ((const struct timezone_args *)raw)->timezone, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

static struct value *get_clock(struct function_context *ctx, UNUSED const void *args,
                               struct error *err) {
    const char *clock = timezone_get_clock(ctx->arena, err);
    return clock ? value_text(ctx->arena, clock) : NULL;
}

static struct value *set_clock(struct function_context *ctx, const void *raw, struct error *err) {
    const struct timezone_args *args = raw;
    struct work *work = work_new(ctx);
    bool utc = strcasecmp(args->clock, "UTC") == 0;
    if (!utc && strcasecmp(args->clock, "localtime") != 0)
        work_fail(work, "the clock must be UTC or localtime, not '%s'", args->clock);
    else if (timezone_set_clock(work, utc, err) < 0)
        return NULL;
    return work_finish(work, value_bool(ctx->arena, true), err);
}

const struct function_def timezone_functions[] = {
    {"timezone.get_zone", get_zone, .doc = "Return the time zone's name."},
    {"timezone.get_zonecode", get_zonecode, .doc = "Return its abbreviation, such as CET."},
    {"timezone.get_offset", get_offset, .doc = "Return its offset, such as +0100."},
    {"timezone.zone_compare", compare, zone_spec, .doc = "Return whether this is the time zone."},
    {"timezone.set_zone", set_zone, zone_spec, .doc = "Set the time zone."},
    {"timezone.get_hwclock", get_clock, .doc = "Return what the hardware clock keeps."},
    {"timezone.set_hwclock", set_clock, clock_spec, .doc = "Set what the hardware clock keeps."},
    {0},
};

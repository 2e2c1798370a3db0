/* dnsutil.serial: the serial number of a zone, which a grain remembers. */
#include "agent/function.h"

#include <inttypes.h>
#include <time.h>

struct serial_args {
    const char *zone;
    bool update;
};

static const struct arg_spec serial_spec[] = {
    ARG(struct serial_args, zone, ARG_TEXT, "The zone. Its grain is dnsserial_ZONE.",
        .fallback = ""),
    ARG(struct serial_args, update, ARG_BOOL, "Move on to the next number, and store it."),
    {0},
};

static int64_t first_of_today(void) {
    struct tm today;
    localtime_r(&(time_t){time(NULL)}, &today);
    return ((today.tm_year + 1900) * 10000LL + (today.tm_mon + 1) * 100LL + today.tm_mday) * 100 +
           1;
}

static struct value *serial(struct function_context *ctx, const void *raw, struct error *err) {
    const struct serial_args *args = raw;
    struct arena *arena = ctx->arena;
    struct value *grain = value_printf(arena, "dnsserial%s%s", *args->zone ? "_" : "", args->zone);
    const struct value *stored = value_find(ctx->grains, grain);
    int64_t last = 0, next = first_of_today();
    if (value_truthy(stored) && !args->update)
        return value_copy(arena, stored);
    if (value_truthy(stored) &&
        (!str_to_int(args_as_str(arena, stored), &last) || last >= UINT32_MAX)) {
        error_format(err, 0, "the grain %s holds no serial number that has a next",
                     grain->str.data);
        return NULL;
    }
    struct value *number = value_printf(arena, "%" PRId64, last < next ? next : last + 1);
    struct value *setting = value_list(arena);
    value_append(setting, grain);
    value_append(setting, number);
    return !args->update || function_call(ctx, STR("grains.setval"), setting, NULL, err) ? number
                                                                                         : NULL;
}

const struct function_def dns_serial_functions[] = {
    {"dnsutil.serial", serial, serial_spec,
     .doc = "Return a zone's stored serial number, or else today's first, as YYYYMMDD01."},
    {0},
};

/* status: the machine at this moment. */
#include "agent/function.h"

#include <time.h>

struct time_args {
    const char *format;
};

static const struct arg_spec time_spec[] = {
    ARG(struct time_args, format, ARG_TEXT, "As for strftime.",
        .fallback = "%A, %d. %B %Y %I:%M%p"),
    {0},
};

static struct value *status_time(struct function_context *ctx, const void *args,
                                 UNUSED struct error *err) {
    const struct time_args *a = args;
    size_t room = 32 * strlen(a->format) + 1;
    char *text = arena_alloc(ctx->arena, room);
    struct tm now;
    localtime_r(&(time_t){time(NULL)}, &now);
    return value_str(ctx->arena, str_bytes(text, strftime(text, room, a->format, &now)));
}

const struct function_def status_functions[] = {
    {"status.time", status_time, time_spec, .doc = "Return the local time."},
    {0},
};

/* log: lets a template write to the log. */
#include "base/log.h"
#include "agent/function.h"

struct log_args {
    struct str message;
};

static const struct arg_spec log_spec[] = {
    ARG(struct log_args, message, ARG_STR, "What to write.", .required = true),
    {0},
};

#define LOGGER(function, level)                                                                    \
    static struct value *function(struct function_context *ctx, const void *args,                  \
                                  UNUSED struct error *err) {                                      \
        log_write(level, "%s", ((const struct log_args *)args)->message.data);                     \
        return value_bool(ctx->arena, true);                                                       \
    }

LOGGER(write_debug, LOG_LEVEL_DEBUG)
LOGGER(write_info, LOG_LEVEL_INFO)
LOGGER(write_warning, LOG_LEVEL_WARNING)
LOGGER(write_error, LOG_LEVEL_ERROR)

const struct function_def log_functions[] = {
    {"log.critical", write_error, log_spec, .doc = "Another name for log.error."},
    {"log.debug", write_debug, log_spec, .doc = "Log a message at the level debug."},
    {"log.error", write_error, log_spec, .doc = "Log an error."},
    {"log.exception", write_error, log_spec, .doc = "Another name for log.error."},
    {"log.info", write_info, log_spec, .doc = "Log a message at the level info."},
    {"log.warning", write_warning, log_spec, .doc = "Log a warning."},
    {0},
};

#include "agent/at_master.h"

#include <math.h>

static const struct at_master *provided;

int64_t window_ms_of(double seconds) {
    return (int64_t)fmin(ceil(fmax(seconds, 0) * 1000), INT32_MAX);
}

void at_master_provide(const struct at_master *calls) {
    provided = calls;
}

const struct at_master *at_master(const struct function_context *ctx, struct error *err) {
    if (provided && ctx->conf->kind == CONF_MASTER)
        return provided;
    error_format(err, 0,
                 "this works only on a master: in salt-run state.orchestrate, or in a "
                 "template of pillar or of the reactor");
    return NULL;
}

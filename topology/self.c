#include "topology/self.h"

#include "base/log.h"

#include <sys/param.h>

enum {
    REFUSAL_COST_MS = 100,
    REFUSAL_BURST_MS = 50 * REFUSAL_COST_MS,
};

void self_refuse(struct self *self, const char *format, ...) {
    self->refused++;
    if (self->refusals_quiet_until_ms > self->now_ms + REFUSAL_BURST_MS)
        return;
    self->refusals_quiet_until_ms =
        MAX(self->refusals_quiet_until_ms, self->now_ms) + REFUSAL_COST_MS;
    CLEANUP(buf_free) struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    log_warning("refused %s", buf_text(&text));
}

#include "router/schedule/miner.h"

#include "router/timer.h"

#include <stdlib.h>

struct miner {
    struct event *timer;
    int64_t interval_ms; /* 0 until it is configured, and if the mine is disabled. */
    bool in_config, in_pillar;
    void (*renew)(void *data);
    void *data;
};

static void on_due(TIMER_PARAMS) {
    struct miner *miner = data;
    if (!miner->interval_ms || (!miner->in_config && !miner->in_pillar))
        return;
    timer_start(miner->timer, miner->interval_ms);
    miner->renew(miner->data);
}

void miner_configure(struct miner *miner, const struct conf *conf) {
    const struct value *minutes = value_get(conf->settings, "mine_interval");
    double seconds = 60 * (minutes->type == VALUE_INT ? (double)minutes->integer : minutes->real);
    bool enabled = value_truthy(value_get(conf->settings, "mine_enabled"));
    miner->interval_ms = enabled ? (int64_t)(1000 * seconds) : 0;
    miner->in_config = value_truthy(value_get(conf->settings, "mine_functions"));
    timer_start(miner->timer, 0);
}

void miner_see_pillar(struct miner *miner, bool has_mine_functions) {
    miner->in_pillar = has_mine_functions;
    if (has_mine_functions && !evtimer_pending(miner->timer, NULL))
        timer_start(miner->timer, 0);
}

struct miner *miner_new(struct event_base *base, void (*renew)(void *data), void *data) {
    struct miner *miner = xmalloc(sizeof *miner);
    *miner = (struct miner){evtimer_new(base, on_due, miner), .renew = renew, .data = data};
    return miner;
}

void miner_free(struct miner *miner) {
    event_free(miner->timer);
    free(miner);
}

#include "router/content/site.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
    GRACE_MS = 10 * 1000,
    PATIENCE_MIN_MS = 15 * 1000,
};

void site_review_parents(struct site *site) {
    const struct parents *parents = &site->pump->core->parents;
    bool up = false;
    for (size_t i = 0; i < parents->count; i++)
        up |= parent_is_up(parents->all[i]);
    site->lost_at_ms = up ? NEVER : MIN(site->lost_at_ms, clock_monotonic_ms() + GRACE_MS);
}

bool site_is_cut_off(const struct site *site) {
    return clock_monotonic_ms() >= site->lost_at_ms;
}

char *site_cut_off_text_new(const struct site *site) {
    return xasprintf("%s %.*s is cut off from its parents",
                     ADDRESS_ARG(site->pump->core->self.address));
}

/* Longer than a silent link takes to be noticed, so that another path gets its turn. */
int64_t site_patience_ms(const struct site *site) {
    return MAX((HEARTBEATS_MISSED + 1) * site->conf->heartbeat_interval_ms, PATIENCE_MIN_MS);
}

/* 0 if it is down. A relay that is cut off has fewer ancestors than one that is not. */
static size_t merit(const struct parent *parent, int64_t toward) {
    for (size_t i = 0; i < parent->ancestor_count; i++)
        if (parent->ancestors[i].id == toward)
            return parent->ancestor_count + ANCESTORS_MAX + 1;
    return parent->ancestor_count;
}

void site_send_up(const struct site *site, int64_t toward, size_t attempt,
                  const struct message *message) {
    const struct parents *parents = &pump_enter(site->pump)->parents;
    struct parent *choices[PARENTS_MAX];
    size_t count = 0, best = 1;
    for (size_t i = 0; i < parents->count; i++) {
        size_t own = merit(parents->all[i], toward);
        if (own > best)
            count = 0;
        if (own >= best)
            choices[count++] = parents->all[i];
        best = MAX(best, own);
    }
    if (count)
        link_send(&choices[attempt % count]->link, message);
}

bool site_is_top_for(const struct site *site, const struct trust *trust) {
    return site->conf->parent_count == 0 || trust_ends_at(trust, site_lineage(site));
}

struct str site_short_reason(struct str reason) {
    return str_slice(reason, 0, MIN(reason.len, REASON_MAX_BYTES));
}

#include "router/content/fetcher.h"

#include "agent/sources/mirror.h"
#include "conf/sources.h"
#include "router/timer.h"

struct fetcher {
    struct arena *arena;
    const struct site *site;
    struct value *rounds; /* By interval. */
};

/* The remotes that share an interval. */
struct round {
    const struct site *site;
    struct value *remotes;
    int64_t interval_ms;
    struct event *timer;
};

static void on_due(TIMER_PARAMS) {
    struct round *round = data;
    struct error err;
    if (mirror_fetch(round->site->conf, round->remotes, true, &err) < 0)
        log_error("fetching the git remotes: %s", err.text);
    timer_start(round->timer, round->interval_ms);
}

static void free_timer(void *timer) {
    event_free(timer);
}

static struct round *round_of(struct fetcher *fetcher, struct value *seconds) {
    const struct value *known = value_find(fetcher->rounds, seconds);
    if (known)
        return known->object.data;
    struct round *round = arena_alloc(fetcher->arena, sizeof *round);
    *round =
        (struct round){fetcher->site, value_list(fetcher->arena), (int64_t)(seconds->real * 1000),
                       evtimer_new(fetcher->site->pump->base, on_due, round)};
    arena_defer(fetcher->arena, free_timer, round->timer);
    timer_start(round->timer, 0);
    value_put(fetcher->rounds, seconds, value_object(fetcher->arena, NULL, round));
    return round;
}

static void schedule(struct fetcher *fetcher, const struct value *remotes) {
    for (size_t i = 0; i < remotes->list.len; i++) {
        struct value *remote = remotes->list.items[i];
        value_append(round_of(fetcher, value_get(remote, "update_interval"))->remotes, remote);
    }
}

struct fetcher *fetcher_new(const struct site *site) {
    struct arena *arena = arena_new();
    struct fetcher *fetcher = arena_alloc(arena, sizeof *fetcher);
    *fetcher = (struct fetcher){arena, site, value_map(arena)};
    schedule(fetcher, sources_gitfs(arena, site->conf->settings));
    schedule(fetcher, sources_git_pillar(arena, site->conf->settings, NULL));
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher) {
    arena_free(fetcher->arena);
}

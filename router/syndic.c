/* salt-syndic. The master beside it is the whole relay, and may have started before `syndic_master`
 * was set, so this waits for that master, has it re-read its config, and idles. */
#include "router/client.h"
#include "router/role.h"
#include "router/timer.h"

#include <stdlib.h>

enum {
    RETRY_MS = 250,
    QUIET_TRIES = 20, /* The two are often started together. */
};

struct syndic {
    const struct conf *conf;
    struct event *timer;
    int tries;
};

static void on_timer(TIMER_PARAMS) {
    struct syndic *syndic = data;
    struct error err;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(client_freep)
    struct client *client = client_new(syndic->conf, CLIENT_RUNNING_MASTER, &err);
    struct value *request = value_map(arena);
    value_set_text(request, "op", "reload");
    if (client && client_call(client, arena, request, &err)) {
        log_info("the master here is relaying");
        return;
    }
    if (++syndic->tries == QUIET_TRIES)
        log_warning("waiting for the master: %s", err.text);
    timer_start(syndic->timer, RETRY_MS);
}

static void reconfigure(void *self, const struct conf *conf) {
    struct syndic *syndic = self;
    syndic->conf = conf;
    syndic->tries = 0;
    timer_start(syndic->timer, 0);
}

static void *start(struct event_base *base, const struct conf *conf,
                   struct supervisor supervisor UNUSED, struct error *err) {
    if (conf->parent_count == 0) {
        error_set(err, "%s/master does not set syndic_master", conf->folder);
        return NULL;
    }
    struct syndic *syndic = xmalloc(sizeof *syndic);
    syndic->timer = evtimer_new(base, on_timer, syndic);
    reconfigure(syndic, conf);
    return syndic;
}

static void stop(void *self) {
    event_free(((struct syndic *)self)->timer);
    free(self);
}

const struct role role_syndic = {start, reconfigure, stop};

#include "router/content/janitor.h"

#include "router/background.h"
#include "router/timer.h"

#include <stdlib.h>

enum {
    SWEEP_MS = 60 * 1000,
    SLACK_SHARE = 16, /* Growth by this part of the limit brings the sweep forward. */
};

struct janitor {
    const struct site *site;
    struct event *timer;
    struct background *sweeping, *checking;
    int64_t added_bytes;
};

struct chore {
    char *cachedir;
    int64_t max_bytes;
    struct blob doubted;
    bool fits;
};

static void free_chore(void *state) {
    free(((struct chore *)state)->cachedir);
    free(state);
}

static struct background *start_chore(struct janitor *janitor, struct blob doubted,
                                      void (*work)(void *), void (*done)(void *, void *)) {
    const struct conf *conf = janitor->site->conf;
    struct error err;
    struct chore *chore = xmalloc(sizeof *chore);
    *chore = (struct chore){xstrdup(conf->cachedir), conf->file_cache_max_bytes, doubted, false};
    struct background *background =
        background_start(janitor->site->pump->base, work, free_chore, chore, done, janitor, &err);
    if (!background)
        log_error("tidying the file cache: %s", err.text);
    return background;
}

static void sweep(void *state) {
    struct chore *chore = state;
    chore->fits = blob_sweep(chore->cachedir, chore->max_bytes);
}

static void on_swept(void *data, void *state) {
    struct janitor *janitor = data;
    janitor->sweeping = NULL;
    if (!((struct chore *)state)->fits || janitor->added_bytes)
        timer_start(janitor->timer, (int64_t)BLOB_IN_USE_SECONDS * 1000);
}

static void on_timer(TIMER_PARAMS) {
    struct janitor *janitor = data;
    if (janitor->sweeping)
        return;
    janitor->added_bytes = 0;
    janitor->sweeping = start_chore(janitor, (struct blob){0}, sweep, on_swept);
}

void janitor_note_use(struct janitor *janitor, int64_t bytes) {
    janitor->added_bytes += bytes;
    if (janitor->added_bytes > janitor->site->conf->file_cache_max_bytes / SLACK_SHARE)
        timer_start(janitor->timer, 0);
    else if (!evtimer_pending(janitor->timer, NULL))
        timer_start(janitor->timer, SWEEP_MS);
}

static void check(void *state) {
    const struct chore *chore = state;
    int fd = blob_open_checked(chore->cachedir, &chore->doubted);
    closep(&fd);
}

static void on_checked(void *janitor, void *state UNUSED) {
    ((struct janitor *)janitor)->checking = NULL;
}

void janitor_check(struct janitor *janitor, const struct blob *blob) {
    if (!janitor->checking)
        janitor->checking = start_chore(janitor, *blob, check, on_checked);
}

struct janitor *janitor_new(const struct site *site) {
    struct janitor *janitor = xmalloc(sizeof *janitor);
    *janitor = (struct janitor){site, .timer = evtimer_new(site->pump->base, on_timer, janitor)};
    return janitor;
}

void janitor_free(struct janitor *janitor) {
    background_cancel(janitor->sweeping);
    background_cancel(janitor->checking);
    event_free(janitor->timer);
    free(janitor);
}

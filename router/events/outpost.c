#include "router/events/outpost.h"

#include "agent/mine_file.h"
#include "base/clock.h"
#include "proto/jid.h"
#include "router/events/courier.h"
#include "router/timer.h"

#include <stdlib.h>
#include <time.h>

enum {
    REVIEW_MS = 250 /* Of requests that wait, for their deadlines. */
};

struct outpost {
    struct exchange *exchange;
    struct local *local;
    struct courier *courier;
    struct bus *bus;
    struct event *review;
};

/* What a request waits to have confirmed. */
struct posting {
    struct outpost *outpost;
    int64_t serial, deadline_ms;
    const char *fate; /* What becomes of it if the wait fails. */
};

static int wait_a_while(struct outpost *outpost) {
    if (!evtimer_pending(outpost->review, NULL))
        timer_start(outpost->review, REVIEW_MS);
    return REPLY_GOES_ON;
}

static int await_confirmation(struct request *request, struct error *err) {
    const struct posting *posting = request->state;
    struct outpost *outpost = posting->outpost;
    struct delivery delivery = courier_delivery(outpost->courier, posting->serial);
    bool overdue =
        clock_monotonic_ms() > posting->deadline_ms || site_is_cut_off(&outpost->exchange->site);
    if (delivery.confirmed && (!delivery.awaited || overdue))
        return REPLY_COMPLETE;
    return overdue ? error_set(err, "no master has confirmed it; %s", posting->fate)
                   : wait_a_while(outpost);
}

static struct posting *begin_posting(struct outpost *outpost, struct request *request,
                                     const char *fate) {
    struct posting *posting = request->state = arena_alloc(request->arena, sizeof *posting);
    *posting = (struct posting){
        outpost, .deadline_ms = clock_monotonic_ms() + site_patience_ms(&outpost->exchange->site),
        .fate = fate};
    request->step = await_confirmation;
    return posting;
}

static int read_letter(const struct request *request, const char *id, struct letter *letter,
                       struct buf *packed, struct error *err) {
    const struct value *tag = value_get(request->fields, "tag");
    pack_value(packed, value_get(request->fields, "data") ?: value_map(request->arena));
    *letter = (struct letter){value_is(tag, VALUE_STR) ? tag->str : STR(""), 0, buf_str(packed)};
    if (!jid_parse(str_of(value_get_text(request->fields, "jid", "")), &letter->jid))
        letter->jid = 0;
    return event_check(letter->tag, packed->len, err) < 0
               ? -1
               : event_check_sender(letter->tag, str_of(id), err);
}

static int post_once_linked(struct request *request, struct error *err) {
    struct posting *posting = request->state;
    struct outpost *outpost = posting->outpost;
    const struct site *site = &outpost->exchange->site;
    CLEANUP(buf_free) struct buf packed = {0};
    struct letter letter;
    if (read_letter(request, site->conf->id, &letter, &packed, err) < 0)
        return -1;
    if (!courier_reaches_a_master(outpost->courier))
        return site_is_cut_off(site) || clock_monotonic_ms() > posting->deadline_ms
                   ? error_set(err, "no trusted master can be reached, so the event was not sent")
                   : wait_a_while(outpost);
    if ((posting->serial = courier_post(outpost->courier, &letter, err)) < 0)
        return -1;
    request->step = await_confirmation;
    return wait_a_while(outpost);
}

int outpost_send(struct outpost *outpost, struct request *request, struct error *err) {
    begin_posting(outpost, request, "a running agent goes on trying");
    request->step = post_once_linked;
    return post_once_linked(request, err);
}

/* Returns a serial number, or 0 if the agent has never had a mine. */
static int64_t offer_mine(struct outpost *outpost, struct error *err) {
    CLEANUP(buf_free) struct buf mine = {0};
    if (mine_file_read_packed(outpost->exchange->site.conf, &mine, err) < 0)
        return -1;
    return mine.len ? courier_set_mine(outpost->courier, buf_str(&mine)) : 0;
}

int outpost_sync_mine(struct outpost *outpost, struct request *request, struct error *err) {
    struct posting *posting =
        begin_posting(outpost, request, "the agent keeps it, and sends it when one returns");
    posting->serial = offer_mine(outpost, err);
    return posting->serial < 0 ? -1 : await_confirmation(request, err);
}

struct bus *outpost_bus(const struct outpost *outpost) {
    return outpost->bus;
}

static void on_review(TIMER_PARAMS) {
    const struct outpost *outpost = data;
    for (struct request *request = local_first(outpost->local); request;
         request = TAILQ_NEXT(request, in_local))
        if (request->step == await_confirmation || request->step == post_once_linked)
            request_wake(request);
}

static void on_progress(void *outpost) {
    timer_start(((struct outpost *)outpost)->review, 0);
}

static void from_parent(void *outpost, struct ancestor *master, const struct message *heard) {
    courier_take_reply(((struct outpost *)outpost)->courier, master, heard);
}

static void on_ancestors_changed(void *outpost) {
    courier_review(((struct outpost *)outpost)->courier);
}

static void announce(struct outpost *outpost) {
    const char *id = outpost->exchange->site.conf->id;
    char now[32];
    strftime(now, sizeof now, "%a %b %e %T %Y",
             localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    CLEANUP(freep) char *tag = xasprintf("salt/minion/%s/start", id);
    CLEANUP(freep) char *text = xasprintf("Minion %s started at %s", id, now);
    CLEANUP(buf_free) struct buf data = {0};
    pack_str(&data, str_of(text));
    courier_set_greeting(outpost->courier, &(struct letter){str_of(tag), .data = buf_str(&data)});
    struct error err;
    if (offer_mine(outpost, &err) < 0)
        log_error("%s", err.text);
}

struct outpost *outpost_new(struct exchange *exchange, struct local *local, bool is_real) {
    struct pump *pump = exchange->site.pump;
    struct outpost *outpost = xmalloc(sizeof *outpost);
    *outpost = (struct outpost){exchange, local, courier_new(pump, on_progress, outpost),
                                bus_new(pump->base), evtimer_new(pump->base, on_review, outpost)};
    exchange->events = (struct content_host){outpost, NULL, from_parent, on_ancestors_changed};
    if (is_real)
        announce(outpost);
    return outpost;
}

void outpost_free(struct outpost *outpost) {
    outpost->exchange->events = (struct content_host){0};
    event_free(outpost->review);
    bus_free(outpost->bus);
    courier_free(outpost->courier);
    free(outpost);
}

#include "router/content/counter.h"

#include "proto/jid.h"
#include "router/content/cards.h"
#include "router/events/bus_requests.h"
#include "router/events/mine_request.h"
#include "router/events/outpost.h"

#include <stdlib.h>

enum {
    FACTS_MAX_BYTES = 60 << 10 /* The question must stay within what a master reads. */
};

struct counter {
    struct counter_host host;
    struct exchange *exchange;
    struct local *local;
    struct outpost *outpost;
    uint64_t collections; /* Of the grains, so far. */
    /* As in Salt, pillar.get and its like read the pillar that the agent first had, until that is
     * refreshed or its grains change. It is in memory alone. */
    struct buf kept;
    int64_t kept_serial;
};

/* What a request is waiting for. */
struct errand {
    struct request *request;
    struct ask *ask;
    struct waiter *waiter;
    uint64_t collections;
    int64_t serial;
    bool answered;
    enum setback setback;
    struct str bytes;
};

static void cancel_errand(void *data) {
    struct errand *errand = data;
    ask_cancel(errand->ask);
    waiter_cancel(errand->waiter);
}

static struct errand *begin_errand(struct request *request, request_step *next) {
    struct errand *errand = request->state = arena_alloc(request->arena, sizeof *errand);
    errand->request = request;
    arena_defer(request->arena, cancel_errand, errand);
    request->step = next;
    return errand;
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct errand *errand = data;
    *errand = (struct errand){errand->request, .serial = errand->serial, .answered = true,
                              .setback = setback, .bytes = bytes};
    request_wake(errand->request);
}

static int refuse(const struct request *request, struct error *err) {
    const struct counter *counter = request->server;
    const struct errand *errand = request->state;
    const struct value *parents = uplinks_describe(*counter->host.uplinks, request->arena);
    CLEANUP(buf_free) struct buf text = {0};
    buf_add(&text, errand->bytes);
    for (size_t i = 0; !site_has_parent_up(&counter->exchange->site) && i < parents->list.len; i++)
        buf_printf(&text, "; %s: %s", value_get_text(parents->list.items[i], "host", ""),
                   value_get_text(parents->list.items[i], "problem", "no answer yet"));
    return error_set(err, "%s", buf_text(&text));
}

static int pass_answer_on(struct request *request, struct error *err) {
    const struct errand *errand = request->state;
    if (!errand->answered)
        return REPLY_GOES_ON;
    if (errand->setback)
        return refuse(request, err);
    request_send_packed(request, errand->bytes);
    return REPLY_COMPLETE;
}

/* The id of the master that issued the caller's job, or 0. */
static int64_t toward(const struct request *request) {
    const struct counter *counter = request->server;
    int64_t jid;
    return counter->host.issuer_of &&
                   jid_parse(str_of(value_get_text(request->fields, "jid", "")), &jid)
               ? counter->host.issuer_of(counter->host.data, jid)
               : 0;
}

/* Sends up the named fields of the request. */
static int ask(struct request *request, const char *want, const char *const fields[2],
               struct error *err) {
    const struct counter *counter = request->server;
    struct errand *errand = request->state;
    struct value *question = value_map(request->arena);
    value_set_text(question, "want", want);
    for (size_t i = 0; i < 2 && fields[i]; i++) {
        const char *text = value_get_text(request->fields, fields[i], NULL);
        if (text && strlen(text) > NAME_MAX_BYTES)
            return error_set(err, "an environment's name has at most %d bytes", NAME_MAX_BYTES);
        if (text)
            value_set_text(question, fields[i], text);
    }
    if (strcmp(want, "catalog") == 0)
        value_set(question, "facts", value_get(request->fields, "facts"));
    errand->serial = counter->exchange->site.pump->core->parents.card_serial;
    errand->ask =
        asker_ask(counter->exchange->asker, STR(""), toward(request), question, on_answer, errand);
    return REPLY_GOES_ON;
}

static int request_files(struct request *request, struct error *err) {
    begin_errand(request, pass_answer_on);
    return ask(request, "files", (const char *[]){"env", NULL}, err);
}

static int request_catalog(struct request *request, struct error *err) {
    CLEANUP(buf_free) struct buf facts = {0};
    pack_value(&facts, value_get(request->fields, "facts") ?: value_null(request->arena));
    if (!value_get(request->fields, "facts") || facts.len > FACTS_MAX_BYTES)
        return error_set(err, "a catalog needs facts, of at most %d KiB", FACTS_MAX_BYTES >> 10);
    begin_errand(request, pass_answer_on);
    return ask(request, "catalog", (const char *[]){"environment", NULL}, err);
}

static bool has_kept(const struct counter *counter) {
    return counter->kept.len &&
           counter->kept_serial == counter->exchange->site.pump->core->parents.card_serial;
}

static int keep_and_pass_on(struct request *request, struct error *err) {
    struct counter *counter = request->server;
    const struct errand *errand = request->state;
    const struct value *keep = value_get(request->fields, "keep");
    if (errand->answered && !errand->setback && keep &&
        (!has_kept(counter) || value_is_text(keep, "renew"))) {
        counter->kept.len = 0;
        buf_add(&counter->kept, errand->bytes);
        counter->kept_serial = errand->serial;
    }
    return pass_answer_on(request, err);
}

static int ask_once_published(struct request *request, struct error *err) {
    const struct counter *counter = request->server;
    if (counter->collections < ((struct errand *)request->state)->collections)
        return REPLY_GOES_ON;
    request->step = keep_and_pass_on;
    return ask(request, "pillar", (const char *[]){"saltenv", "pillarenv"}, err);
}

static int request_pillar(struct request *request, struct error *err) {
    struct counter *counter = request->server;
    if (value_is_text(value_get(request->fields, "keep"), "use") && has_kept(counter)) {
        request_send_packed(request, buf_str(&counter->kept));
        return REPLY_COMPLETE;
    }
    struct errand *errand = begin_errand(request, ask_once_published);
    if (value_truthy(value_get(request->fields, "refresh_grains"))) {
        errand->collections = counter->collections + 1;
        counter->host.refresh_grains(counter->host.data);
    }
    return ask_once_published(request, err);
}

static int report_blob(struct request *request, struct error *err) {
    const struct errand *errand = request->state;
    if (!errand->answered)
        return REPLY_GOES_ON;
    if (errand->setback && errand->setback != SETBACK_GONE)
        return refuse(request, err);
    request_send_item(request, value_bool(request->arena, !errand->setback));
    return REPLY_COMPLETE;
}

static int request_blob(struct request *request, struct error *err) {
    const struct counter *counter = request->server;
    struct blob blob;
    if (!blob_from_value(value_get(request->fields, "blob"), &blob))
        return error_set(err, "the request names no blob");
    struct errand *errand = begin_errand(request, report_blob);
    errand->waiter = transfers_fetch(counter->exchange->transfers, &blob, on_answer, errand);
    return errand->waiter ? REPLY_GOES_ON : error_set(err, "too many files are being fetched");
}

static int dispatch(struct request *request, struct error *err) {
    const struct counter *counter = request->server;
    const struct conf *conf = counter->exchange->site.conf;
    const struct value *op = value_get(request->fields, "op");
    if (value_is_text(op, "refresh_grains")) {
        counter->host.refresh_grains(counter->host.data);
        return REPLY_COMPLETE;
    }
    if (value_is_text(op, "schedule"))
        return counter->host.schedule ? counter->host.schedule(counter->host.data, request, err)
                                      : REPLY_COMPLETE;
    if (value_is_text(op, "listen"))
        return bus_request_listen(outpost_bus(counter->outpost), request, err);
    if (value_is_text(op, "fire"))
        return bus_request_fire(outpost_bus(counter->outpost), request, err);
    if (!value_is_text(value_get(request->fields, "id"), conf->id))
        return error_set(err, "the agent that is running here is %s, and can ask for no other name",
                         conf->id);
    if (conf->parent_count == 0)
        return error_set(err, "this agent has no master");
    if (value_is_text(op, "files"))
        return request_files(request, err);
    if (value_is_text(op, "pillar"))
        return request_pillar(request, err);
    if (value_is_text(op, "catalog"))
        return request_catalog(request, err);
    if (value_is_text(op, "blob"))
        return request_blob(request, err);
    if (value_is_text(op, "send"))
        return outpost_send(counter->outpost, request, err);
    if (value_is_text(op, "mine_sync"))
        return outpost_sync_mine(counter->outpost, request, err);
    if (value_is_text(op, "mine_get"))
        return mine_request_ask(counter->exchange, toward(request), request, err);
    return error_set(err, "an agent knows no request '%.64s'",
                     value_get_text(request->fields, "op", ""));
}

struct ask *counter_ask_pillar(struct counter *counter, answer_handler *handler, void *data) {
    const struct conf *conf = counter->exchange->site.conf;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct value *question = value_map(arena);
    value_set_text(question, "want", "pillar");
    if (conf->saltenv)
        value_set_text(question, "saltenv", conf->saltenv);
    if (conf->pillarenv)
        value_set_text(question, "pillarenv", conf->pillarenv);
    return asker_ask(counter->exchange->asker, STR(""), 0, question, handler, data);
}

void counter_publish_card(struct counter *counter, const struct value *grains) {
    const struct site *site = &counter->exchange->site;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    pump_publish_card(site->pump, card_of_agent(arena, site->conf, grains));
}

void counter_grains_published(struct counter *counter) {
    counter->collections++;
    local_wake_all(counter->local);
}

void counter_stop_waiting(struct counter *counter) {
    struct exchange *exchange = counter->exchange;
    if (site_has_parent_up(&exchange->site) || site_is_cut_off(&exchange->site))
        return;
    exchange->site.lost_at_ms = 0;
    asker_retry_now(exchange->asker);
    transfers_retry_now(exchange->transfers);
}

struct counter *counter_new(struct pump *pump, const struct conf *conf, struct counter_host host,
                            struct error *err) {
    struct counter *counter = xmalloc(sizeof *counter);
    *counter = (struct counter){host, exchange_new(pump, conf),
                                .local = local_new(pump->base, dispatch, counter)};
    counter->outpost =
        outpost_new(counter->exchange, counter->local, pump->core->host.executor.start);
    if (local_listen(counter->local, conf, err) == 0)
        return counter;
    counter_free(counter);
    return NULL;
}

void counter_configure(struct counter *counter, const struct conf *conf) {
    exchange_configure(counter->exchange, conf);
}

void counter_free(struct counter *counter) {
    if (!counter)
        return;
    local_free(counter->local);
    outpost_free(counter->outpost);
    exchange_free(counter->exchange);
    buf_free(&counter->kept);
    free(counter);
}

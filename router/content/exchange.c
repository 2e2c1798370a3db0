#include "router/content/exchange.h"

#include "router/content/cards.h"
#include "router/content/fetcher.h"

#include <stdlib.h>

struct value *exchange_serves(const struct exchange *exchange, struct arena *arena) {
    struct value *serves = value_map(arena);
    value_set(serves, "files", library_environments(exchange->library, arena));
    value_set_bool(serves, "pillar", pillar_is_here(exchange->site.conf, NULL));
    return serves;
}

static void review_card(void *data) {
    struct exchange *exchange = data;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    CLEANUP(buf_free) struct buf packed = {0};
    const struct value *card =
        card_of_relay(arena, exchange_serves(exchange, arena), site_lineage(&exchange->site));
    pack_value(&packed, card);
    if (str_equal(buf_str(&packed), buf_str(&exchange->card)))
        return;
    exchange->card.len = 0;
    buf_add(&exchange->card, buf_str(&packed));
    pump_publish_card(exchange->site.pump, card);
}

static void from_child(void *data, struct session *session, struct node *sender,
                       const struct message *message) {
    struct exchange *exchange = data;
    if (message->type == MESSAGE_ASK)
        desk_take_ask(exchange->desk, session, message);
    else if (message->type == MESSAGE_RULING)
        inquiries_take_ruling(exchange->inquiries, sender, message);
    else if (message->type != MESSAGE_TELL)
        transfers_from_child(exchange->transfers, session, message);
    else if (exchange->events.data)
        exchange->events.from_child(exchange->events.data, session, sender, message);
}

static void route_notice(struct exchange *exchange, const struct message *notice) {
    struct core *core = exchange->site.pump->core;
    const struct node *target;
    if (str_equal(notice->notice.address, core->self.address))
        asker_take_notice(exchange->asker, notice);
    else if (core->subtree &&
             (target = roster_find(&core->subtree->roster, notice->notice.address)))
        children_send_note(&core->subtree->children, target, notice->type, 0, notice->raw);
}

static void from_parent(void *data, struct ancestor *issuer, const struct message *message) {
    struct exchange *exchange = data;
    if (message->type == MESSAGE_HEARD) {
        if (exchange->events.data)
            exchange->events.from_parent(exchange->events.data, issuer, message);
        return;
    }
    if (message->type == MESSAGE_SUPPLY)
        asker_take_supply(exchange->asker, issuer, message);
    else if (message->type == MESSAGE_NOTICE)
        route_notice(exchange, message);
    else if (message->type != MESSAGE_QUERY)
        transfers_from_parent(exchange->transfers, message);
    else if (exchange->desk)
        desk_take_query(exchange->desk, issuer, message);
}

static void on_ancestors_changed(void *data) {
    struct exchange *exchange = data;
    site_review_parents(&exchange->site);
    asker_retry_now(exchange->asker);
    transfers_retry_now(exchange->transfers);
    if (exchange->events.data)
        exchange->events.ancestors_changed(exchange->events.data);
}

static void add_master_parts(struct exchange *exchange) {
    const struct site *site = &exchange->site;
    exchange->fetcher = fetcher_new(site);
    exchange->library = library_new(site);
    exchange->catalog =
        catalog_new(site, exchange->library, exchange->asker, review_card, exchange);
    exchange->pool = pillar_pool_new(site);
    exchange->desk = desk_new(site, exchange->catalog, exchange->pool, review_card, exchange);
    exchange->inquiries = inquiries_new(site, exchange->asker, exchange->pool);
    review_card(exchange);
    catalog_survey(exchange->catalog);
}

struct exchange *exchange_new(struct pump *pump, const struct conf *conf) {
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){.site = {pump, conf, .lost_at_ms = NEVER}};
    site_review_parents(&exchange->site);
    exchange->asker = asker_new(&exchange->site);
    if (pump->core->subtree)
        add_master_parts(exchange);
    exchange->transfers = transfers_new(&exchange->site, exchange->library);
    pump->core->self.content =
        (struct content_host){exchange, from_child, from_parent, on_ancestors_changed};
    return exchange;
}

void exchange_configure(struct exchange *exchange, const struct conf *conf) {
    exchange->site.conf = conf;
    if (!exchange->library)
        return;
    fetcher_free(exchange->fetcher);
    exchange->fetcher = fetcher_new(&exchange->site);
    pillar_pool_renew(exchange->pool);
    catalog_survey(exchange->catalog);
}

void exchange_free(struct exchange *exchange) {
    if (!exchange)
        return;
    exchange->site.pump->core->self.content = (struct content_host){0};
    transfers_free(exchange->transfers);
    if (exchange->library) {
        inquiries_free(exchange->inquiries);
        catalog_free(exchange->catalog);
        desk_free(exchange->desk);
        pillar_pool_free(exchange->pool);
        library_free(exchange->library);
        fetcher_free(exchange->fetcher);
    }
    asker_free(exchange->asker);
    buf_free(&exchange->card);
    free(exchange);
}

/* A master's requests about events and the mine. */
#include "router/requests.h"

#include "router/events/bus_requests.h"
#include "router/events/mine_request.h"

int request_listen(struct request *request, struct error *err) {
    struct master *master = request->server;
    int status = bus_request_listen(master->bus, request, err);
    presence_review(master->herald->presence);
    return status;
}

int request_fire(struct request *request, struct error *err) {
    return bus_request_fire(((struct master *)request->server)->bus, request, err);
}

/* A relay has only its own subtree's share, so it asks as its agents do. */
int request_mine_get(struct request *request, struct error *err) {
    struct master *master = request->server;
    const struct conf *conf = master->conf;
    struct trust trust = {conf->trusted_masters.items, conf->trusted_masters.len};
    if (!site_is_top_for(&master->exchange->site, &trust))
        return mine_request_ask(master->exchange, 0, request, err);
    CLEANUP(buf_free) struct buf page = {0};
    if (mine_store_answer(master->herald->mine, NULL, request->fields, conf->nodegroups, &page,
                          err) < 0)
        return -1;
    request_send_packed(request, buf_str(&page));
    return REPLY_COMPLETE;
}

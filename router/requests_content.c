/* What runners need of their master: a relay's files, and what the roster says of agents. */
#include "router/requests.h"

#include "router/content/cards.h"
#include "router/content/exchange.h"

/* What a request is waiting for. */
struct errand {
    struct request *request;
    struct exchange *exchange;
    struct waiter *waiter;
    bool is_blob, answered;
    enum setback setback;
    struct str bytes;
};

static void cancel(void *data) {
    struct errand *errand = data;
    waiter_cancel(errand->waiter);
    catalog_forget(errand->exchange->catalog, errand);
}

static void on_answer(void *data, enum setback setback, struct str bytes) {
    struct errand *errand = data;
    errand->waiter = NULL;
    errand->answered = true;
    errand->setback = setback;
    errand->bytes = bytes;
    request_wake(errand->request);
}

static int pass_on(struct request *request, struct error *err) {
    const struct errand *errand = request->state;
    if (!errand->answered)
        return REPLY_GOES_ON;
    if (errand->setback && !(errand->is_blob && errand->setback == SETBACK_GONE))
        return error_set(err, "%.*s", STR_ARG(errand->bytes));
    if (errand->is_blob)
        request_send_item(request, value_bool(request->arena, !errand->setback));
    else
        request_send_packed(request, errand->bytes);
    return REPLY_COMPLETE;
}

static struct errand *begin(struct request *request, bool is_blob) {
    struct errand *errand = request->state = arena_alloc(request->arena, sizeof *errand);
    *errand =
        (struct errand){request, ((struct master *)request->server)->exchange, .is_blob = is_blob};
    arena_defer(request->arena, cancel, errand);
    request->step = pass_on;
    return errand;
}

int request_files(struct request *request, struct error *err) {
    struct str env = str_of(value_get_text(request->fields, "env", ""));
    if (env.len > NAME_MAX_BYTES)
        return error_set(err, "an environment's name has at most %d bytes", NAME_MAX_BYTES);
    struct errand *errand = begin(request, false);
    catalog_ask(errand->exchange->catalog, env, STR(""), 0, on_answer, errand);
    return REPLY_GOES_ON;
}

int request_blob(struct request *request, struct error *err) {
    struct blob blob;
    if (!blob_from_value(value_get(request->fields, "blob"), &blob))
        return error_set(err, "the request names no blob");
    struct errand *errand = begin(request, true);
    errand->waiter = transfers_fetch(errand->exchange->transfers, &blob, on_answer, errand);
    return errand->waiter ? REPLY_GOES_ON : error_set(err, "too many files are being fetched");
}

static void add_grains(struct value *item, const struct node *node) {
    struct arena *arena = item->map.arena;
    CLEANUP(buf_free) struct buf packed = {0};
    if (node->grains)
        grainset_pack(node->grains, &packed);
    struct value *card = unpack_value(arena, buf_str(&packed), &(struct error){0});
    card = value_is(card, VALUE_MAP) ? card : value_map(arena);
    const char *pillarenv = card_take_settings(card);
    if (pillarenv)
        value_set_text(item, "pillarenv", pillarenv);
    value_set(item, "grains", card);
}

static void send_agent(struct request *request, const struct node *node, struct arena *arena) {
    struct value *item = value_map(arena);
    const struct atom *peer = node->routes->peer;
    value_set_str(item, "name", node_address(node));
    value_set_bool(item, "up", node_is_up(node));
    value_set(item, "peer", peer ? value_str(arena, atom_str(peer)) : value_null(arena));
    if (value_truthy(value_get(request->fields, "grains")))
        add_grains(item, node);
    request_send_item(request, item);
}

int request_agents(struct request *request, struct error *err) {
    const struct value *names = value_get(request->fields, "names");
    if (!value_is(names, VALUE_LIST))
        return error_set(err, "names must be a list");
    size_t *next = request->state = request->state ?: arena_alloc(request->arena, sizeof *next);
    const struct roster *roster = &master_enter(request->server)->roster;
    CLEANUP(arena_freep) struct arena *scratch = arena_new();
    for (; *next < names->list.len && request_has_room(request); ++*next, arena_reset(scratch)) {
        const struct value *name = names->list.items[*next];
        const struct node *node = name->type == VALUE_STR ? roster_find(roster, name->str) : NULL;
        if (node)
            send_agent(request, node, scratch);
    }
    return *next < names->list.len ? REPLY_GOES_ON : REPLY_COMPLETE;
}

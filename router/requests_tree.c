/* The topology, and one node's place in it, from the roster. */
#include "router/requests.h"

#include "router/content/cards.h"
#include "router/content/exchange.h"
#include "topology/survey.h"

struct report {
    struct request *request;
    const struct self *self;
    struct arena *arena; /* For one item at a time. */
    const char *subtree;
};

static struct value *text_or_null(struct arena *arena, const struct atom *atom) {
    return atom ? value_str(arena, atom_str(atom)) : value_null(arena);
}

static struct value *describe_route(const struct report *report, const struct route *route) {
    const struct self *self = report->self;
    struct arena *arena = report->arena;
    struct value *item = value_map(arena);
    int64_t away_ms = route_is_up(route) ? 0 : self->now_ms - route->status.since_ms;
    value_set_bool(item, "up", route_is_up(route));
    value_set_bool(item, "in_use", route_is_in_use(route));
    value_set(item, "last_seen",
              route->status.state == ROUTE_UNSEEN
                  ? value_null(arena)
                  : value_int(arena, (self->wall_us / 1000 - away_ms) / 1000));
    value_set_int(item, "rtt_us", route->status.rtt_us);
    return item;
}

static struct value *describe_member(const struct report *report, const struct route *route,
                                     int64_t parent_skew_s) {
    struct value *item = describe_route(report, route);
    value_set_str(item, "name", address_name(node_address(route->node)));
    value_set(item, "version", text_or_null(report->arena, route->node->version));
    value_set_int(item, "skew_s", parent_skew_s + route->status.skew_s);
    value_set_bool(item, "conflict", route_has_conflict(route));
    value_set_bool(item, "pinned", route->node->pinned && route->status.state != ROUTE_CONFLICT);
    value_set_bool(item, "clone", node_clone_route(route->node));
    if (card_is_ssh(route->node))
        value_set_bool(item, "ssh", true);
    return item;
}

/* For this master, and for a relay that is known only as a hop toward others. */
static struct value *describe_unrouted(const struct report *report, const struct place *place,
                                       struct str name) {
    struct value *item = value_map(report->arena);
    bool up = !place->parent || place->below.up > 0;
    value_set_str(item, "name", name);
    value_set_bool(item, "up", up);
    value_set_bool(item, "in_use", up);
    if (!place->parent) {
        value_set_text(item, "version", MANGROVE_VERSION);
        value_set_int(item, "last_seen", report->self->wall_us / 1000000);
        value_set(
            item, "parents",
            uplinks_describe(((struct master *)report->request->server)->uplinks, report->arena));
    }
    return item;
}

static struct value *describe_serves(const struct report *report, const struct place *place) {
    const struct exchange *exchange = ((struct master *)report->request->server)->exchange;
    struct value *serves = NULL;
    if (place->route)
        serves = card_serves(report->arena, place->route->node);
    else if (!place->parent && exchange)
        serves = exchange_serves(exchange, report->arena);
    return serves ? serves : value_null(report->arena);
}

static void send_place(const struct report *report, const struct place *place, struct str name,
                       int64_t skew_s) {
    struct arena *arena = report->arena;
    struct value *item =
        place->route ? describe_member(report, place->route, skew_s - place->route->status.skew_s)
                     : describe_unrouted(report, place, name);
    value_set(item, "path",
              place->parent ? value_str(arena, place->parent->path) : value_null(arena));
    value_set_text(item, "health",
                   !value_truthy(value_get(item, "up")) ? "down"
                   : place->degraded                    ? "degraded"
                                                        : "full");
    value_set(item, "serves", describe_serves(report, place));
    value_set_int(item, "agents_up", place->below.up);
    value_set_int(item, "agents_down", place->below.down);
    value_set_int(item, "direct_up", place->direct.up);
    value_set_int(item, "direct_down", place->direct.down);
    value_set_int(item, "agents_omitted", (int64_t)place->agents_omitted);
    struct value *agents = value_list(arena);
    for (size_t i = 0; i < place->agent_count; i++)
        value_append(agents, describe_member(report, place->agents[i], skew_s));
    value_set(item, "agents", agents);
    request_send_item(report->request, item);
    arena_reset(arena);
}

static void send_places(const struct report *report, const struct place *place, int64_t skew_s,
                        bool wanted) {
    struct str name = address_name(
        place->parent ? str_slice(place->path, place->parent->path.len, place->path.len)
                      : report->self->address);
    skew_s += place->route ? place->route->status.skew_s : 0;
    wanted |= place->parent && report->subtree && str_is(name, report->subtree);
    if (wanted || !place->parent)
        send_place(report, place, name, skew_s);
    for (const struct place *child = place->first_child; child; child = child->next_sibling)
        send_places(report, child, skew_s, wanted);
}

int request_topology(struct request *request, struct error *err UNUSED) {
    const struct roster *roster = &master_enter(request->server)->roster;
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct report report = {request, roster->self, arena,
                            value_get_text(request->fields, "subtree", NULL)};
    const struct value *state = value_get(request->fields, "state");
    enum survey_filter filter = value_is_text(state, "up")     ? SURVEY_UP
                                : value_is_text(state, "down") ? SURVEY_DOWN
                                                               : SURVEY_ALL;
    int64_t max_agents = value_get_int(request->fields, "max_agents", 0);
    send_places(
        &report,
        survey_new(roster, filter, max_agents < 0 ? SIZE_MAX : (size_t)max_agents, request->arena),
        0, !report.subtree);
    return REPLY_COMPLETE;
}

static struct value *describe_path(const struct report *report, const struct route *route) {
    const struct self *self = report->self;
    struct value *item = describe_route(report, route);
    char problem[NAME_MAX_BYTES + 100];
    route_describe(problem, sizeof problem, atom_str(route->path), &route->status,
                   self->wall_us / 1000 - self->now_ms);
    value_set_str(item, "path", atom_str(route->path));
    value_set(item, "problem",
              route_is_up(route) ? value_null(report->arena) : value_text(report->arena, problem));
    value_set(item, "peer", text_or_null(report->arena, route->peer));
    value_set(item, "clone_peer", text_or_null(report->arena, route->clone_peer));
    return item;
}

int request_node(struct request *request, struct error *err UNUSED) {
    const struct roster *roster = &master_enter(request->server)->roster;
    struct report report = {request, roster->self, request->arena, NULL};
    struct str address = str_of(value_get_text(request->fields, "address", ""));
    for (const struct node *node = roster_find(roster, address); node; node = node->rival) {
        struct value *item = value_map(report.arena), *routes = value_list(report.arena);
        value_set_str(item, "name", address_name(address));
        value_set_text(item, "role", address_role(address));
        value_set_text(item, "fingerprint", key_fingerprint(&node->key).text);
        value_set(item, "version", text_or_null(report.arena, node->version));
        value_set_bool(item, "pinned", node->pinned);
        for (const struct route *route = node->routes; route; route = route->next)
            value_append(routes, describe_path(&report, route));
        value_set(item, "routes", routes);
        request_send_item(request, item);
    }
    return REPLY_COMPLETE;
}

int request_locate(struct request *request, struct error *err) {
    const struct value *addresses = value_get(request->fields, "addresses");
    if (!value_is(addresses, VALUE_LIST))
        return error_set(err, "addresses must be a list");
    const struct roster *roster = &master_enter(request->server)->roster;
    CLEANUP(buf_free) struct buf reply = {0};
    pack_list(&reply, addresses->list.len);
    for (size_t i = 0; i < addresses->list.len; i++) {
        const struct value *name = addresses->list.items[i];
        const struct node *node = name->type == VALUE_STR ? roster_find(roster, name->str) : NULL;
        if (!node) {
            pack_null(&reply);
            continue;
        }
        pack_list(&reply, 2);
        pack_str(&reply, atom_str(node->routes->path));
        pack_bool(&reply, node_is_up(node));
    }
    request_send_packed(request, buf_str(&reply));
    return REPLY_COMPLETE;
}
